"""Tells which column is the money that people care about, and which holds its currency. It goes by their names."""

import re

from recon_core.comparison.plan import ComparisonPlan, Field

_MOST_DECIMALS = 4
_WHOLE_SUMS = frozenset(["amount", "amt", "betrag", "montant", "importe", "importo", "bedrag", "valor"])
_MAIN = frozenset(
    """balance revenue sales gross net paid payment payout salary wage wages pay premium turnover income spend debit
    credit cost fare value worth saldo umsatz summe brutto netto usd eur gbp chf dollars euros""".split()  # noqa: SIM905
)
_PARTS = frozenset("price fee fees tax vat tip charge discount freight surcharge tolls preis prix precio".split())  # noqa: SIM905
_NOT_MONEY = frozenset(
    """rate ratio pct percent percentage share avg average mean median index per score lat latitude lon lng long
    longitude age distance weight height length duration hours minutes temp temperature quantity qty count km kg miles
    min max""".split()  # noqa: SIM905
)
CURRENCY_WORDS = frozenset(["currency", "ccy", "curr", "währung", "waehrung", "devise", "moneda", "valuta"])


def name_words(name: str) -> list[str]:
    """The words of a column's name in lower case, whether it is written `order_id` or `orderId`."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def money_rank(field: Field) -> int:
    """0 for a column that is no sum of money, and else the higher the more it is likely to be the main one."""
    if not field.totalled or field.number.scale > _MOST_DECIMALS:
        return 0
    rank = name_rank(field.name)
    return int(2 in (field.number.shown.source, field.number.shown.target)) if rank is None else rank


def name_rank(name: str) -> int | None:
    """`money_rank` by the name alone, or None if that does not tell."""
    *first, last = name_words(name) or [""]
    words = {*first, last}
    if words & _NOT_MONEY:
        return 0
    if words & _PARTS:
        return 2
    # `order_total` and `total_amount` are money, and `total_emissions` is not.
    if last == "total" or words & _WHOLE_SUMS:
        return 4 + ("total" in words)
    return 3 if words & _MAIN else None


def main_money(plan: ComparisonPlan) -> Field | None:
    """The column of money that findings lead with. One that only has two decimals counts if it is the only total."""
    best = max(plan.totalled, key=money_rank, default=None)
    return best if best and money_rank(best) > (len(plan.totalled) > 1) else None


def currency_of(plan: ComparisonPlan, money: Field) -> Field | None:
    """The column that says which currency the money is in, unless the totals are already split by it."""
    if re.search(r"\b(usd|eur|gbp|chf|dollars?|euros?|base|home)\b", " ".join(name_words(money.name))):
        return None
    named = (each for each in plan.shown if each.form.kind == "text" and names_a_currency(each))
    return next((each for each in named if each not in plan.total_by and not each.terms.sensitive), None)


def names_a_currency(field: Field) -> bool:
    return not CURRENCY_WORDS.isdisjoint(name_words(field.name))


def names_a_unit(field: Field) -> bool:
    return not {*CURRENCY_WORDS, "unit", "units", "uom", "einheit", "unité", "unidad"}.isdisjoint(
        name_words(field.name)
    )
