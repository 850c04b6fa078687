"""Works out each column's decimal mark, order of day and month, and currency, from profiles of its cells."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from recon_core.agreement import SIDES, Agreement, SideName, other
from recon_core.comparison.columns import parsing
from recon_core.comparison.columns.ambiguity import ANSWERS, Ambiguity, ParseSetting
from recon_core.comparison.columns.parsing import ParsedColumn
from recon_core.comparison.columns.profile import Profile, profile_columns
from recon_core.duck import Database, Sql, has_rows, one_row
from recon_core.result import Both, Caveat, FileReading, Layout, NotChecked
from recon_core.sources.spelling import numbers
from recon_core.sources.table import Column, ColumnKind, Table

T = TypeVar("T")


@dataclass(frozen=True)
class SideColumn:
    """A column of one side, or an expression over its columns."""

    side: SideName
    column: Column
    sql: Sql

    @property
    def text(self) -> Sql:
        return parsing.as_text(self.column, self.sql)


@dataclass
class Observations:
    """The column profiles so far, and the caveats, ambiguities and unchecked parts that planning has found."""

    db: Database
    agreement: Agreement
    tables: Both[Table]
    caveats: list[Caveat] = field(default_factory=list)
    not_checked: list[NotChecked] = field(default_factory=list)
    ambiguities: list[Ambiguity] = field(default_factory=list)
    marks: dict[SideName, set[str]] = field(default_factory=lambda: {side: set() for side in SIDES})
    orders: dict[SideName, set[bool]] = field(default_factory=lambda: {side: set() for side in SIDES})
    _profiles: dict[SideColumn, Profile] = field(default_factory=dict)

    def profile_all(self, columns: Iterable[SideColumn]) -> None:
        """Profile many columns in one scan of each side, and record their decimal marks and date orders."""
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

    def profile(self, cells: SideColumn) -> Profile:
        self.profile_all([cells])
        return self._profiles[cells]

    def own_kind(self, cells: SideColumn) -> ColumnKind:
        """The column's declared kind, or for an untyped column the kind that its own cells suggest."""
        return self.profile(cells).kind if cells.column.untyped else cells.column.kind

    def name(self, cells: SideColumn) -> str:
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
    """Decides how numbers and dates are written.

    The terms decide first, then the cells, the file's other columns, and the layout of an agreed version. Failing
    those, the other side may suggest an answer. It may also be the side that is wrong, so that is only a guess.
    """

    observed: Observations
    recorded: Layout | None
    approved: bool  # the owners agreed to `recorded`
    read: Callable[[SideColumn, ColumnKind], ParsedColumn]  # the other side's column, by itself

    def _recorded(self, side: SideName) -> FileReading:
        return (self.recorded and self.recorded.readings[side]) or FileReading("")

    def _approved(self, side: SideName) -> FileReading:
        return self._recorded(side) if self.approved else FileReading("")

    def known_mark(self, cells: SideColumn) -> str | None:
        """The column's decimal mark, if it is known without looking at the other side."""
        return (
            cells.column.decimal
            or self.observed.agreement.side(cells.side).read.decimal
            or self.observed.profile(cells).mark
            or _only(self.observed.marks[cells.side])
            or self._approved(cells.side).decimal
        )

    def _two_marks(self, cells: SideColumn) -> bool:
        return (
            cells.column.kind == "text" and bool(self.observed.profile(cells).two_marks) and not self.known_mark(cells)
        )

    def mark(self, cells: SideColumn, partner: SideColumn | None, *, matters: bool, exact: bool) -> str:
        """The decimal mark to parse with. If it is a guess, an ambiguity is recorded.

        `matters` says that the verdict depends on the column, and `exact` that it is compared with no tolerance,
        rounding or SQL.
        """
        if (known := self.known_mark(cells)) or not self.observed.profile(cells).two_marks:
            return known or "."
        partner = partner if partner and self.observed.own_kind(partner) == "number" else None
        alike = partner is not None and self._two_marks(partner)
        theirs = None if partner is None or alike else self._mark_that_agrees(cells, partner)
        ask = partial(Ambiguity, cells.side, cells.column.name, "decimal")
        if (reading := self.observed.tables[cells.side].reading) and reading.delimiter == ",":
            # Where the comma is the decimal mark, files are split by something else.
            self.observed.note(
                "decimal_mark",
                f"{self.observed.name(cells)} was read with a decimal point, because its file is split by commas: "
                "1,105 is over a thousand. Set `decimal` if that is wrong.",
            )
            if theirs == ",":
                self.observed.ask(ask(None, None, blocking=False))
            return "."
        if partner and alike and exact and not self._respelled(cells, partner):
            # Equal cells are equal under either mark.
            self.observed.ask(ask(".", None, blocking=False))
            return "."
        guess, suggested_by = self._suggestion(cells, self._recorded(cells.side).decimal, theirs)
        self.observed.ask(ask(guess or ".", suggested_by, blocking=matters))
        return guess or "."

    def _respelled(self, cells: SideColumn, partner: SideColumn) -> bool:
        """Whether an ambiguous cell equals a differently written number on the other side, as 25.000 does 25."""

        def values(own: SideColumn) -> Sql:
            point, comma = (numbers.canonical(numbers.parse("cell", mark, self.style(own))) for mark in ".,")
            distinct = f"SELECT DISTINCT {own.text} AS cell FROM {self.observed.tables[own.side].relation}"
            spelling = "regexp_replace(cell, '[^0-9.,]', '', 'g')"
            return f"(SELECT {spelling} AS spelling, {point} AS point, {comma} AS comma FROM ({distinct}))"

        unlike = "ours.point <> ours.comma AND ours.spelling <> theirs.spelling"
        return has_rows(
            self.observed.db, f"{values(cells)} ours JOIN {values(partner)} theirs USING (point) WHERE {unlike}"
        )

    def _mark_that_agrees(self, cells: SideColumn, partner: SideColumn) -> str | None:
        profile, theirs = self.observed.profile(cells), self.read(partner, "number").value
        style = self.style(cells)
        by_values = self._by_values(
            cells, (".", ","), lambda each: parsing.read_number(cells.text, profile, each, None, style).value, theirs
        )
        return by_values or (self.known_mark(partner) if partner.column.kind == "text" else None)

    def _suggestion(self, cells: SideColumn, earlier: T | None, theirs: T | None) -> tuple[T | None, str | None]:
        if earlier is not None and earlier != theirs:
            return earlier, "an earlier file"
        return theirs, None if theirs is None else self.observed.agreement.label(other(cells.side))

    def style(self, cells: SideColumn, partner: SideColumn | None = None) -> numbers.Style:
        """How the column writes amounts. A dash means the same on both sides."""
        profile = self.observed.profile(cells)
        both = [profile, *([self.observed.profile(partner)] if partner and partner.column.kind == "text" else [])]
        dash_is_zero = bool(profile.dashes) and any(each.accounting and each.dashes for each in both)
        stated = self.observed.agreement.side(cells.side).read.negative
        # A mark that only some amounts have sets them against the rest. With both marks, it is a bank's statement.
        only_credits = not profile.debits and 0 < profile.credits < max(profile.point, profile.comma)
        style = numbers.Style(profile.lettered, dash_is_zero, stated or ("CR" if only_credits else "DR"))
        if (profile.debits or profile.credits) and not stated:
            text = f"In {self.observed.name(cells)}, the amounts marked {style.negative} were read as negative."
            self.observed.note("debit_and_credit", f"{text} Set `negative` if it is the other way round.")
        return style

    def read_time(self, cells: SideColumn, day_first: bool) -> ParsedColumn:
        agreement, profile = self.observed.agreement, self.observed.profile(cells)
        earliest_year = agreement.side(cells.side).read.earliest_year
        return parsing.read_time(cells.text, profile, day_first, agreement.zone(cells.side), earliest_year)

    def _known_order(self, cells: SideColumn) -> bool | None:
        answers = (
            self.observed.agreement.side(cells.side).read.day_first,
            self.observed.profile(cells).order,
            _only(self.observed.orders[cells.side]),
            self._approved(cells.side).day_first,
            self._day_first_by_decimal_comma(cells) or None,
        )
        return next((answer for answer in answers if answer is not None), None)

    def _day_first_by_decimal_comma(self, cells: SideColumn) -> bool:
        """Whether the dates are like 04.09.2025 and the side has decimal commas. The day then always comes first."""
        side, profile = cells.side, self.observed.profile(cells)
        marks = {self.observed.agreement.side(side).read.decimal, *self.observed.marks[side]}
        marks |= {column.decimal for column in self.observed.tables[side].columns}
        return "," in marks and profile.dotted == profile.two_orders > 0

    def two_ways(self, cells: SideColumn) -> bool:
        """Whether the column has dates whose order of day and month is not known."""
        spelled = cells.column.storage == "VARCHAR" and not cells.column.iso
        return spelled and bool(self.observed.profile(cells).two_orders) and self._known_order(cells) is None

    def order(self, cells: SideColumn, partner: SideColumn | None, matters: bool) -> bool:
        """Whether to parse dates with the day first. If that is a guess, an ambiguity is recorded."""
        if not self.two_ways(cells):
            return self._known_order(cells) is not False
        order = None
        if partner and self.observed.own_kind(partner) in ("date", "timestamp") and not self.two_ways(partner):
            theirs = f"{self.read(partner, self.observed.own_kind(partner)).value}::DATE"
            order = self._by_values(
                cells, (True, False), lambda each: f"{self.read_time(cells, each).value}::DATE", theirs
            )
            if order is None and partner.column.storage == "VARCHAR":
                order = self.observed.profile(partner).order
        guess, suggested_by = self._suggestion(cells, self._recorded(cells.side).day_first, order)
        self.observed.ask(Ambiguity(cells.side, cells.column.name, "day_first", guess, suggested_by, blocking=matters))
        return guess is not False

    def _by_values(self, cells: SideColumn, ways: tuple[T, T], value: Callable[[T], Sql], theirs: Sql) -> T | None:
        """The setting under which most of the ambiguous cells equal a value on the other side, if there is one."""
        as_evidence = "{}" if isinstance(ways[0], bool) else "TRY_CAST({} AS DOUBLE)"
        first, second = (as_evidence.format(value(way)) for way in ways)
        own, others = (self.observed.tables[side].relation for side in (cells.side, other(cells.side)))
        total, *found = one_row(
            self.observed.db,
            f"""WITH theirs AS (SELECT {as_evidence.format(theirs)} FROM {others})
            SELECT count(*), count(*) FILTER (a IN (FROM theirs)), count(*) FILTER (b IN (FROM theirs))
            FROM (SELECT DISTINCT {first} AS a, {second} AS b FROM {own}) WHERE a <> b""",
        )
        best = int(found[1] > found[0])
        return ways[best] if found[best] * 2 >= total and found[best] > 2 * found[1 - best] else None

    def currency(self, numeric: list[SideColumn], comparable_signs: bool, compared: bool) -> str | None:
        """If both sides mix currency signs, the commonest one. Only its amounts are then parsed as numbers."""
        signs = [self.observed.profile(cells).currencies for cells in numeric if cells.column.kind == "text"]
        counts = sum(map(Counter, signs), Counter[str]())
        if len(counts) < 2:
            return None
        name, listed = numeric[0].column.name, ", ".join(sorted(counts))
        if not comparable_signs or sum(map(bool, signs)) < len(numeric):
            text = (
                f"`{name}` mixes currency signs ({listed}) that the other side has nothing to match, so its "
                "currencies were not checked. Put the currency in a column of its own."
            )
            self.observed.leave_unchecked(NotChecked(f"currency:{name}", text, blocking=compared))
            return None
        usual = counts.most_common(1)[0][0]
        text = (
            f"`{name}` mixes currency signs ({listed}). Signs are compared too, and totals hold only {usual} amounts."
        )
        self.observed.note("mixed_currencies", text)
        return usual

    def table_as_read(self, side: SideName) -> Table:
        """The side's table, with the decimal mark and the order of day and month that it was read with."""
        table = self.observed.tables[side]
        if table.reading is None:
            return table
        settings: dict[str, Any] = {setting: self._as_read(side, setting)[0] for setting in ANSWERS}
        return replace(table, reading=replace(table.reading, **settings))

    def guessed(self) -> tuple[str, ...]:
        """The settings that rest on a guess, such as `source.decimal`."""
        files = (side for side in SIDES if self.observed.tables[side].reading)
        return tuple(f"{side}.{setting}" for side in files for setting in ANSWERS if self._as_read(side, setting)[1])

    def _as_read(self, side: SideName, setting: ParseSetting) -> tuple[object, bool]:
        """The setting that the side's whole file was parsed with, if there is one, and whether it began as a guess."""
        shown: set[Any] = self.observed.marks[side] if setting == "decimal" else self.observed.orders[side]
        if (stated := getattr(self.observed.agreement.side(side).read, setting)) is not None or shown:
            return _only(shown) if stated is None else stated, False
        if self.recorded and (agreed := getattr(self._approved(side), setting)) is not None:
            return agreed, f"{side}.{setting}" in self.recorded.guessed
        own = (each for each in self.observed.ambiguities if (each.side, each.setting) == (side, setting))
        guess = _only({each.guess for each in own if each.blocking})
        return guess, guess is not None


def _only(values: set[T]) -> T | None:
    return next(iter(values)) if len(values) == 1 else None
