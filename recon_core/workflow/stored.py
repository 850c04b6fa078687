"""What the store holds of a run: its evidence, and the statement that its owners sign."""

import json
from collections.abc import Sequence

from recon_core.result import Result
from recon_core.store import Home, StoreError
from recon_core.store.canonical import canonical, sha256
from recon_core.store.files import Digests
from recon_core.store.tables import NoteRow, RunRow

PURGED = "The row values of this run were purged, so it can no longer be reviewed or signed."


def evidence_of(run: RunRow) -> Digests:
    return dict(json.loads(run.record or "{}")["evidence"])


def result_of(home: Home, run: RunRow, *, rows: bool = True) -> Result:
    """As it was computed, without the review's changes of cause."""
    return home.files.result(run.id, evidence_of(run), rows=rows)


def statement(run: RunRow, notes: Sequence[NoteRow]) -> str:
    """What an owner signs. It is made of stored records alone, so no change to today's models can alter it."""
    records: list[RunRow | NoteRow] = [run, *notes]
    if any(sha256(row.record or "") != row.digest for row in records):
        raise altered(run)
    if not run.purged_at and any(json.loads(note.record)["text_sha256"] != sha256(note.text) for note in notes):
        raise altered(run)
    return unchecked_statement(run, notes)


def unchecked_statement(run: RunRow, notes: Sequence[NoteRow]) -> str:
    return canonical(run=run.digest, review=[note.digest for note in notes])


def altered(run: RunRow) -> StoreError:
    return StoreError(f"A stored record of run {run.id} was altered. Restore the home from a backup.")
