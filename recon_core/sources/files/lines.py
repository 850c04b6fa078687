"""The stored lines of a text file or a sheet, from which those that are no data are taken one kind at a time."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

from recon_core.duck import Database, Sql, literal, literals
from recon_core.result import SetAsideLine
from recon_core.result.numbers import MOST_DIGITS
from recon_core.result.survey import LineKind
from recon_core.sources.files.header import SAMPLE_ROWS, Head
from recon_core.sources.spelling import numbers
from recon_core.sources.table import Table

_AMOUNT = re.compile(r"[^0-9]{0,6}[0-9][0-9.,'’\s]*(?:[eE][-+][0-9]{1,2})?[^0-9]{0,6}")
_DOTTED_DATE = re.compile(r"\s*[0-9]{1,4}\.[0-9]{1,2}\.[0-9]{1,4}\s*")


@dataclass(frozen=True)
class Line:
    at: int  # its rowid. A gap before it is an empty line, or one that was set aside
    cells: tuple[str, ...]

    @property
    def written(self) -> dict[int, str]:
        """The cells that say something, by position. Reports put dashes where a line has nothing to say."""
        return {at: cell.strip() for at, cell in enumerate(self.cells) if cell.strip().strip("-–—")}


@dataclass(frozen=True)
class Misfit:
    """A row of a text file with too few or too many cells."""

    line: int  # where it starts
    cells: int
    beyond: tuple[str, ...] = ()  # the cells that the table has no column for


@dataclass
class Lines:
    db: Database
    table: Table
    head: Head
    misfits: dict[int, Misfit] = field(default_factory=dict)  # by rowid
    _answers: dict[Sql, list[tuple[Any, ...]]] = field(default_factory=dict, init=False)  # until a line changes

    @property
    def width(self) -> int:
        return len(self.table.columns)

    def number(self, at: int) -> int:
        """The row of the file, as a spreadsheet counts."""
        return self.head.line + 1 + at

    def count(self) -> int:
        return self._extent()[0]

    def end(self) -> int:
        """The last line's rowid."""
        return self._extent()[1]

    def select(self, rest: Sql) -> list[Line]:
        found = self._fetch(f"SELECT rowid, * FROM {self.table.relation} {rest}")
        return sorted((Line(at, tuple(cell or "" for cell in cells)) for at, *cells in found), key=lambda each: each.at)

    def first(self, count: int) -> list[Line]:
        return self.select(f"LIMIT {max(count, SAMPLE_ROWS)}")[:count]

    def last(self, count: int) -> list[Line]:
        return self.select(f"WHERE rowid > {self.end() - 4 * count}")[-count:]

    def _extent(self) -> tuple[int, int]:
        ((count, end),) = self._fetch(f"SELECT count(*), coalesce(max(rowid), 0) FROM {self.table.relation}")
        return count, end

    def _fetch(self, query: Sql) -> list[tuple[Any, ...]]:
        if query not in self._answers:
            self._answers[query] = self.db.execute(query).fetchall()
        return self._answers[query]

    def _change(self, statement: Sql) -> None:
        self._answers.clear()
        self.db.execute(statement)

    def set_aside(self, kind: LineKind, lines: Iterable[Line]) -> None:
        if found := list(lines):
            self._change(f"DELETE FROM {self.table.relation} WHERE rowid IN ({literals(each.at for each in found)})")
            self.table.set_aside += (SetAsideLine(self.number(each.at), kind, each.cells) for each in found)
        for each in found:
            self.misfits.pop(each.at, None)

    def rewrite(self, line: Line) -> None:
        cells = ", ".join(f"r{at} = {literal(cell or None)}" for at, cell in enumerate(line.cells))
        self._change(f"UPDATE {self.table.relation} SET {cells} WHERE rowid = {line.at}")

    @cached_property
    def marks(self) -> dict[int, str]:
        """The columns that hold mostly amounts, each with the decimal mark under which most of them can be read."""
        sample, filled, amounts = self.first(SAMPLE_ROWS), {}, []
        for at in range(self.width):
            cells = [each.written[at] for each in sample if at in each.written]
            own = [(at, cell) for cell in cells if _AMOUNT.fullmatch(cell) and not _DOTTED_DATE.fullmatch(cell)]
            if len(own) * 2 >= len(cells) > 0:
                filled[at] = len(cells)
                amounts += own
        read: Counter[tuple[int, str]] = Counter()
        for mark in ".," if amounts else "":
            parsed = zip(amounts, self.parse([cell for _, cell in amounts], mark), strict=True)
            read.update((at, mark) for (at, _), number in parsed if number is not None)
        best = {at: "." if read[at, "."] >= read[at, ","] else "," for at in filled}
        return {at: mark for at, mark in best.items() if read[at, mark] * 2 >= filled[at]}

    def parse(self, cells: list[str], mark: str) -> list[Decimal | None]:
        query = f"SELECT {self.amount('cell', mark)} FROM unnest([{literals(cells)}]::VARCHAR[]) t(cell)"
        return [None if each is None else Decimal(each) for (each,) in self.db.execute(query).fetchall()]

    @staticmethod
    def amount(cell: Sql, mark: str) -> Sql:
        """The cell as plain decimal text, or NULL. A percentage is no amount."""
        is_none = f"contains({cell}, '%') OR strlen({cell}) > {MOST_DIGITS}"
        return f"if({is_none}, NULL, {numbers.parse(cell, mark, numbers.LETTERED)})"
