"""Takes a run's files from their connections, and keeps them as uploads are kept."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core import engine
from recon_core.agreement import SIDES, Agreement, InputName
from recon_core.engine.places import find_place, wanted_path
from recon_core.errors import Cancelled, SourceError
from recon_core.report.wording import period
from recon_core.result import RunWindow
from recon_core.sources.places import NotArrived, Place, StillGrowing
from recon_core.sources.places.folder import Copy
from recon_core.store import Home
from recon_core.store.files import disk_errors
from recon_core.store.tables import RunRow, UploadRow
from recon_core.workflow.base.current_run import FINISHED, OF_AGREED_VERSION
from recon_core.workflow.base.stored_runs import summary_view
from recon_core.workflow.schedules import waiting
from recon_core.workflow.versions import uploads
from recon_core.workflow.views.runs import RunState


class SameFile(SourceError):
    """A side's file is, byte for byte, one that was compared for another period."""


class WaitsAgain(Cancelled):
    """The run went back to waiting for its files, so this process has nothing more to do."""


def with_arrived_files(
    home: Home,
    run_id: str,
    agreement: Agreement,
    inputs: engine.Inputs,
    given: Collection[InputName],
    progress: engine.Progress,
) -> engine.Inputs:
    """`inputs` with the file of each input that arrives, but for those `given` by a command.

    A run that holds a file already keeps it, if a person uploaded it or it was taken from the very same path.
    """
    places = {
        name: (find_place(agreement.inputs[name].connection or "", inputs), wanted_path(agreement, name, inputs))
        for name in agreement.arriving
        if name not in given
    }
    with home.read() as db:
        held = {name: db.get_one(UploadRow, each) for name, each in db.get_one(RunRow, run_id).upload_ids.items()}
        ids = {name: row.id for name, row in held.items() if name in places and _serves(row, *places[name])}
    if wanted := {name: each for name, each in places.items() if name not in ids}:
        ids |= _take(home, run_id, agreement, wanted, progress)
    with home.read() as db:
        return replace(inputs, files={**inputs.files, **uploads.supplied_files(home, db, ids)})


def _serves(row: UploadRow, place: Place, path: str) -> bool:
    return row.origin is None or (row.origin["place"], row.origin["path"]) == (place.identity, path)


def _take(
    home: Home,
    run_id: str,
    agreement: Agreement,
    wanted: Mapping[InputName, tuple[Place, str]],
    progress: engine.Progress,
) -> dict[InputName, str]:
    copies: dict[InputName, Copy] = {}
    try:
        for at, (name, (place, path)) in enumerate(wanted.items()):
            step, to = f"Fetching the file of {agreement.label(name)}", home.files.workspace(run_id) / f"arrived{at}"
            progress(step, 0.0)
            with disk_errors(f"{path} could not be saved"), place.open() as folder:
                copies[name] = uploads.copied(folder, path, to, partial(progress, step, 0.0))
        with home.read() as db:
            run = db.get_one(RunRow, run_id)
            _require_as_seen(run, copies, wanted)
            repeats = {name: why for name, copy in copies.items() if (why := _repeat(db, run, agreement, name, copy))}
    except SourceError as problem:
        if waiting.wait_again(home, run_id, str(problem), {}):
            raise WaitsAgain from None
        if not isinstance(problem, NotArrived):
            raise
        raise NotArrived(f"{problem} Run it again once the whole file is there.") from None
    if repeats:
        why = " ".join(repeats.values())
        if waiting.wait_again(home, run_id, why, {name: waiting.stamp_of(copies[name].entries) for name in repeats}):
            raise WaitsAgain
        raise SameFile(
            f"{why} Ask its sender for the new one, and run it again. If the file is right, upload it for this run "
            "on the agreement's page, or let the terms say that it may repeat."
        )
    rows = {name: uploads.stored_copy(home, *wanted[name], copy) for name, copy in copies.items()}
    with home.write() as db:
        run = db.get_one(RunRow, run_id)
        ids = {name: uploads.add_taken(db, row, None) for name, row in rows.items()}
        if run.state == RunState.RUNNING:
            run.upload_ids |= ids
    return ids


def _require_as_seen(
    run: RunRow, copies: Mapping[InputName, Copy], wanted: Mapping[InputName, tuple[Place, str]]
) -> None:
    """A run that waited takes only the files that it saw at rest."""
    for name, stamp in ((run.seen or {}).get("stamps") or {}).items():
        if name in copies and waiting.stamp_of(copies[name].entries) != stamp:
            place, path = wanted[name]
            raise StillGrowing(f"`{path}` in `{place.name}` is still being written.")


@dataclass(frozen=True)
class _Compared:
    """A file that an earlier run read."""

    run: RunRow
    path: str | None
    beside: Sequence[str | None]  # the paths of all that side's files


def _compared_files(db: Session, run: RunRow, name: InputName) -> Mapping[str | None, list[_Compared]]:
    """By SHA-256, the newest run first."""
    upload = RunRow.source_upload_id if name == "source" else RunRow.target_upload_id
    query = select(RunRow, UploadRow).outerjoin(UploadRow, UploadRow.id == upload).order_by(RunRow.created_at.desc())
    query = query.where(RunRow.reconciliation_id == run.reconciliation_id, FINISHED, OF_AGREED_VERSION)
    found = defaultdict(list)
    for other, file in db.execute(query):
        whole = other.source_sha256 if name == "source" else other.target_sha256
        origin = (file and file.origin) or {"digests": [whole], "files": [file and file.name]}
        for digest, path in zip(origin["digests"], origin["files"], strict=True):
            found[digest].append(_Compared(other, path, origin["files"]))
    return found


def _repeat(db: Session, run: RunRow, agreement: Agreement, name: InputName, copy: Copy) -> str | None:
    """A sentence, if one of this side's files was compared for another period and never for this one.

    Where the window does not move, a period is a day, and a person may run the same path again on any later one.
    """
    if name not in SIDES or agreement.side(name).may_repeat or not run.version.agreed_at:
        return None
    compared, own = _compared_files(db, run, name), summary_view(run)
    moves = bool(agreement.window and agreement.window.period)

    def may_be_read_again(file: _Compared, path: str) -> bool:
        if file.path == path and not set(copy.paths) <= set(file.beside):
            return True  # the folder keeps its files, and a new one has joined them
        if moves:
            return (file.run.window_start, file.run.window_end) == (run.window_start, run.window_end)
        return summary_view(file.run).as_of == own.as_of or (not own.origin and file.path == path)

    for digest, path in zip(copy.digests, copy.paths, strict=True):
        if (earlier := compared.get(digest)) and not any(may_be_read_again(each, path) for each in earlier):
            last = summary_view(earlier[0].run)
            then = period(RunWindow("", last.window_start, last.window_end, last.timezone)) if moves else last.as_of
            return (
                f"The file of {agreement.label(name)}, `{path}`, holds exactly what was compared for another period: "
                f"{then}."
            )
    return None
