"""Changing what a group says about all its tables. Changed terms become new versions, which need approval."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from recon_core import engine
from recon_core.agreement import SIDES
from recon_core.errors import ReconError
from recon_core.result.encoding import encode
from recon_core.store.tables import GroupRow, MemberRow, ReconciliationRow
from recon_core.workflow.agreements.approvals import version_view
from recon_core.workflow.base import access
from recon_core.workflow.base.access import UserTransaction, can_see, find_version, read_as, write_as
from recon_core.workflow.base.errors import Refused, Stale
from recon_core.workflow.groups import agreements, members, rows
from recon_core.workflow.groups.grid import why_not_counted
from recon_core.workflow.groups.terms import Template
from recon_core.workflow.groups.values import Edited, GroupPlan, TablePair
from recon_core.workflow.views.admin import User


def edit(
    me: User,
    group_id: str,
    plan: GroupPlan,
    *,
    name: str | None = None,
    seen: GroupPlan | None = None,
    progress: engine.Progress | None = None,
) -> Edited:
    """Store the plan, and put each setting that changed into a new version of every table's agreement.

    It happens for all the tables or for none. The connections, the schemas and the tag never change. `seen` is the
    plan that the person started from, and raises `Stale` if it is no longer the group's.
    """
    with read_as(me) as tx:
        group = rows.group_to_change(tx, group_id)
        old = rows.template_of(group)
        new = members.validate_template(old.name if name is None else name, plan, old.tag)
        _require_editable(tx, group, new, replace(old, plan=seen or old.plan))
        tables, passed_over = _tables(tx, group)
    repatterned = any(old.plan.side(side).pattern != new.plan.side(side).pattern for side in SIDES)
    listings = (members.pair(me, old.plan), members.pair(me, new.plan)) if repatterned else None
    changes = {}
    for done, (reconciliation_id, pair) in enumerate(tables.items()):
        if progress:
            progress(f"Revising {pair.title}, table {done + 1:,} of {len(tables):,}", done / len(tables))
        with _about(pair):
            with read_as(me) as tx:
                before, inputs = agreements.read_terms(tx, reconciliation_id)
            changes[reconciliation_id] = agreements.revise(before, inputs, pair, old, new)
    with write_as(me) as tx:
        group, asked = rows.group_to_change(tx, group_id), []
        _require_editable(tx, group, new, old)
        if _tables(tx, group)[0] != tables:
            raise Stale("The group's tables changed meanwhile, so nothing was saved. Save it again.")
        for reconciliation_id, pair in tables.items():
            if change := changes[reconciliation_id]:
                with _about(pair):
                    agreements.save(tx, change)
                asked.append(pair.title)
            elif still_rejected := _still_rejected(tx, reconciliation_id):
                passed_over.append(f"{pair.title}: {still_rejected}")
        if new != old:
            group.name, group.plan = new.name, encode(new.plan)
            tx.record("group.edited", group.id, name=new.name, changed=_changed(old, new), tables=len(asked))
        if listings:
            members.pair_anew(tx, group, *listings)
        return Edited(new != old, tuple(asked), tuple(passed_over))


def _require_editable(tx: UserTransaction, group: GroupRow, new: Template, seen: Template) -> None:
    if rows.template_of(group) != seen:
        raise Stale("Someone changed this group meanwhile, so nothing was saved. Look at it again.")
    for side in SIDES:
        before, after = seen.plan.side(side), new.plan.side(side)
        if (before.connection, before.schema) != (after.connection, after.schema):
            raise Refused("A group keeps its connections and schemas. Make another group for other ones.")
    access.require_owner_access(tx.db, (new.plan.side(side).owner for side in SIDES), rows.connections_of(new.plan))
    members.require_free_name(tx, new.name, group)


def _tables(tx: UserTransaction, group: GroupRow) -> tuple[dict[str, TablePair], list[str]]:
    """The pairs whose agreements follow the plan, by reconciliation, and a sentence for each that cannot."""
    tables, passed_over = {}, []
    for member in rows.members_of(tx.db, group.id):
        if member.reconciliation_id and not member.left_out:
            if reason := _out_of_reach(tx, rows.plan_of(group), member, member.reconciliation_id):
                passed_over.append(f"{member.title}: {reason}")
            else:
                tables[member.reconciliation_id] = rows.pair_of(member)
    return tables, passed_over


def _out_of_reach(tx: UserTransaction, plan: GroupPlan, member: MemberRow, reconciliation_id: str) -> str | None:
    if not can_see(tx.db, tx.person, reconciliation_id):
        return "You may not see its reconciliation."
    row = tx.db.get_one(ReconciliationRow, reconciliation_id)
    in_force, newer = find_version(tx.db, row), agreements.starting_point(tx.db, row)
    return why_not_counted(plan, member, in_force) or why_not_counted(plan, member, newer)


def _still_rejected(tx: UserTransaction, reconciliation_id: str) -> str | None:
    version = agreements.starting_point(tx.db, tx.reconciliation(reconciliation_id))
    if rejection := version_view(tx, version).rejection:
        return (
            f"{rejection.by.name} rejected its terms (“{rejection.comment}”), and they have not changed, so nobody "
            "was asked again. Change them here or in its own agreement."
        )
    return None


def _changed(old: Template, new: Template) -> dict[str, object]:
    """The new value of each setting that differs, for the trail."""

    def settings(template: Template) -> dict[str, object]:
        plan = encode(template.plan)
        sides = {f"{side}_{name}": value for side in SIDES for name, value in plan.pop(side).items()}
        return {"name": template.name, **plan, **sides}

    before = settings(old)
    return {name: value for name, value in settings(new).items() if value != before[name]}


@contextmanager
def _about(pair: TablePair) -> Iterator[None]:
    try:
        yield
    except ReconError as problem:
        raise Refused(f"Nothing was saved, because of the table {pair.title}. {problem}") from problem
