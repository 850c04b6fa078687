"""Words that several rules use."""

from datetime import timedelta

from recon_core.result.numbers import counted


def duration(span: timedelta) -> str:
    """In its largest unit, rounded up, so that "within" stays true."""
    seconds = abs(span.total_seconds())
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= size * (2 if unit == "day" and seconds % size else 1):
            return counted(int(-(-seconds // size)), unit)
    return counted(int(-(-seconds // 1)), "second")
