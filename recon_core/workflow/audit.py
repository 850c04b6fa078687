"""The trail as admins read it: who did what and when."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, func, or_, select
from sqlalchemy.orm import Session

from recon_core.store.tables import EventRow, ReconciliationRow, RunRow, UploadRow
from recon_core.workflow import evidence, verifying
from recon_core.workflow.access import reading
from recon_core.workflow.entries import storable
from recon_core.workflow.trail_events import event_view, of_actions
from recon_core.workflow.views.people import Event, User

_TO = "read the trail"


@dataclass(frozen=True)
class EventFilter:
    """An empty field lets all through."""

    actors: Sequence[str] = ()  # emails
    actions: Sequence[str] = ()  # beginnings, such as "run." or "run.signed"
    reconciliations: Sequence[str] = ()  # ids; events on their runs count too
    text: str = ""  # anywhere in the record, such as a run's id, an email or a digest
    since: datetime | None = None
    before: datetime | None = None


@dataclass(frozen=True)
class Entry(Event):
    """An event with what its subject is today."""

    name: str | None  # of the reconciliation or the upload
    reconciliation_id: str | None
    run_id: str | None  # None once the run is pruned


@dataclass(frozen=True)
class TrailPage:
    total: int
    entries: tuple[Entry, ...]  # newest first


def trail(me: User, where: EventFilter | None = None, *, offset: int = 0, limit: int = 50) -> TrailPage:
    with reading(me) as visit:
        visit.need_admin(_TO)
        db, conditions = visit.db, _conditions(where or EventFilter())
        total = db.scalars(select(func.count()).select_from(EventRow).where(*conditions)).one()
        page = select(EventRow).where(*conditions).order_by(EventRow.number.desc())
        rows = db.scalars(page.offset(max(offset, 0)).limit(max(limit, 0))).all()
        return TrailPage(total, tuple(_entry(db, event_view(row)) for row in rows))


def reconciliation_names(me: User) -> dict[str, str]:
    """By id, archived ones included."""
    with reading(me) as visit:
        visit.need_admin(_TO)
        return {row.id: row.name for row in visit.db.scalars(select(ReconciliationRow).order_by("folded_name"))}


def check(me: User) -> verifying.Verification:
    with reading(me) as visit:
        visit.need_admin("check the home")
    return verifying.verify(me.home)


def key_fingerprint(me: User) -> str:
    with reading(me) as visit:
        visit.need_admin("hand out the key's fingerprint")
    return evidence.fingerprint(me.home)


def _conditions(where: EventFilter) -> list[ColumnElement[bool]]:
    conditions: list[ColumnElement[bool]] = []
    if where.actors:
        conditions.append(EventRow.actor.in_(where.actors))
    if where.actions:
        conditions.append(of_actions(where.actions))
    if where.reconciliations:
        runs = select(RunRow.id).where(RunRow.reconciliation_id.in_(where.reconciliations))
        pruned = or_(*(EventRow.record.contains(each, autoescape=True) for each in where.reconciliations))
        gone = select(EventRow.subject).where(EventRow.action == "run.pruned", pruned).correlate(None)
        conditions.append(or_(*(EventRow.subject.in_(each) for each in (where.reconciliations, runs, gone))))
    if text := storable(where.text).strip():
        # Records are ASCII JSON, so the text is looked for as they would write it.
        written = EventRow.record.icontains(json.dumps(text)[1:-1], autoescape=True)
        conditions.append(written | (EventRow.digest == text))
    if where.since:
        conditions.append(EventRow.at >= where.since)
    if where.before:
        conditions.append(EventRow.at < where.before)
    return conditions


def _entry(db: Session, event: Event) -> Entry:
    run = db.get(RunRow, event.subject)
    about = run.reconciliation_id if run else str(event.details.get("reconciliation", event.subject))
    reconciliation = db.get(ReconciliationRow, about)
    named = reconciliation or db.get(UploadRow, event.subject)
    return Entry(
        **vars(event),
        name=named.name if named else None,
        reconciliation_id=reconciliation.id if reconciliation else None,
        run_id=run.id if run else None,
    )
