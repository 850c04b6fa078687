"""What a cause rule is given, and the claims that it yields. `comparison.tables` describes the tables."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, cast

from recon_core.agreement import SideName
from recon_core.comparison.aggregates import Extremes, SideAggregates
from recon_core.comparison.columns.types import NumberType
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.duck import Database, Sql
from recon_core.explain.patterns.tallies import Tallies
from recon_core.result import Basis, Both, Cause, Counts, Remedy

T = TypeVar("T")
_MOST_RANGES = 60


@dataclass(frozen=True)
class RuleContext:
    """What a rule can query.

    The differences are in `db`. Rows that agree are reached only through `tallies` or `aggregates`, since a side may be
    remote.
    """

    db: Database
    plan: ComparisonPlan
    counts: Counts
    aggregates: Both[SideAggregates]
    count_updated: Callable[[], int]  # how many matched rows differ in `updated_at`
    changed: dict[Field, int] = field(default_factory=dict, init=False)  # changed cells, by column
    given: "dict[int, Claim]" = field(default_factory=dict, init=False)  # the findings so far, by number
    # How many have no finding yet: changed cells by column, and unmatched keys by side.
    left: dict[Field | SideName, int] = field(default_factory=dict, init=False)
    _known: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @cached_property
    def tallies(self) -> Tallies:
        return Tallies(self.db, self.plan, self.aggregates)

    @property
    def census(self) -> Both[SideAggregates]:
        """The name of `aggregates` in release 0.1.0."""
        return self.aggregates

    def label(self, side: SideName) -> str:
        return self.plan.agreement.label(side)

    def rows(self, query: Sql) -> list[Any]:
        return self.db.execute(query).fetchall()

    def count_once(self, rows: Sql) -> int:
        """Count `rows` (a table and its WHERE) and cache the answer. Only for a count that no claim can change."""
        return int(self.once(rows, lambda: self.rows(f"SELECT count(*) FROM {rows}")[0][0]))

    def once(self, name: Hashable, work: Callable[[], T]) -> T:
        """Do some work the first time that it is asked for by this name, so that several rules can share it."""
        if name not in self._known:
            self._known[name] = work()
        return cast(T, self._known[name])

    def extremes(self, side: SideName) -> Extremes:
        """The range of each column of numbers in a side, from one query."""
        fields = [each for each in self.plan.shown if each.on(side) and isinstance(each.form, NumberType)]
        return self.once(("extremes", side), lambda: self.aggregates[side].extremes(fields[:_MOST_RANGES]))


@dataclass(frozen=True)
class Claim:
    """A rule's explanation of the differences that fit `where` and have no finding yet."""

    rule: str
    cause: Cause
    basis: Basis
    where: Sql
    title: str  # a few words that hold nothing drawn from rows
    because: str  # follows the sentence that counts the differences
    next_step: str
    marks: tuple[object, ...] = ()  # what tells this finding from the rule's others, the same from run to run
    remedy: Remedy | None = None
    because_of_one: str | None = None  # in place of `because`, where that is wrong for a single difference
    group: str | None = None  # claims of one group make one finding, in the words of the last
    story: str | None = None  # likewise for claims about several columns or sides
    details: str = ""  # follows `because`, and is true of this claim's differences alone


# A rule yields claims one at a time. Each is applied before the rule goes on, so it sees only what is left.
OneSidedRule = Callable[[RuleContext, SideName], Iterable[Claim]]  # over UNMATCHED_ROWS
AmbiguousRule = Callable[[RuleContext], Iterable[Claim]]  # over AMBIGUOUS_KEYS
ChangedRule = Callable[[RuleContext, Field], Iterable[Claim]]  # over CHANGED_ROWS
