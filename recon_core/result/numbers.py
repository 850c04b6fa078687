"""Exact arithmetic on amounts, and numbers written for people."""

from collections.abc import Iterable
from decimal import Context, Decimal, Inexact
from functools import reduce

# Python's default context rounds to 28 digits. This one is wide enough for any float, and raises if it ever rounds.
EXACT = Context(prec=4000, traps=[Inexact])
MOST_DIGITS = 900  # of an amount, before or after its point. A product of two still fits
ZERO = Decimal(0)


def add(amounts: Iterable[Decimal]) -> Decimal:
    return reduce(EXACT.add, amounts, ZERO)


def subtract(first: Decimal, second: Decimal) -> Decimal:
    return EXACT.subtract(first, second)


def plain(amount: Decimal) -> str:
    """The number as text with every digit, no exponent and no thousands marks."""
    return f"{amount or amount.copy_abs():f}"
