"""One sheet of an Excel workbook, with real dates, cached formula values and error cells as they show."""

import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

from recon_core.agreement import ReadOptions, fold_name
from recon_core.duck import Database
from recon_core.errors import ReconError, SourceError, did_you_mean
from recon_core.result import Caveat, FileReading
from recon_core.sources import limits
from recon_core.sources.files import grid
from recon_core.sources.files.formats import damaged, protected
from recon_core.sources.files.header import filled
from recon_core.sources.table import Column, Table

Sheets = dict[str, Callable[[], Iterator[Sequence[Any]]]]  # visible sheets first
_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+[0-9]+)"(?![^>]*t="str")[^>]*><f[^>]*?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_DECIMAL_COMMA = re.compile(r"[^a-z]*[0-9],(?:[0-9]{1,2}|[0-9]{4,})[^0-9a-z.,]*|.*[0-9]\.[0-9]{3},[0-9].*")


@dataclass(frozen=True)
class Workbook:
    path: Path
    name: str
    options: ReadOptions
    scratch: Path
    form: str
    key: Collection[str]
    paths: Sequence[Path] = ()

    def load(self, db: Database, relation: str) -> Table:
        try:
            with (_modern if self.form == "xlsx" else _legacy)(self.path, self.name) as sheets:
                sheet, rows = self._choose(sheets)
        except (ReconError, MemoryError):
            raise
        except Exception:  # the readers raise whatever the damaged part happens to cause
            raise damaged(self.name) from None

        width = max(map(len, rows), default=0)
        texts = [[_text(cell) for cell in row] + [""] * (width - len(row)) for row in rows]
        if any(len(text) > limits.MAX_CELL_CHARACTERS for row in texts for text in row):
            raise limits.cell_too_long(self.name)
        head, _ = grid.split_head(enumerate(texts, 1), self.name, self.options.header_row, self.key)
        body, cells = texts[head.line :], rows[head.line :]
        marks = [self._unify_numbers(at, cells, body) for at in range(width)]
        kept = [at for at, cell in enumerate(head.cells) if cell.strip() or any(row[at].strip() for row in body)]
        grid.load_rows(db, relation, ([row[at] for at in kept] for row in body), len(kept), self.scratch)
        reading = FileReading(self.form, sheet=sheet, sheets=tuple(sheets))
        head = replace(head, cells=[head.cells[at] for at in kept])
        table = grid.finish(db, relation, self.name, head, self.options, reading, 0)
        data = cells[:-1] if table.reading and table.reading.total_row else cells
        table.columns = [
            _column(column, marks[at], [row[at] for row in data if at < len(row)])
            for column, at in zip(table.columns, kept, strict=True)
        ]
        if len(sheets) > 1 and self.options.sheet is None:
            text = f"{self.name} has {len(sheets)} sheets, and only `{sheet}` was read. Set `sheet` to read another."
            table.caveats.append(Caveat("sheet", text))
        return table

    def _choose(self, sheets: Sheets) -> tuple[str, list[Sequence[Any]]]:
        """The stated sheet, or else the first that holds the key or a table and not just a cover note."""
        if (stated := self.options.sheet) is not None:
            found = next((name for name in sheets if fold_name(name) == fold_name(stated)), None)
            if found is None:
                raise SourceError(f"{self.name} has no sheet `{stated}`. {did_you_mean(stated, sheets)}")
            return found, self._read(sheets[found]())
        fallback: tuple[str, list[Sequence[Any]]] = (next(iter(sheets)), [])
        for name, cells in sheets.items():
            rows = self._read(cells())
            top = [[fold_name(_text(cell)) for cell in row] for row in rows[:200]]
            keyed = any(set(self.key) <= set(row) for row in top)
            if keyed and sum(filled(row) > 1 for row in top) > (0 if self.key else 3):
                return name, rows
            fallback = max(fallback, (name, rows), key=lambda choice: len(choice[1]))
        return fallback

    def _read(self, cells: Iterator[Sequence[Any]]) -> list[Sequence[Any]]:
        """The rows, less the empty cells that formatting leaves to their right and below them."""
        rows: list[Sequence[Any]] = []
        for row in cells:
            width = next((at + 1 for at in reversed(range(len(row))) if row[at] not in (None, "")), 0)
            limits.check_columns(width, self.name)
            rows.append(row[:width])
        while rows and not rows[-1]:
            rows.pop()
        return rows

    def _unify_numbers(self, at: int, cells: list[Sequence[Any]], texts: list[list[str]]) -> str | None:
        """Write a column's real numbers with the decimal mark of its numbers typed as text, and give that mark."""
        real = {line for line, row in enumerate(cells) if at < len(row) and _is_number(row[at])}
        typed = [row[at] for line, row in enumerate(texts) if line not in real and re.search("[0-9]", row[at])]
        if not real or (typed and not any("." in texts[line][at] for line in real)):
            return None
        if not typed or not (self.options.decimal == "," or any(map(_DECIMAL_COMMA.fullmatch, typed))):
            return "."
        for line in real:
            texts[line][at] = texts[line][at].replace(".", ",")
        return ","


