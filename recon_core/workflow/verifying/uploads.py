"""Checks that every upload is there as it came, unless the trail says that it was removed."""

from collections.abc import Iterator
from functools import cache

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.store import Home
from recon_core.store.tables import UploadRow
from recon_core.workflow.pruning import REMOVAL, removed_uploads
from recon_core.workflow.verifying.ledger import Ledger, disagreeing, guarded


def faults(home: Home, db: Session, ledger: Ledger) -> Iterator[str]:
    return guarded("An upload", _faults(home, db, ledger))


def _faults(home: Home, db: Session, ledger: Ledger) -> Iterator[str]:
    file_fault = cache(lambda digest: home.files.fault_of(home.files.uploads / digest, digest))
    unseen = ledger.subjects("file.uploaded")
    for row in db.scalars(select(UploadRow).order_by(UploadRow.at)).all():
        name = f"Upload {row.id} ({row.name})"
        unseen.discard(row.id)
        if not (uploaded := ledger.about(row.id, "file.uploaded")):
            yield f"{name} is not in the trail."
            continue
        yield from disagreeing(
            name,
            **{column: (getattr(row, column), uploaded[0].details[column]) for column in ("name", "sha256", "size")},
            supplier=(row.person.email, uploaded[0].actor),
            removal=(row.removed_at is not None, bool(ledger.about(row.id, REMOVAL))),
        )
        if row.removed_at is None and (fault := file_fault(uploaded[0].details["sha256"])):
            yield f"The file of upload {row.id} ({row.name}) {fault}."
    yield from (f"Upload {each} is missing." for each in sorted(unseen))
    for path in removed_uploads(home, db):
        yield f"The upload {path.name[:12]} was to be removed, and is still there. Run `recon prune` to finish."
