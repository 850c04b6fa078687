"""The trail of events. Each holds the digest of the one before, and the digests of what it records."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, select
from sqlalchemy.orm import Session

from recon_core.store.anchor import End
from recon_core.store.canonical import canonical, sha256
from recon_core.store.tables import EventRow, now

CUT = "trail.found_cut"
# What `Home.write` and `append` pass each other in a session's `info`.
ANCHOR, NEW_END = "anchor", "new end"
SHARED_DETAILS = "shared details"  # also in `info`: details for every event of the write


@dataclass(frozen=True)
class TrailStep:
    """One event of the trail, or one gap in it, as `walk` found it."""

    number: int
    record: dict[str, Any] | None  # None where it cannot be relied on
    fault: str | None = None


def append(db: Session, actor: str | None, action: str, subject: str, **details: Any) -> None:
    """Add an event in the write that it describes. `actor` is an email, or None for a command or the worker."""
    if NEW_END not in db.info:
        # The anchor is about to move on, so the trail itself has to keep what it showed.
        known = db.info[ANCHOR].read()
        if known is None or not known.is_in(db):
            _add(db, None, CUT, "trail", {"ended_at": known and str(known)})
    _add(db, actor, action, subject, db.info.get(SHARED_DETAILS, {}) | details)


def walk(db: Session) -> Iterator[TrailStep]:
    """Every event in order, and every gap, with what is wrong there."""
    last = End()
    rows = db.execute(select(EventRow.__table__).order_by(EventRow.number).execution_options(yield_per=2000))
    for event in rows:
        follows = event.number == last.number + 1
        if not follows:
            more = event.number - last.number - 2
            yield TrailStep(
                last.number + 1, None, f"is missing, and so are the next {more:,}" if more > 0 else "is missing"
            )
        record = _record(event)
        if record is None:
            yield TrailStep(event.number, None, "was altered")
        elif follows and record["previous"] != (last.digest or None):
            yield TrailStep(
                event.number, record, "does not follow from the event before it, so one of them was altered"
            )
        else:
            yield TrailStep(event.number, record)
        last = End(event.number, event.digest)


def _add(db: Session, actor: str | None, action: str, subject: str, details: dict[str, Any]) -> None:
    last = End.of(db)
    facts = {"number": last.number + 1, "at": now(), "actor": actor, "action": action}
    record = canonical(**facts, subject=subject, details=details, previous=last.digest or None)
    db.add(EventRow(**facts, subject=subject, record=record, digest=sha256(record)))
    db.info[NEW_END] = End(last.number + 1, sha256(record))


def _record(event: Row[Any]) -> dict[str, Any] | None:
    """The event's record, if its digest and its columns agree with it."""
    shown = {name: getattr(event, name) for name in ("number", "actor", "action", "subject")}
    try:
        record: dict[str, Any] = json.loads(event.record)
        agrees = record == record | shown | {"at": event.at.isoformat()} and {"previous", "details"} <= record.keys()
    except (ValueError, TypeError):
        return None
    return record if agrees and sha256(event.record) == event.digest else None
