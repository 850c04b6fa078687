"""Carries out one claimed run."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import TracebackType
from typing import Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core import duck, engine
from recon_core.agreement import SIDES
from recon_core.engine.swapped import SWAPPED
from recon_core.errors import Cancelled, ReconError, SwappedFiles
from recon_core.result import Layout, Result
from recon_core.sources.places import NotArrived
from recon_core.store import Home, StoreError
from recon_core.store.tables import RunRow, VersionRow, now
from recon_core.workflow.base import access, stored_connections
from recon_core.workflow.base.access import UserTransaction
from recon_core.workflow.base.errors import NotAllowed
from recon_core.workflow.base.stored_runs import result_of
from recon_core.workflow.execution.arrivals import SameFile, WaitsAgain, with_arrived_files
from recon_core.workflow.runs import open_items, queue
from recon_core.workflow.runs.starting import RunRequest
from recon_core.workflow.versions.layouts import agreed_layout, layout_of, with_agreed_columns
from recon_core.workflow.versions.saving import agreement_of
from recon_core.workflow.versions.sides import inputs_for, unchecked_inputs
from recon_core.workflow.views.runs import NOT_ARRIVED, SAME_FILE, RunState

log = logging.getLogger(__name__)
POLL_SECONDS = 0.4
HEARTBEAT_SECONDS = 5
CRASHED = "Recon met a fault of its own, and kept nothing of this run. Give an admin the run's id to find in the log."
_CODES = {SwappedFiles: SWAPPED, NotArrived: NOT_ARRIVED, SameFile: SAME_FILE}


def execute(
    home: Home, run_id: str, sides: engine.Inputs | None = None, progress: engine.Progress | None = None
) -> Result:
    """Carry out a run, and either store all of it or end it as failed. `sides` is used in place of its uploads."""
    stopped = (sides and sides.cancelled) or (lambda: False)
    try:
        with duck.raising_signals(), _Heartbeat(home, run_id, progress) as heartbeat:
            with home.read() as db:
                run = db.get_one(RunRow, run_id)
                agreement, inputs = agreement_of(run.version), _inputs(home, db, run, sides)
            inputs = replace(inputs, cancelled=lambda: stopped() or heartbeat.unwanted())
            if agreement.arriving:
                given = (*sides.files, *sides.frames) if sides else ()
                inputs = with_arrived_files(home, run_id, agreement, inputs, given, heartbeat.report)
            result = engine.run(agreement, inputs, home.files.workspace(run_id), heartbeat.report)
            return queue.finish(home, run_id, result)
    except WaitsAgain:
        raise
    except BaseException as problem:
        with suppress(StoreError):  # the silent heartbeat then fails the run
            _end(home, run_id, Cancelled() if stopped() else problem)
        raise
    finally:
        with suppress(StoreError):
            queue.clean_up(home, run_id)


def _end(home: Home, run_id: str, problem: BaseException) -> None:
    if isinstance(problem, Cancelled | KeyboardInterrupt):
        queue.fail(home, run_id, str(Cancelled()), RunState.CANCELLED)
    else:
        code = next((code for kind, code in _CODES.items() if isinstance(problem, kind)), None)
        queue.fail(home, run_id, str(problem) if isinstance(problem, ReconError) else CRASHED, code=code)


def _inputs(home: Home, db: Session, run: RunRow, sides: engine.Inputs | None) -> engine.Inputs:
    version, request = run.version, RunRequest.from_json(run.request)
    sides = sides or _queued_sides(home, db, run)
    stored_connections.require_same_database(version, sides.connections)
    return replace(
        sides,
        as_of=request.as_of,
        # A run for a past tick reads today's rows, which have long had their time to settle.
        settle_from=now() if run.request.get("origin") else None,
        period=request.period,
        parameters=request.parameters,
        strategy=request.strategy,
        recorded=layout_of(version) or _first_layout(home, db, version),
        from_first_run=layout_of(version) is None,
        confirmed_sides=request.confirmed_sides,
        version=version.number,
        agreed=version.agreed_at is not None,
        mask_key=home.mask_key,
        token_salt=run.id,
        decisions=open_items.decisions_for(home, db, run) if version.terms.get("match") else (),
        find_earlier=partial(open_items.find_earlier, home, run.id),
    )


def _queued_sides(home: Home, db: Session, run: RunRow) -> engine.Inputs:
    """The inputs of a queued run. Grants are checked again, since one may have been revoked while it waited.

    A run that nobody started goes by its owners' grants.
    """
    agreement = agreement_of(run.version)
    if run.preparer is None:
        access.require_owner_access(db, map(run.version.owner, SIDES), access.connections_in(agreement))
        return unchecked_inputs(home, db, agreement, run.upload_ids)
    tx = UserTransaction(home, db, run.preparer)
    if access.connections_in(agreement) and not (run.preparer.active and tx.is_steward):
        raise NotAllowed(f"{run.preparer.name} started this run, and may no longer read its sides. Run it again.")
    return inputs_for(tx, agreement, run.upload_ids, run.reconciliation_id)


def _first_layout(home: Home, db: Session, version: VersionRow) -> Layout | None:
    """The layout to expect of a version that recorded none: that of its first run, with the columns agreed before.

    This way a column that vanishes is still noticed.
    """
    finished = select(RunRow).filter_by(version_id=version.id, state=RunState.FINISHED)
    first = db.scalar(finished.order_by(RunRow.created_at).limit(1))
    agreed = agreed_layout(db, version.reconciliation_id, before=version.number)
    if first is None:
        return agreed
    return with_agreed_columns(result_of(home, first, rows=False).scope.layout, agreed, agreement_of(version))


class _Heartbeat:
    """Tells the store that the run is alive and how far it is, from a thread, since one query can take minutes."""

    def __init__(self, home: Home, run_id: str, progress: engine.Progress | None) -> None:
        self._home, self._run_id, self._progress = home, run_id, progress
        self._latest = ("Starting", 0.0)
        self._over, self._unwanted = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._beat, name="recon-heartbeat", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, kind: object, problem: object, traceback: TracebackType | None) -> None:
        self._over.set()
        self._thread.join()

    def report(self, step: str, done: float) -> None:
        if self._unwanted.is_set():
            raise Cancelled
        self._latest = (step, done)
        if self._progress:
            self._progress(step, done)

    def unwanted(self) -> bool:
        """Whether the run was cancelled.

        It asks the store, since a remote query should not run on until the next beat.
        """
        with suppress(StoreError):
            if queue.state_of(self._home, self._run_id) != RunState.RUNNING:
                self._unwanted.set()
        return self._unwanted.is_set()

    def _beat(self) -> None:
        told, told_at = self._latest, time.monotonic()
        while not self._over.wait(POLL_SECONDS):
            if self._latest != told or time.monotonic() - told_at > HEARTBEAT_SECONDS:
                told, told_at = self._latest, time.monotonic()
                with suppress(StoreError):  # the next beat tries again
                    if not queue.record_heartbeat(self._home, self._run_id, *told):
                        self._unwanted.set()


def execute_quietly(home: Home, run_id: str) -> None:
    """`execute` for a worker. It raises nothing, since the run's row says how it ended."""
    try:
        execute(home, run_id)
    except ReconError:
        pass
    except Exception:
        log.exception("Run %s crashed", run_id)
