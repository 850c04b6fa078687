"""The trail of events. Each holds the digest of the one before, and the digests of what it records."""

import json
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.store.canonical import canonical, sha256
from recon_core.store.tables import EventRow, now


def append(db: Session, actor: str | None, action: str, subject: str, **details: Any) -> None:
    """Add an event in the write that it describes. `actor` is an email, or None for a command or the worker."""
    last = db.scalar(select(EventRow).order_by(EventRow.number.desc()).limit(1))
    facts = {"number": last.number + 1 if last else 1, "at": now(), "actor": actor, "action": action}
    record = canonical(**facts, subject=subject, details=details, previous=last.digest if last else None)
    db.add(EventRow(**facts, subject=subject, record=record, digest=sha256(record)))


def first_break(db: Session) -> int | None:
    """The number of the first event that is missing, altered or out of place."""
    previous = None
    for number, event in enumerate(db.scalars(select(EventRow).order_by(EventRow.number)), start=1):
        if event.number != number or sha256(event.record) != event.digest:
            return number
        record = json.loads(event.record)
        shown = {"at": event.at.isoformat(), "actor": event.actor, "action": event.action, "subject": event.subject}
        if record != record | shown | {"number": number, "previous": previous}:
            return number
        previous = event.digest
    return None
