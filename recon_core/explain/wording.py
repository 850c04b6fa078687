"""Words that several rules use."""

from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from itertools import takewhile

from recon_core.comparison.plan import Field
from recon_core.result.numbers import EXACT
from recon_core.text import UNITS, counted, grouped, listed

_LONGEST = 60
_MOST_LISTED = 6
_MOST_DECIMALS = 4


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


def named(fields: Sequence[Field], most: int = _MOST_LISTED) -> str:
    return listed((f"`{each.name}`" for each in fields), most=most)


def figure(number: Decimal | float) -> str:
    """A number for a sentence. One with more than 4 decimals is rounded, and says so."""
    exact = Decimal(f"{number:.12g}") if isinstance(number, float) else number
    if -int(exact.normalize(EXACT).as_tuple().exponent) <= _MOST_DECIMALS:
        return grouped(exact).removesuffix(".0")
    return f"about {grouped(Decimal(f'{exact:.2f}' if exact.copy_abs() >= 10 else f'{exact:.4g}'))}"


def for_instance(field: Field, old: str | None, new: str | None) -> str:
    """One change as an aside, or nothing for a sensitive column."""
    if field.terms.sensitive:
        return ""
    # Long texts are shown from a little before the place at which they part.
    alike = sum(takewhile(bool, map(str.__eq__, old or "", new or "")))
    if old and new and alike > _LONGEST // 2 and max(len(old), len(new)) > _LONGEST:
        old, new = (f"…{each[alike - _LONGEST // 3 :]}" for each in (old, new))
    return f" (such as {shown(field, old)} against {shown(field, new)})"
