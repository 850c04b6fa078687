"""A bank's statement, whatever its format."""

from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal


@dataclass(frozen=True)
class Entry:
    booking_date: date | None
    value_date: date | None
    amount: Decimal | None  # money in is above zero
    currency: str | None = None
    reference: str | None = None  # the customer's, such as a cheque's number
    bank_reference: str | None = None
    counterparty: str | None = None
    description: str | None = None
    type: str | None = None


@dataclass(frozen=True)
class Trade(Entry):
    """An entry of a broker's statement."""

    security: str | None = None
    units: Decimal | None = None
    unit_price: Decimal | None = None


@dataclass(frozen=True)
class Statement:
    account: str | None
    number: str | None
    opening: Decimal | None
    closing: Decimal | None
    entries: list[Entry] = field(default_factory=list)
    pending: int = 0  # entries that are not booked yet, and so are left out


def joined(*texts: str | None) -> str | None:
    """The texts on one line."""
    return " ".join(word for text in dict.fromkeys(texts) for word in (text or "").split()) or None
