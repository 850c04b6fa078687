"""A whole segment is absent from the other side: every row that meets one or two conditions.

A list of single things, such as customers, is no segment, unless the key is made of them. Nor is a weekday, a month, or
an order or invoice number. Under passes a row may be unmatched though its partner is there, so fewer columns count.
"""

import re
from bisect import bisect_left, bisect_right
from calendar import day_name, month_name
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from itertools import product

from recon_core.agreement import SideName, other
from recon_core.comparison.aggregates import Between, Extremes, NotNull, read_extremes
from recon_core.comparison.columns.types import NumberType, TimeType
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import CHANGED_ROWS, ONE_SIDE, UNMATCHED_ROWS, prefix_of
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.absence import first_that_passes, identifies_loads, is_absent, rows_on_other_side
from recon_core.explain.patterns.calendars import calendars
from recon_core.explain.patterns.categories import is_a_kind_of_row, singles_out_a_party
from recon_core.explain.patterns.chance import FEWEST, MIN_INFERRED, hypergeometric_tail, is_significant
from recon_core.explain.patterns.clusters import fetch_tallies, groupings
from recon_core.explain.patterns.fitting import as_float, roundest
from recon_core.explain.patterns.samples import FEW_VALUES, Sample, descriptive_columns, is_code, open_rows
from recon_core.explain.patterns.segments import Among, Beyond, Negative, Part, Segment, below_zero, in_order, zero
from recon_core.explain.patterns.tallies import Grouping, Values
from recon_core.explain.remedies import population_without
from recon_core.matching.passes import bound_passes
from recon_core.result import Basis, Cause, Remedy

_MOST_SEGMENTS = 6
_MOST_TRAITS = 4
_ROWS_PER_VALUE = 10  # with fewer, the many values of a column name single things, such as the order of a line
_MOST_NAMED = 6  # of a column's many values, outside the key
_CALENDAR_WORDS = {*day_name, *month_name[1:]}  # a segment is never a date, under any name
_BALANCE = re.compile(r"(?i)balance|saldo|solde|kontostand")
_DOCUMENT = re.compile(r"(?i)(order|invoice|claim|document)_?(id|no|number)$")  # its lines are lost together


@dataclass(frozen=True)
class _Absent:
    segment: Segment
    rows: int
    by_id: bool = False  # it is the highest keys, which are the newest rows

    @property
    def merit(self) -> int:
        """The rows explained, less a penalty for each value that the segment names."""
        return self.rows - 2 * sum(len(part.labels) if isinstance(part, Among) else 1 for part in self.segment.parts)


def absent_segment(context: RuleContext, side: SideName) -> Iterator[Claim]:
    ours, theirs = context.label(side), context.label(other(side))
    for _ in range(_MOST_SEGMENTS if context.counts.matched else 0):
        found = _best(context, side)
        if found is None:
            return
        segment = found.segment
        if found.by_id:
            yield _newest_keys(context, side, segment)
            continue
        # Leaving out a long list of things, or a single customer, would hide their loss for good.
        listed = any(isinstance(part, Among) and len(part.labels) > _MOST_NAMED for part in segment.parts)
        of_a_kind = not listed and all(is_a_kind_of_row(context, side, part) for part in segment.parts)
        changes = population_without(context.plan, side, segment) if of_a_kind else None
        shared = all(part.field.on(other(side)) and part.field.role != "context" for part in segment.parts)
        shared = shared and context.changed.keys().isdisjoint(part.field for part in segment.parts)
        none_there = shared and not rows_on_other_side(context, side, segment)
        absence = f"{theirs} has no such rows" if none_there else f"no such row has a match in {theirs}"
        claim = Claim(
            "absent_segment",
            Cause.SCOPE,
            Basis.INFERRED,
            segment.sql(context.plan, ONE_SIDE),
            f"A whole segment is absent from {theirs}",
            f"In all of them {segment.words}, and {absence}.",
            f"Agree whether such rows count. If they do, {theirs} has to include them.",
            marks=segment.marks,
            remedy=Remedy(f"Leave out the rows of {ours} where {segment.words}", changes) if changes else None,
        )
        if any(map(singles_out_a_party, segment.parts)):
            # Nothing in the rows tells a party that was left out on purpose from one that was lost.
            claim = replace(
                claim,
                cause=Cause.MISSING,
                basis=Basis.DEFAULT,
                title=f"A party's rows are missing from {theirs}",
                next_step=f"Find out why {theirs} lacks them, and whether they were left out on purpose.",
            )
        yield claim


def is_part_of_a_segment(context: RuleContext, side: SideName, rows: int) -> bool:
    """Whether one absent segment holds nearly all of a side's open rows, where another claim would take only `rows`.

    The newest rows are often a part of a segment, such as the open ones, and one story is shorter than two.
    """
    left = context.left[side]
    found = _best(context, side) if context.counts.matched and rows * 5 < left * 4 else None
    return bool(found and not found.by_id and found.rows * 20 >= left * 19)


