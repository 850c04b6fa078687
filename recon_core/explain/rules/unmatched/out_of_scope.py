"""The other side has the key, but its population or the window leaves it out."""

from collections.abc import Iterator
from datetime import timedelta

from recon_core.agreement import SideName, other
from recon_core.comparison.tables import (
    KEYS_ELSEWHERE,
    MOMENT,
    ROW_ID,
    SCOPE_STATUS,
    UNMATCHED_ROWS,
    ScopeStatus,
    unexplained_on,
)
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.wording import duration
from recon_core.result import Basis, Cause

_HOUR = timedelta(hours=1)


def left_out(context: RuleContext, side: SideName) -> Iterator[Claim]:
    theirs = context.label(other(side))
    if context.plan.agreement.side(other(side)).population:
        yield Claim(
            "left_out_by_population",
            Cause.SCOPE,
            Basis.PROVEN,
            f"rowid IN (SELECT {ROW_ID} FROM {KEYS_ELSEWHERE} WHERE {SCOPE_STATUS} = {ScopeStatus.POPULATION})",
            f"Left out by the population of {theirs}",
            f"{theirs} has the same keys, but its population leaves them out.",
            "Agree whether these rows count, and give both sides the same population.",
            because_of_one=f"{theirs} has the same key, but its population leaves it out.",
        )


def outside_window(context: RuleContext, side: SideName) -> Iterator[Claim]:
    if context.plan.period is None:
        return
    least, most, whole_hours = context.rows(f"""
        SELECT min(gap), max(gap), bool_and(gap % 3600000000 = 0) FROM (
            SELECT epoch_us({KEYS_ELSEWHERE}.{MOMENT}) - epoch_us({UNMATCHED_ROWS}.{MOMENT}) AS gap
            FROM {UNMATCHED_ROWS} JOIN {KEYS_ELSEWHERE} ON {ROW_ID} = {UNMATCHED_ROWS}.rowid
            WHERE {unexplained_on(side)} AND {SCOPE_STATUS} = {ScopeStatus.WINDOW}
        )""")[0]
    theirs = context.label(other(side))
    dated = "dated outside the window"
    next_step = "Check the run of the neighbouring period, or agree which date decides the period."
    if least is not None:
        low, high = timedelta(microseconds=least), timedelta(microseconds=most)
        largest = max(abs(low), abs(high))
        direction = "later" if least > 0 else "earlier" if most < 0 else "earlier or later"
        dated += f" ({'' if low == high else 'up to '}{duration(largest)} {direction})"
        if whole_hours and high - low <= _HOUR and _HOUR <= largest <= 14 * _HOUR:
            dated += ". A shift of whole hours points to a time zone"
            next_step = "Find out which time zone each side's times are in, and set it in the agreement."
    yield Claim(
        "outside_window",
        Cause.TIMING,
        Basis.PROVEN,
        f"rowid IN (SELECT {ROW_ID} FROM {KEYS_ELSEWHERE} WHERE {SCOPE_STATUS} = {ScopeStatus.WINDOW})",
        f"Dated outside the window in {theirs}",
        f"{theirs} has the same keys, {dated}.",
        next_step,
        because_of_one=f"{theirs} has the same key, {dated}.",
    )
    yield Claim(
        "undated",
        Cause.TIMING,
        Basis.PROVEN,
        f"rowid IN (SELECT {ROW_ID} FROM {KEYS_ELSEWHERE} WHERE {SCOPE_STATUS} = {ScopeStatus.UNDATED})",
        f"Without a date in {theirs}",
        f"{theirs} has the same keys with no date, so they fall in no window.",
        f"Ask the owner of {theirs} why these rows have no date.",
        because_of_one=f"{theirs} has the same key with no date, so it falls in no window.",
    )
