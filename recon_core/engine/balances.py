"""Compares the balances that both sides' files state. Equal rows say nothing of what stood in the account before."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import combinations

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.aggregates import Bucket
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import ScopeStatus
from recon_core.explain.money import main_money
from recon_core.result import Both, NotChecked
from recon_core.result.matching import Matching, total_of
from recon_core.result.numbers import ZERO, add, subtract
from recon_core.sources.table import likeliest_balances
from recon_core.text import grouped

_MOST_COLUMNS = 8
_NEGATION = re.compile(r"0?-\w+|\w+\*-1|-1\*\w+")
_SCALED = re.compile(r"/|\*(?!-?1(?![0-9.]))")


def unequal_balances(
    plan: ComparisonPlan,
    in_scope: Both[Sequence[Bucket]],
    left_out: Both[dict[ScopeStatus, Bucket]],
    matching: Matching | None,
) -> Iterator[NotChecked]:
    """Differences in the rows are judged elsewhere, so only what they and the open items leave over counts."""
    if not all(plan.tables[side].balances or plan.tables[side].closing is not None for side in SIDES):
        return
    if any(each.rows for side in SIDES for each in left_out[side].values()):
        yield _not_compared("the window or a population leaves rows out")
        return
    money = main_money(plan) or next(iter(plan.totalled), None)
    if money and is_converted(money):
        yield _not_compared("the terms convert the amounts")
        return
    brought = matching.open_items.brought if matching else ()
    fields = list(dict.fromkeys(filter(None, (money, *plan.totalled))))[:_MOST_COLUMNS]
    sums = Both(*({each: add(own.sums[each.name] for own in in_scope[side]) for each in fields} for side in SIDES))
    items = {each: subtract(*(total_of(brought, each.name, side) for side in SIDES)) for each in fields}
    gaps = []
    for movement in (*map(_Movement, fields), *(_Movement(*each) for each in combinations(fields, 2))):
        source, target = (_openings(plan, side, movement.of(sums[side]), movement.column) for side in SIDES)
        if source and target:
            gaps.append(_least_gap(source, target, movement.of(items)))
    if not gaps:  # no column leads from one balance to the other
        gaps = [_least_gap(_closings(plan, "source", money), _closings(plan, "target", money), ZERO)]
    # Only an opening balance shows which columns move it.
    gap = max(gaps) if any(plan.tables[side].balances for side in SIDES) else min(gaps)
    if gap:
        yield _unequal(plan, gap, is_carried=bool(brought))


def is_converted(money: Field) -> bool:
    """Whether the terms multiply or divide it by more than a sign."""
    return any(_SCALED.search(_expression(money, side)) and not _negates(money, side) for side in SIDES)


@dataclass(frozen=True)
class _Movement:
    """What may lead from an opening balance to a closing one: a column's total, or debits less credits."""

    column: Field
    less: Field | None = None

    def of(self, sums: Mapping[Field, Decimal]) -> Decimal:
        return subtract(sums[self.column], sums[self.less] if self.less else ZERO)


def _openings(plan: ComparisonPlan, side: SideName, total: Decimal, money: Field) -> list[Decimal]:
    """The opening balance, signed like the compared amounts. Two where nothing shows its sign, none if unknown."""
    if not (stated := plan.tables[side].balances):
        return [subtract(each, total) for each in _closings(plan, side, money)]
    fitting = [each for each in stated if subtract(each[1], each[0]).copy_abs() == total.copy_abs()]
    if not fitting:
        return []
    opening, closing = likeliest_balances(fitting)
    if not total:
        return _signed(opening, money, side)
    return [opening if subtract(closing, opening) == total else opening.copy_negate()]


def _closings(plan: ComparisonPlan, side: SideName, money: Field | None) -> list[Decimal]:
    return _signed(_closing(plan, side), money, side)


def _closing(plan: ComparisonPlan, side: SideName) -> Decimal:
    table = plan.tables[side]
    return likeliest_balances(table.balances)[1] if table.balances else table.closing or ZERO


def _signed(balance: Decimal, money: Field | None, side: SideName) -> list[Decimal]:
    """With the sign that the terms give the side's amounts. Debit less credit may be either."""
    if _negates(money, side):
        return [balance.copy_negate()]
    return [balance, balance.copy_negate()] if _expression(money, side) else [balance]


def _expression(money: Field | None, side: SideName) -> str:
    """Without spaces and brackets, and with each quoted name as one letter."""
    return re.sub(r"[\s()]", "", re.sub(r'"[^"]*"', "x", (money and money.terms.sql(side)) or ""))


def _negates(money: Field | None, side: SideName) -> bool:
    return _NEGATION.fullmatch(_expression(money, side)) is not None


def _least_gap(source: Sequence[Decimal], target: Sequence[Decimal], explained: Decimal) -> Decimal:
    return min(subtract(subtract(ours, theirs), explained).copy_abs() for ours in source for theirs in target)


def _not_compared(reason: str) -> NotChecked:
    return NotChecked("stated_balances", f"The balances that both files state were not compared: {reason}.", False)


def _unequal(plan: ComparisonPlan, gap: Decimal, *, is_carried: bool) -> NotChecked:
    source, target = map(plan.agreement.label, SIDES)
    rows = "neither the rows nor the open items that were brought forward explain" if is_carried else "no row explains"
    text = (
        f"The balances that {source} and {target} state differ by an amount that {rows}. Check that both files are for "
        "the same account and days, and reconcile the period before."
    )
    details = (
        f"{source} closes at {grouped(_closing(plan, 'source'))} and {target} at {grouped(_closing(plan, 'target'))}, "
        f"which leaves {grouped(gap)} unexplained."
    )
    is_secret = any(each.terms.sensitive and each.form.kind == "number" for each in plan.fields)
    return NotChecked("stated_balances", text, blocking=True, details="" if is_secret else details)
