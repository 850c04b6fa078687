"""Scheduled runs that wait for their files.

Such a run stays in the queue, where no worker takes it while it has a `look_at`. It is let go once its files have
been the same for `QUIET`, and fails if that has not begun by its deadline.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES, InputName
from recon_core.engine import Inputs
from recon_core.engine.places import find_place, wanted_path
from recon_core.errors import ReconError, SourceError
from recon_core.report.wording import moment
from recon_core.sources.places import Entry, NotArrived, Place, StillGrowing
from recon_core.store import Home
from recon_core.store.canonical import sha256
from recon_core.store.tables import RunRow, now
from recon_core.workflow.base import access, stored_connections
from recon_core.workflow.base.validation import storable
from recon_core.workflow.runs import queue
from recon_core.workflow.runs.starting import RunRequest
from recon_core.workflow.versions.saving import agreement_of
from recon_core.workflow.views.runs import NOT_ARRIVED, RunState

USUAL_WAIT = timedelta(hours=6)
LONGEST_WAIT = timedelta(days=31)
QUIET = timedelta(minutes=1)  # also the time between two looks


@dataclass(frozen=True)
class _Look:
    stamps: Mapping[InputName, str]
    problem: SourceError | None = None


def stamp_of(entries: Iterable[Entry]) -> str:
    """It changes when a file grows, is replaced or is joined by another."""
    return sha256("\n".join(each.stamp for each in entries))


def begin(run: RunRow, until: datetime, at: datetime) -> None:
    run.wait_until, run.look_at, run.step = until, at, "Looking for its files."


def wait_again(home: Home, run_id: str, why: str, stale: Mapping[InputName, str]) -> bool:
    """Put a run back that found its files unfit, unless its time is up. `stale` are the stamps not to take again."""
    with home.write() as db:
        run = db.get_one(RunRow, run_id)
        if run.state != RunState.RUNNING or run.wait_until is None or run.wait_until <= now():
            return False
        run.state, run.step, run.done, run.look_at = RunState.QUEUED, storable(why), 0.0, now() + QUIET
        run.seen = {"stale": dict(stale), "why": run.step}
        return True


def look_for_files(home: Home, at: datetime | None = None) -> None:
    """Look once for the files of each waiting run whose turn has come by `at`, which is now by default."""
    due = select(RunRow.id).filter_by(state=RunState.QUEUED).where(RunRow.look_at <= (at or now()))
    with home.read() as db:
        waiting = db.scalars(due.order_by(RunRow.look_at)).all()
    for run_id in waiting:
        look: _Look | None
        try:
            with home.read() as db:
                wanted = _wanted(home, db, db.get_one(RunRow, run_id))
            look = _look(wanted)
        except ReconError:
            look = None  # no file would help, so the run goes ahead and says what is wrong
        with home.write() as db:
            # Another worker may have looked meanwhile, and two looks in one moment prove nothing.
            if db.scalar(due.filter_by(id=run_id)):
                _decide(db, db.get_one(RunRow, run_id), look, at or now())


def _wanted(home: Home, db: Session, run: RunRow) -> dict[InputName, tuple[Place, str]]:
    agreement, request = agreement_of(run.version), RunRequest.from_json(run.request)
    access.require_owner_access(db, map(run.version.owner, SIDES), access.connections_in(agreement))
    inputs = Inputs(connections=stored_connections.for_agreement(home, db, agreement), open_paths=False)
    stored_connections.require_same_database(run.version, inputs.connections)
    inputs = replace(inputs, as_of=request.as_of, period=request.period, parameters=request.parameters)
    return {
        name: (find_place(agreement.inputs[name].connection or "", inputs), wanted_path(agreement, name, inputs))
        for name in agreement.arriving
    }


def _look(wanted: Mapping[InputName, tuple[Place, str]]) -> _Look:
    stamps, absent = {}, []
    for name, (place, path) in wanted.items():
        try:
            with place.open() as folder:
                stamps[name] = stamp_of(folder.find(path))
        except NotArrived as problem:
            absent.append(str(problem))
        except SourceError as problem:
            return _Look({}, problem)
    return _Look(stamps, NotArrived(" ".join(dict.fromkeys(absent))) if absent else None)


def _decide(db: Session, run: RunRow, look: _Look | None, at: datetime) -> None:
    seen, until = run.seen or {}, run.wait_until or at
    run.heartbeat_at, run.look_at = now(), at + QUIET
    if look is None or (not look.problem and look.stamps == seen.get("stamps") and not _is_stale(run, look, at)):
        run.step, run.look_at = "Waiting for its turn", None
        return
    # One change may be a new file in the place of an old one. Two in a row are a file that is growing.
    problem, changed = look.problem, not look.problem and seen.get("stamps") not in (None, look.stamps)
    if changed and seen.get("changed"):
        problem = StillGrowing("Its file is still being written.")
    run.seen = seen | {"stamps": None if look.problem else dict(look.stamps), "changed": changed}
    if problem and at >= until:
        remedy = "Run it again once the file is there." if isinstance(problem, NotArrived) else ""
        text = f"{problem} The deadline was {moment(until, run.timezone)}. {remedy}"
        queue.end(db, run, RunState.FAILED, text.strip())
        # A server that does not answer may well hold the file.
        run.error_code, run.look_at = NOT_ARRIVED if isinstance(problem, NotArrived) else None, None
    elif problem:
        run.step = storable(str(problem))
    else:
        arrived = "Its file is there. Recon is making sure that it has stopped growing."
        run.step = seen["why"] if _is_stale(run, look, at) else arrived


def _is_stale(run: RunRow, look: _Look, at: datetime) -> bool:
    """Whether an earlier period's file is still in the place of this one's, and there is time for another to come."""
    stale = (run.seen or {}).get("stale", {})
    return at < (run.wait_until or at) and any(look.stamps.get(name) == stamp for name, stamp in stale.items())
