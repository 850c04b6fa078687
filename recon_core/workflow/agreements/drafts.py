"""Terms that are still being written. A reconciliation has at most one draft, which its editors share."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core import engine
from recon_core.agreement import SIDES, Agreement, InputName
from recon_core.agreement.yaml_text import MAX_CHARACTERS
from recon_core.errors import AgreementError
from recon_core.result import KeyReport, PassReport, Reshaping, Survey
from recon_core.result.encoding import encode
from recon_core.store.tables import DraftRow, Json, ReconciliationRow, VersionRow, now
from recon_core.workflow.agreements.approvals import ask_owners, version_view
from recon_core.workflow.agreements.periods import Focus
from recon_core.workflow.base.access import (
    UserTransaction,
    can_see,
    find_version,
    person_by_id,
    read_as,
    require_unarchived,
    write_as,
)
from recon_core.workflow.base.errors import NotFound, Refused, Stale
from recon_core.workflow.base.stored_runs import summary_view
from recon_core.workflow.base.validation import storable
from recon_core.workflow.runs import queue
from recon_core.workflow.runs.starting import RunRequest, enqueue
from recon_core.workflow.versions import read_ahead, sides, uploads
from recon_core.workflow.versions.layouts import Recording, record
from recon_core.workflow.versions.saving import find_named, held_terms, save_version
from recon_core.workflow.versions.surveys import surveyed
from recon_core.workflow.versions.uploads import UploadIds
from recon_core.workflow.views.admin import User
from recon_core.workflow.views.agreements import Draft, Version
from recon_core.workflow.views.runs import RunSummary

Terms = Mapping[str, Any]


def new_draft(me: User, terms: Terms | None = None, files: UploadIds | None = None) -> Draft:
    """Start the draft of a new reconciliation. Only its author and admins see it until it is tried or proposed."""
    with write_as(me) as tx:
        return _view(tx, _add(tx, terms or {}, uploads.usable(tx, files or {}, None)))


def edit(me: User, reconciliation_id: str, number: int | None = None) -> Draft:
    """Open the reconciliation's draft.

    Unless it holds changes, it starts from a version (the newest) and the last files.
    """
    with write_as(me) as tx:
        tx.require_steward("change an agreement")
        parent = tx.reconciliation(reconciliation_id)
        require_unarchived(parent)
        row = tx.db.scalar(select(DraftRow).filter_by(reconciliation_id=parent.id))
        if row is None or is_obsolete(tx.db, row):
            terms = held_terms(find_version(tx.db, parent, number or parent.latest)).to_dict()
            ids = uploads.last_uploads(tx.db, parent.id)
            row = row or _add(tx, terms, ids)
            _change(tx, row, terms, ids)
            row.reconciliation_id, row.based_on, row.form = parent.id, parent.latest, None
        return _view(tx, row)


def draft(me: User, draft_id: str) -> Draft:
    with read_as(me) as tx:
        return _view(tx, _find(tx, draft_id))


def my_drafts(me: User) -> tuple[Draft, ...]:
    """The drafts that the person started or edited last, the most recently edited first."""
    with read_as(me) as tx:
        mine = (DraftRow.author_id == tx.person.id) | (DraftRow.editor_id == tx.person.id)
        rows = tx.db.scalars(select(DraftRow).where(mine).order_by(DraftRow.edited_at.desc())).all()
        shown = (row for row in rows if tx.is_steward and _may_open(tx, row))
        return tuple(_view(tx, row) for row in shown if not is_obsolete(tx.db, row))


def save_draft(
    me: User,
    draft_id: str,
    revision: int,
    *,
    terms: Terms | None = None,
    files: Mapping[InputName, str | None] | None = None,
    form: Terms | None = None,
) -> Draft:
    """Replace its terms, or the files of the sides named (None takes one away).

    The terms are not checked. Raises `Stale` if the draft is no longer at `revision`.
    `form` is whatever else a page keeps with it, such as the dates of a trial. It does not change the revision.
    """
    with write_as(me) as tx:
        row = _find(tx, draft_id, revision)
        kept = {side: found for side, found in row.upload_ids.items() if (files or {}).get(side, found) == found}
        added = {side: found for side, found in (files or {}).items() if found and side not in kept}
        ids = kept | uploads.usable(tx, added, row.reconciliation_id)
        new_terms = row.terms if terms is None else _as_json(terms)
        if row.reconciliation_id and sides.sensitive_columns(row.terms) - sides.sensitive_columns(new_terms):
            sides.guard_sensitive(tx, ids, row.reconciliation_id)
        _change(tx, row, new_terms, ids)
        if form is not None:
            row.form = _as_json(form)
        return _view(tx, row)


def name_is_taken(me: User, draft_id: str, name: str) -> bool:
    """Whether saving the draft under this name would be refused, as another reconciliation has it, seen or not."""
    with read_as(me) as tx:
        own, named = _find(tx, draft_id).reconciliation_id, find_named(tx.db, name)
        return named is not None and named.id != own


def discard_draft(me: User, draft_id: str, revision: int) -> None:
    with write_as(me) as tx:
        tx.db.delete(_find(tx, draft_id, revision))


def survey(me: User, draft_id: str, terms: Terms | None = None, focus: Focus | None = None) -> Survey:
    """Read the draft's sides under its terms, or under `terms`. They need no name, key or `file` yet."""
    return surveyed(me.home, engine.survey, *_sides_to_survey(me, draft_id, terms, focus))


