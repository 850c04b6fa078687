"""What a person should know before agreeing to terms that could hide a fault: a turned sign, or mixed currencies."""

from collections.abc import Iterator

from recon_core.agreement import SIDES
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.duck import Database
from recon_core.engine.balances import is_converted
from recon_core.explain.money import currency_of
from recon_core.sources.sql import formulas
from recon_core.sources.sql.formulas import Formula, Operation
from recon_core.survey.key_ranking import varies_within
from recon_core.survey.links import moves_a_balance
from recon_core.survey.pairs import crossed_halves, half_of, in_ledger_words
from recon_core.survey.reshaping import MONEY_OUT


def cautions(db: Database, plan: ComparisonPlan) -> Iterator[str]:
    yield from crossed_halves(db, plan)
    for field in plan.compared:
        found = {side: formulas.from_sql(field.terms.sql(side), plan.tables[side].dialect) for side in SIDES}
        turned = [(side, each) for side, each in found.items() if each and _turns_the_sign(each)]
        if len(turned) == 1:
            ((side, formula),) = turned
            # A statement's own balance shows that credit less debit is money in.
            if formula.operation is Operation.DIFFERENCE and moves_a_balance(db, plan, side, field):
                continue
            yield (
                f"The sign is turned round: in {plan.agreement.label(side)}, `{field.name}` is {formula.text}. Check "
                "that the sides are meant to have opposite signs, since that would also hide reversed postings."
            )
    yield from _mixed_currencies(db, plan)


def currency_to_keep(plan: ComparisonPlan) -> Field | None:
    """The column of currencies, unless the terms convert the amounts."""
    if any(map(is_converted, plan.totalled)):
        return None
    return next(filter(None, (currency_of(plan, each) for each in plan.totalled)), None)


def _turns_the_sign(formula: Formula) -> bool:
    """Whether it goes against the usual way: debit less credit in books, and money in less money out at a bank."""
    if formula.operation is Operation.DIFFERENCE:
        first = formula.columns[0]
        return half_of(first) == ("credit" if in_ledger_words(first) else "debit")
    if formula.operation is Operation.SIGNED:
        return any(MONEY_OUT.fullmatch(each) and each.lower()[0] in "ds" for each in formula.values)
    return formula.rounds and any(each.startswith("-") for each in formula.values)


def _mixed_currencies(db: Database, plan: ComparisonPlan) -> Iterator[str]:
    if (currency := currency_to_keep(plan)) is None or currency.role != "unpaired":
        return
    for side in filter(currency.on, SIDES):
        if varies_within(db, currency, (), side):
            yield (
                f"`{currency.name}` holds several currencies in {plan.agreement.label(side)}, and a roll-up or a total "
                "would add them together. Convert them with a table of rates, or give both sides the currency and add "
                "it to the key."
            )
