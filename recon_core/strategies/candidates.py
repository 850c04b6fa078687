"""What a strategy hands to the judge."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Literal

from recon_core.agreement import SIDES
from recon_core.comparison.aggregates import LocalAggregates, SideAggregates
from recon_core.comparison.plan import Plan
from recon_core.comparison.prepare import prepare, same_row
from recon_core.comparison.tables import AMBIGUOUS_KEYS, in_scope_table
from recon_core.duck import Database, Sql, one_row
from recon_core.result import Both, Caveat, NotChecked, Transfer

Strategy = Literal["copy", "join", "checksum"]
ALL_ROWS = Both(*map(in_scope_table, SIDES))


@dataclass(frozen=True)
class Closing:
    """What is known only once the last statement has been sent."""

    transfer: Transfer
    caveats: tuple[Caveat, ...] = ()
    not_checked: tuple[NotChecked, ...] = ()


@dataclass(frozen=True)
class Candidates:
    """`suspects` are relations in the shape of `{side}_rows`. Every other row in scope is unique and equal."""

    strategy: Strategy
    plan: Plan
    suspects: Both[Sql]
    census: Both[SideAggregates]
    restamped: Callable[[], int]
    close: Callable[[], Closing]


def all_rows(db: Database, plan: Plan, reason: str) -> Candidates:
    """No narrowing: every row in scope is in DuckDB."""
    prepare(db, plan)
    census: Both[SideAggregates] = Both(LocalAggregates(db, plan, "source"), LocalAggregates(db, plan, "target"))
    restamped = cache(lambda: count_restamped(db, plan, ALL_ROWS))
    return Candidates("copy", plan, ALL_ROWS, census, restamped, lambda: Closing(Transfer(reason)))


def count_restamped(db: Database, plan: Plan, rows: Both[Sql]) -> int:
    assert plan.updated_at
    columns = ", ".join(field.held for field in dict.fromkeys([*plan.key, plan.updated_at]))
    source, target = (
        f"(SELECT {columns} FROM {each} own ANTI JOIN {AMBIGUOUS_KEYS} ON {same_row(plan.key, 'own', AMBIGUOUS_KEYS)})"
        for each in (rows.source, rows.target)
    )
    stamp = plan.updated_at.held
    query = f"SELECT count(*) FROM {source} s JOIN {target} t ON {same_row(plan.key, 's', 't')}"
    return int(one_row(db, f"{query} WHERE s.{stamp} IS DISTINCT FROM t.{stamp}")[0])
