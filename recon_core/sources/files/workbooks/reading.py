"""One sheet of an Excel workbook, with real dates, cached formula values and error cells as they show."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import dropwhile, groupby, islice
from pathlib import Path
from typing import Any

from recon_core.agreement import ReadOptions, fold_name
from recon_core.duck import Database
from recon_core.errors import ReconError, SourceError, did_you_mean
from recon_core.result import Caveat, FileReading, NotChecked, Remedy
from recon_core.sources import limits
from recon_core.sources.files import grid
from recon_core.sources.files.formats import damaged
from recon_core.sources.files.header import SAMPLE_ROWS, RowCells, Shape, filled
from recon_core.sources.files.sheets import MOST_ROWS, Formulas, SheetCell, SheetReaders, open_xls, open_xlsx
from recon_core.sources.spelling.dates import write_duration
from recon_core.sources.table import Column, Table
from recon_core.text import counted, listed

Rows = list[list[Any]]
_DECIMAL_COMMA = re.compile(r"[^a-z]*[0-9],(?:[0-9]{1,2}|[0-9]{4,})[^0-9a-z.,]*|.*[0-9]\.[0-9]{3},[0-9].*")
_CONTINUED = r"\W*[ _(-](?i:(?:part |page )?[0-9]{1,2}|cont(?:inued|'?d)?)\W*"  # as in: Orders (2)
_CALCULATE = "Open the workbook in Excel, save it, and use that copy."


@dataclass(frozen=True)
class Workbook:
    path: Path
    name: str
    options: ReadOptions
    scratch: Path
    format: str
    key: Collection[str]
    paths: Sequence[Path] = ()

    def load(self, db: Database, relation: str) -> Table:
        with self._opened() as sheets:
            sheet, rows, formulas = self._choose(sheets)
            others = {name: _top(cells(Formulas())) for name, cells in sheets.items() if name != sheet}
        if formulas.count and len(formulas.uncalculated) == formulas.count:
            cell = formulas.uncalculated[0]
            raise SourceError(f"{self.name} has a formula in {cell} whose value was never calculated. {_CALCULATE}")

        width = max(map(len, rows), default=0)
        texts = [[_text(cell) for cell in row] + [""] * (width - len(row)) for row in rows]
        if any(len(text) > limits.MAX_CELL_CHARACTERS for row in texts for text in row):
            raise limits.cell_too_long(self.name)
        head, _ = grid.split_head(enumerate(texts, 1), self.name, self.options.header_row, self.key)
        table = self._store(
            db, relation, head, rows, texts, FileReading(self.format, sheet=sheet, sheets=tuple(sheets))
        )
        if formulas.uncalculated:
            text = (
                f"{self.name} has {counted(len(formulas.uncalculated), 'formula')} that may never have been "
                f"calculated, in {listed(formulas.uncalculated, most=4)}. {_CALCULATE}"
            )
            table.not_checked.append(NotChecked(f"formulas:{table.side}", text, blocking=True))
        # Some programs start a new sheet one row short of the limit.
        if len(rows) >= MOST_ROWS[self.format] - 1:
            self._note_full_sheet(table, sheet, [name for name in sheets if name == sheet or others[name]])
        if others:
            self._note_other_sheets(table, sheet, head.cells, texts[head.line :][:SAMPLE_ROWS], others)
        return table

    @contextmanager
    def _opened(self) -> Iterator[SheetReaders]:
        try:
            with open_xlsx(self.path) if self.format == "xlsx" else open_xls(self.path, self.name) as sheets:
                yield sheets
        except (ReconError, MemoryError):
            raise
        except Exception:  # the readers raise whatever the damaged part happens to cause
            raise damaged(self.name) from None

    def _choose(self, sheets: SheetReaders) -> tuple[str, Rows, Formulas]:
        """The stated sheet, or else the first that holds the key or a table and not just a cover note."""
        if (stated := self.options.sheet) is not None:
            alike = (name for name in sheets if fold_name(name) == fold_name(stated))
            found = stated if stated in sheets else next(alike, None)
            if found is None:
                raise SourceError(f"{self.name} has no sheet `{stated}`. {did_you_mean(stated, sheets)}")
            return self._read(sheets, found)
        longest = None
        for name in sheets:
            read = _, rows, _ = self._read(sheets, name)
            top = [[fold_name(_text(cell)) for cell in row] for row in rows[:SAMPLE_ROWS]]
            keyed = any(set(self.key) <= set(row) for row in top)
            if keyed and sum(filled(row) > 1 for row in top) > (0 if self.key else 3):
                return read
            longest = max(longest or read, read, key=lambda choice: len(choice[1]))
        if longest is None:
            raise damaged(self.name)
        return longest

    def _read(self, sheets: SheetReaders, name: str) -> tuple[str, Rows, Formulas]:
        """A sheet's rows, each as far as its last filled cell."""
        rows: Rows = []
        formulas = Formulas()
        for line, column, value in sheets[name](formulas):
            limits.check_columns(column, self.name)
            if not 0 < line <= MOST_ROWS["xlsx"]:
                raise SourceError(f"{self.name} has more rows than Excel allows. Export it as CSV or Parquet.")
            if line > len(rows):
                rows.extend([] for _ in range(line - len(rows)))
            row = rows[line - 1]
            row += [None] * (column - len(row))
            if row[column - 1] not in (None, value):
                raise damaged(self.name)  # two values for one cell
            row[column - 1] = value
        return name, rows, formulas

    def _store(
        self, db: Database, relation: str, head: grid.Head, rows: Rows, texts: list[list[str]], reading: FileReading
    ) -> Table:
        body, cells = texts[head.line :], rows[head.line :]
        marks = [self._unify_numbers(at, cells, body) for at in range(len(head.cells))]
        kept = [at for at, cell in enumerate(head.cells) if cell.strip() or any(row[at].strip() for row in body)]
        grid.load_rows(db, relation, ([row[at] for at in kept] for row in body), len(kept), self.scratch)
        head = replace(head, cells=[head.cells[at] for at in kept])
        table = grid.finish(db, relation, self.name, head, self.options, reading, 0, self.key)
        data = [row for row, written in zip(cells, body, strict=True) if filled(written)]
        if table.reading and table.reading.total_row:
            data.pop()
        table.columns = [
            _column(column, marks[at], [row[at] for row in data if at < len(row)])
            for column, at in zip(table.columns, kept, strict=True)
        ]
        return table

    def _note_full_sheet(self, table: Table, sheet: str, filled_sheets: list[str]) -> None:
        full = f"Sheet `{sheet}` of {self.name} has as many rows as a sheet can hold"
        if later := filled_sheets[filled_sheets.index(sheet) + 1 :]:
            text = f"{full}, so the table may go on in `{later[0]}`, which is not read. Export it as CSV or Parquet."
            table.not_checked.append(NotChecked(f"full_sheet:{table.side}", text, blocking=True))
        else:
            table.caveats.append(Caveat("full_sheet", f"{full}, so the export may have been cut short."))

    def _note_other_sheets(
        self, table: Table, sheet: str, header: RowCells, body: Sequence[RowCells], others: dict[str, list[RowCells]]
    ) -> None:
        """Block the run if the table may go on in another sheet. Where `sheet` is stated, only list them."""
        shape = Shape.of(header, body)
        alike = [
            name
            for name, top in others.items()
            if _has_like_header(top, header)
            or _goes_on_without_header(top, shape)
            or (top and re.fullmatch(re.escape(sheet) + _CONTINUED, name))
        ]
        doubt = (
            f"Only sheet `{sheet}` of {self.name} is compared, but the table may go on in "
            f"{listed((f'`{name}`' for name in alike), most=4)}."
        )
        if self.options.sheet is not None:
            if alike:
                table.not_checked.append(NotChecked(f"other_sheets:{table.side}", doubt, blocking=False))
            return
        text = f"{self.name} has {len(others) + 1} sheets, and only `{sheet}` is read."
        table.caveats.append(Caveat("sheet", text))
        if alike:
            text = f"{doubt} Put all its rows in one sheet or file, or say which sheet holds them all."
            answers = (Remedy(f"Compare only sheet `{name}`", {"read": {"sheet": name}}) for name in (sheet, *alike))
            table.not_checked.append(
                NotChecked(f"other_sheets:{table.side}", text, blocking=True, remedies=tuple(answers))
            )

    def _unify_numbers(self, at: int, cells: Rows, texts: list[list[str]]) -> str | None:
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


