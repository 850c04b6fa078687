"""Pairs of which a table was dropped. Such a pair counts against its group until a person leaves it out."""

from collections.abc import Sequence

from sqlalchemy import select

from recon_core.agreement import SIDES, SideName, other
from recon_core.store.tables import EventRow, GroupRow, MemberRow
from recon_core.workflow.access import Visit
from recon_core.workflow.grants import folded
from recon_core.workflow.groups import rows
from recon_core.workflow.groups.values import Pair, Plan
from recon_core.workflow.trail_events import event_view


def sides_without(plan: Plan, pair: Pair, listing: Sequence[Pair]) -> list[SideName]:
    """The sides whose schema no longer holds the pair's table."""
    sources, targets = {each.source for each in listing}, {each.target for each in listing}
    # Within one schema each table is listed once, on the side that its name suggests.
    if len({(folded(own.connection), own.schema) for own in (plan.source, plan.target)}) == 1:
        sources = targets = sources | targets
    held = (pair.source in sources, pair.target in targets)
    return [side for side, there in zip(SIDES, held, strict=True) if not there]


def in_words(plan: Plan, lacking: Sequence[SideName]) -> str:
    if len(lacking) == len(SIDES):
        return "Neither side has the table any more."
    return f"{plan.side(lacking[0]).name} no longer has the table, but {plan.side(other(lacking[0])).name} does."


def note_dropped(visit: Visit, group: GroupRow, paired: Sequence[MemberRow], listing: Sequence[Pair]) -> list[str]:
    """Fail each pair that lacks a table, whatever its last run said, and return their titles.

    One that was left out for lack of a table counts again once both sides have it.
    """
    plan, excused, dropped = rows.plan_of(group), _left_out_as_dropped(visit, group), []
    for member in paired:
        lacking = sides_without(plan, rows.pair_of(member), listing)
        if lacking and not member.left_out:
            member.keyless = False
            rows.note_problem(member, f"{in_words(plan, lacking)} Restore it and run it again, or leave it out.")
            dropped.append(member.title)
        elif not lacking and member.left_out and member.title in excused:
            take_back(visit, group, member, "Both sides have the table again.")
    return dropped


def take_back(visit: Visit, group: GroupRow, member: MemberRow, reason: str | None = None) -> None:
    member.left_out = None
    if member.reconciliation_id:
        rows.note_problem(member, "It was left out, and has not run since it was taken back in.")
    visit.record("group.table_taken_back", group.id, table=member.title, reason=reason)


def _left_out_as_dropped(visit: Visit, group: GroupRow) -> set[str]:
    """The titles of the tables that were last left out for that reason, which only the trail keeps."""
    query = select(EventRow).filter_by(subject=group.id, action="group.table_left_out").order_by(EventRow.number)
    details = (event_view(row).details for row in visit.db.scalars(query))
    last = {each.get("table", ""): each.get("dropped") for each in details}
    return {title for title, dropped in last.items() if dropped}
