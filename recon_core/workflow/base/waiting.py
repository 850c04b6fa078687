"""Whom a finished run waits for. People's lists and their notices both go by this."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from recon_core.agreement import SideName
from recon_core.store.tables import NoteRow, PersonRow, RunRow, ScheduleRow
from recon_core.workflow.base.access import find_person, sees
from recon_core.workflow.base.current_run import ANSWERED, FINISHED, OF_AGREED_VERSION, REPLACED
from recon_core.workflow.base.decisions import sides_without
from recon_core.workflow.views.admin import Role
from recon_core.workflow.views.agreements import Action, Decision
from recon_core.workflow.views.results import SignOff
from recon_core.workflow.views.runs import SignOffState

_ASKS_OWNERS = RunRow.request["ask_owners"].as_boolean().is_not(False)
# A run that is only watched, or whose terms were replaced, asks for no signature until an owner takes it up.
AWAITS_SIGN_OFF: Sequence[ColumnElement[bool]] = (
    FINISHED,
    OF_AGREED_VERSION,
    RunRow.purged_at.is_(None),
    RunRow.sign_off != SignOffState.SIGNED,
    or_(RunRow.sign_off != SignOffState.UNSIGNED, _ASKS_OWNERS),
    ~ANSWERED,
    or_(RunRow.sign_off != SignOffState.UNSIGNED, ~REPLACED),  # last, since it costs most and rules out fewest
)


def sides_to_sign(db: Session, run: RunRow, sign_off: SignOff) -> list[SideName]:
    """The sides whose turn it is. While the run is declined, that is a decliner's once the review has changed."""
    if sign_off.declines:
        return [each.side for each in sign_off.declines if first_change(db, run, each)]
    return sides_without(sign_off.standing, Action.SIGNED)


def open_declines(db: Session, run: RunRow, sign_off: SignOff) -> list[Decision]:
    """Those that nobody has yet done anything about."""
    return [each for each in sign_off.declines if not first_change(db, run, each)]


def caretakers(db: Session, run: RunRow) -> list[PersonRow]:
    """Whoever prepared the run or set its schedule. If they cannot run it again: its author, else the admins."""
    schedule = db.get(ScheduleRow, run.reconciliation_id) if run.request.get("origin") else None
    for person in (run.preparer, schedule and schedule.person, run.version.reconciliation.author):
        if person and person.role != Role.VIEWER and able(db, run, person.email):
            return [person]
    return list(db.scalars(select(PersonRow).filter_by(role=Role.ADMIN, active=True)))


def able(db: Session, run: RunRow, email: str) -> PersonRow | None:
    """The person, if they are active and can see the run."""
    person = find_person(db, email)
    return person if person and person.active and sees(db, person, run.reconciliation_id) else None


def first_change(db: Session, run: RunRow, decline: Decision) -> int | None:
    """The id of the review's first entry since the decline. The decliner's own only add to their reason."""
    later = select(NoteRow.id).join(PersonRow, PersonRow.id == NoteRow.person_id)
    later = later.where(NoteRow.run_id == run.id, NoteRow.at > decline.at, PersonRow.email != decline.by.email)
    return db.scalar(later.order_by(NoteRow.id).limit(1))
