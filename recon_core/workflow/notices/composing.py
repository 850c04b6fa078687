"""Turns new events of the trail into notices in each channel's outbox, and words a notice when it is sent.

Notices of one kind about the tables of one group are merged. A new notice needs its event mapped to a topic here, in
`_topics`, and its kind, recipients and wording in `topics.py`.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from typing import Any

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from recon_core.result import Verdict
from recon_core.result.encoding import decode, encode
from recon_core.store import Home
from recon_core.store.tables import (
    ChannelRow,
    EventRow,
    GroupRow,
    MemberRow,
    NoteRow,
    NoticeRow,
    PersonRow,
    ReconciliationRow,
    ReplyRow,
    RunRow,
    SettingRow,
    VersionRow,
    now,
)
from recon_core.workflow.base.access import find_person, find_version
from recon_core.workflow.base.current_run import FINISHED, current_run
from recon_core.workflow.base.notes import difference_subject
from recon_core.workflow.base.stored_runs import newest_runs
from recon_core.workflow.base.waiting import first_change
from recon_core.workflow.notices.topics import Notice, NoticeKind, Topic, notice_of
from recon_core.workflow.review.outcome import sign_off_of, signatures_of
from recon_core.workflow.views.admin import Channel
from recon_core.workflow.views.results import About, ReplyAction
from recon_core.workflow.views.runs import RunState, SignOffState

GROUP_DELAY = timedelta(minutes=2)  # how long a group's notice waits for the next of its tables
_MOST_TABLES = 12
_AND_MORE = "There are more on the group's page."
CURSOR = "notices"  # the setting that holds the last event that was looked at
_BATCH = 1000
_VERSION_EVENTS = {"version.proposed": NoticeKind.APPROVAL, "version.rejected": NoticeKind.REJECTED}


def compose(home: Home) -> None:
    """Queue the notices for new events.

    The notices and the cursor are one write, so each event is announced once however many workers there are.
    """
    with home.read() as db:
        if not _new_events(db):
            return
    with home.write() as db:
        events, channels = _new_events(db), db.scalars(select(ChannelRow.name)).all()
        # Findings that were given to one person together are one notice.
        gathered: dict[Topic, set[str]] = {}
        for event in events:
            for topic in _topics(db, event, json.loads(event.record)["details"]):
                gathered.setdefault(replace(topic, findings=()), set()).update(topic.findings)
        for topic, findings in gathered.items():
            add_to_outbox(home, db, channels, replace(topic, findings=tuple(sorted(findings))))
        if events:
            db.merge(SettingRow(name=CURSOR, value={"event": events[-1].number}))


def add_to_outbox(home: Home, db: Session, channels: Iterable[str], topic: Topic) -> None:
    """Queue a notice on the topic for each channel and recipient, or merge it into one that still waits."""
    if (notice := notice_of(home, db, topic)) is None:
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
                row.next_at = now() + GROUP_DELAY


def reword(home: Home, db: Session, row: NoticeRow) -> bool:
    """Make the notice say what is true now. Returns False if nothing is left to tell its recipient."""
    if row.about is None:
        # An earlier release stored only its words.
        person = find_person(db, row.recipient) if row.recipient else None
        return row.recipient is None or bool(person and person.active)
    found = (notice_of(home, db, decode(Topic, each)) for each in row.about["topics"])
    notices = [each for each in found if each and (row.recipient is None or row.recipient in each.to)]
    if not notices:
        return False
    last, group = notices[-1], row.about["group"]
    row.subject = f"{last.what}: {group or last.reconciliation.name}"
    row.body, row.path = (_lines(notices), row.path) if group else (last.body, last.path)
    return True


def start_from_now(db: Session) -> None:
    """Skip all past events, so that a first channel does not announce all that ever happened."""
    db.merge(SettingRow(name=CURSOR, value={"event": db.scalar(select(func.max(EventRow.number))) or 0}))


def _lines(notices: Iterable[Notice]) -> str:
    """The body of a group's notice: one line for each table, from its newest notice."""
    bodies = {" ".join(each.reconciliation.name.split()): each.body for each in notices}
    lines = [f"{name}: {body}" for name, body in bodies.items()]
    return "\n".join(lines if len(lines) <= _MOST_TABLES else [*lines[:_MOST_TABLES], _AND_MORE])


