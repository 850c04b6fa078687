"""What approvals and signatures have in common: each side's owner decides, and their latest decision counts."""

from collections.abc import Sequence
from typing import Any, TypeVar

from sqlalchemy.orm import Session

from recon_core.agreement import SIDES, SideName, other
from recon_core.result import Both
from recon_core.store.canonical import canonical, sealed, sha256
from recon_core.store.tables import ApprovalRow, SignatureRow, VersionRow, now
from recon_core.workflow.base.access import UserTransaction, find_person, person_by_id, person_view
from recon_core.workflow.base.settings import policies_in
from recon_core.workflow.views.agreements import Action, Decision, Owner

DecisionRow = TypeVar("DecisionRow", ApprovalRow, SignatureRow)
LastDecisions = Both[Decision | None]
YES = (Action.APPROVED, Action.SIGNED)


def decision_views(db: Session, rows: Sequence[DecisionRow]) -> tuple[Decision, ...]:
    return tuple(
        Decision(row.side, Action(row.action), person_by_id(db, row.person_id), row.comment, row.at, row.seen)
        for row in rows
    )


def last_decisions(decisions: Sequence[Decision]) -> LastDecisions:
    """Each side's latest decision."""
    last = {decision.side: decision for decision in decisions}
    return Both(last.get("source"), last.get("target"))


def sides_that(last: LastDecisions, *actions: Action) -> list[SideName]:
    """The sides whose latest decision is one of `actions`."""
    return [side for side in SIDES if (decision := last[side]) and decision.action in actions]


def sides_without(last: LastDecisions, action: Action) -> list[SideName]:
    """The sides whose latest decision, if they have made any, is not `action`."""
    return [side for side in SIDES if side not in sides_that(last, action)]


def owners(db: Session, version: VersionRow) -> Both[Owner | None]:
    def owner(side: SideName) -> Owner | None:
        email, named = version.owner(side), version.terms[side].get("owner")
        if email is None:
            return None
        person = find_person(db, email)
        return Owner(email, person_view(person) if person else None, named if named != email else None)

    return Both(owner("source"), owner("target"))


def one_person(version: VersionRow, last: LastDecisions) -> bool:
    """Whether one person is responsible for both sides: whoever approved or signed for a side, else its owner."""
    source, target = (_answers_for(version, last, side) for side in SIDES)
    return source is not None and source == target


def policy_on_both_sides(tx: UserTransaction, version: VersionRow, last: LastDecisions) -> str | None:
    """Why the policy against one owner for both sides stops this person from approving or signing, if it does."""
    both = any(_answers_for(version, last, other(side)) == tx.person.email for side in tx.sides(version))
    if both and policies_in(tx.db).forbid_one_owner:
        return "One person may not answer for both sides here. Ask an admin to hand one side to someone else."
    return None


def only_owners_message(db: Session, version: VersionRow, can: str) -> str:
    held = owners(db, version)
    names = dict.fromkeys(owner.name for side in SIDES if (owner := held[side]))
    return f"Only an owner can {can}. Ask {' or '.join(names) or 'its author to name the owners'}."


def append_decision(
    tx: UserTransaction,
    table: type[DecisionRow],
    earlier: Sequence[Decision],
    side: SideName,
    action: Action,
    *,
    comment: str,
    seen: str,
    **columns: Any,
) -> str:
    """Add one side's decision, and return the digest of its record."""
    turn = sum(decision.side == side for decision in earlier) + 1
    facts = {"side": side, "turn": turn, "action": action, "comment": comment, "seen": seen, "at": now()}
    record = canonical(**sealed(facts, "comment"), by={"email": tx.person.email, "name": tx.person.name})
    tx.db.add(table(**facts, **columns, person_id=tx.person.id, record=record, digest=sha256(record)))
    return sha256(record)


def _answers_for(version: VersionRow, last: LastDecisions, side: SideName) -> str | None:
    decision = last[side]
    return decision.by.email if decision and decision.action in YES else version.owner(side)
