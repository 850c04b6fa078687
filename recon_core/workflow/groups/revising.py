"""A new version for a table that already has an agreement. The tables are read first, outside any transaction."""

from dataclasses import dataclass, replace

from sqlalchemy.orm import Session

from recon_core.agreement import SIDES, Agreement
from recon_core.result import Layout
from recon_core.store.tables import ReconciliationRow, VersionRow
from recon_core.workflow import decisions, sides
from recon_core.workflow.access import Visit, find_version, reading
from recon_core.workflow.approvals import propose
from recon_core.workflow.errors import Refused, Stale
from recon_core.workflow.groups.terms import Template, column_names, described, revised
from recon_core.workflow.groups.values import Pair
from recon_core.workflow.recording import layout_of, record
from recon_core.workflow.versions import agreement_of, identities_for, save_version
from recon_core.workflow.views.agreements import as_held
from recon_core.workflow.views.people import User


@dataclass(frozen=True)
class Revision:
    reconciliation_id: str
    latest: int  # the number of its newest version when this was worked out
    agreement: Agreement
    layout: Layout | None


def starting_point(db: Session, reconciliation: ReconciliationRow) -> VersionRow:
    """The terms that were last put before its owners. A trial since then is somebody's unfinished work."""
    return find_version(db, reconciliation, reconciliation.proposed)


def revision(me: User, reconciliation_id: str, pair: Pair, old: Template, new: Template) -> Revision | None:
    """None if the change of template leaves this table's terms as they are."""
    with reading(me) as visit:
        row = visit.reconciliation(reconciliation_id)
        version, latest = starting_point(visit.db, row), row.latest
        before = as_held(agreement_of(version), decisions.owners(visit.db, version))
        inputs = sides.inputs_for(visit, before, {}, row.id)
        # The columns stay as they were recorded, so that one which has gone since is still noticed.
        layout = layout_of(version)
        layout = layout and replace(layout, connections=identities_for(visit, before))
    columns = column_names(described(new.plan, pair, inputs)) if old.plan.ignore != new.plan.ignore else []
    after = revised(before, pair, old, new, columns)
    if after.digest == before.digest:
        return None
    if after.columns != before.columns:
        layout = record(after, inputs).layout
    return Revision(reconciliation_id, latest, after, layout)


def save(visit: Visit, change: Revision) -> None:
    """Store it, and ask the owners."""
    if visit.reconciliation(change.reconciliation_id).latest != change.latest:
        raise Stale("Someone changed its agreement meanwhile. Try again.")
    version = save_version(visit, change.reconciliation_id, change.agreement, change.layout, {})
    for side in SIDES:
        if (named := change.agreement.side(side).owner) != version.owner(side):
            raise Refused(f"{named} handed this side over to {version.owner(side)}. Ask an admin to hand it back.")
    propose(visit, version)
