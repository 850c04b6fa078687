"""Starts the runs of ticks that have come. A run is queued in the write that moves its schedule on, so only once."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES
from recon_core.errors import ReconError
from recon_core.report.wording import listed, moment, names
from recon_core.result.numbers import counted
from recon_core.store import Home, trail
from recon_core.store.tables import ReconciliationRow, RunRow, ScheduleRow, now
from recon_core.workflow import archive, queue
from recon_core.workflow.access import find_version
from recon_core.workflow.errors import Refused
from recon_core.workflow.run_conditions import ORIGIN
from recon_core.workflow.runs import RunRequest, add_run, add_unstartable_run
from recon_core.workflow.schedules import ticks
from recon_core.workflow.versions import agreement_of
from recon_core.workflow.views.runs import Origin, RunState

MOST_CAUGHT_UP = 31  # periods; each may cost a warehouse query, so more are for a person to ask for
UNNOTICED = timedelta(minutes=5)  # after this a tick with no run is overdue
UNSTARTED = timedelta(hours=1)  # and after this, one whose run is still in the queue


def start_due(home: Home, at: datetime | None = None) -> list[str]:
    """Queue a run for each tick up to `at`, which is now by default. Returns the runs."""
    at = at or now()
    due = select(ScheduleRow).where(ScheduleRow.next_at <= at).order_by(ScheduleRow.next_at)
    with home.read() as db:
        if db.scalar(due.limit(1)) is None:
            return []
    with home.write() as db:
        return [run_id for schedule in db.scalars(due).all() for run_id in _start(db, schedule, at)]


def obstacle(db: Session, reconciliation: ReconciliationRow) -> str | None:
    """Why it cannot run with nobody there."""
    if reason := archive.obstacle(reconciliation):
        return reason
    agreement = agreement_of(find_version(db, reconciliation))
    if files := [agreement.label(side) for side in SIDES if agreement.side(side).file]:
        return (
            f"Someone has to supply a file for {listed(files)} for each run. Read both sides through connections "
            "to schedule it, or call `recon run` from the job that makes the files."
        )
    if agreement.window and agreement.window.period == "chosen":
        return "Its period is chosen for each run. Agree a rolling one, such as the previous day, to schedule it."
    if not reconciliation.agreed:
        return "A schedule runs only agreed terms. Have both owners approve a version first."
    return None


def request_for(db: Session, schedule: ScheduleRow, tick: datetime | None) -> RunRequest:
    """Raises `Refused` if the terms in force cannot run by this schedule."""
    if reason := obstacle(db, schedule.reconciliation):
        raise Refused(reason)
    wanted = agreement_of(find_version(db, schedule.reconciliation)).parameters
    values: Mapping[str, str] = schedule.parameters
    if missing := [name for name in wanted if name not in values]:
        raise Refused(f"The schedule has no value for {names(missing)}. Store one with it under Schedules.")
    return RunRequest(as_of=tick, parameters={name: values[name] for name in wanted})


def overdue_since(db: Session, schedule: ScheduleRow | None) -> datetime | None:
    if schedule is None or schedule.reconciliation.archived_at:
        return None
    waiting = db.scalar(
        select(func.min(RunRow.created_at))
        .filter_by(reconciliation_id=schedule.reconciliation_id, state=RunState.QUEUED)
        .where(ORIGIN.is_not(None), RunRow.preparer_id.is_(None), RunRow.created_at < now() - UNSTARTED)
    )
    missed = schedule.next_at if schedule.next_at and schedule.next_at < now() - UNNOTICED else None
    return waiting or missed


def _start(db: Session, schedule: ScheduleRow, at: datetime) -> list[str]:
    version, zone, first = find_version(db, schedule.reconciliation), schedule.timezone, schedule.next_at or at
    come = [first, *ticks.between(schedule.cron, zone, first, at)]
    periods = list(ticks.by_window(agreement_of(version), come).values())
    schedule.next_at = next(ticks.after(schedule.cron, zone, at), None)
    if schedule.reconciliation.archived_at:
        return []  # and with the schedule moved on, bringing it back catches nothing up
    if skipped := periods[:-MOST_CAUGHT_UP]:
        schedule.skipped = (
            f"{counted(len(skipped), 'period')} were not caught up: those due from {moment(skipped[0], zone)} "
            f"to {moment(skipped[-1], zone)}. Run them as past periods."
        )
        trail.append(db, None, "schedule.skipped", schedule.reconciliation_id, first=skipped[0], last=skipped[-1])
    runs = []
    for tick in periods[-MOST_CAUGHT_UP:]:
        try:
            request = request_for(db, schedule, tick)
            run = add_run(db, None, version, {}, request, RunState.QUEUED, Origin.SCHEDULE, schedule.ask_owners)
        except ReconError as problem:
            run = add_unstartable_run(db, version, tick)
            queue.end(db, run, RunState.FAILED, f"The schedule could not start this run. {problem}")
        runs.append(run.id)
    return runs
