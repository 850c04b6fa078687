"""Builds the engine's inputs for an agreement from the dashboard, and keeps sensitive values from being unmasked.

A side is an upload or a granted connection, and never a path on the server.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import permutations
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES, Agreement, InputName, fold_name
from recon_core.engine import Inputs, SuppliedFile
from recon_core.engine.swapped import SWAPPED
from recon_core.errors import ReconError
from recon_core.store import Home
from recon_core.store.tables import DraftRow, PersonRow, ReconciliationRow, RunRow, UploadRow, VersionRow
from recon_core.workflow.base import access, stored_connections
from recon_core.workflow.base.access import UserTransaction, find_version
from recon_core.workflow.base.errors import NotAllowed
from recon_core.workflow.base.stored_runs import result_of
from recon_core.workflow.versions import uploads
from recon_core.workflow.versions.layouts import agreed_layout
from recon_core.workflow.versions.uploads import UploadIds
from recon_core.workflow.views.runs import RunState

_RUNS_LOOKED_AT = 5


def inputs_for(tx: UserTransaction, agreement: Agreement, ids: UploadIds, reconciliation_id: str | None) -> Inputs:
    """The uploads and connections of both sides, if the person may read them under these terms.

    They come with what they should look like: the agreed layout, and the files of the run before.
    """
    access.require_connections(tx.db, tx.person, access.connections_in(agreement))
    uploads.require_files(agreement, ids)
    guard_terms(tx, agreement, ids, reconciliation_id)
    inputs = unchecked_inputs(tx.home, tx.db, agreement, ids)
    if reconciliation_id is None:
        return inputs
    before = _files_before(tx, agreement, reconciliation_id) if inputs.files.keys() >= set(SIDES) else {}
    return replace(inputs, recorded=agreed_layout(tx.db, reconciliation_id), agreed=True, files_before=before)


def unchecked_inputs(home: Home, db: Session, agreement: Agreement, ids: UploadIds) -> Inputs:
    """Of the files that arrive, it has only those that were taken from where these terms look for them."""
    connections = stored_connections.for_agreement(home, db, agreement)

    def fits(name: InputName, row: UploadRow) -> bool:
        terms = agreement.inputs[name]
        if not (terms.pattern and terms.connection):
            return True
        if not row.origin or row.removed_at or row.origin["place"] != connections[terms.connection].identity:
            return False
        return terms.pattern.path_like(row.origin["path"]) is not None

    ids = {name: each for name, each in of_files(agreement, ids).items() if fits(name, db.get_one(UploadRow, each))}
    return Inputs(
        files=uploads.supplied_files(home, db, ids),
        connections=connections,
        open_paths=False,
        mask_key=home.mask_key,
    )


def check_run(tx: UserTransaction, version: VersionRow, ids: UploadIds) -> None:
    """Raise now any error for which the worker would refuse this run."""
    inputs = inputs_for(tx, Agreement.from_dict(version.terms), ids, version.reconciliation_id)
    stored_connections.require_same_database(version, inputs.connections)


def of_files(agreement: Agreement, ids: UploadIds) -> dict[InputName, str]:
    """The uploads of only the inputs that are files, without one that is left over from other terms."""
    return {name: ids[name] for name, terms in agreement.inputs.items() if name in ids and terms.file}


def sensitive_columns(terms: Mapping[str, Any]) -> set[str]:
    """The case-folded names of the sensitive columns. `terms` may be a draft's, and so may have any shape."""
    columns = terms.get("columns")
    listed = columns.items() if isinstance(columns, Mapping) else ()
    return {fold_name(name) for name, own in listed if isinstance(own, Mapping) and own.get("sensitive")}


