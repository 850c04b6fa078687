"""Puts a reconciliation's stored runs in the order of their periods, to tell whose open items a run takes."""

import json
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES, SideName
from recon_core.matching.open_items import OwnRows
from recon_core.result import Result
from recon_core.result.matching import rows_in
from recon_core.store import Home, StoreError
from recon_core.store.tables import RunRow
from recon_core.workflow.base.current_run import FINISHED, IN_FORCE, SELECTION
from recon_core.workflow.base.stored_runs import result_of
from recon_core.workflow.views.runs import SignOffState

_CANDIDATES = 400
_DAYS_OFF = timedelta(days=4)  # a weekend between two holidays is no missing period
Found = tuple[Sequence[RunRow], bool]  # the runs of one period, and whether a period after it seems to be missing


def has_open_items(result: Result) -> bool:
    if result.matching:
        return bool(result.matching.open_items.carried)
    return bool(result.counts.only_in_source or result.counts.only_in_target)


def open_items_from(run: RunRow) -> str | None:
    found: str | None = json.loads(run.record or "{}").get("open_items_from")
    return found


class Periods:
    """The finished runs that compared rows with the parameters of one run, under agreed terms or its own."""

    def __init__(self, home: Home, db: Session, run: RunRow) -> None:
        self._home, self._db, self._results = home, db, dict[str, Result | None]()
        others = select(RunRow).where(
            RunRow.reconciliation_id == run.reconciliation_id,
            FINISHED,
            # A trial's own version is either agreed by the time that it is signed, or never.
            IN_FORCE | (RunRow.version_id == run.version_id),
            SELECTION.is_not_distinct_from(run.request.get("selection")),
        )
        if run.window_start:
            others = others.where(RunRow.window_start.is_(None) | (RunRow.window_start <= run.window_start))
        found = db.scalars(others.order_by(RunRow.covers_until.desc()).limit(_CANDIDATES))
        with_rows = (each for each in found if each.version.terms.get("compare") != "totals")
        self._runs = sorted(with_rows, key=lambda each: each.created_at)

    def result(self, run: RunRow) -> Result | None:
        """None if it was altered."""
        if run.id not in self._results:
            try:
                self._results[run.id] = result_of(self._home, run, rows=False)
            except StoreError:
                self._results[run.id] = None
        return self._results[run.id]

    def before(self, run: RunRow, own: OwnRows | None) -> tuple[RunRow | None, bool]:
        """The run that stands for the period before, and whether a period seems to be missing between the two."""
        period, gap = self._by_window(run) if own is None else self._by_rows(own)
        return max(period, key=self._standing, default=None), gap

    def was_pruned(self, run: RunRow, own: OwnRows | None, chosen: RunRow | None) -> bool:
        """Whether an earlier run of this period took its items from one that is gone, and none has taken its place."""
        same = (
            each for each in self._runs if (self._files(each) & set(own.sha256) if own else _same_window(each, run))
        )
        return any(
            (origin := open_items_from(each))
            and self._db.get(RunRow, origin) is None
            and not (chosen and self._reaches(chosen, each))
            for each in same
        )

    def is_outdated(self, run: RunRow) -> bool:
        """Whether the period before that of `run` now has open items from other files than `run` took its own from."""
        result = self.result(run)
        if not (result and result.carries_forward and result.matching):
            return False
        own = None if result.scope.window else OwnRows(result.matching.middle_days, self._files(run))
        now, _ = self.before(run, own)
        if now is None or now.created_at < run.created_at:
            return False
        then, theirs = self._db.get(RunRow, open_items_from(run) or ""), self.result(now)
        is_repeat = then is not None and self._files(then) == self._files(now) != set()
        return not is_repeat and bool(theirs and has_open_items(theirs))

    def _reaches(self, chosen: RunRow, later: RunRow) -> bool:
        if chosen.window_end and later.window_start:
            return _clock(chosen, chosen.window_end) == _clock(later, later.window_start)
        return chosen.created_at > later.created_at

    def _standing(self, run: RunRow) -> tuple[bool, bool, datetime]:
        result = self.result(run)
        is_sound = result is None or not any(each.blocking for each in result.not_checked)
        return run.sign_off == SignOffState.SIGNED, is_sound, run.created_at

    def _by_window(self, run: RunRow) -> Found:
        """By the clock, so that a corrected time zone loses no period. A part of a period does not stand for it."""
        if run.window_start is None:
            return (), False
        start = _clock(run, run.window_start)
        ends = {each: _clock(each, each.window_end) for each in self._runs if each.window_end}
        if not (earlier := [each for each, end in ends.items() if end <= start]):
            unbounded = [each for each in self._runs if not (each.window_start or each.window_end)]
            return self._by_rows(OwnRows((start.date(), start.date()), ()), unbounded)[0], False

        def span(each: RunRow) -> tuple[datetime, timedelta]:
            return ends[each], start - _clock(each, each.window_start) if each.window_start else timedelta.max

        last = max(map(span, earlier))
        return [each for each in earlier if span(each) == last], last[0] != start

    def _by_rows(self, own: OwnRows, among: Sequence[RunRow] | None = None) -> Found:
        runs = self._runs if among is None else among
        days = {each: found for each in runs if own.middle_days and (found := self._middle_days(each))}
        if not (days and own.middle_days):
            return self._by_files(runs, own), False
        first, last = own.middle_days
        # Its centre, since a few back-dated rows can draw a small file's first quarter into the period before.
        centre = first + (last - first) / 2
        if not (before := {each: span for each, span in days.items() if span[1] < centre}):
            return (), False
        start, end = max(before.values(), key=lambda span: span[1])
        # The middle halves of two periods in a row lie about one middle half apart.
        gap = first - end > 2 * max(end - start, last - first) + _DAYS_OFF
        return [each for each, span in before.items() if span[1] >= start + (end - start) / 2], gap

    def _by_files(self, runs: Sequence[RunRow], own: OwnRows) -> list[RunRow]:
        """Where nothing dates the rows, a period is a pair of files, in the order of their first runs."""
        periods: list[tuple[set[str], list[RunRow]]] = []
        for run in runs:
            if (files := self._files(run)) & set(own.sha256):
                break
            if same := next((each for each in periods if each[0] & files), None):
                same[0].update(files)
                same[1].append(run)
            else:
                periods.append((files, [run]))
        return periods[-1][1] if periods else []

    def _middle_days(self, run: RunRow) -> tuple[date, date] | None:
        result = self.result(run)
        return result.matching.middle_days if result and result.matching else None

    def _files(self, run: RunRow) -> set[str]:
        """The digests of its files, but for one with no rows, which is the same in every period."""
        result, digests = self.result(run), (run.source_sha256, run.target_sha256)
        sides = zip(SIDES, digests, strict=True)
        return {digest for side, digest in sides if digest and (result is None or _own_rows(result, side))}


def _own_rows(result: Result, side: SideName) -> int:
    rows = result.counts.source_rows if side == "source" else result.counts.target_rows
    return rows - (rows_in(result.matching.open_items.brought, side) if result.matching else 0)


def _same_window(one: RunRow, other: RunRow) -> bool:
    return (one.window_start, one.window_end) == (other.window_start, other.window_end)


def _clock(run: RunRow, moment: datetime) -> datetime:
    return moment.astimezone(ZoneInfo(run.timezone)).replace(tzinfo=None)
