"""Excel's format until 2003. xlrd reads it, since python-calamine hides its errors and no other way shows them."""

import re
import struct
from datetime import datetime, timedelta
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

import xlrd

from recon_core.sources.files.formats import damaged, protected
from recon_core.sources.files.workbooks.sheets import Sheet, SheetReaders, address, duration

# Records of an .xls stream, from sections 2.3 and 2.4.127 of Microsoft's [MS-XLS].
_FORMULA_RECORD, _END_RECORD = 0x06, 0x0A
_BLANK_RESULT = b"\x03\0\0\0\0\0\xff\xff"
_ELAPSED = re.compile(r"(?i)\[(?:h+|m+|s+)\]")


def open_xls(path: Path, name: str, scratch: Path) -> SheetReaders:
    def read(stored: Any) -> Sheet:
        rows = [list(map(value, row)) for row in stored.get_rows()]
        width = max(map(len, rows), default=0)
        sheet = Sheet([row + [""] * (width - len(row)) for row in rows])
        if book.biff_version >= 80:
            _note_formulas(book.mem, book._sh_abs_posn[stored.number], sheet)
        return sheet

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code.get(cell.value, "#ERROR!")
        if cell.ctype == xlrd.XL_CELL_DATE or (cell.ctype == xlrd.XL_CELL_NUMBER and cell.xf_index in durations):
            return _moment(cell.value, book.datemode, elapsed=cell.xf_index in durations)
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value

    try:
        book = xlrd.open_workbook(
            file_contents=path.read_bytes(), logfile=StringIO(), ragged_rows=True, formatting_info=True, on_demand=True
        )
    except xlrd.XLRDError as problem:
        raise (protected(name) if "encrypted" in str(problem) else damaged(name)) from None
    elapsed = {key for key, each in book.format_map.items() if _ELAPSED.search(each.format_str or "")}
    durations = {style.xf_index for style in book.xf_list if style.format_key in elapsed}
    return {sheet.name: partial(read, sheet) for sheet in sorted(book.sheets(), key=lambda sheet: sheet.visibility)}


def _note_formulas(stream: bytes, position: int, sheet: Sheet) -> None:
    """Count a sheet's formulas, which xlrd hides.

    A program that cannot calculate gives every one a blank result and no other sign.
    """
    blank = []
    while (record := struct.unpack_from("<HH", stream, position))[0] != _END_RECORD:
        if record[0] == _FORMULA_RECORD:
            sheet.formulas += 1
            row, column, result, chain = struct.unpack_from("<HH2x8s2xI", stream, position + 4)
            if not result.endswith(_BLANK_RESULT[-2:]):
                sheet.results.update(struct.unpack("<d", result))
            if result == _BLANK_RESULT and not chain:  # Excel notes in `chain` what it calculated next
                blank.append(address(row + 1, column + 1))
        position += 4 + record[1]
    if len(blank) == sheet.formulas:
        sheet.uncalculated += blank


def _moment(days: float, date_mode: int, *, elapsed: bool) -> Any:
    """Convert a number that is formatted as a date, a time or a duration. One that no calendar holds stays a number."""
    try:
        if elapsed:
            return duration(days)
        if 0 <= days < 1:
            return (datetime.min + timedelta(milliseconds=round(days * 86_400_000))).time()
        return xlrd.xldate_as_datetime(days, date_mode) if days >= 1 else days
    except (OverflowError, ValueError):
        return days
