"""A whole day, or a whole load batch, is absent between others that arrived."""

import re
from calendar import day_name, monthrange
from collections import Counter
from collections.abc import Iterator
from datetime import date
from itertools import groupby

from recon_core.agreement import SideName, other
from recon_core.comparison.columns.types import TimeType
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import ONE_SIDE, UNMATCHED_ROWS
from recon_core.duck import literals
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.absence import identifies_loads, is_absent
from recon_core.explain.patterns.calendars import matched_by_period
from recon_core.explain.patterns.chance import FEWEST, MIN_INFERRED, hypergeometric_tail, is_significant
from recon_core.explain.patterns.samples import Sample, descriptive_columns, open_rows
from recon_core.explain.patterns.segments import Among, Calendar, Segment, label, month_of, natural_sort_key
from recon_core.explain.rules.unmatched.ends import newest_stretch
from recon_core.explain.wording import shown, some
from recon_core.result import Basis, Cause

_MOST_COLUMNS = 3  # of dates, and as many of batches
_DAYS_FOR_A_MONTH = 7  # with fewer, the days themselves are named


def absent_load(context: RuleContext, side: SideName) -> Iterator[Claim]:
    sample = open_rows(context, side)
    if len(sample) < MIN_INFERRED or not context.counts.matched:
        return
    plan, theirs = context.plan, context.label(other(side))
    dates = [each for each in plan.shown if each.on(side) and isinstance(each.form, TimeType)]
    dates = [dated] if (dated := plan.dated_by(side)) in dates and dated else dates[:_MOST_COLUMNS]
    labels = sample.labels(descriptive_columns(context, side), ONE_SIDE)
    batches = [each for each in labels if identifies_loads(plan, each, set(labels[each]))][:_MOST_COLUMNS]
    sizes = sample.dimensions([*dates, *batches], ONE_SIDE)
    gaps = {each: _gaps(sample, side, each, len(sizes)) for each in (*dates, *batches) if each in sizes}
    # Days and batches often coincide. Taking the one that covers more rows first keeps it to one finding.
    for field in sorted(gaps, key=lambda each: -gaps[each].total()):
        absent = list(_gaps(sample, side, field, len(sizes))) if gaps[field] else []
        if not absent:
            continue
        arrived = [value for (value,) in context.tallies.matched(side, (field,)) or () if value]
        if (
            field in dates
            and _periods(absent, arrived)[0] == "day"
            and (weekdays := _weekdays(context, side, field, absent))
        ):
            yield _left_out_weekdays(context, side, field, weekdays)
            continue
        # Among the newest rows, which came only in part, some days lack all of theirs by themselves.
        if field in dates and (newest := newest_stretch(context, side)) and newest[1] >= 2 * gaps[field].total():
            absent = [day for day in absent if day < (newest[0].first or "")]
            if not absent:
                continue
        one, names = _periods(absent, arrived) if field in dates else _batches(field, absent)
        many = "batches" if one == "batch" else f"{one}s"
        values = "" if field.terms.sensitive else f" {some(names)}"
        whole = f"the whole {many if names[1:] else one}" if values else f"whole {many}"
        yield Claim(
            f"absent_{'day' if field in dates else 'batch'}",
            Cause.MISSING,
            Basis.INFERRED,
            Among(field, tuple(absent)).sql(plan, ONE_SIDE),
            f"Whole {many} are absent from {theirs}" if names[1:] else f"A whole {one} is absent from {theirs}",
            f"By `{field.name}`, {theirs} lacks {whole}{values}, though earlier and later {many} arrived.",
            f"Ask the owner of {theirs} to load {f'these {many}' if names[1:] else f'this {one}'} again.",
            marks=(field.name, *(absent if values else ())),
        )


