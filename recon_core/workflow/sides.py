"""How the engine reaches the sides of an agreement that came through a page: never by a path, and only by right."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES, Agreement, SideName, fold_name
from recon_core.engine import Inputs
from recon_core.store import Home
from recon_core.store.tables import DraftRow, ReconciliationRow, UploadRow, VersionRow
from recon_core.workflow import grants, stored_connections, uploads
from recon_core.workflow.access import Visit, find_version
from recon_core.workflow.errors import NotAllowed
from recon_core.workflow.uploads import UploadIds


def inputs_for(visit: Visit, agreement: Agreement, ids: UploadIds, reconciliation_id: str | None) -> Inputs:
    """The uploads and connections of both sides, if the person may read them under these terms."""
    grants.need(visit.db, visit.person, grants.named_in(agreement))
    uploads.need_files(agreement, ids)
    guard_terms(visit, agreement, ids, reconciliation_id)
    return unchecked_inputs(visit.home, visit.db, agreement, ids)


def unchecked_inputs(home: Home, db: Session, agreement: Agreement, ids: UploadIds) -> Inputs:
    return Inputs(
        files=uploads.supplied_files(home, db, of_files(agreement, ids)),
        connections=stored_connections.of(home, db, agreement),
        open_paths=False,
        mask_key=home.mask_key,
    )


def check_run(visit: Visit, version: VersionRow, ids: UploadIds) -> None:
    """Refuse now what the worker would refuse."""
    inputs = inputs_for(visit, Agreement.from_dict(version.terms), ids, version.reconciliation_id)
    stored_connections.need_unmoved(version, inputs.connections)


def of_files(agreement: Agreement, ids: UploadIds) -> dict[SideName, str]:
    """Without an upload that is left over from when its side was a file."""
    return {side: ids[side] for side in SIDES if side in ids and agreement.side(side).file}


def sensitive_in(terms: Mapping[str, Any]) -> set[str]:
    """A draft's terms may have any shape."""
    columns = terms.get("columns")
    listed = columns.items() if isinstance(columns, Mapping) else ()
    return {fold_name(name) for name, own in listed if isinstance(own, Mapping) and own.get("sensitive")}


def guard_terms(visit: Visit, agreement: Agreement, ids: UploadIds, reconciliation_id: str | None) -> None:
    if reconciliation_id and not _agreed(visit, agreement, reconciliation_id):
        guard_sensitive(visit, of_files(agreement, ids), reconciliation_id)


def guard_sensitive(visit: Visit, ids: UploadIds, reconciliation_id: str) -> None:
    """Terms can unmask a column in many ways, so someone who only sees others' files may try no new ones on them."""
    db = visit.db
    others = [row for row in (db.get_one(UploadRow, each) for each in ids.values()) if row.person_id != visit.person.id]
    if not others or visit.in_charge_of(db.get_one(ReconciliationRow, reconciliation_id)):
        return
    written = (select(table.terms).filter_by(reconciliation_id=reconciliation_id) for table in (VersionRow, DraftRow))
    if any(sensitive_in(terms) for query in written for terms in db.scalars(query).all()):
        raise NotAllowed(
            f"{others[0].name} has sensitive columns, so only the reconciliation's author, its owners and admins can "
            "read it under other terms than those in force. Replace it with a file of your own, or ask one of them."
        )


def _agreed(visit: Visit, agreement: Agreement, reconciliation_id: str) -> bool:
    """Whether these are the terms in force. Earlier ones may be from before a column was made sensitive."""
    reconciliation = visit.db.get_one(ReconciliationRow, reconciliation_id)
    return bool(reconciliation.agreed) and find_version(visit.db, reconciliation).terms_digest == agreement.digest
