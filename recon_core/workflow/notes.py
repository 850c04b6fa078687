"""The entries of a run's review: adding them, reading them, and which of them stand."""

import json
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.result import Cause
from recon_core.store import trail
from recon_core.store.canonical import canonical, sealed, sha256
from recon_core.store.tables import NoteRow, PersonRow, RunRow, now
from recon_core.workflow.access import person_by_id
from recon_core.workflow.views.results import About, Note, NoteAction

SETTLING = (NoteAction.ACCEPTED, NoteAction.ASSIGNED, NoteAction.REOPENED)


def note_rows(db: Session, run: RunRow) -> Sequence[NoteRow]:
    return db.scalars(select(NoteRow).filter_by(run_id=run.id).order_by(NoteRow.id)).all()


def append_note(
    db: Session,
    run: RunRow,
    person: PersonRow,
    action: NoteAction,
    about: About,
    subject: str | None,
    text: str,
    *,
    cause: Cause | None = None,
    assignee: PersonRow | None = None,
    at: datetime | None = None,
    until: date | None = None,
    carried_from: str | None = None,
    automatic: bool = False,
) -> None:
    """Add an entry and its event. The fields of `Note` say what each fact means."""
    facts = {"action": action, "about": about, "subject": subject, "text": text, "cause": cause, "at": at or now()}
    marks: dict[str, Any] = {"until": until, "carried_from": carried_from, "automatic": automatic}
    marks = {name: value for name, value in marks.items() if value}
    record = canonical(
        **sealed(facts, "text"), **marks, run=run.id, by=person.email, assignee=assignee and assignee.email
    )
    links = {"run_id": run.id, "person_id": person.id, "assignee_id": assignee and assignee.id}
    db.add(NoteRow(**facts, **links, record=record, digest=sha256(record)))
    actor = None if carried_from or automatic else person.email
    trail.append(db, actor, f"review.{action}", run.id, about=about, note=sha256(record), **marks)


def note_view(db: Session, row: NoteRow) -> Note:
    record = json.loads(row.record)
    return Note(
        action=NoteAction(row.action),
        about=About(row.about),
        subject=row.subject,
        text=row.text,
        by=person_by_id(db, row.person_id),
        at=row.at,
        cause=Cause(row.cause) if row.cause else None,
        assignee=person_by_id(db, row.assignee_id) if row.assignee_id else None,
        until=date.fromisoformat(record["until"]) if "until" in record else None,
        carried_from=record.get("carried_from"),
        automatic=record.get("automatic", False),
    )


def settled(notes: Sequence[Note], about: About, day: date = date.min) -> dict[str, Note]:
    """For each finding, or each thing not checked, the acceptance or assignment that stands on `day`."""
    last = {note.subject or "": note for note in notes if note.about == about and note.action in SETTLING}
    return {
        subject: note for subject, note in last.items() if note.action != NoteAction.REOPENED and not note.expired(day)
    }


def tickets(notes: Sequence[Note]) -> dict[str, Note]:
    """For each finding, the ticket link that stands."""
    last = {note.subject or "": note for note in notes if note.action == NoteAction.TICKET}
    return {subject: note for subject, note in last.items() if note.text}
