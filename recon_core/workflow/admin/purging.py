"""Erases a run's row values. Its records, digests and signatures stay, and the trail records the purge."""

from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import false, or_, select, tuple_, union, update
from sqlalchemy.orm import Session

from recon_core.result.redacted import without_row_values
from recon_core.store import Home, trail
from recon_core.store.canonical import canonical
from recon_core.store.tables import (
    EventRow,
    MatchDecisionRow,
    NoteRow,
    ReplyRow,
    RunRow,
    ShareRow,
    SignatureRow,
    UploadRow,
    now,
)
from recon_core.workflow.admin import pruning
from recon_core.workflow.base.access import read_as, write_as
from recon_core.workflow.base.errors import NotFound, Refused
from recon_core.workflow.base.events import event_view
from recon_core.workflow.base.notes import note_rows
from recon_core.workflow.base.stored_runs import evidence_of
from recon_core.workflow.base.validation import clean_text, storable
from recon_core.workflow.review.attachments import attached_files
from recon_core.workflow.review.outcome import reviewed_result
from recon_core.workflow.review.sharing import revoke
from recon_core.workflow.runs.queue import ACTIVE
from recon_core.workflow.views.admin import Event, User
from recon_core.workflow.views.results import NoteAction
from recon_core.workflow.views.runs import RunState

PURGE = "run.purged"
ERROR_PURGED = "Why this run failed was purged, since it may have quoted a row."


@dataclass(frozen=True)
class Purge:
    at: datetime
    by: str | None  # an email; None for a command
    reason: str
    # The ids of runs that read one of the same files, or hold any of the same notes. Only for admins.
    other_runs: tuple[str, ...]


def purge(me: User, run_id: str, reason: str) -> Purge:
    """Erase a run's row values for good. Admins only. If the run has no result, its error and its files are erased."""
    with write_as(me) as tx:  # which refuses an API token
        tx.require_admin("purge a run")
    return _purge(me.home, me.email, run_id, reason)


def purge_from_command(home: Home, run_id: str, reason: str) -> Purge:
    """`purge` for the command line. Purging again finishes a purge that a crash cut short."""
    return _purge(home, None, run_id, reason)


def purge_of(me: User, run_id: str) -> Purge | None:
    """When and why a run was purged, or None if it was not."""
    with read_as(me) as tx:
        run = tx.run(run_id)
        if run.purged_at is None:
            return None
        found = _view(tx.db, run)
        return found if tx.is_admin else replace(found, other_runs=())


def _purge(home: Home, actor: str | None, run_id: str, reason: str) -> Purge:
    run_id, reason = storable(run_id), clean_text(reason, "reason for purging")
    with home.upkeep():
        with home.write() as db:
            run = db.get(RunRow, run_id)
            if run is None or run.state in ACTIVE:
                raise NotFound(f"No run that has ended has the id `{run_id}`. Copy it from the address of its page.")
            if run.purged_at is None:
                _record(home, db, actor, run, reason)
            figures, done = _event(db, run).details.get("figures"), _view(db, run)
        # Only after the event is committed, so that a file is never gone with nothing to say why.
        if figures:
            home.files.purge_run(run_id, figures)
        else:
            home.files.clear(run_id, evidence=True)
        pruning.delete_removed_uploads(home)
        home.forget()
    return done


def _record(home: Home, db: Session, actor: str | None, run: RunRow, reason: str) -> None:
    if set(_digests(db, run)) & set(db.scalars(pruning.files_of_active_runs())):
        raise Refused("A run that has not ended reads one of the same files. Wait for it or cancel it, then purge.")
    if run.state == RunState.FINISHED:
        _erase_review(home, db, actor, run, reason)
    else:
        trail.append(db, actor, PURGE, run.id, reason=reason)
        run.error = ERROR_PURGED if run.state == RunState.FAILED else run.error
    run.purged_at = now()
    db.flush()
    # A file that is attached to another run is part of what that one's owners signed, and goes only with it.
    pruning.mark_removed(db, actor, {*_digests(db, run), *attached_files(db, [run.id])} - attached_files(db))


def _erase_review(home: Home, db: Session, actor: str | None, run: RunRow, reason: str) -> None:
    # A purge must not cover up an alteration, and the summary is about to be all that there is.
    home.files.check_run(run.id, evidence_of(run))
    notes = note_rows(db, run)
    left = without_row_values(reviewed_result(home, run, notes))
    figures = canonical(
        causes=left.causes,
        moved=left.moved,
        unexplained_causes=left.unexplained_causes,
        moved_unexplained=left.moved_unexplained,
        settled_amounts=left.settled_amounts,
    )
    trail.append(db, actor, PURGE, run.id, reason=reason, figures=figures)
    # A link that froze the review before a change of cause or of a row shows figures that only the rows could give.
    last_change = max((at for at, note in enumerate(notes, 1) if note.cause or note.about == "difference"), default=0)
    outdated = select(ShareRow).filter_by(run_id=run.id, revoked_at=None).where(ShareRow.notes < last_change)
    for link in db.scalars(outdated).all():
        revoke(db, actor, link)
    for table in (NoteRow, ReplyRow, MatchDecisionRow):
        db.execute(update(table).filter_by(run_id=run.id).values(text=""))
    db.execute(update(SignatureRow).filter_by(run_id=run.id).values(comment=""))


def _view(db: Session, run: RunRow) -> Purge:
    event, read = _event(db, run), _digests(db, run)
    uploaded = db.scalars(select(UploadRow.id).where(UploadRow.sha256.in_(read))).all()
    same_files = or_(
        *(column.in_(read) for column in (RunRow.source_sha256, RunRow.target_sha256)),
        *map(RunRow.uses, uploaded),
    )
    # A note or a reply that is carried keeps its author and its time, through any number of runs.
    own = union(*(select(t.person_id, t.at).filter_by(run_id=run.id).correlate(None) for t in (NoteRow, ReplyRow)))
    carried = RunRow.id.in_(select(NoteRow.run_id).where(tuple_(NoteRow.person_id, NoteRow.at).in_(own)))
    # A later period's run holds the values of the open items that it brought forward.
    brought = RunRow.record.contains(f'"open_items_from":"{run.id}"')
    files = [NoteRow.record.contains(f'"file":"{each}"') for each in (*read, *attached_files(db, [run.id]))]
    attached = RunRow.id.in_(select(NoteRow.run_id).filter_by(action=NoteAction.ATTACHED).where(or_(false(), *files)))
    holding = (
        same_files | carried | brought | attached,
        RunRow.state != RunState.CANCELLED,
        RunRow.purged_at.is_(None),
    )
    others = select(RunRow.id).where(*holding).order_by(RunRow.created_at)
    return Purge(event.at, event.actor, event.details["reason"], tuple(db.scalars(others)))


def _event(db: Session, run: RunRow) -> Event:
    return event_view(db.scalars(select(EventRow).filter_by(subject=run.id, action=PURGE)).one())


def _digests(db: Session, run: RunRow) -> list[str]:
    """The digests of a run's input files.

    A run from a command has no uploads, and one with no result has only uploads.
    """
    uploaded = (db.get_one(UploadRow, each).sha256 for each in run.upload_ids.values())
    return sorted({*uploaded, *filter(None, (run.source_sha256, run.target_sha256))})
