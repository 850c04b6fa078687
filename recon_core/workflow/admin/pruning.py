"""Removing old runs that nobody signed, shared or has work on, and old uploads. Each removal is an event."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path

from sqlalchemy import Select, and_, delete, func, select, union, update
from sqlalchemy.orm import Session, aliased

from recon_core.store import Home, trail
from recon_core.store.files import disk_errors
from recon_core.store.tables import (
    DraftRow,
    EventRow,
    MatchDecisionRow,
    ReconciliationRow,
    RunRow,
    ShareRow,
    SignatureRow,
    StoreModel,
    UploadRow,
    VersionRow,
    now,
)
from recon_core.workflow.agreements.drafts import is_obsolete
from recon_core.workflow.base import current_run, months
from recon_core.workflow.base.current_run import FINISHED, SELECTION
from recon_core.workflow.base.errors import Refused
from recon_core.workflow.base.notes import OPEN_DIFFERENCES, OPEN_FINDINGS
from recon_core.workflow.review.attachments import attached_files
from recon_core.workflow.runs.periods import open_items_from
from recon_core.workflow.runs.queue import ACTIVE
from recon_core.workflow.versions.uploads import REMOVAL, last_uploads, removed_uploads, standing_lookups
from recon_core.workflow.views.runs import RunState, SignOffState

PRUNE = "run.pruned"
MAX_DAYS = 36_500
_BATCH = 200  # runs to a write, so that nobody waits long for the store


@dataclass(frozen=True)
class Pruned:
    runs: int
    uploads: int
    bytes: int


def prune(home: Home, *, runs: int | None, uploads: int | None, dry_run: bool = False) -> Pruned:
    """Remove runs and uploads that are older than these numbers of days. None keeps all, and a dry run only counts."""
    runs_before, uploads_before = _before(runs), _before(uploads)
    with home.upkeep():
        with home.read() as db:
            ids = db.scalars(_old_runs(home, db, runs_before)).all() if runs_before else []
            digests = _old_uploads(db, uploads_before) if uploads_before else set()
        sizes = {name: _size(home.files.runs / name) for name in ids}
        sizes |= {name: _size(home.files.uploads / name) for name in digests}
        if not dry_run:
            ids = _prune_runs(home, ids, runs_before) if runs_before else []
            if uploads_before:
                with home.write() as db:
                    digests &= _old_uploads(db, uploads_before)
                    mark_removed(db, None, digests)
            _delete_pruned_runs(home)
            delete_removed_uploads(home)
            home.forget()
    return Pruned(len(ids), len(digests), sum(sizes[name] for name in (*ids, *digests)))


def files_of_active_runs() -> Select[str]:
    return select(UploadRow.sha256).join(RunRow, RunRow.uses(UploadRow.id)).where(RunRow.state.in_(ACTIVE))


def mark_removed(db: Session, actor: str | None, digests: Collection[str]) -> None:
    """Record that the files with these digests are removed, under whatever names they were uploaded."""
    for digest in digests:
        for upload in db.scalars(select(UploadRow).filter_by(sha256=digest, removed_at=None)).all():
            upload.removed_at = now()
            trail.append(db, actor, REMOVAL, upload.id, name=upload.name, sha256=digest)
            for draft in db.scalars(select(DraftRow).where(DraftRow.uses(upload.id))).all():
                draft.upload_ids = {name: each for name, each in draft.upload_ids.items() if each != upload.id}


def delete_removed_uploads(home: Home) -> None:
    with home.write() as db, disk_errors("An upload could not be deleted", "Check the home's folder, and try again."):
        for path in removed_uploads(home, db):
            path.unlink()


def _before(days: int | None) -> datetime | None:
    if days is not None and not 0 <= days <= MAX_DAYS:
        raise Refused(f"An age is from 0 to {MAX_DAYS:,} days. Choose a number in that range.")
    return None if days is None else now() - timedelta(days=days)


def _old_runs(home: Home, db: Session, before: datetime) -> Select[str]:
    """A query for the ids of the runs started before `before` that nothing needs any more."""
    finished = RunRow.state == RunState.FINISHED
    signed_or_shared = union(select(SignatureRow.run_id), select(ShareRow.run_id))
    # A trial does not stand in for a run under agreed terms.
    newest = select(func.max(RunRow.created_at)).join(VersionRow)
    newest = newest.group_by(RunRow.reconciliation_id, VersionRow.agreed_at.is_(None))
    # Each may come to be the current run, as when the worst of them is signed. One that failed has no verdict to give.
    latest = {
        run.id
        for reconciliation_id in db.scalars(select(ReconciliationRow.id)).all()
        for among in ((), (FINISHED,))
        for run in current_run.latest_runs(db, reconciliation_id, *among)
    }
    # A repeat of one of those takes its open items from the same run again.
    latest |= {origin for each in latest if (origin := open_items_from(db.get_one(RunRow, each)))}
    # A signed run's page and its links give the verdict of the run that answers for it, and of the last of any kind.
    vouched = aliased(RunRow)
    of_vouched = select(vouched.id).where(vouched.id.in_(signed_or_shared)).correlate(RunRow)
    answering = and_(finished, of_vouched.where(current_run.answers(RunRow, vouched)).exists(), ~current_run.ANSWERED)
    last_of_rows = newest.where(finished, of_vouched.where(current_run.same_rows(vouched, RunRow)).exists())
    last_of_rows = last_of_rows.group_by(RunRow.window_start, RunRow.window_end, SELECTION)
    # A version that recorded no layout is held to that of its first run.
    first = (
        select(func.min(RunRow.created_at))
        .join(VersionRow)
        .where(finished, VersionRow.layout["columns"].as_string().is_(None))
        .group_by(RunRow.version_id)
    )
    old = select(RunRow.id).where(
        RunRow.created_at < before,
        RunRow.state.not_in(ACTIVE),
        RunRow.id.not_in(signed_or_shared),
        RunRow.id.not_in(select(OPEN_FINDINGS.c.run_id)),
        RunRow.id.not_in(select(OPEN_DIFFERENCES.c.run_id)),
        RunRow.id.not_in(select(MatchDecisionRow.run_id)),
        RunRow.id.not_in(latest | _beside_signed_runs(home, db)),
        ~current_run.FAILED_TICK,
        ~answering,
        *(
            RunRow.created_at.not_in(kept.correlate(None))
            for kept in (newest, newest.where(finished), last_of_rows, first)
        ),
    )
    # The oldest first, since work on a run would open again if the later run that ended it went before it.
    return old.order_by(RunRow.created_at)


def _beside_signed_runs(home: Home, db: Session) -> set[str]:
    """The runs that stand for a month together with a signed one. Without them, it would seem to be signed off."""
    ids = db.scalars(select(RunRow.reconciliation_id).filter_by(sign_off=SignOffState.SIGNED).distinct()).all()
    found: set[str] = set()
    for runs in months.placed_runs(home, db, ids, date(1971, 1, 1)).values():
        signed = {run.month for run in runs if run.sign_off == SignOffState.SIGNED}
        found.update(run.id for month in signed for run in months.standing_for(month, runs))
    return found


def _prune_runs(home: Home, ids: Sequence[str], before: datetime) -> list[str]:
    pruned: list[str] = []
    for start in range(0, len(ids), _BATCH):
        with home.write() as db:
            # Asked again, since one may have been signed or shared meanwhile.
            still = db.scalars(_old_runs(home, db, before).where(RunRow.id.in_(ids[start : start + _BATCH]))).all()
            for run in db.execute(select(RunRow.__table__).where(RunRow.id.in_(still))).all():
                facts = {"reconciliation": run.reconciliation_id, "verdict": run.verdict, "digest": run.digest}
                trail.append(db, None, PRUNE, run.id, **facts)
            db.flush()
            _delete_runs(db, still)
        pruned += still
    return pruned


def _delete_runs(db: Session, ids: Sequence[str]) -> None:
    """Delete runs and the rows that belong to them. An optional reference to one is set to NULL."""
    for table in reversed(StoreModel.metadata.sorted_tables):
        for column in (key.parent for key in table.foreign_keys if key.column is RunRow.__table__.c.id):
            change = update(table).values({column: None}) if column.nullable else delete(table)
            db.execute(change.where(column.in_(ids)))
    db.execute(delete(RunRow).where(RunRow.id.in_(ids)))


def _delete_pruned_runs(home: Home) -> None:
    """Delete the folder of every run that the trail lists as pruned, which also finishes an interrupted pruning."""
    with home.read() as db:
        pruned = set(db.scalars(select(EventRow.subject).filter_by(action=PRUNE)))
    for folder in home.files.runs.iterdir():
        if folder.name in pruned:
            home.files.clear(folder.name, evidence=True)


def _old_uploads(db: Session, before: datetime) -> set[str]:
    """The digests of files that were last uploaded before then, and that nothing is going to read."""
    kept = select(UploadRow.sha256).filter_by(removed_at=None).group_by(UploadRow.sha256)
    live = db.scalars(select(ReconciliationRow.id).filter_by(archived_at=None)).all()
    last = [db.get_one(UploadRow, each).sha256 for row in live for each in last_uploads(db, row).values()]
    agreed = db.scalars(
        select(VersionRow)
        .join(ReconciliationRow)
        .where(
            VersionRow.number == ReconciliationRow.agreed,
            VersionRow.lookup_uploads.is_not(None),
            ReconciliationRow.archived_at.is_(None),
        )
    )
    last += [
        db.get_one(UploadRow, each).sha256
        for version in agreed.all()
        for each in standing_lookups(db, version).values()
    ]
    in_drafts = db.execute(select(UploadRow.sha256, DraftRow).join(DraftRow, DraftRow.uses(UploadRow.id))).all()
    drafted = [digest for digest, draft in in_drafts if not is_obsolete(db, draft)]
    needed = {*last, *drafted, *db.scalars(files_of_active_runs()), *attached_files(db)}
    return set(db.scalars(kept.having(func.max(UploadRow.at) < before))) - needed


def _size(path: Path) -> int:
    return sum(each.stat().st_size for each in (path, *path.rglob("*")) if each.is_file())