def _best(context: RuleContext, side: SideName) -> _Absent | None:
    left = context.left[side]
    search = partial(_SegmentSearch, open_rows(context, side), side)
    return context.once(("segment", side, left), lambda: search().best()) if left >= FEWEST else None


def _no_evidence(plan: ComparisonPlan) -> set[Field]:
    """Under passes, the columns whose values may be why a row found no partner, and figures such as a balance."""
    needed: set[Field] = set()
    for rule in bound_passes(plan):
        needed.update(rule.same, *rule.group.values(), rule.mentions[1:] if rule.mentions else ())
        needed.update((each.field for each in rule.near), (each for each, _ in rule.similar))
    if not plan.agreement.passes:
        return needed
    numbers = (each for each in plan.shown if isinstance(each.form, NumberType))
    figures = {each for each in numbers if each.number.scale or _BALANCE.search(each.name)}
    return needed | figures | {each for each in plan.shown if any(own.uses(each) for own in needed)}


def _newest_keys(context: RuleContext, side: SideName, segment: Segment) -> Claim:
    theirs = context.label(other(side))
    return Claim(
        "newest_keys",
        Cause.TIMING,
        Basis.INFERRED,
        segment.sql(context.plan, ONE_SIDE),
        f"{theirs} stops early",
        f"{theirs} has no row whose {segment.words}, as when it was taken earlier.",
        f"Run again once {theirs} has caught up. If it stays behind, its load is being cut short.",
        marks=segment.marks,
        story=f"stops early {side}",
    )


