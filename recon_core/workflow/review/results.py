"""A finished run as the Result page shows it, with its follow-up; and the comparison of any two runs."""

import json
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from sqlalchemy.orm import Session

from recon_core.result import Filter
from recon_core.result.encoding import decode, encode
from recon_core.store.files import FOLLOW_UP, disk_errors
from recon_core.store.tables import FollowUpRow, RunRow
from recon_core.workflow.base import match_decisions, stored_runs
from recon_core.workflow.base.access import read_as
from recon_core.workflow.base.errors import NotAllowed, Refused
from recon_core.workflow.base.notes import assignments, note_rows, replies_of, tickets
from recon_core.workflow.base.stored_runs import result_of, summary_view
from recon_core.workflow.base.validation import one_of
from recon_core.workflow.base.waiting import open_declines
from recon_core.workflow.review.by_hand import deciding_obstacle, repeating_obstacle
from recon_core.workflow.review.findings import may_reply, review_obstacle
from recon_core.workflow.review.lookup_changes import lookup_changes
from recon_core.workflow.review.outcome import finished_run, outcome, reviewed_result
from recon_core.workflow.review.sharing import shares_of
from recon_core.workflow.review.signing import signing_obstacle
from recon_core.workflow.runs import matching
from recon_core.workflow.runs.follow_up import follow_up_file, run_differences, why_not_matched
from recon_core.workflow.versions.sides import untrusted_supplier
from recon_core.workflow.views.admin import User
from recon_core.workflow.views.agreements import Action
from recon_core.workflow.views.results import LookupChange, Run
from recon_core.workflow.views.runs import Changes, DifferenceStatus, Followed, FollowUp, RunComparison

_CHANGES = "changes.json"
_NOT_KEPT = "The differences of one of these runs are no longer kept. Choose another run."


def run(me: User, run_id: str, *, rows: bool = True) -> Run:
    """A finished run as this user sees it. Raises `Refused` for any other; `run_summary` takes a run in any state.

    Without `rows`, it opens even if its differences were altered.
    """
    with read_as(me) as tx:
        row = finished_run(tx, run_id)
        shown = outcome(me.home, tx.db, row, rows=rows)
        shown = replace(shown, result=shown.result.with_ages(follow_up_file(me.home, row.id)))
        replies = replies_of(tx.db, row)
        assigned = assignments(shown.review.notes, replies)
        waiting = match_decisions.waiting(tx.db, row) if shown.result.matching else []
        return Run(
            **vars(shown),
            follow_up=follow_up_of(tx.db, row),
            tickets={finding: note.text for finding, note in tickets(shown.review.notes).items()},
            my_sides=tx.sides(row.version),
            cannot_review=review_obstacle(tx, row, shown.sign_off),
            cannot_sign=signing_obstacle(tx, row, shown, Action.SIGNED),
            cannot_decline=signing_obstacle(tx, row, shown, Action.DECLINED),
            cannot_withdraw=signing_obstacle(tx, row, shown, Action.WITHDRAWN),
            may_share=tx.works_on(row),
            shares=shares_of(tx, row) if tx.works_on(row) else (),
            open_declines=tuple(open_declines(tx.db, row, shown.sign_off)),
            replies=replies,
            may_reply={finding: each.holder for finding, each in assigned.items() if may_reply(tx, row, each)},
            waiting_decisions=tuple(match_decisions.view(tx.db, each) for each in waiting),
            cannot_match=deciding_obstacle(tx, row),
            cannot_repeat=repeating_obstacle(row),
        )


def changed_lookups(me: User, run_id: str) -> tuple[LookupChange, ...]:
    """The entries in which a run's lookup tables differ from those of the last signed run before it."""
    with read_as(me) as tx:
        row = finished_run(tx, run_id)
        return lookup_changes(me.home, tx.db, row, result_of(me.home, row, rows=False))


