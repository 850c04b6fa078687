"""Supporting files on a run or a finding. Each is an entry of the review that holds the file's SHA-256."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.store import Home, StoreError
from recon_core.store.tables import NoteRow, RunRow
from recon_core.workflow.base.access import UserTransaction, read_as, write_as
from recon_core.workflow.base.errors import NotAllowed, NotFound, Refused
from recon_core.workflow.base.notes import append_note, note_rows, note_view
from recon_core.workflow.base.stored_runs import PURGED, result_of
from recon_core.workflow.review.findings import review_obstacle
from recon_core.workflow.review.outcome import finished_run, sign_off_of, signatures_of
from recon_core.workflow.versions import uploads
from recon_core.workflow.views.admin import User
from recon_core.workflow.views.results import About, Note, NoteAction, standing_attachments

MOST_ATTACHED_BYTES = 50 * 2**20
MOST_FILES = 100  # on one run


def attach(me: User, run_id: str, name: str, content: IO[bytes] | bytes, *, finding: str | None = None) -> None:
    """Attach a file to the run, or to one of its findings. The signatures will cover it."""
    name, stream = uploads.plain_name(name), uploads.rewound(content)
    with read_as(me) as tx:
        _open_run(tx, run_id, finding)
    if len(held := stream.read(MOST_ATTACHED_BYTES + 1)) > MOST_ATTACHED_BYTES:
        raise Refused(
            f"{name} is larger than {MOST_ATTACHED_BYTES // 2**20} MB, the limit for an attachment. Attach a part."
        )
    sha256, size = me.home.files.add_upload(name, uploads.rewound(held))
    with write_as(me) as tx:
        run = _open_run(tx, run_id, finding)
        standing = attachments_of(tx.db, run)
        if any((each.subject, each.file) == (finding, sha256) for each in standing):
            raise Refused(f"{name} is attached already.")
        if len(standing) >= MOST_FILES:
            raise Refused(f"A run takes at most {MOST_FILES} attachments. Put several files into one ZIP file.")
        # The trail can never give a name up again, so only the review holds it, where a purge erases it.
        uploads.record_upload(tx, "An attachment", sha256, size)
        about = About.FINDING if finding else About.RUN
        append_note(tx.db, run, tx.person, NoteAction.ATTACHED, about, finding, name, file=sha256)


def detach(me: User, run_id: str, sha256: str, *, finding: str | None = None) -> None:
    """Take an attachment off. The review keeps its name, and nobody can download it."""
    with write_as(me) as tx:
        run = _open_run(tx, run_id, finding)
        note = _found(each for each in attachments_of(tx.db, run) if (each.subject, each.file) == (finding, sha256))
        append_note(tx.db, run, tx.person, NoteAction.DETACHED, note.about, finding, note.text, file=sha256)


def attachment(me: User, run_id: str, sha256: str) -> tuple[str, Path]:
    """An attachment's name, and its stored file, which was just checked."""
    with read_as(me) as tx:
        run = finished_run(tx, run_id)
        if run.purged_at:
            raise Refused(PURGED)
        note = _found(each for each in attachments_of(tx.db, run) if each.file == sha256)
    return note.text, checked_file(me.home, note)


def attachments_of(db: Session, run: RunRow) -> list[Note]:
    return standing_attachments([note_view(db, row) for row in note_rows(db, run)])


def checked_file(home: Home, note: Note) -> Path:
    path = home.files.uploads / (note.file or "")
    if fault := home.files.fault_of(path, note.file or ""):
        raise StoreError(f"The attachment {note.text} {fault}. Restore the home from a backup.")
    return path


def attached_files(db: Session, run_ids: Sequence[str] | None = None) -> set[str]:
    """The digests of all that was ever attached to these runs, or else of what stands on any that is not purged."""
    runs = select(RunRow.id).filter_by(purged_at=None) if run_ids is None else run_ids
    entries = select(NoteRow).where(
        NoteRow.action.in_([NoteAction.ATTACHED, NoteAction.DETACHED]), NoteRow.run_id.in_(runs)
    )
    last = {
        (row.run_id, row.subject, json.loads(row.record)["file"]): row.action
        for row in db.scalars(entries.order_by(NoteRow.id))
    }
    return {file for (_, _, file), action in last.items() if run_ids is not None or action == NoteAction.ATTACHED}


def _found(notes: Iterable[Note]) -> Note:
    if (note := next(iter(notes), None)) is None:
        raise NotFound("This run has no such attachment. Reload its page.")
    return note


def _open_run(tx: UserTransaction, run_id: str, finding: str | None) -> RunRow:
    run = finished_run(tx, run_id)
    if reason := review_obstacle(tx, run, sign_off_of(tx.db, run, signatures_of(tx.db, run))):
        raise (Refused if tx.works_on(run) else NotAllowed)(reason)
    if finding is not None and all(each.id != finding for each in result_of(tx.home, run, rows=False).findings):
        raise NotFound(f"This run has no finding with the id `{finding}`. Reload the page, and choose again.")
    return run
