"""Works out where each reconciliation stands in each month, with a number of queries that does not grow."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from zoneinfo import ZoneInfo

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES, fold_name
from recon_core.agreement.due import last_days, month_after, month_before
from recon_core.result import Verdict
from recon_core.store import Home
from recon_core.store.tables import (
    GroupRow,
    MemberRow,
    ReconciliationRow,
    RunRow,
    ScheduleRow,
    SignatureRow,
    VersionRow,
    now,
)
from recon_core.workflow.agreements.approvals import proposed_versions
from recon_core.workflow.base import decisions, months
from recon_core.workflow.base.access import (
    VERSIONS_IN_FORCE,
    UserTransaction,
    hold_people,
    person_view,
    read_as,
)
from recon_core.workflow.base.errors import Refused
from recon_core.workflow.base.months import PlacedRun
from recon_core.workflow.base.run_records import by_run
from recon_core.workflow.base.stored_runs import listed_runs, summary_view
from recon_core.workflow.close.money import figures_of
from recon_core.workflow.close.remembered import ByMonth, remembered
from recon_core.workflow.close.values import Board, Cell, Line, Money, Stage, added
from recon_core.workflow.groups import rows
from recon_core.workflow.runs import queue
from recon_core.workflow.views.admin import User
from recon_core.workflow.views.agreements import Action
from recon_core.workflow.views.runs import SignOffState

MONTHS = 6
_NO_FIGURES = (None, Verdict.RECONCILED)


def board(me: User, month: date | None = None, tag: str | None = None, *, timezone: str = "UTC") -> Board:
    """The month with the months around it. By default last month, or this one if nothing was owed for that."""
    queue.fail_abandoned(me.home)
    with read_as(me) as tx:
        return board_of(tx, month, tag, timezone)


def board_of(tx: UserTransaction, month: date | None, tag: str | None, timezone: str = "UTC") -> Board:
    if month and not 1971 <= month.year <= 9000:
        raise Refused(f"Recon has no runs for the year {month.year}. Choose another month.")
    this = now().astimezone(ZoneInfo(timezone)).date().replace(day=1)
    chosen = month.replace(day=1) if month else month_before(this)
    shown = months.months_to(month_after(chosen) if chosen < this else chosen, MONTHS)
    versions, tags, hidden = tagged_versions(tx, tag)
    lines = _lines(tx, versions, _cells(tx.home, tx.db, versions, shown, this))
    if month is None and not any(line.months[chosen] for line in lines):
        chosen = this

    def order(line: Line) -> tuple[object, ...]:
        own = line.months[chosen]
        late, badness = own[0].badness if own else (False, -len(Stage))
        return not late, -badness, fold_name(line.name)

    name = next((each for each in tags if fold_name(each) == fold_name(tag or "")), tag)
    return Board(chosen, name, tuple(shown), tuple(sorted(lines, key=order)), tags, hidden)


def work_ahead(home: Home) -> None:
    """Work out the cells of the usual board, so that nobody waits for them after a night of runs."""
    this = now().date().replace(day=1)
    with home.read() as db:
        _cells(home, db, db.scalars(VERSIONS_IN_FORCE).all(), months.months_to(this, MONTHS), this)


def tagged_versions(tx: UserTransaction, tag: str | None) -> tuple[list[VersionRow], tuple[str, ...], int]:
    """The versions in force that have the tag and that the person may see, all their tags, and how many are hidden.

    Archived ones are among them, since they still count for the months in which they ran.
    """
    visible, every = tx.names(archived=True), tx.db.scalars(VERSIONS_IN_FORCE).all()
    live = [each for each in every if not each.reconciliation.archived_at]
    members = select(MemberRow.reconciliation_id, GroupRow.tag).join(GroupRow).where(MemberRow.left_out.is_(None))
    of_groups = dict(tx.db.execute(members).all())

    def tags(version: VersionRow) -> list[str]:
        return [*version.terms.get("tags", ()), *filter(None, [of_groups.get(version.reconciliation_id)])]

    offered = {fold_name(own): own for each in live if each.reconciliation_id in visible for own in tags(each)}
    having = [each for each in every if not tag or fold_name(tag) in map(fold_name, tags(each))]
    seen = [each for each in having if each.reconciliation_id in visible]
    seen.sort(key=lambda each: each.reconciliation.folded_name)
    hidden = sum(each.reconciliation_id not in visible and not each.reconciliation.archived_at for each in having)
    return seen, tuple(offered[each] for each in sorted(offered)), hidden if tag and seen else 0


def _cells(
    home: Home, db: Session, versions: Sequence[VersionRow], shown: Sequence[date], this: date
) -> dict[str, ByMonth]:
    """By reconciliation. Only those that have changed since the last look are worked out."""
    at, everyone = now(), set(map(person_view, hold_people(db)))
    scheduled = set(db.scalars(select(ScheduleRow.reconciliation_id).where(ScheduleRow.next_at.is_not(None))))
    keys = {
        each: (
            own := each.reconciliation_id,
            (shown[0], this, at.astimezone(months.zone_of(each)).date(), own in scheduled),
        )
        for each in versions
    }
    with remembered(home, db, (at.date(), everyone)) as known:
        found = {key[0]: known[key] for key in keys.values() if key in known}
        if rest := [each for each in versions if each.reconciliation_id not in found]:
            anew = _Cells(home, db, rest, shown, this, at, scheduled)
            found |= {each.reconciliation_id: anew.of(each) for each in rest}
            known |= {keys[each]: found[each.reconciliation_id] for each in rest if anew.lasts(each)}
    return {each.reconciliation_id: dict(found[each.reconciliation_id]) for each in versions}


def _lines(tx: UserTransaction, versions: Sequence[VersionRow], cells: dict[str, ByMonth]) -> list[Line]:
    groups = {row.id: row for row in rows.visible_groups(tx)}
    counted = select(MemberRow).where(MemberRow.group_id.in_(groups)).order_by(MemberRow.title, MemberRow.id)
    members: dict[str, list[MemberRow]] = defaultdict(list)
    for member in (each for each in tx.db.scalars(counted) if not each.left_out):
        members[member.group_id].append(member)
    lines = []
    for group in groups.values():
        own = members[group.id]
        if tables := [cells.pop(each.reconciliation_id) for each in own if each.reconciliation_id in cells]:
            # A table that has no agreement must not pass by being absent.
            gaps = [Cell("", f"{group.name}: {e.title}", Stage.NOT_RUN, None) for e in own if not e.reconciliation_id]
            by_month = {month: [cell for each in tables for cell in each[month]] for month in tables[0]}
            ordered = {month: _worst_first([*some, *gaps] if some else []) for month, some in by_month.items()}
            lines.append(Line(group.name, None, group.id, ordered))
    names = {each.reconciliation_id: each.reconciliation.name for each in versions}
    return [*lines, *(Line(names[own], own, None, by_month) for own, by_month in cells.items())]


@dataclass
class _Cells:
    home: Home
    db: Session
    versions: Sequence[VersionRow]
    shown: Sequence[date]
    this_month: date
    _at: datetime
    _scheduled: Collection[str]

    def __post_init__(self) -> None:
        db, ids = self.db, [each.reconciliation_id for each in self.versions]
        self._runs = months.placed_runs(self.home, db, ids, self.shown[0])
        self._standing = {
            (own, month): months.standing_for(month, self._runs[own]) for own in ids for month in self.shown
        }
        unsettled = [
            run for own in self._standing.values() for run in own if run.verdict not in _NO_FIGURES and not run.trial
        ]
        self._figures = figures_of(self.home, db, [run.id for run in unsettled], self._at)
        self._unreadable = {run.reconciliation_id for run in unsettled if run.id not in self._figures}
        self._names = {person.email: person.name for person in hold_people(db)}
        has_run = select(RunRow.id).where(RunRow.reconciliation_id == ReconciliationRow.id).exists()
        self._ever_run = set(db.scalars(select(ReconciliationRow.id).where(ReconciliationRow.id.in_(ids), has_run)))
        self._worst = {key: min(own, key=self._rank) for key, own in self._standing.items() if own}
        self._rows = listed_runs(db, [run.id for run in self._worst.values()])
        self._active = {row.reconciliation_id for row in self._rows.values() if row.state in queue.ACTIVE}
        partly = [run.id for run in self._worst.values() if run.sign_off == SignOffState.PARTLY]
        self._signatures = by_run(db, SignatureRow, partly)
        self._proposed = {each.reconciliation_id: (each, last) for each, last in proposed_versions(db, set(ids))}

    def of(self, version: VersionRow) -> ByMonth:
        return {month: self._cell(version, month) for month in self.shown}

    def lasts(self, version: VersionRow) -> bool:
        """Whether its cells hold until the next event. A run makes progress, and a file is put back, with none."""
        return version.reconciliation_id not in self._active and version.reconciliation_id not in self._unreadable

    def _cell(self, version: VersionRow, month: date) -> tuple[Cell, ...]:
        about, today = version.reconciliation, self._at.astimezone(months.zone_of(version)).date()
        standing = self._standing[about.id, month]
        owed = [each for each in months.owed(version, month, self._runs[about.id], standing) if each.last_day < today]
        if not (standing or owed or self._is_expected(version, month)):
            return ()
        if about.archived_at and not (standing and about.archived_at.date() >= month_after(month)):
            return ()
        worst = self._worst.get((about.id, month))
        stage = self._stage(worst) if worst else Stage.NOT_RUN
        missing = len(months.days_not_run(version, month, self._runs[about.id], today)) if standing else 0
        if missing and stage.rank > Stage.WAITING.rank:
            stage = Stage.NOT_RUN
        waiting_for = self._signers(self._rows[worst.id]) if worst and stage == Stage.WAITING else ()
        if not version.agreed_at and (waiting_for := self._approvers(about)):
            stage = Stage.WAITING
        cell = Cell(
            *(about.id, about.name, stage, summary_view(self._rows[worst.id]) if worst else None),
            run_ids=tuple(run.id for run in standing),
            waiting_for=waiting_for,
            due=owed[0].due if owed else None,
            late=bool(owed) and owed[0].due < today,
            missing=missing,
            money=self._money(standing),
        )
        return (cell,)

    def _is_expected(self, version: VersionRow, month: date) -> bool:
        """Whether a month with no run is a gap: the reconciliation recurs and had begun, or has never run."""
        about, period = version.reconciliation, version.terms.get("window", {}).get("period")
        made = about.created_at.astimezone(months.zone_of(version)).date().replace(day=1)
        if about.id not in self._ever_run and not (version.agreed_at and version.terms.get("due")):
            return month == (month_before(self.this_month) if period or version.terms.get("due") else self.this_month)
        begun = min([made, *(run.month for run in self._runs[about.id])]) <= month < self.this_month
        recurs = bool(period or about.id in self._scheduled) and any(last_days(period, month))
        return begun and recurs and bool(version.agreed_at)

    def _rank(self, run: PlacedRun) -> tuple[int, float]:
        return self._stage(run).rank, -run.created_at.timestamp()

    def _stage(self, run: PlacedRun) -> Stage:
        if run.trial or run.verdict is None:
            return Stage.NOT_RUN
        if run.is_done:
            return Stage.SIGNED if run.sign_off == SignOffState.SIGNED else Stage.WATCHED
        if run.purged and run.verdict == Verdict.RECONCILED:  # it can no longer be signed
            return Stage.NOT_RUN
        if run.sign_off == SignOffState.DECLINED or run.purged:
            return Stage.DIFFERENT
        if run.verdict == Verdict.RECONCILED or run.sign_off == SignOffState.PARTLY:
            return Stage.WAITING
        return Stage.WAITING if (found := self._figures.get(run.id)) and found.settled else Stage.DIFFERENT

    def _money(self, standing: Sequence[PlacedRun]) -> tuple[Money, ...]:
        """Of the runs that share no rows. One that carries open items forward holds those of the runs before it."""
        found: list[Money] = []
        reach: dict[str | None, datetime | None] = {}  # for each selection, from where on its rows are counted
        for run in sorted(standing, key=lambda run: (run.day, run.day - run.first_day), reverse=True):
            counted_from = reach.get(run.selection)
            if run.selection not in reach or (counted_from and run.end and run.end <= counted_from):
                own = self._figures.get(run.id)
                found += own.money if own else ()
                reach[run.selection] = None if own and own.carries_forward else run.start
        return added(found)

    def _signers(self, run: RunRow) -> tuple[str, ...]:
        made = decisions.decision_views(self.db, self._signatures[run.id])
        return self._named(run.version, decisions.sides_without(decisions.last_decisions(made), Action.SIGNED))

    def _approvers(self, about: ReconciliationRow) -> tuple[str, ...]:
        if about.proposed is None:
            return ()
        version, last = self._proposed[about.id]
        rejected = decisions.sides_that(last, Action.REJECTED)
        return () if rejected else self._named(version, decisions.sides_without(last, Action.APPROVED))

    def _named(self, version: VersionRow, sides: Sequence[str]) -> tuple[str, ...]:
        emails = (version.owner(side) for side in SIDES if side in sides)
        return tuple(dict.fromkeys(self._names.get(email, email) for email in emails if email))


def _worst_first(cells: Sequence[Cell]) -> tuple[Cell, ...]:
    return tuple(sorted(cells, key=lambda cell: cell.badness, reverse=True))
