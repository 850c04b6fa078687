"""Links that show one run to someone with no account."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.result import Both, Result, redacted
from recon_core.store import Home, StoreError, trail
from recon_core.store.canonical import sha256
from recon_core.store.tables import IndexLinkRow, RunRow, ShareRow, new_id, now
from recon_core.workflow.base import decisions
from recon_core.workflow.base.access import UserTransaction, not_found, person_by_id, read_as, write_as
from recon_core.workflow.base.errors import NotAllowed, NotFound, Refused
from recon_core.workflow.base.notes import note_rows
from recon_core.workflow.base.stored_runs import statement
from recon_core.workflow.base.validation import storable
from recon_core.workflow.review.outcome import check_seen, finished_run, outcome, sign_off_of, signatures_of
from recon_core.workflow.views.admin import User
from recon_core.workflow.views.agreements import Decision
from recon_core.workflow.views.results import About, Note, NoteAction, Outcome, Review, Share, SharedRun

MAX_DAYS = 36_500
Link = TypeVar("Link", ShareRow, IndexLinkRow)
_TEXT_ONLY = (NoteAction.REMARK, NoteAction.TICKET, NoteAction.ATTACHED, NoteAction.DETACHED)


def share(me: User, run_id: str, *, with_rows: bool = False, days: int | None = None, seen: str | None = None) -> Share:
    """Make a link to the run with its review as it is now. It lasts `days`, or until it is revoked.

    With `seen`, raises `Stale` if the review has gained anything that the sharer has not read.
    """
    expires_at = expiry(days)
    with write_as(me) as tx:
        return _view(tx, add_share(tx, _shareable(tx, run_id), with_rows, expires_at, seen))


def expiry(days: int | None) -> datetime | None:
    if days is not None and not 1 <= days <= MAX_DAYS:
        raise Refused(f"A link can last from 1 to {MAX_DAYS:,} days. Choose a number in that range, or no expiry.")
    return now() + timedelta(days=days) if days else None


def add_share(
    tx: UserTransaction, run: RunRow, with_rows: bool, expires_at: datetime | None, seen: str | None = None
) -> ShareRow:
    notes = note_rows(tx.db, run)
    digest = sha256(statement(run, notes))
    if seen is not None:
        check_seen(seen, digest)
    share_id = new_id()
    row = ShareRow(
        id=share_id,
        token_hash=sha256(token_of(tx.home, share_id)),
        run_id=run.id,
        notes=len(notes),
        with_rows=with_rows,
        person_id=tx.person.id,
        expires_at=expires_at,
    )
    tx.db.add(row)
    tx.record("link.shared", run.id, link=row.id, digest=digest, with_rows=with_rows, expires_at=row.expires_at)
    return row


def revoke_share(me: User, share_id: str) -> None:
    with write_as(me) as tx:
        row = tx.db.get(ShareRow, storable(share_id))
        if row is None:
            raise not_found("run")
        _shareable(tx, row.run_id)
        if row.revoked_at is None:
            revoke(tx.db, tx.person.email, row)


def open_share(home: Home, token: str) -> SharedRun:
    """What a link shows. It needs no login. Raises `NotFound` if the link is unknown, expired or revoked."""
    with home.read() as db:
        row = live_link(db.scalar(select(ShareRow).filter_by(token_hash=sha256(token))))
        try:
            return _shared(home, db, row)
        except StoreError:
            raise Refused(
                "The stored result behind this link is missing or was altered, so do not rely on it or on its "
                "signatures. Tell whoever sent you the link."
            ) from None


def live_link(row: Link | None) -> Link:
    if row is None:
        raise NotFound("There is no such link. Check that it was copied whole, or ask for a new one.")
    if not is_live(row):
        ending = "was revoked" if row.revoked_at else "has expired"
        raise NotFound(f"This link {ending}. Ask whoever sent it for a new one.")
    return row


def preview_share(me: User, run_id: str, *, with_rows: bool = False) -> SharedRun:
    """What a link made now would show, such as for saving as one file. No link is made."""
    with read_as(me) as tx:
        return as_shared(tx, _shareable(tx, run_id), with_rows=with_rows)


def revoke(db: Session, actor: str | None, row: ShareRow) -> None:
    row.revoked_at = now()
    trail.append(db, actor, "link.revoked", row.run_id, link=row.id)


def as_shared(tx: UserTransaction, run: RunRow, *, with_rows: bool) -> SharedRun:
    notes = len(note_rows(tx.db, run))
    unsaved = ShareRow(run_id=run.id, notes=notes, with_rows=with_rows, person_id=tx.person.id, created_at=now())
    return _shared(tx.home, tx.db, unsaved)


def shares_of(tx: UserTransaction, run: RunRow) -> tuple[Share, ...]:
    rows = tx.db.scalars(select(ShareRow).filter_by(run_id=run.id).order_by(ShareRow.created_at.desc()))
    return tuple(_view(tx, row) for row in rows.all())


def without_rows(shown: Outcome) -> Outcome:
    """Remove from an outcome all that is drawn from rows, and all free text, which may quote them."""
    names = _Redactor(shown.result)
    made = _uncommented(shown.sign_off.decisions)
    return replace(
        shown,
        result=names.result(),
        review=names.review(shown.review),
        sign_off=replace(shown.sign_off, decisions=made, standing=decisions.last_decisions(made)),
        approvals=_uncommented(shown.approvals),
        by_hand=tuple(replace(each, reason="") for each in shown.by_hand),
    )


def _shared(home: Home, db: Session, row: ShareRow) -> SharedRun:
    run = db.get_one(RunRow, row.run_id)
    shown = outcome(home, db, run, row.notes)
    signatures = sign_off_of(db, run, signatures_of(db, run)).signatures
    return SharedRun(
        **vars(shown if row.with_rows else without_rows(shown)),
        with_rows=row.with_rows and run.purged_at is None,
        shared_by=person_by_id(db, row.person_id),
        shared_at=row.created_at,
        expires_at=row.expires_at,
        review_changed=len(note_rows(db, run)) > row.notes,
        signed_since=tuple(replace(each, comment="") for each in signatures if each.digest != shown.digest),
    )


def _shareable(tx: UserTransaction, run_id: str) -> RunRow:
    run = finished_run(tx, run_id)
    if not tx.works_on(run):
        raise NotAllowed("Only stewards and this run's owners can share it or revoke its links. Ask one of them.")
    return run


def token_of(home: Home, share_id: str) -> str:
    # Derived from the secret, so that a link can be shown again and yet a copy of the database opens nothing.
    return home.key(f"share {share_id}")[:40]


def is_live(row: ShareRow | IndexLinkRow) -> bool:
    return row.revoked_at is None and (row.expires_at is None or row.expires_at > now())


def _view(tx: UserTransaction, row: ShareRow) -> Share:
    tx.db.flush()
    token = token_of(tx.home, row.id)
    return Share(
        id=row.id,
        token=token,
        url=f"{tx.home.url}/share/{token}",
        local=tx.home.public_url is None,
        with_rows=row.with_rows,
        shared_by=person_by_id(tx.db, row.person_id),
        created_at=row.created_at,
        expires_at=row.expires_at,
        revoked_at=row.revoked_at,
        live=is_live(row),
    )


def _uncommented(made: Iterable[Decision]) -> tuple[Decision, ...]:
    return tuple(replace(decision, comment="") for decision in made)


class _Redactor:
    """Removes row values. The names of groups and the ids of findings come from values, so it numbers them."""

    def __init__(self, result: Result) -> None:
        self._findings = {finding.id: f"finding-{at}" for at, finding in enumerate(result.findings, start=1)}
        self._result = result

    def result(self) -> Result:
        result = redacted.without_row_values(self._result)
        findings = tuple(replace(each, id=self._findings[each.id]) for each in result.findings)
        # A server's address and user are no business of whoever holds a plain link.
        lookups = tuple(replace(each, connection=None) for each in result.scope.layout.lookups)
        layout = replace(result.scope.layout, connections=Both(None, None), lookups=lookups)
        return replace(result, findings=findings, scope=replace(result.scope, layout=layout), settled_amounts={})

    def review(self, review: Review) -> Review:
        return replace(
            review,
            notes=tuple(self._note(note) for note in review.notes if note.action not in _TEXT_ONLY),
            findings={self._findings[subject]: self._note(note) for subject, note in review.findings.items()},
            not_checked={subject: self._note(note) for subject, note in review.not_checked.items()},
            accepted=replace(review.accepted, amounts=redacted.numbered(self._result, review.accepted.amounts)),
            open=replace(review.open, amounts=redacted.numbered(self._result, review.open.amounts)),
            findings_to_settle=tuple(self._findings[subject] for subject in review.findings_to_settle),
            differences={number: self._note(note) for number, note in review.differences.items()},
            singly={self._findings[subject]: own for subject, own in review.singly.items()},
        )

    def _note(self, note: Note) -> Note:
        subject = self._findings[note.subject or ""] if note.about == About.FINDING else note.subject
        return replace(note, subject=subject, text="", findings=tuple(self._findings[each] for each in note.findings))
