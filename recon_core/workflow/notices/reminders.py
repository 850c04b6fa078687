"""Queues a reminder before a period is due, and a notice once it is late. No event marks either."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.agreement.due import Due
from recon_core.store import Home
from recon_core.store.tables import ChannelRow, ReconciliationRow, SettingRow, VersionRow, now
from recon_core.workflow.base import months
from recon_core.workflow.notices.composing import add_to_outbox
from recon_core.workflow.notices.topics import NoticeKind, Topic

TOLD = "reminders"  # the setting that holds what was queued lately
_STILL_NEWS = timedelta(days=7)  # so that a new channel or a new term does not announce every past period


def remind(home: Home, at: datetime | None = None) -> None:
    """The notices and the note of them are one write, so each is queued once however many workers there are."""
    at = at or now()
    with home.read() as db:
        if db.scalar(select(ChannelRow.name).limit(1)) is None or not _untold(db, wanted := _wanted(home, db, at)):
            return
    with home.write() as db:
        channels = db.scalars(select(ChannelRow.name)).all()
        for name in _untold(db, wanted):
            add_to_outbox(home, db, channels, wanted[name])
        recent = {name: day for name, day in _told(db).items() if date.fromisoformat(day) > at.date() - 2 * _STILL_NEWS}
        db.merge(SettingRow(name=TOLD, value=recent | dict.fromkeys(wanted, str(at.date()))))


def _told(db: Session) -> dict[str, str]:
    return row.value if (row := db.get(SettingRow, TOLD)) else {}


def _untold(db: Session, wanted: dict[str, Topic]) -> list[str]:
    return sorted(wanted.keys() - _told(db).keys())


def _wanted(home: Home, db: Session, at: datetime) -> dict[str, Topic]:
    in_force = select(VersionRow).join(ReconciliationRow).where(VersionRow.number == ReconciliationRow.agreed)
    having = in_force.where(ReconciliationRow.archived_at.is_(None), VersionRow.terms["due"].as_string().is_not(None))
    topics = (topic for version in db.scalars(having).all() for topic in _topics(home, db, version, at))
    return {f"{each.kind} {each.subject} {each.period}": each for each in topics}


def _topics(home: Home, db: Session, version: VersionRow, at: datetime) -> Iterator[Topic]:
    due, today = Due.parse(version.terms["due"]), at.astimezone(months.zone_of(version)).date()
    recent = months.months_to(today.replace(day=1), due.days // 20 + 5)
    runs = months.placed_runs(home, db, [version.reconciliation_id], recent[0])[version.reconciliation_id]
    for each in (each for month in recent for each in months.owed(version, month, runs)):
        if due.reminder_day(each.last_day) <= today <= each.due + _STILL_NEWS:
            kind = NoticeKind.LATE if today > each.due else NoticeKind.DUE
            yield Topic(kind, version.reconciliation_id, period=each.last_day)
