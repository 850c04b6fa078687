"""Stores and reads what stewards have matched or kept apart by hand. It belongs to the reconciliation.

A run applies the decisions that stood when it was started. None is ever changed: a later one withdraws it.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES, SideName
from recon_core.result import Both, Result
from recon_core.result.matching import DecisionOutcome
from recon_core.store import StoreError
from recon_core.store.canonical import canonical, sealed, sha256
from recon_core.store.tables import MatchDecisionRow, PersonRow, RunRow
from recon_core.workflow.base.access import person_by_id
from recon_core.workflow.views.results import MatchAction, MatchDecision

Fingerprints = Mapping[SideName, Mapping[int, str]]  # of each row, by its line in the run on which it was decided


def new_row(
    run: RunRow,
    person: PersonRow,
    at: datetime,
    text: str,
    action: MatchAction,
    rows: Fingerprints,
    withdraws: str | None,
    columns: Mapping[SideName, Sequence[str]],
) -> MatchDecisionRow:
    # With the time, so that the records in two packs do not show which of their rows are alike.
    stored = canonical(rows=rows, columns=columns, at=at)
    facts = {
        "action": action,
        "withdraws": withdraws,
        "fingerprints": stored,
        "text": text,
        "at": at,
    }
    record = canonical(**sealed(sealed(facts, "text"), "fingerprints"), run=run.id, by=person.email)
    links = {"reconciliation_id": run.reconciliation_id, "run_id": run.id, "person_id": person.id}
    return MatchDecisionRow(**facts, **links, record=record, digest=sha256(record))


def fingerprints_of(row: MatchDecisionRow) -> Fingerprints:
    stored = json.loads(row.fingerprints)["rows"]
    return {side: {int(line): each for line, each in stored[side].items()} for side in SIDES}


def columns_of(row: MatchDecisionRow) -> Both[tuple[str, ...]]:
    return Both(*(tuple(json.loads(row.fingerprints)["columns"][side]) for side in SIDES))


def made_on(db: Session, run: RunRow) -> Sequence[MatchDecisionRow]:
    return db.scalars(select(MatchDecisionRow).filter_by(run_id=run.id).order_by(MatchDecisionRow.id)).all()


def standing(db: Session, reconciliation_id: str, at: datetime) -> list[MatchDecisionRow]:
    """The decisions that were made by then and not withdrawn, the oldest first."""
    made = select(MatchDecisionRow).filter_by(reconciliation_id=reconciliation_id).where(MatchDecisionRow.at <= at)
    return _not_withdrawn(checked(db, db.scalars(made.order_by(MatchDecisionRow.id))))


def applied(db: Session, run: RunRow) -> list[MatchDecisionRow]:
    """The decisions that the run's record names."""
    digests = json.loads(run.record or "{}").get("decisions", [])
    if not digests:
        return []
    own = select(MatchDecisionRow).filter_by(reconciliation_id=run.reconciliation_id)
    found = {row.digest: row for row in db.scalars(own.where(MatchDecisionRow.at <= run.created_at))}
    if not found.keys() >= set(digests):
        raise _altered()
    return checked(db, (found[each] for each in digests))


def waiting(db: Session, run: RunRow) -> list[MatchDecisionRow]:
    """What was decided on this run, and so is not in it: without what was taken back on it again."""
    made = made_on(db, run)
    own = {row.digest for row in made}
    gone = {row.withdraws for row in made}
    return [row for row in made if row.digest not in gone and row.withdraws not in own]


def decisions_in(db: Session, run: RunRow, result: Result) -> tuple[MatchDecision, ...]:
    outcomes = {each.digest: each for each in (result.matching.decisions if result.matching else ())}
    return tuple(view(db, row, outcomes[row.digest], blank=bool(run.purged_at)) for row in applied(db, run))


def view(
    db: Session, row: MatchDecisionRow, outcome: DecisionOutcome | None = None, *, blank: bool = False
) -> MatchDecision:
    rows = fingerprints_of(row)
    return MatchDecision(
        id=row.digest,
        action=MatchAction(row.action),
        rows=Both(*(len(rows[side]) for side in SIDES)),
        reason="" if blank else row.text,
        by=person_by_id(db, row.person_id),
        at=row.at,
        withdraws=row.withdraws,
        lapsed=outcome.lapsed if outcome else None,
        match=outcome.match if outcome else None,
        lines=Both(*(() if outcome else tuple(sorted(rows[side])) for side in SIDES)),
    )


def checked(db: Session, rows: Iterable[MatchDecisionRow]) -> list[MatchDecisionRow]:
    """Raises `StoreError` if one of them was altered."""
    found = list(rows)
    if not all(is_intact(db, row) for row in found):
        raise _altered()
    return found


def is_intact(db: Session, row: MatchDecisionRow) -> bool:
    if sha256(row.record) != row.digest:
        return False
    run, record = db.get_one(RunRow, row.run_id), json.loads(row.record)
    again = {
        "action": row.action,
        "withdraws": row.withdraws,
        "fingerprints_sha256": sha256(row.fingerprints),
        "text_sha256": record["text_sha256"] if run.purged_at and not row.text else sha256(row.text),
        "at": row.at,
    }
    by = db.get_one(PersonRow, row.person_id).email
    return run.reconciliation_id == row.reconciliation_id and canonical(**again, run=run.id, by=by) == row.record


def _not_withdrawn(rows: Sequence[MatchDecisionRow]) -> list[MatchDecisionRow]:
    gone = {row.withdraws for row in rows}
    return [row for row in rows if row.action != MatchAction.WITHDRAW and row.digest not in gone]


def _altered() -> StoreError:
    return StoreError("A stored decision on a match is missing or was altered. Restore the home from a backup.")
