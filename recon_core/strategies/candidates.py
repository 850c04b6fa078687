"""What a strategy returns: the rows that may differ, and ways to ask about the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Literal

from recon_core.agreement import SIDES
from recon_core.comparison.aggregates import LocalAggregates, SideAggregates
from recon_core.comparison.plan import ComparisonPlan
from recon_core.comparison.prepare import prepare, same_row
from recon_core.comparison.tables import AMBIGUOUS_KEYS, in_scope_table
from recon_core.duck import Database, Sql, one_row
from recon_core.result import Both, Caveat, NotChecked, Transfer

Strategy = Literal["copy", "join", "checksum"]
ALL_ROWS = Both(*map(in_scope_table, SIDES))


@dataclass(frozen=True)
class TransferSummary:
    """What was sent to the databases, and the caveats that are known only after the last statement."""

    transfer: Transfer
    caveats: tuple[Caveat, ...] = ()
    not_checked: tuple[NotChecked, ...] = ()


@dataclass(frozen=True)
class Candidates:
    """The rows to match.

    `suspects` are relations with the columns of `in_scope_table`, and every other row in scope is unique and equal.
    `count_updated` counts the matched rows whose `updated_at` differs.
    """

    strategy: Strategy
    plan: ComparisonPlan
    suspects: Both[Sql]
    aggregates: Both[SideAggregates]
    count_updated: Callable[[], int]
    close: Callable[[], TransferSummary]


def all_rows(db: Database, plan: ComparisonPlan, reason: str) -> Candidates:
    """Make every row in scope a candidate, for sides that are both in DuckDB."""
    prepare(db, plan)
    aggregates: Both[SideAggregates] = Both(LocalAggregates(db, plan, "source"), LocalAggregates(db, plan, "target"))
    count_updated = cache(lambda: count_updated_locally(db, plan, ALL_ROWS))
    return Candidates("copy", plan, ALL_ROWS, aggregates, count_updated, lambda: TransferSummary(Transfer(reason)))


def count_updated_locally(db: Database, plan: ComparisonPlan, rows: Both[Sql]) -> int:
    """Count the matched keys among `rows` whose `updated_at` differs."""
    assert plan.updated_at
    columns = ", ".join(field.column_sql for field in dict.fromkeys([*plan.key, plan.updated_at]))
    source, target = (
        f"(SELECT {columns} FROM {each} own ANTI JOIN {AMBIGUOUS_KEYS} ON {same_row(plan.key, 'own', AMBIGUOUS_KEYS)})"
        for each in (rows.source, rows.target)
    )
    stamp = plan.updated_at.column_sql
    query = f"SELECT count(*) FROM {source} s JOIN {target} t ON {same_row(plan.key, 's', 't')}"
    return int(one_row(db, f"{query} WHERE s.{stamp} IS DISTINCT FROM t.{stamp}")[0])
