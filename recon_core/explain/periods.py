"""Tells the columns that say when or in which load a row came from those that say what kind of row it is."""

import re
from collections.abc import Iterable

from recon_core.comparison.plan import Field, Plan
from recon_core.explain.segments import Label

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
_SERIAL = re.compile(r"(\D*)\d[\d\W_]*")
_CALENDAR = re.compile(r"(19|20)\d\d([-/]?(0[1-9]|1[0-2])([-/]?[0-3]\d)?|-?[QW]\d\d?)")


def marks_a_load(plan: Plan, field: Field, labels: Iterable[Label]) -> bool:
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


def in_sequence(label: str) -> list[tuple[int, str]]:
    """A sort key that puts `load-9` before `load-10`."""
    return [(len(part), part) if part.isdigit() else (0, part) for part in re.findall(r"\d+|\D+", label)]
