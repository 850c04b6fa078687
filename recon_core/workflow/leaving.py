"""When someone leaves: what they hold, and handing all of it to a successor."""

from dataclasses import dataclass, replace

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES, SideName
from recon_core.errors import ReconError
from recon_core.store.tables import DraftRow, GroupRow, PersonRow, ReconciliationRow, ScheduleRow, TraceRow, VersionRow
from recon_core.workflow import grants
from recon_core.workflow.access import Visit, active_person, find_version, reading, sees, writing
from recon_core.workflow.accounts import deactivate, managed
from recon_core.workflow.entries import typed
from recon_core.workflow.errors import Refused
from recon_core.workflow.reconciliations import hand_over
from recon_core.workflow.review import assign_finding
from recon_core.workflow.tasks import assigned_findings
from recon_core.workflow.views.people import Role, User
from recon_core.workflow.views.runs import Task

_TO = "hand over what someone holds"


@dataclass(frozen=True)
class HeldSide:
    reconciliation_id: str
    name: str
    side: SideName
    label: str


@dataclass(frozen=True)
class Holdings:
    sides: tuple[HeldSide, ...]
    # By the names of reconciliations.
    authored: tuple[str, ...]
    scheduled: tuple[str, ...]
    assignee_of: tuple[str, ...]  # a term of the agreement, which only a new version can change
    drafts: int
    findings: tuple[Task, ...]  # assigned to them, and still open


def holdings(me: User, email: str) -> Holdings:
    """Admins only."""
    with reading(me) as visit:
        return _holdings(visit, managed(visit, email, _TO))


def hand_over_all(me: User, email: str, successor: str, reason: str = "") -> tuple[str, ...]:
    """Admins only. Deactivates the person, and gives the successor all that they hold.

    Returns what is left to do, a sentence each. It can be called again with another successor for what is left.
    """
    reason = typed(reason, "reason", required=False)
    with writing(me) as visit:
        leaver, heir = managed(visit, email, _TO), active_person(visit.db, successor)
        if leaver is heir:
            raise Refused("Nobody can succeed themselves. Choose someone else.")
        if leaver is visit.person:
            raise Refused("You would be logged out halfway. Ask another admin to hand over what you hold.")
        held = _holdings(visit, leaver)
        deactivate(visit, leaver)
    left = [f"{name} still gives new findings to {email}. Name another assignee in it." for name in held.assignee_of]
    # One at a time, so that a side which a policy or a missing grant holds back does not stop the others.
    for each in held.sides:
        try:
            hand_over(me, each.reconciliation_id, each.side, successor, reason, leaver=email)
        except ReconError as refusal:
            left.append(f"{each.label} of {each.name} was not handed over. {refusal}")
    # After the sides, since holding one may be what lets the successor see a reconciliation.
    with writing(me) as visit:
        left += _pass_on(visit, managed(visit, email, _TO), active_person(visit.db, successor), reason)
    for task in held.findings:
        try:
            assign_finding(me, task.run_id or "", task.finding or "", successor, f"Taken over from {email}.")
        except ReconError as refusal:
            left.append(f"A finding of {task.name}, in run `{task.run_id}`, is still assigned to {email}. {refusal}")
    return tuple(left)


def _holdings(visit: Visit, person: PersonRow) -> Holdings:
    db = visit.db
    rows = visit.reconciliations(archived=True)
    owned = (VersionRow.source_owner == person.email) | (VersionRow.target_owner == person.email)
    sides = {
        (version.reconciliation_id, side): HeldSide(
            version.reconciliation_id, version.reconciliation.name, side, version.terms[side].get("label") or side
        )
        for version in db.scalars(select(VersionRow).where(owned).order_by(VersionRow.created_at))
        for side in SIDES
        if version.owner(side) == person.email
    }
    scheduled = set(db.scalars(select(ScheduleRow.reconciliation_id).filter_by(person_id=person.id)))
    live = [row for row in rows if row.archived_at is None]
    return Holdings(
        sides=tuple(sides.values()),
        authored=tuple(row.name for row in rows if row.author_id == person.id),
        scheduled=tuple(row.name for row in rows if row.id in scheduled),
        assignee_of=tuple(row.name for row in live if find_version(db, row).terms.get("assignee") == person.email),
        drafts=len(db.scalars(select(DraftRow.id).filter_by(author_id=person.id)).all()),
        findings=tuple(assigned_findings(replace(visit, person=person), [row.id for row in live])),
    )


def _pass_on(visit: Visit, leaver: PersonRow, heir: PersonRow, reason: str) -> list[str]:
    """What they wrote and scheduled, as far as the successor could look after it. Returns what is left."""
    db, left, authored, scheduled = visit.db, [], [], []
    for row in visit.reconciliations(archived=True):
        schedule = db.scalar(select(ScheduleRow).filter_by(reconciliation_id=row.id, person_id=leaver.id))
        lacking = grants.withheld(db, heir, grants.used_by(db, row.id))
        no_grant = lacking and f"{heir.name} may not use `{lacking[0]}`. Grant it, or choose someone else."
        if row.author_id == leaver.id:
            if no_grant:
                left.append(f"{leaver.email} is still the author of {row.name}. {no_grant}")
            else:
                row.author = heir
                authored.append(row.name)
        if schedule:
            # Its failures wait for whoever set it, and would wait unseen.
            if why := no_grant or _cannot_mind(db, heir, row):
                left.append(f"The schedule of {row.name} was not handed over. {why}")
            else:
                schedule.person = heir
                scheduled.append(row.name)
    drafts = len(db.scalars(select(DraftRow.id).filter_by(author_id=leaver.id)).all())
    if heir.role != Role.VIEWER:
        for table in (DraftRow, GroupRow, TraceRow):
            db.execute(update(table).filter_by(author_id=leaver.id).values(author_id=heir.id))
    elif drafts:
        left.append(f"{heir.name} is a viewer, and cannot take over drafts. Make them a steward, or choose one.")
        drafts = 0
    passed = {"reconciliations": authored, "schedules": scheduled, "drafts": drafts}
    visit.record("person.succeeded", leaver.email, successor=heir.email, reason=reason, **passed)
    return left


def _cannot_mind(db: Session, heir: PersonRow, row: ReconciliationRow) -> str | None:
    if heir.role == Role.VIEWER:
        return f"{heir.name} is a viewer, and could not run it again. Make them a steward, or choose one."
    return None if sees(db, heir, row.id) else f"{heir.name} cannot see it. Add them on its Agreement page."
