"""Excel's binary workbook. Its records are walked for the errors that python-calamine hides, and for its extent.

The numbers and layouts of records are from sections 2.1.4, 2.3 and 2.4 of Microsoft's [MS-XLSB].
"""

import struct
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from recon_core.sources.files.workbooks import sheets
from recon_core.sources.files.workbooks.sheets import Sheet, SheetReaders

_ROW, _FIRST_CELL, _NUMBER_RESULT, _LAST_CELL, _SHEET = 0, 2, 9, 11, 156
_ERROR_RECORDS = (3, 11)  # a constant, and a formula's result
_ERRORS = {0x00: "#NULL!", 0x07: "#DIV/0!", 0x0F: "#VALUE!", 0x17: "#REF!", 0x1D: "#NAME?", 0x24: "#NUM!", 0x2A: "#N/A"}
_BOOK = "xl/workbook.bin"


def open_xlsb(path: Path, name: str, scratch: Path) -> SheetReaders:
    with zipfile.ZipFile(path) as archive:
        sheets.check_parts(archive)
        book, related = archive.read(_BOOK), sheets.related_parts(archive, _BOOK)
    parts = {}
    for start in (start for kind, start in _records(book) if kind == _SHEET):
        reference, after = _text(book, start + 8)
        parts[_text(book, after)[0]] = related.get(reference, "")
    return {each: partial(_read, path, name, each, parts[each], scratch) for each in sheets.sheet_names(path)}


def _read(path: Path, name: str, title: str, part: str, scratch: Path) -> Sheet:
    with zipfile.ZipFile(path) as archive:
        content = archive.read(part)
    row = height = width = filled = 0
    errors, results = {}, set[float]()
    for kind, start in _records(content):
        if kind == _ROW:
            (row,) = struct.unpack_from("<I", content, start)
        elif _FIRST_CELL <= kind <= _LAST_CELL:
            (column,) = struct.unpack_from("<I", content, start)
            height, width, filled = max(height, row + 1), max(width, column + 1), filled + 1
            if kind in _ERROR_RECORDS:
                errors[row, column] = _ERRORS.get(content[start + 8], "#ERROR!")
            elif kind == _NUMBER_RESULT:
                results.update(struct.unpack_from("<d", content, start + 8))
    if sheets.is_sparse(height, width, filled * 10):
        raise sheets.too_sparse(name)
    rows = sheets.read_office_rows(path, title, scratch)
    if errors:
        rows = [each + [""] * (width - len(each)) for each in (*rows, *[[]] * (height - len(rows)))]
    for (row, column), text in errors.items():
        rows[row][column] = text
    return Sheet(rows, results=results)


def _records(content: bytes) -> Iterator[tuple[int, int]]:
    """Each record's number, and where its data starts. Numbers and sizes have 7 bits in each byte."""
    at = 0
    while at < len(content):
        kind, at = content[at], at + 1
        if kind & 0x80:
            kind, at = kind & 0x7F | content[at] << 7, at + 1
        size = shift = 0
        while True:
            byte, at = content[at], at + 1
            size, shift = size | (byte & 0x7F) << shift, shift + 7
            if not byte & 0x80 or shift == 28:
                break
        yield kind, at
        at += size


def _text(content: bytes, at: int) -> tuple[str, int]:
    """A text that begins with its length, and where it ends. The greatest length stands for no text."""
    (length,) = struct.unpack_from("<I", content, at)
    end = at + 4 + 2 * (0 if length == 0xFFFFFFFF else length)
    return content[at + 4 : end].decode("utf-16-le"), end
