"""Making a group, and saying which tables are in it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import delete, select

from recon_core.agreement import SIDES
from recon_core.result.encoding import encode
from recon_core.store.tables import GroupRow, MemberRow, now
from recon_core.workflow import grants
from recon_core.workflow.access import Visit, reading, writing
from recon_core.workflow.connections.browsing import tables
from recon_core.workflow.entries import email_address, typed
from recon_core.workflow.errors import Refused
from recon_core.workflow.groups import rows
from recon_core.workflow.groups.pairing import pair_tables
from recon_core.workflow.groups.preparing import agreement_for
from recon_core.workflow.groups.values import Pair, Plan
from recon_core.workflow.views.people import User

_LONGEST_NAME = 60  # leaves room for a table's name within a reconciliation's


def pair(me: User, plan: Plan) -> list[Pair]:
    """Every table of the two schemas, paired by name. Only the catalogs are read."""
    found = {side: tables(me, plan.side(side).connection, plan.side(side).schema) for side in SIDES}
    return pair_tables(plan, found)


def create(me: User, name: str, plan: Plan) -> str:
    """Store the group and its pairs, and return its id. `prepare` then makes the agreements."""
    pairs = pair(me, plan)
    name = typed(name, "group's name", limit=_LONGEST_NAME)
    tag = re.sub(r"[\W_]+", "-", name.casefold()).strip("-") or name
    plan = _checked(plan)
    agreement_for(name, tag, plan, Pair("table", "source", "target"), ["id"])  # faults that every table would have
    if not any(each.source and each.target for each in pairs):
        raise Refused("No table has a partner. Check the two schemas, and the patterns of their names.")
    with writing(me) as visit:
        visit.need_steward("make a group")
        grants.need(visit.db, visit.person, rows.connections_of(plan))
        grants.need_owners(visit.db, (plan.side(side).owner for side in SIDES), rows.connections_of(plan))
        if visit.db.scalar(select(GroupRow.id).filter_by(tag=tag)):
            raise Refused(f"Another group is already called {name}, or nearly so. Give this one another name.")
        group = GroupRow(name=name, tag=tag, plan=encode(plan), author_id=visit.person.id)
        visit.db.add(group)
        visit.db.flush()
        _add(visit, group, pairs)
        visit.record("group.made", group.id, name=name, tables=len(pairs))
        return group.id


def look_again(me: User, group_id: str) -> None:
    """List both schemas anew. A pair stays even if its table has gone, so that its run fails for all to see."""
    with reading(me) as visit:
        plan = rows.plan_of(rows.group_to_change(visit, group_id))
    pairs = pair(me, plan)
    with writing(me) as visit:
        group = rows.group_to_change(visit, group_id)
        members = rows.members_of(visit.db, group.id)
        kept = [each for each in members if each.source_table and each.target_table]
        sources, targets = {each.source_table for each in kept}, {each.target_table for each in kept}
        alone = {(each.source_table, each.target_table): each for each in members if each not in kept}
        new = []
        for found in pairs:
            source = None if found.source in sources else found.source
            target = None if found.target in targets else found.target
            if (source or target) and not alone.pop((source, target), None):
                new.append(replace(found, source=source, target=target))
        # A source table that has gone was never shown to have arrived, so it stays until someone leaves it out.
        arrived = {each.source for each in new}
        gone = [each for each in alone.values() if not each.source_table or each.source_table in arrived]
        for member in gone:
            visit.db.delete(member)
        _add(visit, group, new)
        group.listed_at = now()
        visit.record("group.listed_again", group.id, added=len(new), removed=len(gone))


def pair_by_hand(me: User, group_id: str, source_id: str, target_id: str) -> None:
    """Join two members that have no partner: a table and its renamed copy."""
    with writing(me) as visit:
        group = rows.group_to_change(visit, group_id)
        source, target = (rows.find_member(visit, group, each) for each in (source_id, target_id))
        if source.target_table or target.source_table:
            raise Refused("Choose one table of each side, both without a partner.")
        source.target_table, source.left_out = target.target_table, None
        visit.db.delete(target)
        visit.record("group.tables_paired", group.id, source=source.source_table, target=source.target_table)


def leave_out(me: User, group_id: str, member_id: str, reason: str | None) -> None:
    """Stop counting a table that has no agreement. It stays in the grid with the reason. None takes it back in."""
    with writing(me) as visit:
        group = rows.group_to_change(visit, group_id)
        member = rows.find_member(visit, group, member_id)
        if reason is not None:
            reason = typed(reason, "reason for leaving it out")
            if member.reconciliation_id and not visit.reconciliation(member.reconciliation_id).archived_at:
                raise Refused(f"{member.title} has an agreement. Archive that first, then leave the table out.")
        member.left_out = reason and f"Left out by {visit.person.name}: {reason}"
        action = "group.table_left_out" if reason else "group.table_taken_back"
        visit.record(action, group.id, table=member.title, reason=reason)


def remove(me: User, group_id: str) -> None:
    """Forget the group. Its reconciliations and their runs stay."""
    with writing(me) as visit:
        group = rows.group_to_change(visit, group_id)
        visit.db.execute(delete(MemberRow).filter_by(group_id=group.id))
        visit.db.delete(group)
        visit.record("group.removed", group.id, name=group.name)


def _checked(plan: Plan) -> Plan:
    source, target = (
        replace(own, owner=email_address(typed(own.owner, f"owner of {own.name}")))
        for own in (plan.source, plan.target)
    )
    ignore = tuple(each.strip() for each in plan.ignore if each.strip())
    if any(not each.strip("*") for each in ignore):
        raise Refused("`*` alone would ignore every column. Name the load columns more closely, as in `etl_*`.")
    return replace(plan, source=source, target=target, ignore=ignore, grain=typed(plan.grain, "grain"))


def _add(visit: Visit, group: GroupRow, pairs: Sequence[Pair]) -> None:
    visit.db.add_all(
        MemberRow(group_id=group.id, title=p.title, source_table=p.source, target_table=p.target, left_out=p.left_out)
        for p in pairs
    )
