"""What a cause rule is given, and the claims that it yields. `comparison.tables` describes the tables."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from recon_core.agreement import SideName
from recon_core.comparison.aggregates import SideAggregates
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.duck import Database, Sql
from recon_core.explain.patterns.tallies import Tallies
from recon_core.result import Basis, Both, Cause, Counts, Remedy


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
    _counted: dict[Sql, int] = field(default_factory=dict, init=False)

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
        if rows not in self._counted:
            self._counted[rows] = self.rows(f"SELECT count(*) FROM {rows}")[0][0]
        return self._counted[rows]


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


# A rule yields claims one at a time. Each is applied before the rule goes on, so it sees only what is left.
OneSidedRule = Callable[[RuleContext, SideName], Iterable[Claim]]  # over UNMATCHED_ROWS
AmbiguousRule = Callable[[RuleContext], Iterable[Claim]]  # over AMBIGUOUS_KEYS
ChangedRule = Callable[[RuleContext, Field], Iterable[Claim]]  # over CHANGED_ROWS