def _periods(absent: list[str], arrived: list[str]) -> tuple[str, list[str]]:
    """What the absent dates stand for, such as months, and the name of each such period."""
    try:
        lacking, there = ([date.fromisoformat(each) for each in own] for own in (absent, arrived))
    except ValueError:
        return "day", absent
    days, months = {*lacking, *there}, list(dict.fromkeys(each[:7] for each in absent))
    is_last = all(each.day == monthrange(each.year, each.month)[1] for each in days)
    if is_last or len({each.day for each in days}) == 1:
        if len({each.month for each in days}) == 1:
            return "year", [str(each.year) for each in lacking]
        if {each.month % 3 for each in days} == {0 if is_last else 1}:
            return "quarter", [f"{each.year}-Q{(each.month + 2) // 3}" for each in lacking]
        return "month", months
    if len({each.weekday() for each in days}) == 1:
        return "week", [f"of {each}" for each in absent]
    whole = len(absent) >= _DAYS_FOR_A_MONTH * len(months) and {each[:7] for each in arrived}.isdisjoint(months)
    return ("month", months) if whole else ("day", absent)


def _batches(field: Field, absent: list[str]) -> tuple[str, list[str]]:
    are_months = all(month_of(each) or re.fullmatch(r"(19|20)\d\d[-/](0[1-9]|1[0-2])", each) for each in absent)
    return "month" if are_months else "batch", [shown(field, each) for each in absent]


def _weekdays(context: RuleContext, side: SideName, field: Field, absent: list[str]) -> list[int]:
    """The days of the week that the absent days fall on, if they recur and no matched row falls on one."""
    calendar = Calendar((field,))
    if len(absent) < FEWEST or not all(calendar.period([each]) for each in absent):
        return []
    try:
        lacking, arrived = (
            {date.fromisoformat(day).isoweekday() for day in days}
            for days in (absent, matched_by_period(context, side, calendar))
        )
    except ValueError:
        return []
    return sorted(lacking) if lacking.isdisjoint(arrived) and len(lacking) <= 2 else []


def _left_out_weekdays(context: RuleContext, side: SideName, field: Field, weekdays: list[int]) -> Claim:
    theirs, day = context.label(other(side)), label(context.plan, field, ONE_SIDE)
    names = (
        "certain days of the week" if field.terms.sensitive else some([f"{day_name[each - 1]}s" for each in weekdays])
    )
    return Claim(
        "absent_weekdays",
        Cause.SCOPE,
        Basis.INFERRED,
        f"isodow(TRY_CAST({day} AS DATE)) IN ({literals(weekdays)})",
        f"{theirs} leaves out some days of the week",
        f"By `{field.name}`, they all fall on {names}, and {theirs} has no row for such a day.",
        "Agree whether such days count.",
        marks=(field.name,),
    )


def _gaps(sample: Sample, side: SideName, field: Field, columns: int) -> Counter[str]:
    """The absent values in their order, each with its unexplained rows."""
    tallies = sample.context.tallies
    matched = tallies.matched(side, (field,))
    if not matched:
        return Counter()
    found = tallies.differing(f"{UNMATCHED_ROWS} WHERE {sample.where}", ONE_SIDE, [(field,)], ["true"])[field,]
    left = {value: count for (value,), (count,) in found.items()}
    unexplained = sum(left.values())
    values = sorted(
        {value for (value,) in (*matched, *found) if value is not None},
        key=lambda each: natural_sort_key(month_of(each) or each),
    )
    runs = [(absent, list(run)) for absent, run in groupby(values, lambda value: not matched[value,])]
    gaps: Counter[str] = Counter()
    for absent, run in runs[1:-1]:
        rows = sum(left[value] for value in run) if absent else 0
        log_p = hypergeometric_tail(rows, rows, unexplained, matched.total() + unexplained)
        unlikely = rows >= MIN_INFERRED and is_significant(log_p, len(values) * columns)
        if unlikely and is_absent(sample.context, side, Segment((Among(field, tuple(run)),)), rows):
            gaps.update({value: left[value] for value in run})
    return gaps
