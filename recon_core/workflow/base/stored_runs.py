"""Reads a stored run: its result, the statement that its owners sign, and its summary for lists."""

import json
from collections.abc import Sequence
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import selectinload

from recon_core.agreement.fields import parse_moment
from recon_core.agreement.window import instant
from recon_core.result import Cause, Result, Verdict
from recon_core.store import Home, StoreError
from recon_core.store.canonical import canonical, sha256
from recon_core.store.files import Digests
from recon_core.store.tables import NoteRow, RunRow, VersionRow
from recon_core.workflow.base.access import person_view
from recon_core.workflow.base.current_run import started_replaced
from recon_core.workflow.views.runs import Origin, RunState, RunSummary, SignOffState

PURGED = "The row values of this run were purged, so it can no longer be reviewed or signed."


def evidence_of(run: RunRow) -> Digests:
    """The digests of the run's stored files, by file name."""
    return dict(json.loads(run.record or "{}")["evidence"])


def result_of(home: Home, run: RunRow, *, rows: bool = True) -> Result:
    """Load a run's result as it was computed, without the review's changes of cause."""
    return home.files.result(run.id, evidence_of(run), rows=rows)


def statement(run: RunRow, notes: Sequence[NoteRow]) -> str:
    """The text whose digest an owner signs. Raises `StoreError` if a record of the run or its review was altered.

    It is made of stored records alone, so no change to today's models can alter it.
    """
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


def newest_runs(*conditions: ColumnElement[bool]) -> Select[RunRow]:
    related = selectinload(RunRow.version).selectinload(VersionRow.reconciliation), selectinload(RunRow.preparer)
    return select(RunRow).where(*conditions).order_by(RunRow.created_at.desc(), RunRow.id).options(*related)


def summary_view(run: RunRow) -> RunSummary:
    version, zone = run.version, ZoneInfo(run.timezone)
    return RunSummary(
        id=run.id,
        reconciliation_id=run.reconciliation_id,
        name=version.reconciliation.name,
        version=version.number,
        trial=version.agreed_at is None,
        state=RunState(run.state),
        step=run.step,
        done=run.done,
        error=run.error,
        error_code=run.error_code,
        waiting_until=run.wait_until if run.look_at and run.state == RunState.QUEUED else None,
        replaced=started_replaced(run),
        parameters={name: str(value) for name, value in run.request.get("parameters", {}).items()},
        prepared_by=person_view(run.preparer) if run.preparer else None,
        created_at=run.created_at,
        ended_at=run.ended_at,
        window_start=run.window_start and run.window_start.astimezone(zone),
        window_end=run.window_end and run.window_end.astimezone(zone),
        timezone=run.timezone,
        verdict=Verdict(run.verdict) if run.verdict else None,
        differences=run.differences,
        causes={cause: (run.causes or {}).get(cause, 0) for cause in Cause},
        unexplained={Cause(cause): count for cause, count in (run.unexplained or {}).items()},
        sign_off=SignOffState(run.sign_off),
        one_person=run.one_signer
        or (version.source_owner is not None and version.source_owner == version.target_owner),
        origin=Origin(origin) if (origin := run.request.get("origin")) else None,
        as_of=instant(parse_moment(as_of), run.timezone).date() if (as_of := run.request.get("as_of")) else None,
    )
