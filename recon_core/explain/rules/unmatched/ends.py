"""With no window agreed, one side stops earlier or begins later, or lacks mostly its newest rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import log

from recon_core.agreement import SideName, other
from recon_core.comparison.columns.types import TimeType
from recon_core.comparison.prepare import YoungerThanSettle
from recon_core.comparison.tables import AMBIGUOUS_ROWS, ONE_SIDE, SIDE, UNMATCHED_ROWS
from recon_core.duck import Sql, literal
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.absence import first_that_passes, sides_never_meet
from recon_core.explain.patterns.calendars import calendars, matched_by_period, newest, rows_by_period
from recon_core.explain.patterns.chance import FEWEST, MIN_INFERRED, hypergeometric_tail, is_significant
from recon_core.explain.patterns.samples import open_rows
from recon_core.explain.patterns.segments import Calendar, Segment, Stretch
from recon_core.explain.remedies import population_without
from recon_core.explain.rules.unmatched.absent_segment import is_part_of_a_segment
from recon_core.result import Basis, Cause, Remedy
from recon_core.text import counted

_ROWS_PER_OUTLIER = 20
# A series grows at its end, so a few new periods in a key need less to be believed than other patterns do.
_RISK_IN_A_SERIES = log(1 / 20)


@dataclass(frozen=True)
class _End:
    calendar: Calendar
    theirs: str  # the other side's last or first period
    beyond: Counter[str]  # this side's unexplained rows past it
    outliers: int  # the other side's own rows past it
    in_part: bool  # far more of this side's rows are absent in that period than in the others


def ends_earlier(context: RuleContext, side: SideName) -> Iterator[Claim]:
    if end := _furthest(context, side, late=True):
        theirs, calendar = context.label(other(side)), end.calendar
        at = "earlier" if calendar.hidden else f"at {end.theirs}"
        reach = "" if calendar.hidden else f", up to {max(end.beyond)}"
        later = Stretch(calendar, end.theirs if end.in_part else min(end.beyond), None)
        stops = f"By {calendar.name}, {theirs} stops {at}{_but(end)}"
        rest = (
            ", and has that period only in part. All of these lie in it or later"
            if end.in_part
            else ", and all of these are later"
        )
        yield Claim(
            "stops_early",
            Cause.TIMING,
            Basis.INFERRED,
            f"{later.sql(context.plan, ONE_SIDE)} OR {_later_that_day(context, side, end)}",
            f"{theirs} stops early",
            f"{stops}{rest}{reach}.",
            f"Run again once {theirs} has caught up, or agree on a window that both sides cover.",
            because_of_one=f"{stops}, and this one is later.",
            story=f"stops early {side}",
        )


def begins_later(context: RuleContext, side: SideName) -> Iterator[Claim]:
    if end := _furthest(context, side, late=False):
        ours, theirs, calendar = context.label(side), context.label(other(side)), end.calendar
        before = Segment((Stretch(calendar, None, max(end.beyond)),))
        changes = None if end.outliers else population_without(context.plan, side, before)
        at = "later" if calendar.hidden else f"at {end.theirs}"
        reach = "" if calendar.hidden else f", back to {min(end.beyond)}"
        yield Claim(
            "begins_late",
            Cause.SCOPE,
            Basis.INFERRED,
            before.sql(context.plan, ONE_SIDE),
            f"{theirs} begins later",
            f"By {calendar.name}, {theirs} begins {at}{_but(end)}, and all of these are earlier{reach}.",
            "Agree how far back both sides are meant to go.",
            remedy=Remedy(f"Leave out the rows of {ours} where {before.words}", changes) if changes else None,
        )


def newest_rows(context: RuleContext, side: SideName) -> Iterator[Claim]:
    """The other side has the last periods only in part, as when some of its feeds are slower than others."""
    if found := newest_stretch(context, side):
        theirs, stretch = context.label(other(side)), found[0]
        yield Claim(
            "newest_rows",
            Cause.TIMING,
            Basis.INFERRED,
            stretch.sql(context.plan, ONE_SIDE),
            f"{theirs} lacks some of the newest rows",
            f"They are among the newest rows ({stretch.words}), which {theirs} has only in part.",
            f"Run again once {theirs} has caught up.",
        )


def newest_stretch(context: RuleContext, side: SideName) -> tuple[Stretch, int] | None:
    """The last periods, if most of a side's open rows lie in them, and how many do."""
    sample = open_rows(context, side)
    found = calendars(sample, side, ONE_SIDE) if len(sample) >= MIN_INFERRED and not context.plan.period else []
    for calendar in found:
        absent = rows_by_period(context, f"{UNMATCHED_ROWS} WHERE {sample.where}", ONE_SIDE, calendar)
        matched = matched_by_period(context, side, calendar)
        if matched and (last := newest(absent, matched + absent, 2 * len(found))) and last.differing >= MIN_INFERRED:
            stretch = Stretch(calendar, last.first, None)
            # If each side has rows there that the other lacks, neither is behind: the keys were changed.
            return (stretch, last.differing) if _own_rows(context, other(side), stretch) * 2 < last.differing else None
    return None


