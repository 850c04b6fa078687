"""Putting a reconciliation away. Its versions, runs, signatures and links stay, and it takes no new ones."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from recon_core.store.tables import ReconciliationRow, RunRow, now
from recon_core.workflow import queue
from recon_core.workflow.access import Visit, reading, writing
from recon_core.workflow.entries import typed
from recon_core.workflow.errors import NotAllowed, Refused
from recon_core.workflow.views.people import User
from recon_core.workflow.views.runs import RunState


@dataclass(frozen=True)
class Shelf:
    """Whether one reconciliation is archived."""

    id: str
    name: str
    archived_at: datetime | None
    may_change: bool


def archive(me: User, reconciliation_id: str, reason: str = "") -> None:
    """Its queued runs are cancelled. One that has begun is left to finish."""
    reason = typed(reason, "reason", required=False)
    with writing(me) as visit:
        row = _in_charge(visit, reconciliation_id)
        if row.archived_at is None:
            row.archived_at = now()
            visit.record("reconciliation.archived", row.id, reason=reason)
            why = f"{visit.person.name} archived the reconciliation before this run began."
            waiting = select(RunRow).filter_by(reconciliation_id=row.id, state=RunState.QUEUED)
            for run in visit.db.scalars(waiting).all():
                queue.end(visit.db, run, RunState.CANCELLED, why, visit.person.email)


def bring_back(me: User, reconciliation_id: str) -> None:
    with writing(me) as visit:
        row = _in_charge(visit, reconciliation_id)
        if row.archived_at:
            row.archived_at = None
            visit.record("reconciliation.brought_back", row.id)


def shelf(me: User, reconciliation_id: str) -> Shelf:
    with reading(me) as visit:
        return _view(visit, visit.reconciliation(reconciliation_id))


def archived(me: User) -> tuple[Shelf, ...]:
    """The archived reconciliations that the person may see, by name."""
    with reading(me) as visit:
        return tuple(_view(visit, row) for row in visit.reconciliations(archived=True) if row.archived_at)


def obstacle(row: ReconciliationRow) -> str | None:
    if row.archived_at is None:
        return None
    return f"{row.name} is archived, so it cannot be run or changed. Bring it back on its Agreement page first."


def need_live(row: ReconciliationRow) -> None:
    if reason := obstacle(row):
        raise Refused(reason)


def _in_charge(visit: Visit, reconciliation_id: str) -> ReconciliationRow:
    row = visit.reconciliation(reconciliation_id)
    if not visit.in_charge_of(row):
        raise NotAllowed("Only its author, its owners and admins can archive it or bring it back. Ask one of them.")
    return row


def _view(visit: Visit, row: ReconciliationRow) -> Shelf:
    return Shelf(row.id, row.name, row.archived_at, visit.in_charge_of(row))