def find_keys(
    me: User,
    draft_id: str,
    terms: Terms | None = None,
    patterns: Sequence[str] | None = None,
    focus: Focus | None = None,
) -> KeyReport:
    """Check candidate keys in the draft's sides, which are read as `survey` reads them."""
    find = partial(engine.find_keys, patterns=patterns)
    return surveyed(me.home, find, *_sides_to_survey(me, draft_id, terms, focus))


def propose_passes(me: User, draft_id: str, terms: Terms | None = None, focus: Focus | None = None) -> Reshaping | None:
    """The terms for matching the draft's sides in passes, or None if its key does about as well."""
    return surveyed(me.home, engine.propose_passes, *_sides_to_survey(me, draft_id, terms, focus))


def try_passes(me: User, draft_id: str, terms: Terms | None = None, focus: Focus | None = None) -> PassReport:
    return surveyed(me.home, engine.try_passes, *_sides_to_survey(me, draft_id, terms, focus))


def prepare_trial(me: User, draft_id: str, revision: int, request: RunRequest | None = None) -> None:
    """In a server, begin what `try_draft` would first have to do. It stores nothing, and returns at once."""
    read_ahead.begin(draft_id, *_sides_to_try(me, draft_id, revision, request or RunRequest()))


def try_draft(me: User, draft_id: str, revision: int, request: RunRequest | None = None) -> RunSummary:
    """Save the draft as a version, unless the newest already says the same, and queue a run of it on its files.

    The draft stays, at the same revision, and now belongs to the run's reconciliation.
    """
    request = request or RunRequest()
    agreement, inputs = _sides_to_try(me, draft_id, revision, request)
    found = read_ahead.take(draft_id, agreement, inputs) or record(agreement, inputs, me.home)
    with write_as(me) as tx:
        row = _find(tx, draft_id, revision)
        version = _save(tx, row, agreement, found)
        # For a file that arrives, the draft's is only an example: the run takes that of its own period.
        given = {name: each for name, each in row.upload_ids.items() if name not in agreement.arriving}
        started = summary_view(enqueue(tx, version, given, request))
    queue.announce()
    return started


def propose_draft(me: User, draft_id: str, revision: int) -> Version:
    """Save the draft as a version, unless the newest already says the same, and ask its owners. The draft ends."""
    with read_as(me) as tx:
        row = _find(tx, draft_id, revision)
        agreement = _agreement(tx.db, row, None)
        at_hand = not uploads.sides_without_files(agreement, row.upload_ids)
        inputs = sides.inputs_for(tx, agreement, row.upload_ids, row.reconciliation_id) if at_hand else None
    found = record(agreement, inputs, me.home) if inputs else Recording()
    with write_as(me) as tx:
        row = _find(tx, draft_id, revision)
        version = _save(tx, row, agreement, found)
        ask_owners(tx, version)
        tx.db.delete(row)
        return version_view(tx, version)


def is_obsolete(db: Session, row: DraftRow) -> bool:
    """Whether a draft holds nothing beyond a version that has since been put before its owners, or replaced.

    Such a draft is not offered to anyone. Nor is it deleted, since someone may have just opened it.
    """
    if row.reconciliation_id is None:
        return False
    parent = db.get_one(ReconciliationRow, row.reconciliation_id)
    version = find_version(db, parent, row.based_on)
    if version.number == parent.latest and version.number not in (parent.proposed, parent.agreed):
        return False
    try:
        same_terms = _agreement(db, row, None).digest in (version.terms_digest, held_terms(version).digest)
    except AgreementError:
        return False
    if (row.form or {}).get("conditions"):
        return False
    return same_terms and all(uploads.was_used(db, each, parent.id) for each in row.upload_ids.values())


