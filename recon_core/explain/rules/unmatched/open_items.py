"""The rows that the passes of `match` left: suggested, tied, in transit, or still open from an earlier period."""

from collections.abc import Iterator
from datetime import timedelta

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.tables import (
    LINE,
    MATCH,
    MATCHED_ROWS,
    MOMENT,
    ONE_SIDE,
    SIDE,
    SINCE,
    STATE,
    TIED_ROWS,
    brought_table,
    in_scope_table,
)
from recon_core.duck import Sql, literal
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.samples import FEW_VALUES, descriptive_columns, open_rows
from recon_core.explain.patterns.segments import Among, label
from recon_core.matching.passes import DAY, bound_passes
from recon_core.matching.summary import aged_at, last_day
from recon_core.result import Basis, Cause
from recon_core.result.matching import MatchState
from recon_core.text import counted

_FEWEST_LAGS = 20
_FEWEST_OF_A_KIND = 8
_MOST_KINDS = 6  # columns that are tried as the kind of a row
_USUAL_LAGS = (0.05, 0.95)


def undecided(context: RuleContext, side: SideName) -> Iterator[Claim]:
    """These wait for a person, so they get no cause."""
    if not context.plan.agreement.match:
        return
    yield Claim(
        "suggested_match",
        Cause.MISSING,
        Basis.DEFAULT,
        f"{LINE} IN (SELECT {LINE} FROM {MATCHED_ROWS} WHERE {SIDE} = '{side}' AND {STATE} = '{MatchState.SUGGESTED}')",
        "Suggested matches to confirm",
        "They seem to belong together, but stay differences until a person says so.",
        "Confirm or reject the suggestions under Matching.",
        story="suggested",
    )
    yield Claim(
        "tied",
        Cause.MISSING,
        Basis.DEFAULT,
        f"{LINE} IN (SELECT {LINE} FROM {TIED_ROWS} WHERE {SIDE} = '{side}')",
        "More than one possible partner",
        "They could be matched in more than one way, so none was chosen.",
        "Choose the right partners under Matching, or add a pass that tells these rows apart.",
        story="tied",
    )


def in_transit(context: RuleContext, side: SideName) -> Iterator[Claim]:
    plan, theirs = context.plan, context.label(other(side))
    if not plan.agreement.passes or (end := last_day(context.db, other(side))) is None:
        return
    if (lags := context.once("lags", lambda: _lags(context))) is None:
        return
    reach = max(lags[1] if side == "source" else -lags[0], 0)
    later = f"can come up to {counted(reach, 'day')} later" if reach else "would come no earlier"
    yield Claim(
        "in_transit",
        Cause.TIMING,
        Basis.INFERRED,
        f"{MOMENT}::DATE > {literal(end)} - {min(reach, 36_500)} AND {MOMENT} < DATE '2099-01-01'",
        f"In transit to {theirs}",
        f"{theirs} ends on {end}, and the partners of these {later}.",
        f"Check that they reach {theirs} in the next period.",
        because_of_one=f"{theirs} ends on {end}, and the partner of this one {later}.",
    )
    for kind, days in _slow_kinds(context, side, reach):
        took = f"{theirs} ends on {end}, and matched rows where {kind.words} took up to {counted(days, 'day')}."
        yield Claim(
            "in_transit",
            Cause.TIMING,
            Basis.INFERRED,
            f"{kind.sql(plan, ONE_SIDE)} AND {MOMENT}::DATE > {literal(end)} - {days} AND {MOMENT} < DATE '2099-01-01'",
            f"In transit to {theirs}",
            took,
            f"Check that they reach {theirs} in the next period.",
            marks=kind.marks,
        )


def _slow_kinds(context: RuleContext, side: SideName, reach: int) -> list[tuple[Among, int]]:
    """The kinds of row, such as cheques, of which most took longer than `reach`, and the days that nearly all took."""
    if not context.left[side]:
        return []
    texts = [each for each in descriptive_columns(context, side) if each.form.kind == "text"]
    columns = list(open_rows(context, side).dimensions([each for each in texts if not each.terms.sensitive], ONE_SIDE))
    if not (columns := columns[:_MOST_KINDS]):
        return []
    kinds = ", ".join(label(context.plan, each, ONE_SIDE) for each in columns)
    ours, theirs = _matched_days(side, f", [{kinds}] AS kinds"), _matched_days(other(side))
    lags = f"""SELECT unnest(range({len(columns)})) AS place, unnest(kinds) AS kind,
        date_diff('day', own.day, their.day) AS lag FROM {ours} own JOIN {theirs} their USING ({MATCH})"""
    found = context.rows(f"""
        SELECT place, kind, quantile_disc(lag, {_USUAL_LAGS[1]}) FROM ({lags}) GROUP BY 1, 2
        QUALIFY count(*) OVER (PARTITION BY place) <= {FEW_VALUES} AND kind IS NOT NULL
            AND count(lag) >= {_FEWEST_OF_A_KIND} AND median(lag) > {reach}
        ORDER BY 1, 2""")
    return [(Among(columns[place], (kind,)), days) for place, kind, days in found]


def _matched_days(side: SideName, more: Sql = "") -> Sql:
    return f"""(SELECT {MATCH}, {MOMENT}::DATE AS day{more} FROM {in_scope_table(side)}
        JOIN (FROM {MATCHED_ROWS} WHERE {SIDE} = '{side}' AND {STATE} = '{MatchState.MATCHED}') USING ({LINE}))"""


def still_open(context: RuleContext, side: SideName) -> Iterator[Claim]:
    limit, theirs = context.plan.agreement.days_carried, context.label(other(side))
    if limit is None:
        return
    days, today = counted(limit, "day"), aged_at(context.db, context.plan)
    old = f"SELECT {LINE} FROM {brought_table(side)} WHERE date_diff('day', {SINCE}, {literal(today)}) > {limit}"
    yield Claim(
        "over_age",
        Cause.MISSING,
        Basis.DEFAULT,
        f"{LINE} IN ({old})",
        f"Open for more than {days}",
        f"They were brought forward, and on {today} were older than the agreed {days}.",
        f"Find out why {theirs} never got them. Book or reverse them, and match them by hand.",
        because_of_one=f"It was brought forward, and on {today} was older than the agreed {days}.",
    )
    yield Claim(
        "brought_forward",
        Cause.MISSING,
        Basis.DEFAULT,
        f"{LINE} < 0",
        f"Still missing from {theirs}",
        "They were brought forward from an earlier period, and have not cleared.",
        f"Check that {theirs} can still be expected to get them.",
        because_of_one="It was brought forward from an earlier period, and has not cleared.",
    )


def _lags(context: RuleContext) -> tuple[int, int] | None:
    """From how many days to how many the target comes after the source: as the passes allow, else as it mostly did."""
    dated = context.plan.dated_by("source")
    # A pass that only suggests may look weeks ahead, which says nothing of how long a partner takes.
    sure = (each for each in bound_passes(context.plan) if not each.suggests)
    nears = [own for each in sure for own in each.near if own.field is dated and own.step]
    if nears:
        spans = [bound * (each.step or timedelta()) for each in nears for bound in (each.low, each.high)]
        return min(spans) // DAY, -(-max(spans) // DAY)
    source, target = map(_matched_days, SIDES)
    lags = f"SELECT date_diff('day', s.day, t.day) AS lag FROM {source} s JOIN {target} t USING ({MATCH})"
    ((count, usual),) = context.rows(f"SELECT count(lag), quantile_disc(lag, {list(_USUAL_LAGS)}) FROM ({lags})")
    return (usual[0], usual[1]) if count >= _FEWEST_LAGS else None
