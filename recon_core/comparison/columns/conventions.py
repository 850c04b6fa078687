"""What the cells of both sides look like, and how each column writes numbers and dates."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from recon_core.agreement import SIDES, Agreement, SideName, other
from recon_core.comparison.columns import parsing
from recon_core.comparison.columns.ambiguity import ANSWERS, Ambiguity, Setting
from recon_core.comparison.columns.parsing import ParsedColumn
from recon_core.comparison.columns.profile import Profile, profile_columns
from recon_core.duck import Database, Sql, has_rows, one_row
from recon_core.result import Both, Caveat, FileReading, Layout, NotChecked
from recon_core.sources.spelling import numbers
from recon_core.sources.table import Column, Kind, Table

T = TypeVar("T")


@dataclass(frozen=True)
class Cells:
    """A column of one side, or an expression over its columns."""

    side: SideName
    column: Column
    sql: Sql

    @property
    def text(self) -> Sql:
        return parsing.as_text(self.column, self.sql)


@dataclass
class Observations:
    db: Database
    agreement: Agreement
    tables: Both[Table]
    caveats: list[Caveat] = field(default_factory=list)
    not_checked: list[NotChecked] = field(default_factory=list)
    ambiguities: list[Ambiguity] = field(default_factory=list)
    marks: dict[SideName, set[str]] = field(default_factory=lambda: {side: set() for side in SIDES})
    orders: dict[SideName, set[bool]] = field(default_factory=lambda: {side: set() for side in SIDES})
    _profiles: dict[Cells, Profile] = field(default_factory=dict)

    def look_at(self, columns: Iterable[Cells]) -> None:
        """Profile many columns in one scan of each side, and note the habits of their files."""
        new = [cells for cells in dict.fromkeys(columns) if cells not in self._profiles]
        for side in SIDES:
            own = [cells for cells in new if cells.side == side]
            profiles = profile_columns(self.db, self.tables[side].relation, [cells.text for cells in own])
            for cells, profile in zip(own, profiles, strict=True):
                self._profiles[cells] = profile
                if profile.kind == "number" and profile.mark and cells.column.untyped and not cells.column.decimal:
                    self.marks[side].add(profile.mark)
                if profile.kind in ("date", "timestamp") and profile.order is not None:
                    self.orders[side].add(profile.order)

    def profile(self, cells: Cells) -> Profile:
        self.look_at([cells])
        return self._profiles[cells]

    def own_kind(self, cells: Cells) -> Kind:
        return self.profile(cells).kind if cells.column.untyped else cells.column.kind

    def name(self, cells: Cells) -> str:
        return f"`{cells.column.name}` in {self.agreement.label(cells.side)}"

    def ask(self, ambiguity: Ambiguity) -> None:
        if ambiguity not in self.ambiguities:
            self.ambiguities.append(ambiguity)

    def leave_unchecked(self, unchecked: NotChecked) -> None:
        if unchecked not in self.not_checked:
            self.not_checked.append(unchecked)

    def note(self, code: str, text: str) -> None:
        if Caveat(code, text) not in self.caveats:
            self.caveats.append(Caveat(code, text))


@dataclass(frozen=True)
class Conventions:
    """The terms decide first, then the cells, the file's other columns, and the layout of an agreed version.

    Failing those, the other side may suggest a reading. It may also be the side that is wrong, so that is only a guess.
    """

    seen: Observations
    recorded: Layout | None
    approved: bool  # the owners agreed to `recorded`
    read: Callable[[Cells, Kind], ParsedColumn]  # the other side's column, by itself

    def _recorded(self, side: SideName) -> FileReading:
        return (self.recorded and self.recorded.readings[side]) or FileReading("")

    def _approved(self, side: SideName) -> FileReading:
        return self._recorded(side) if self.approved else FileReading("")

    def known_mark(self, cells: Cells) -> str | None:
        return (
            cells.column.decimal
            or self.seen.agreement.side(cells.side).read.decimal
            or self.seen.profile(cells).mark
            or _only(self.seen.marks[cells.side])
            or self._approved(cells.side).decimal
        )

    def _two_marks(self, cells: Cells) -> bool:
        return cells.column.kind == "text" and bool(self.seen.profile(cells).two_marks) and not self.known_mark(cells)

    def mark(self, cells: Cells, partner: Cells | None, *, matters: bool, exact: bool) -> str:
        """`exact` says that the column is compared as it is: with no tolerance, rounding or SQL."""
        if (known := self.known_mark(cells)) or not self.seen.profile(cells).two_marks:
            return known or "."
        partner = partner if partner and self.seen.own_kind(partner) == "number" else None
        alike = partner is not None and self._two_marks(partner)
        theirs = None if partner is None or alike else self._mark_that_agrees(cells, partner)
        ask = partial(Ambiguity, cells.side, cells.column.name, "decimal")
        if (reading := self.seen.tables[cells.side].reading) and reading.delimiter == ",":
            # Where the comma is the decimal mark, files are split by something else.
            self.seen.note(
                "decimal_mark",
                f"{self.seen.name(cells)} was read with a decimal point, because its file is split by commas: "
                "1,105 is over a thousand. Set `decimal` if that is wrong.",
            )
            if theirs == ",":
                self.seen.ask(ask(None, None, blocking=False))
            return "."
        if partner and alike and exact and not self._respelled(cells, partner):
            # Equal cells are equal under either mark.
            self.seen.ask(ask(".", None, blocking=False))
            return "."
        guess, suggested_by = self._suggestion(cells, self._recorded(cells.side).decimal, theirs)
        self.seen.ask(ask(guess or ".", suggested_by, blocking=matters))
        return guess or "."

    def _respelled(self, cells: Cells, partner: Cells) -> bool:
        """Whether a cell that reads two ways equals another spelling on the other side, as 25.000 does 25."""

        def values(own: Cells) -> Sql:
            point, comma = (numbers.canonical(numbers.parse("cell", mark)) for mark in ".,")
            distinct = f"SELECT DISTINCT {own.text} AS cell FROM {self.seen.tables[own.side].relation}"
            spelling = "regexp_replace(cell, '[^0-9.,]', '', 'g')"
            return f"(SELECT {spelling} AS spelling, {point} AS point, {comma} AS comma FROM ({distinct}))"

        unlike = "ours.point <> ours.comma AND ours.spelling <> theirs.spelling"
        return has_rows(
            self.seen.db, f"{values(cells)} ours JOIN {values(partner)} theirs USING (point) WHERE {unlike}"
        )

    def _mark_that_agrees(self, cells: Cells, partner: Cells) -> str | None:
        profile, theirs = self.seen.profile(cells), self.read(partner, "number").value
        by_values = self._by_values(
            cells, (".", ","), lambda each: parsing.read_number(cells.text, profile, each, None).value, theirs
        )
        return by_values or (self.known_mark(partner) if partner.column.kind == "text" else None)

    def _suggestion(self, cells: Cells, earlier: T | None, theirs: T | None) -> tuple[T | None, str | None]:
        if earlier is not None and earlier != theirs:
            return earlier, "an earlier file"
        return theirs, None if theirs is None else self.seen.agreement.label(other(cells.side))

    def read_time(self, cells: Cells, day_first: bool) -> ParsedColumn:
        return parsing.read_time(cells.text, self.seen.profile(cells), day_first, self.seen.agreement.zone(cells.side))

    def _known_order(self, cells: Cells) -> bool | None:
        answers = (
            self.seen.agreement.side(cells.side).read.day_first,
            self.seen.profile(cells).order,
            _only(self.seen.orders[cells.side]),
            self._approved(cells.side).day_first,
            self._continental(cells) or None,
        )
        return next((answer for answer in answers if answer is not None), None)

    def _continental(self, cells: Cells) -> bool:
        """Nobody who writes both 04.09.2025 and 1,50 puts the month first."""
        side, profile = cells.side, self.seen.profile(cells)
        marks = {self.seen.agreement.side(side).read.decimal, *self.seen.marks[side]}
        marks |= {column.decimal for column in self.seen.tables[side].columns}
        return "," in marks and profile.dotted == profile.two_orders > 0

    def two_ways(self, cells: Cells) -> bool:
        spelled = cells.column.storage == "VARCHAR" and not cells.column.iso
        return spelled and bool(self.seen.profile(cells).two_orders) and self._known_order(cells) is None

    def order(self, cells: Cells, partner: Cells | None, matters: bool) -> bool:
        if not self.two_ways(cells):
            return self._known_order(cells) is not False
        order = None
        if partner and self.seen.own_kind(partner) in ("date", "timestamp") and not self.two_ways(partner):
            theirs = f"{self.read(partner, self.seen.own_kind(partner)).value}::DATE"
            order = self._by_values(
                cells, (True, False), lambda each: f"{self.read_time(cells, each).value}::DATE", theirs
            )
            if order is None and partner.column.storage == "VARCHAR":
                order = self.seen.profile(partner).order
        guess, suggested_by = self._suggestion(cells, self._recorded(cells.side).day_first, order)
        self.seen.ask(Ambiguity(cells.side, cells.column.name, "day_first", guess, suggested_by, blocking=matters))
        return guess is not False

    def _by_values(self, cells: Cells, ways: tuple[T, T], value: Callable[[T], Sql], theirs: Sql) -> T | None:
        """The way of reading under which most of the cells that read two ways occur on the other side."""
        as_evidence = "{}" if isinstance(ways[0], bool) else "TRY_CAST({} AS DOUBLE)"
        first, second = (as_evidence.format(value(way)) for way in ways)
        own, others = (self.seen.tables[side].relation for side in (cells.side, other(cells.side)))
        total, *found = one_row(
            self.seen.db,
            f"""WITH theirs AS (SELECT {as_evidence.format(theirs)} FROM {others})
            SELECT count(*), count(*) FILTER (a IN (FROM theirs)), count(*) FILTER (b IN (FROM theirs))
            FROM (SELECT DISTINCT {first} AS a, {second} AS b FROM {own}) WHERE a <> b""",
        )
        best = int(found[1] > found[0])
        return ways[best] if found[best] * 2 >= total and found[best] > 2 * found[1 - best] else None

    def currency(self, numeric: list[Cells], comparable_signs: bool, compared: bool) -> str | None:
        """Where signs are mixed on both sides, the one whose amounts count as numbers."""
        signs = [self.seen.profile(cells).currencies for cells in numeric if cells.column.kind == "text"]
        counts = sum(map(Counter, signs), Counter[str]())
        if len(counts) < 2:
            return None
        name, listed = numeric[0].column.name, ", ".join(sorted(counts))
        if not comparable_signs or sum(map(bool, signs)) < len(numeric):
            text = (
                f"`{name}` mixes currency signs ({listed}) that the other side has nothing to match, so its "
                "currencies were not checked. Put the currency in a column of its own."
            )
            self.seen.leave_unchecked(NotChecked(f"currency:{name}", text, blocking=compared))
            return None
        usual = counts.most_common(1)[0][0]
        text = (
            f"`{name}` mixes currency signs ({listed}). Signs are compared too, and totals hold only {usual} amounts."
        )
        self.seen.note("mixed_currencies", text)
        return usual

    def table_as_read(self, side: SideName) -> Table:
        """The side's table, with the decimal mark and the order of day and month that it was read with."""
        table = self.seen.tables[side]
        if table.reading is None:
            return table
        settings: dict[str, Any] = {setting: self._as_read(side, setting)[0] for setting in ANSWERS}
        return replace(table, reading=replace(table.reading, **settings))

    def guessed(self) -> tuple[str, ...]:
        files = (side for side in SIDES if self.seen.tables[side].reading)
        return tuple(f"{side}.{setting}" for side in files for setting in ANSWERS if self._as_read(side, setting)[1])

    def _as_read(self, side: SideName, setting: Setting) -> tuple[object, bool]:
        """The one way in which the side's file was read, if there is one, and whether that began as a guess."""
        shown: set[Any] = self.seen.marks[side] if setting == "decimal" else self.seen.orders[side]
        if (stated := getattr(self.seen.agreement.side(side).read, setting)) is not None or shown:
            return _only(shown) if stated is None else stated, False
        if self.recorded and (agreed := getattr(self._approved(side), setting)) is not None:
            return agreed, f"{side}.{setting}" in self.recorded.guessed
        own = (each for each in self.seen.ambiguities if (each.side, each.setting) == (side, setting))
        guess = _only({each.guess for each in own if each.blocking})
        return guess, guess is not None


def _only(habits: set[T]) -> T | None:
    return next(iter(habits)) if len(habits) == 1 else None
