"""Making versions. Once made, a version's terms and layout never change."""

from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES, Agreement, SideName, fold_name
from recon_core.result import Both, Layout
from recon_core.result.encoding import encode
from recon_core.store import trail
from recon_core.store.canonical import canonical, sha256
from recon_core.store.tables import Json, PersonRow, ReconciliationRow, UseRow, VersionRow, ViewerRow
from recon_core.workflow.base import access, stored_connections
from recon_core.workflow.base.access import UserTransaction, can_see, find_version, require_unarchived
from recon_core.workflow.base.errors import NotAllowed, Refused, Stale
from recon_core.workflow.base.validation import MAX_NAME, clean_text, storable
from recon_core.workflow.versions.layouts import layout_of
from recon_core.workflow.versions.sides import of_files
from recon_core.workflow.versions.uploads import UploadIds


def agreement_of(version: VersionRow) -> Agreement:
    return Agreement.from_dict(version.terms)


def held_terms(version: VersionRow) -> Agreement:
    """A version's agreement with today's owners filled in, to start a new version from."""
    return agreement_of(version).amended({side: {"owner": version.owner(side)} for side in SIDES})


def find_named(db: Session, name: str) -> ReconciliationRow | None:
    return db.scalar(select(ReconciliationRow).filter_by(folded_name=fold_name(storable(name))))


def take_name(db: Session, reconciliation: ReconciliationRow, name: str) -> None:
    name = _free_name(db, reconciliation, name)
    reconciliation.name, reconciliation.folded_name = name, fold_name(name)


def save_version(
    tx: UserTransaction,
    reconciliation_id: str | None,
    agreement: Agreement,
    layout: Layout | None,
    files: UploadIds,
    misfits: Sequence[str] = (),
) -> VersionRow:
    """Store a new version, or return the newest if it is the same. With no id, it starts a new reconciliation."""
    tx.require_steward("change an agreement")
    reconciliation = tx.reconciliation(reconciliation_id) if reconciliation_id else None
    identities = identities_for(tx, agreement)
    if layout and layout.connections != identities:
        raise Stale("An admin changed a connection while its table was being read. Try again.")
    if reconciliation:
        latest = find_version(tx.db, reconciliation, reconciliation.latest)
        same = latest.terms_digest == agreement.digest and stored_connections.recorded_identities(latest) == identities
        if same and layout in (None, layout_of(latest)):
            return latest
        _check_owners_kept(tx, reconciliation, agreement)
        require_no_lockout(tx.db, reconciliation, agreement)
    kept = of_files(agreement, files)
    version = add_version(
        tx.db, tx.person, reconciliation, agreement, layout, files=kept, identities=identities, misfits=misfits
    )
    if not can_see(tx.db, tx.person, version.reconciliation_id):
        # They saw it by their grants alone, which are not enough now that it has a file side.
        tx.db.add(ViewerRow(reconciliation_id=version.reconciliation_id, person_id=tx.person.id))
        tx.record("reconciliation.viewer_added", version.reconciliation_id, person=tx.person.email)
    return version


def identities_for(tx: UserTransaction, agreement: Agreement) -> Both[str | None]:
    """The databases that the agreement's connections lead to today. Raises unless the person may use them."""
    access.require_connections(tx.db, tx.person, access.connections_in(agreement))
    return stored_connections.identities(agreement, stored_connections.for_agreement(tx.home, tx.db, agreement))


def require_no_lockout(db: Session, reconciliation: ReconciliationRow, agreement: Agreement) -> None:
    """Refuse a new connection that an owner may not use, since it would hide from them all that they signed."""
    if reconciliation.agreed:
        new = set(access.connections_in(agreement)) - set(access.connections_used_by(db, reconciliation.id))
        access.require_owner_access(db, map(find_version(db, reconciliation).owner, SIDES), new)


def add_version(
    db: Session,
    author: PersonRow | None,
    reconciliation: ReconciliationRow | None,
    agreement: Agreement,
    layout: Layout | None,
    *,
    files: UploadIds | None = None,
    folder: Path | None = None,
    identities: Both[str | None] | None = None,
    misfits: Sequence[str] = (),
) -> VersionRow:
    """Store a version without checking any permission."""
    if reconciliation:
        require_unarchived(reconciliation)
    reconciliation = reconciliation or ReconciliationRow(author=author, latest=0)
    if reconciliation.agreed:
        _free_name(db, reconciliation, agreement.name)  # it is renamed only when the new version is agreed
    else:
        take_name(db, reconciliation, agreement.name)
    reconciliation.latest += 1
    db.add(reconciliation)
    db.flush()
    terms, recorded = agreement.to_dict(), _recorded(layout, identities, misfits)
    record = canonical(reconciliation=reconciliation.id, number=reconciliation.latest, terms=terms, layout=recorded)
    version = VersionRow(
        reconciliation=reconciliation,
        number=reconciliation.latest,
        terms=terms,
        terms_digest=agreement.digest,
        layout=recorded,
        record=record,
        digest=sha256(record),
        folder=folder and str(folder),
        author=author,
        source_owner=_holder(db, reconciliation, agreement, "source"),
        target_owner=_holder(db, reconciliation, agreement, "target"),
    )
    version.upload_ids = dict(files or {})
    db.add(version)
    for name in access.connections_in(agreement):
        db.merge(UseRow(reconciliation_id=reconciliation.id, connection=name))
    db.flush()
    actor = author.email if author else None
    trail.append(db, actor, "version.added", reconciliation.id, version=version.number, digest=version.digest)
    return version


def _recorded(layout: Layout | None, identities: Both[str | None] | None, misfits: Sequence[str]) -> Json | None:
    """The JSON to store as a version's layout. It says where the connections lead even if the sides were not read."""
    connections = {"connections": encode(identities)} if identities and any(identities[side] for side in SIDES) else {}
    return ((encode(layout) or {}) | connections | ({"misfits": list(misfits)} if misfits else {})) or None


def _free_name(db: Session, reconciliation: ReconciliationRow, name: str) -> str:
    name = clean_text(name, "name", limit=MAX_NAME)
    if find_named(db, name) not in (None, reconciliation):
        raise Refused(f"Another reconciliation is already called {name}. Give this one another name.")
    return name


def _holder(db: Session, reconciliation: ReconciliationRow, agreement: Agreement, side: SideName) -> str | None:
    """The owner of a side in a new version: the one that its terms name, or their successor after a hand-over."""
    named = agreement.side(side).owner
    own = select(VersionRow).filter_by(reconciliation_id=reconciliation.id).order_by(VersionRow.number.desc())
    before = db.scalar(own.where(VersionRow.terms[side, "owner"].as_string() == named).limit(1))
    return before.owner(side) if before else named


def _check_owners_kept(tx: UserTransaction, reconciliation: ReconciliationRow, agreement: Agreement) -> None:
    # Otherwise any steward who can see it could name themselves for both sides, and agree terms alone.
    current = find_version(tx.db, reconciliation)
    changed = any(_holder(tx.db, reconciliation, agreement, side) != current.owner(side) for side in SIDES)
    if changed and not tx.in_charge_of(reconciliation):
        raise NotAllowed("Only its author, its owners and admins can name other owners. Put the owners back, or ask.")
