"""Checks a home against its trail: every record, every copy of one, and every stored file."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from recon_core.store import Home, StoreError
from recon_core.store.anchor import End
from recon_core.store.tables import ReconciliationRow, RunRow, SignatureRow, VersionRow
from recon_core.text import counted, listed
from recon_core.workflow.verifying import agreements, runs
from recon_core.workflow.verifying.ledger import Ledger, catch_unreadable

__all__ = ["End", "Verification", "check_run", "verify"]


@dataclass(frozen=True)
class Verification:
    faults: tuple[str, ...]  # a sentence each, which names what is altered or missing
    end: End  # of the trail; keep it elsewhere, and pass it as `includes` next time
    versions: int
    runs: int
    signatures: int

    @property
    def sentence(self) -> str:
        if self.faults:
            return f"The check found {counted(len(self.faults), 'fault')}. Compare the home with a backup."
        counts = {"version": self.versions, "run": self.runs, "signature": self.signatures, "event": self.end.number}
        return f"Nothing is altered or missing in {listed(counted(count, noun) for noun, count in counts.items())}."


def verify(home: Home, includes: End | None = None) -> Verification:
    """Check a whole home, which may be in use meanwhile. `includes` is an event that the trail must still hold."""
    with home.upkeep():
        anchored = home.anchor.read()  # before the snapshot, which it must not be ahead of
        with home.read() as db:
            ledger = Ledger(db, anchored)
            faults = [*ledger.faults, *_everything(home, db, ledger)]
            if includes and not includes.is_in(db):
                faults.append(f"Event {includes.number} is not the one that was given: the trail was cut or rewritten.")
            counts = (db.scalars(select(func.count()).select_from(t)).one() for t in (VersionRow, RunRow, SignatureRow))
            return Verification(tuple(dict.fromkeys(faults)), End.of(db), *counts)


def check_run(home: Home, db: Session, run: RunRow, anchored: End | None) -> None:
    """Raises unless the trail, the run and its agreement are whole. Read `anchored` before `db` is opened."""
    ledger = Ledger(db, anchored, only={run.id, run.reconciliation_id})
    reconciliation = db.get_one(ReconciliationRow, run.reconciliation_id)
    faults = [*ledger.faults, *agreements.faults(db, ledger, reconciliation), *runs.faults(home, db, ledger, run)]
    if faults:
        raise StoreError(f"{faults[0]} So this run cannot be vouched for. Ask an admin to run `recon verify`.")


def _everything(home: Home, db: Session, ledger: Ledger) -> Iterator[str]:
    for table, kind, made_by in (
        (ReconciliationRow, "Reconciliation", "version.added"),
        (RunRow, "Run", "run.started"),
    ):
        stored = db.scalars(select(table.id).order_by(table.created_at)).all()
        for absent in sorted(ledger.subjects(made_by) - ledger.subjects("run.pruned") - set(stored)):
            yield f"{kind} {absent} is missing."
        for each in stored:
            yield from catch_unreadable(f"{kind} {each}", _faults(home, db, ledger, table, each))
    yield from agreements.upload_faults(home, db, ledger)


def _faults(
    home: Home, db: Session, ledger: Ledger, table: type[ReconciliationRow] | type[RunRow], row_id: str
) -> Iterator[str]:
    if table is RunRow:
        yield from runs.faults(home, db, ledger, db.get_one(RunRow, row_id))
    else:
        yield from agreements.faults(db, ledger, db.get_one(ReconciliationRow, row_id))
