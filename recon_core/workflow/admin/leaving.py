"""When someone leaves: what they hold, and handing all of it to a successor."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES, SideName
from recon_core.errors import ReconError
from recon_core.store.tables import DraftRow, GroupRow, PersonRow, ReconciliationRow, ScheduleRow, TraceRow, VersionRow
from recon_core.text import listed
from recon_core.workflow.accounts.managing import deactivate, person_to_manage
from recon_core.workflow.agreements import succession
from recon_core.workflow.agreements.reconciliations import hand_over
from recon_core.workflow.base import access
from recon_core.workflow.base.access import UserTransaction, active_person, can_see, find_version, read_as, write_as
from recon_core.workflow.base.errors import Refused
from recon_core.workflow.base.notes import difference_subject
from recon_core.workflow.base.validation import clean_text
from recon_core.workflow.groups.rows import plan_of
from recon_core.workflow.review import results
from recon_core.workflow.review.findings import assign_differences, assign_finding, reassign_finding
from recon_core.workflow.status import assigned_findings
from recon_core.workflow.views.admin import Role, User
from recon_core.workflow.views.runs import Task

_HANDING_OVER = "hand over what someone holds"


@dataclass(frozen=True)
class HeldSide:
    reconciliation_id: str
    name: str
    side: SideName
    label: str

    def __str__(self) -> str:
        return f"{self.label} of {self.name}"


@dataclass(frozen=True)
class HeldGroupSide:
    """A side for which a group names someone, who therefore comes to own it in each table that joins the group."""

    group_id: str
    name: str
    side: SideName
    label: str

    def __str__(self) -> str:
        return f"{self.label} of the group {self.name}"


@dataclass(frozen=True)
class Holdings:
    """Everything that one person owns or is responsible for."""

    sides: tuple[HeldSide, ...]
    # By the names of reconciliations.
    authored: tuple[str, ...]
    scheduled: tuple[str, ...]
    assignee_of: tuple[str, ...]  # a term of the agreement, which only a new version can change
    drafts: int
    findings: tuple[Task, ...]  # assigned to them, and still open
    group_sides: tuple[HeldGroupSide, ...] = ()

    def without(self, kept: "Holdings") -> "Holdings":
        """What was handed over, if `kept` is what the same person holds afterwards."""
        return Holdings(
            sides=tuple(each for each in self.sides if each not in kept.sides),
            authored=tuple(each for each in self.authored if each not in kept.authored),
            scheduled=tuple(each for each in self.scheduled if each not in kept.scheduled),
            assignee_of=tuple(each for each in self.assignee_of if each not in kept.assignee_of),
            drafts=self.drafts - kept.drafts,
            findings=tuple(each for each in self.findings if each not in kept.findings),
            group_sides=tuple(each for each in self.group_sides if each not in kept.group_sides),
        )


def holdings(me: User, email: str) -> Holdings:
    """What a person owns or is responsible for. Admins only."""
    with read_as(me) as tx:
        return _holdings(tx, person_to_manage(tx, email, _HANDING_OVER))


def hand_over_all(me: User, email: str, successor: str, reason: str = "") -> tuple[str, ...]:
    """Admins only. Deactivates the person, and gives the successor all that they hold.

    Returns what is left to do, a sentence each. It can be called again with another successor for what is left.
    """
    reason = clean_text(reason, "reason", required=False)
    with write_as(me) as tx:
        leaver, heir = person_to_manage(tx, email, _HANDING_OVER), active_person(tx.db, successor)
        if leaver is heir:
            raise Refused("Nobody can succeed themselves. Choose someone else.")
        if leaver is tx.person:
            raise Refused("You would be logged out halfway. Ask another admin to hand over what you hold.")
        held = _holdings(tx, leaver)
        deactivate(tx, leaver)
    left = [f"{name} still gives new findings to {email}. Name another assignee in it." for name in held.assignee_of]
    # One at a time, so that a side which a policy or a missing grant holds back does not stop the others.
    refused = defaultdict(list)
    for each in held.sides:
        try:
            hand_over(me, each.reconciliation_id, each.side, successor, reason, leaver=email)
        except ReconError as refusal:
            refused[str(refusal)].append(str(each))
    # After the sides, since holding one may be what lets the successor see a reconciliation.
    with write_as(me) as tx:
        leaver, heir = person_to_manage(tx, email, _HANDING_OVER), active_person(tx.db, successor)
        for own in _group_sides(tx.db, leaver):
            try:
                succession.pass_group_side(tx, tx.db.get_one(GroupRow, own.group_id), own.side, heir.email)
            except Refused as refusal:
                refused[str(refusal)].append(str(own))
        for why, sides in refused.items():
            left.append(f"{listed(sides)} {'was' if len(sides) == 1 else 'were'} not handed over. {why}")
        kept = _holdings(tx, leaver)
        _rename_in_drafts(tx, leaver, heir, kept.sides)
        left += _pass_on(tx, leaver, heir, reason, list(map(str, held.without(kept).sides)))
    for task in held.findings:
        try:
            # A signed review is frozen, so there the finding is passed on beside it.
            frozen = results.run(me, task.run_id or "", rows=False).sign_off.frozen
            run_id, note = task.run_id or "", f"Taken over from {email}."
            if task.differences and not frozen:
                assign_differences(me, run_id, task.differences, successor, note)
            else:
                subjects = [*map(difference_subject, task.differences)] or task.finding or ""
                (reassign_finding if frozen else assign_finding)(me, run_id, subjects, successor, note)
        except ReconError as refusal:
            left.append(f"A finding of {task.name}, in run `{task.run_id}`, is still assigned to {email}. {refusal}")
    return tuple(left)


def _holdings(tx: UserTransaction, person: PersonRow) -> Holdings:
    db = tx.db
    rows = tx.reconciliations(archived=True)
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
        findings=tuple(assigned_findings(replace(tx, person=person), [row.id for row in live])),
        group_sides=_group_sides(db, person),
    )


def _group_sides(db: Session, person: PersonRow) -> tuple[HeldGroupSide, ...]:
    return tuple(
        HeldGroupSide(group.id, group.name, side, own.name)
        for group in db.scalars(select(GroupRow).order_by(GroupRow.tag))
        for side in SIDES
        if (own := plan_of(group).side(side)).owner == person.email
    )


def _rename_in_drafts(tx: UserTransaction, leaver: PersonRow, heir: PersonRow, refused: Sequence[HeldSide]) -> None:
    """Name the successor in every draft, even where no version names the leaver yet, except for the `refused` sides."""
    kept = {(each.reconciliation_id, each.side) for each in refused}
    for draft in tx.db.scalars(select(DraftRow)).all():
        for side in SIDES:
            if (draft.reconciliation_id, side) not in kept:
                succession.rename_in_draft(tx, draft, side, [leaver.email], heir.email)


def _pass_on(tx: UserTransaction, leaver: PersonRow, heir: PersonRow, reason: str, sides: list[str]) -> list[str]:
    """Give the successor what the leaver wrote and scheduled, as far as they may have it. Returns what is left to do.

    `sides`, which were handed over before this, are recorded in the same event.
    """
    db, left, authored, scheduled = tx.db, [], [], []
    for row in tx.reconciliations(archived=True):
        schedule = db.scalar(select(ScheduleRow).filter_by(reconciliation_id=row.id, person_id=leaver.id))
        lacking = access.denied_connections(db, heir, access.connections_used_by(db, row.id))
        no_grant = lacking and f"{heir.name} may not use `{lacking[0]}`. Grant it, or choose someone else."
        if row.author_id == leaver.id:
            if no_grant:
                left.append(f"{leaver.email} is still the author of {row.name}. {no_grant}")
            else:
                row.author = heir
                authored.append(row.name)
        if schedule:
            # Its failures wait for whoever set it, and would wait unseen.
            if why := no_grant or _why_cannot_take_schedule(db, heir, row):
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
    tx.record("person.succeeded", leaver.email, successor=heir.email, reason=reason, sides=sides, **passed)
    return left


def _why_cannot_take_schedule(db: Session, heir: PersonRow, row: ReconciliationRow) -> str | None:
    if heir.role == Role.VIEWER:
        return f"{heir.name} is a viewer, and could not run it again. Make them a steward, or choose one."
    return None if can_see(db, heir, row.id) else f"{heir.name} cannot see it. Add them on its Agreement page."
