"""A whole segment is absent from the other side: every row that meets one or two conditions.

A column that names single things (over 12 values, and under 10 rows for each) defines no segment. Nor does a weekday, a
month, or an order or invoice number.
"""

import re
from calendar import day_name, month_name
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from recon_core.agreement import SideName, other
from recon_core.comparison.aggregates import NotNull
from recon_core.comparison.columns.types import NumberType
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import CHANGED_ROWS, ONE_SIDE, UNMATCHED_ROWS, prefix_of, unexplained_on
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.absence import identifies_loads, is_absent, rows_on_other_side
from recon_core.explain.patterns.chance import MIN_INFERRED, hypergeometric_tail, is_significant
from recon_core.explain.patterns.clusters import fetch_tallies, groupings
from recon_core.explain.patterns.samples import MOST_VALUES, Sample, descriptive_columns
from recon_core.explain.patterns.segments import Among, Negative, Segment, below_zero, in_order, zero
from recon_core.explain.patterns.tallies import Grouping, Values
from recon_core.explain.remedies import population_without
from recon_core.result import Basis, Cause, Remedy

_MOST_SEGMENTS = 6
_MOST_TRAITS = 4
# A column with more values than this names single things, such as the order of a line, and not kinds of rows.
_FEW_VALUES, _ROWS_PER_VALUE = 12, 10
_CALENDAR_WORDS = {*day_name, *month_name[1:]}  # a segment is never a date, under any name
_DOCUMENT = re.compile(r"(?i)(order|invoice|claim|document)_?(id|no|number)$")  # its lines are lost together


@dataclass(frozen=True)
class _Absent:
    segment: Segment
    rows: int

    @property
    def merit(self) -> int:
        """The rows explained, less a penalty for each value that the segment names."""
        return self.rows - 2 * sum(len(part.labels) if isinstance(part, Among) else 1 for part in self.segment.parts)


def absent_segment(context: RuleContext, side: SideName) -> Iterator[Claim]:
    ours, theirs = context.label(side), context.label(other(side))
    for _ in range(_MOST_SEGMENTS if context.counts.matched else 0):
        sample = Sample(context, UNMATCHED_ROWS, unexplained_on(side))
        if len(sample) < MIN_INFERRED:
            return
        best = sorted(_SegmentSearch(sample, side).candidates(), key=lambda each: -each.merit)[:_MOST_SEGMENTS]
        segment = next((each.segment for each in best if is_absent(context, side, each.segment, each.rows)), None)
        if segment is None:
            return
        changes = population_without(context.plan, side, segment)
        shared = all(part.field.on(other(side)) and part.field.role != "context" for part in segment.parts)
        none_there = shared and not rows_on_other_side(context, side, segment)
        absence = f"{theirs} has no such rows" if none_there else f"no such row has a match in {theirs}"
        yield Claim(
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


class _SegmentSearch:
    def __init__(self, sample: Sample, side: SideName) -> None:
        self.sample, self.side, self.context = sample, side, sample.context
        self.tallies, self.rows = self.context.tallies, f"{UNMATCHED_ROWS} WHERE {sample.where}"
        self.unexplained: int = self.context.rows(f"SELECT count(*) FROM {self.rows}")[0][0]
        self.everything = self.context.counts.matched + self.unexplained
        labels = sample.labels(descriptive_columns(self.context, side), ONE_SIDE)
        self.labels = {
            each: own
            for each, own in labels.items()
            if not (identifies_loads(self.context.plan, each, set(own)) or set(own) <= _CALENDAR_WORDS)
        }

    def candidates(self) -> Iterator[_Absent]:
        most = min(max(_FEW_VALUES, self.everything // _ROWS_PER_VALUE), MOST_VALUES)
        columns = fetch_tallies(self.context, self.side, self.sample.dimensions(list(self.labels), ONE_SIDE))
        columns = [each for each in columns if len(self._matched((each,))) <= most]
        columns = [each for each in columns if not _DOCUMENT.search(each.name)]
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
            if sum(kept.values()) >= MIN_INFERRED and len(matched) + len(absent) <= most + 1:
                yield _Absent(Segment((Among(by[0], in_order(kept)),)), sum(kept.values()))
        yield from self._traits([each for each in self.labels if each not in columns], singles)

    def _matched(self, by: Grouping) -> Counter[Values]:
        return self.tallies.matched(self.side, by) or Counter()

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
                if sum(own.values()) >= MIN_INFERRED:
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
        for seen, part in sorted(traits, key=lambda each: -each[0])[:_MOST_TRAITS]:
            if seen >= self.sample.enough and not self._arrived(part):
                rows = self.context.rows(
                    f"SELECT count(*) FROM {self.rows} AND {part.sql(self.context.plan, ONE_SIDE)}"
                )
                if rows[0][0] >= MIN_INFERRED and self._unlikely(rows[0][0], tried + len(traits)):
                    yield _Absent(Segment((part,)), rows[0][0])

    def _arrived(self, part: Among | Negative) -> bool:
        # A changed row that has the trait settles it, and saves a query to the side.
        if self.context.count_once(
            f"(FROM {CHANGED_ROWS} WHERE {part.sql(self.context.plan, prefix_of(self.side))} LIMIT 1)"
        ):
            return True
        if isinstance(part, Among) and part.labels == (None,):
            return self.tallies.total(self.side, [NotNull(part.field)]) != self.context.counts.matched
        return self.tallies.total(self.side, [(below_zero if isinstance(part, Negative) else zero)(part.field)]) != 0
