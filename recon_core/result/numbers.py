"""Exact arithmetic on amounts, and numbers written for people."""

from collections.abc import Iterable
from decimal import Context, Decimal, Inexact
from functools import reduce

# Python's default context rounds to 28 digits. This one is wide enough for any float, and raises if it ever rounds.
EXACT = Context(prec=4000, traps=[Inexact])
ZERO = Decimal(0)


def add(amounts: Iterable[Decimal]) -> Decimal:
    return reduce(EXACT.add, amounts, ZERO)


def subtract(first: Decimal, second: Decimal) -> Decimal:
    return EXACT.subtract(first, second)


def plain(amount: Decimal) -> str:
    """Every digit, with no exponent and no thousands marks."""
    return f"{amount or amount.copy_abs():f}"


def grouped(amount: Decimal | int, *, signed: bool = False) -> str:
    """Every digit that matters, with thousands marks: 18,230.50."""
    amount = Decimal(amount)
    whole, _, fraction = f"{amount.copy_abs():,f}".partition(".")
    fraction = fraction[:2] + fraction[2:].rstrip("0")
    sign = "-" if amount < 0 else "+" if signed and amount else ""
    return f"{sign}{whole}{'.' if fraction else ''}{fraction}"


def rate(part: int, whole: int) -> str:
    """A percentage that is rounded down, so that only a full match reads 100%."""
    if not whole:
        return "n/a"
    hundredths = part * 10_000 // whole
    return f"{hundredths // 100}.{hundredths % 100:02}".rstrip("0").rstrip(".") + "%"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
