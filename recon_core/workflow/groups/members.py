"""Making a group, and saying which tables are in it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import delete, select

from recon_core.agreement import SIDES
from recon_core.result.encoding import encode
from recon_core.store.tables import GroupRow, MemberRow, now
from recon_core.workflow import archive, grants
from recon_core.workflow.access import Visit, reading, writing
from recon_core.workflow.connections.browsing import tables
from recon_core.workflow.entries import email_address, typed
from recon_core.workflow.errors import Refused
from recon_core.workflow.groups import dropping, rows
from recon_core.workflow.groups.adopting import paired_as_before
from recon_core.workflow.groups.pairing import pair_tables
from recon_core.workflow.groups.terms import Template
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
    template = checked(name, plan)
    name, tag, plan = template.name, template.tag, template.plan
    with writing(me) as visit:
        visit.need_steward("make a group")
        grants.need(visit.db, visit.person, rows.connections_of(plan))
        pairs = paired_as_before(visit, template, pairs)
        if not any(each.source and each.target for each in pairs):
            raise Refused("No table has a partner. Check the two schemas, and the patterns of their names.")
        grants.need_owners(visit.db, (plan.side(side).owner for side in SIDES), rows.connections_of(plan))
        need_free_name(visit, name)
        group = GroupRow(name=name, tag=tag, plan=encode(plan), author_id=visit.person.id)
        visit.db.add(group)
        visit.db.flush()
        _add(visit, group, pairs)
        visit.record("group.made", group.id, name=name, tables=len(pairs))
        return group.id


def look_again(me: User, group_id: str) -> None:
    """List both schemas anew. A pair stays even if a table of it has gone, and counts as failed."""
    with reading(me) as visit:
        plan = rows.plan_of(rows.group_to_change(visit, group_id))
    pairs = pair(me, plan)
    with writing(me) as visit:
        _list_again(visit, rows.group_to_change(visit, group_id), pairs)


def pair_anew(visit: Visit, group: GroupRow, before: Sequence[Pair], after: Sequence[Pair]) -> None:
    """After a change of patterns. Pairs stay, and so does a table that somebody left out."""
    by_pattern = {(each.source, each.target, each.left_out) for each in before if not (each.source and each.target)}
    for member in rows.members_of(visit.db, group.id):
        if (member.source_table, member.target_table, member.left_out) in by_pattern:
            visit.db.delete(member)
    _list_again(visit, group, after)


def _list_again(visit: Visit, group: GroupRow, pairs: Sequence[Pair]) -> None:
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
    dropped = dropping.note_dropped(visit, group, kept, pairs)
    visit.record("group.listed_again", group.id, added=len(new), removed=len(gone), dropped=dropped)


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
    """Stop counting a table. It stays in the grid with the reason. None takes it back in.

    One with a live agreement can be left out only if a side no longer has it, and that agreement is then archived.
    """
    if reason is None:
        with writing(me) as visit:
            group = rows.group_to_change(visit, group_id)
            dropping.take_back(visit, group, rows.find_member(visit, group, member_id))
        return
    with reading(me) as visit:
        group = rows.group_to_change(visit, group_id)
        member, plan = rows.find_member(visit, group, member_id), rows.plan_of(group)
        reason, own, live = typed(reason, "reason for leaving it out"), rows.pair_of(member), _live(visit, member)
    lacking = dropping.sides_without(plan, own, pair(me, plan)) if live else []
    if live and lacking:
        reason = f"{reason.rstrip('.')}. {dropping.in_words(plan, lacking)}"
        archive.archive(me, live, reason)
    with writing(me) as visit:
        member = rows.find_member(visit, rows.group_to_change(visit, group_id), member_id)
        if _live(visit, member):
            raise Refused(
                f"{member.title} has an agreement, and both sides have the table. Archive that agreement first, "
                "then leave the table out."
            )
        member.left_out = f"Left out by {visit.person.name}: {reason}"
        visit.record("group.table_left_out", group_id, table=member.title, reason=reason, dropped=lacking)


def remove(me: User, group_id: str) -> None:
    """Forget the group. Its reconciliations and their runs stay."""
    with writing(me) as visit:
        group = rows.group_to_change(visit, group_id)
        visit.db.execute(delete(MemberRow).filter_by(group_id=group.id))
        visit.db.delete(group)
        visit.record("group.removed", group.id, name=group.name)


def checked(name: str, plan: Plan, tag: str | None = None) -> Template:
    """Tidied, or refused for a fault that every table would have. With no `tag`, the name gives one."""
    name = typed(name, "group's name", limit=_LONGEST_NAME)
    source, target = (
        replace(own, owner=email_address(typed(own.owner, f"owner of {own.name}")))
        for own in (plan.source, plan.target)
    )
    ignore = tuple(each.strip() for each in plan.ignore if each.strip())
    if any(not each.strip("*") for each in ignore):
        raise Refused("`*` alone would ignore every column. Name the load columns more closely, as in `etl_*`.")
    plan = replace(plan, source=source, target=target, ignore=ignore, grain=typed(plan.grain, "grain"))
    template = Template(name, tag or _tag(name), plan)
    template.agreement(Pair("table", "source", "target"), ["id"])
    return template


def need_free_name(visit: Visit, name: str, own: GroupRow | None = None) -> None:
    for group in visit.db.scalars(select(GroupRow)):
        if group is not own and _tag(name) in (group.tag, _tag(group.name)):
            raise Refused(
                f"Another group is or was called {name}, or nearly so. Edit that one, or give this one another name."
            )


def _tag(name: str) -> str:
    return re.sub(r"[\W_]+", "-", name.casefold()).strip("-") or name


def _live(visit: Visit, member: MemberRow) -> str | None:
    """The id of its reconciliation, unless it has none or that is archived."""
    row = visit.reconciliation(member.reconciliation_id) if member.reconciliation_id else None
    return row.id if row and not row.archived_at else None


def _add(visit: Visit, group: GroupRow, pairs: Sequence[Pair]) -> None:
    visit.db.add_all(
        MemberRow(group_id=group.id, title=p.title, source_table=p.source, target_table=p.target, left_out=p.left_out)
        for p in pairs
    )