def _is_number(cell: Any) -> bool:
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def _column(column: Column, mark: str | None, cells: list[Any]) -> Column:
    present = [cell for cell in cells if cell not in (None, "")]
    if present and all(map(_is_number, present)):
        return Column(column.name, "number", decimal=".")
    return replace(column, decimal=mark, quoted=bool(present) and all(isinstance(cell, str) for cell in present))


def _text(cell: Any) -> str:
    match cell:
        case None:
            return ""
        case bool():
            return str(cell).lower()
        case float():
            # Excel keeps 15 digits. What a formula leaves beyond them (59.970000000000006) is not data.
            shown = Decimal(f"{cell:.15g}")
            exact = Decimal(repr(cell)).normalize()
            return f"{shown if len(shown.as_tuple().digits) <= 12 and not cell.is_integer() else exact:f}"
        case datetime():
            return cell.date().isoformat() if cell.time() == time() else cell.isoformat(" ")
        case date() | time():
            return cell.isoformat()
        case timedelta():
            minutes, seconds = divmod(round(cell.total_seconds()), 60)
            return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(cell)


@contextmanager
def _modern(path: Path, name: str) -> Iterator[Sheets]:
    import openpyxl
    from openpyxl.utils.escape import unescape

    def cells(sheet: Any) -> Iterator[Sequence[Any]]:
        _check_calculated(path, sheet._worksheet_path, name)
        sheet.reset_dimensions()  # some programs state a size that leaves rows out
        for row in sheet.iter_rows(values_only=True):
            yield [unescape(cell) if isinstance(cell, str) and "_x" in cell else cell for cell in row]

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which hold no cells
    with path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        ordered = sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
        yield {sheet.title: partial(cells, sheet) for sheet in ordered}


def _check_calculated(path: Path, member: str, name: str) -> None:
    with zipfile.ZipFile(path) as archive, archive.open(member) as xml:
        carried = b""
        while chunk := xml.read(1 << 22):
            if b"<f" in carried + chunk and (found := _UNCALCULATED.search(carried + chunk)):
                raise SourceError(
                    f"{name} has a formula in {found[1].decode()} whose value was never saved. "
                    "Open the workbook in Excel, save it, and use that copy."
                )
            carried = chunk[-10_000:]


@contextmanager
def _legacy(path: Path, name: str) -> Iterator[Sheets]:
    import xlrd

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return moment.time() if cell.value < 1 else moment
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code.get(cell.value, "#ERROR!")
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value

    def cells(sheet: Any) -> Iterator[Sequence[Any]]:
        return ([value(cell) for cell in row] for row in sheet.get_rows())

    try:
        book = xlrd.open_workbook(str(path), logfile=StringIO(), ragged_rows=True)
    except xlrd.XLRDError as problem:
        raise (protected(name) if "encrypted" in str(problem) else damaged(name)) from None
    yield {sheet.name: partial(cells, sheet) for sheet in sorted(book.sheets(), key=lambda sheet: sheet.visibility)}
