"""Decides what a pair of columns holds, from all their values and with both sides in view."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from recon_core.agreement import SIDES, Agreement, SideName, other
from recon_core.comparison import readings
from recon_core.comparison.profile import Profile, profile_columns
from recon_core.comparison.readings import Reading
from recon_core.duck import Database, Sql, one_row
from recon_core.result import Both, Caveat, Layout, NotChecked, Question
from recon_core.sources.spelling.dates import SERIAL
from recon_core.sources.spelling.numbers import matches
from recon_core.sources.table import Column, Kind, Table

T = TypeVar("T")
_FAMILY: dict[Kind, str] = {"date": "time of year", "timestamp": "time of year", "boolean": "number", "uuid": "text"}
_SPELLED: tuple[Kind, ...] = ("number", "date", "timestamp", "boolean")


@dataclass(frozen=True)
class Cells:
    """A column of one side, or an expression over its columns."""

    side: SideName
    column: Column
    sql: Sql

    @property
    def text(self) -> Sql:
        return readings.as_text(self.column, self.sql)


def comparable(first: Kind, second: Kind) -> bool:
    return "empty" in (first, second) or _FAMILY.get(first, first) == _FAMILY.get(second, second)


@dataclass
class Inference:
    db: Database
    agreement: Agreement
    tables: Both[Table]
    recorded: Layout | None
    caveats: list[Caveat] = field(default_factory=list)
    not_checked: list[NotChecked] = field(default_factory=list)
    questions: list[tuple[SideName, Question]] = field(default_factory=list)
    unsettled: list[Question] = field(default_factory=list)  # the questions that a run cannot do without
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

    def read_alone(self, cells: Cells, partner: Cells | None, stated: Kind | None) -> Reading:
        """A column as a steward's SQL sees it. The other side settles only what reads two ways."""
        kind = stated or self.own_kind(cells)
        if kind == "number":
            # The SQL sees bare numbers, so no sign of this column is compared.
            self._currency([cells, *([partner] if partner else [])], comparable_signs=False, compared=True)
        return self._read(cells, kind, partner, matters=True)

    def read_pair(
        self, pair: Both[Cells | None], stated: Kind | None, *, key: bool, dating: bool, compared: bool
    ) -> Both[Reading | None]:
        """`dating` marks a column that a term takes for a date."""
        present = [cells for side in SIDES if (cells := pair[side])]
        kinds = {cells.side: stated or self._kind_alone(cells, dating) for cells in present}
        if pair.source and pair.target and not stated:
            kinds = self._kinds_together(Both(pair.source, pair.target), kinds, key)
        undecided = [cells for cells in present if kinds[cells.side] in ("date", "timestamp") and self._two_ways(cells)]
        dated = [cells for cells in present if kinds[cells.side] != "empty"]
        one_clock = len({self.agreement.zone(cells.side) for cells in dated}) < 2 or "timestamp" not in kinds.values()
        if undecided and not dating and len(undecided) == len(dated) and one_clock:
            # Compared as written, the cells need no order of day and month.
            for cells in undecided:
                self._ask(cells, needed=False)
            kinds = dict.fromkeys(kinds, "text")
        currency = self._currency([c for c in present if kinds[c.side] == "number"], True, compared)

        def read(side: SideName) -> Reading | None:
            cells = pair[side]
            return self._read(cells, kinds[side], pair[other(side)], compared or dating, currency) if cells else None

        return Both(read("source"), read("target"))

    def _kind_alone(self, cells: Cells, dating: bool) -> Kind:
        kind = self.own_kind(cells)
        if dating and kind in ("text", "number"):
            profile = self.profile(cells)
            if profile.readable("date"):
                return profile.time_kind
            return (self._serial_kind(cells) or kind) if profile.filled else "empty"
        return kind

    def _kinds_together(self, pair: Both[Cells], kinds: dict[SideName, Kind], key: bool) -> dict[SideName, Kind]:
        both_text = all(pair[side].column.kind == "text" for side in SIDES)
        as_text: dict[SideName, Kind] = dict.fromkeys(SIDES, "text")
        if set(kinds.values()) == {"empty"}:
            return kinds
        if both_text and key and not {"date", "timestamp", "uuid"} & set(kinds.values()):
            return as_text
        if comparable(kinds["source"], kinds["target"]) and not {"text", "uuid"} <= set(kinds.values()):
            return kinds
        for side in SIDES:
            ours, theirs = pair[side], pair[other(side)]
            wanted = kinds[other(side)]
            if wanted in ("date", "timestamp") and kinds[side] == "number" and (serial := self._serial_kind(ours)):
                return {**kinds, side: serial}
            may_follow = ours.column.untyped or (ours.column.kind == "text" and theirs.column.kind != "text")
            if not may_follow or wanted == "text" or (wanted == "number" and kinds[side] != "text"):
                continue
            profile = self.profile(ours) if wanted in _SPELLED else None
            if profile is None or profile.readable(wanted) or not profile.filled:
                return {**kinds, side: wanted}
            if wanted == "boolean" and not one_row(self.db, self._count_unless_boolean(ours))[0]:
                return {**kinds, side: wanted}
        return as_text if both_text or "text" in kinds.values() else kinds

    def _serial_kind(self, cells: Cells) -> Kind | None:
        """Date or timestamp, if most cells of a spreadsheet's column could be one of Excel's day numbers."""
        table, text = self.tables[cells.side], cells.text
        if not table.blank_is_null:
            return None
        checks = f"avg({matches(text, SERIAL)}::INTEGER) > 0.5, bool_or(regexp_matches({text}, '[.,]0*[1-9]'))"
        serial, timed = one_row(self.db, f"SELECT {checks} FROM {table.relation}")
        return None if not serial else "timestamp" if timed else "date"

    def _count_unless_boolean(self, cells: Cells) -> Sql:
        return f"SELECT count({readings.read_boolean(cells.text).stray}) FROM {self.tables[cells.side].relation}"

    def _read(
        self, cells: Cells, kind: Kind, partner: Cells | None, matters: bool, currency: str | None = None
    ) -> Reading:
        reading = self._read_as(cells, kind, partner, matters, currency)
        tells_blanks = not any(self.tables[side].blank_is_null for side in SIDES)
        spelled = cells.column.kind == "text" and reading.kind in _SPELLED
        return readings.with_blanks_stray(reading) if tells_blanks and spelled else reading

    def _read_as(self, cells: Cells, kind: Kind, partner: Cells | None, matters: bool, currency: str | None) -> Reading:
        column = cells.column
        as_declared = column.storage != "VARCHAR" or column.kind == "number" or column.iso
        if kind == "empty" or column.kind == "empty":
            # Empty text and spaces are no number and no date, but they are text.
            return Reading("empty", "NULL::VARCHAR", cells.text)
        if kind == "text":
            return readings.read_text(column, cells.sql)
        if as_declared and comparable(kind, column.kind) and (kind, column.kind) != ("boolean", "number"):
            return readings.read_declared(column, cells.sql)
        if kind == "number":
            return readings.read_number(cells.text, self.profile(cells), self._mark(cells, partner), currency)
        if kind in ("date", "timestamp"):
            if not self.profile(cells).readable(kind) and (serial := self._serial_kind(cells)):
                where = f"`{column.name}` in {self.agreement.label(cells.side)}"
                self._note("serial_dates", f"{where} holds numbers such as 45000, which were read as Excel's dates.")
                return readings.read_serial(cells.text, serial)
            return self._read_time(cells, self._order(cells, partner, matters))
        if kind == "bytes":
            return Reading("bytes", f"encode({cells.text})", cells.text, "BLOB")
        return readings.read_boolean(cells.text) if kind == "boolean" else Reading(kind, cells.text, cells.text)

    def _read_time(self, cells: Cells, day_first: bool) -> Reading:
        return readings.read_time(cells.text, self.profile(cells), day_first, self.agreement.zone(cells.side))

    def _known_mark(self, cells: Cells) -> str | None:
        recorded = self.recorded.readings[cells.side] if self.recorded else None
        return (
            cells.column.decimal
            or self.agreement.side(cells.side).read.decimal
            or self.profile(cells).mark
            or _only(self.marks[cells.side])
            or (recorded and recorded.decimal)
            or None
        )

    def _mark(self, cells: Cells, partner: Cells | None) -> str:
        profile = self.profile(cells)
        if (known := self._known_mark(cells)) or not profile.two_marks:
            return known or "."
        mark = None
        if partner and self.own_kind(partner) == "number":
            spelled = partner.column.kind == "text"
            habit = self._known_mark(partner) if spelled else None
            if not spelled or habit or not self.profile(partner).two_marks:
                theirs = self._read(partner, "number", None, matters=False).value
                mark = self._by_values(
                    cells, (".", ","), lambda each: readings.read_number(cells.text, profile, each, None).value, theirs
                )
            mark = mark or habit
        words = {".": "a decimal point", ",": "a decimal comma"}[mark or "."]
        text = (
            f"`{cells.column.name}` in {self.agreement.label(cells.side)} reads two ways, as in 1.105 or 1,105. "
            f"It was read with {words}{', to agree with the other side' if mark else ''}. Set `decimal` to settle it."
        )
        self._note("decimal_mark", text)
        self._add_question(cells, Question(cells.column.name, "decimal", text))
        return mark or "."

    def _known_order(self, cells: Cells) -> bool | None:
        recorded = self.recorded.readings[cells.side] if self.recorded else None
        answers = (
            self.agreement.side(cells.side).read.day_first,
            self.profile(cells).order,
            _only(self.orders[cells.side]),
            recorded.day_first if recorded else None,
        )
        return next((answer for answer in answers if answer is not None), None)

    def _two_ways(self, cells: Cells) -> bool:
        spelled = cells.column.storage == "VARCHAR" and not cells.column.iso
        return spelled and bool(self.profile(cells).two_orders) and self._known_order(cells) is None

    def _order(self, cells: Cells, partner: Cells | None, matters: bool) -> bool:
        if not self._two_ways(cells):
            return self._known_order(cells) is not False
        order = None
        if partner and self.own_kind(partner) in ("date", "timestamp") and not self._two_ways(partner):
            theirs = f"{self._read(partner, self.own_kind(partner), None, matters=False).value}::DATE"
            order = self._by_values(
                cells, (True, False), lambda each: f"{self._read_time(cells, each).value}::DATE", theirs
            )
            if order is None and partner.column.storage == "VARCHAR":
                order = self.profile(partner).order
        if order is None:
            self._ask(cells, needed=matters)
            return True
        text = (
            f"`{cells.column.name}` in {self.agreement.label(cells.side)} reads two ways, as in 04/09. It was read "
            f"with the {'day' if order else 'month'} first, to agree with the other side. Set `day_first` to settle it."
        )
        self._note("day_order", text)
        self._add_question(cells, Question(cells.column.name, "day_first", text))
        return order

    def _by_values(self, cells: Cells, ways: tuple[T, T], value: Callable[[T], Sql], theirs: Sql) -> T | None:
        """The way of reading under which most of the cells that read two ways occur on the other side."""
        as_evidence = "{}" if isinstance(ways[0], bool) else "TRY_CAST({} AS DOUBLE)"
        first, second = (as_evidence.format(value(way)) for way in ways)
        total, *found = one_row(
            self.db,
            f"""WITH theirs AS (SELECT {as_evidence.format(theirs)} FROM {self.tables[other(cells.side)].relation})
            SELECT count(*), count(*) FILTER (a IN (FROM theirs)), count(*) FILTER (b IN (FROM theirs))
            FROM (SELECT DISTINCT {first} AS a, {second} AS b FROM {self.tables[cells.side].relation}) WHERE a <> b""",
        )
        best = int(found[1] > found[0])
        return ways[best] if found[best] * 2 >= total and found[best] > 2 * found[1 - best] else None

    def _ask(self, cells: Cells, *, needed: bool) -> None:
        text = (
            f"The dates in `{cells.column.name}` of {self.agreement.label(cells.side)} read two ways: 04/09 could be "
            "4 September or 9 April. Set `day_first` to true or false under that side's `read`."
        )
        question = Question(cells.column.name, "day_first", text)
        self._add_question(cells, question)
        if needed:
            self.unsettled.append(question)
        else:
            self._note("day_order", text)

    def _currency(self, numeric: list[Cells], comparable_signs: bool, compared: bool) -> str | None:
        """Where signs are mixed on both sides, the one whose amounts count as numbers."""
        signs = [self.profile(cells).currencies for cells in numeric if cells.column.kind == "text"]
        counts = sum(map(Counter, signs), Counter[str]())
        if len(counts) < 2:
            return None
        name, listed = numeric[0].column.name, ", ".join(sorted(counts))
        if not comparable_signs or sum(map(bool, signs)) < len(numeric):
            text = (
                f"`{name}` mixes currency signs ({listed}) that the other side has nothing to match, so its "
                "currencies were not checked. Put the currency in a column of its own."
            )
            if (unchecked := NotChecked(f"currency:{name}", text, blocking=compared)) not in self.not_checked:
                self.not_checked.append(unchecked)
            return None
        usual = counts.most_common(1)[0][0]
        text = (
            f"`{name}` mixes currency signs ({listed}). Signs are compared too, and totals hold only {usual} amounts."
        )
        self._note("mixed_currencies", text)
        return usual

    def _add_question(self, cells: Cells, question: Question) -> None:
        if (cells.side, question) not in self.questions:
            self.questions.append((cells.side, question))

    def _note(self, code: str, text: str) -> None:
        if Caveat(code, text) not in self.caveats:
            self.caveats.append(Caveat(code, text))

    def table_as_read(self, side: SideName) -> Table:
        """The side's table, with the decimal mark and the order of day and month that its file showed."""
        table, stated = self.tables[side], self.agreement.side(side).read
        if table.reading is None:
            return table
        day_first = _only(self.orders[side]) if stated.day_first is None else stated.day_first
        reading = replace(table.reading, decimal=stated.decimal or _only(self.marks[side]), day_first=day_first)
        return replace(table, reading=reading)


def _only(habits: set[T]) -> T | None:
    return next(iter(habits)) if len(habits) == 1 else None