def open_since(me: User, run_id: str, differences: Sequence[int]) -> dict[int, datetime | None]:
    """When each of these differences was first seen, by id. New ones are left out."""
    with read_as(me) as tx:
        path = follow_up_file(me.home, finished_run(tx, run_id).id)
    return matching.first_seen(path, differences) if path and differences else {}


def compare_runs(me: User, first_id: str, second_id: str, *, as_given: bool = False) -> RunComparison:
    """What became of the differences from the earlier of two runs to the later.

    With `as_given`, the first run takes the place of the earlier one, whenever it was made.
    """
    return _compared(me, first_id, second_id, as_given)[0]


def compared_differences(
    me: User,
    first_id: str,
    second_id: str,
    fate: DifferenceStatus,
    *,
    offset: int = 0,
    limit: int = 50,
    as_given: bool = False,
) -> tuple[Followed, ...]:
    """One page of the differences that have one status (`fate`) in the comparison of two runs."""
    fate = one_of(DifferenceStatus, fate, "state of a difference")
    comparison, path = _compared(me, first_id, second_id, as_given)
    with read_as(me) as tx:
        run = tx.run((comparison.later if fate.in_later else comparison.earlier).id)
        rows = reviewed_result(me.home, run, note_rows(tx.db, run)).rows
    since = matching.page(path, fate, max(offset, 0), max(limit, 0))
    return tuple(Followed(each, since[each.id]) for each in rows.stream(Filter(ids=list(since)))) if since else ()


def follow_up_of(db: Session, run: RunRow) -> FollowUp:
    row = db.get(FollowUpRow, run.id)
    if row is None:
        return FollowUp(None, None, ())
    return FollowUp(
        earlier=summary_view(db.get_one(RunRow, row.earlier_id)) if row.earlier_id else None,
        changes=decode(Changes, row.changes) if row.changes else None,
        remarks=tuple(row.remarks.values()),
    )


def _compared(me: User, first_id: str, second_id: str, as_given: bool) -> tuple[RunComparison, Path]:
    """Match two runs, and return the comparison and its follow-up file. The outcome is cached in the scratch folder."""
    home = me.home
    with read_as(me) as tx:
        given = [finished_run(tx, each) for each in (first_id, second_id)]
        by_age = sorted(given, key=lambda run: run.created_at)
        runs = given if as_given else by_age
        earlier, later = map(summary_view, runs)
        if earlier.id == later.id or earlier.reconciliation_id != later.reconciliation_id:
            raise Refused("Only two different runs of one reconciliation can be compared. Choose another run.")
        if any(run.purged_at for run in runs):
            raise Refused(_NOT_KEPT)
        before, after = (run_differences(home, run, stored_runs.result_of(home, run)) for run in runs)
        if not (before.result.has_rows and after.result.has_rows):
            raise Refused(_NOT_KEPT)
        # Whoever is in charge may read the files anyway, and this comparison is shown to nobody else.
        reason = why_not_matched(untrusted_supplier(home, tx.db, *by_age), before.result, after.result)
        if reason and not tx.in_charge_of(runs[0].version.reconciliation):
            raise NotAllowed(reason)
        own = follow_up_of(tx.db, runs[1])
        if own.earlier and own.earlier.id == earlier.id and own.changes and (path := follow_up_file(home, later.id)):
            return RunComparison(earlier, later, own.changes), path
    # Kept for turning pages, until the worker sweeps the scratch folder.
    folder = home.files.scratch / f"{earlier.id}-{later.id}"
    with disk_errors("The comparison could not be saved"):
        if not folder.is_dir():
            with tempfile.TemporaryDirectory(dir=home.files.scratch) as work:
                whole = Path(work) / "whole"
                whole.mkdir(mode=0o700)
                (whole / _CHANGES).write_text(json.dumps(encode(matching.match(before, after, whole))))
                with suppress(OSError):  # someone else was quicker
                    whole.rename(folder)
        changes = decode(Changes, json.loads((folder / _CHANGES).read_text()))
    return RunComparison(earlier, later, changes), folder / FOLLOW_UP
