"""Counts rows by the values of their columns, with a cache, so that each side gets as few queries as possible."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from recon_core.agreement import SideName
from recon_core.comparison.aggregates import OutOfQueries, RowCondition, SideAggregates, holds, read_tally
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import AMBIGUOUS_ROWS, ONE_SIDE, SIDE, UNMATCHED_ROWS, ZERO_ROWS, Prefix
from recon_core.duck import Database, Sql, all_of
from recon_core.explain.patterns.segments import Among, Label, label
from recon_core.result import Both

T = TypeVar("T")
Values = tuple[Label, ...]
Grouping = tuple[Field, ...]
RowTest = RowCondition | Among

# One query covers several columns while their values are expected to combine in at most this many ways.
_GROUPS_PER_QUERY = 1500
_COLUMNS_PER_QUERY = 24
_QUERIES_PER_SEARCH = 8


@dataclass
class Tallies:
    db: Database
    plan: ComparisonPlan
    aggregates: Both[SideAggregates]
    may_go_without: bool = False  # whether a tally that a warehouse may not be asked for is None, and no error
    _known: dict[tuple[SideName, tuple[RowCondition, ...]], dict[Grouping, Counter[Values] | None]] = field(
        default_factory=dict
    )
    _at_least: Counter[tuple[SideName, tuple[RowCondition, ...]]] = field(default_factory=Counter)

    def matched(self, side: SideName, by: Grouping = (), tests: Sequence[RowTest] = ()) -> Counter[Values] | None:
        """Count the matched rows that pass `tests`, agreeing or not, by this side's values.

        None for too many groups.
        """
        lists = [(at, set(test.labels)) for at, test in enumerate(tests) if isinstance(test, Among)]
        where = tuple(test for test in tests if not isinstance(test, Among))
        wider = self._matched(side, (*by, *(tests[at].field for at, _ in lists)), where)
        if wider is None or not lists:
            return wider
        found: Counter[Values] = Counter()
        for values, count in wider.items():
            if all(value in labels for value, (_, labels) in zip(values[len(by) :], lists, strict=True)):
                found[values[: len(by)]] += count
        return found

    def total(self, side: SideName, tests: Sequence[RowTest]) -> int | None:
        found = self.matched(side, (), tests)
        return None if found is None else found.total()

    def count_up_to(self, most: int, side: SideName, where: Sequence[RowCondition]) -> int | None:
        """`total`, or `most` if that is less. A side's first rows usually settle it, and the rest are not read."""
        where = tuple(where)
        if self._at_least[side, where] >= most:
            return most
        if not self._within(side, (), where):
            unmatched = self._unmatched(side, (), where).total()
            found = self._asking(lambda: self.aggregates[side].count_up_to(unmatched + most, where))
            if found is None:
                return None
            if found == unmatched + most:
                self._at_least[side, where] = most
                return most
            self._known[side, where][()] = +Counter[Values]({(): found - unmatched})
        return min(self.total(side, where) or 0, most)

    def fetch(self, side: SideName, sizes: Mapping[Field, int], tests: Sequence[RowTest] = ()) -> list[Field]:
        """Cache the tallies of many columns in few queries, given how many values each may have.

        Returns the columns that are now cached.
        """
        where = tuple(test for test in tests if not isinstance(test, Among))
        always = tuple(test.field for test in tests if isinstance(test, Among))
        wanted = {each: size for each, size in sizes.items() if not self._within(side, (each, *always), where)}
        waiting = list(_batches(wanted))
        for _ in range(_QUERIES_PER_SEARCH):
            if waiting and self._matched(side, (*(batch := waiting.pop(0)), *always), where) is None and batch[1:]:
                waiting[:0] = batch[: len(batch) // 2], batch[len(batch) // 2 :]
        return [each for each in sizes if self._within(side, (each, *always), where)]

    def differing(
        self, rows: Sql, prefix: Prefix, groupings: Sequence[Grouping], kinds: Sequence[Sql]
    ) -> dict[Grouping, dict[Values, tuple[int, ...]]]:
        """For each grouping and each of its values, how many of `rows` (a table and its WHERE) are of each kind."""
        fields = list(dict.fromkeys(each for grouping in groupings for each in grouping))
        cells = [f"{label(self.plan, each, prefix)} AS l{each.at}" for each in fields]
        cells += [f"coalesce({kind}, false) AS k{at}" for at, kind in enumerate(kinds)]
        counts = ", ".join(f"count(*) FILTER (k{at})" for at in range(len(kinds)))
        parts = []
        for at, grouping in enumerate(groupings):
            labels = ", ".join(f"l{each.at}" for each in grouping)
            grouped = f" GROUP BY {labels}" if grouping else ""
            parts.append(f"SELECT {at}, [{labels}]::VARCHAR[], {counts} FROM cells{grouped}")
        found: dict[Grouping, dict[Values, tuple[int, ...]]] = {grouping: {} for grouping in groupings}
        if groupings:
            cells_once = f"WITH cells AS MATERIALIZED (SELECT {', '.join(cells)} FROM {rows})"
            query = f"{cells_once} FROM ({' UNION ALL '.join(parts)}) ORDER BY 1, 2"
            for at, values, *each in self.db.execute(query).fetchall():
                found[groupings[at]][tuple(values)] = tuple(each)
        return found

    def sql(self, tests: Sequence[RowTest], prefix: Prefix) -> Sql:
        plan = self.plan
        return all_of(
            each.sql(plan, prefix) if isinstance(each, Among) else holds(plan, each, prefix) for each in tests
        )

    def _within(self, side: SideName, by: Grouping, where: tuple[RowCondition, ...]) -> list[Grouping]:
        """The cached groupings from which this one can be summed."""
        known = self._known.setdefault((side, where), {})
        return [wider for wider, tally in known.items() if tally is not None and set(by) <= set(wider)]

    def _matched(self, side: SideName, by: Grouping, where: tuple[RowCondition, ...]) -> Counter[Values] | None:
        known = self._known.setdefault((side, where), {})
        if by not in known:
            if at_hand := self._within(side, by, where):
                wider = min(at_hand, key=lambda each: len(known[each] or ()))
                places, narrower = [wider.index(each) for each in by], Counter[Values]()
                for values, count in (known[wider] or {}).items():
                    narrower[tuple([values[at] for at in places])] += count
                known[by] = narrower
            else:
                known[by] = self._ask(side, by, where)
        return known[by]

    def _ask(self, side: SideName, by: Grouping, where: tuple[RowCondition, ...]) -> Counter[Values] | None:
        in_scope = self._asking(lambda: self.aggregates[side].tally(by, where))
        return None if in_scope is None else Counter(in_scope) - self._unmatched(side, by, where)

    def _asking(self, query: Callable[[], T]) -> T | None:
        try:
            return query()
        except OutOfQueries:
            if not self.may_go_without:
                raise
            return None

    def _unmatched(self, side: SideName, by: Grouping, where: tuple[RowCondition, ...]) -> Counter[Values]:
        columns = "".join(f", {each.column_sql}" for each in dict.fromkeys(by))
        own = f"{SIDE} = '{side}' AND {self.sql(where, ONE_SIDE)}"
        tables = (UNMATCHED_ROWS, AMBIGUOUS_ROWS, *([ZERO_ROWS] if self.plan.agreement.absent_is_zero else []))
        unmatched = f"({' UNION ALL '.join(f'SELECT {SIDE}{columns} FROM {table} WHERE {own}' for table in tables)})"
        return Counter(read_tally(self.db, self.plan, unmatched, by))


def _batches(sizes: Mapping[Field, int]) -> Iterator[Grouping]:
    batch: Grouping = ()
    groups = 1
    for each, size in sizes.items():
        if batch and (groups * size > _GROUPS_PER_QUERY or len(batch) == _COLUMNS_PER_QUERY):
            yield batch
            batch, groups = (), 1
        batch, groups = (*batch, each), groups * size
    if batch:
        yield batch
