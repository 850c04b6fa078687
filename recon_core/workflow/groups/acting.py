"""Approving and running a group's agreements together. Each is approved, and run, as it would be alone."""

from collections.abc import Callable, Collection, Mapping

from sqlalchemy import select

from recon_core.errors import ReconError
from recon_core.store.tables import RunRow
from recon_core.workflow import approvals, queue
from recon_core.workflow.access import find_version, reading, writing
from recon_core.workflow.entries import typed
from recon_core.workflow.errors import Stale
from recon_core.workflow.groups import rows
from recon_core.workflow.groups.turns import in_turn
from recon_core.workflow.runs import RunRequest, enqueue
from recon_core.workflow.views.people import User

Shown = Mapping[str, int]  # by a reconciliation's id, the number of the version that was on the screen


def approve(me: User, group_id: str, shown: Shown, comment: str = "") -> list[str]:
    """Approve exactly these versions. Returns a sentence for each that could not be."""
    return _decide(me, group_id, shown, approvals.approve, typed(comment, "comment", required=False))


def reject(me: User, group_id: str, shown: Shown, comment: str) -> list[str]:
    return _decide(me, group_id, shown, approvals.reject, typed(comment, "reason for rejecting"))


def run(me: User, group_id: str, only: Collection[str] | None = None) -> int:
    """Queue a run of each member that has an agreement, or of `only` those members. Returns how many were queued.

    One that is already waiting or running is passed over. One that cannot start shows in the grid as failed.
    """
    queue.fail_abandoned(me.home)
    with writing(me) as visit:
        group, queued = rows.find_group(visit, group_id), 0
        visit.need_steward("start a run")
        busy = set(visit.db.scalars(select(RunRow.reconciliation_id).where(RunRow.state.in_(queue.ACTIVE))))
        for member in rows.members_of(visit.db, group.id):
            unwanted = member.left_out or (only is not None and member.id not in only)
            if unwanted or not member.reconciliation_id or member.reconciliation_id in busy:
                continue
            try:
                enqueue(visit, find_version(visit.db, visit.reconciliation(member.reconciliation_id)), {}, RunRequest())
            except ReconError as problem:
                rows.note_problem(member, f"Its run could not start. {problem}")
            else:
                # An earlier problem stays on the member: this run outdates it, unless the run is cancelled.
                queued += 1
        return queued


def _decide(
    me: User, group_id: str, shown: Shown, decide: Callable[[User, str, int, str], object], comment: str
) -> list[str]:
    with reading(me) as visit:
        titles = {m.reconciliation_id: m.title for m in rows.members_of(visit.db, rows.find_group(visit, group_id).id)}
    if not shown.keys() <= titles.keys():
        raise Stale("Some of these agreements are not in this group. Reload the page.")
    return in_turn({each: titles[each] for each in shown}, lambda each: decide(me, each, shown[each], comment))
