"""How each table of a group stands."""

from dataclasses import replace

from sqlalchemy import select

from recon_core.agreement import SIDES
from recon_core.errors import ReconError
from recon_core.report.wording import headline
from recon_core.result import Verdict
from recon_core.result.numbers import counted
from recon_core.store.tables import GroupRow, MemberRow, ReconciliationRow, RunRow, VersionRow
from recon_core.workflow import grants, queue, stored_connections
from recon_core.workflow.access import Visit, find_version, reading, sees
from recon_core.workflow.approvals import version_view
from recon_core.workflow.groups import rows
from recon_core.workflow.groups.values import Group, GroupName, Member, Plan, Status
from recon_core.workflow.standings import standing_of
from recon_core.workflow.stored import result_of
from recon_core.workflow.views.agreements import Baseline, Decision, Version, VersionState, baselines
from recon_core.workflow.views.people import User
from recon_core.workflow.views.runs import RunSummary

_Answer = tuple[Status, tuple[str, ...]]
_MOST_REASONS = 3


def listed(me: User) -> tuple[GroupName, ...]:
    """The groups whose two connections the person may use, by name."""
    with reading(me) as visit:
        return tuple(GroupName(row.id, row.name) for row in _visible(visit))


def group(me: User, group_id: str) -> Group:
    queue.fail_abandoned(me.home)
    with reading(me) as visit:
        row = rows.find_group(visit, group_id)
        plan, order = rows.plan_of(row), list(Status)
        members = [_member(visit, plan, each) for each in rows.members_of(visit.db, row.id)]
        members.sort(key=lambda member: (order.index(member.status), member.title.casefold()))
        may_change = rows.may_change(visit, row)
        return Group(row.id, row.name, row.tag, plan, row.listed_at, tuple(members), visit.is_steward, may_change)


def awaiting(me: User) -> list[tuple[GroupName, list[str]]]:
    """Each group with versions that wait for the person's approval, and the ids of those reconciliations."""
    with reading(me) as visit:
        found = []
        for row in _visible(visit):
            asked = select(ReconciliationRow).join(MemberRow).where(MemberRow.group_id == row.id)
            proposed = visit.db.scalars(asked.where(ReconciliationRow.proposed.is_not(None))).all()
            if ids := [e.id for e in proposed if sees(visit.db, visit.person, e.id) and _to_approve(visit, e)]:
                found.append((GroupName(row.id, row.name), ids))
        return found


def without_agreement(plan: Plan, member: MemberRow) -> _Answer:
    if member.left_out:
        return Status.LEFT_OUT, (member.left_out,)
    if not (member.source_table and member.target_table):
        return Status.NO_PARTNER, (f"Only {(plan.source if member.source_table else plan.target).name} has it.",)
    if member.problem:
        return Status.NO_KEY if member.keyless else Status.FAILED, (member.problem,)
    return Status.UNPREPARED, ("Its agreement has not been made yet.",)


def uncounted(plan: Plan, member: MemberRow, version: VersionRow) -> str | None:
    """Why the member's reconciliation no longer speaks for its tables."""
    if version.reconciliation.archived_at:
        return "Its reconciliation is archived."
    for side, table in zip(SIDES, (member.source_table, member.target_table), strict=True):
        own = version.terms[side]
        same = grants.folded(own.get("connection", "")) == grants.folded(plan.side(side).connection)
        if not same or own.get("table") != table:
            return f"Its agreement no longer reads the table `{table}`."
    return None


def _visible(visit: Visit) -> list[GroupRow]:
    found = visit.db.scalars(select(GroupRow).order_by(GroupRow.tag)).all()
    return [row for row in found if rows.sees_group(visit, row)]


def _member(visit: Visit, plan: Plan, row: MemberRow) -> Member:
    member = Member(row.id, row.title, row.source_table, row.target_table, *without_agreement(plan, row))
    if row.left_out or not row.reconciliation_id:
        return member
    if not sees(visit.db, visit.person, row.reconciliation_id):
        return replace(member, status=Status.UNCOUNTED, why=("You may not see its reconciliation.",))
    reconciliation = visit.db.get_one(ReconciliationRow, row.reconciliation_id)
    version, standing = find_version(visit.db, reconciliation), standing_of(visit, reconciliation)
    reason = uncounted(plan, row, version)
    status, why = (Status.UNCOUNTED, (reason,)) if reason else _answer(visit, row, version, standing.last_run)
    to_approve, first = _to_approve(visit, reconciliation), find_version(visit.db, reconciliation, 1)
    return replace(
        member,
        status=status,
        why=why,
        reconciliation_id=reconciliation.id,
        key=tuple(version.terms["key"]) if "key" in version.terms else None,
        key_origin=row.key_origin if version.terms.get("key") == first.terms.get("key") else None,
        terms=standing.version_state,
        run=standing.last_run,
        to_approve=to_approve,
        agreed_before=version_view(visit, version) if to_approve and version.agreed_at else None,
        agreed=version.agreed_at is not None,
        baselines=_baselines(visit, reconciliation, to_approve.number) if to_approve else (),
        rejection=_rejection(visit, reconciliation) if standing.version_state == VersionState.REJECTED else None,
    )


def _baselines(visit: Visit, reconciliation: ReconciliationRow, number: int) -> tuple[Baseline, ...]:
    earlier = (find_version(visit.db, reconciliation, each) for each in range(number - 1, 0, -1))
    return baselines((version_view(visit, each) for each in earlier), visit.person.email)


def _rejection(visit: Visit, reconciliation: ReconciliationRow) -> Decision | None:
    return version_view(visit, find_version(visit.db, reconciliation, reconciliation.proposed)).rejection


def _to_approve(visit: Visit, reconciliation: ReconciliationRow) -> Version | None:
    if reconciliation.proposed is None:
        return None
    row = find_version(visit.db, reconciliation, reconciliation.proposed)
    version = version_view(visit, row) if visit.sides(row) else None
    return version if version and version.state == VersionState.AWAITING and not version.cannot_approve else None


def _answer(visit: Visit, member: MemberRow, version: VersionRow, run: RunSummary | None) -> _Answer:
    if member.problem and member.problem_at and (run is None or run.created_at < member.problem_at):
        return Status.FAILED, (member.problem,)
    if moved := stored_connections.repointed(visit.home, visit.db, version):
        return Status.FAILED, (*moved, "Open its agreement to make a new version.")
    if run is None:
        return Status.NOT_RUN, ()
    if run.active:
        return Status.RUNNING, (run.step,)
    if run.version != version.number:
        return Status.NOT_RUN, (f"Its last run was under version {run.version}, and the terms have changed since.",)
    if run.verdict is None:
        return Status.FAILED, (run.error or "",)
    try:
        result = result_of(visit.home, visit.db.get_one(RunRow, run.id), rows=False)
    except ReconError as problem:
        return Status.FAILED, (str(problem),)
    if run.verdict == Verdict.RECONCILED:
        return Status.TRIAL if run.trial else Status.RECONCILED, (headline(result),)
    reasons = [each.text for each in result.not_checked if each.blocking]
    if any("allow_empty" in remedy.changes for each in result.not_checked for remedy in each.remedies):
        reasons.append("If that is as it should be, edit the group to let two empty sides count as reconciled.")
    reasons += [f"{each.title.rstrip('.')}: {counted(each.differences, 'difference')}." for each in result.findings]
    if len(reasons) > _MOST_REASONS:
        reasons[_MOST_REASONS:] = [f"And {counted(len(reasons) - _MOST_REASONS, 'more reason')}."]
    return Status(run.verdict), (headline(result), *reasons)
