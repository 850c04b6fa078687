"""Reports the rows for which a lookup has no entry."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from recon_core.agreement import SIDES, LookupStep, SideName, fold_name
from recon_core.comparison.columns.types import NumberType
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.prepare import scope_status
from recon_core.comparison.tables import ScopeStatus
from recon_core.duck import Database, Sql, has_rows
from recon_core.result import NotChecked
from recon_core.result.numbers import add
from recon_core.text import counted, grouped, listed

_MOST_VALUES = 8


def lookup_doubts(db: Database, plan: ComparisonPlan, money: Field | None) -> Iterator[NotChecked]:
    """`money` is the column whose amounts are named. Call it before the sides' raw tables are dropped."""
    # A row counts unless something other than a missing entry leaves it out.
    before = replace(plan, populations=plan.populations_before_lookups)
    for side in SIDES:
        table, steps = plan.tables[side], plan.agreement.side(side).look_up
        counts = f"{scope_status(before, side)} IN ({ScopeStatus.IN_SCOPE}, {ScopeStatus.UNDATED})"
        for number, (step, done) in enumerate(zip(steps, table.looked_up, strict=True)):
            yield from done.doubts
            rows = f"{table.relation} WHERE {done.lacking} IS NOT NULL AND {counts}"
            if found := _lacking(db, plan, side, money, done.lacking, rows):
                yield _note(plan, side, number, step, found, unfilled=has_rows(db, f"{rows} AND {done.unfilled}"))


_Lacking = tuple[str, int, Decimal | None]  # a value with no entry, its rows and their amount


def _lacking(
    db: Database, plan: ComparisonPlan, side: SideName, money: Field | None, value: Sql, rows: Sql
) -> list[_Lacking]:
    if (
        money is None
        or not isinstance(money.form, NumberType)
        or (amount := plan.amounts_before_lookups.get((side, money.at))) is None
    ):
        query = f"SELECT {value}, count(*) FROM {rows} GROUP BY 1 ORDER BY 2 DESC, 1"
        return [(each, count, None) for each, count in db.execute(query).fetchall()]
    query = f"SELECT {value}, count(*), list({amount}::VARCHAR) FROM {rows} GROUP BY 1 ORDER BY 2 DESC, 1"
    return [(each, count, add(map(Decimal, filter(None, own)))) for each, count, own in db.execute(query).fetchall()]


def _note(
    plan: ComparisonPlan, side: SideName, number: int, step: LookupStep, found: list[_Lacking], *, unfilled: bool
) -> NotChecked:
    names = [*step.by, *step.as_of]
    secret = any(
        each.terms.sensitive and fold_name(each.names[side] or "") in map(fold_name, names) for each in plan.fields
    )
    agreed = step.when_absent == "empty"
    text = (
        f"The lookup `{step.table}` has no entry for {counted(len(found), 'value')} of "
        f"{listed(f'`{each}`' for each in names)}, in {counted(sum(rows for _, rows, _ in found), 'row')} of "
        f"{plan.agreement.label(side)}. "
    )
    them = "them" if found[1:] else "it"
    if unfilled:
        taken = listed((f"`{each}`" for each in step.take.values()), "or")
        text += f"An entry counts as none where {taken} is empty or holds the like of #N/A. "
    remedy = f"Fill {them} in" if unfilled else f"Add {them} to the lookup"
    text += "The terms let that pass." if agreed else f"{remedy}, and run again."
    values = (
        f"“{value}” ({counted(rows, 'row')}{'' if amount is None else f', {grouped(amount)}'})"
        for value, rows, amount in found
    )
    details = "" if secret else f"With no entry: {listed(values, most=_MOST_VALUES)}."
    return NotChecked(f"no_entry:{side}:{number + 1}", text, blocking=not agreed, details=details)