def _new_events(db: Session) -> list[EventRow]:
    cursor = db.get(SettingRow, CURSOR)
    if cursor is None or db.scalar(select(ChannelRow.name).limit(1)) is None:
        return []
    newer = select(EventRow).where(EventRow.number > cursor.value["event"])
    return list(db.scalars(newer.order_by(EventRow.number).limit(_BATCH)))


def _topics(db: Session, event: EventRow, details: dict[str, Any]) -> Iterator[Topic]:
    if event.action in _VERSION_EVENTS:
        yield Topic(_VERSION_EVENTS[event.action], _version(db, event, details).id)
    elif event.action == "version.agreed":
        yield from _agreed(db, _version(db, event, details))
    elif event.action.startswith(("run.", "review.", "reply.")) and (run := db.get(RunRow, event.subject)):
        if event.action in _RUN_EVENTS:
            yield from _RUN_EVENTS[event.action](db, run)
        elif "note" in details and "carried_from" not in details:
            yield from _reviewed(db, run, event, details["note"])
        elif "reply" in details:
            yield from _replied(db, run, event, details["reply"])


def _version(db: Session, event: EventRow, details: dict[str, Any]) -> VersionRow:
    return find_version(db, db.get_one(ReconciliationRow, event.subject), details["version"])


def _agreed(db: Session, version: VersionRow) -> Iterator[Topic]:
    """Ask for signatures on the trial that the owners saw, now that its version is agreed."""
    run = db.scalar(newest_runs(RunRow.version_id == version.id).limit(1))
    if run and run.state == RunState.FINISHED and not run.ended_agreed:
        yield Topic(NoticeKind.SIGNATURE, run.id)


def _finished(db: Session, run: RunRow) -> Iterator[Topic]:
    if not run.ended_agreed:
        return
    if current_run(db, run.reconciliation_id, FINISHED, RunRow.ended_at <= run.ended_at) is run:
        before = current_run(db, run.reconciliation_id, FINISHED, RunRow.ended_at < run.ended_at)
        # A first run that fails is news too, where no request for a signature tells of it.
        unasked = not run.request.get("ask_owners", True) and run.verdict != Verdict.RECONCILED
        if run.verdict != before.verdict if before else unasked:
            yield Topic(NoticeKind.VERDICT, run.id, before=before.verdict if before else None)
    yield Topic(NoticeKind.SIGNATURE, run.id)


def _signed(db: Session, run: RunRow) -> Iterator[Topic]:
    if run.sign_off == SignOffState.PARTLY:
        yield Topic(NoticeKind.SIGNATURE, run.id)


def _declined(db: Session, run: RunRow) -> Iterator[Topic]:
    yield Topic(NoticeKind.DECLINED, run.id)


def _failed(db: Session, run: RunRow) -> Iterator[Topic]:
    if run.version.agreed_at:
        yield Topic(NoticeKind.FAILED, run.id)


def _reviewed(db: Session, run: RunRow, event: EventRow, digest: str) -> Iterator[Topic]:
    if (note := db.scalar(select(NoteRow).filter_by(run_id=run.id, digest=digest))) is None:
        return
    subject = difference_subject(note.subject or "") if note.about == About.DIFFERENCE else note.subject
    yield from _given(db, NoticeKind.ASSIGNED, event, note.assignee_id, subject or "")
    if run.sign_off == SignOffState.DECLINED:
        # Only the first change after a decline is news to the decliner.
        declines = sign_off_of(db, run, signatures_of(db, run)).declines
        if any(first_change(db, run, decline) == note.id for decline in declines):
            yield Topic(NoticeKind.SIGNATURE, run.id)


def _replied(db: Session, run: RunRow, event: EventRow, digest: str) -> Iterator[Topic]:
    if reply := db.scalar(select(ReplyRow).filter_by(run_id=run.id, digest=digest)):
        kind = NoticeKind.ANSWERED if reply.action == ReplyAction.ANSWERED else NoticeKind.ASSIGNED
        yield from _given(db, kind, event, reply.assignee_id, reply.finding)


def _given(db: Session, kind: NoticeKind, event: EventRow, assignee_id: str | None, finding: str) -> Iterator[Topic]:
    if assignee_id and (email := db.get_one(PersonRow, assignee_id).email) != event.actor:
        yield Topic(kind, event.subject, assignee=email, findings=(finding,))


_RUN_EVENTS: dict[str, Callable[[Session, RunRow], Iterator[Topic]]] = {
    "run.finished": _finished,
    "run.signed": _signed,
    "run.declined": _declined,
    "run.failed": _failed,
}
