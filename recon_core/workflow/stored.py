"""What the store holds of a run: its evidence, and the entries of its review."""

import json
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from sqlalchemy import ColumnElement, and_, or_, select
from sqlalchemy.orm import Session

from recon_core.result import Cause, Result
from recon_core.store import Home, StoreError, trail
from recon_core.store.canonical import canonical, sealed, sha256
from recon_core.store.files import Digests
from recon_core.store.tables import NoteRow, PersonRow, RunRow, VersionRow, now
from recon_core.workflow.access import person_by_id
from recon_core.workflow.views.results import About, Note, NoteAction

AGREED_VERSIONS = select(VersionRow.id).where(VersionRow.agreed_at.is_not(None))
# As NOT IN, which no index serves, so that the store keeps to its index of times for the newest runs.
OF_AGREED_VERSION = RunRow.version_id.not_in(select(VersionRow.id).where(VersionRow.agreed_at.is_(None)))
ORIGIN = RunRow.request["origin"].as_string()
SELECTION = RunRow.request["selection"].as_string()  # the same for equal parameters, and NULL with none
SETTLING = (NoteAction.ACCEPTED, NoteAction.ASSIGNED, NoteAction.REOPENED)


def same_rows(one: type[RunRow], other: type[RunRow]) -> ColumnElement[bool]:
    """The condition on two runs that were asked to compare the same rows, so that the later answers for the earlier.

    Parameters count where both have any: a tick that could not start has none, and so may earlier terms.
    """
    first, second = (run.request["selection"].as_string() for run in (one, other))
    return and_(
        one.reconciliation_id == other.reconciliation_id,
        one.window_start.is_not_distinct_from(other.window_start),
        one.window_end.is_not_distinct_from(other.window_end),
        or_(first.is_(None), second.is_(None), first == second),
    )


def evidence_of(run: RunRow) -> Digests:
    return dict(json.loads(run.record or "{}")["evidence"])


def result_of(home: Home, run: RunRow) -> Result:
    """As it was computed, without the review's changes of cause."""
    return home.files.result(run.id, evidence_of(run))


def note_rows(db: Session, run: RunRow) -> Sequence[NoteRow]:
    return db.scalars(select(NoteRow).filter_by(run_id=run.id).order_by(NoteRow.id)).all()


def statement(run: RunRow, notes: Sequence[NoteRow]) -> str:
    """What an owner signs. It is made of stored records alone, so no change to today's models can alter it."""
    records: list[RunRow | NoteRow] = [run, *notes]
    if any(sha256(row.record or "") != row.digest for row in records):
        raise altered(run)
    if not run.purged_at and any(json.loads(note.record)["text_sha256"] != sha256(note.text) for note in notes):
        raise altered(run)
    return canonical(run=run.digest, review=[note.digest for note in notes])


def altered(run: RunRow) -> StoreError:
    return StoreError(f"A stored record of run {run.id} was altered. Restore the home from a backup.")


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
