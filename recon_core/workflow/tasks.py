"""What waits for one person."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from sqlalchemy import select
from sqlalchemy.orm import selectinload

from recon_core.result import Verdict
from recon_core.store import Home, StoreError
from recon_core.store.tables import NoteRow, ReconciliationRow, RunRow, ScheduleRow, VersionRow
from recon_core.workflow import decisions
from recon_core.workflow.access import Visit, find_version, reading
from recon_core.workflow.approvals import approvals_of
from recon_core.workflow.notices.channels import failing_notices
from recon_core.workflow.outcome import sign_off_of, signatures_of
from recon_core.workflow.run_conditions import (
    FINISHED,
    OF_AGREED_VERSION,
    failed_tick,
    open_assignment,
    was_run_again,
)
from recon_core.workflow.settings import policies_in
from recon_core.workflow.signing import policy_on_signing
from recon_core.workflow.stored import evidence_of
from recon_core.workflow.summaries import newest_runs, summary_view
from recon_core.workflow.views.agreements import Action
from recon_core.workflow.views.people import Policies, User
from recon_core.workflow.views.runs import RunSummary, SignOffState, Task, TaskKind

MOST_TO_SIGN = 30  # runs of one reconciliation that are listed at a time
_ASKS_OWNERS = RunRow.request["ask_owners"].as_boolean().is_not(False)


def waiting_for(me: User) -> tuple[Task, ...]:
    """Versions to approve or correct, runs to sign, failed schedules and assigned findings, the newest first."""
    with reading(me) as visit:
        visible = visit.reconciliations()
        ids = [row.id for row in visible]
        tasks = [
            *_versions(visit, visible),
            *_runs_to_sign(visit, ids),
            *_failures(visit, ids),
            *assigned_findings(visit, ids),
        ]
        return tuple(sorted(tasks, key=lambda task: task.since, reverse=True))


def undelivered_notices(me: User) -> int:
    """How many notices are failing. It is 0 for all but admins, who alone can mend them."""
    with reading(me) as visit:
        return failing_notices(visit.db) if visit.is_admin else 0


def _versions(visit: Visit, visible: Sequence[ReconciliationRow]) -> Iterator[Task]:
    for row in visible:
        if row.proposed is None:
            continue
        version = find_version(visit.db, row, row.proposed)
        last = decisions.standing(approvals_of(visit.db, version))
        rejection = next((last[side] for side in decisions.sides_that(last, Action.REJECTED)), None)
        if rejection and version.author_id == visit.person.id:
            text = f"{rejection.by.name} rejected version {version.number}: {rejection.comment}"
            yield Task("rejected", row.id, row.name, text, rejection.at, version.number)
        elif not rejection and any(last[side] is None for side in visit.sides(version)):
            text = f"Approve or reject version {version.number}"
            yield Task("approve", row.id, row.name, text, version.created_at, version.number)


def _runs_to_sign(visit: Visit, visible: Sequence[str]) -> Iterator[Task]:
    email, no_policy = visit.person.email, policies_in(visit.db) == Policies()
    owned = (VersionRow.source_owner == email) | (VersionRow.target_owner == email)
    mine = select(VersionRow.reconciliation_id).where(owned, VersionRow.reconciliation_id.in_(visible))
    waiting = (
        FINISHED,
        OF_AGREED_VERSION,
        RunRow.version_id.not_in(select(VersionRow.id).where(owned.is_not(True))),
        RunRow.purged_at.is_(None),
        (RunRow.sign_off == SignOffState.PARTLY) | ((RunRow.sign_off == SignOffState.UNSIGNED) & _ASKS_OWNERS),
        ~was_run_again(list(Verdict)),
    )
    for reconciliation_id in visit.db.scalars(mine.distinct()).all():
        query = newest_runs(RunRow.reconciliation_id == reconciliation_id, *waiting)
        with visit.db.scalars(query.execution_options(yield_per=MOST_TO_SIGN + 1)) as runs:
            found = (r for r in runs if (no_policy and r.sign_off == SignOffState.UNSIGNED) or _may_sign(visit, r))
            newest = [summary_view(run) for run in islice(found, MOST_TO_SIGN + 1)]
        for place, each in enumerate(newest[:MOST_TO_SIGN], start=1):
            more = ", and earlier runs that are not listed" if place == MOST_TO_SIGN < len(newest) else ""
            yield _about(each, "sign", f"Sign or decline the run {_which(each)} ({each.verdict}){more}")


def _may_sign(visit: Visit, run: RunRow) -> bool:
    sign_off = sign_off_of(visit.db, run, signatures_of(visit.db, run))
    waiting = set(visit.sides(run.version)) - {signature.side for signature in sign_off.signatures}
    return bool(waiting) and not policy_on_signing(visit, run, sign_off)


def _about(run: RunSummary, kind: TaskKind, text: str) -> Task:
    return Task(kind, run.reconciliation_id, run.name, text, run.created_at, run.version, run.id)


def _which(run: RunSummary) -> str:
    return f"{'for the window from' if run.window_start else 'of'} {run.day}"


def _failures(visit: Visit, visible: Sequence[str]) -> Iterator[Task]:
    mine = select(ScheduleRow.reconciliation_id).filter_by(person_id=visit.person.id)
    assigned = select(VersionRow.id).where(VersionRow.terms["assignee"].as_string() == visit.person.email)
    minded = RunRow.reconciliation_id.in_(mine) | RunRow.version_id.in_(assigned)
    # Neither sorted nor narrowed to the visible here, so that the store starts from the few runs that failed.
    for run in visit.db.scalars(select(RunRow).where(failed_tick(), minded)).all():
        if run.reconciliation_id in visible:
            each = summary_view(run)
            yield _about(each, "failed", f"The scheduled run {_which(each)} failed")


def assigned_findings(visit: Visit, visible: Sequence[str]) -> Iterator[Task]:
    assigned = (
        select(NoteRow, RunRow)
        .join(RunRow, RunRow.id == NoteRow.run_id)
        .where(NoteRow.assignee_id == visit.person.id, RunRow.reconciliation_id.in_(visible), open_assignment())
        .options(selectinload(RunRow.version))
    )
    for note, run in visit.db.execute(assigned).all():
        each = summary_view(run)
        text = f"Look into: {_title(visit.home, run, note.subject)}, in the run {_which(each)}"
        yield replace(_about(each, "finding", text), since=note.at, finding=note.subject)


def _title(home: Home, run: RunRow, finding: str | None) -> str:
    try:
        return _titles(home, run.id, tuple(evidence_of(run).items()))[finding or ""]
    except StoreError:
        # One run with damaged evidence must not take the whole list with it. Its own page says what is wrong.
        return "A finding"


@lru_cache(maxsize=10_000)
def _titles(home: Home, run_id: str, evidence: tuple[tuple[str, str], ...]) -> dict[str, str]:
    return {finding.id: finding.title for finding in home.files.result(run_id, dict(evidence), rows=False).findings}
