"""The differences as an Excel workbook, with sheets that say what they belong to."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import count, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.utility import xl_rowcol_to_cell

from recon_core import duck
from recon_core.agreement import SIDES
from recon_core.errors import ReconError
from recon_core.report import wording
from recon_core.report.marks import VERDICTS, mark_of
from recon_core.report.sheet_rows import CELL_UNITS, EXACT_DIGITS, NUMBER, PIECE, RowFormat, SheetRows, insert_rows
from recon_core.report.tables import TablesBySheet, TextTable
from recon_core.result import Filter, Result
from recon_core.result.matches import UNMATCHED

SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
_BATCH_CELLS = 250_000
_WIDEST = 90  # characters in a column of sentences
_NUMBER = re.compile(NUMBER)


def write_workbook(result: Result, path: Path, where: Filter | None) -> None:
    with _writing(path) as writer:
        writer.differences(result, where)
        writer.tables({"Summary": [_summary(result, filtered=where not in (None, Filter()))]})


def write_matches_book(result: Result, path: Path) -> None:
    with _writing(path) as writer:
        writer.matches(result)
        writer.tables({"Summary": [_summary(result, filtered=False)]})


def write_evidence_book(result: Result, path: Path, before: TablesBySheet, after: TablesBySheet, *, most: int) -> None:
    """Write a workbook with the given sheets around the first `most` differences, if those are still kept."""
    with _writing(path) as writer:
        writer.tables(before)
        if result.has_rows:
            writer.differences(result, None, most)
        if result.has_rows and result.matching:
            writer.matches(result, most)
        writer.tables(after)


@contextmanager
def _writing(path: Path) -> Iterator["_Writer"]:
    with TemporaryDirectory(prefix=".recon-", dir=path.parent) as folder:
        frame = Path(folder) / "frame.xlsx"
        try:
            with xlsxwriter.Workbook(frame, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as book:
                writer = _Writer(book, Path(folder))
                yield writer
                writer.long_values()
        except FileCreateError as problem:
            raise OSError(str(problem)) from None
        insert_rows(frame, writer.rows, path)


def _summary(result: Result, *, filtered: bool) -> TextTable:
    lines = [
        (VERDICTS[result.verdict].name, wording.headline(result)),
        *(("Causes", text) for text in [wording.unexplained(result)] if text),
        ("Scope", wording.coverage(result.scope)),
        *((side.capitalize(), result.scope.label(side)) for side in SIDES),
        *([("Filter", "This workbook holds only the differences that matched a filter.")] if filtered else []),
        *(("Not checked", each.in_full) for each in result.not_checked),
        *((f"{mark_of(each.cause, each.unexplained).name}: {each.id}", each.text) for each in result.findings),
        *(("Caveat", each.text) for each in result.caveats),
    ]
    return TextTable(["", ""], lines, labels=2)


def _numeric(result: Result, header: Sequence[str]) -> set[int]:
    """The positions of the columns that hold amounts. Keys stay text, so that they keep their form."""
    columns = result.scope.layout.columns
    numbers = {f"{side}.{column.name}" for column in columns for side in SIDES if column.types[side] == "number"}
    numbers |= {f"gap.{column.name}" for column in columns} | {f"{side}_count" for side in SIDES}
    numbers |= {"match", "row"} if header[0] == "match" and result.matching else set()
    return {at for at, name in enumerate(header) if name in numbers}


class _Writer:
    def __init__(self, book: Any, folder: Path) -> None:
        self._book, self._folder = book, folder
        self.rows: dict[int, SheetRows] = {}  # by the number of their sheet
        self._bold = book.add_format({"bold": True})
        self._wrapped = book.add_format({"text_wrap": True, "valign": "top"})
        self._topic = book.add_format({"text_wrap": True, "valign": "top", "bold": True})
        self._decimals: dict[int, Any] = {}
        self._long: list[str] = []

    def sheets(self, name: str, header: Sequence[str], batches: Iterator[pa.RecordBatch], numeric: set[int]) -> None:
        """Write a table over as many sheets as it needs."""
        # XlsxWriter numbers a format when it is first used, and has no public way to ask for that number.
        form = RowFormat(numeric, lambda places: self._with_decimals(places)._get_xf_index(), self._fitted)
        batches = filter(len, batches)
        batch = next(batches, None)
        for number in count(1):
            sheet = self._book.add_worksheet(name if number == 1 else f"{name} {number}")
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, len(header) - 1, 18)
            for at, title in enumerate(header):
                self._text(sheet, 0, at, title, self._bold)
            path, filled = self._folder / f"{sheet.index}.xml", 1
            with path.open("wb") as file:
                while batch is not None and filled < SHEET_ROWS:
                    fitting = batch.slice(0, SHEET_ROWS - filled)
                    file.write(form.xml(fitting, filled + 1))
                    filled += len(fitting)
                    batch = batch.slice(len(fitting)) or next(batches, None)
            sheet.autofilter(0, 0, filled - 1, len(header) - 1)
            self.rows[sheet.index + 1] = SheetRows(path, xl_rowcol_to_cell(filled - 1, len(header) - 1))
            if batch is None:
                return

    def differences(self, result: Result, where: Filter | None, most: int | None = None) -> None:
        self._rows(result, "Differences", result.rows.path, result.rows.table_query(where), most)

    def matches(self, result: Result, most: int | None = None) -> None:
        matches = result.matches
        self._rows(result, "Matches", matches.path, matches.table_query(), most)
        self._rows(result, "Open items", matches.path, matches.table_query(UNMATCHED), most)

    def _rows(self, result: Result, name: str, file: Path, query: duck.Sql, most: int | None) -> None:
        with closing(duck.connect(files=[file])) as db:
            rows = db.sql(query if most is None else f"FROM ({query}) LIMIT {most:d}")
            header = rows.columns
            if len(header) > SHEET_COLUMNS:
                raise ReconError(f"Excel cannot hold {len(header):,} columns. Write the rows as CSV or Parquet.")
            batches = rows.to_arrow_reader(max(_BATCH_CELLS // len(header), 2048))
            self.sheets(name, header, iter(batches), _numeric(result, header))

    def tables(self, sheets: TablesBySheet) -> None:
        for name, tables in sheets.items():
            sheet, line = self._book.add_worksheet(name), 0
            sheet.set_landscape()
            sheet.fit_to_pages(1, 0)
            lines = [row for table in tables for row in (table.header, *table.rows)]
            for at, column in enumerate(zip_longest(*lines, fillvalue="")):
                sheet.set_column(at, at, min(max(len(str(cell)) for cell in column) + 3, _WIDEST))
            for table in tables:
                line = self._table(sheet, line, table) + 1

    def _table(self, sheet: Any, line: int, table: TextTable) -> int:
        """Write a table, and return the line after it.

        A table with no titles is a list of topics, which are set in bold.
        """
        titled = any(table.header)
        for at, title in enumerate(table.header if titled else ()):
            self._text(sheet, line, at, title, self._bold)
        for row_line, row in enumerate(table.rows, line + titled):
            for at, cell in enumerate(row):
                text = cell if isinstance(cell, str) else cell.name
                if at < table.labels or not self._number(sheet, row_line, at, text.replace(",", "").lstrip("+")):
                    self._text(sheet, row_line, at, text, self._wrapped if titled or at else self._topic)
        return line + titled + len(table.rows)

    def long_values(self) -> None:
        pieces = [
            {"value": number, "part": part, "text": text[start : start + PIECE]}
            for number, text in enumerate(self._long, 1)
            for part, start in enumerate(range(0, len(text), PIECE), 1)
        ]
        if pieces:
            batches = (pa.RecordBatch.from_pylist(pieces[at : at + 500]) for at in range(0, len(pieces), 500))
            self.sheets("Long values", list(pieces[0]), batches, {0, 1})

    def _fitted(self, text: str) -> str:
        if len(text) <= PIECE or len(text.encode("utf-16-le")) <= 2 * CELL_UNITS:
            return text
        self._long.append(text)
        return f"{text[:200]}… (whole in the sheet Long values, as value {len(self._long)})"

    def _text(self, sheet: Any, line: int, at: int, text: str, style: Any = None) -> None:
        text = self._fitted(text)
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter takes such a string for rich text and writes it as raw XML. In runs, it is escaped.
            sheet.write_rich_string(line, at, text[:1], text[1:2], text[2:])
        else:
            sheet.write_string(line, at, text, style)

    def _number(self, sheet: Any, line: int, at: int, text: str) -> bool:
        """Write the text as a number if Excel can hold every digit of it."""
        found = _NUMBER.fullmatch(text)
        places = len(found[2] or "") if found else 0
        if not found or len((found[1] + (found[2] or "").rstrip("0")).lstrip("0")) > EXACT_DIGITS:
            return False
        sheet.write_number(line, at, float(text), self._with_decimals(places))
        return True

    def _with_decimals(self, places: int) -> Any:
        if places not in self._decimals:
            self._decimals[places] = self._book.add_format({"num_format": f"0.{'0' * places}".rstrip(".")})
        return self._decimals[places]
