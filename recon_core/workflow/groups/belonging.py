"""Which group a reconciliation belongs to, and which of a person's tasks a group's page settles at once."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select

from recon_core.store.tables import GroupRow, MemberRow
from recon_core.workflow.access import reading
from recon_core.workflow.groups import grid, rows
from recon_core.workflow.groups.signing import open_runs
from recon_core.workflow.groups.values import GroupName
from recon_core.workflow.views.people import User
from recon_core.workflow.views.runs import Task, TaskKind


@dataclass(frozen=True)
class GroupTask:
    group: GroupName
    kind: TaskKind  # "approve" or "sign"
    tasks: tuple[Task, ...]


def group_of(me: User, reconciliation_id: str) -> GroupName | None:
    return _groups_by_member(me).get(reconciliation_id)


def gathered(me: User, tasks: Sequence[Task]) -> tuple[list[GroupTask], list[Task]]:
    """The tasks that are done together on a group's page, and the rest."""
    groups = _groups_by_member(me)
    approvable = {each for _, ids in grid.awaiting(me) for each in ids}
    signing = {groups[t.reconciliation_id] for t in tasks if t.kind == "sign" and t.reconciliation_id in groups}
    signable = {run_id for each in signing for run_id in open_runs(grid.group(me, each.id))}
    together: dict[tuple[GroupName, TaskKind], list[Task]] = {}
    alone = []
    for task in tasks:
        joins = {"approve": task.reconciliation_id in approvable, "sign": task.run_id in signable}.get(task.kind)
        if joins and (group := groups.get(task.reconciliation_id)):
            together.setdefault((group, task.kind), []).append(task)
        else:
            alone.append(task)
    return [GroupTask(group, kind, tuple(own)) for (group, kind), own in together.items()], alone


def _groups_by_member(me: User) -> dict[str, GroupName]:
    with reading(me) as visit:
        visible = (row for row in visit.db.scalars(select(GroupRow)).all() if rows.sees_group(visit, row))
        names = {row.id: GroupName(row.id, row.name) for row in visible}
        members = select(MemberRow.reconciliation_id, MemberRow.group_id).where(MemberRow.group_id.in_(names))
        return {each: names[group_id] for each, group_id in visit.db.execute(members) if each}
