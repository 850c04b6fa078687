"""A run's open and unexplained money by currency, and whether its review is settled. Both are read once."""

import re
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from recon_core.agreement import fold_name
from recon_core.explain.money import CURRENCY_WORDS, name_rank, name_words
from recon_core.result import Amount, Result
from recon_core.result.numbers import add
from recon_core.store import Home, StoreError
from recon_core.store.tables import RunRow
from recon_core.workflow.close.values import Money
from recon_core.workflow.review.outcome import outcome

_CODES = frozenset("usd eur gbp chf jpy cad aud nzd sek nok dkk pln czk cny inr brl mxn zar sgd hkd".split())  # noqa: SIM905


@dataclass(frozen=True)
class Figures:
    money: tuple[Money, ...]
    settled: bool  # nothing stands in the way of signing
    carries_forward: bool = False


@lru_cache(maxsize=20_000)
def figures(home: Home, run_id: str, review: object, today: date) -> Figures | None:
    """None if the run was altered. `review` and `today` tell when they have to be read again."""
    try:
        with home.read() as db:
            shown = outcome(home, db, db.get_one(RunRow, run_id))
    except StoreError:
        return None
    result, settled = shown.result, not (shown.review.findings_to_settle or shown.review.not_checked_to_accept)
    column, money = _main_column(result), []
    groups: list[str | None] = [each.name for each in result.groups] or [None]
    for group in groups:

        def gross(amounts: tuple[Amount, ...], group: str | None = group) -> list[Amount]:
            return [each for each in amounts if (each.column, each.group) == (column, group)]

        parts = gross(shown.review.open.amounts), gross(result.unexplained.amounts)
        currency = _currency(result, column or "", group)
        if any(parts) and (currency or not _mixes_currencies(result)):
            of = "" if currency else ", ".join(filter(None, (shown.summary.name, group)))
            money.append(
                Money(currency, add(each.gross for each in parts[0]), add(each.gross for each in parts[1]), of)
            )
    return Figures(tuple(money), settled, result.carries_forward)


def _main_column(result: Result) -> str | None:
    ranks = {name: name_rank(name) for name in result.totals}
    is_stated = bool(result.scope.terms.get("currency"))

    def rank(name: str) -> int:
        has_cents = result.totals[name].in_scope.source.as_tuple().exponent == -2
        return int(has_cents or is_stated) if (own := ranks[name]) is None else own

    return max(filter(rank, result.totals), key=rank, default=None)


def _currency(result: Result, column: str, group: str | None) -> str | None:
    """The one that the column's name gives, else that of the rows, else that of the terms."""
    if codes := _CODES.intersection(name_words(column)):
        return min(codes).upper() if len(codes) == 1 else None
    by = list(map(_is_currency, result.scope.terms.get("total_by", ())))
    if any(by):
        parts = (group or "").split(" / ")
        own = parts[by.index(True)].strip().upper() if len(parts) == len(by) else ""
        return own if re.fullmatch("[A-Z]{3}", own) else None
    return result.scope.terms.get("currency")


def _mixes_currencies(result: Result) -> bool:
    """Whether the rows name their currencies, and neither `total_by` nor `currency` rules out a sum of several."""
    apart = set(map(fold_name, result.scope.terms.get("total_by", ())))
    names = [each.name for each in result.scope.layout.columns if _is_currency(each.name)]
    return bool(names) and apart.isdisjoint(map(fold_name, names)) and not result.scope.terms.get("currency")


def _is_currency(name: str) -> bool:
    return not CURRENCY_WORDS.isdisjoint(name_words(name))
