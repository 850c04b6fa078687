"""Setting, pausing and listing schedules, and running past periods."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from itertools import islice

from sqlalchemy import select

from recon_core.agreement.window import instant
from recon_core.engine import filling
from recon_core.errors import ReconError
from recon_core.store.tables import ReconciliationRow, RunRow, ScheduleRow, now
from recon_core.workflow import queue, sides
from recon_core.workflow.access import Visit, find_version, person_view, reading, writing
from recon_core.workflow.entries import typed
from recon_core.workflow.errors import Refused
from recon_core.workflow.run_conditions import ORIGIN
from recon_core.workflow.runs import add_run
from recon_core.workflow.schedules import ticks
from recon_core.workflow.schedules.starting import obstacle, overdue_since, request_for
from recon_core.workflow.summaries import newest_runs, summary_view
from recon_core.workflow.versions import agreement_of
from recon_core.workflow.views.people import User
from recon_core.workflow.views.runs import Origin, RunState, RunSummary
from recon_core.workflow.views.schedules import Schedule, Scheduling

MOST_BACKFILLED = 400  # periods at a time
_MOST_TICKS = 600_000  # a year's minutes and more
_EARLIEST = date(1970, 1, 2)


def list_schedules(me: User) -> tuple[Scheduling, ...]:
    """Every reconciliation that the person may see and that is not archived, by name."""
    queue.fail_abandoned(me.home)
    with reading(me) as visit:
        return tuple(_view(visit, row) for row in visit.reconciliations())


def coming_ticks(cron: str, timezone: str, count: int = 3) -> tuple[datetime, ...]:
    """When such a schedule would run next. Raises `Refused` if it is not valid."""
    return tuple(islice(ticks.after(ticks.checked(cron, timezone), timezone, now()), count))


def set_schedule(
    me: User,
    reconciliation_id: str,
    cron: str,
    timezone: str,
    *,
    parameters: Mapping[str, str] | None = None,
    ask_owners: bool = True,
) -> Scheduling:
    """Run the newest agreed version at each tick of `cron` from now on. With `ask_owners`, each run wants signing.

    A schedule that is paused stays so.
    """
    with writing(me) as visit:
        row = _schedulable(visit, reconciliation_id)
        cron = ticks.checked(cron, timezone)
        values = {name: typed(value, f"value of `{name}`") for name, value in (parameters or {}).items() if value}
        old = visit.db.get(ScheduleRow, row.id)
        schedule, paused = old or ScheduleRow(reconciliation=row), old is not None and old.next_at is None
        # A tick that has come keeps its run, whatever else is changed.
        if not paused and (schedule.cron, schedule.timezone) != (cron, timezone):
            due = schedule.next_at if schedule.next_at and schedule.next_at <= now() else None
            schedule.next_at = due or next(ticks.after(cron, timezone, now()))
        schedule.cron, schedule.timezone, schedule.parameters, schedule.ask_owners = cron, timezone, values, ask_owners
        schedule.person, schedule.set_at, schedule.skipped = visit.person, now(), None
        visit.db.add(schedule)
        version = find_version(visit.db, row)
        request_for(visit.db, schedule, None)
        filling.parameters(agreement_of(version), values)
        sides.check_run(visit, version, {})
        visit.record("schedule.set", row.id, cron=cron, timezone=timezone, parameters=values, ask_owners=ask_owners)
        return _view(visit, row)


def pause_schedule(me: User, reconciliation_id: str, paused: bool = True) -> None:
    """Ticks that pass during a pause are not caught up."""
    with writing(me) as visit:
        schedule = _existing(visit, reconciliation_id)
        if paused != (schedule.next_at is None):
            schedule.next_at = None if paused else next(ticks.after(schedule.cron, schedule.timezone, now()), None)
            visit.record("schedule.paused" if paused else "schedule.resumed", schedule.reconciliation_id)


def remove_schedule(me: User, reconciliation_id: str) -> None:
    with writing(me) as visit:
        schedule = _existing(visit, reconciliation_id)
        visit.record("schedule.removed", schedule.reconciliation_id)
        visit.db.delete(schedule)


def backfill(me: User, reconciliation_id: str, first: date, last: date) -> tuple[RunSummary, ...]:
    """Queue the runs that the schedule would have started from day `first` to day `last`, the oldest first.

    A period that has a run under the version in force is left out, unless that run failed or was cancelled.
    """
    with writing(me) as visit:
        schedule = _existing(visit, reconciliation_id)
        db, zone, version = visit.db, schedule.timezone, find_version(visit.db, schedule.reconciliation)
        if reason := _backfill_obstacle(visit, schedule.reconciliation):
            raise Refused(reason)
        if not _EARLIEST <= first <= last <= instant(now(), zone).date():
            raise Refused("Choose a first and a last day, in that order, and neither in the future.")
        start, end = instant(first, zone) - timedelta(seconds=1), instant(last + timedelta(days=1), zone)
        come = list(
            islice(ticks.between(schedule.cron, zone, start, min(end - timedelta(seconds=1), now())), _MOST_TICKS)
        )
        periods = ticks.by_window(agreement_of(version), come)
        if len(periods) > MOST_BACKFILLED or len(come) == _MOST_TICKS:
            raise Refused(f"At most {MOST_BACKFILLED} periods can be run at a time. Choose fewer days.")
        if not periods:
            raise Refused("The schedule would not have run on any of those days. Choose others.")
        sides.check_run(visit, version, {})
        kept = select(RunRow.window_start, RunRow.window_end).filter_by(version_id=version.id)
        have = {tuple(row) for row in db.execute(kept.where(RunRow.state.in_([*queue.ACTIVE, RunState.FINISHED])))}
        schedule.skipped = None
        requests = (request_for(db, schedule, at) for each, at in periods.items() if (each.start, each.end) not in have)
        return tuple(
            summary_view(
                add_run(db, visit.person, version, {}, each, RunState.QUEUED, Origin.BACKFILL, schedule.ask_owners)
            )
            for each in requests
        )


def _schedulable(visit: Visit, reconciliation_id: str) -> ReconciliationRow:
    row = visit.reconciliation(reconciliation_id)
    visit.need_steward("change a schedule")
    return row


def _existing(visit: Visit, reconciliation_id: str) -> ScheduleRow:
    schedule = visit.db.get(ScheduleRow, _schedulable(visit, reconciliation_id).id)
    if schedule is None:
        raise Refused("This reconciliation has no schedule. Set one first.")
    return schedule


def _backfill_obstacle(visit: Visit, row: ReconciliationRow) -> str | None:
    if not ticks.rolls(agreement_of(find_version(visit.db, row))):
        return "Its window does not roll, so every run reads the same dates and there are no past periods to run."
    return obstacle(visit.db, row)


def _view(visit: Visit, row: ReconciliationRow) -> Scheduling:
    db, agreement = visit.db, agreement_of(find_version(visit.db, row))
    schedule = db.get(ScheduleRow, row.id)
    own = newest_runs(RunRow.reconciliation_id == row.id, ORIGIN.in_([Origin.SCHEDULE]))
    last = db.scalar(own.limit(1)) if schedule else None
    return Scheduling(
        id=row.id,
        name=row.name,
        timezone=agreement.timezone,
        parameters=dict(agreement.parameters),
        cannot_schedule=obstacle(db, row),
        cannot_backfill=_backfill_obstacle(visit, row),
        schedule=_schedule_view(visit, schedule) if schedule else None,
        last_run=summary_view(last) if last else None,
    )


def _schedule_view(visit: Visit, schedule: ScheduleRow) -> Schedule:
    trouble = schedule.skipped
    try:
        request_for(visit.db, schedule, None)
        sides.check_run(visit, find_version(visit.db, schedule.reconciliation), {})
    except ReconError as problem:
        trouble = f"Its next run would fail. {problem}"
    return Schedule(
        cron=schedule.cron,
        timezone=schedule.timezone,
        words=ticks.in_words(schedule.cron, schedule.timezone),
        parameters=dict(schedule.parameters),
        ask_owners=schedule.ask_owners,
        next_at=schedule.next_at,
        overdue_since=overdue_since(visit.db, schedule),
        trouble=trouble,
        set_by=person_view(schedule.person),
        set_at=schedule.set_at,
    )
