"""Shared by the rules for absent rows: which columns identify a load, and whether the other side lacks the rows."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import (
    AMBIGUOUS_KEYS,
    AMBIGUOUS_ROWS,
    KEY_ID,
    NULL_KEY,
    ONE_SIDE,
    SIDE,
    UNMATCHED_ROWS,
    row_count_column,
)
from recon_core.duck import all_of
from recon_core.explain.context import RuleContext
from recon_core.explain.money import name_words
from recon_core.explain.patterns.segments import Label, Segment

T = TypeVar("T")
_LOAD_WORDS = {"batch", "load", "loaded", "file", "filename", "run", "job", "etl", "ingest", "ingestion", "import"}
_LOAD_WORDS |= {"extract", "upload", "chunk", "partition", "snapshot", "batchid", "loadid", "runid"}
_PERIOD_WORDS = {"date", "day", "week", "month", "quarter", "year", "period", "hour", "dt"}
# With one of these last, a name such as `job_type` speaks of a kind.
_KIND_WORDS = {
    "type",
    "kind",
    "status",
    "title",
    "category",
    "class",
    "mode",
    "method",
    "format",
    "source",
    "flag",
    "code",
}
_ROWS_PER_OUTLIER = 20
_MOST_PROBES = 8
_SERIAL = re.compile(r"(\D*)\d[\d\W_]*")
_CALENDAR = re.compile(r"(19|20)\d\d([-/]?(0[1-9]|1[0-2])([-/]?[0-3]\d)?|-?[QW]\d\d?)")


def identifies_loads(plan: ComparisonPlan, field: Field, labels: Iterable[Label]) -> bool:
    """Whether the column numbers loads or periods, going by its name and by some of its values."""
    values = [each for each in labels if each is not None]
    if field.form.kind == "boolean" or not values:
        return False
    words = name_words(field.name)
    if not words or words[-1] in _KIND_WORDS or words[0] in ("is", "has"):
        words = []
    numbered = all(re.search(r"\d", each) for each in values)
    if numbered and (_LOAD_WORDS | _PERIOD_WORDS).intersection(words):
        return True
    if "batch" in words or (field is plan.partition_by and all(map(_SERIAL.fullmatch, values))):
        return True
    return field.form.kind == "text" and all(map(_CALENDAR.fullmatch, values))


def sides_never_meet(context: RuleContext) -> bool:
    """Whether both sides have rows, and yet no key is on both.

    Then nothing shows that they write their keys alike, and so that a row which finds no partner is absent.
    """
    counts, on_both = context.counts, all_of(f"{row_count_column(side)} > 0" for side in SIDES)
    if counts.matched or not (counts.source_rows and counts.target_rows):
        return False
    return not context.count_once(f"{AMBIGUOUS_KEYS} WHERE NOT {NULL_KEY} AND {on_both}")


def is_absent(context: RuleContext, side: SideName, segment: Segment, rows: int) -> bool:
    """Whether the other side lacks a segment that has `rows` unmatched rows in `side`.

    A few outliers on the other side do not disprove an absent segment.
    """
    return rows_on_other_side(context, side, segment) * _ROWS_PER_OUTLIER <= rows


def rows_on_other_side(context: RuleContext, side: SideName, segment: Segment) -> int:
    """How many rows of the segment the other side has under unmatched or ambiguous keys."""
    inside = segment.sql(context.plan, ONE_SIDE)
    theirs = f"{SIDE} = '{other(side)}' AND {inside}"
    # Where a column's values change on the way, only this side's tell which rows are in the segment.
    if not all(part.field.on(other(side)) and part.field not in context.changed for part in segment.parts):
        theirs = (
            f"{SIDE} = '{side}' AND {inside} AND {KEY_ID} IN (SELECT {KEY_ID} FROM {AMBIGUOUS_KEYS} "
            f"WHERE {row_count_column(other(side))} > 0)"
        )
        return context.count_once(f"{AMBIGUOUS_ROWS} WHERE {theirs}")
    return sum(context.count_once(f"{table} WHERE {theirs}") for table in (UNMATCHED_ROWS, AMBIGUOUS_ROWS))


def first_that_passes(values: Sequence[T], passes: Callable[[T], bool]) -> T | None:
    """The first value for which a test holds that then holds for all later ones. Each test is a query to a side.

    The first value is tried first, as it usually passes. The answer may come a little late, to bound the queries.
    """
    if not values or passes(values[0]):
        return values[0] if values else None
    low, high = 0, len(values)
    for _ in range(_MOST_PROBES):
        if high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if passes(values[middle]) else (middle, high)
    return values[high] if high < len(values) else None
