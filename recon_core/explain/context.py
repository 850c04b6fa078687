"""What a rule may look at, and what it answers with. `comparison.judge` describes the tables."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from recon_core.agreement import SideName
from recon_core.comparison.aggregates import SideAggregates
from recon_core.comparison.plan import Field, Plan
from recon_core.duck import Database, Sql
from recon_core.explain.patterns.tallies import Tallies
from recon_core.result import Basis, Both, Cause, Counts, Remedy


@dataclass(frozen=True)
class RuleContext:
    """The differences are in `db`. Rows that agree are reached only through `census`, as a side may be remote."""

    db: Database
    plan: Plan
    counts: Counts
    census: Both[SideAggregates]
    restamped: Callable[[], int]  # how many matched rows differ in `updated_at`
    changed: dict[Field, int] = field(default_factory=dict, init=False)  # changed cells, by column
    given: "dict[int, Claim]" = field(default_factory=dict, init=False)  # the findings so far, by number
    _counted: dict[Sql, int] = field(default_factory=dict, init=False)

    @cached_property
    def tallies(self) -> Tallies:
        return Tallies(self.db, self.plan, self.census)

    def label(self, side: SideName) -> str:
        return self.plan.agreement.label(side)

    def rows(self, query: Sql) -> list[Any]:
        return self.db.execute(query).fetchall()

    def count_once(self, rows: Sql) -> int:
        """For a count that no claim changes, and that each column would ask for again."""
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
OneSidedRule = Callable[[RuleContext, SideName], Iterable[Claim]]  # over `lone`
AmbiguousRule = Callable[[RuleContext], Iterable[Claim]]  # over `ambiguous`
ChangedRule = Callable[[RuleContext, Field], Iterable[Claim]]  # over `paired`
