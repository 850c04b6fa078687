"""The cells of a workbook's sheets as Python values, from either of Excel's formats."""

import re
import struct
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import is_timedelta_format
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, ROW_TAG, VALUE_TAG, WorkSheetParser
from openpyxl.xml.functions import iterparse

from recon_core.sources.files.formats import damaged, protected

MOST_ROWS = {"xlsx": 1_048_576, "xls": 65_536}
_CALCULATE_ON_LOAD = re.compile(rb"""fullCalcOnLoad\s*=\s*["'](?:1|true)""")
# Records of an .xls stream, from sections 2.3 and 2.4.127 of Microsoft's [MS-XLS].
_FORMULA_RECORD, _END_RECORD = 0x06, 0x0A
_BLANK_RESULT = b"\x03\0\0\0\0\0\xff\xff"


@dataclass
class Formulas:
    """What a sheet's formulas hold, complete once its rows have been read."""

    count: int = 0
    uncalculated: list[str] = field(default_factory=list)  # cells such as B2, with no value or only a placeholder


SheetCell = tuple[int, int, Any]  # row and column, both from 1, and a value that is not empty
SheetReaders = dict[str, Callable[[Formulas], Iterator[SheetCell]]]  # visible sheets first


@contextmanager
def open_xlsx(path: Path) -> Iterator[SheetReaders]:
    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which hold no cells
    with path.open("rb") as file:
        reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
        reader.read()
        # openpyxl reports this request even where the workbook does not make it.
        on_load = _CALCULATE_ON_LOAD.search(reader.archive.read(reader.parser.workbook_part_name)) is not None
        ordered = sorted(reader.wb.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
        yield {sheet.title: partial(_xlsx_cells, reader.archive, sheet, on_load) for sheet in ordered}


def _xlsx_cells(archive: zipfile.ZipFile, sheet: Any, on_load: bool, formulas: Formulas) -> Iterator[SheetCell]:
    """A sheet's filled cells, parsed from its XML.

    openpyxl's own rows leave out cells that are stored out of order, and do not tell a formula from its value.
    """
    book = sheet.parent
    parser = WorkSheetParser(None, sheet._shared_strings, data_only=True, epoch=book.epoch)
    zeros = []
    with archive.open(sheet._worksheet_path) as xml:
        for _, element in iterparse(xml):
            if element.tag != ROW_TAG:
                on_load = on_load or element.get("fullCalcOnLoad") in ("1", "true")  # a sheet may ask for itself
                continue
            for stored, cell in zip(element, parser.parse_row(element)[1], strict=True):
                row, column, value, style = cell["row"], cell["column"], cell["value"], cell["style_id"]
                if stored.find(FORMULA_TAG) is not None:
                    formulas.count += 1
                    empty_text = stored.get("t") == "str" and stored.find(VALUE_TAG) is not None
                    if value is None and not empty_text:
                        formulas.uncalculated.append(_address(row, column))
                    elif value is None or (value == 0 and cell["data_type"] == "n"):
                        zeros.append(_address(row, column))
                if value is None or value == "":
                    continue
                if cell["data_type"] == "n" and style in book._date_formats:
                    value = _moment(value, book.epoch, elapsed=style in book._timedelta_formats)
                yield row, column, unescape(value) if isinstance(value, str) and "_x" in value else value
            element.clear()
    # A program that cannot calculate saves 0 or empty text for each formula, and leaves the work to Excel.
    if on_load:
        formulas.uncalculated += zeros


@contextmanager
def open_xls(path: Path, name: str) -> Iterator[SheetReaders]:
    import xlrd

    def cells(sheet: Any, formulas: Formulas) -> Iterator[SheetCell]:
        if book.biff_version >= 80:
            _note_xls_formulas(book.mem, book._sh_abs_posn[sheet.number], formulas)
        for row, stored in enumerate(sheet.get_rows(), 1):
            yield from ((row, column, value(cell)) for column, cell in enumerate(stored, 1) if cell.value != "")

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code.get(cell.value, "#ERROR!")
        if cell.ctype == xlrd.XL_CELL_DATE or (cell.ctype == xlrd.XL_CELL_NUMBER and cell.xf_index in durations):
            epoch = MAC_EPOCH if book.datemode else WINDOWS_EPOCH
            return _moment(cell.value, epoch, elapsed=cell.xf_index in durations)
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value

    try:
        book = xlrd.open_workbook(str(path), logfile=StringIO(), ragged_rows=True, formatting_info=True, on_demand=True)
    except xlrd.XLRDError as problem:
        raise (protected(name) if "encrypted" in str(problem) else damaged(name)) from None
    with book:
        elapsed = {key for key, each in book.format_map.items() if is_timedelta_format(each.format_str)}
        durations = {style.xf_index for style in book.xf_list if style.format_key in elapsed}
        yield {sheet.name: partial(cells, sheet) for sheet in sorted(book.sheets(), key=lambda sheet: sheet.visibility)}


def _note_xls_formulas(stream: bytes, position: int, formulas: Formulas) -> None:
    """Count a sheet's formulas, which xlrd hides.

    A program that cannot calculate gives every one a blank result and no other sign.
    """
    blank = []
    while (record := struct.unpack_from("<HH", stream, position))[0] != _END_RECORD:
        if record[0] == _FORMULA_RECORD:
            formulas.count += 1
            row, column, result, chain = struct.unpack_from("<HH2x8s2xI", stream, position + 4)
            if result == _BLANK_RESULT and not chain:  # Excel notes in `chain` what it calculated next
                blank.append(_address(row + 1, column + 1))
        position += 4 + record[1]
    if len(blank) == formulas.count:
        formulas.uncalculated += blank


def _address(row: int, column: int) -> str:
    return f"{get_column_letter(column)}{row}"


def _moment(days: float, epoch: datetime, *, elapsed: bool) -> Any:
    """Convert a number that is formatted as a date, a time or a duration. One that no calendar holds stays a number."""
    try:
        if not elapsed:
            return from_excel(days, epoch)
        # One date less another leaves a few microseconds of noise.
        exact, rounded = timedelta(days=days), timedelta(milliseconds=round(days * 86_400_000))
        return rounded if abs(exact - rounded) <= timedelta(microseconds=10) else exact
    except (OverflowError, ValueError):
        return days
