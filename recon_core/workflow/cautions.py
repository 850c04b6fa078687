"""What a signer is warned of. The warnings hold nothing drawn from rows."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES, SideName
from recon_core.result import Caveat, Result
from recon_core.store.tables import RunRow
from recon_core.workflow.current import is_replaced
from recon_core.workflow.run_conditions import OF_AGREED_VERSION
from recon_core.workflow.views.runs import RunSummary

BACKDATED = timedelta(hours=1)


def cautions(db: Session, run: RunRow, result: Result, answer: RunSummary | None) -> tuple[Caveat, ...]:
    reused = (caution for side in SIDES for caution in _used_before(db, run, result, side))
    return (*_identical(result), *reused, *_timing(run, result), *_overtaken(run, answer))


def _identical(result: Result) -> Iterator[Caveat]:
    source, target = result.scope.sides.source, result.scope.sides.target
    if source.sha256 and source.sha256 == target.sha256:
        yield Caveat(
            "identical_files",
            f"The files for {source.label} and {target.label} are identical, byte for byte. "
            "Check that one export was not supplied twice.",
        )


def _used_before(db: Session, run: RunRow, result: Result, side: SideName) -> Iterator[Caveat]:
    file = result.scope.sides[side]
    if not file.sha256:
        return
    same_file = select(RunRow).where(
        RunRow.reconciliation_id == run.reconciliation_id,
        RunRow.created_at < run.created_at,
        (RunRow.source_sha256 == file.sha256) | (RunRow.target_sha256 == file.sha256),
    )
    same_window = RunRow.window_start.is_not_distinct_from(run.window_start) & RunRow.window_end.is_not_distinct_from(
        run.window_end
    )
    # A trial of the same window is how this run's terms were found, and its files are meant to be the same.
    same_file = same_file.where(OF_AGREED_VERSION | ~same_window)
    # Last month's file is the graver mistake, so a use for another window is the one to name.
    gravest = same_file.add_columns(same_window).order_by(same_window, RunRow.created_at).limit(1)
    if earlier := db.execute(gravest).first():
        used, alike = earlier
        yield Caveat(
            "file_used_before",
            f"{file.name} ({file.label}) was already used in a run on {_shown(used.created_at, run)}"
            f"{'' if alike else ', for another window'}. Check that it is the right export.",
        )


def _timing(run: RunRow, result: Result) -> Iterator[Caveat]:
    scope = result.scope
    read_at = min(scope.sides[side].read_at for side in SIDES)
    if scope.window and (scope.window.end is None or scope.window.end > read_at):
        ending = f"ends on {_shown(scope.window.end, run)}, after" if scope.window.end else "was still open when"
        yield Caveat("window_not_ended", f"The window {ending} the sides were read. More rows may arrive in it.")
    if result.counts.pending and scope.as_of < run.created_at - BACKDATED:
        yield Caveat(
            "backdated",
            f"This run was made as of {_shown(scope.as_of, run)}. Differences that it counts as pending "
            "may since have had all the time they were allowed to settle.",
        )


def _overtaken(run: RunRow, answer: RunSummary | None) -> Iterator[Caveat]:
    if answer:
        when = _shown(answer.created_at, run)
        yield Caveat("later_run", f"The same window was run again on {when}, with the verdict “{answer.verdict}”.")
    if is_replaced(run.version):
        agreed = run.version.reconciliation.agreed
        yield Caveat("newer_version", f"This run used version {run.version.number}. Version {agreed} is now agreed.")


def _shown(moment: datetime, run: RunRow) -> str:
    local = moment.astimezone(ZoneInfo(run.timezone))
    return f"{local.day} {local:%b %Y %H:%M %Z}"
