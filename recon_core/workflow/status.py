"""What the Overview shows: each reconciliation's latest state, and what waits for one person."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby, islice

from sqlalchemy import select
from sqlalchemy.orm import selectinload

from recon_core.agreement import SIDES
from recon_core.result import Both
from recon_core.store import Home, StoreError
from recon_core.store.tables import DECLINED, ReconciliationRow, RunRow, ScheduleRow, VersionRow
from recon_core.text import counted, listed
from recon_core.workflow.agreements.approvals import approvals_of, version_state
from recon_core.workflow.base import decisions
from recon_core.workflow.base.access import UserTransaction, find_version, read_as
from recon_core.workflow.base.current_run import FAILED_TICK, REPLACED, current_run
from recon_core.workflow.base.notes import OPEN_DIFFERENCES, OPEN_FINDINGS, findings_of
from recon_core.workflow.base.settings import policies_in
from recon_core.workflow.base.stored_runs import evidence_of, newest_runs, summary_view
from recon_core.workflow.base.waiting import AWAITS_SIGN_OFF, open_declines, responsible_people, sides_to_sign
from recon_core.workflow.notices.channels import failing_notices
from recon_core.workflow.review.outcome import sign_off_of, signatures_of
from recon_core.workflow.review.signing import policy_on_signing
from recon_core.workflow.runs import queue
from recon_core.workflow.schedules.starting import overdue_since
from recon_core.workflow.versions.saving import agreement_of
from recon_core.workflow.views.admin import Policies, User
from recon_core.workflow.views.agreements import Action
from recon_core.workflow.views.results import ReplyAction
from recon_core.workflow.views.runs import NOT_ARRIVED, SAME_FILE, RunSummary, SignOffState, Standing, Task, TaskKind

MOST_TO_SIGN = 30  # runs of one reconciliation that are listed at a time


def overview(me: User, *, archived: bool = False) -> tuple[Standing, ...]:
    """Every reconciliation that the person may see, by name. With `archived`, the archived ones too."""
    queue.fail_abandoned(me.home)
    with read_as(me) as tx:
        return tuple(standing_of(tx, row) for row in tx.reconciliations(archived=archived))


def waiting_for(me: User) -> tuple[Task, ...]:
    """Versions to approve or correct, runs to sign, declined and failed runs, and assigned findings, newest first."""
    with read_as(me) as tx:
        visible = tx.reconciliations()
        ids = [row.id for row in visible]
        tasks = [
            *_versions(tx, visible),
            *_runs_to_sign(tx, ids),
            *_declined(tx, ids),
            *_failures(tx, ids),
            *assigned_findings(tx, ids),
        ]
        return tuple(sorted(tasks, key=lambda task: task.since, reverse=True))


def undelivered_notices(me: User) -> int:
    """How many notices are failing. It is 0 for all but admins, who alone can mend them."""
    with read_as(me) as tx:
        return failing_notices(tx.db) if tx.is_admin else 0


def standing_of(tx: UserTransaction, row: ReconciliationRow) -> Standing:
    db, version = tx.db, find_version(tx.db, row, row.proposed or row.latest)
    agreement = agreement_of(find_version(db, row))
    newest = newest_runs(RunRow.reconciliation_id == row.id, ~REPLACED).limit(1)
    last, schedule = current_run(db, row.id) or db.scalar(newest), db.get(ScheduleRow, row.id)
    return Standing(
        id=row.id,
        name=row.name,
        labels=Both(*map(agreement.label, SIDES)),
        version=version.number,
        version_state=version_state(db, version),
        agreed_version=row.agreed,
        last_run=summary_view(last) if last else None,
        next_at=schedule.next_at if schedule else None,
        overdue_since=overdue_since(db, schedule),
    )


def assigned_findings(tx: UserTransaction, visible: Sequence[str]) -> Iterator[Task]:
    held = OPEN_FINDINGS.c
    assigned = (
        select(RunRow, held.finding, held.at, held.action)
        .join(OPEN_FINDINGS, held.run_id == RunRow.id)
        .where(held.assignee_id == tx.person.id)
        .options(selectinload(RunRow.version))
    )
    for run, finding, since, action in tx.db.execute(assigned).all():
        if run.reconciliation_id in visible:
            each, what = summary_view(run), "Read the answer to" if action == ReplyAction.ANSWERED else "Look into"
            text = f"{what}: {_title(tx.home, run, finding)}, in the run {_which(each)}"
            yield replace(_about(each, "finding", text), since=since, finding=finding)
    yield from _assigned_differences(tx, visible)


def _assigned_differences(tx: UserTransaction, visible: Sequence[str]) -> Iterator[Task]:
    """One task for the single differences that a person has in each finding."""
    held = OPEN_DIFFERENCES.c
    mine = select(held.run_id, held.action == ReplyAction.ANSWERED, held.finding, held.at)
    entries = sorted(tx.db.execute(mine.where(held.assignee_id == tx.person.id)).all())
    for (run_id, answered), group in groupby(entries, lambda entry: entry[:2]):
        run, given = tx.db.get_one(RunRow, run_id), {subject: at for *_, subject, at in group}
        for finding, numbers in findings_of(tx.db, run, given).items() if run.reconciliation_id in visible else ():
            each, what = summary_view(run), "Read the answer to" if answered else "Look into"
            text = (
                f"{what} {counted(len(numbers), 'row')} of: {_title(tx.home, run, finding)}, in the run {_which(each)}"
            )
            task = _about(each, "finding", text)
            yield replace(task, since=max(given.values()), finding=finding, differences=tuple(numbers))


def _versions(tx: UserTransaction, visible: Sequence[ReconciliationRow]) -> Iterator[Task]:
    for row in visible:
        if row.proposed is None:
            continue
        version = find_version(tx.db, row, row.proposed)
        last = decisions.last_decisions(approvals_of(tx.db, version))
        rejection = next((last[side] for side in decisions.sides_that(last, Action.REJECTED)), None)
        if rejection and version.author_id == tx.person.id:
            text = f"{rejection.by.name} rejected version {version.number}: {rejection.comment}"
            yield Task("rejected", row.id, row.name, text, rejection.at, version.number)
        elif not rejection and any(last[side] is None for side in tx.sides(version)):
            text = f"Approve or reject version {version.number}"
            yield Task("approve", row.id, row.name, text, version.created_at, version.number)


def _runs_to_sign(tx: UserTransaction, visible: Sequence[str]) -> Iterator[Task]:
    email, no_policy = tx.person.email, policies_in(tx.db) == Policies()
    owned = (VersionRow.source_owner == email) | (VersionRow.target_owner == email)
    mine = select(VersionRow.reconciliation_id).where(owned, VersionRow.reconciliation_id.in_(visible))
    waiting = (RunRow.version_id.not_in(select(VersionRow.id).where(owned.is_not(True))), *AWAITS_SIGN_OFF)
    for reconciliation_id in tx.db.scalars(mine.distinct()).all():
        query = newest_runs(RunRow.reconciliation_id == reconciliation_id, *waiting)
        with tx.db.scalars(query.execution_options(yield_per=MOST_TO_SIGN + 1)) as runs:
            found = (r for r in runs if (no_policy and r.sign_off == SignOffState.UNSIGNED) or _may_sign(tx, r))
            newest = [summary_view(run) for run in islice(found, MOST_TO_SIGN + 1)]
        for place, each in enumerate(newest[:MOST_TO_SIGN], start=1):
            more = ", and earlier runs that are not listed" if place == MOST_TO_SIGN < len(newest) else ""
            again = ", whose review has changed since it was declined" if each.sign_off == SignOffState.DECLINED else ""
            yield _about(each, "sign", f"Sign or decline the run {_which(each)} ({each.verdict}){again}{more}")


def _may_sign(tx: UserTransaction, run: RunRow) -> bool:
    sign_off = sign_off_of(tx.db, run, signatures_of(tx.db, run))
    waiting = set(tx.sides(run.version)) & set(sides_to_sign(tx.db, run, sign_off))
    return bool(waiting) and not policy_on_signing(tx, run, sign_off)


def _declined(tx: UserTransaction, visible: Sequence[str]) -> Iterator[Task]:
    db = tx.db
    # Neither sorted nor narrowed to the visible here, so that the store starts from the few that were declined.
    for run in db.scalars(select(RunRow).where(DECLINED, *AWAITS_SIGN_OFF)).all():
        if run.reconciliation_id not in visible or tx.person not in responsible_people(db, run):
            continue
        if declines := open_declines(db, run, sign_off_of(db, run, signatures_of(db, run))):
            each, last = summary_view(run), max(declines, key=lambda decline: decline.at)
            who = listed(dict.fromkeys(decline.by.name for decline in declines))
            text = f"{who} declined the run {_which(each)}: {last.comment}"
            yield replace(_about(each, "declined", text), since=last.at)


def _about(run: RunSummary, kind: TaskKind, text: str) -> Task:
    return Task(kind, run.reconciliation_id, run.name, text, run.created_at, run.version, run.id)


def _which(run: RunSummary) -> str:
    day = f"{'for the window from' if run.window_start else 'of'} {run.day}"
    return f"{day} with {run.parameters_text}" if run.parameters else day


def _failures(tx: UserTransaction, visible: Sequence[str]) -> Iterator[Task]:
    mine = select(ScheduleRow.reconciliation_id).filter_by(person_id=tx.person.id)
    assigned = select(VersionRow.id).where(VersionRow.terms["assignee"].as_string() == tx.person.email)
    responsible = RunRow.reconciliation_id.in_(mine) | RunRow.version_id.in_(assigned)
    # Neither sorted nor narrowed to the visible here, so that the store starts from the few runs that failed.
    for run in tx.db.scalars(select(RunRow).where(FAILED_TICK, responsible)).all():
        if run.reconciliation_id in visible:
            each = summary_view(run)
            ends = {NOT_ARRIVED: "did not get its file", SAME_FILE: "found the same file as last time"}
            end = ends.get(each.error_code or "", "failed")
            yield _about(each, "failed", f"The scheduled run {_which(each)} {end}")


def _title(home: Home, run: RunRow, finding: str) -> str:
    try:
        return _titles(home, run.id, tuple(evidence_of(run).items()))[finding]
    except StoreError:
        # One run with damaged evidence must not take the whole list with it. Its own page says what is wrong.
        return "A finding"


@lru_cache(maxsize=10_000)
def _titles(home: Home, run_id: str, evidence: tuple[tuple[str, str], ...]) -> dict[str, str]:
    return {finding.id: finding.title for finding in home.files.result(run_id, dict(evidence), rows=False).findings}
