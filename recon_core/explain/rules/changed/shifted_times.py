"""Dates or times are shifted by a fixed length, or hours, days or months are, wrapping round at their ends."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from recon_core.agreement import SIDES
from recon_core.comparison.columns.types import NumberType, TimeType
from recon_core.comparison.plan import Field
from recon_core.duck import Sql, any_of
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.money import name_words
from recon_core.explain.patterns.cells import Cells, Relation
from recon_core.result import Cause
from recon_core.text import counted, exact_duration

_MOST_SHIFTS = 3
_HOUR, _DAY = 3600, 86400
_DATE_PARTS = frozenset(["date", "day", "weekday", "dow", "week", "month", "quarter", "year"])
_CYCLES = {"hour": 24, "hr": 24, "minute": 60, "weekday": 7, "dow": 7, "month": 12, "quarter": 4, "week": 52, "year": 0}


def shifted_times(cells: Cells) -> Iterator[Relation]:
    if isinstance(cells.field.form, TimeType):
        yield from _by_months(cells)
        shifts = [
            (seconds, each) for seconds, each in by_seconds(cells) if seconds % _HOUR or abs(seconds) > 14 * _HOUR
        ]
        yield from (each for _, each in shifts)
        yield from _across_summer_time(shifts)
    elif cells.field.form.kind == "time":
        source, target = (f"epoch(TRY_CAST({cells.text(side)} AS TIME))" for side in SIDES)
        gap = f"(({target} - {source} + {_DAY * 3 // 2})::BIGINT % {_DAY} - {_DAY // 2})"
        for seconds, rows in _commonest(cells, gap):
            yield _relation(cells, f"{gap} = {seconds}", rows, seconds, exact_duration(timedelta(seconds=seconds)))
    elif cells.numeric and not cells.field.totalled:
        yield from _of_a_cycle(cells)


def by_seconds(cells: Cells) -> Iterator[tuple[int, Relation]]:
    """Shifts by the commonest numbers of seconds. Those of whole hours within a zone's reach may be time zones."""
    source, target = (f"epoch_us({cells.field.form.typed(cells.column_sql(side))}::TIMESTAMP)" for side in SIDES)
    gap = f"({target}::HUGEINT - {source})"
    for microseconds, rows in _commonest(cells, gap):
        seconds, rest = divmod(microseconds, 1_000_000)
        # Where all those dates became one, the target holds a default, which a shift would only seem to give.
        if not rest and (abs(seconds) <= 7 * _DAY or len({cells.pairs[row][1] for row in rows}) > 1):
            words = exact_duration(timedelta(seconds=seconds))
            yield seconds, _relation(cells, f"{gap} = {microseconds}", rows, seconds, words)


def _across_summer_time(shifts: list[tuple[int, Relation]]) -> Iterator[Relation]:
    """A shift by whole days of a local clock is an hour more or less wherever it passes a change of that clock."""
    for days, whole in ((seconds, each) for seconds, each in shifts if not seconds % _DAY):
        if near := [each for seconds, each in shifts if abs(seconds - days) == _HOUR]:
            yield replace(
                whole,
                holds=any_of(each.holds for each in (whole, *near)),
                fitting=whole.fitting.union(*(each.fitting for each in near)),
                gloss=f"{whole.gloss}, give or take the hour of summer time",
                marks=(days, "summer time"),
                length=7,
            )


def _by_months(cells: Cells) -> Iterator[Relation]:
    source, target = (f"{cells.field.form.typed(cells.column_sql(side))}::TIMESTAMP" for side in SIDES)
    month_ends = f"{source} = last_day({source}) AND {target} = last_day({target})"
    same_day = f"(strftime({source}, '%d %X') = strftime({target}, '%d %X') OR {month_ends})"
    gap = f"if({same_day}, date_diff('month', {source}, {target}), NULL)"
    for months, rows in _commonest(cells, gap):
        # Whole centuries are the work of two-digit years.
        if months % 1200 and len({cells.pairs[row][1] for row in rows}) > 1:
            words = counted(abs(months), "month") if months % 12 else counted(abs(months) // 12, "year")
            yield _relation(cells, f"{gap} = {months}", rows, months, words, "months")


def _of_a_cycle(cells: Cells) -> Iterator[Relation]:
    unit = next((each for each in name_words(cells.field.name) if each in _CYCLES), None)
    if unit is None:
        return
    size, pairs = _CYCLES[unit], cells.numbers().pairs
    if not all(
        0 <= each <= size + 1 if size else 1600 < each < 2200 for pair in pairs for each in (pair.start, pair.end)
    ):
        return
    gap = f"({cells.number('target')} - {cells.number('source')})"
    gap = f"(({gap} + {size * 2 + size // 2}) % {size} - {size // 2})" if size else gap
    unit, found = {"hr": "hour", "weekday": "day", "dow": "day"}.get(unit, unit), _commonest(cells, gap)
    for steps, rows in found:
        yield _relation(cells, f"{gap} = {steps}", rows, steps, counted(abs(steps), unit), unit)
    if unit == "hour" and found[1:] and abs(found[0][0] - found[1][0]) == 1 and len(found[1][1]) * 10 > len(cells):
        less, more = sorted((found[0][0], found[1][0]), key=abs)
        words = f"{abs(less)} or {abs(more)} hours"
        both = _relation(cells, f"{gap} IN ({less}, {more})", found[0][1] | found[1][1], less, words, "hours")
        yield replace(both, gloss=f"{both.gloss}, as between UTC and a zone with summer time", length=7)


def carried_over(context: RuleContext, field: Field) -> Iterator[Claim]:
    """A day, month or year changed where a shifted hour passed midnight."""
    if field.form.kind != "date" and _DATE_PARTS.isdisjoint(name_words(field.name)):
        return
    for number, claim in list(context.given.items()):
        for hour in context.changed if claim.rule == "shifted_time" else ():
            if isinstance(hour.form, NumberType) and {"hour", "hr"}.intersection(name_words(hour.name)):
                source, target = (hour.number.approximate(hour.cell(side)) for side in SIDES)
                yield replace(
                    claim,
                    rule="carried_over",
                    where=f"{hour.finding_column} = {number} AND abs({target} - {source}) > 12",
                    because="Where that passes midnight, the date changes too.",
                    marks=(hour.name,),
                    group=None,
                    story=claim.story or f"claim {number}",
                )


def _commonest(cells: Cells, gap: Sql) -> list[tuple[int, set[int]]]:
    rows: dict[int, set[int]] = defaultdict(set)
    for row, each in enumerate(cells.columns([gap])[0]):
        if each and each == int(each):
            rows[int(each)].add(row)
    return sorted(rows.items(), key=lambda each: (-len(each[1]), each[0]))[:_MOST_SHIFTS]


def _relation(cells: Cells, holds: Sql, fitting: set[int], size: int, words: str, unit: str = "") -> Relation:
    context = cells.context
    return Relation(
        "shifted_time",
        holds,
        frozenset(fitting),
        "A shift in time",
        f"{context.label('target')} puts it",
        "Agree which moment the column stands for and by which clock, and correct the side that uses another.",
        figure=f"{words} {'later' if size > 0 else 'earlier'}",
        gloss=f" than {context.label('source')} does",
        cause=Cause.TIMING,
        marks=(size, unit),
        length=5,
        constants=0 if cells.numeric else 1,
    )
