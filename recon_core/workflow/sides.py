"""How the engine reaches the sides of an agreement that came through a page: never by a path, and only by right."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES, Agreement, SideName, fold_name
from recon_core.engine import Inputs, SuppliedFile
from recon_core.engine.swapped import SWAPPED
from recon_core.errors import ReconError
from recon_core.store import Home
from recon_core.store.tables import DraftRow, ReconciliationRow, RunRow, UploadRow, VersionRow
from recon_core.workflow import grants, stored_connections, uploads
from recon_core.workflow.access import Visit, find_version
from recon_core.workflow.errors import NotAllowed
from recon_core.workflow.recording import agreed_layout
from recon_core.workflow.stored import result_of
from recon_core.workflow.uploads import UploadIds
from recon_core.workflow.views.runs import RunState

_RUNS_LOOKED_AT = 5


def inputs_for(visit: Visit, agreement: Agreement, ids: UploadIds, reconciliation_id: str | None) -> Inputs:
    """The uploads and connections of both sides, if the person may read them under these terms.

    They come with what they should look like: the agreed layout, and the files of the run before.
    """
    grants.need(visit.db, visit.person, grants.named_in(agreement))
    uploads.need_files(agreement, ids)
    guard_terms(visit, agreement, ids, reconciliation_id)
    inputs = unchecked_inputs(visit.home, visit.db, agreement, ids)
    if reconciliation_id is None:
        return inputs
    before = _files_before(visit, agreement, reconciliation_id) if len(inputs.files) == len(SIDES) else {}
    return replace(inputs, recorded=agreed_layout(visit.db, reconciliation_id), agreed=True, files_before=before)


def _files_before(visit: Visit, agreement: Agreement, reconciliation_id: str) -> dict[SideName, SuppliedFile]:
    """Those of the newest run that had them the right way round, unless the terms have named other files since."""
    finished = select(RunRow).filter_by(reconciliation_id=reconciliation_id, state=RunState.FINISHED)
    for run in visit.db.scalars(finished.order_by(RunRow.created_at.desc()).limit(_RUNS_LOOKED_AT)).all():
        if any(run.version.terms[side].get("file") != agreement.side(side).file for side in SIDES):
            break
        with suppress(ReconError):  # its result is gone or altered, which `recon verify` reports
            if all(each.id != SWAPPED for each in result_of(visit.home, run, rows=False).not_checked):
                files = uploads.upload_views(visit.db, run.upload_ids).items()
                return {side: SuppliedFile(visit.home.files.uploads / file.sha256, file.name) for side, file in files}
    return {}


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
    if reconciliation_id is None:
        return
    files = of_files(agreement, ids)
    if not _agreed(visit, agreement, reconciliation_id):
        guard_sensitive(visit, files, reconciliation_id)
    elif 0 < len(hidden := _hidden_files(visit, files, reconciliation_id)) < len(files):
        # Each guess in a file of one's own that gives no difference would be a value of the other file.
        raise NotAllowed(
            f"{hidden[0].name} has sensitive columns, so only the reconciliation's author, its owners and admins can "
            "compare it with a file of their own. Upload both files, or ask one of them to start the run."
        )


def guard_sensitive(visit: Visit, ids: UploadIds, reconciliation_id: str) -> None:
    """Terms can unmask a column in many ways, so someone who only sees others' files may try no new ones on them."""
    if hidden := _hidden_files(visit, ids, reconciliation_id):
        raise NotAllowed(
            f"{hidden[0].name} has sensitive columns, so only the reconciliation's author, its owners and admins can "
            "read it under other terms than those in force. Replace it with a file of your own, or ask one of them."
        )


def _hidden_files(visit: Visit, ids: UploadIds, reconciliation_id: str) -> list[UploadRow]:
    """Other people's uploads, where this person must not learn the values of their sensitive columns."""
    db = visit.db
    others = [row for row in (db.get_one(UploadRow, each) for each in ids.values()) if row.person_id != visit.person.id]
    if not others or visit.in_charge_of(db.get_one(ReconciliationRow, reconciliation_id)):
        return []
    written = (select(table.terms).filter_by(reconciliation_id=reconciliation_id) for table in (VersionRow, DraftRow))
    return others if any(sensitive_in(terms) for query in written for terms in db.scalars(query).all()) else []


def _agreed(visit: Visit, agreement: Agreement, reconciliation_id: str) -> bool:
    """Whether these are the terms in force. Earlier ones may be from before a column was made sensitive."""
    reconciliation = visit.db.get_one(ReconciliationRow, reconciliation_id)
    return bool(reconciliation.agreed) and find_version(visit.db, reconciliation).terms_digest == agreement.digest
