"""Each reconciliation's latest state, and what waits for one person."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from sqlalchemy import func, select
from sqlalchemy.orm import aliased

from recon_core.agreement import SIDES
from recon_core.result import Both, Verdict
from recon_core.store import StoreError
from recon_core.store.tables import NoteRow, ReconciliationRow, RunRow, VersionRow
from recon_core.workflow import decisions, queue
from recon_core.workflow.access import Visit, find_version, reading, visible_to
from recon_core.workflow.approvals import approvals_of, version_state
from recon_core.workflow.outcome import SETTLING, reviewed_result, sign_off_of, signatures_of
from recon_core.workflow.runs import AGREED_VERSIONS, OF_AGREED_VERSION, newest_runs, summary_view
from recon_core.workflow.signing import policy_on_signing
from recon_core.workflow.versions import agreement_of
from recon_core.workflow.views.agreements import Action
from recon_core.workflow.views.people import User
from recon_core.workflow.views.results import About
from recon_core.workflow.views.runs import RunState, SignOffState, Standing, Task

MAX_TASKS = 50  # of each kind that runs give rise to; the newest are kept


def overview(me: User) -> tuple[Standing, ...]:
    """Every reconciliation that the person may see, by name."""
    queue.fail_abandoned(me.home)
    with reading(me) as visit:
        return tuple(_standing(visit, row) for row in _visible(visit))


def waiting_for(me: User) -> tuple[Task, ...]:
    """Versions to approve or to correct, runs to sign, and findings assigned to the person; the newest first."""
    with reading(me) as visit:
        visible = _visible(visit)
        ids = [row.id for row in visible]
        tasks = [*_versions(visit, visible), *_runs_to_sign(visit, ids), *_findings(visit, ids)]
        return tuple(sorted(tasks, key=lambda task: task.since, reverse=True))


def _visible(visit: Visit) -> Sequence[ReconciliationRow]:
    query = select(ReconciliationRow).where(visible_to(visit.person)).order_by(ReconciliationRow.folded_name)
    return visit.db.scalars(query).all()


def _standing(visit: Visit, row: ReconciliationRow) -> Standing:
    db, version = visit.db, find_version(visit.db, row, row.proposed or row.latest)
    agreement = agreement_of(find_version(db, row))
    runs = newest_runs(RunRow.reconciliation_id == row.id).limit(1)
    last = (db.scalar(runs.where(OF_AGREED_VERSION)) if row.agreed else None) or db.scalar(runs)
    return Standing(
        id=row.id,
        name=row.name,
        labels=Both(*map(agreement.label, SIDES)),
        version=version.number,
        version_state=version_state(db, version),
        agreed_version=row.agreed,
        last_run=summary_view(last) if last else None,
    )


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
    email, later = visit.person.email, aliased(RunRow)
    mine = select(VersionRow.id).where((VersionRow.source_owner == email) | (VersionRow.target_owner == email))
    # Only the last run of a window is asked for.
    last_of_window = (
        select(func.max(later.created_at))
        .where(later.state == RunState.FINISHED, later.version_id.in_(AGREED_VERSIONS))
        .group_by(later.reconciliation_id, later.window_start, later.window_end)
    )
    unsigned = newest_runs(
        RunRow.reconciliation_id.in_(visible),
        RunRow.state == RunState.FINISHED,
        RunRow.sign_off.in_([SignOffState.UNSIGNED, SignOffState.PARTLY]),
        RunRow.version_id.in_(mine),
        OF_AGREED_VERSION,
        RunRow.created_at.in_(last_of_window),
    )
    for run in visit.db.scalars(unsigned.limit(MAX_TASKS)).all():
        sign_off = sign_off_of(visit.db, run, signatures_of(visit.db, run))
        waiting = set(visit.sides(run.version)) - {signature.side for signature in sign_off.signatures}
        if waiting and not policy_on_signing(visit, run, sign_off):
            each = summary_view(run)
            window = f"for the window from {each.day}" if each.window_start else f"of {each.day}"
            text = f"Sign or decline the run {window} ({each.verdict})"
            yield Task("sign", each.reconciliation_id, each.name, text, each.created_at, each.version, run.id)


def _findings(visit: Visit, visible: Sequence[str]) -> Iterator[Task]:
    """An assignment stands until the finding is dealt with again, or its window is reconciled under agreed terms."""
    newer, later = aliased(NoteRow), aliased(RunRow)
    dealt_with = select(newer.id).where(
        newer.run_id == NoteRow.run_id,
        newer.about == About.FINDING,
        newer.subject == NoteRow.subject,
        newer.action.in_(SETTLING),
        newer.id > NoteRow.id,
    )
    run_again = select(later.id).where(
        later.reconciliation_id == RunRow.reconciliation_id,
        later.created_at > RunRow.created_at,
        later.window_start.is_not_distinct_from(RunRow.window_start),
        later.window_end.is_not_distinct_from(RunRow.window_end),
        later.verdict == Verdict.RECONCILED,
        later.version_id.in_(AGREED_VERSIONS),
    )
    assigned = (
        select(NoteRow, RunRow)
        .join(RunRow, RunRow.id == NoteRow.run_id)
        .where(NoteRow.assignee_id == visit.person.id, RunRow.reconciliation_id.in_(visible))
        .where(~dealt_with.exists(), ~run_again.exists())
    )
    for note, run in visit.db.execute(assigned.order_by(NoteRow.id.desc()).limit(MAX_TASKS)).all():
        each = summary_view(run)
        yield Task(
            "finding",
            each.reconciliation_id,
            each.name,
            _assigned(visit, run, note),
            note.at,
            each.version,
            run.id,
            note.subject,
        )


def _assigned(visit: Visit, run: RunRow, note: NoteRow) -> str:
    # One run with damaged evidence must not take the whole list with it. Its own page says what is wrong.
    with suppress(StoreError):
        for finding in reviewed_result(visit.home, run, ()).findings:
            if finding.id == note.subject:
                return f"Look into: {finding.title}"
    return "Look into a finding"
