"""A row has the same amount on both sides, in another currency."""

import re
from collections.abc import Iterator

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.prepare import same_row
from recon_core.comparison.tables import CHANGED_ROWS, CURRENCY_PAIRS, FINDING, SIDE, UNMATCHED_ROWS
from recon_core.duck import Sql, all_of, literal
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.money import money_rank, names_a_currency
from recon_core.explain.wording import some
from recon_core.result import Basis, Cause

# Three capitals are taken for a currency's code, but for these, which are other names for one.
_CODE, _NICKNAMES = "[A-Z]{3}", "RMB|CNH|NIS|STG|UKP|SFR|NTD|DKR|NKR|SKR|YEN|RUR"


def are_two_currencies(field: Field, *values: str) -> bool:
    return names_a_currency(field) and all(
        re.fullmatch(_CODE, each) and not re.fullmatch(_NICKNAMES, each) for each in values
    )


def cells_in_another_currency(context: RuleContext, field: Field) -> Iterator[Claim]:
    """Where the amount changes too, it may have been converted, which is for other rules to tell."""
    if _holds_currencies(field) and (money := _money(context.plan)):
        old, new = (field.cell(side) for side in SIDES)
        same = (f"{each.cell('source')} IS NOT DISTINCT FROM {each.cell('target')}" for each in _amounts(context.plan))
        where = all_of([*same, _is_money(money, money.cell("source")), _are_codes(old, new)])
        rows = f"SELECT {old}, {new} FROM {CHANGED_ROWS} WHERE {field.finding_column} = 0 AND {where}"
        yield _claim(context, field, where, rows, Basis.PROVEN)


def rows_in_another_currency(context: RuleContext, side: SideName) -> Iterator[Claim]:
    """The currency is part of what identifies a row, so the row shows as two that are unmatched."""
    plan, money = context.plan, _money(context.plan)
    identity = plan.key or plan.compared
    field = next(filter(_holds_currencies, identity), None)
    rest = [each for each in identity if each not in (field, money)]
    shared = list(dict.fromkeys((*rest, *_amounts(plan))))
    # Pairing by a sensitive column would let one run test many guesses at a value.
    if not (field and money and rest) or any(each.terms.sensitive for each in (field, *shared)):
        return

    def pair() -> list[Claim]:
        alike = ", ".join(each.column_sql for each in shared)
        rows = (
            f"(SELECT rowid AS place, * FROM {UNMATCHED_ROWS} WHERE {SIDE} = '{each}' AND {FINDING} = 0 "
            f"QUALIFY count(*) OVER (PARTITION BY {alike}) = 1) {alias}"
            for each, alias in zip(SIDES, "st", strict=True)
        )
        old, new = (f"{alias}.{field.column_sql}" for alias in "st")
        context.db.execute(
            f"CREATE TABLE {CURRENCY_PAIRS} AS SELECT {old} AS old, {new} AS new, [s.place, t.place] AS places "
            f"FROM {' JOIN '.join(rows)} ON {same_row(shared, 's', 't')} "
            f"WHERE {_are_codes(old, new)} AND {_is_money(money, f's.{money.column_sql}')}"
        )
        where = f"rowid IN (SELECT unnest(places) FROM {CURRENCY_PAIRS})"
        return [_claim(context, field, where, f"SELECT old, new FROM {CURRENCY_PAIRS}", Basis.INFERRED)]

    yield from context.once("rows in another currency", pair)


def _holds_currencies(field: Field) -> bool:
    return field.form.kind == "text" and names_a_currency(field)


def _amounts(plan: ComparisonPlan) -> list[Field]:
    return [each for each in plan.totalled if all(map(each.on, SIDES))]


def _money(plan: ComparisonPlan) -> Field | None:
    return max(_amounts(plan), key=money_rank, default=None)


def _is_money(money: Field, value: Sql) -> Sql:
    """A zero is the same in every currency."""
    return f"{money.number.approximate(value)} <> 0"


def _are_codes(old: Sql, new: Sql) -> Sql:
    tests = (
        f"regexp_full_match(upper({each}), {literal(_CODE)}) AND NOT regexp_full_match(upper({each}), '{_NICKNAMES}')"
        for each in (old, new)
    )
    return all_of([f"upper({old}) <> upper({new})", *tests])


def _claim(context: RuleContext, field: Field, where: Sql, changes: Sql, basis: Basis) -> Claim:
    source, target = (context.label(side) for side in SIDES)
    found = context.rows(f"SELECT * FROM ({changes}) GROUP BY ALL ORDER BY count(*) DESC, 1, 2")
    pairs = some([f"{old} in {source} is {new} in {target}" for old, new in found])
    which = "" if field.terms.sensitive else f": {pairs}"
    return Claim(
        "other_currency",
        Cause.TRANSFORMATION,
        basis,
        where,
        "A changed currency",
        f"The amounts are the same on both sides, but the currency has changed{which}.",
        "Find out which currency is right, and correct the side that has the other.",
        story=f"other currency {field.name}",
    )
