"""Words that several rules use."""

from collections.abc import Sequence
from datetime import timedelta

from recon_core.comparison.plan import Field
from recon_core.text import UNITS, counted, listed

_LONGEST = 60
_MOST_LISTED = 6


def duration(span: timedelta) -> str:
    """In its largest unit, rounded up, so that "within" stays true."""
    seconds = abs(span.total_seconds())
    for unit, size in UNITS[:-1]:
        if seconds >= size * (2 if unit == "day" and seconds % size else 1):
            return counted(int(-(-seconds // size)), unit)
    return counted(int(-(-seconds // 1)), "second")


def some(items: Sequence[str], joiner: str = "and") -> str:
    """The first few, for a list that is drawn from rows and may be of any length."""
    return listed(items, joiner, _MOST_LISTED)


def shown(field: Field, label: str | None) -> str:
    """A value inside a sentence."""
    if label is None:
        return "empty"
    if field.form.kind in ("number", "boolean", "date", "timestamp") and not field.form.has_unparsed_cells:
        return label
    return f"“{label[:_LONGEST]}{'…' if len(label) > _LONGEST else ''}”"
