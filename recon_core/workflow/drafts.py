"""Terms that are still being written. A reconciliation has at most one draft, which its editors share."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core import engine
from recon_core.agreement import SIDES, Agreement, SideName
from recon_core.agreement.yaml_text import MAX_CHARACTERS
from recon_core.errors import AgreementError
from recon_core.result import KeyReport, Survey
from recon_core.result.encoding import encode
from recon_core.store.tables import DraftRow, Json, ReconciliationRow, VersionRow, now
from recon_core.workflow import archive, sides, uploads
from recon_core.workflow.access import Visit, find_version, person_by_id, reading, sees, writing
from recon_core.workflow.approvals import ask_owners, version_view
from recon_core.workflow.entries import storable
from recon_core.workflow.errors import NotFound, Refused, Stale
from recon_core.workflow.periods import Focus
from recon_core.workflow.recording import Recording, record
from recon_core.workflow.runs import RunRequest, enqueue
from recon_core.workflow.summaries import summary_view
from recon_core.workflow.uploads import UploadIds
from recon_core.workflow.versions import held_terms, save_version
from recon_core.workflow.views.agreements import Draft, Version
from recon_core.workflow.views.people import User
from recon_core.workflow.views.runs import RunSummary

Terms = Mapping[str, Any]


def new_draft(me: User, terms: Terms | None = None, files: UploadIds | None = None) -> Draft:
    """The draft of a new reconciliation. Only its author and admins see it until it is tried or proposed."""
    with writing(me) as visit:
        return _view(visit, _add(visit, terms or {}, uploads.usable(visit, files or {}, None)))


def edit(me: User, reconciliation_id: str, number: int | None = None) -> Draft:
    """The reconciliation's draft. Unless it holds work, it starts from a version (the newest) and the last files."""
    with writing(me) as visit:
        visit.need_steward("change an agreement")
        parent = visit.reconciliation(reconciliation_id)
        archive.need_live(parent)
        row = visit.db.scalar(select(DraftRow).filter_by(reconciliation_id=parent.id))
        if row is None or is_spent(visit.db, row):
            terms = held_terms(find_version(visit.db, parent, number or parent.latest)).to_dict()
            ids = uploads.last_uploads(visit.db, parent.id)
            row = row or _add(visit, terms, ids)
            _change(visit, row, terms, ids)
            row.reconciliation_id, row.based_on, row.form = parent.id, parent.latest, None
        return _view(visit, row)


def draft(me: User, draft_id: str) -> Draft:
    with reading(me) as visit:
        return _view(visit, _find(visit, draft_id))


def my_drafts(me: User) -> tuple[Draft, ...]:
    """The drafts that the person started or edited last, the most recently edited first."""
    with reading(me) as visit:
        mine = (DraftRow.author_id == visit.person.id) | (DraftRow.editor_id == visit.person.id)
        rows = visit.db.scalars(select(DraftRow).where(mine).order_by(DraftRow.edited_at.desc())).all()
        shown = (row for row in rows if visit.is_steward and _open_to(visit, row))
        return tuple(_view(visit, row) for row in shown if not is_spent(visit.db, row))


def save_draft(
    me: User,
    draft_id: str,
    revision: int,
    *,
    terms: Terms | None = None,
    files: Mapping[SideName, str | None] | None = None,
    form: Terms | None = None,
) -> Draft:
    """Replace its terms, or the files of the sides named (None takes one away).

    The terms are not checked. Raises `Stale` if the draft is no longer at `revision`.
    `form` is whatever else a page keeps with it, such as the dates of a trial. It does not change the revision.
    """
    with writing(me) as visit:
        row = _find(visit, draft_id, revision)
        kept = {side: found for side, found in row.upload_ids.items() if (files or {}).get(side, found) == found}
        added = {side: found for side, found in (files or {}).items() if found and side not in kept}
        ids = kept | uploads.usable(visit, added, row.reconciliation_id)
        new_terms = row.terms if terms is None else _as_json(terms)
        if row.reconciliation_id and sides.sensitive_in(row.terms) - sides.sensitive_in(new_terms):
            sides.guard_sensitive(visit, ids, row.reconciliation_id)
        _change(visit, row, new_terms, ids)
        if form is not None:
            row.form = _as_json(form)
        return _view(visit, row)


def discard_draft(me: User, draft_id: str, revision: int) -> None:
    with writing(me) as visit:
        visit.db.delete(_find(visit, draft_id, revision))


def survey(me: User, draft_id: str, terms: Terms | None = None, focus: Focus | None = None) -> Survey:
    """Read the draft's sides under its terms, or under `terms`. They need no name, key or `file` yet."""
    return engine.survey(*_look(me, draft_id, terms, focus))


def find_keys(
    me: User,
    draft_id: str,
    terms: Terms | None = None,
    patterns: Sequence[str] | None = None,
    focus: Focus | None = None,
) -> KeyReport:
    """Check candidate keys in the draft's sides, which are read as `survey` reads them."""
    return engine.find_keys(*_look(me, draft_id, terms, focus), patterns)


