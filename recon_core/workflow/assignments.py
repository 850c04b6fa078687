"""Who holds an assigned finding: the review says so, and the replies that followed it may say otherwise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Subquery, or_, select, union_all
from sqlalchemy.orm import InstrumentedAttribute, Session, aliased

from recon_core.store.tables import EndedFindingRow, NoteRow, ReplyRow, RunRow
from recon_core.workflow.access import person_by_id
from recon_core.workflow.current import RECONCILED_SINCE
from recon_core.workflow.notes import SETTLING, settled
from recon_core.workflow.views.people import Person
from recon_core.workflow.views.results import About, Note, Reply, ReplyAction


@dataclass(frozen=True)
class Assignment:
    holder: Person | None  # None once it is closed
    given: Note | Reply  # the entry that made it so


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
    """By id, each finding that the review leaves assigned."""
    standing = settled(notes, About.FINDING)
    found = {finding: Assignment(note.assignee, note) for finding, note in standing.items() if note.assignee}
    for reply in replies:
        moves = reply.assignee or reply.action == ReplyAction.CLOSED
        if moves and reply.finding in found and reply.at >= standing[reply.finding].at:
            found[reply.finding] = Assignment(reply.assignee, reply)
    return found


def _still_work(
    entry: type[NoteRow] | type[ReplyRow], finding: InstrumentedAttribute[Any]
) -> list[ColumnElement[bool]]:
    note, reply = aliased(NoteRow), aliased(ReplyRow)
    dealt_with = select(note.id).where(
        note.run_id == entry.run_id,
        note.about == About.FINDING,
        note.subject == finding,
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


# The findings that are still somebody's work. One is until it is dealt with again, a reply closes it or passes it on,
# a later run takes it over, or it is resolved.
OPEN_FINDINGS: Subquery = union_all(
    *(
        select(entry.run_id, finding.label("finding"), entry.assignee_id, entry.at, entry.action)
        .join(RunRow, RunRow.id == entry.run_id)
        .where(*_still_work(entry, finding))
        for entry, finding in ((NoteRow, NoteRow.subject), (ReplyRow, ReplyRow.finding))
    )
).subquery()
