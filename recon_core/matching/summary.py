"""Counts and adds up what matching did, for the result."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple
from zoneinfo import ZoneInfo

from recon_core.agreement import SIDES, SideName
from recon_core.agreement.matching import BY_HAND
from recon_core.comparison.aggregates import Bucket, amounts
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import (
    FIRST_RUN,
    LINE,
    MATCH,
    MATCHED_ROWS,
    MOMENT,
    PASS,
    SIDE,
    SINCE,
    STATE,
    TIED_ROWS,
    UNMATCHED_ROWS,
    brought_table,
    in_scope_table,
)
from recon_core.duck import Database, Sql, literal, one_row
from recon_core.matching.matcher import Matcher
from recon_core.result import Both, NotChecked
from recon_core.result.matching import AgeBand, Balance, Matching, MatchState, OpenItems, PassOutcome, Tallies, Tally
from recon_core.result.numbers import add, subtract
from recon_core.text import counted

BAND_ENDS = (7, 30, 60, 90)  # days
_REAL_DAY = f"{MOMENT} BETWEEN DATE '1900-01-01' AND DATE '2098-12-31'"  # any other stands for "none" or "never"


class _Place(NamedTuple):
    number: int | None  # of its pass
    state: MatchState
    brought: bool
    band: int
    over_age: bool

    @property
    def is_open(self) -> bool:
        """An item stays open, and never drops out, if a later row repeats its key."""
        is_one_sided = self.state in (MatchState.OPEN, MatchState.SUGGESTED)
        return is_one_sided or (self.brought and self.state == MatchState.REPEATED)


def middle_days(db: Database, rows: Sequence[Sql]) -> tuple[date, date] | None:
    days = " UNION ALL ".join(f"SELECT {MOMENT}::DATE AS day FROM {each} WHERE {_REAL_DAY}" for each in rows)
    shares = f"SELECT day, sum(count(*)) OVER (ORDER BY day) / sum(count(*)) OVER () AS share FROM ({days}) GROUP BY 1"
    first, last = one_row(db, f"SELECT min(day) FILTER (share > 0.25), min(day) FILTER (share >= 0.75) FROM ({shares})")
    return (first, last) if first else None


def last_day(db: Database, side: SideName) -> date | None:
    """Of the side's own rows in scope."""
    found: date | None = one_row(
        db, f"SELECT max({MOMENT})::DATE FROM {in_scope_table(side)} WHERE {_REAL_DAY} AND coalesce({LINE}, 1) > 0"
    )[0]
    return found


def aged_at(db: Database, plan: ComparisonPlan) -> date:
    """The day on which items are aged: the window's last, or with no window the rows' last, and never after today."""
    zone = ZoneInfo(plan.agreement.timezone)
    if plan.period and plan.period.end:
        ends = [(plan.period.end - timedelta(microseconds=1)).astimezone(zone).date()]
    else:
        ends = sorted(filter(None, (last_day(db, side) for side in SIDES)))[-1:]
    return min([*ends, plan.as_of.astimezone(zone).date()])


def placed_rows(side: SideName, today: date) -> Sql:
    """A side's rows in scope, each with its MATCH, PASS, STATE, SINCE and FIRST_RUN."""
    matched = f"(SELECT {LINE}, {MATCH}, {PASS}, {STATE} AS own_state FROM {MATCHED_ROWS} WHERE {SIDE} = '{side}')"
    brought = f"(SELECT {LINE}, {SINCE} AS first_day, {FIRST_RUN} FROM {brought_table(side)})"
    is_open = f"{LINE} IN (SELECT {LINE} FROM {UNMATCHED_ROWS} WHERE {SIDE} = '{side}')"
    return f"""(SELECT *,
            coalesce(own_state, if({is_open}, '{MatchState.OPEN}', '{MatchState.REPEATED}')::match_state) AS {STATE},
            coalesce(first_day, if({_REAL_DAY}, {MOMENT}::DATE, NULL), {literal(today)}) AS {SINCE}
        FROM {in_scope_table(side)} LEFT JOIN {matched} USING ({LINE}) LEFT JOIN {brought} USING ({LINE}))"""