def draft_sides(
    tx: UserTransaction, draft_id: str, terms: Terms | None, revision: int | None = None, *, name: str | None = None
) -> tuple[Agreement, engine.Inputs]:
    """The draft's agreement (or one made from `terms`), and the inputs with which the engine can read its sides."""
    row = _find(tx, draft_id, revision)
    agreement = _agreement(tx.db, row, terms, name)
    return agreement, sides.inputs_for(tx, agreement, row.upload_ids, row.reconciliation_id)


def _change(tx: UserTransaction, row: DraftRow, terms: Json, ids: dict[InputName, str]) -> None:
    if (terms, ids) != (row.terms, row.upload_ids):
        row.terms, row.upload_ids = terms, ids
        row.revision, row.editor_id, row.edited_at = row.revision + 1, tx.person.id, now()


def _add(tx: UserTransaction, terms: Terms, ids: dict[InputName, str]) -> DraftRow:
    tx.require_steward("write an agreement")
    row = DraftRow(author_id=tx.person.id, editor_id=tx.person.id, terms=_as_json(terms))
    row.upload_ids = ids
    tx.db.add(row)
    tx.db.flush()
    return row


def _save(tx: UserTransaction, row: DraftRow, agreement: Agreement, found: Recording) -> VersionRow:
    version = save_version(tx, row.reconciliation_id, agreement, found.layout, row.upload_ids, found.misfits)
    row.reconciliation_id, row.based_on = version.reconciliation_id, version.number
    return version


def _may_open(tx: UserTransaction, row: DraftRow) -> bool:
    if row.reconciliation_id:
        return can_see(tx.db, tx.person, row.reconciliation_id)
    return tx.is_admin or row.author_id == tx.person.id


def _find(tx: UserTransaction, draft_id: str, revision: int | None = None) -> DraftRow:
    tx.require_steward("work on a draft")
    row = tx.db.get(DraftRow, storable(draft_id))
    if row is None or not _may_open(tx, row):
        raise NotFound("This draft was sent for approval or discarded, or is not yours. Start a new one.")
    if revision not in (None, row.revision):
        editor = person_by_id(tx.db, row.editor_id).name
        who = "You changed this draft in another tab" if row.editor_id == tx.person.id else f"{editor} changed it"
        raise Stale(f"{who} while you were editing. Reload the draft, then make your change again.")
    return row


def _sides_to_try(me: User, draft_id: str, revision: int, request: RunRequest) -> tuple[Agreement, engine.Inputs]:
    with read_as(me) as tx:
        agreement, inputs = draft_sides(tx, draft_id, None, revision)
    return agreement, replace(inputs, parameters=request.parameters, confirmed_sides=request.confirmed_sides)


def _sides_to_survey(
    me: User, draft_id: str, terms: Terms | None, focus: Focus | None
) -> tuple[Agreement, engine.Inputs]:
    with read_as(me) as tx:
        agreement, inputs = draft_sides(tx, draft_id, terms, name="Untitled")
    return focus.applied(agreement, inputs) if focus else agreement, inputs


def _agreement(db: Session, row: DraftRow, terms: Terms | None, name: str | None = None) -> Agreement:
    """Build the draft's agreement. A side that names neither a file nor a connection becomes a file side."""
    filled = dict(row.terms if terms is None else terms)
    filled["name"] = filled.get("name") or name
    files = uploads.upload_views(db, row.upload_ids)
    for side in SIDES:
        own = filled.get(side) or {}
        if isinstance(own, Mapping) and not own.get("file") and not own.get("connection"):
            filled[side] = {**own, "file": files[side].name if side in files else side}
    return Agreement.from_dict(filled)


def _as_json(terms: Terms) -> Json:
    try:
        text = json.dumps(encode(terms), allow_nan=False)
    except (TypeError, ValueError):
        raise Refused("The draft holds a value that cannot be saved. Use text, numbers, dates and lists.") from None
    if len(text) > MAX_CHARACTERS:
        raise Refused("The draft is longer than a million characters. Take some terms out.")
    return dict(json.loads(text))


def _view(tx: UserTransaction, row: DraftRow) -> Draft:
    parent = tx.db.get_one(ReconciliationRow, row.reconciliation_id) if row.reconciliation_id else None
    return Draft(
        id=row.id,
        revision=row.revision,
        terms=row.terms,
        files=uploads.upload_views(tx.db, row.upload_ids),
        reconciliation_id=row.reconciliation_id,
        outdated=parent is not None and parent.latest != row.based_on,
        edited_by=person_by_id(tx.db, row.editor_id),
        edited_at=row.edited_at,
        form=row.form or {},
    )
