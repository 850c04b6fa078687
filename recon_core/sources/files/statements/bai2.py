"""The BAI2 balance report of American banks. The parser checks its counts and control totals."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from bai2 import bai2

from recon_core.result.numbers import EXACT
from recon_core.sources.files.statements.values import Entry, Statement, joined

# Amounts are written in a currency's smallest unit. ISO 4217 gives all others two decimals.
_DECIMALS = dict.fromkeys("BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF".split(), 0)  # noqa: SIM905
_DECIMALS |= dict.fromkeys(("BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"), 3)
_OPENING, _CLOSING = "010", "015"


def statements(text: str) -> Iterator[Statement]:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if sum(line.startswith("99,") for line in lines) != 1:
        raise ValueError("it must have one file trailer")
    for group in bai2.parse_from_lines(lines).children:
        for account in group.children:
            currency = account.header.currency or group.header.currency or "USD"
            summary = {each.type_code.code: _amount(each.amount, currency) for each in account.header.summary_items}
            entries = [_entry(each, group.header.as_of_date, currency) for each in account.children]
            number, day = account.header.customer_account_number, str(group.header.as_of_date)
            yield Statement(number, day, summary.get(_OPENING), summary.get(_CLOSING), entries)


def _amount(units: int | None, currency: str) -> Decimal | None:
    return None if units is None else Decimal(units).scaleb(-_DECIMALS.get(currency, 2), EXACT)


def _entry(detail: Any, day: Any, currency: str) -> Entry:
    amount, kind = _amount(detail.amount, currency), detail.type_code
    is_debit = kind.transaction is not None and kind.transaction.value == "debit"
    return Entry(
        day,
        (detail.availability or {}).get("date") or day,
        amount.copy_negate() if amount and is_debit else amount,
        currency,
        joined(detail.customer_reference),
        joined(detail.bank_reference),
        description=joined((detail.text or "").removesuffix("/")),
        type=kind.code,
    )
