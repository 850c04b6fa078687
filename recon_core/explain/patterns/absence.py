"""Shared by the rules for absent rows: which columns identify a load, and whether the other side lacks the rows."""

import re
from collections.abc import Iterable

from recon_core.agreement import SideName, other
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import (
    AMBIGUOUS_KEYS,
    AMBIGUOUS_ROWS,
    KEY_ID,
    ONE_SIDE,
    SIDE,
    UNMATCHED_ROWS,
    row_count_column,
)
from recon_core.explain.context import RuleContext
from recon_core.explain.patterns.segments import Label, Segment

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
_SERIAL = re.compile(r"(\D*)\d[\d\W_]*")
_CALENDAR = re.compile(r"(19|20)\d\d([-/]?(0[1-9]|1[0-2])([-/]?[0-3]\d)?|-?[QW]\d\d?)")


def identifies_loads(plan: ComparisonPlan, field: Field, labels: Iterable[Label]) -> bool:
    """Whether the column numbers loads or periods, going by its name and by some of its values."""
    values = [each for each in labels if each is not None]
    if field.form.kind == "boolean" or not values:
        return False
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", field.name).lower())
    if not words or words[-1] in _KIND_WORDS or words[0] in ("is", "has"):
        words = []
    numbered = all(re.search(r"\d", each) for each in values)
    if numbered and (_LOAD_WORDS | _PERIOD_WORDS).intersection(words):
        return True
    if "batch" in words or (field is plan.partition_by and all(map(_SERIAL.fullmatch, values))):
        return True
    return field.form.kind == "text" and all(map(_CALENDAR.fullmatch, values))


def natural_sort_key(label: str) -> list[tuple[int, str]]:
    """A sort key that puts `load-9` before `load-10`."""
    return [(len(part), part) if part.isdigit() else (0, part) for part in re.findall(r"\d+|\D+", label)]


def is_absent(context: RuleContext, side: SideName, segment: Segment, rows: int) -> bool:
    """Whether the other side lacks a segment that has `rows` unmatched rows in `side`.

    A few outliers on the other side do not disprove an absent segment.
    """
    return rows_on_other_side(context, side, segment) * _ROWS_PER_OUTLIER <= rows


def rows_on_other_side(context: RuleContext, side: SideName, segment: Segment) -> int:
    """How many rows of the segment the other side has under unmatched or ambiguous keys."""
    inside = segment.sql(context.plan, ONE_SIDE)
    theirs = f"{SIDE} = '{other(side)}' AND {inside}"
    if not all(part.field.on(other(side)) for part in segment.parts):
        theirs = (
            f"{SIDE} = '{side}' AND {inside} AND {KEY_ID} IN (SELECT {KEY_ID} FROM {AMBIGUOUS_KEYS} "
            f"WHERE {row_count_column(other(side))} > 0)"
        )
        return context.count_once(f"{AMBIGUOUS_ROWS} WHERE {theirs}")
    return sum(context.count_once(f"{table} WHERE {theirs}") for table in (UNMATCHED_ROWS, AMBIGUOUS_ROWS))
