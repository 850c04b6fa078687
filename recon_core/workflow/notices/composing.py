"""Turns new events of the trail into the topics of notices."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from recon_core.result import Verdict
from recon_core.store import Home
from recon_core.store.tables import (
    ChannelRow,
    EventRow,
    NoteRow,
    PersonRow,
    ReconciliationRow,
    ReplyRow,
    RunRow,
    SettingRow,
    VersionRow,
)
from recon_core.workflow.access import find_version
from recon_core.workflow.current import current_run
from recon_core.workflow.notices.outbox import post
from recon_core.workflow.notices.topics import Kind, Topic
from recon_core.workflow.outcome import sign_off_of, signatures_of
from recon_core.workflow.run_conditions import FINISHED
from recon_core.workflow.summaries import newest_runs
from recon_core.workflow.views.results import ReplyAction
from recon_core.workflow.views.runs import RunState, SignOffState
from recon_core.workflow.waiting import first_change

CURSOR = "notices"  # the setting that holds the last event that was looked at
_BATCH = 1000
_OF_VERSIONS = {"version.proposed": Kind.APPROVAL, "version.rejected": Kind.REJECTED}


def start_from_now(db: Session) -> None:
    """So that a first channel does not announce all that ever happened."""
    db.merge(SettingRow(name=CURSOR, value={"event": db.scalar(select(func.max(EventRow.number))) or 0}))


def compose(home: Home) -> None:
    """The notices and the cursor are one write, so each event is announced once however many workers there are."""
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
            post(db, channels, replace(topic, findings=tuple(sorted(findings))))
        if events:
            db.merge(SettingRow(name=CURSOR, value={"event": events[-1].number}))


def _new_events(db: Session) -> list[EventRow]:
    cursor = db.get(SettingRow, CURSOR)
    if cursor is None or db.scalar(select(ChannelRow.name).limit(1)) is None:
        return []
    newer = select(EventRow).where(EventRow.number > cursor.value["event"])
    return list(db.scalars(newer.order_by(EventRow.number).limit(_BATCH)))


def _topics(db: Session, event: EventRow, details: dict[str, Any]) -> Iterator[Topic]:
    if event.action in _OF_VERSIONS:
        yield Topic(_OF_VERSIONS[event.action], _version(db, event, details).id)
    elif event.action == "version.agreed":
        yield from _agreed(db, _version(db, event, details))
    elif event.action.startswith(("run.", "review.", "reply.")) and (run := db.get(RunRow, event.subject)):
        if event.action in _OF_RUNS:
            yield from _OF_RUNS[event.action](db, run)
        elif "note" in details and "carried_from" not in details:
            yield from _reviewed(db, run, event, details["note"])
        elif "reply" in details:
            yield from _replied(db, run, event, details["reply"])


def _version(db: Session, event: EventRow, details: dict[str, Any]) -> VersionRow:
    return find_version(db, db.get_one(ReconciliationRow, event.subject), details["version"])


def _agreed(db: Session, version: VersionRow) -> Iterator[Topic]:
    """The trial that the owners saw can now be signed."""
    run = db.scalar(newest_runs(RunRow.version_id == version.id).limit(1))
    if run and run.state == RunState.FINISHED and not run.ended_agreed:
        yield Topic(Kind.SIGNATURE, run.id)


def _finished(db: Session, run: RunRow) -> Iterator[Topic]:
    if not run.ended_agreed:
        return
    if current_run(db, run.reconciliation_id, FINISHED, RunRow.ended_at <= run.ended_at) is run:
        before = current_run(db, run.reconciliation_id, FINISHED, RunRow.ended_at < run.ended_at)
        # A first run that fails is news too, where no request for a signature tells of it.
        unasked = not run.request.get("ask_owners", True) and run.verdict != Verdict.RECONCILED
        if run.verdict != before.verdict if before else unasked:
            yield Topic(Kind.VERDICT, run.id, before=before.verdict if before else None)
    yield Topic(Kind.SIGNATURE, run.id)


def _signed(db: Session, run: RunRow) -> Iterator[Topic]:
    if run.sign_off == SignOffState.PARTLY:
        yield Topic(Kind.SIGNATURE, run.id)


def _declined(db: Session, run: RunRow) -> Iterator[Topic]:
    yield Topic(Kind.DECLINED, run.id)


def _failed(db: Session, run: RunRow) -> Iterator[Topic]:
    if run.version.agreed_at:
        yield Topic(Kind.FAILED, run.id)


def _reviewed(db: Session, run: RunRow, event: EventRow, digest: str) -> Iterator[Topic]:
    if (note := db.scalar(select(NoteRow).filter_by(run_id=run.id, digest=digest))) is None:
        return
    yield from _given(db, Kind.ASSIGNED, event, note.assignee_id, note.subject or "")
    if run.sign_off == SignOffState.DECLINED:
        # Only the first change after a decline is news to the decliner.
        declines = sign_off_of(db, run, signatures_of(db, run)).declines
        if any(first_change(db, run, decline) == note.id for decline in declines):
            yield Topic(Kind.SIGNATURE, run.id)


def _replied(db: Session, run: RunRow, event: EventRow, digest: str) -> Iterator[Topic]:
    if reply := db.scalar(select(ReplyRow).filter_by(run_id=run.id, digest=digest)):
        kind = Kind.ANSWERED if reply.action == ReplyAction.ANSWERED else Kind.ASSIGNED
        yield from _given(db, kind, event, reply.assignee_id, reply.finding)


def _given(db: Session, kind: Kind, event: EventRow, assignee_id: str | None, finding: str) -> Iterator[Topic]:
    if assignee_id and (email := db.get_one(PersonRow, assignee_id).email) != event.actor:
        yield Topic(kind, event.subject, assignee=email, findings=(finding,))


_OF_RUNS: dict[str, Callable[[Session, RunRow], Iterator[Topic]]] = {
    "run.finished": _finished,
    "run.signed": _signed,
    "run.declined": _declined,
    "run.failed": _failed,
}