def try_draft(me: User, draft_id: str, revision: int, request: RunRequest | None = None) -> RunSummary:
    """Save the draft as a version, unless the newest already says the same, and queue a run of it on its files.

    The draft stays, at the same revision, and now belongs to the run's reconciliation.
    """
    agreement, inputs = draft_sides(me, draft_id, None, revision)
    request = request or RunRequest()
    found = record(agreement, replace(inputs, parameters=request.parameters, confirmed_sides=request.confirmed_sides))
    with writing(me) as visit:
        row = _find(visit, draft_id, revision)
        version = _save(visit, row, agreement, found)
        return summary_view(enqueue(visit, version, sides.of_files(agreement, row.upload_ids), request))


def propose_draft(me: User, draft_id: str, revision: int) -> Version:
    """Save the draft as a version, unless the newest already says the same, and ask its owners. The draft ends."""
    with reading(me) as visit:
        row = _find(visit, draft_id, revision)
        agreement = _agreement(visit.db, row, None)
        at_hand = not uploads.sides_without_files(agreement, row.upload_ids)
    found = record(*draft_sides(me, draft_id, None, revision)) if at_hand else Recording()
    with writing(me) as visit:
        row = _find(visit, draft_id, revision)
        version = _save(visit, row, agreement, found)
        ask_owners(visit, version)
        visit.db.delete(row)
        return version_view(visit, version)


def is_spent(db: Session, row: DraftRow) -> bool:
    """Whether it holds nothing beyond a version that has since been put before its owners, or replaced.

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


def _change(visit: Visit, row: DraftRow, terms: Json, ids: dict[SideName, str]) -> None:
    if (terms, ids) != (row.terms, row.upload_ids):
        row.terms, row.upload_ids = terms, ids
        row.revision, row.editor_id, row.edited_at = row.revision + 1, visit.person.id, now()


def _add(visit: Visit, terms: Terms, ids: dict[SideName, str]) -> DraftRow:
    visit.need_steward("write an agreement")
    row = DraftRow(author_id=visit.person.id, editor_id=visit.person.id, terms=_as_json(terms))
    row.upload_ids = ids
    visit.db.add(row)
    visit.db.flush()
    return row


def _save(visit: Visit, row: DraftRow, agreement: Agreement, found: Recording) -> VersionRow:
    version = save_version(visit, row.reconciliation_id, agreement, found.layout, row.upload_ids, found.misfits)
    row.reconciliation_id, row.based_on = version.reconciliation_id, version.number
    return version


def _open_to(visit: Visit, row: DraftRow) -> bool:
    if row.reconciliation_id:
        return sees(visit.db, visit.person, row.reconciliation_id)
    return visit.is_admin or row.author_id == visit.person.id


def _find(visit: Visit, draft_id: str, revision: int | None = None) -> DraftRow:
    visit.need_steward("work on a draft")
    row = visit.db.get(DraftRow, storable(draft_id))
    if row is None or not _open_to(visit, row):
        raise NotFound("This draft was sent for approval or discarded, or is not yours. Start a new one.")
    if revision not in (None, row.revision):
        editor = person_by_id(visit.db, row.editor_id).name
        who = "You changed this draft in another tab" if row.editor_id == visit.person.id else f"{editor} changed it"
        raise Stale(f"{who} while you were editing. Reload the draft, then make your change again.")
    return row


def _look(me: User, draft_id: str, terms: Terms | None, focus: Focus | None) -> tuple[Agreement, engine.Inputs]:
    agreement, inputs = draft_sides(me, draft_id, terms, name="Untitled")
    return focus.applied(agreement, inputs) if focus else agreement, inputs


def draft_sides(
    me: User, draft_id: str, terms: Terms | None, revision: int | None = None, *, name: str | None = None
) -> tuple[Agreement, engine.Inputs]:
    with reading(me) as visit:
        row = _find(visit, draft_id, revision)
        agreement = _agreement(visit.db, row, terms, name)
        return agreement, sides.inputs_for(visit, agreement, row.upload_ids, row.reconciliation_id)


def _agreement(db: Session, row: DraftRow, terms: Terms | None, name: str | None = None) -> Agreement:
    """The terms, with each side that names no place given a slot for its upload."""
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


def _view(visit: Visit, row: DraftRow) -> Draft:
    parent = visit.db.get_one(ReconciliationRow, row.reconciliation_id) if row.reconciliation_id else None
    return Draft(
        id=row.id,
        revision=row.revision,
        terms=row.terms,
        files=uploads.upload_views(visit.db, row.upload_ids),
        reconciliation_id=row.reconciliation_id,
        outdated=parent is not None and parent.latest != row.based_on,
        edited_by=person_by_id(visit.db, row.editor_id),
        edited_at=row.edited_at,
        form=row.form or {},
    )
