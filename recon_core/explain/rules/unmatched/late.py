"""The row has not arrived yet: it is younger than `settle`, or later than all that the other side holds."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from itertools import pairwise

from recon_core.agreement import SideName, other
from recon_core.comparison.aggregates import LAST_MOMENTS
from recon_core.comparison.columns.types import TimeType
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import CHANGED_ROWS, MOMENT, PENDING, UNMATCHED_ROWS, unexplained_on
from recon_core.duck import Sql, as_datetime, literal
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.absence import sides_never_meet
from recon_core.explain.patterns.chance import MIN_INFERRED, hypergeometric_tail, is_significant
from recon_core.explain.remedies import settle_time, window_ending
from recon_core.explain.rules.unmatched.absent_segment import is_part_of_a_segment
from recon_core.explain.wording import duration
from recon_core.result import Basis, Cause, Remedy
from recon_core.text import counted

_PLACEHOLDERS = datetime(2099, 1, 1)  # from here on, a date stands for "never"
_FAR = timedelta(days=45)
_ZONE_SHIFT = timedelta(hours=24)
_LATE_ROWS_PER_OUTLIER = 10


def pending(context: RuleContext, side: SideName) -> Iterator[Claim]:
    if settle := context.plan.agreement.settle_time:
        younger = f"younger than the {duration(settle)} that a row may take to reach {context.label(other(side))}."
        yield Claim(
            "pending",
            Cause.TIMING,
            Basis.INFERRED,
            PENDING,
            "Still on the way",
            f"Each is {younger}",
            "They do not fail this run. Compare the same period again once that time has passed.",
            because_of_one=f"It is {younger}",
        )


def stops_early(context: RuleContext, side: SideName) -> Iterator[Claim]:
    dated = context.plan.dated_by(side)
    if dated is None or context.plan.dated_by(other(side)) is None or sides_never_meet(context):
        return
    is_real = f"{MOMENT} >= {literal(datetime.min)} AND {MOMENT} < {literal(_PLACEHOLDERS)}"
    left = f"{UNMATCHED_ROWS} WHERE {unexplained_on(side)} AND {is_real}"
    ((unexplained, last),) = context.rows(f"SELECT count(*), max({MOMENT}) FROM {left}")
    if unexplained < MIN_INFERRED or (found := _end(context, side, left, last)) is None:
        return
    end, late, outliers = found
    # With no matched row there is nothing to weigh them against, and the dates alone decide.
    matched = context.counts.matched
    if late < MIN_INFERRED or (
        matched and not is_significant(hypergeometric_tail(late, late, unexplained, matched + unexplained))
    ):
        return
    if is_part_of_a_segment(context, side, late):
        return
    theirs = context.label(other(side))
    when = end.date() if end.time() == time() else end.replace(microsecond=0)
    but = f" (but for {counted(outliers, 'row')} with an outlying date)" if outliers else ""
    yield Claim(
        "stops_early",
        Cause.TIMING,
        Basis.INFERRED,
        f"{MOMENT} > {literal(end)} AND {MOMENT} < {literal(_PLACEHOLDERS)}",
        f"{theirs} stops early",
        f"By `{dated.name}`, {theirs} stops at {when}{but}, and all of these are later.",
        f"Run again once {theirs} has caught up, or agree on a window that both sides cover.",
        remedy=_remedy(context, side, dated, left, end),
        story=f"stops early {side}",
    )


def _remedy(context: RuleContext, side: SideName, dated: Field, left: Sql, end: datetime) -> Remedy | None:
    plan, theirs = context.plan, context.label(other(side))
    ((first,),) = context.rows(f"SELECT min({MOMENT}) FROM {left} AND {MOMENT} > {literal(end)}")
    # Where the sides date rows differently, a new end would part rows that are matched now.
    cuts_cleanly = context.counts.matched and dated is plan.window(side) and dated not in context.changed
    if cuts_cleanly and (changes := window_ending(plan, end, first)):
        return Remedy(f"End the window before {changes['window']['end']}, where {theirs} stops", changes)
    if side == "source" and (changes := settle_time(plan, dated, first)):
        return Remedy(f"Give a row {changes['settle']} to reach {theirs}", changes)
    return None


def _end(context: RuleContext, side: SideName, left: Sql, last: datetime) -> tuple[datetime, int, int] | None:
    """Where the other side ends, how many of the rows `left` are later, and how many of its own are outliers.

    A few rows more than 45 days after the missing ones, or alone among many missing ones, are outliers. They do not
    hide an early stop, and the finding counts them.
    """
    their_moments, passed = _last_moments(context, side)
    far = sum(rows for moment, rows in their_moments if moment - last > _FAR)
    if far <= max(3, context.counts.matched // 200):
        their_moments, passed = [each for each in their_moments if each[0] - last <= _FAR], passed + far
    if not their_moments or their_moments[0][0] - last > _FAR:
        return None
    later = context.rows(
        f"SELECT {MOMENT}, count(*) FROM {left} AND {MOMENT} > {literal(their_moments[-1][0])} GROUP BY 1"
    )
    moments, running = [], [0]
    for moment, rows in sorted(later):
        moments.append(moment)
        running.append(running[-1] + rows)

    def after(moment: datetime) -> int:
        return running[-1] - running[bisect_right(moments, moment)]

    best, skipped = (their_moments[0][0], after(their_moments[0][0]), passed), 0
    for (outlier, rows), (moment, _) in pairwise(their_moments):
        skipped += rows
        # Outliers stand alone among absent rows. Rows that arrived after a gap, with none absent beside them, do not.
        alone = after(moment) - best[1] >= _LATE_ROWS_PER_OUTLIER * (skipped + passed - best[2])
        among_absent = after(outlier - timedelta(microseconds=1)) >= MIN_INFERRED
        if alone and among_absent and skipped * _LATE_ROWS_PER_OUTLIER * 2 <= after(moment):
            best = moment, after(moment), passed + skipped
    return best


def _last_moments(context: RuleContext, side: SideName) -> tuple[list[tuple[datetime, int]], int]:
    """The other side's last moments with their rows, and how many rows have a placeholder or a damaged date."""
    plan, theirs = context.plan, other(side)
    found = context.aggregates[theirs].latest()
    their_moments, dated = Counter(dict(found)), plan.dated_by(theirs)
    if found and dated and dated in context.changed and isinstance(dated.form, TimeType):
        # Where the sides date one row differently, this side's date says how far the other has come.
        own, their = (dated.form.wall_clock(dated.cell(each), plan.agreement.timezone) for each in (side, theirs))
        rows = f"{CHANGED_ROWS} WHERE {their} >= {literal(found[-1][0])} AND {own} <> {their}"
        for *moments, count in context.rows(f"SELECT {own}, {their}, count(*) FROM {rows} GROUP BY ALL"):
            ours, moment = map(as_datetime, moments)
            their_moments[moment] -= count
            # Of a list that was cut off, rows that it does not show may be later than this one.
            if abs(ours - moment) < _ZONE_SHIFT or len(found) < LAST_MOMENTS or ours >= found[-1][0]:
                their_moments[ours] += count
    real = sorted(((moment, rows) for moment, rows in (+their_moments).items() if moment < _PLACEHOLDERS), reverse=True)
    last = real[0][0] if real else datetime.min
    return real, sum(rows for moment, rows in found if moment >= _PLACEHOLDERS or moment - last >= _ZONE_SHIFT)
