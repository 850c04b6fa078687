"""What each finding adds to each total on the way from source to target. The bridge is made of these amounts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal

from recon_core.agreement import SIDES
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import (
    ABSORBED,
    AMBIGUOUS_KEYS,
    AMBIGUOUS_ROWS,
    CHANGED_ROWS,
    EXPLAINED_ROWS,
    FINDING,
    KEY_ID,
    SIDE,
    UNMATCHED_ROWS,
    prefix_of,
)
from recon_core.duck import Database, Sql, any_of, has_rows, one_row
from recon_core.result import Amount
from recon_core.result.numbers import add

_Contribution = tuple[int, Field, str | None, str, str]  # finding, column, group, net, gross


def amounts_by_finding(db: Database, plan: ComparisonPlan, touched: Sequence[Field]) -> dict[int, tuple[Amount, ...]]:
    """The amounts by finding number, with ABSORBED for what the terms let pass.

    `touched` are the columns with unequal cells.
    """
    entries = [*_whole_rows(db, plan)] if plan.totalled else []
    regrouped = any(field in touched for field in plan.total_by)
    for field in plan.totalled:
        if field in touched or regrouped:
            entries += _cells(db, plan, field)
    parts: dict[tuple[int, int, str | None], list[tuple[str, str]]] = defaultdict(list)
    for finding, field, group, net, gross in entries:
        parts[finding, field.at, group].append((net, gross))
    found: dict[int, list[Amount]] = defaultdict(list)
    for (finding, at, group), sums in sorted(parts.items(), key=lambda item: (item[0][1], item[0][2] or "")):
        field = plan.fields[at]
        net_sum, gross_sum = (add(map(field.number.amount, each)) for each in zip(*sums, strict=True))
        if gross_sum:
            found[finding].append(Amount(field.name, group, net_sum, gross_sum))
    return {finding: tuple(amounts) for finding, amounts in found.items()}


def absorbed_gross(db: Database, field: Field) -> Decimal:
    """The gross difference that the terms let pass in a column of numbers, whether it is totalled or not."""
    change = f"{field.number.summable(field.cell('target'))} - {field.number.summable(field.cell('source'))}"
    query = (
        f"SELECT {_sums('change')} FROM (SELECT {change} AS change FROM {CHANGED_ROWS} "
        f"WHERE {field.finding_column} = {ABSORBED})"
    )
    return field.number.amount(one_row(db, query)[1])


def _sums(change: Sql) -> Sql:
    # DuckDB's abs() would take a big integer through a float.
    return f"sum({change})::VARCHAR, sum(greatest({change}, -{change}))::VARCHAR"


def _whole_rows(db: Database, plan: ComparisonPlan) -> Iterator[_Contribution]:
    """The contributions of unmatched and ambiguous keys: each adds its target rows, less its source rows."""
    values = (field.number.summable(field.column_sql) for field in plan.totalled)
    signed = [f"if({SIDE} = 'target', {value}, -{value})" for value in values]
    unmatched = ", ".join(f"{value} AS v{at}" for at, value in enumerate(signed))
    by_key = ", ".join(f"sum({value}) AS v{at}" for at, value in enumerate(signed))
    sums = ", ".join(_sums(f"v{at}") for at in range(len(signed)))
    by_table = {
        UNMATCHED_ROWS: f"SELECT {FINDING}, {plan.group()} AS name, {unmatched} FROM {UNMATCHED_ROWS}",
        AMBIGUOUS_ROWS: f"FROM (SELECT {KEY_ID}, {plan.group()} AS name, {by_key} FROM {AMBIGUOUS_ROWS} GROUP BY 1, 2) "
        f"JOIN (SELECT {KEY_ID}, {FINDING} FROM {AMBIGUOUS_KEYS}) USING ({KEY_ID})",
    }
    for rows in (rows for table, rows in by_table.items() if has_rows(db, table)):
        query = f"SELECT {FINDING}, name, {sums} FROM ({rows}) GROUP BY 1, 2"
        for finding, group, *totals in db.execute(query).fetchall():
            for field, net, gross in zip(plan.totalled, totals[::2], totals[1::2], strict=True):
                yield finding, field, group, net, gross


def _cells(db: Database, plan: ComparisonPlan, field: Field) -> Iterator[_Contribution]:
    """The contributions of changed cells.

    Each adds its own change, and a row that changed its group leaves one group and joins the other.
    """
    source, target = (field.number.summable(field.cell(side)) for side in SIDES)
    source_group, target_group = (plan.group(prefix_of(side)) for side in SIDES)
    own = field.finding_column if field.role == "compare" else "NULL"
    moved = any_of(f"{each.cell('source')} IS DISTINCT FROM {each.cell('target')}" for each in plan.total_by)
    rows = [
        f"SELECT {own} AS {FINDING}, {source_group} AS name, {target} - {source} AS change "
        f"FROM {CHANGED_ROWS} WHERE {own} IS NOT NULL AND NOT {moved}"
    ]
    if plan.total_by:
        finding = f"coalesce(nullif({own}, {ABSORBED}), {FINDING}, {ABSORBED})"
        rows.append(f"SELECT {finding}, {source_group}, -{source} FROM {EXPLAINED_ROWS} WHERE {moved}")
        rows.append(f"SELECT {finding}, {target_group}, {target} FROM {EXPLAINED_ROWS} WHERE {moved}")
    query = f"SELECT {FINDING}, name, {_sums('change')} FROM ({' UNION ALL '.join(rows)}) GROUP BY 1, 2"
    for finding, group, net, gross in db.execute(query).fetchall():
        yield finding, field, group, net, gross
