"""Turns new events of the trail into notices. They hold names, counts and a link, and nothing drawn from rows."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES
from recon_core.report import wording
from recon_core.result import RunWindow, Verdict
from recon_core.result.numbers import counted
from recon_core.store import Home
from recon_core.store.tables import (
    ChannelRow,
    EventRow,
    NoteRow,
    PersonRow,
    ReconciliationRow,
    RunRow,
    ScheduleRow,
    SettingRow,
)
from recon_core.workflow import decisions
from recon_core.workflow.access import find_person, find_version
from recon_core.workflow.approvals import approvals_of
from recon_core.workflow.notices.outbox import Notice, post
from recon_core.workflow.outcome import signatures_of
from recon_core.workflow.run_conditions import OF_AGREED_VERSION, ORIGIN
from recon_core.workflow.summaries import newest_runs
from recon_core.workflow.views.agreements import Action
from recon_core.workflow.views.runs import Origin, RunState, SignOffState

CURSOR = "notices"  # the setting that holds the last event that was looked at
_BATCH = 1000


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
        assigned: dict[tuple[str, str], set[str | None]] = {}
        for event in events:
            details = json.loads(event.record)["details"]
            if event.action == "review.assigned" and "carried_from" not in details:
                note = db.scalar(select(NoteRow).filter_by(run_id=event.subject, digest=details["note"]))
                if note and note.assignee_id and db.get_one(PersonRow, note.assignee_id).email != event.actor:
                    assigned.setdefault((note.run_id, note.assignee_id), set()).add(note.subject)
            elif event.action in _COMPOSERS:
                for notice in _COMPOSERS[event.action](db, event, details):
                    post(db, channels, notice)
        for whose, findings in assigned.items():
            post(db, channels, _assigned(db, *whose, len(findings)))
        if events:
            db.merge(SettingRow(name=CURSOR, value={"event": events[-1].number}))


def _new_events(db: Session) -> list[EventRow]:
    cursor = db.get(SettingRow, CURSOR)
    if cursor is None or db.scalar(select(ChannelRow.name).limit(1)) is None:
        return []
    newer = select(EventRow).where(EventRow.number > cursor.value["event"])
    return list(db.scalars(newer.order_by(EventRow.number).limit(_BATCH)))


def _approval_wanted(db: Session, event: EventRow, details: dict[str, Any]) -> Iterator[Notice]:
    row, number = db.get_one(ReconciliationRow, event.subject), details["version"]
    version = find_version(db, row, number)
    last = decisions.standing(approvals_of(db, version))
    waiting = [version.owner(side) for side in SIDES if last[side] is None]
    if row.proposed == number and waiting:
        body = f"Version {number} of the terms waits for {_named(db, waiting)} to approve or reject it."
        yield Notice(row, waiting, "Approval wanted", body, f"/agreement?id={row.id}&version={number}")


def _rejected(db: Session, event: EventRow, details: dict[str, Any]) -> Iterator[Notice]:
    row, number = db.get_one(ReconciliationRow, event.subject), details["version"]
    author = find_version(db, row, number).author
    if author and author.email != event.actor:
        body = f"{_named(db, [event.actor])} rejected version {number} of the terms. Its page gives the reason."
        yield Notice(row, [author.email], "Terms rejected", body, f"/agreement?id={row.id}&version={number}")


def _agreed(db: Session, event: EventRow, details: dict[str, Any]) -> Iterator[Notice]:
    """The trial that the owners saw can now be signed."""
    version = find_version(db, db.get_one(ReconciliationRow, event.subject), details["version"])
    run = db.scalar(newest_runs(RunRow.version_id == version.id).limit(1))
    if run and run.state == RunState.FINISHED and not run.ended_agreed and _awaits_owners(run):
        yield from _signature_wanted(db, run)


def _awaits_owners(run: RunRow) -> bool:
    return bool(run.request.get("ask_owners", True)) and run.sign_off == SignOffState.UNSIGNED


def _finished(db: Session, event: EventRow, details: dict[str, Any]) -> Iterator[Notice]:
    run = db.get(RunRow, event.subject)
    if run is None or not run.ended_agreed:
        return
    before = db.scalar(
        select(RunRow.verdict)
        .filter_by(reconciliation_id=run.reconciliation_id, state=RunState.FINISHED)
        .where(OF_AGREED_VERSION, RunRow.created_at < run.created_at, ORIGIN.is_distinct_from(Origin.BACKFILL))
        .order_by(RunRow.created_at.desc())
        .limit(1)
    )
    asks = run.request.get("ask_owners", True)
    # A first run that fails is news too, where no request for a signature tells of it.
    changed = run.verdict != before if before else not asks and run.verdict != Verdict.RECONCILED
    if changed and run.request.get("origin") != Origin.BACKFILL:
        body = f"{_outcome(run)} The run before it was {before}." if before else _outcome(run)
        yield _about(run, _minders(db, run), f"Now {run.verdict}", body)
    if _awaits_owners(run):
        yield from _signature_wanted(db, run)


def _signed(db: Session, event: EventRow, details: dict[str, Any]) -> Iterator[Notice]:
    run = db.get(RunRow, event.subject)
    if run and run.sign_off == SignOffState.PARTLY:
        yield from _signature_wanted(db, run)


def _signature_wanted(db: Session, run: RunRow) -> Iterator[Notice]:
    signed = decisions.sides_that(decisions.standing(signatures_of(db, run)), Action.SIGNED)
    waiting = [run.version.owner(side) for side in SIDES if side not in signed]
    body = f"{_outcome(run)} It has {len(signed)} of 2 signatures, and waits for {_named(db, waiting)}."
    yield _about(run, waiting, "Signature wanted", body)


def _failed(db: Session, event: EventRow, details: dict[str, Any]) -> Iterator[Notice]:
    run = db.get(RunRow, event.subject)
    if run and run.version.agreed_at:
        # Its error can quote a row, so it stays on the page.
        yield _about(
            run, _minders(db, run), "Run failed", f"{_name(run)} failed and has no verdict. Its page says why."
        )


def _assigned(db: Session, run_id: str, person_id: str, count: int) -> Notice:
    run, person = db.get_one(RunRow, run_id), db.get_one(PersonRow, person_id)
    findings = counted(count, "finding")
    return _about(
        run, [person.email], f"{findings} assigned", f"{_outcome(run)} {person.name} has {findings} to look into."
    )


def _about(run: RunRow, to: Iterable[str | None], what: str, body: str) -> Notice:
    return Notice(run.version.reconciliation, to, what, body, f"/result?run={run.id}")


def _minders(db: Session, run: RunRow) -> list[str | None]:
    """Its owners, its assignee, and whoever started it or set its schedule."""
    schedule = db.get(ScheduleRow, run.reconciliation_id)
    starter = run.preparer or (schedule.person if schedule else None)
    return [*map(run.version.owner, SIDES), run.version.terms.get("assignee"), starter.email if starter else None]


def _named(db: Session, emails: Iterable[str | None]) -> str:
    people = {email: find_person(db, email) for email in emails if email}
    return wording.listed(person.name if person else email for email, person in people.items())


def _name(run: RunRow) -> str:
    if run.window_start or run.window_end:
        period = wording.period(RunWindow("", run.window_start, run.window_end, run.timezone))
        return f"The run for {period[0].lower()}{period[1:]}"
    return f"The run of {wording.moment(run.created_at, run.timezone)}"


def _outcome(run: RunRow) -> str:
    return f"{_name(run)} is {run.verdict}, with {counted(run.differences, 'difference')}."


_COMPOSERS: dict[str, Callable[[Session, EventRow, dict[str, Any]], Iterator[Notice]]] = {
    "version.proposed": _approval_wanted,
    "version.rejected": _rejected,
    "version.agreed": _agreed,
    "run.finished": _finished,
    "run.signed": _signed,
    "run.failed": _failed,
}
