"""Sentences on what is plainly true of differences that no rule explains. They count every row, and not a sample."""

from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.columns.types import NumberType, TimeType
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import CHANGED_ROWS, ONE_SIDE, Prefix, prefix_of
from recon_core.duck import Sql
from recon_core.explain.patterns.calendars import calendars
from recon_core.explain.patterns.cells import Cells
from recon_core.explain.patterns.clusters import Cluster, cluster
from recon_core.explain.patterns.samples import Sample
from recon_core.explain.patterns.segments import Calendar, Stretch
from recon_core.explain.wording import duration, figure, for_instance, shown
from recon_core.text import counted


def whereabouts(sample: Sample, side: SideName, columns: Sequence[Field], but: Field | None = None) -> str:
    """The span of the differences' dates, and the value of one of the `columns` at which they cluster."""
    prefix = prefix_of(side) if sample.table == CHANGED_ROWS else ONE_SIDE
    found = cluster(sample, side, prefix, columns) if sample.context.counts.matched else Cluster()
    dated = next((each for each in calendars(sample, side, prefix, but) if not each.hidden), None)
    span = _span_of_dates(sample, dated, prefix) if dated and dated.fields != (found.holds_all,) else ""
    return span + found.sentence


def _span_of_dates(sample: Sample, calendar: Calendar, prefix: Prefix) -> str:
    plan = sample.context.plan
    period, dated = calendar.sql(plan, prefix), Stretch(calendar, None, None).sql(plan, prefix)
    periods = f"SELECT if({dated}, {period}, NULL) AS period FROM {sample.table} WHERE {sample.where}"
    query = f"SELECT min(period), max(period), count(*) - count(period) FROM ({periods})"
    ((first, last, undated),) = sample.context.rows(query)
    span = f"date is {first}" if first == last else f"dates run from {first} to {last}"
    but = f", but for {counted(undated, 'row')} with no usable date" if undated else ""
    return f" By {calendar.name}, the {span}{but}." if first else ""


def changes(cells: Cells) -> str:
    """The commonest pair of values, ratio or gap, and the direction and range of the changes."""
    field, context = cells.field, cells.context
    source, target, total = context.label("source"), context.label("target"), context.left[field]
    if field.terms.sensitive:
        return ""
    rows = f"{CHANGED_ROWS} WHERE {cells.where}"
    old, new, count = _commonest(cells, [field.form.text(cells.column_sql(side), side) for side in SIDES], rows)
    pair = f"{shown(field, old)} in {source} and {shown(field, new)} in {target}"
    if count == total:
        turned = ", so only the sign is turned round" if cells.numeric and _turned_round(cells, rows) else ""
        return f" {'It' if total == 1 else 'Each'} is {pair}{turned}."
    sentences = [f"In {_part(count, total)}, it is {pair}."] if _is_many(count, total) else []
    ((empty,),) = context.rows(f"SELECT count(*) FROM {rows} AND {field.cell('source')} IS NULL")
    if empty and not (sentences and old is None):
        sentences.append(f"In {_part(empty, total)}, {source} is empty and {target} has a value.")
    if isinstance(field.form, NumberType):
        sentences += _of_numbers(cells, rows, total, alike=count if sentences else 0)
    elif isinstance(field.form, TimeType):
        ours, theirs = (f"epoch({field.form.typed(field.cell(side))})" for side in SIDES)
        sentences += _direction(cells, f"({theirs} - {ours})", rows, total, ("later", "earlier"))
    if not sentences:
        sentences.append(f"The values differ in many ways{for_instance(field, old, new)}.")
    return "".join(f" {each}" for each in sentences)


def _of_numbers(cells: Cells, rows: Sql, total: int, alike: int) -> list[str]:
    """`alike` is the number of cells with the pair of values that has been named."""
    number, source, target = cells.field.number, cells.context.label("source"), cells.context.label("target")
    start, end = (cells.number(side) for side in SIDES)
    ours, theirs = (f"{number.typed(cells.column_sql(side))}::DECIMAL(38, {number.scale})" for side in SIDES)
    gap = f"({end} - {start})" if number.wide else f"({theirs} - {ours})"
    sentences = _direction(cells, gap, rows, total, ("higher", "lower"))
    if turned := _turned_round(cells, rows):
        sentences.insert(0, f"In {_part(turned, total)}, only the sign is turned round.")
    ratios = f"{rows} AND isfinite({end} / {start}) AND isfinite({start}) AND round({end} / {start}, 4) <> -1"
    ratio, by_ratio = _commonest(cells, [f"round({end} / {start}, 4)"], ratios)
    step, by_gap = _commonest(cells, [gap], f"{rows} AND isfinite({gap}::DOUBLE)")
    if by_gap > max(by_ratio - 1, alike) and _is_many(by_gap, total) and by_gap < total:
        sentences.append(f"In {_part(by_gap, total)}, it is {figure(abs(step))} {'higher' if step > 0 else 'lower'}.")
    elif by_ratio > max(by_gap, alike) and _is_many(by_ratio, total) and ratio != 1:
        what = f"{figure(abs(ratio))} times the value in {source}" if ratio else "zero, or nearly so"
        what += ", with the opposite sign" if ratio < 0 else ""
        if not ratio and cells.field.at in (cells.context.plan.pairing.roll_up("target") or ()):
            what = "zero once its rows are added up, as when a charge and its refund cancel"
        sentences.append(f"In {_part(by_ratio, total)}, {target} is {what}.")
    return sentences


def _turned_round(cells: Cells, rows: Sql) -> int:
    """How many cells have the same digits and the opposite sign."""
    digits = " = ".join(f"ltrim({cells.text(side)}, '-')" for side in SIDES)
    opposite = f"{cells.number('source')} = -{cells.number('target')}"
    return int(cells.context.rows(f"SELECT count(*) FROM {rows} AND {opposite} AND {digits}")[0][0])


def _direction(cells: Cells, gap: Sql, rows: Sql, total: int, words: tuple[str, str]) -> list[str]:
    gaps = f"(SELECT {gap} AS gap FROM {rows}) WHERE gap <> 0 AND isfinite(gap::DOUBLE)"
    query = f"SELECT count(*) FILTER (gap > 0), count(*) FILTER (gap < 0), min(abs(gap)), max(abs(gap)) FROM {gaps}"
    ((up, down, least, most),) = cells.context.rows(query)
    if not (up or down):
        return []

    def size(gap: Decimal | float) -> str:
        return figure(gap) if cells.numeric else duration(timedelta(seconds=float(gap)))

    ways = " and ".join(
        f"{word} in {_part(count, total)}" for word, count in zip(words, (up, down), strict=True) if count
    )
    by = size(most) if size(least) == size(most) else f"{size(least)} to {size(most)}"
    return [f"{cells.context.label('target')} is {ways}, by {by}."]


def _commonest(cells: Cells, values: list[Sql], rows: Sql) -> list[Any]:
    """The commonest values, and last how many cells have them."""
    counts = f"SELECT {', '.join(values)}, count(*) AS copies FROM {rows} GROUP BY ALL"
    found = cells.context.rows(f"FROM ({counts}) ORDER BY copies DESC, COLUMNS(*) LIMIT 1")
    return list(found[0]) if found else [*(None for _ in values), 0]


def _is_many(count: int, total: int) -> bool:
    return count > 1 and count * 5 >= total


def _part(count: int, total: int) -> str:
    return "all of them" if count == total else f"{count:,} of them"
