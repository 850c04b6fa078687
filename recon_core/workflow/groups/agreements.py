"""Makes and revises the agreement of each pair of tables. Each is stored as it is made, so the work can resume."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy.orm import Session

from recon_core import engine
from recon_core.agreement import SIDES, Agreement, fold_name
from recon_core.errors import ReconError
from recon_core.report.wording import listed, names
from recon_core.result import Both, Layout
from recon_core.sources.databases import RemoteTable
from recon_core.store.tables import MemberRow, ReconciliationRow, VersionRow
from recon_core.workflow.agreements.approvals import propose
from recon_core.workflow.agreements.setup import propose_agreement
from recon_core.workflow.base import decisions
from recon_core.workflow.base.access import UserTransaction, find_version, read_as, write_as
from recon_core.workflow.base.errors import Refused, Stale
from recon_core.workflow.groups import rows
from recon_core.workflow.groups.members import blank_template, find_adoptable
from recon_core.workflow.groups.terms import Template, column_names, describe_tables, revised, with_roles
from recon_core.workflow.groups.values import TablePair
from recon_core.workflow.versions import sides
from recon_core.workflow.versions.layouts import layout_of, record
from recon_core.workflow.versions.saving import agreement_of, identities_for, save_version
from recon_core.workflow.views.admin import User
from recon_core.workflow.views.agreements import as_held

log = logging.getLogger(__name__)
_CRASHED = "Recon met a fault of its own while reading this table. Ask an admin to look in the log."


@dataclass(frozen=True)
class Revision:
    """Terms for one table that are not stored yet."""

    reconciliation_id: str
    latest: int  # the number of its newest version when this was worked out
    agreement: Agreement
    layout: Layout | None


def prepare(me: User, group_id: str, progress: engine.Progress | None = None, *, again: bool = False) -> None:
    """Make an agreement for each pair that has none. With `again`, also for those that failed or had no key.

    A pair that an earlier group of this name compared gets that reconciliation back, with its runs and signatures.
    """
    with read_as(me) as tx:
        members = rows.members_of(tx.db, rows.group_to_change(tx, group_id).id)
        wanted = [(m.id, m.title) for m in members if rows.lacks_agreement(m) and (again or not m.problem)]
    for done, (member_id, title) in enumerate(wanted):
        if progress:
            progress(f"Reading {title}, table {done + 1:,} of {len(wanted):,}", done / len(wanted))
        try:
            if not _adopt(me, group_id, member_id):
                _make(me, group_id, member_id, None)
        except ReconError as problem:
            _note(me, group_id, member_id, str(problem), keyless=isinstance(problem, _NoKey))
        except Exception:
            log.exception("Table %s of group %s could not be prepared", member_id, group_id)
            _note(me, group_id, member_id, _CRASHED, keyless=False)


def set_key(me: User, group_id: str, member_id: str, key: Sequence[str]) -> None:
    """Make the agreement of a pair for which no key was found. An empty key compares whole rows."""
    _make(me, group_id, member_id, tuple(key))


def shared_columns(me: User, group_id: str, member_id: str) -> list[str]:
    """The columns that both tables of a pair have, from which its key can be chosen."""
    return list(_shared(_work(me, group_id, member_id).described()).values())


def starting_point(db: Session, reconciliation: ReconciliationRow) -> VersionRow:
    """The terms that were last put before its owners. A trial since then is somebody's unfinished work."""
    return find_version(db, reconciliation, reconciliation.proposed)


def read_terms(tx: UserTransaction, reconciliation_id: str) -> tuple[Revision, engine.Inputs]:
    """A table's terms as they stand, and the inputs with which `revise` can read its sides."""
    row = tx.reconciliation(reconciliation_id)
    version = starting_point(tx.db, row)
    terms = as_held(agreement_of(version), decisions.owners(tx.db, version))
    inputs = sides.inputs_for(tx, terms, {}, row.id)
    # The columns stay as they were recorded, so that one which has gone since is still noticed.
    layout = layout_of(version)
    layout = layout and replace(layout, connections=identities_for(tx, terms))
    return Revision(reconciliation_id, row.latest, terms, layout), inputs


def revise(before: Revision, inputs: engine.Inputs, pair: TablePair, old: Template, new: Template) -> Revision | None:
    """Apply a change of template to a table's terms. Returns None if they stay as they are.

    It may query both databases, so call it outside a transaction.
    """
    columns = column_names(describe_tables(new.plan, pair, inputs)) if old.plan.ignore != new.plan.ignore else []
    after = revised(before.agreement, pair, old, new, columns)
    if after.digest == before.agreement.digest:
        return None
    layout = before.layout if after.columns == before.agreement.columns else record(after, inputs).layout
    return replace(before, agreement=after, layout=layout)


