"""What a run under `match` takes from the store: the decisions by hand, and the run whose open items it carries on."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from functools import cache
from zoneinfo import ZoneInfo

from sqlalchemy.orm import Session

from recon_core.agreement import SIDES
from recon_core.matching.decisions import HandDecision
from recon_core.matching.open_items import EarlierRun, OwnRows
from recon_core.result import Both, NotChecked
from recon_core.result.matching import HandAction
from recon_core.store import Home, StoreError
from recon_core.store.tables import PersonRow, RunRow
from recon_core.workflow.base import match_decisions
from recon_core.workflow.base.stored_runs import result_of
from recon_core.workflow.runs.periods import Periods, has_open_items
from recon_core.workflow.versions.sides import sensitive_columns, untrusted_supplier
from recon_core.workflow.views.runs import SignOffState

_WITHHELD = "some columns are sensitive, and one run's files came from someone who may not see them"
_AGAIN = "Run that period again, and then this one."


def decisions_for(home: Home, db: Session, run: RunRow) -> list[HandDecision]:
    @cache
    def withheld(origin_id: str) -> str | None:
        return _WITHHELD if _could_unmask(home, db, db.get_one(RunRow, origin_id), run) else None

    return [
        HandDecision(
            *(str(row.id), row.digest, HandAction(row.action), db.get_one(PersonRow, row.person_id).email, row.at),
            Both(*(tuple(match_decisions.fingerprints_of(row)[side].values()) for side in SIDES)),
            match_decisions.columns_of(row),
            withheld(row.run_id),
        )
        for row in match_decisions.standing(db, run.reconciliation_id, run.created_at)
    ]


def find_earlier(home: Home, run_id: str, own: OwnRows | None) -> EarlierRun | None:
    """The run of the period before that stands for it. `own` places a run that has no window."""
    with home.read() as db:
        run = db.get_one(RunRow, run_id)
        periods = Periods(home, db, run)
        earlier, gap = periods.before(run, own)
        if periods.was_pruned(run, own, earlier):
            return _lost(run, f"its run was pruned. {_AGAIN}")
        if earlier is None:
            return None
        found = _opened(home, db, earlier, run)
        doubts = [*found.doubts, *_lacking(periods, earlier)]
    if gap:
        text = f"The open items came from a run that reaches to {found.aged_at}. A period between seems to have no run."
        doubts.append(NotChecked("open_items:gap", text, blocking=False))
    return replace(found, doubts=tuple(doubts))


def _lacking(periods: Periods, earlier: RunRow) -> Iterator[NotChecked]:
    """What that run could not read or bring forward is lacking here too, unless its owners have signed for it."""
    result = periods.result(earlier)
    if result and earlier.sign_off != SignOffState.SIGNED and any(each.blocking for each in result.not_checked):
        text = "The run of the period before could not check everything, so some of its open items may be lacking."
        yield NotChecked("open_items:earlier", f"{text} Have it signed, or put that right and run both again.", True)
    elif periods.is_outdated(earlier):
        text = "An older period was run on other files after the period before had taken its open items."
        yield NotChecked("open_items:earlier", f"{text} Run the period before again, and then this one.", True)


def _opened(home: Home, db: Session, earlier: RunRow, run: RunRow) -> EarlierRun:
    try:
        result = result_of(home, earlier)
    except StoreError:
        return _lost(earlier, f"its stored run is missing or was altered. {_AGAIN}")
    if not result.has_rows:
        return _lost(earlier, f"its rows are not kept. {_AGAIN}") if has_open_items(result) else _nothing(earlier)
    if has_open_items(result) and _could_unmask(home, db, earlier, run):
        return _lost(earlier, f"{_WITHHELD}. Ask the author, an owner or an admin to supply the files of both periods.")
    found = replace(_nothing(earlier), layout=result.scope.layout, terms=result.scope.agreement)
    if result.matching:
        return replace(found, aged_at=result.matching.open_items.aged_at, path=result.matches.path)
    return replace(found, path=result.rows.path, has_matches=False)


def _lost(earlier: RunRow, why: str) -> EarlierRun:
    text = f"The open items of the period before could not be brought forward, because {why}"
    return replace(_nothing(earlier), id=None, doubts=(NotChecked("open_items:lost", text, blocking=True),))


def _nothing(earlier: RunRow) -> EarlierRun:
    last = (earlier.covers_until or earlier.created_at) - timedelta(microseconds=1)
    return EarlierRun(earlier.id, None, last.astimezone(ZoneInfo(earlier.timezone)).date(), None)


def _could_unmask(home: Home, db: Session, first: RunRow, second: RunRow) -> bool:
    """Whether one run's files may be guesses, and what matches across the two would show which guess is right."""
    is_sensitive = any(sensitive_columns(each.version.terms) for each in (first, second))
    return is_sensitive and untrusted_supplier(home, db, first, second) is not None
