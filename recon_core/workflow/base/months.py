"""The month that each run counts for, the runs that stand for a month, and the periods that are still owed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.agreement.due import Due, last_days, month_before
from recon_core.agreement.fields import parse_moment
from recon_core.agreement.window import instant
from recon_core.result import Verdict
from recon_core.store import Home, StoreError
from recon_core.store.tables import RunRow, VersionRow
from recon_core.workflow.base.current_run import REPLACED, SELECTION
from recon_core.workflow.base.stored_runs import result_of
from recon_core.workflow.views.runs import RunState, SignOffState

_DAY = timedelta(days=1)
_OF_SEVERAL_DAYS = ("previous_day", "previous_week")  # of which a month has several


class PlacedRun(NamedTuple):
    id: str
    reconciliation_id: str
    first_day: date  # that it covers, by its own clock
    day: date  # the last
    start: datetime | None
    end: datetime | None
    selection: str | None
    trial: bool
    version: int
    created_at: datetime
    verdict: Verdict | None
    sign_off: SignOffState
    asks_owners: bool
    purged: bool

    @property
    def month(self) -> date:
        return self.day.replace(day=1)

    @property
    def is_done(self) -> bool:
        """Signed off, or reconciled under a schedule that asks for no signature."""
        watched = not self.asks_owners and self.sign_off == SignOffState.UNSIGNED
        return not self.trial and (
            self.sign_off == SignOffState.SIGNED or (watched and self.verdict == Verdict.RECONCILED)
        )

    def replaces(self, earlier: "PlacedRun") -> bool:
        """Whether it has read the same rows again. Newer terms may have corrected a bound, so any overlap will do."""
        if earlier.selection not in (None, self.selection) or (earlier.is_done and self.verdict is None):
            return False
        if self.version > earlier.version or not (self.end or earlier.end):
            return self.first_day <= earlier.day and earlier.first_day <= self.day
        if self.start and self.end and earlier.start and earlier.end:
            return self.start <= earlier.start and self.end >= earlier.end
        return self.first_day <= earlier.first_day and self.day >= earlier.day


@dataclass(frozen=True)
class Owed:
    """A period that has no signed run yet."""

    last_day: date
    due: date
    has_run: bool


def placed_runs(home: Home, db: Session, ids: Collection[str], since: date) -> dict[str, list[PlacedRun]]:
    """These reconciliations' runs from about that day on, the oldest first, but for cancelled and replaced ones."""
    query = select(
        *(RunRow.id, RunRow.reconciliation_id, RunRow.window_start, RunRow.window_end, SELECTION),
        *(VersionRow.agreed_at.is_(None), VersionRow.number, RunRow.created_at, RunRow.verdict, RunRow.sign_off),
        *(RunRow.request["ask_owners"].as_boolean(), RunRow.covers_until, RunRow.timezone),
        *(RunRow.request["as_of"].as_string(), VersionRow.terms["due"].as_string()),
        *(VersionRow.terms["match"].as_string().is_not(None), RunRow.purged_at.is_not(None)),
    ).join(VersionRow)
    recent = RunRow.covers_until >= datetime.combine(since - _DAY, time(), UTC)
    query = query.where(RunRow.reconciliation_id.in_(ids), recent, RunRow.state != RunState.CANCELLED, ~REPLACED)
    found: dict[str, list[PlacedRun]] = defaultdict(list)
    for row in db.execute(query.order_by(RunRow.created_at)):
        run_id, owner, start, end, selection, trial, number, created_at, verdict, sign_off, *rest = row
        asks, until, zone, as_of, due, matches, purged = rest
        day = (until - timedelta(microseconds=1)).astimezone(ZoneInfo(zone)).date()
        if not (start or end):
            day = min(day, instant(parse_moment(as_of), zone).date()) if as_of else day
            dated = _middle_day(home, run_id) if matches and verdict else None
            day = min(dated, day) if dated else day.replace(day=1) - _DAY if due else day
        facts = (
            selection,
            bool(trial),
            number,
            created_at,
            Verdict(verdict) if verdict else None,
            SignOffState(sign_off),
        )
        first_day = start.astimezone(ZoneInfo(zone)).date() if start else date.min
        found[owner].append(
            PlacedRun(run_id, owner, first_day, day, start, end, *facts, asks is not False, bool(purged))
        )
    return found


def standing_for(month: date, runs: Iterable[PlacedRun]) -> list[PlacedRun]:
    """The month's runs under agreed terms that no later one has replaced. With none, its newest trial."""
    own = [run for run in runs if run.month == month]
    standing: list[PlacedRun] = []
    for run in sorted((run for run in own if not run.trial), key=lambda run: (run.version, run.created_at)):
        standing = [*(each for each in standing if not run.replaces(each)), run]
    return standing or own[-1:]


def days_not_run(version: VersionRow, month: date, runs: Sequence[PlacedRun], today: date) -> list[date]:
    """The days of the month's ended periods, from the first that any run covers, that lie in no run's window."""
    period = version.terms.get("window", {}).get("period")
    finished = [run for run in runs if run.verdict and not run.trial]
    end = max((each for each in last_days(period, month) if each < today), default=None)
    if not (period and finished and end):
        return []
    first = max(month, min(run.first_day for run in finished))
    near = [run for run in finished if run.day >= first and run.first_day <= end]
    days = (first + at * _DAY for at in range((end - first).days + 1))
    return [day for day in days if not any(run.first_day <= day <= run.day for run in near)]


def owed(version: VersionRow, month: date, runs: Sequence[PlacedRun]) -> Iterator[Owed]:
    """The month's periods that are not done, under a version with `due`.

    None is owed that was due before the reconciliation was made, unless its runs reach back that far.
    """
    if not (version.agreed_at and version.terms.get("due")):
        return
    due, period = Due.parse(version.terms["due"]), version.terms.get("window", {}).get("period")
    made = version.reconciliation.created_at.astimezone(zone_of(version)).date()
    first = min((run.day for run in runs if not run.trial), default=date.max)
    standing = [run for run in standing_for(month, runs) if not run.trial]
    is_whole = period in _OF_SEVERAL_DAYS or not days_not_run(version, month, runs, date.max)
    for last_day in last_days(period, month):
        own = [run for run in standing if period not in _OF_SEVERAL_DAYS or run.day == last_day]
        is_done = own and is_whole and all(run.is_done for run in own)
        if (due.day(last_day) >= made or first <= last_day) and not is_done:
            yield Owed(last_day, due.day(last_day), bool(own) and is_whole)


def months_to(last: date, count: int) -> list[date]:
    return [*months_to(month_before(last), count - 1), last] if count else []


def zone_of(version: VersionRow) -> ZoneInfo:
    return ZoneInfo(version.terms.get("timezone", "UTC"))


@lru_cache(maxsize=10_000)
def _middle_day(home: Home, run_id: str) -> date | None:
    with home.read() as db, suppress(StoreError):  # its own page says what is wrong
        matching = result_of(home, db.get_one(RunRow, run_id), rows=False).matching
        return matching.middle_days[1] if matching and matching.middle_days else None
    return None
