"""Puts a notice in the outbox of each channel, and words it when it is sent.

Like notices about the tables of one group become one.
"""

from collections.abc import Iterable
from datetime import timedelta

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from recon_core.result.encoding import decode, encode
from recon_core.store.tables import GroupRow, MemberRow, NoticeRow, now
from recon_core.workflow.access import find_person
from recon_core.workflow.notices.topics import Notice, Topic, notice_of
from recon_core.workflow.views.notices import Channel

GATHERING = timedelta(minutes=2)  # how long a group's notice waits for the next of its tables
_MOST_TABLES = 12
_AND_MORE = "There are more on the group's page."


def post(db: Session, channels: Iterable[str], topic: Topic) -> None:
    if (notice := notice_of(db, topic)) is None:
        return
    group = db.scalar(select(GroupRow).join(MemberRow).where(MemberRow.reconciliation_id == notice.reconciliation.id))
    name, path = (group.name, f"/many?group={group.id}") if group else (notice.reconciliation.name, notice.path)
    for channel in channels:
        for recipient in notice.to if channel == Channel.EMAIL else [None]:
            alike = {"channel": channel, "recipient": recipient, "subject": f"{notice.what}: {name}", "path": path}
            # One that still waits is worded afresh when it is sent, so it can tell of this too.
            waits = or_(NoticeRow.attempts == 0, NoticeRow.error.is_not(None)), NoticeRow.next_at.is_not(None)
            row = db.scalar(select(NoticeRow).filter_by(**alike).where(*waits, NoticeRow.about.is_not(None)))
            topics = row.about["topics"] if row and row.about else []
            if row is None or not (group or encode(topic) in topics):
                db.add(row := NoticeRow(**alike, body="", created_at=now(), next_at=now(), attempts=0))
                topics = []
            others = [each for each in topics if each != encode(topic)]
            row.about = {"group": group.name if group else None, "topics": [*others, encode(topic)]}
            if group and not row.attempts:
                row.next_at = now() + GATHERING


def reword(db: Session, row: NoticeRow) -> bool:
    """Make the notice say what is true now. Returns False if nothing is left to tell its recipient."""
    if row.about is None:
        # An earlier release stored only its words.
        person = find_person(db, row.recipient) if row.recipient else None
        return row.recipient is None or bool(person and person.active)
    found = (notice_of(db, decode(Topic, each)) for each in row.about["topics"])
    notices = [each for each in found if each and (row.recipient is None or row.recipient in each.to)]
    if not notices:
        return False
    last, group = notices[-1], row.about["group"]
    row.subject = f"{last.what}: {group or last.reconciliation.name}"
    row.body, row.path = (_lines(notices), row.path) if group else (last.body, last.path)
    return True


def _lines(notices: Iterable[Notice]) -> str:
    """The newest for each table."""
    bodies = {" ".join(each.reconciliation.name.split()): each.body for each in notices}
    lines = [f"{name}: {body}" for name, body in bodies.items()]
    return "\n".join(lines if len(lines) <= _MOST_TABLES else [*lines[:_MOST_TABLES], _AND_MORE])
