"""In a table of several series, such as one for each country, a few series lack one unbroken stretch of time."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Decimal

from recon_core.agreement import SideName, other
from recon_core.comparison.aggregates import Between, RowCondition
from recon_core.comparison.columns.types import NumberType, TimeType
from recon_core.comparison.plan import Field
from recon_core.comparison.prepare import YoungerThanSettle
from recon_core.comparison.tables import ONE_SIDE, UNMATCHED_ROWS
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.calendars import calendars
from recon_core.explain.patterns.chance import MIN_INFERRED, hypergeometric_tail, is_significant
from recon_core.explain.patterns.locating import MOST_NAMED
from recon_core.explain.patterns.samples import open_rows
from recon_core.explain.patterns.segments import Among, Calendar, Segment, Stretch
from recon_core.result import Basis, Cause

_FIRST, _LAST = "1000", "2098"  # years beyond every period


def series_gap(context: RuleContext, side: SideName) -> Iterator[Claim]:
    key, sample = context.plan.key, open_rows(context, side)
    if len(sample) < MIN_INFERRED or not (key[1:] and context.counts.matched):
        return
    dated = [each for each in calendars(sample, side, ONE_SIDE) if each.fields[0] in key and not each.fields[1:]]
    if not dated or dated[0].hidden or not isinstance(dated[0].fields[0].form, TimeType | NumberType):
        return
    calendar = dated[0]
    labels = sample.labels([each for each in key if each not in calendar.fields and not each.terms.sensitive], ONE_SIDE)
    for column, own in labels.items():
        commonest = Counter(own).most_common(MOST_NAMED)
        if sum(count for _, count in commonest) * 5 >= len(own) * 4:
            for value in (value for value, count in commonest if count >= MIN_INFERRED):
                yield from _gap(context, side, calendar, Among(column, (value,)))


def _gap(context: RuleContext, side: SideName, calendar: Calendar, series: Among) -> Iterator[Claim]:
    plan, period = context.plan, calendar.sql(context.plan, ONE_SIDE)
    dated = Segment((series, Stretch(calendar, None, None))).sql(plan, ONE_SIDE)
    lacking = f"{UNMATCHED_ROWS} WHERE {open_rows(context, side).where} AND {dated}"
    ((first, last, periods, rows),) = context.rows(
        f"SELECT min({period}), max({period}), count(DISTINCT {period}), count(*) FROM {lacking}"
    )

    def matched(start: str, end: str) -> int | None:
        found = context.tallies.matched(side, (series.field,), [_within(context, calendar.fields[0], start, end)])
        return None if found is None else found[series.labels]

    if periods < MIN_INFERRED or matched(first, last) != 0:
        return
    before, after = matched(_FIRST, first) or 0, matched(last, _LAST) or 0
    if not is_significant(hypergeometric_tail(rows, rows, rows, rows + before + after), before + after):
        return
    theirs = context.label(other(side))
    rule, cause, title = "series_gap", Cause.MISSING, f"A series has a gap in {theirs}"
    lacks, next_step = "though it has earlier and later ones", f"Ask the owner of {theirs} to load that stretch again."
    if not after:
        rule, cause, title = "series_stops", Cause.TIMING, f"A series stops early in {theirs}"
        lacks, next_step = "so that series stops early", f"Run again once {theirs} has caught up."
    elif not before:
        rule, cause, title = "series_begins", Cause.SCOPE, f"A series begins later in {theirs}"
        lacks, next_step = "so that series begins later", "Agree how far back that series is meant to go."
    yield Claim(
        rule,
        cause,
        Basis.INFERRED,
        Segment((series, Stretch(calendar, first, last))).sql(plan, ONE_SIDE),
        title,
        f"Where {series.words}, {theirs} lacks every row from {first} to {last} (by {calendar.name}), {lacks}.",
        next_step,
        marks=series.marks,
    )


def _within(context: RuleContext, field: Field, first: str, last: str) -> RowCondition:
    if not isinstance(field.form, TimeType):
        return Between(
            field, Decimal(first) if first != _FIRST else Decimal(0), Decimal(last if last != _LAST else "1e12")
        )
    start, end = (datetime.fromisoformat(f"{each}-01-01"[:10]) for each in (first, last))
    margin = timedelta(days=1) - timedelta.resolution
    return YoungerThanSettle(field, start - timedelta.resolution, end + margin, context.plan.agreement.timezone)
