"""Proposes pairs among the columns that were not paired by name: by similar names first, then by content."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.columns.types import NumberType, TimeType
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import population_table
from recon_core.duck import Database, in_batches, one_row
from recon_core.result import ProposedPair

_SKETCH = 128
_MOST_BY_CONTENT = 300


@dataclass(frozen=True)
class _Content:
    field: Field
    name: str
    family: str
    sketch: frozenset[int]  # the least hashes of its distinct values, which sample alike on both sides
    total: float | None


def propose_pairs(db: Database, plan: ComparisonPlan) -> Iterator[ProposedPair]:
    free = {
        side: [each for each in plan.fields if not each.on(other(side)) and each.role in ("unpaired", "context")]
        for side in SIDES
    }
    by_name = {_bare(field.names.target or ""): field for field in free["target"]}
    for source in list(free["source"]):
        if target := by_name.pop(_bare(source.name), None):
            free["source"].remove(source)
            free["target"].remove(target)
            yield ProposedPair(source.name, target.names.target or "", "The names differ only in spelling.")
    if not all(free.values()):
        return
    sources, targets = (in_batches(free[side][:_MOST_BY_CONTENT], partial(_contents, db, side)) for side in SIDES)
    scored = [(*likeness, s, t) for s in sources for t in targets if (likeness := _likeness(s, t))]
    taken: set[Field] = set()
    for _, reason, ours, theirs in sorted(scored, key=lambda each: -each[0]):
        if not taken & {ours.field, theirs.field}:
            taken |= {ours.field, theirs.field}
            yield ProposedPair(ours.field.name, theirs.name, reason)


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name


def _contents(db: Database, side: SideName, fields: Sequence[Field]) -> list[_Content]:
    measures = []
    for field in fields:
        text = f"lower(trim({field.form.text(field.column_sql)}))"
        text = f"replace({text}, ' 00:00:00', '')" if isinstance(field.form, TimeType) else text
        total = f"sum({field.form.approximate(field.column_sql)})" if isinstance(field.form, NumberType) else "NULL"
        measures += [f"min(DISTINCT hash({text}), {_SKETCH}) FILTER ({field.column_sql} IS NOT NULL)", total]
    found = one_row(db, f"SELECT {', '.join(measures)} FROM {population_table(side)}")
    return [
        _Content(
            field,
            field.names[side] or "",
            "time" if isinstance(field.form, TimeType) else field.form.kind,
            frozenset(sketch or ()),
            total,
        )
        for field, sketch, total in zip(fields, found[::2], found[1::2], strict=True)
    ]


def _likeness(ours: _Content, theirs: _Content) -> tuple[float, str] | None:
    least = sorted(ours.sketch | theirs.sketch)[:_SKETCH]
    both = ours.sketch & theirs.sketch
    shared = sum(each in both for each in least)
    if not shared and ours.family != theirs.family:
        return None
    overlap = shared / len(least) if least else 0
    within = shared / max(min(sum(each in own.sketch for each in least) for own in (ours, theirs)), 1)
    names = SequenceMatcher(None, _bare(ours.name), _bare(theirs.name)).ratio()
    gap = abs(ours.total - theirs.total) / max(abs(ours.total), abs(theirs.total)) if ours.total and theirs.total else 1
    if overlap >= 0.5 or (within >= 0.8 and shared >= 8):
        return 2 + overlap + names / 2 - gap / 4, "They hold mostly the same values."
    # Lines and the orders that they add up to share few values, but nearly the same total.
    if gap <= 0.1:
        return 1.5 - gap + names / 2, "They add up to nearly the same total."
    if names >= 0.7 and ours.family == theirs.family:
        return names, "Their names are alike, and they hold the same kind of value."
    return None
