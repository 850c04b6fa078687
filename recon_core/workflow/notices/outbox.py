"""Puts a notice in the outbox of each channel. Like notices about the tables of one group become one."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.store.tables import GroupRow, MemberRow, NoticeRow, ReconciliationRow, now
from recon_core.workflow.access import find_person, sees
from recon_core.workflow.views.notices import Channel

GATHERING = timedelta(minutes=2)  # how long a group's notice waits for the next of its tables
_MOST_TABLES = 12
_AND_MORE = "There are more on the group's page."


@dataclass(frozen=True)
class Notice:
    reconciliation: ReconciliationRow
    to: Iterable[str | None]
    what: str
    body: str
    path: str


def post(db: Session, channels: Iterable[str], notice: Notice) -> None:
    about = notice.reconciliation
    if about.archived_at:
        return
    people = (find_person(db, email) for email in dict.fromkeys(notice.to) if email)
    emails: list[str | None] = [each.email for each in people if each and each.active and sees(db, each, about.id)]
    group = db.scalar(select(GroupRow).join(MemberRow).where(MemberRow.reconciliation_id == about.id))
    for channel in channels:
        for recipient in emails if channel == Channel.EMAIL else [None]:
            address = {"channel": channel, "recipient": recipient}
            if group:
                _add_to_group(db, address, group, notice)
            else:
                words = {"subject": f"{notice.what}: {about.name}", "body": notice.body, "path": notice.path}
                db.add(NoticeRow(**address, **words, created_at=now(), next_at=now()))


def _add_to_group(db: Session, address: dict[str, str | None], group: GroupRow, notice: Notice) -> None:
    alike = address | {"subject": f"{notice.what}: {group.name}", "path": f"/many?group={group.id}"}
    row = db.scalar(select(NoticeRow).filter_by(**alike, attempts=0))
    if row is None:
        db.add(row := NoticeRow(**alike, body="", created_at=now(), attempts=0))
    lead = f"{' '.join(notice.reconciliation.name.split())}: "
    lines = [line for line in row.body.splitlines() if not line.startswith(lead)] + [lead + notice.body]
    row.body = "\n".join(lines if len(lines) <= _MOST_TABLES else [*lines[:_MOST_TABLES], _AND_MORE])
    row.next_at = now() + GATHERING
