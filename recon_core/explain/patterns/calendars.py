"""Finds the columns that place rows in time, and counts rows by their periods."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from recon_core.agreement import SideName
from recon_core.comparison.columns.types import TimeType
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import Prefix
from recon_core.duck import Sql
from recon_core.explain.context import RuleContext
from recon_core.explain.money import name_words
from recon_core.explain.patterns.chance import hypergeometric_tail, is_significant
from recon_core.explain.patterns.samples import Sample
from recon_core.explain.patterns.segments import Calendar, Label, month_of
from recon_core.explain.patterns.tallies import Values

_MOST = 3
_YEAR_WORDS = {"year", "yr", "fy", "jahr", "annee", "année", "ano", "año", "anno", "season"}
_PERIOD_WORDS = _YEAR_WORDS | {"date", "day", "week", "month", "quarter", "period", "time", "dt", "datum", "monat"}
_PARTS_OF_A_YEAR = ({"month", "mo", "monat"}, {"day"}), ({"quarter", "qtr"},), ({"week", "wk"},)
_YEAR = re.compile(r"1[6-9]\d\d|20\d\d")
_PERIOD = re.compile(r"(1[6-9]|20)\d\d([-/]\d\d(\d\d|[-/]\d\d)?|[- ]?[MQWH]\d\d?|(0[1-9]|1[0-2])([0-3]\d)?)?")
_DENSER = 10  # how many times more of the newest rows must differ than of the older ones


def calendars(sample: Sample, side: SideName, prefix: Prefix, but: Field | None = None) -> list[Calendar]:
    """The ways in which a side places its rows in time, the likeliest first, going by the columns' sampled values."""
    plan = sample.context.plan
    fields = [each for each in plan.shown if each.on(side) and each is not but and not each.totalled]
    found = [Calendar((each,)) for each in fields if isinstance(each.form, TimeType)]
    named = [
        each
        for each in fields
        if each.form.kind in ("text", "number") and (each.role == "key" or _named_as_a_period(each))
    ]
    labels = sample.labels(named, prefix)
    for field, own in labels.items():
        if is_period(field, own):
            found.append(Calendar((field, *_finer(labels)) if _all_match(_YEAR, own) else (field,)))
        elif any(own) and all(map(month_of, filter(None, own))):
            found.append(Calendar((field,), names_months=True))
    dated = plan.dated_by(side)
    return sorted(found, key=lambda each: (each.fields[0] is not dated, each.fields[0].role != "key"))[:_MOST]


def is_period(field: Field, labels: list[Label]) -> bool:
    """Whether a column holds dates, or years, months or the like. Plain digits count only under a fitting name."""
    if isinstance(field.form, TimeType):
        return True
    named = _named_as_a_period(field)
    return _all_match(_PERIOD, labels) and (named or not any(each and each.isdigit() for each in labels))


def matched_by_period(context: RuleContext, side: SideName, calendar: Calendar) -> Counter[str]:
    """The matched rows of each period. Empty if there are too many periods to count."""
    return by_period(calendar, context.tallies.matched(side, calendar.fields) or {})


def rows_by_period(context: RuleContext, rows: Sql, prefix: Prefix, calendar: Calendar) -> Counter[str]:
    """The same for `rows`, which is a table of differences and its WHERE."""
    found = context.tallies.differing(rows, prefix, [calendar.fields], ["true"])[calendar.fields]
    return by_period(calendar, {values: count for values, (count,) in found.items()})


def by_period(calendar: Calendar, counts: Mapping[Values, int]) -> Counter[str]:
    found: Counter[str] = Counter()
    for values, count in counts.items():
        if count and (period := calendar.period(values)):
            found[period] += count
    return found


class Newest(NamedTuple):
    log_p: float
    first: str  # the period in which they begin
    differing: int


def newest(differing: Counter[str], rows: Counter[str], tried: int) -> Newest | None:
    """The last periods, if most of the differences lie in them and chance would not have put them there.

    Most must lie in the last quarter of the rows, or in the last period. The stretch may then reach back to half.
    """
    periods, everything, marked = sorted(rows, reverse=True), rows.total(), differing.total()
    best, inside, size = None, 0, 0
    for at, period in enumerate(periods):
        inside, size = inside + differing[period], size + rows[period]
        # What ends well before the last period happened at some time, and is no matter of being recent.
        if size * (4 if at and best is None else 2) > everything or (not inside and at >= max(2, len(periods) // 100)):
            break
        dense = inside * (everything - size) >= _DENSER * (marked - inside) * size
        if differing[period] and dense and inside * 2 > marked:
            log_p = hypergeometric_tail(inside, size, marked, everything)
            if is_significant(log_p, tried * (at + 1)) and (best is None or log_p < best.log_p):
                best = Newest(log_p, period, inside)
    return best


def _named_as_a_period(field: Field) -> bool:
    words = name_words(field.name)
    return not _PERIOD_WORDS.isdisjoint(words[:1] + words[-1:])


def _finer(labels: Mapping[Field, list[Label]]) -> tuple[Field, ...]:
    """The columns that number the months and days, the quarters or the weeks of a year."""
    small = [each for each, own in labels.items() if _all_match(re.compile(r"[0-5]?\d"), own)]
    for parts in _PARTS_OF_A_YEAR:
        found = [next((each for each in small if words.intersection(name_words(each.name))), None) for words in parts]
        if found[0]:
            return tuple(filter(None, found))
    return ()


def _all_match(pattern: re.Pattern[str], labels: list[Label]) -> bool:
    filled = [each for each in labels if each is not None]
    return bool(filled) and all(map(pattern.fullmatch, filled))
