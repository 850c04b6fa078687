"""What a strategy hands to the judge."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from recon_core.comparison.census import Census, LocalCensus
from recon_core.comparison.plan import Plan
from recon_core.comparison.prepare import prepare, same_row
from recon_core.duck import Database, Sql, one_row
from recon_core.engine.inputs import Strategy
from recon_core.result import Both


@dataclass(frozen=True)
class Narrowed:
    """`suspects` are relations in the shape of `{side}_rows`. Every other row in scope is unique and equal."""

    strategy: Strategy
    reason: str
    plan: Plan
    suspects: Both[Sql]
    census: Both[Census]
    restamped: Callable[[], int]


def copied(db: Database, plan: Plan, reason: str) -> Narrowed:
    """No narrowing: every row is in DuckDB."""
    prepare(db, plan)
    rows = Both("source_rows", "target_rows")
    census: Both[Census] = Both(LocalCensus(db, plan, "source"), LocalCensus(db, plan, "target"))
    return Narrowed("copy", reason, plan, rows, census, cache(lambda: count_restamped(db, plan, rows)))


def count_restamped(db: Database, plan: Plan, rows: Both[Sql]) -> int:
    assert plan.updated_at
    columns = ", ".join(field.held for field in dict.fromkeys([*plan.key, plan.updated_at]))
    source, target = (
        f"(SELECT {columns} FROM {each} own ANTI JOIN ambiguous ON {same_row(plan.key, 'own', 'ambiguous')})"
        for each in (rows.source, rows.target)
    )
    stamp = plan.updated_at.held
    query = f"SELECT count(*) FROM {source} s JOIN {target} t ON {same_row(plan.key, 's', 't')}"
    return int(one_row(db, f"{query} WHERE s.{stamp} IS DISTINCT FROM t.{stamp}")[0])