def summarise(
    matcher: Matcher, own: Both[Sequence[Bucket]], money: Field | None, absent: int, earlier_run: str | None
) -> Matching:
    """`own` sums the sides' own rows, and `absent` counts the decisions that have none of their rows here."""
    db, plan = matcher.db, matcher.plan
    places = list(_places(matcher))

    def tallies(wanted: Callable[[_Place], bool]) -> Tallies:
        found: dict[tuple[SideName, str | None], list[Bucket]] = defaultdict(list)
        for side, bucket in ((side, bucket) for side, place, bucket in places if wanted(place)):
            found[side, bucket.group].append(bucket)
        return tuple(
            Tally(side, group, sum(each.rows for each in buckets), _sums(plan, buckets))
            for (side, group), buckets in sorted(found.items(), key=lambda item: (item[0][0], item[0][1] or ""))
        )

    def with_totals(outcome: PassOutcome) -> PassOutcome:
        return replace(outcome, taken=tallies(lambda place: place.number == matcher.names.index(outcome.name)))

    def of_band(band: int) -> AgeBand:
        least, most = BAND_ENDS[band - 1] + 1 if band else 0, BAND_ENDS[band] if band < len(BAND_ENDS) else None
        return AgeBand(least, most, tallies(lambda place: place.is_open and place.band == band))

    items = OpenItems(
        matcher.aged_at,
        earlier_run,
        brought=tallies(lambda place: place.brought),
        new=tallies(lambda place: place.is_open and not place.brought),
        cleared=tallies(lambda place: place.brought and not place.is_open),
        ages=tuple(map(of_band, range(len(BAND_ENDS) + 1))),
        over_age=sum(bucket.rows for _, place, bucket in places if place.is_open and place.over_age),
    )
    is_one_group = len({bucket.group for _, _, bucket in places}) < 2
    return Matching(
        tuple(map(with_totals, passes_alone(matcher))),
        tuple(matcher.decisions),
        absent,
        Both(*(one_row(db, f"SELECT count(*) FROM {TIED_ROWS} WHERE {SIDE} = '{side}'")[0] for side in SIDES)),
        items,
        tallies(lambda place: place.state == MatchState.REPEATED and not place.brought),
        money.name if money else None,
        Both(*(_balance(plan, side, own[side], money) if is_one_group else None for side in SIDES)),
        middle_days(db, [f"(FROM {in_scope_table(side)} WHERE {LINE} > 0)" for side in SIDES]),
    )


def passes_alone(matcher: Matcher) -> tuple[PassOutcome, ...]:
    """What each pass took, in rows but with no totals."""
    sides = f"count(*) FILTER ({SIDE} = 'source'), count(*) FILTER ({SIDE} = 'target')"
    query = f"SELECT {PASS}, {STATE} = '{MatchState.SUGGESTED}', count(DISTINCT {MATCH}), {sides} FROM {MATCHED_ROWS}"
    counts = {(row[0], row[1]): row[2:] for row in matcher.db.execute(f"{query} GROUP BY ALL").fetchall()}
    found = []
    for number, name in enumerate(matcher.names):
        sure, suggested = (counts.get((number, each), (0, 0, 0)) for each in (False, True))
        taken = tuple(Tally(side, None, sure[at] + suggested[at], {}) for at, side in enumerate(SIDES, 1))
        stopped = matcher.stopped is not None and number >= matcher.stopped[0]
        found.append(PassOutcome(name, sure[0], suggested[0], taken, stopped, matcher.cut.get(number, 0)))
    return tuple(each for each in found if each.name != BY_HAND or each.matched)


def doubts(matcher: Matcher) -> Iterator[NotChecked]:
    if matcher.stopped:
        number, pairs = matcher.stopped
        later = ", and the passes after it did not run" if matcher.names[number + 1 :] else ""
        text = (
            f"The pass “{matcher.names[number]}” would have had to look at {pairs:,} pairs of rows, so it stopped"
            f"{later}. Give it another column that must be the same, or narrower bounds."
        )
        yield NotChecked("pass_stopped", text, blocking=True)
    for number, rows in ((number, rows) for number, rows in matcher.cut.items() if rows):
        text = (
            f"The pass “{matcher.names[number]}” cut its search short for {counted(rows, 'row')} with too many "
            "possible parts, and left them unmatched. Give it fewer parts, or another column that must be the same."
        )
        yield NotChecked(f"pass_cut:{matcher.names[number]}", text, blocking=False)
    reasons = [each.lapsed for each in matcher.decisions if each.lapsed]
    for at, reason in enumerate(dict.fromkeys(reasons)):
        text = f"{counted(reasons.count(reason), 'decision by hand has', 'decisions by hand have')} lapsed: {reason}."
        yield NotChecked(f"lapsed:{at}", text, blocking=False)


def _places(matcher: Matcher) -> Iterator[tuple[SideName, _Place, Bucket]]:
    plan = matcher.plan
    limit = plan.agreement.days_carried
    age = f"date_diff('day', {SINCE}, {literal(matcher.aged_at)})"
    band = " + ".join(f"({age} > {end})::INTEGER" for end in BAND_ENDS)
    over_age = "false" if limit is None else f"{age} > {limit}"
    place = f"row({PASS}, {STATE}, {LINE} < 0, {band}, {over_age})"
    sums = "".join(f", sum({each.number.summable(each.column_sql)})::VARCHAR" for each in plan.totalled)
    for side in SIDES:
        query = (
            f"SELECT {place}, {plan.group()}, count(*){sums} FROM {placed_rows(side, matcher.aged_at)} GROUP BY 1, 2"
        )
        for (number, state, *rest), group, rows, *totals in matcher.db.execute(query).fetchall():
            yield side, _Place(number, MatchState(state), *rest), Bucket(None, group, rows, amounts(plan, totals))


def _sums(plan: ComparisonPlan, buckets: Sequence[Bucket]) -> dict[str, Decimal]:
    return {field.name: field.number.written(add(each.sums[field.name] for each in buckets)) for field in plan.totalled}


def _balance(plan: ComparisonPlan, side: SideName, own: Sequence[Bucket], money: Field | None) -> Balance | None:
    """The balances that the side's file states, if the total of its rows in scope leads from one to the other."""
    if money is None:
        return None
    total = _sums(plan, own)[money.name]
    stated = (Balance(*each) for each in plan.tables[side].balances)
    return next((each for each in stated if subtract(each.closing, each.opening) == total), None)