def guard_terms(tx: UserTransaction, agreement: Agreement, ids: UploadIds, reconciliation_id: str | None) -> None:
    """Refuse terms, or a mix of files, with which the person could learn another's sensitive values."""
    if reconciliation_id is None:
        return
    files = of_files(agreement, ids)
    # Whoever may use a connection can read its files under any terms, as they can a database's tables.
    uploaded = uploads.without_taken(tx.db, files)
    files = {name: each for name, each in files.items() if name in uploaded or name not in agreement.arriving}
    if not _agreed(tx, agreement, reconciliation_id):
        guard_sensitive(tx, files, reconciliation_id)
    elif 0 < len(hidden := _hidden_files(tx, files, reconciliation_id)) < len(files):
        # Each guess in a file of one's own that gives no difference would be a value of the other file.
        raise NotAllowed(
            f"{hidden[0].name} has sensitive columns, so only the reconciliation's author, its owners and admins can "
            "compare it with a file of their own. Upload both files, or ask one of them to start the run."
        )


def guard_sensitive(tx: UserTransaction, ids: UploadIds, reconciliation_id: str) -> None:
    """Refuse new terms on others' files with sensitive columns, since terms can unmask a column in many ways."""
    if hidden := _hidden_files(tx, ids, reconciliation_id):
        raise NotAllowed(
            f"{hidden[0].name} has sensitive columns, so only the reconciliation's author, its owners and admins can "
            "read it under other terms than those in force. Replace it with a file of your own, or ask one of them."
        )


def untrusted_supplier(home: Home, db: Session, first: RunRow, second: RunRow) -> PersonRow | None:
    """Someone who supplied a file of one run and must not learn the sensitive values of the other, if anyone did.

    Their file could be a list of guesses, and matching the two runs would show which guess is right.
    """

    def suppliers(run: RunRow) -> list[PersonRow | None]:
        """One for each file. None stands for a file that the command line read."""
        inputs = Agreement.from_dict(run.version.terms).inputs
        files = (run.upload_ids.get(name) for name, terms in inputs.items() if terms.file)
        return [db.get_one(UploadRow, each).person if each else None for each in files]

    for own, others in permutations(map(suppliers, (first, second))):
        for person in filter(None, own):
            in_charge = UserTransaction(home, db, person).in_charge_of(first.version.reconciliation)
            if not in_charge and any(each is not person for each in others):
                return person
    return None


def _files_before(tx: UserTransaction, agreement: Agreement, reconciliation_id: str) -> dict[InputName, SuppliedFile]:
    """The files of the newest run in which they were not swapped, unless the terms have named other files since."""
    finished = select(RunRow).filter_by(reconciliation_id=reconciliation_id, state=RunState.FINISHED)
    for run in tx.db.scalars(finished.order_by(RunRow.created_at.desc()).limit(_RUNS_LOOKED_AT)).all():
        if any(run.version.terms[side].get("file") != agreement.side(side).file for side in SIDES):
            break
        with suppress(ReconError):  # its result is gone or altered, which `recon verify` reports
            if all(each.id != SWAPPED for each in result_of(tx.home, run, rows=False).not_checked):
                files = uploads.upload_views(tx.db, run.upload_ids).items()
                return {side: SuppliedFile(tx.home.files.uploads / file.sha256, file.name) for side, file in files}
    return {}


def _hidden_files(tx: UserTransaction, ids: UploadIds, reconciliation_id: str) -> list[UploadRow]:
    """Other people's uploads, where this person must not learn the values of their sensitive columns."""
    db = tx.db
    others = [row for row in (db.get_one(UploadRow, each) for each in ids.values()) if row.person_id != tx.person.id]
    if not others or tx.in_charge_of(db.get_one(ReconciliationRow, reconciliation_id)):
        return []
    return others if ever_sensitive(db, reconciliation_id) else []


def ever_sensitive(db: Session, reconciliation_id: str) -> bool:
    """Whether any version or draft marks a column as sensitive. The files of older runs hold it too."""
    written = (select(table.terms).filter_by(reconciliation_id=reconciliation_id) for table in (VersionRow, DraftRow))
    return any(sensitive_columns(terms) for query in written for terms in db.scalars(query).all())


def _agreed(tx: UserTransaction, agreement: Agreement, reconciliation_id: str) -> bool:
    """Whether these are the terms in force. Earlier ones may be from before a column was made sensitive."""
    reconciliation = tx.db.get_one(ReconciliationRow, reconciliation_id)
    return bool(reconciliation.agreed) and find_version(tx.db, reconciliation).terms_digest == agreement.digest
