"""The kinds of notice, with the recipients and wording of each.

A notice holds names, counts and a link, but no rows.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES
from recon_core.report import wording
from recon_core.result import RunWindow
from recon_core.store import Home
from recon_core.store.tables import ReconciliationRow, RunRow, ScheduleRow, VersionRow
from recon_core.text import counted
from recon_core.workflow.agreements.approvals import approvals_of, version_state
from recon_core.workflow.base import decisions, months
from recon_core.workflow.base.access import can_see, find_person, find_version
from recon_core.workflow.base.current_run import ANSWERED, FINISHED, current_run
from recon_core.workflow.base.notes import OF_DIFFERENCE, OPEN_DIFFERENCES, OPEN_FINDINGS, findings_of
from recon_core.workflow.base.waiting import AWAITS_SIGN_OFF, open_declines, responsible_people, sides_to_sign
from recon_core.workflow.review.outcome import sign_off_of, signatures_of
from recon_core.workflow.views.agreements import Action, VersionState
from recon_core.workflow.views.runs import NOT_ARRIVED, SAME_FILE


class NoticeKind(StrEnum):
    APPROVAL = "approval"
    REJECTED = "rejected"
    SIGNATURE = "signature"
    DECLINED = "declined"
    VERDICT = "verdict"
    FAILED = "failed"
    ASSIGNED = "assigned"
    ANSWERED = "answered"
    DUE = "due"
    LATE = "late"


@dataclass(frozen=True)
class Topic:
    """What a notice is about. It is stored with the notice, so its fields must keep their names."""

    kind: NoticeKind
    subject: str  # the id of the version or the run, or for a `period` of the reconciliation
    before: str | None = None  # the verdict that a new one took the place of
    assignee: str | None = None  # an email
    findings: tuple[str, ...] = ()
    period: date | None = None  # its last day


@dataclass(frozen=True)
class Notice:
    reconciliation: ReconciliationRow
    to: Sequence[str]  # the emails of active people who can see the reconciliation
    what: str
    body: str
    path: str


def notice_of(home: Home, db: Session, topic: Topic) -> Notice | None:
    """Word the notice for a topic.

    None once it is no longer true, its run is pruned, or its reconciliation is archived.
    """
    if topic.period:
        notice = _owed(home, db, topic, topic.period)
    elif topic.kind in _OF_VERSIONS:
        notice = _OF_VERSIONS[topic.kind](db, db.get_one(VersionRow, topic.subject))
    else:
        run = db.get(RunRow, topic.subject)
        notice = _OF_RUNS[topic.kind](db, run, topic) if run else None
    return notice if notice and not notice.reconciliation.archived_at else None


def _approval_wanted(db: Session, version: VersionRow) -> Notice | None:
    if version_state(db, version) != VersionState.AWAITING:
        return None
    last = decisions.last_decisions(approvals_of(db, version))
    waiting = [version.owner(side) for side in decisions.sides_without(last, Action.APPROVED)]
    body = f"Version {version.number} of the terms waits for {_named(db, waiting)} to approve or reject it."
    return _of_version(db, version, waiting, "Approval wanted", body)


def _rejected(db: Session, version: VersionRow) -> Notice | None:
    last = decisions.last_decisions(approvals_of(db, version))
    by = [each.by.email for side in SIDES if (each := last[side]) and each.action == Action.REJECTED]
    if not by or version.reconciliation.proposed != version.number or not version.author or version.author.email in by:
        return None
    body = f"{_named(db, by)} rejected version {version.number} of the terms. Its page gives the reason."
    return _of_version(db, version, [version.author.email], "Terms rejected", body)


def _signature_wanted(db: Session, run: RunRow, topic: Topic) -> Notice | None:
    sign_off = sign_off_of(db, run, signatures_of(db, run))
    waiting = [run.version.owner(side) for side in sides_to_sign(db, run, sign_off)]
    if not (waiting and _awaits_sign_off(db, run)):
        return None
    standing = f"It has {len(sign_off.signatures)} of 2 signatures, and waits for {_named(db, waiting)}."
    changed = " Its review has changed since it was declined." if sign_off.declines else ""
    return _of_run(db, run, waiting, "Signature wanted", f"{_outcome(run)}{changed} {standing}")


def _declined(db: Session, run: RunRow, topic: Topic) -> Notice | None:
    by = [each.by.email for each in open_declines(db, run, sign_off_of(db, run, signatures_of(db, run)))]
    if not (by and _awaits_sign_off(db, run)):
        return None
    body = f"{_outcome(run)} {_named(db, by)} declined to sign it. Its page gives the reason."
    return _of_run(
        db, run, [each.email for each in responsible_people(db, run) if each.email not in by], "Run declined", body
    )


def _new_verdict(db: Session, run: RunRow, topic: Topic) -> Notice | None:
    now = current_run(db, run.reconciliation_id, FINISHED)
    if now is None or now.verdict != run.verdict:
        return None
    body = f"{_outcome(run)} The run before it was {topic.before}." if topic.before else _outcome(run)
    return _of_run(db, run, _people_to_notify(db, run), f"Now {run.verdict}", body)


def _failed(db: Session, run: RunRow, topic: Topic) -> Notice | None:
    if db.scalar(select(RunRow.id).where(RunRow.id == run.id, ANSWERED)):
        return None
    # Its error can quote a row, so it stays on the page.
    if title := {NOT_ARRIVED: "File not arrived", SAME_FILE: "Same file as last time"}.get(run.error_code or ""):
        body = f"{_name(run)} has no file of its own period, and so no verdict. Its page says which file."
        return _of_run(db, run, _people_to_notify(db, run), title, body)
    body = f"{_name(run)} failed and has no verdict. Its page says why."
    return _of_run(db, run, _people_to_notify(db, run), "Run failed", body)


def _findings_given(db: Session, run: RunRow, topic: Topic) -> Notice | None:
    person = find_person(db, topic.assignee or "")
    if person is None:
        return None
    rows: list[tuple[str, RunRow]] = []
    for work in (OPEN_FINDINGS, OPEN_DIFFERENCES):
        # In any run, since a later one may have carried them on before this could be sent.
        held = work.c
        theirs = (
            select(held.finding, RunRow).join(RunRow, RunRow.id == held.run_id).where(held.assignee_id == person.id)
        )
        theirs = theirs.where(RunRow.reconciliation_id == run.reconciliation_id, RunRow.created_at >= run.created_at)
        found = db.execute(theirs.where(held.finding.in_(topic.findings)).order_by(held.finding))
        rows += [(subject, each) for subject, each in found]
    if not rows:
        return None
    holder = min((each for _, each in rows), key=lambda each: each.created_at)
    subjects = [subject for subject, each in rows if each is holder]
    singly = [each for each in subjects if each.startswith(OF_DIFFERENCE)]
    whole = [each for each in subjects if each not in singly]
    what = wording.listed(counted(len(own), noun) for own, noun in ((whole, "finding"), (singly, "row")) if own)
    body = f"{_outcome(holder)} {person.name} has {what} to look into."
    notice = _of_run(db, holder, [person.email], f"{what} {topic.kind}", body)
    return replace(notice, path=f"{notice.path}&finding={next(iter(whole or findings_of(db, holder, singly)))}")


def _owed(home: Home, db: Session, topic: Topic, last_day: date) -> Notice | None:
    about, month = db.get_one(ReconciliationRow, topic.subject), last_day.replace(day=1)
    version, runs = find_version(db, about), months.placed_runs(home, db, [about.id], month)[about.id]
    if not (owed := next((each for each in months.owed(version, month, runs) if each.last_day == last_day), None)):
        return None
    is_late, schedule = topic.kind == NoticeKind.LATE, db.get(ScheduleRow, about.id)
    state = "Its run is not signed off yet." if owed.has_run else "It has not been run in full."
    body = f"The period that ended on {last_day} {'was' if is_late else 'is'} due on {owed.due}. {state}"
    starters = (each.email for each in (about.author, schedule and schedule.person) if each)
    to = _reachable(db, about, [*map(version.owner, SIDES), version.terms.get("assignee"), *starters])
    return Notice(about, to, "Late" if is_late else "Due soon", body, f"/?month={month:%Y-%m}")


def _awaits_sign_off(db: Session, run: RunRow) -> bool:
    return db.scalar(select(RunRow.id).where(RunRow.id == run.id, *AWAITS_SIGN_OFF)) is not None


def _of_version(db: Session, version: VersionRow, to: Iterable[str | None], what: str, body: str) -> Notice:
    about = version.reconciliation
    return Notice(about, _reachable(db, about, to), what, body, f"/agreement?id={about.id}&version={version.number}")


def _of_run(db: Session, run: RunRow, to: Iterable[str | None], what: str, body: str) -> Notice:
    about = run.version.reconciliation
    return Notice(about, _reachable(db, about, to), what, body, f"/result?run={run.id}")


def _reachable(db: Session, about: ReconciliationRow, emails: Iterable[str | None]) -> list[str]:
    people = (find_person(db, email) for email in dict.fromkeys(emails) if email)
    return [each.email for each in people if each and each.active and can_see(db, each, about.id)]


def _people_to_notify(db: Session, run: RunRow) -> list[str | None]:
    """The emails of a run's owners, its assignee, and whoever started it or set its schedule."""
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


_OF_VERSIONS: dict[NoticeKind, Callable[[Session, VersionRow], Notice | None]] = {
    NoticeKind.APPROVAL: _approval_wanted,
    NoticeKind.REJECTED: _rejected,
}
_OF_RUNS: dict[NoticeKind, Callable[[Session, RunRow, Topic], Notice | None]] = {
    NoticeKind.SIGNATURE: _signature_wanted,
    NoticeKind.DECLINED: _declined,
    NoticeKind.VERDICT: _new_verdict,
    NoticeKind.FAILED: _failed,
    NoticeKind.ASSIGNED: _findings_given,
    NoticeKind.ANSWERED: _findings_given,
}
