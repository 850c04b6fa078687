"""One sheet of an Excel workbook, with real dates, cached formula values and error cells as they show."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from importlib import import_module
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from recon_core.agreement import ReadOptions, fold_name
from recon_core.duck import Database
from recon_core.errors import ReconError, SourceError, did_you_mean
from recon_core.result import Caveat, FileReading, NotChecked, Remedy
from recon_core.sources import limits
from recon_core.sources.files import grid
from recon_core.sources.files.formats import damaged
from recon_core.sources.files.header import SAMPLE_ROWS, Head, RowCells, Shape, filled
from recon_core.sources.files.workbooks.sheets import MOST_ROWS, Rows, Sheet, SheetReaders
from recon_core.sources.spelling.dates import write_duration
from recon_core.sources.table import Column, Table
from recon_core.text import counted, listed

_DECIMAL_COMMA = re.compile(r"[^a-z]*[0-9],(?:[0-9]{1,2}|[0-9]{4,})[^0-9a-z.,]*|.*[0-9]\.[0-9]{3},[0-9].*")
_CONTINUED = r"\W*[ _(-](?i:(?:part |page )?[0-9]{1,2}|cont(?:inued|'?d)?)\W*"  # as in: Orders (2)
_ARROW_TYPES = {float: pa.float64(), date: pa.date32()}
_NUMBERS = frozenset((int, float))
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
        with self._refusing_damage():
            opener = getattr(import_module(f"{__package__}.{self.format}"), f"open_{self.format}")
            sheets: SheetReaders = opener(self.path, self.name, self.scratch)
            tops: dict[str, list[RowCells]] = {}
            title, sheet = self._choose(sheets, tops)
            others = {
                name: tops[name] if name in tops else _top(read()) for name, read in sheets.items() if name != title
            }
        if sheet.formulas and len(sheet.uncalculated) == sheet.formulas:
            cell = sheet.uncalculated[0]
            raise SourceError(f"{self.name} has a formula in {cell} whose value was never calculated. {_CALCULATE}")

        texts = (list(map(_text, row)) for row in sheet.rows)
        head, below = grid.split_head(enumerate(texts, 1), self.name, self.options, self.key)
        reading = FileReading(self.format, sheet=title, sheets=tuple(sheets))
        table = self._store(db, relation, head, sheet.as_excel_shows()[head.line :], reading)
        if sheet.uncalculated:
            text = (
                f"{self.name} has {counted(len(sheet.uncalculated), 'formula')} that may never have been "
                f"calculated, in {listed(sheet.uncalculated, most=4)}. {_CALCULATE}"
            )
            table.not_checked.append(NotChecked(f"formulas:{table.side}", text, blocking=True))
        # Some programs start a new sheet one row short of the limit.
        if len(sheet.rows) >= MOST_ROWS[self.format] - 1:
            self._note_full_sheet(table, title, [name for name in sheets if name == title or others[name]])
        if others:
            self._note_other_sheets(table, title, head.cells, [row for _, row in islice(below, SAMPLE_ROWS)], others)
        return table

    @contextmanager
    def _refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except (ReconError, MemoryError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException:  # the readers raise whatever the damaged part causes, and a panic in Rust is no Exception
            raise damaged(self.name) from None

    def _choose(self, sheets: SheetReaders, tops: dict[str, list[RowCells]]) -> tuple[str, Sheet]:
        """The stated sheet, or else the first that holds the key or a table and not just a cover note.

        `tops` is given the first rows of each sheet that was looked at.
        """
        if (stated := self.options.sheet) is not None:
            alike = (name for name in sheets if fold_name(name) == fold_name(stated))
            found = stated if stated in sheets else next(alike, None)
            if found is None:
                raise SourceError(f"{self.name} has no sheet `{stated}`. {did_you_mean(stated, sheets)}")
            return found, sheets[found]()
        longest = None
        for name, read in sheets.items():
            choice = name, read()
            top = tops[name] = _top(choice[1])
            keyed = any(set(self.key) <= set(map(fold_name, row)) for row in top)
            if keyed and sum(filled(row) > 1 for row in top) > (0 if self.key else 3):
                return choice
            longest = max(longest or choice, choice, key=lambda each: (len(tops[each[0]]), len(each[1].rows)))
        if longest is None:
            raise damaged(self.name)
        return longest

    def _store(self, db: Database, relation: str, head: Head, body: Rows, reading: FileReading) -> Table:
        cells = list(zip(*body, strict=True)) or [() for _ in head.cells]
        used = [at for at, own in enumerate(cells) if head.cells[at].strip() or own.count("") < len(own)]
        cells = [cells[at] for at in used]
        kinds = list(map(_kinds, cells))
        texts = list(map(_texts, cells, kinds))
        if any((pc.max(pc.utf8_length(own)).as_py() or 0) > limits.MAX_CELL_CHARACTERS for own in texts):
            raise limits.cell_too_long(self.name)
        marks: list[str | None] = [None if _NUMBERS.isdisjoint(each) else "." for each in kinds]
        for at in (at for at, mark in enumerate(marks) if mark and not kinds[at] <= _NUMBERS):
            marks[at], texts[at] = self._unify_numbers(cells[at], texts[at].to_pylist())
        _load(db, relation, texts)
        head = replace(head, cells=[head.cells[at] for at in used])
        table, kept = grid.Grid(db, relation, self.name, head).table(self.options, reading, self.key)
        aside = {each.row - head.line - 1 for each in table.set_aside}
        for at in kept if aside else ():
            kinds[at] = _kinds([cell for row, cell in enumerate(cells[at]) if row not in aside])
        table.columns = [_column(column, marks[at], kinds[at]) for column, at in zip(table.columns, kept, strict=True)]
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

    def _unify_numbers(self, cells: Sequence[Any], texts: list[str]) -> tuple[str | None, pa.Array]:
        """Write a column's real numbers with the decimal mark of its numbers typed as text, and give that mark."""
        real = {line for line, cell in enumerate(cells) if type(cell) in _NUMBERS}
        typed = [text for line, text in enumerate(texts) if line not in real and re.search("[0-9]", text)]
        mark: str | None = "."
        if typed and not any("." in texts[line] for line in real):
            mark = None
        elif typed and (self.options.decimal == "," or any(map(_DECIMAL_COMMA.fullmatch, typed))):
            mark = ","
            texts = [text.replace(".", ",") if line in real else text for line, text in enumerate(texts)]
        return mark, pa.array(texts, pa.large_string())


