"""Lists and lengths of time inside a sentence."""

from collections.abc import Iterable
from datetime import timedelta

from recon_core.result.numbers import counted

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
        parts += [counted(count, unit)] * bool(count)
    return " ".join(parts) or "0 seconds"
