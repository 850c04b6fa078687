"""What a run under `match` takes from the store: the decisions by hand, and the run whose open items it carries on."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES
from recon_core.matching.decisions import HandDecision
from recon_core.matching.open_items import EarlierRun, OwnRows
from recon_core.report.wording import only_totals
from recon_core.result import Both, NotChecked, Result
from recon_core.result.matching import HandAction
from recon_core.store import Home, StoreError
from recon_core.store.tables import PersonRow, RunRow
from recon_core.workflow.base import match_decisions
from recon_core.workflow.base.current_run import FINISHED, IN_FORCE, SELECTION
from recon_core.workflow.base.stored_runs import result_of
from recon_core.workflow.versions.sides import sensitive_columns, untrusted_supplier
from recon_core.workflow.views.runs import SignOffState

_CANDIDATES = 200
_DAYS_OFF = timedelta(days=4)  # a weekend between two holidays is no missing period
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
            withheld(row.run_id),
        )
        for row in match_decisions.standing(db, run.reconciliation_id, run.created_at)
    ]


def find_earlier(home: Home, run_id: str, own: OwnRows | None) -> EarlierRun | None:
    """The newest signed run of the period before, else its newest. `own` places a run that has no window."""
    with home.read() as db:
        run = db.get_one(RunRow, run_id)
        period, gap = _period_before(home, db, run, own)
        if not period:
            return None
        earlier = max(period, key=lambda each: (each.sign_off == SignOffState.SIGNED, each.created_at))
        found = _opened(home, db, earlier, run)
    text = f"The open items came from a run that reaches to {found.aged_at}. A period between seems to have no run."
    return replace(found, doubts=(*found.doubts, NotChecked("open_items:gap", text, blocking=False))) if gap else found


def _period_before(home: Home, db: Session, run: RunRow, own: OwnRows | None) -> tuple[Sequence[RunRow], bool]:
    """The runs of the latest period before this run's, and whether a period seems to be missing between the two."""
    earlier = select(RunRow).where(
        RunRow.reconciliation_id == run.reconciliation_id,
        RunRow.id != run.id,
        FINISHED,
        # A trial's own version is either agreed by the time that it is signed, or never.
        IN_FORCE | (RunRow.version_id == run.version_id),
        SELECTION.is_not_distinct_from(run.request.get("selection")),
    )
    if own is None:
        if run.window_start is None:
            return (), False
        earlier = earlier.where(RunRow.window_end <= run.window_start).order_by(RunRow.window_end.desc())
    runs = db.scalars(earlier.order_by(RunRow.created_at.desc()).limit(_CANDIDATES)).all()
    runs = [each for each in runs if each.version.terms.get("compare") != "totals"]
    if own is None:
        last = [each for each in runs if each.window_end == runs[0].window_end]
        return last, bool(last) and last[0].window_end != run.window_start
    days = dict(_middle_days(home, runs))
    if own.middle_days is None or not days:
        return _before_these_files([each for each in runs if each not in days or not own.middle_days], own), False
    first, last_day = own.middle_days
    before = {each: span for each, span in days.items() if span[1] < first}
    if not before:
        return (), False
    start, end = max(before.values(), key=lambda span: span[1])
    # The middle halves of two periods in a row lie about one middle half apart.
    gap = first - end > 2 * max(end - start, last_day - first) + _DAYS_OFF
    return [each for each, span in before.items() if span[1] >= start], gap


def _middle_days(home: Home, runs: Sequence[RunRow]) -> Iterator[tuple[RunRow, tuple[date, date]]]:
    for run in runs:
        with suppress(StoreError):  # `recon verify` reports it, and the gap that it leaves is told
            if (matching := result_of(home, run, rows=False).matching) and matching.middle_days:
                yield run, matching.middle_days


def _before_these_files(newest_first: Sequence[RunRow], own: OwnRows) -> list[RunRow]:
    """Where nothing dates the rows, a period is a pair of files, and periods come in the order of their first runs."""
    periods: list[tuple[set[str], list[RunRow]]] = []
    for run in reversed(newest_first):
        files = set(filter(None, (run.source_sha256, run.target_sha256)))
        if files & set(own.sha256):
            break
        if same := next((each for each in periods if each[0] & files), None):
            same[0].update(files)
            same[1].append(run)
        else:
            periods.append((files, [run]))
    return periods[-1][1] if periods else []


def _opened(home: Home, db: Session, earlier: RunRow, run: RunRow) -> EarlierRun:
    day = (earlier.covers_until or earlier.created_at) - timedelta(microseconds=1)
    aged_at = day.astimezone(ZoneInfo(earlier.timezone)).date()

    def lost(why: str) -> EarlierRun:
        text = f"The open items of the period before could not be brought forward, because {why}"
        return EarlierRun(earlier.id, None, aged_at, None, doubts=(NotChecked("open_items:lost", text, blocking=True),))

    try:
        result = result_of(home, earlier)
    except StoreError:
        return lost(f"its stored run is missing or was altered. {_AGAIN}")
    if not result.has_rows or only_totals(result):
        return lost(f"its rows are not kept. {_AGAIN}") if _has_open_items(result) else _nothing(earlier, aged_at)
    if _has_open_items(result) and _could_unmask(home, db, earlier, run):
        return lost(f"{_WITHHELD}. Ask the author, an owner or an admin to supply the files of both periods.")
    # What that run could not bring forward is lacking here too, unless its owners have signed for it.
    lacking = [each for each in result.not_checked if each.blocking and each.id.startswith("open_items:")]
    text = f"The run of the period before lacked some of its own open items. {_AGAIN}"
    is_lacking = lacking and earlier.sign_off != SignOffState.SIGNED
    doubts = (NotChecked("open_items:earlier", text, blocking=True),) if is_lacking else ()
    if result.matching:
        aged_at = result.matching.open_items.aged_at
    path = result.matches.path if result.matching else result.rows.path
    return EarlierRun(earlier.id, result.scope.layout, aged_at, path, result.matching is not None, doubts)


def _nothing(earlier: RunRow, aged_at: date) -> EarlierRun:
    return EarlierRun(earlier.id, None, aged_at, None)


def _has_open_items(result: Result) -> bool:
    if result.matching:
        return bool(result.matching.open_items.carried)
    return only_totals(result) or bool(result.counts.only_in_source or result.counts.only_in_target)


def _could_unmask(home: Home, db: Session, first: RunRow, second: RunRow) -> bool:
    """Whether one run's files may be guesses, and what matches across the two would show which guess is right."""
    is_sensitive = any(sensitive_columns(each.version.terms) for each in (first, second))
    return is_sensitive and untrusted_supplier(home, db, first, second) is not None