def _own_rows(context: RuleContext, side: SideName, stretch: Stretch) -> int:
    """How many rows of a stretch are only in this side."""
    if not all(each.on(side) for each in stretch.calendar.fields):
        return 0
    return context.count_once(f"{UNMATCHED_ROWS} WHERE {SIDE} = '{side}' AND {stretch.sql(context.plan, ONE_SIDE)}")


def _later_that_day(context: RuleContext, side: SideName, end: _End) -> Sql:
    """SQL for the rows of the other side's last day that are later than its last time, found by bisection."""
    field = end.calendar.fields[0]
    if not isinstance(field.form, TimeType) or field.form.kind != "timestamp":
        return "false"
    zone = "UTC" if (parsed := field.parsed[side]) and parsed.zoned else context.plan.agreement.zone(side)
    clock, day = field.form.wall_clock(field.column_sql, zone), Stretch(end.calendar, end.theirs, end.theirs)
    rows = f"{UNMATCHED_ROWS} WHERE {open_rows(context, side).where} AND {day.sql(context.plan, ONE_SIDE)}"
    times = [time for (time,) in context.rows(f"SELECT DISTINCT {clock} FROM {rows} ORDER BY 1")]

    def none_matched_from(time: datetime) -> bool:
        later = YoungerThanSettle(field, time - timedelta.resolution, time + timedelta(days=1), zone)
        return context.tallies.count_up_to(1, side, [later]) == 0

    first = first_that_passes(times, none_matched_from)
    return f"({day.sql(context.plan, ONE_SIDE)} AND {clock} >= {literal(first)})" if first else "false"


def _but(end: _End) -> str:
    return f" (but for {counted(end.outliers, 'row')} with an outlying date)" if end.outliers else ""


def _furthest(context: RuleContext, side: SideName, *, late: bool) -> _End | None:
    """The end that explains most rows, by any calendar."""
    if context.plan.period or sides_never_meet(context):
        return None
    found = calendars(open_rows(context, side), side, ONE_SIDE)
    ends = (_end(context, side, each, 4 * len(found), late=late) for each in found)
    end = max(filter(None, ends), key=lambda each: each.beyond.total(), default=None)
    return None if end and is_part_of_a_segment(context, side, end.beyond.total()) else end


def _end(context: RuleContext, side: SideName, calendar: Calendar, tried: int, *, late: bool) -> _End | None:
    in_key, left, matched = calendar.fields[0].role == "key", context.left[side], context.counts.matched
    fewest = MIN_INFERRED if not matched else 1 if in_key and late else FEWEST
    if left < fewest:
        return None
    rows = f"{UNMATCHED_ROWS} WHERE {open_rows(context, side).where}"
    absent, theirs = rows_by_period(context, rows, ONE_SIDE, calendar), matched_by_period(context, side, calendar)
    if matched and not theirs:
        return None
    for table in (UNMATCHED_ROWS, AMBIGUOUS_ROWS) if all(each.on(other(side)) for each in calendar.fields) else ():
        theirs += rows_by_period(context, f"{table} WHERE {SIDE} = '{other(side)}'", ONE_SIDE, calendar)
    end, beyond, outliers = None, Counter[str](), 0
    passed, seen = 0, Counter[str]()
    for period in sorted({*absent, *theirs}, reverse=late):
        if theirs[period]:
            # A few rows of the other side, alone among many absent ones, do not move its end.
            gained = seen.total() - beyond.total()
            if end is None or gained >= _ROWS_PER_OUTLIER * (passed - outliers):
                end, beyond, outliers = period, seen.copy(), passed
            if (passed := passed + theirs[period]) * _ROWS_PER_OUTLIER > left:
                break
        seen[period] = absent[period]
    beyond = +beyond
    count = beyond.total()
    # One first day that is absent is as likely a lost load as a shorter history.
    one_day = not late and len(beyond) == 1 and isinstance(calendar.fields[0].form, TimeType) and _daily(theirs)
    if end is None or count < fewest or one_day:
        return None
    log_p = hypergeometric_tail(count, count + outliers, left, matched + left)
    if matched and not (is_significant(log_p, tried) or (fewest == 1 and log_p < _RISK_IN_A_SERIES)):
        return None
    rest, size = left - count, absent[end] + theirs[end]
    crowded = hypergeometric_tail(absent[end], size, rest, matched + rest)
    # The rows of a last day that has times are told apart by those.
    in_part = late and calendar.fields[0].form.kind != "timestamp" and absent[end] >= MIN_INFERRED
    in_part = in_part and (is_significant(crowded) or absent[end] == rest)
    return _End(calendar, end, beyond, outliers, in_part)


def _daily(periods: Counter[str]) -> bool:
    return len({each[:7] for each in periods}) < len(periods)
