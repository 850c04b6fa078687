"""Settles how a column writes numbers and dates: its decimal mark, its currency, and the order of day and month."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from recon_core.agreement import SideName, other
from recon_core.comparison import readings
from recon_core.comparison.observations import Cells, Observations
from recon_core.comparison.readings import Reading
from recon_core.duck import Sql, one_row
from recon_core.result import Layout, NotChecked, Question
from recon_core.sources.table import Kind, Table

T = TypeVar("T")


@dataclass(frozen=True)
class Conventions:
    """The terms decide first, then the cells, the file's other columns, the agreed layout, and last the other side."""

    seen: Observations
    recorded: Layout | None
    read: Callable[[Cells, Kind], Reading]  # the other side's column, by itself

    def _known_mark(self, cells: Cells) -> str | None:
        recorded = self.recorded.readings[cells.side] if self.recorded else None
        return (
            cells.column.decimal
            or self.seen.agreement.side(cells.side).read.decimal
            or self.seen.profile(cells).mark
            or _only(self.seen.marks[cells.side])
            or (recorded and recorded.decimal)
            or None
        )

    def mark(self, cells: Cells, partner: Cells | None) -> str:
        profile = self.seen.profile(cells)
        if (known := self._known_mark(cells)) or not profile.two_marks:
            return known or "."
        mark = None
        if partner and self.seen.own_kind(partner) == "number":
            spelled = partner.column.kind == "text"
            habit = self._known_mark(partner) if spelled else None
            if not spelled or habit or not self.seen.profile(partner).two_marks:
                theirs = self.read(partner, "number").value
                mark = self._by_values(
                    cells, (".", ","), lambda each: readings.read_number(cells.text, profile, each, None).value, theirs
                )
            mark = mark or habit
        words = {".": "a decimal point", ",": "a decimal comma"}[mark or "."]
        text = (
            f"{self.seen.name(cells)} reads two ways, as in 1.105 or 1,105. "
            f"It was read with {words}{', to agree with the other side' if mark else ''}. Set `decimal` to settle it."
        )
        self.seen.note("decimal_mark", text)
        self.seen.ask(cells, Question(cells.column.name, "decimal", text))
        return mark or "."

    def read_time(self, cells: Cells, day_first: bool) -> Reading:
        return readings.read_time(cells.text, self.seen.profile(cells), day_first, self.seen.agreement.zone(cells.side))

    def _known_order(self, cells: Cells) -> bool | None:
        recorded = self.recorded.readings[cells.side] if self.recorded else None
        answers = (
            self.seen.agreement.side(cells.side).read.day_first,
            self.seen.profile(cells).order,
            _only(self.seen.orders[cells.side]),
            recorded.day_first if recorded else None,
        )
        return next((answer for answer in answers if answer is not None), None)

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
        if order is None:
            self.ask_order(cells, needed=matters)
            return True
        text = (
            f"{self.seen.name(cells)} reads two ways, as in 04/09. It was read "
            f"with the {'day' if order else 'month'} first, to agree with the other side. Set `day_first` to settle it."
        )
        self.seen.note("day_order", text)
        self.seen.ask(cells, Question(cells.column.name, "day_first", text))
        return order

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

    def ask_order(self, cells: Cells, *, needed: bool) -> None:
        label = self.seen.agreement.label(cells.side)
        text = (
            f"The dates in `{cells.column.name}` of {label} read two ways: 04/09 could be "
            "4 September or 9 April. Set `day_first` to true or false under that side's `read`."
        )
        question = Question(cells.column.name, "day_first", text)
        self.seen.ask(cells, question)
        if needed:
            self.seen.unsettled.append(question)
        else:
            self.seen.note("day_order", text)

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
            if (unchecked := NotChecked(f"currency:{name}", text, blocking=compared)) not in self.seen.not_checked:
                self.seen.not_checked.append(unchecked)
            return None
        usual = counts.most_common(1)[0][0]
        text = (
            f"`{name}` mixes currency signs ({listed}). Signs are compared too, and totals hold only {usual} amounts."
        )
        self.seen.note("mixed_currencies", text)
        return usual

    def table_as_read(self, side: SideName) -> Table:
        """The side's table, with the decimal mark and the order of day and month that its file showed."""
        table, stated = self.seen.tables[side], self.seen.agreement.side(side).read
        if table.reading is None:
            return table
        day_first = _only(self.seen.orders[side]) if stated.day_first is None else stated.day_first
        reading = replace(table.reading, decimal=stated.decimal or _only(self.seen.marks[side]), day_first=day_first)
        return replace(table, reading=reading)


def _only(habits: set[T]) -> T | None:
    return next(iter(habits)) if len(habits) == 1 else None
