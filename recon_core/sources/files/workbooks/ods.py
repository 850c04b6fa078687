"""OpenDocument spreadsheets. All sheets are in one XML part, in which runs of like rows and cells are counted."""

import re
import zipfile
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from recon_core.sources.files.formats import protected
from recon_core.sources.files.workbooks import sheets
from recon_core.sources.files.workbooks.sheets import Sheet, SheetReaders

_PART = "content.xml"
_ROW = re.compile(rb"<table:table-row\b([^>]*)(?<!/)>(.*?)</table:table-row>", re.DOTALL)
_CELL = re.compile(rb"<table:(?:covered-)?table-cell\b([^>]*)>")
_ROWS_REPEATED = re.compile(rb'(table:number-rows-repeated=")([0-9]+)')
_COLUMNS_REPEATED = re.compile(rb'table:number-columns-repeated="([0-9]+)')
_ERROR = re.compile(rb'<table:table-cell\b[^>]*calcext:value-type="error"[^>]*>')
_STORED_VALUE = re.compile(rb' (?:office|calcext):(?:string-)?value(?:-type)?="[^"]*"')
_DURATION = re.compile(r"(-?)PT([0-9]+)H([0-9]+)M([0-9.]+)S")
_LONGEST_GAP = 50


def open_ods(path: Path, name: str, scratch: Path) -> SheetReaders:
    with zipfile.ZipFile(path) as archive:
        if b"encryption-data" in archive.read("META-INF/manifest.xml"):
            raise protected(name)
        xml = archive.read(_PART)
    safe = xml
    if re.search(rb'-repeated="[0-9]{3}', xml):
        safe = _drawn_together(xml, name)
    if b'value-type="error"' in xml:
        # An error is stored as an empty text or a zero, and only its paragraph says what it is.
        safe = _ERROR.sub(lambda cell: _STORED_VALUE.sub(b"", cell[0])[:-1] + b' office:value-type="string">', safe)
    if safe != xml:
        path = sheets.with_parts(path, {_PART: safe}, scratch / "safe")
    formulas = re.findall(rb"<table:table-cell\b[^>]*table:formula=[^>]*>", safe) if b"table:formula=" in safe else []
    uncalculated = sum(b"value-type=" not in each and each.endswith(b"/>") for each in formulas)
    return {each: partial(_read, path, each, len(formulas), uncalculated) for each in sheets.sheet_names(path)}


def _read(path: Path, title: str, formulas: int, uncalculated: int) -> Sheet:
    rows = [list(map(_with_duration, row)) for row in sheets.read_rows(path, title)]
    return Sheet(rows, formulas, ["one of its cells"] * uncalculated)


def _with_duration(cell: Any) -> Any:
    """The reader leaves a duration of a day or more as the text that is stored."""
    if type(cell) is not str or not cell.endswith("S") or not (found := _DURATION.fullmatch(cell)):
        return cell
    length = timedelta(hours=int(found[2]), minutes=int(found[3]), seconds=float(found[4]))
    return -length if found[1] else length


def _drawn_together(xml: bytes, name: str) -> bytes:
    """The sheets without their long runs of empty rows. One that is still mostly empty is refused."""
    height = width = filled = 0

    def shortened(row: re.Match[bytes]) -> bytes:
        nonlocal height, width, filled
        copies = int(repeated[2]) if (repeated := _ROWS_REPEATED.search(row[1])) else 1
        if b"value-type=" not in row[2]:
            height += min(copies, _LONGEST_GAP)
            return _ROWS_REPEATED.sub(rb"\g<1>%d" % min(copies, _LONGEST_GAP), row[0], count=1)
        place = 0
        for cell in _CELL.findall(row[2]):
            place += int(across[1]) if (across := _COLUMNS_REPEATED.search(cell)) else 1
            if b"value-type=" in cell:
                width, filled = max(width, place), filled + 1
        height += copies
        return row[0]

    safe = _ROW.sub(shortened, xml)
    if sheets.is_sparse(height, width, filled * 10):
        raise sheets.too_sparse(name)
    return safe
