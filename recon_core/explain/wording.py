"""Words that several rules use."""

from collections.abc import Sequence
from datetime import timedelta

from recon_core.comparison.plan import Field
from recon_core.result.numbers import counted

_LONGEST = 60


def duration(span: timedelta) -> str:
    """In its largest unit, rounded up, so that "within" stays true."""
    seconds = abs(span.total_seconds())
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= size * (2 if unit == "day" and seconds % size else 1):
            return counted(int(-(-seconds // size)), unit)
    return counted(int(-(-seconds // 1)), "second")


def listed(items: Sequence[str], joiner: str = "and", most: int = 6) -> str:
    """Such as "a, b and c". A long list ends in how many were left out."""
    if len(items) > most:
        items = [*items[: most - 1], counted(len(items) - most + 1, "other")]
    return f"{', '.join(items[:-1])} {joiner} {items[-1]}" if len(items) > 1 else items[0]


def shown(field: Field, label: str | None) -> str:
    """A value inside a sentence."""
    if label is None:
        return "empty"
    if field.form.kind in ("number", "boolean", "date", "timestamp") and not field.form.boxed:
        return label
    return f"“{label[:_LONGEST]}{'…' * (len(label) > _LONGEST)}”"


def exact_duration(span: timedelta) -> str:
    """Such as "5 hours 30 minutes", without its sign."""
    left, parts = int(abs(span.total_seconds())), []
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
        count, left = divmod(left, size)
        parts += [counted(count, unit)] * bool(count)
    return " ".join(parts)