def _top(cells: Iterable[SheetCell]) -> list[RowCells]:
    """A sheet's first filled rows, as text."""
    top: list[RowCells] = []
    for _, found in islice(groupby(cells, key=lambda cell: cell[0]), SAMPLE_ROWS):
        row = {column: _text(value) for _, column, value in found}
        top.append([row.get(column, "") for column in range(1, max(row) + 1)])
    return [row for row in top if filled(row)]


def _has_like_header(top: Sequence[RowCells], header: RowCells) -> bool:
    """Whether a row gives most of the header's names, and has rows below it."""
    names = set(map(fold_name, header)) - {""}
    return any(len(names & set(map(fold_name, row))) * 2 > len(names) for row in top[:-1])


def _goes_on_without_header(top: Sequence[RowCells], shape: Shape) -> bool:
    """Whether a sheet's rows could be the table's own, as they stand or moved sideways to start where it does."""
    indents = Counter(next(at for at, cell in enumerate(row) if cell.strip()) for row in reversed(top))
    moved = [[*[""] * shape.indent, *row[indent:]] for indent, _ in indents.most_common(1) for row in top]
    return _mostly_fit(top, shape) or _mostly_fit(moved, shape)


def _mostly_fit(top: Sequence[RowCells], shape: Shape) -> bool:
    """Whether most rows below any titles could be the table's, leaving aside cells on either side of it."""
    top = [[*[""] * shape.indent, *row[shape.indent :]] for row in top if filled(row[shape.indent :])]
    rows = list(dropwhile(lambda row: not (shape.could_hold(row[: shape.width]) or shape.is_heading(row)), top))
    first = next((row for row in rows if filled(row) > 1), [])
    if shape.is_heading(first):
        # That is another table's header, unless it could be a row with words for values and the others bear it out.
        resembling = sum(shape.resembles(row[: shape.width]) for row in rows if row is not first)
        return shape.is_laid_out_alike(first) and resembling * 2 > len(rows) - 1
    fitting = sum(
        shape.resembles(row[: shape.width]) if len(row) > shape.width else shape.could_hold(row) for row in rows
    )
    return bool(rows) and fitting * 2 >= len(rows)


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
            return write_duration(cell // timedelta(microseconds=1) * 1000)
    return str(cell)