class _SegmentSearch:
    def __init__(self, sample: Sample, side: SideName) -> None:
        self.sample, self.side, self.context = sample, side, sample.context
        self.tallies, self.rows = self.context.tallies, f"{UNMATCHED_ROWS} WHERE {sample.where}"
        self.unexplained: int = self.context.rows(f"SELECT count(*) FROM {self.rows}")[0][0]
        self.everything = self.context.counts.matched + self.unexplained
        self.barred = _no_evidence(self.context.plan)
        columns = [each for each in descriptive_columns(self.context, side) if each not in self.barred]
        labels = sample.labels(columns, ONE_SIDE)
        self.labels = {
            each: own
            for each, own in labels.items()
            if not (identifies_loads(self.context.plan, each, set(own)) or set(own) <= _CALENDAR_WORDS)
        }

    def best(self) -> _Absent | None:
        sizes = self.sample.dimensions(list(self.labels), ONE_SIDE)
        columns = [each for each in fetch_tallies(self.context, self.side, sizes) if not _DOCUMENT.search(each.name)]
        most = max(FEW_VALUES, self.everything // _ROWS_PER_VALUE)
        columns = [
            each for each in columns if len(self._matched((each,))) <= (most if self._names(each) else FEW_VALUES)
        ]
        by_values = list(self._by_values(columns, most))
        found = self._first_absent(by_values)
        # Thresholds take many queries, and none can explain more than every row.
        if found and found.merit >= self.unexplained - 2:
            return found
        # What passes leave is mostly the newest rows, so it lies beyond a bound in any number that grows with time.
        return (
            found
            if self.context.plan.agreement.passes
            else self._first_absent([*by_values, *self._thresholds(columns)])
        )

    def _first_absent(self, candidates: list[_Absent]) -> _Absent | None:
        best = sorted(candidates, key=lambda each: -each.merit)[:_MOST_SEGMENTS]
        return next((each for each in best if is_absent(self.context, self.side, each.segment, each.rows)), None)

    def _by_values(self, columns: list[Field], most: int) -> Iterator[_Absent]:
        """`columns` are those that were tallied, and `most` is how many values one of them may have."""
        wanted = groupings(self.context, self.side, {each: self.labels[each] for each in columns})
        left = self.tallies.differing(self.rows, ONE_SIDE, wanted, ["true"])
        singles = sum(len(self._matched((each,))) + 1 for each in columns)
        for by, counts in left.items():
            matched = self.tallies.matched(self.side, by)
            if matched is None:
                continue
            absent = {values: rows for values, (rows,) in counts.items() if not matched[values]}
            if by[1:]:
                yield from self._pairs(by, absent, left, singles**2 / 2)
                continue
            kept = {value: rows for (value,), rows in absent.items() if self._unlikely(rows, singles)}
            few = len(matched) + len(absent) <= FEW_VALUES or by[0].role == "key" or len(kept) <= _MOST_NAMED
            if sum(kept.values()) >= FEWEST and few and len(matched) + len(absent) <= most + 1:
                yield _Absent(Segment((Among(by[0], in_order(kept)),)), sum(kept.values()))
        others = [each for each in self.labels if each not in columns]
        yield from self._traits(others, singles)
        yield from self._odd_values(others, singles)

    def _names(self, column: Field) -> bool:
        """Whether a column's values name things. A measure's do not."""
        return not isinstance(column.form, NumberType) or is_code(column)

    def _odd_values(self, columns: list[Field], tried: int) -> Iterator[_Absent]:
        """Absent values that stand out in a column of single things, as "TOTAL" does among precincts."""
        counts = {each: Counter(filter(None, self.labels[each])) for each in columns if each.form.kind == "text"}
        for each in (each for each in columns if each.form.has_unparsed_cells and isinstance(each.form, NumberType)):
            counts[each] = Counter(own for own in self.labels[each] if own and as_float(own) is None)
        tops = [(count, each, value) for each, own in counts.items() for value, count in own.most_common(1)]
        for count, column, value in sorted(tops, key=lambda each: -each[0])[:_MOST_TRAITS]:
            if count < FEWEST or count * 10 < len(self.sample) or _DOCUMENT.search(column.name):
                continue
            matched = self.tallies.matched(self.side, (column,))
            values = [each for each, own in counts[column].items() if own >= FEWEST and matched and not matched[each,]]
            if not matched or value not in values:
                continue
            usual = sorted(matched.values())[len(matched) * 9 // 10]
            # In a key, a name stands for a place or a product. A number there is more likely one order.
            values = [
                each
                for each in values
                if counts[column][each] >= 3 * usual or (column.role == "key" and not re.search(r"\d", each))
            ]
            part = Among(column, in_order(values))
            rows = self._count(part) if 0 < len(values) <= _MOST_NAMED else 0
            if rows and self._unlikely(rows // len(values), tried + len(matched)):
                yield _Absent(Segment((part,)), rows)

    def _thresholds(self, tallied: list[Field]) -> Iterator[_Absent]:
        """Rows above the greatest number that arrived, or below the least."""
        plan = self.context.plan
        columns = [each for each in (*self.labels, *plan.key[:1]) if isinstance(each.form, NumberType)]
        # Serial keys follow the dates, so under a window, what happened at its ends is for the dates to tell.
        columns = [each for each in dict.fromkeys(columns) if each.role != "key" or not plan.period]
        columns = [each for each in columns if each in self.labels or not plan.key[1:]]
        if len(self.sample) < MIN_INFERRED or not columns:
            return
        labels = self.sample.labels(columns, ONE_SIDE)
        sampled = {each: sorted(own for own in map(as_float, labels[each]) if own is not None) for each in columns}
        ranges = self._ranges(sampled)
        searched = [each for each in columns if each in self.context.changed or each not in ranges][:_MOST_TRAITS]
        for column, above in product(columns, (True, False)):
            numbers = sampled[column] if above else sampled[column][::-1]
            arrived = None
            if plan.key == [column] and not above and calendars(self.sample, self.side, ONE_SIDE):
                continue
            if column in searched:
                numbers = self._unmatched_end(column, numbers, above)
            elif column in ranges and column not in self.context.changed:
                arrived = ranges[column][above]
                numbers = [each for each in numbers if (each > arrived if above else each < arrived)]
            else:
                continue
            if len(numbers) < MIN_INFERRED or len(set(numbers)) < (2 if column in tallied else FEWEST):
                continue
            part = _bound(column, arrived, numbers[0], above, exact=plan.key == [column])
            if isinstance(part, Beyond) and arrived is None and self._any_matched(part.condition):
                part = Beyond(column, Decimal(repr(numbers[0])), above, inclusive=True)
            rows = self._count(part)
            if self._unlikely(rows, 2 * len(columns)):
                yield _Absent(Segment((part,)), rows, by_id=above and plan.key == [column])

    def _ranges(self, sampled: dict[Field, list[float]]) -> Extremes:
        """The other side's ranges, or those of its changed rows if too few numbers lie outside even these."""
        context, theirs = self.context, other(self.side)
        columns = [each for each in sampled if each.on(theirs) and each not in context.changed]
        numbers = (each.number.approximate(each.cell(theirs)) for each in columns)
        query = f"SELECT {', '.join(f'min({each}), max({each})' for each in numbers)} FROM {CHANGED_ROWS}"
        known = read_extremes(columns, context.once(query, lambda: context.rows(query)[0])) if columns else {}
        outside = (
            max(bisect_left(sampled[each], least), len(sampled[each]) - bisect_right(sampled[each], greatest))
            for each, (least, greatest) in known.items()
        )
        enough = len(known) == len(columns) and all(each < MIN_INFERRED for each in outside)
        return known if enough else context.extremes(theirs)

    def _unmatched_end(self, column: Field, numbers: list[float], above: bool) -> list[float]:
        """The last of `numbers` that no matched row reaches, where the other side's range does not show that."""

        def unreached(number: float) -> bool:
            beyond = Beyond(column, Decimal(repr(number)), above, inclusive=True)
            return self._any_matched(beyond.condition) == 0

        last = len(numbers) - max(MIN_INFERRED, len(numbers) // 10)
        if last < 0 or not unreached(numbers[last]):
            return []
        first = first_that_passes(numbers[: last + 1], unreached)
        return numbers[numbers.index(first) if first is not None else last :]

    def _count(self, part: Part) -> int:
        return int(
            self.context.rows(f"SELECT count(*) FROM {self.rows} AND {part.sql(self.context.plan, ONE_SIDE)}")[0][0]
        )

    def _matched(self, by: Grouping) -> Counter[Values]:
        return self.tallies.matched(self.side, by) or Counter()

    def _any_matched(self, condition: Between) -> int | None:
        return self.tallies.count_up_to(1, self.side, [condition])

    def _unlikely(self, rows: int, tried: float) -> bool:
        return is_significant(hypergeometric_tail(rows, rows, self.unexplained, self.everything), tried)

    def _pairs(
        self, by: Grouping, absent: dict[Values, int], left: dict[Grouping, dict[Values, tuple[int, ...]]], tried: float
    ) -> Iterator[_Absent]:
        """Absent segments of two columns: one value of one column, with one or more of the other."""

        def stands_out(values: Values, rows: int) -> bool:
            # Where many rows are lost under one condition, a small part of them is often lost altogether.
            for column, value in zip(by, values, strict=True):
                (lost,), arrived = left[column,][value,], self._matched((column,))[value,]
                if arrived and not is_significant(
                    hypergeometric_tail(rows, rows, lost, lost + arrived), len(self._matched(by))
                ):
                    return False
            return self._unlikely(rows, tried)

        cells = {values: rows for values, rows in absent.items() if stands_out(values, rows)}
        for fixed in (0, 1):
            for value in in_order({values[fixed] for values in cells}):
                own = {values[1 - fixed]: rows for values, rows in cells.items() if values[fixed] == value}
                parts = Among(by[fixed], (value,)), Among(by[1 - fixed], in_order(own))
                if sum(own.values()) >= MIN_INFERRED and len(own) <= _MOST_NAMED:
                    yield _Absent(Segment(parts[::-1] if fixed else parts), sum(own.values()))

    def _traits(self, columns: list[Field], tried: int) -> Iterator[_Absent]:
        """Absent segments in columns with too many values to count by: the rows that are empty, zero or negative."""
        traits: list[tuple[int, Among | Negative]] = []
        for column in columns:
            labels = self.labels[column]
            traits.append((labels.count(None), Among(column, (None,))))
            if isinstance(column.form, NumberType):
                traits.append((labels.count("0"), Among(column, ("0",))))
                traits.append((sum((each or "").startswith("-") for each in labels), Negative(column)))
        dates = [each for each in self.context.plan.shown if each.on(self.side) and isinstance(each.form, TimeType)]
        dates = [each for each in dates if each not in self.barred]
        traits += [(own.count(None), Among(each, (None,))) for each, own in self.sample.labels(dates, ONE_SIDE).items()]
        for seen, part in sorted(traits, key=lambda each: -each[0])[:_MOST_TRAITS]:
            if seen >= FEWEST and not self._arrived(part):
                rows = self._count(part)
                if self._unlikely(rows, tried + len(traits)):
                    yield _Absent(Segment((part,)), rows)

    def _arrived(self, part: Among | Negative) -> bool:
        # A changed row that has the trait settles it, and saves a query to the side.
        if self.context.count_once(
            f"(FROM {CHANGED_ROWS} WHERE {part.sql(self.context.plan, prefix_of(self.side))} LIMIT 1)"
        ):
            return True
        if isinstance(part, Among) and part.labels == (None,):
            return self.tallies.total(self.side, [NotNull(part.field)]) != self.context.counts.matched
        return self._any_matched((below_zero if isinstance(part, Negative) else zero)(part.field)) != 0


def _bound(column: Field, arrived: float | None, absent: float, above: bool, *, exact: bool) -> Beyond | Negative:
    """The roundest bound between the furthest number that arrived and the nearest that is absent."""
    if arrived is None:
        arrived = absent - abs(absent) * (0.01 if above else -0.01)
    bound = Decimal(repr(arrived)).normalize() if exact else roundest(*sorted((arrived, absent)))
    inclusive = float(bound) == absent
    return (
        Negative(column)
        if not (bound or above or inclusive)
        else Beyond(column, Decimal(f"{bound:f}"), above, inclusive)
    )
