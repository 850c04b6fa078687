"""The audit trail as admins read it: who did what and when."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, func, or_, select
from sqlalchemy.orm import Session

from recon_core.report.wording import moment
from recon_core.store.tables import EventRow, GroupRow, ReconciliationRow, RunRow, TraceRow, UploadRow, VersionRow
from recon_core.workflow import verifying
from recon_core.workflow.admin import evidence
from recon_core.workflow.base.access import find_person, read_as
from recon_core.workflow.base.events import event_view, of_actions
from recon_core.workflow.base.validation import storable
from recon_core.workflow.views.admin import Event, User

_READING = "read the trail"
# By the first part of an action, the subjects that can be deleted and whose events hold their name.
_NAMED: dict[str, Any] = {"group": GroupRow, "trace": TraceRow}


@dataclass(frozen=True)
class EventFilter:
    """Which events to list. An empty field does not filter."""

    actors: Sequence[str] = ()  # emails
    actions: Sequence[str] = ()  # beginnings, such as "run." or "run.signed"
    reconciliations: Sequence[str] = ()  # ids; events on their runs count too
    text: str = ""  # anywhere in the record, such as a run's id, an email or a digest
    since: datetime | None = None
    before: datetime | None = None


@dataclass(frozen=True)
class TrailEntry(Event):
    """An event with the name of its subject: today's, or its last if the subject was deleted."""

    name: str | None  # of the reconciliation, the group, the trace, the upload or the person
    reconciliation_id: str | None
    run_id: str | None  # None once the run is pruned
    run_at: datetime | None = None  # when the run that it is about was started
    deleted: bool = False
    names: Mapping[str, str] = field(default_factory=dict)  # words for each id among its details


@dataclass(frozen=True)
class TrailPage:
    total: int
    entries: tuple[TrailEntry, ...]  # newest first


def audit_trail(me: User, where: EventFilter | None = None, *, offset: int = 0, limit: int = 50) -> TrailPage:
    """One page of the events that match `where`. Admins only."""
    with read_as(me) as tx:
        tx.require_admin(_READING)
        db, conditions = tx.db, _conditions(where or EventFilter())
        total = db.scalars(select(func.count()).select_from(EventRow).where(*conditions)).one()
        page = select(EventRow).where(*conditions).order_by(EventRow.number.desc())
        rows = db.scalars(page.offset(max(offset, 0)).limit(max(limit, 0))).all()
        return TrailPage(total, tuple(_entry(db, event_view(row)) for row in rows))


def reconciliation_names(me: User) -> dict[str, str]:
    """The names of all reconciliations by id, archived ones included. Admins only."""
    with read_as(me) as tx:
        tx.require_admin(_READING)
        return {row.id: row.name for row in tx.db.scalars(select(ReconciliationRow).order_by("folded_name"))}


def verify_home(me: User) -> verifying.Verification:
    """Check every record and file against the trail, as `recon verify` does. Admins only."""
    with read_as(me) as tx:
        tx.require_admin("check the home")
    return verifying.verify(me.home)


def key_fingerprint(me: User) -> str:
    with read_as(me) as tx:
        tx.require_admin("hand out the key's fingerprint")
    return evidence.key_fingerprint_of(me.home)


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


def _entry(db: Session, event: Event) -> TrailEntry:
    entry = TrailEntry(**vars(event), name=None, reconciliation_id=None, run_id=None, names=_names(db, event))
    family = event.action.partition(".")[0]
    if family in _NAMED:
        row = db.get(_NAMED[family], event.subject)
        return replace(entry, name=row.name if row else _latest_detail(db, event.subject, "name"), deleted=row is None)
    if family == "file" and (upload := db.get(UploadRow, event.subject)):
        return replace(entry, name=upload.name, deleted=upload.removed_at is not None)
    if family in ("person", "password"):
        person = find_person(db, event.subject)
        return replace(entry, name=f"{person.name} ({person.email})" if person else None)
    about: str | None = event.subject
    if run := db.get(RunRow, event.subject):
        entry, about = replace(entry, run_id=run.id, run_at=run.created_at), run.reconciliation_id
    elif started := _started(db, event.subject):
        entry, about = replace(entry, run_at=started, deleted=True), _latest_detail(db, event.subject, "reconciliation")
    reconciliation = db.get(ReconciliationRow, about) if about else None
    return replace(entry, name=reconciliation.name, reconciliation_id=reconciliation.id) if reconciliation else entry


def _names(db: Session, event: Event) -> dict[str, str]:
    details = event.details
    names: dict[str, str] = {}
    if isinstance(chain := details.get("chain"), list):
        found = db.scalars(select(ReconciliationRow).where(ReconciliationRow.id.in_(map(str, chain))))
        names |= {row.id: row.name for row in found}
    digest, run_id, link_id = (details.get(each) for each in ("version", "carried_from", "link"))
    if isinstance(digest, str) and (number := db.scalar(select(VersionRow.number).filter_by(digest=digest))):
        names[digest] = str(number)
    if isinstance(run_id, str) and (started := _started(db, run_id)):
        names[run_id] = f"the run of {moment(started, 'UTC')}"
    if isinstance(link_id, str):
        made = select(EventRow.number).filter_by(subject=event.subject, action="link.shared")
        if number := db.scalar(made.where(EventRow.record.contains(link_id))):
            names[link_id] = f"the one made in event {number}"
    return names


def _started(db: Session, run_id: str) -> datetime | None:
    """When a run was started, read from the trail, which outlives the run."""
    return db.scalar(select(EventRow.at).filter_by(subject=run_id, action="run.started").limit(1))


def _latest_detail(db: Session, subject: str, detail: str) -> str | None:
    """The value of a detail in the newest event on `subject` that has it."""
    rows = db.scalars(select(EventRow).filter_by(subject=subject).order_by(EventRow.number.desc())).all()
    return next((str(said) for row in rows if (said := event_view(row).details.get(detail))), None)
