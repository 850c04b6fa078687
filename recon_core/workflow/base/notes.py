"""Stores and reads the notes of a run's review and the replies beside it, and works out who holds each finding."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from sqlalchemy import ColumnElement, SQLColumnExpression, Subquery, literal, or_, select, union_all
from sqlalchemy.orm import Session, aliased

from recon_core.result import Cause
from recon_core.store import trail
from recon_core.store.canonical import canonical, sealed, sha256
from recon_core.store.tables import EndedFindingRow, NoteRow, PersonRow, ReplyRow, RunRow, now
from recon_core.workflow.base.access import person_by_id
from recon_core.workflow.base.current_run import RECONCILED_SINCE
from recon_core.workflow.views.admin import Person
from recon_core.workflow.views.results import About, Note, NoteAction, Reply, ReplyAction

SETTLING = (NoteAction.ACCEPTED, NoteAction.ASSIGNED, NoteAction.REOPENED)
OF_DIFFERENCE = "difference "  # before its number, where a reply or a task is about one difference and not a finding


@dataclass(frozen=True)
class Assignment:
    """Who holds an assigned finding."""

    holder: Person | None  # None once it is closed
    given: Note | Reply  # the entry that made it so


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
    file: str | None = None,
    findings: Sequence[str] = (),
) -> None:
    """Store a note and its event. The fields of `Note` say what each argument means."""
    facts = {"action": action, "about": about, "subject": subject, "text": text, "cause": cause, "at": at or now()}
    marks: dict[str, Any] = {"until": until, "carried_from": carried_from, "automatic": automatic, "file": file}
    marks = {name: value for name, value in marks.items() if value}
    within = {"findings": list(findings)} if findings else {}
    record = canonical(
        **sealed(facts, "text"), **marks, **within, run=run.id, by=person.email, assignee=assignee and assignee.email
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
        file=record.get("file"),
        findings=tuple(record.get("findings", ())),
    )


def standing_notes(notes: Sequence[Note], about: About, day: date = date.min) -> dict[str, Note]:
    """For each finding, or each thing not checked, the acceptance or assignment that is in effect on `day`."""
    last = {note.subject or "": note for note in notes if note.about == about and note.action in SETTLING}
    return {
        subject: note for subject, note in last.items() if note.action != NoteAction.REOPENED and not note.expired(day)
    }


def standing_differences(notes: Sequence[Note]) -> dict[int, Note]:
    """For each difference, by number, the acceptance or assignment of its own that is in effect."""
    return {int(number): note for number, note in standing_notes(notes, About.DIFFERENCE).items()}


def difference_subject(number: int | str) -> str:
    """What stands for one difference in place of a finding's id, in replies."""
    return f"{OF_DIFFERENCE}{number}"


def tickets(notes: Sequence[Note]) -> dict[str, Note]:
    """For each finding that has a ticket link, the note that holds the latest one."""
    last = {note.subject or "": note for note in notes if note.action == NoteAction.TICKET}
    return {subject: note for subject, note in last.items() if note.text}


def reply_rows(db: Session, run: RunRow) -> Sequence[ReplyRow]:
    return db.scalars(select(ReplyRow).filter_by(run_id=run.id).order_by(ReplyRow.id)).all()


def replies_of(db: Session, run: RunRow) -> tuple[Reply, ...]:
    return tuple(
        Reply(
            action=ReplyAction(row.action),
            finding=row.finding,
            text=row.text,
            by=person_by_id(db, row.person_id),
            at=row.at,
            assignee=person_by_id(db, row.assignee_id) if row.assignee_id else None,
        )
        for row in reply_rows(db, run)
    )


def assignments(notes: Sequence[Note], replies: Sequence[Reply]) -> dict[str, Assignment]:
    """The assignment of each finding or difference that the review leaves assigned, after applying the replies."""
    standing = standing_notes(notes, About.FINDING)
    standing |= {difference_subject(number): note for number, note in standing_differences(notes).items()}
    found = {finding: Assignment(note.assignee, note) for finding, note in standing.items() if note.assignee}
    for reply in replies:
        moves = reply.assignee or reply.action == ReplyAction.CLOSED
        if moves and reply.finding in found and reply.at >= standing[reply.finding].at:
            found[reply.finding] = Assignment(reply.assignee, reply)
    return found


def _subject(note: type[NoteRow], about: About) -> SQLColumnExpression[Any]:
    return note.subject if about == About.FINDING else literal(OF_DIFFERENCE) + note.subject


def _open_conditions(
    entry: type[NoteRow] | type[ReplyRow], finding: SQLColumnExpression[Any], about: About
) -> list[ColumnElement[bool]]:
    note, reply = aliased(NoteRow), aliased(ReplyRow)
    dealt_with = select(note.id).where(
        note.run_id == entry.run_id,
        note.about == about,
        _subject(note, about) == finding,
        note.action.in_(SETTLING),
        note.id > entry.id if entry is NoteRow else note.at > entry.at,
    )
    moved = select(reply.id).where(
        reply.run_id == entry.run_id,
        reply.finding == finding,
        or_(reply.assignee_id.is_not(None), reply.action == ReplyAction.CLOSED),
        reply.id > entry.id if entry is ReplyRow else reply.at >= entry.at,
    )
    ended = select(EndedFindingRow.run_id).where(
        EndedFindingRow.run_id == entry.run_id, EndedFindingRow.finding == finding, EndedFindingRow.at > entry.at
    )
    return [entry.assignee_id.is_not(None), ~ended.exists(), ~dealt_with.exists(), ~moved.exists(), ~RECONCILED_SINCE]


def _open(about: About) -> Subquery:
    singly = ReplyRow.finding.startswith(OF_DIFFERENCE)
    entries = (
        (NoteRow, _subject(NoteRow, about), NoteRow.about == about),
        (ReplyRow, ReplyRow.finding, singly if about == About.DIFFERENCE else ~singly),
    )
    return union_all(
        *(
            select(entry.run_id, finding.label("finding"), entry.assignee_id, entry.at, entry.action)
            .join(RunRow, RunRow.id == entry.run_id)
            .where(fitting, *_open_conditions(entry, finding, about))
            for entry, finding, fitting in entries
        )
    ).subquery()


# The findings that are still somebody's work. One is until it is dealt with again, a reply closes it or passes it on,
# a later run takes it over, or it is resolved. The same holds for single differences.
OPEN_FINDINGS = _open(About.FINDING)
OPEN_DIFFERENCES = _open(About.DIFFERENCE)


def findings_of(db: Session, run: RunRow, subjects: Iterable[str]) -> dict[str, list[int]]:
    """Sort assigned differences, named as in replies, by the finding that gave each its cause."""
    entries = select(NoteRow.subject, NoteRow.record).filter_by(
        run_id=run.id, about=About.DIFFERENCE, action=NoteAction.ASSIGNED
    )
    records, found = dict(db.execute(entries).all()), dict[str, list[int]]()
    for number in sorted(int(each.removeprefix(OF_DIFFERENCE)) for each in subjects):
        found.setdefault(json.loads(records[str(number)])["findings"][0], []).append(number)
    return found
