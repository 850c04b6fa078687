"""Numbers, lists and lengths of time as they are written in a sentence."""

import unicodedata
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal

UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


def listed(parts: Iterable[str], joiner: str = "and", most: int | None = None) -> str:
    """Such as "a, b and c". A list of more than `most` ends in how many were left out."""
    items = [*parts] or [""]
    if most and len(items) > most:
        items[most - 1 :] = [counted(len(items) - most + 1, "other")]
    return f"{', '.join(items[:-1])} {joiner} {items[-1]}" if items[1:] else items[0]


def exact_duration(span: timedelta) -> str:
    """Such as "5 hours 30 minutes", without its sign."""
    left, parts = int(abs(span.total_seconds())), []
    for unit, size in UNITS:
        count, left = divmod(left, size)
        if count:
            parts.append(counted(count, unit))
    return " ".join(parts) or "0 seconds"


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


def harmless(text: str) -> str:
    """Text with its control characters spelled out, so that a cell can neither move the cursor nor forge a line."""
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cf", "Cs", "Zl", "Zp") else char for char in text
    )
