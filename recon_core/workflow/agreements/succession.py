"""Updates the owners that drafts and groups name when a side is handed over.

A version's terms never change, so who owns its sides today is stored beside them. A group's plan is read here as stored
JSON, since the `groups` package builds on this module.
"""

from collections.abc import Collection, Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES, SideName, other
from recon_core.store.tables import DraftRow, GroupRow, MemberRow, ReconciliationRow, now
from recon_core.workflow.base import access
from recon_core.workflow.base.access import UserTransaction, find_version
from recon_core.workflow.base.errors import Refused
from recon_core.workflow.base.settings import policies_in
from recon_core.workflow.base.validation import folded_email


def require_eligible(db: Session, successor: str, across: Collection[str | None], connections: Collection[str]) -> None:
    """Refuse a successor whom a policy or a missing grant excludes. `across` are the owners of the other side."""
    if policies_in(db).forbid_one_owner and successor in across:
        raise Refused(f"{successor} holds the other side, and one person may not own both here. Choose someone else.")
    access.require_owner_access(db, [successor], connections)


def named_in_draft(draft: DraftRow, side: SideName) -> str | None:
    """The owner that a draft names. Its terms are not checked, so they may have any shape."""
    own = draft.terms.get(side)
    owner = own.get("owner") if isinstance(own, Mapping) else None
    return folded_email(owner) if isinstance(owner, str) else None


def rename_in_draft(
    tx: UserTransaction, draft: DraftRow, side: SideName, leavers: Collection[str], successor: str
) -> None:
    """Replace a leaver as owner in a draft.

    Its revision goes up, so that an open editor cannot save the leaver back.
    """
    if named_in_draft(draft, side) in leavers:
        draft.terms = {**draft.terms, side: {**draft.terms[side], "owner": successor}}
        draft.revision, draft.editor_id, draft.edited_at = draft.revision + 1, tx.person.id, now()


def pass_group_side(tx: UserTransaction, group: GroupRow, side: SideName, successor: str) -> None:
    """Make the successor the owner of this side for each table that joins the group from now on."""
    plan, leaver = group.plan, group.plan[side]["owner"]
    require_eligible(tx.db, successor, [plan[other(side)]["owner"]], [plan[each]["connection"] for each in SIDES])
    group.plan = {**plan, side: {**plan[side], "owner": successor}}
    tx.record("group.side_handed_over", group.id, name=group.name, side=side, leaver=leaver, successor=successor)


def groups_left_by(db: Session, reconciliation_id: str, side: SideName, leaver: str) -> list[GroupRow]:
    """This reconciliation's groups that name the leaver for a side which they no longer hold in any of its tables."""

    def holders(group: GroupRow) -> set[str | None]:
        tables = db.scalars(select(ReconciliationRow).join(MemberRow).where(MemberRow.group_id == group.id)).all()
        return {find_version(db, each).owner(side) for each in tables}

    own = db.scalars(select(GroupRow).join(MemberRow).where(MemberRow.reconciliation_id == reconciliation_id)).all()
    return [group for group in own if group.plan[side]["owner"] == leaver and leaver not in holders(group)]