def _load(db: Database, relation: str, texts: Sequence[pa.Array]) -> None:
    names = [f"r{at}" for at in range(len(texts))]
    db.register(f"{relation}_cells", pa.table(texts, names=names))
    cells = ", ".join(f"nullif({each}, '') AS {each}" for each in names)
    db.execute(f"CREATE OR REPLACE TABLE {relation} AS SELECT {cells} FROM {relation}_cells")
    db.unregister(f"{relation}_cells")


def _top(sheet: Sheet) -> list[RowCells]:
    """A sheet's first filled rows as text, each as far as its last filled cell."""
    texts = (list(map(_text, row)) for row in sheet.rows if row.count("") < len(row))
    trimmed = (row[: max((at + 1 for at, cell in enumerate(row) if cell), default=0)] for row in texts)
    return list(islice(filter(filled, trimmed), SAMPLE_ROWS))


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


def _kinds(cells: Sequence[Any]) -> set[type]:
    """The types of the cells that are not empty."""
    kinds = set(map(type, cells))
    return kinds - {str} if str in kinds and not any(cell for cell in cells if type(cell) is str) else kinds


def _column(column: Column, mark: str | None, kinds: set[type]) -> Column:
    if kinds and kinds <= _NUMBERS:
        return Column(column.name, "number", decimal=".")
    return replace(column, decimal=mark, quoted=kinds == {str})


def _texts(cells: Sequence[Any], kinds: set[type]) -> pa.Array:
    """A column as text. Arrow writes the commonest cells, as a call for each would double the time."""
    if kinds <= {str}:
        return pa.array(cells, pa.large_string())
    usual = float if float in kinds else date
    written = pa.array([cell if type(cell) is usual else None for cell in cells], _ARROW_TYPES[usual]).cast(
        "large_string"
    )
    is_odd = pc.fill_null(pc.or_(pc.greater(pc.binary_length(written), 12), pc.match_substring(written, "e")), True)
    odd = [_text(cells[at]) for at in pc.indices_nonzero(is_odd).to_pylist()]
    return pc.replace_with_mask(written, is_odd, pa.array(odd, pa.large_string()))


def _text(cell: Any) -> str:
    match cell:
        case str():
            return cell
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
