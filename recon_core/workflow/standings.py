"""Each reconciliation's latest state."""

from recon_core.agreement import SIDES
from recon_core.result import Both
from recon_core.store.tables import ReconciliationRow, RunRow, ScheduleRow
from recon_core.workflow import queue
from recon_core.workflow.access import Visit, find_version, reading
from recon_core.workflow.approvals import version_state
from recon_core.workflow.current import REPLACED, current_run
from recon_core.workflow.schedules.starting import overdue_since
from recon_core.workflow.summaries import newest_runs, summary_view
from recon_core.workflow.versions import agreement_of
from recon_core.workflow.views.people import User
from recon_core.workflow.views.runs import Standing


def overview(me: User, *, archived: bool = False) -> tuple[Standing, ...]:
    """Every reconciliation that the person may see, by name. With `archived`, the archived ones too."""
    queue.fail_abandoned(me.home)
    with reading(me) as visit:
        return tuple(standing_of(visit, row) for row in visit.reconciliations(archived=archived))


def standing_of(visit: Visit, row: ReconciliationRow) -> Standing:
    db, version = visit.db, find_version(visit.db, row, row.proposed or row.latest)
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
