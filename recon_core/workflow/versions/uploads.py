"""Files that people supply, and how they reach the engine."""

import io
import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import IO

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES, Agreement, SideName
from recon_core.engine import SuppliedFile
from recon_core.result import Verdict
from recon_core.store import Home
from recon_core.store.tables import (
    DraftRow,
    RunRow,
    UploadRow,
    VersionRow,
)
from recon_core.workflow.base.access import UserTransaction, person_view, read_as, write_as
from recon_core.workflow.base.errors import NotFound, Refused
from recon_core.workflow.base.validation import clean_text, storable
from recon_core.workflow.views.admin import User
from recon_core.workflow.views.agreements import Upload

UploadIds = Mapping[SideName, str]
REMOVAL = "file.removed"  # the event


def upload(me: User, name: str, content: IO[bytes] | bytes) -> Upload:
    """Store a file. Its `id` can then be given to a draft or a run."""
    name = clean_text(re.split(r"[/\\]", name)[-1], "file's name", limit=255)
    with read_as(me) as tx:
        tx.require_steward("upload files")
    stream = io.BytesIO(content) if isinstance(content, bytes) else content
    if stream.seekable():
        stream.seek(0)
    sha256, size = me.home.files.add_upload(name, stream)
    with write_as(me) as tx:
        tx.require_steward("upload files")
        row = UploadRow(sha256=sha256, name=name, size=size, person=tx.person)
        tx.db.add(row)
        tx.db.flush()
        tx.record("file.uploaded", row.id, name=name, sha256=sha256, size=size)
        return _view(row)


def upload_views(db: Session, ids: UploadIds) -> dict[SideName, Upload]:
    return {side: _view(db.get_one(UploadRow, upload_id)) for side, upload_id in ids.items()}


def usable(tx: UserTransaction, ids: UploadIds, reconciliation_id: str | None) -> dict[SideName, str]:
    """Return `ids`, after checking that each is the person's own upload or one that this reconciliation holds."""
    for side, upload_id in ids.items():
        if side not in SIDES:
            raise Refused(f"`{side}` is not a side. Give a file for `source` or `target`.")
        row = tx.db.get(UploadRow, storable(upload_id))
        if row is None or not (row.person_id == tx.person.id or _held(tx.db, row.id, reconciliation_id)):
            raise NotFound(f"The {side}'s file is not one that you uploaded. Upload it again.")
        _require_kept(row)
    return dict(ids)


def last_uploads(db: Session, reconciliation_id: str, *, sound: bool = False) -> dict[SideName, str]:
    """For each side, the upload that was most recently run or saved with a version, if it is still kept.

    With `sound`, a run counts only if it could compare its files: not if it failed or was incomplete.
    """
    found: dict[SideName, str] = {}
    for side in SIDES:
        uses: list[tuple[datetime, str]] = []
        for table in (RunRow, VersionRow):
            column = table.source_upload_id if side == "source" else table.target_upload_id
            query = select(table.created_at, column).filter_by(reconciliation_id=reconciliation_id)
            if sound and table is RunRow:
                query = query.where(RunRow.verdict.in_([Verdict.RECONCILED, Verdict.DIFFERENT]))
            newest = query.where(column.is_not(None)).order_by(table.created_at.desc()).limit(1)
            uses += [(at, upload_id) for at, upload_id in db.execute(newest) if upload_id]
        if uses and not db.get_one(UploadRow, max(uses)[1]).removed_at:
            found[side] = max(uses)[1]
    return found


def sides_without_files(agreement: Agreement, ids: UploadIds) -> list[SideName]:
    return [side for side in SIDES if agreement.side(side).file and side not in ids]


def require_files(agreement: Agreement, ids: UploadIds) -> None:
    if missing := sides_without_files(agreement, ids):
        labels = " or ".join(map(agreement.label, missing))
        raise Refused(f"There is no file for {labels} yet. Upload {'one' if len(missing) == 1 else 'both'}.")


def supplied_files(home: Home, db: Session, ids: UploadIds) -> dict[SideName, SuppliedFile]:
    for upload_id in ids.values():
        _require_kept(db.get_one(UploadRow, upload_id))
    return {
        side: SuppliedFile(home.files.uploads / file.sha256, file.name, file.supplied_by.email)
        for side, file in upload_views(db, ids).items()
    }


def was_used(db: Session, upload_id: str, reconciliation_id: str) -> bool:
    """Whether an upload was saved with a version of the reconciliation, or read by one of its runs."""
    return any(_names(db, table, upload_id, reconciliation_id) for table in (VersionRow, RunRow))


def removed_uploads(home: Home, db: Session) -> list[Path]:
    """The files that are still on disk although they are recorded as removed."""
    removed = select(UploadRow.sha256, func.max(UploadRow.removed_at)).group_by(UploadRow.sha256)
    found = []
    for digest, at in db.execute(removed.having(func.count() == func.count(UploadRow.removed_at))):
        path = home.files.uploads / digest
        # A newer file is the same bytes being uploaded again, whose row is about to be written.
        if at and path.exists() and path.stat().st_mtime <= at.timestamp():
            found.append(path)
    return found


def _require_kept(row: UploadRow) -> None:
    if row.removed_at:
        raise Refused(f"{row.name} is no longer kept. Upload it again.")


def _held(db: Session, upload_id: str, reconciliation_id: str | None) -> bool:
    if reconciliation_id is None:
        return False
    return _names(db, DraftRow, upload_id, reconciliation_id) or was_used(db, upload_id, reconciliation_id)


def _names(db: Session, table: type[DraftRow | VersionRow | RunRow], upload_id: str, reconciliation_id: str) -> bool:
    either = (table.source_upload_id == upload_id) | (table.target_upload_id == upload_id)
    return db.scalar(select(table.id).filter_by(reconciliation_id=reconciliation_id).where(either).limit(1)) is not None


def _view(row: UploadRow) -> Upload:
    return Upload(row.id, row.name, row.sha256, row.size, person_view(row.person), row.at)
