"""What waits for one person."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import aliased, selectinload

from recon_core.result import Verdict
from recon_core.store import Home, StoreError
from recon_core.store.tables import EndedFindingRow, NoteRow, ReconciliationRow, RunRow, ScheduleRow, VersionRow
from recon_core.workflow import decisions
from recon_core.workflow.access import Visit, find_version, reading
from recon_core.workflow.approvals import approvals_of
from recon_core.workflow.notes import SETTLING
from recon_core.workflow.notices.channels import failing_notices
from recon_core.workflow.outcome import sign_off_of, signatures_of
from recon_core.workflow.run_conditions import AGREED_VERSIONS, OF_AGREED_VERSION, ORIGIN, SELECTION, same_rows
from recon_core.workflow.settings import policies_in
from recon_core.workflow.signing import policy_on_signing
from recon_core.workflow.stored import evidence_of
from recon_core.workflow.summaries import newest_runs, summary_view
from recon_core.workflow.views.agreements import Action
from recon_core.workflow.views.people import Policies, User
from recon_core.workflow.views.results import About
from recon_core.workflow.views.runs import RunState, RunSummary, SignOffState, Task


def waiting_for(me: User) -> tuple[Task, ...]:
    """Versions to approve or correct, runs to sign, failed schedules and assigned findings: all, the newest first."""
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
    email = visit.person.email
    mine = select(VersionRow.id).where((VersionRow.source_owner == email) | (VersionRow.target_owner == email))
    # Only the last run of a window and its parameters is asked for.
    last_of_window = (
        select(func.max(RunRow.created_at))
        .where(RunRow.state == RunState.FINISHED, RunRow.version_id.in_(AGREED_VERSIONS))
        .group_by(RunRow.reconciliation_id, RunRow.window_start, RunRow.window_end, SELECTION)
        .correlate(None)
    )
    unsigned = newest_runs(
        RunRow.reconciliation_id.in_(visible),
        RunRow.state == RunState.FINISHED,
        RunRow.sign_off.in_([SignOffState.UNSIGNED, SignOffState.PARTLY]),
        RunRow.version_id.in_(mine),
        OF_AGREED_VERSION,
        RunRow.created_at.in_(last_of_window),
    )
    no_policy = policies_in(visit.db) == Policies()
    for run in visit.db.scalars(unsigned).all():
        untouched = run.sign_off == SignOffState.UNSIGNED
        if run.purged_at or (untouched and not run.request.get("ask_owners", True)):
            continue
        if (untouched and no_policy) or _may_sign(visit, run):
            each = summary_view(run)
            text = f"Sign or decline the run {_which(each)} ({each.verdict})"
            yield Task("sign", each.reconciliation_id, each.name, text, each.created_at, each.version, run.id)


def _may_sign(visit: Visit, run: RunRow) -> bool:
    sign_off = sign_off_of(visit.db, run, signatures_of(visit.db, run))
    waiting = set(visit.sides(run.version)) - {signature.side for signature in sign_off.signatures}
    return bool(waiting) and not policy_on_signing(visit, run, sign_off)


def _which(run: RunSummary) -> str:
    return f"{'for the window from' if run.window_start else 'of'} {run.day}"


def _failures(visit: Visit, visible: Sequence[str]) -> Iterator[Task]:
    """A period whose scheduled run failed stays unchecked until it is run again, however well later ones go."""
    mine = select(ScheduleRow.reconciliation_id).filter_by(person_id=visit.person.id)
    assigned = select(VersionRow.id).where(VersionRow.terms["assignee"].as_string() == visit.person.email)
    failed = newest_runs(
        RunRow.reconciliation_id.in_(visible),
        RunRow.state == RunState.FAILED,
        ORIGIN.is_not(None),
        RunRow.reconciliation_id.in_(mine) | RunRow.version_id.in_(assigned),
        ~_run_again(),
    )
    for run in visit.db.scalars(failed).all():
        each = summary_view(run)
        text = f"The scheduled run {_which(each)} failed"
        yield Task("failed", each.reconciliation_id, each.name, text, each.created_at, each.version, run.id)


def _run_again(verdict: Verdict | None = None) -> ColumnElement[bool]:
    """The condition on runs whose window was run again under agreed terms, if need be to this verdict."""
    later = aliased(RunRow)
    again = select(later.id).where(
        same_rows(later, RunRow),
        later.created_at > RunRow.created_at,
        later.verdict == verdict if verdict else later.state != RunState.CANCELLED,
        later.version_id.in_(AGREED_VERSIONS),
    )
    return again.exists()


def assigned_findings(visit: Visit, visible: Sequence[str]) -> Iterator[Task]:
    """An assignment stands until the finding is dealt with again, a later run takes it over, or it is resolved."""
    newer = aliased(NoteRow)
    dealt_with = select(newer.id).where(
        newer.run_id == NoteRow.run_id,
        newer.about == About.FINDING,
        newer.subject == NoteRow.subject,
        newer.action.in_(SETTLING),
        newer.id > NoteRow.id,
    )
    ended = select(EndedFindingRow.run_id).where(
        EndedFindingRow.run_id == NoteRow.run_id,
        EndedFindingRow.finding == NoteRow.subject,
        EndedFindingRow.at > NoteRow.at,
    )
    assigned = (
        select(NoteRow, RunRow)
        .join(RunRow, RunRow.id == NoteRow.run_id)
        .where(NoteRow.assignee_id == visit.person.id, RunRow.reconciliation_id.in_(visible))
        .where(~ended.exists(), ~dealt_with.exists(), ~_run_again(Verdict.RECONCILED))
        .options(selectinload(RunRow.version))
    )
    for note, run in visit.db.execute(assigned).all():
        each = summary_view(run)
        text = f"Look into: {_title(visit.home, run, note.subject)}, in the run {_which(each)}"
        yield Task("finding", each.reconciliation_id, each.name, text, note.at, each.version, run.id, note.subject)


def _title(home: Home, run: RunRow, finding: str | None) -> str:
    try:
        return _titles(home, run.id, tuple(evidence_of(run).items()))[finding or ""]
    except StoreError:
        # One run with damaged evidence must not take the whole list with it. Its own page says what is wrong.
        return "A finding"


@lru_cache(maxsize=10_000)
def _titles(home: Home, run_id: str, evidence: tuple[tuple[str, str], ...]) -> dict[str, str]:
    return {finding.id: finding.title for finding in home.files.result(run_id, dict(evidence)).findings}