def save(tx: UserTransaction, change: Revision) -> None:
    """Store a revision as a new version, and ask its owners for approval."""
    if tx.reconciliation(change.reconciliation_id).latest != change.latest:
        raise Stale("Someone changed its agreement meanwhile. Try again.")
    version = save_version(tx, change.reconciliation_id, change.agreement, change.layout, {})
    for side in SIDES:
        if (named := change.agreement.side(side).owner) != version.owner(side):
            raise Refused(f"{named} handed this side over to {version.owner(side)}. Ask an admin to hand it back.")
    propose(tx, version)


class _NoKey(Refused):
    pass


@dataclass(frozen=True)
class _Work:
    """One pair, and the means to read it."""

    template: Template
    pair: TablePair
    inputs: engine.Inputs

    def described(self) -> Both[RemoteTable]:
        return describe_tables(self.template.plan, self.pair, self.inputs)

    def agreement(self, tables: Both[RemoteTable], key: Sequence[str] | None) -> Agreement:
        return with_roles(self.template.agreement(self.pair, key), filter(self.template.ignores, column_names(tables)))


def _work(me: User, group_id: str, member_id: str) -> _Work:
    with read_as(me) as tx:
        group = rows.group_to_change(tx, group_id)
        member, template = rows.find_member(tx, group, member_id), rows.template_of(group)
        if not rows.lacks_agreement(member):
            raise Refused(f"{member.title} is not a pair that waits for an agreement. Reload the page.")
        pair = rows.pair_of(member)
        return _Work(template, pair, sides.inputs_for(tx, template.agreement(pair, None), {}, None))


def _adopt(me: User, group_id: str, member_id: str) -> bool:
    """Reuse the pair's reconciliation from an earlier group of this name. Returns False if there is none."""
    work = _work(me, group_id, member_id)
    with read_as(me) as tx:
        found = find_adoptable(tx, work.template, work.pair)
        if found is None:
            return False
        reconciliation_id = found.id
        current = None if found.archived_at else read_terms(tx, found.id)
    blank = blank_template(work.template)
    change = revise(*current, work.pair, blank, work.template) if current else None
    with write_as(me) as tx:
        if member := _still_waiting(tx, group_id, member_id, work):
            if change:
                save(tx, change)
            member.reconciliation_id, member.keyless = reconciliation_id, False
            rows.note_problem(member, None)
            tx.record("group.table_adopted", group_id, table=member.title, reconciliation=reconciliation_id)
    return True


def _still_waiting(tx: UserTransaction, group_id: str, member_id: str, work: _Work) -> MemberRow | None:
    """The member, if it still needs an agreement. None if a concurrent call has made one."""
    group = rows.group_to_change(tx, group_id)
    member = rows.find_member(tx, group, member_id)
    if rows.template_of(group) != work.template:
        raise Stale("The group was edited while this table was being read. Try again.")
    return member if rows.lacks_agreement(member) else None


def _make(me: User, group_id: str, member_id: str, chosen: tuple[str, ...] | None) -> None:
    work = _work(me, group_id, member_id)
    tables = work.described()
    if chosen is None:
        agreement, origin = _proposed(work, tables)
    else:
        agreement, origin = work.agreement(tables, chosen), f"chosen by {me.name}"
    layout = engine.survey(agreement, work.inputs).layout
    with write_as(me) as tx:
        member = _still_waiting(tx, group_id, member_id, work)
        if member is None:
            return
        version = save_version(tx, None, agreement, layout, {})
        propose(tx, version)
        member.reconciliation_id, member.key_origin, member.keyless = version.reconciliation_id, origin, False
        rows.note_problem(member, None)


def _proposed(work: _Work, tables: Both[RemoteTable]) -> tuple[Agreement, str]:
    """The proposed terms, and where their key came from."""
    shared = _shared(tables).keys()
    declared = any(own and shared >= set(map(fold_name, own)) for own in (tables[side].primary_key for side in SIDES))
    proposal = propose_agreement(work.agreement(tables, None), work.inputs, scan=not declared, passes=False)
    report, key = proposal.report, proposal.agreement.key
    if key:
        grain = {"grain": work.agreement(tables, key).grain}
        return proposal.agreement.amended(grain), report.key.origin if report.key else "the declared primary key"
    nearest = " If the table is empty, choose the key that it will have."
    for best in report.keys.candidates[:1] if report.keys else ():
        faults = (
            f"it {c.status} in {work.template.plan.side(s).name}" for s in SIDES if not (c := best.checks[s]).unique
        )
        nearest = f" The nearest is {names(best.columns)}, but {best.doubt or listed(faults)}."
    raise _NoKey(f"No columns were found that identify a row on both sides.{nearest}")


def _shared(tables: Both[RemoteTable]) -> dict[str, str]:
    theirs = {fold_name(column.name) for column in tables.target.columns}
    return {fold_name(each.name): each.name for each in tables.source.columns if fold_name(each.name) in theirs}


def _note(me: User, group_id: str, member_id: str, problem: str, *, keyless: bool) -> None:
    with write_as(me) as tx:
        member = rows.find_member(tx, rows.group_to_change(tx, group_id), member_id)
        if rows.lacks_agreement(member):
            member.keyless = keyless
            rows.note_problem(member, problem)
