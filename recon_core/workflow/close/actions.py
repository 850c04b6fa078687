"""Approving, running, signing and scheduling all that has one tag. Each is treated as it would be alone."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta

from recon_core.agreement.due import last_days, month_after, month_before
from recon_core.result import Verdict
from recon_core.store.tables import VersionRow, now
from recon_core.workflow.agreements import approvals
from recon_core.workflow.base import months
from recon_core.workflow.base.access import UserTransaction, find_version, not_found, read_as, write_as
from recon_core.workflow.base.errors import Refused, Stale
from recon_core.workflow.base.months import PlacedRun
from recon_core.workflow.base.validation import clean_text
from recon_core.workflow.close.standing import board_of, tagged_versions
from recon_core.workflow.groups.actions import apply_to_each
from recon_core.workflow.groups.grid import baselines_of, version_to_approve
from recon_core.workflow.review import results, signing
from recon_core.workflow.runs.queue import ACTIVE
from recon_core.workflow.runs.starting import RunRequest, enqueue
from recon_core.workflow.schedules.setting import list_schedules, pause_schedule, remove_schedule, set_schedule
from recon_core.workflow.views.admin import User
from recon_core.workflow.views.agreements import Baseline, Version
from recon_core.workflow.views.results import Run
from recon_core.workflow.views.runs import Origin, Schedule, SignOffState


def to_approve(me: User, tag: str) -> list[tuple[str, Version, tuple[Baseline, ...]]]:
    """The versions that wait for the person, each with its reconciliation's name and what to compare it with."""
    with read_as(me) as tx:
        found = ((each.reconciliation, version_to_approve(tx, each.reconciliation)) for each in _live(tx, tag))
        return [(about.name, own, baselines_of(tx, about, own.number)) for about, own in found if own]


def approve(me: User, tag: str, shown: Mapping[str, int], comment: str = "") -> list[str]:
    """Approve exactly these versions, by reconciliation id. Returns a sentence for each that could not be."""
    return _decide(me, tag, shown, approvals.approve, clean_text(comment, "comment", required=False))


def reject(me: User, tag: str, shown: Mapping[str, int], comment: str) -> list[str]:
    return _decide(me, tag, shown, approvals.reject, clean_text(comment, "reason for rejecting"))


def run(me: User, tag: str, month: date) -> list[str]:
    """Start each period of the month that has no run which is done, running or signed by one owner.

    Returns a sentence for each reconciliation that could not start, such as for want of its files.
    """
    month = month.replace(day=1)
    with read_as(me) as tx:
        versions = _live(tx, tag)
        tx.require_steward("start a run")
        runs = months.placed_runs(me.home, tx.db, [each.reconciliation_id for each in versions], month)
        wanted = {each.reconciliation_id: _to_run(tx, each, month, runs[each.reconciliation_id]) for each in versions}
        names = {
            each.reconciliation_id: each.reconciliation.name for each in versions if wanted[each.reconciliation_id]
        }
    if not names:
        raise Refused(f"Nothing is left to run for {month:%B %Y}. To run one again, open its agreement.")

    def start(reconciliation_id: str) -> None:
        with write_as(me) as tx:
            tx.require_steward("start a run")
            version = find_version(tx.db, tx.reconciliation(reconciliation_id))
            for request in wanted[reconciliation_id]:
                # As a past period, so that `settle` counts from now.
                enqueue(tx, version, {}, request, Origin.BACKFILL if request.as_of else None)

    return apply_to_each(names, start)


def to_sign(me: User, tag: str, month: date) -> list[tuple[str, Run]]:
    """The month's reconciled runs that the person can sign now, each with its name."""
    runs = ((name, results.run(me, run_id, rows=False)) for run_id, name in _open_runs(me, tag, month).items())
    return [(name, own) for name, own in runs if not own.cannot_sign]


def sign(me: User, tag: str, month: date, shown: Mapping[str, str], note: str = "") -> list[str]:
    """Sign several runs. `shown` maps each run's id to the digest that was seen. Returns a message for each refusal."""
    names = _open_runs(me, tag, month)
    if not shown.keys() <= names.keys():
        raise Stale("Some of these were run again or changed meanwhile, so nothing was signed. Look again.")
    chosen = {run_id: names[run_id] for run_id in shown}
    return apply_to_each(chosen, lambda run_id: signing.sign_off(me, run_id, seen=shown[run_id], note=note))


def schedules(me: User, tag: str) -> dict[str, Schedule]:
    """By reconciliation id."""
    names = _names(me, tag)
    return {each.id: each.schedule for each in list_schedules(me) if each.schedule and each.id in names}


def schedule(me: User, tag: str, cron: str, timezone: str, *, ask_owners: bool = True) -> list[str]:
    """Give each this schedule, in place of any that it had. Returns a sentence for each that cannot have it."""
    parameters = {each: old.parameters for each, old in schedules(me, tag).items()}
    return apply_to_each(
        _names(me, tag),
        lambda each: set_schedule(me, each, cron, timezone, parameters=parameters.get(each), ask_owners=ask_owners),
    )


def pause(me: User, tag: str, paused: bool = True) -> list[str]:
    return apply_to_each(_scheduled(me, tag), lambda each: pause_schedule(me, each, paused))


def unschedule(me: User, tag: str) -> list[str]:
    return apply_to_each(_scheduled(me, tag), lambda each: remove_schedule(me, each))


def having(tx: UserTransaction, tag: str) -> list[VersionRow]:
    """The versions in force of those that have the tag. Raises `NotFound` if the person sees none."""
    if not (found := tagged_versions(tx, tag)[0] if tag else []):
        raise not_found("tag")
    return found


def _live(tx: UserTransaction, tag: str) -> list[VersionRow]:
    return [each for each in having(tx, tag) if not each.reconciliation.archived_at]


def _to_run(tx: UserTransaction, version: VersionRow, month: date, runs: Sequence[PlacedRun]) -> list[RunRequest]:
    def is_in_hand(own: PlacedRun) -> bool:
        is_active = own.verdict is None and tx.run(own.id).state in ACTIVE
        return own.is_done or own.sign_off == SignOffState.PARTLY or is_active

    today, period = now().astimezone(months.zone_of(version)).date(), version.terms.get("window", {}).get("period")
    standing, end, day = months.standing_for(month, runs), month_after(month), timedelta(days=1)
    if not period:  # it reads the rows as they are now
        counts_for = month_before(today) if version.terms.get("due") else today.replace(day=1)
        is_needed = not (standing and all(map(is_in_hand, standing)))
        return [RunRequest()] if is_needed and (month == counts_for or "window" in version.terms) else []
    if period.startswith("previous_"):
        ends = [each for each in last_days(period, month) if each < today]
    else:
        ends = [min(end - day, today)] if month <= today else []
    ends = [last for last in ends if not any(own.day == last and is_in_hand(own) for own in standing)]
    if period == "chosen":
        return [RunRequest(period=(month, end)) for _ in ends]
    moments = (last if period in ("today", "month_to_date") else last + day for last in ends)
    return [RunRequest(as_of=each if each < today else None) for each in moments]


def _names(me: User, tag: str) -> dict[str, str]:
    with read_as(me) as tx:
        return {each.reconciliation_id: each.reconciliation.name for each in _live(tx, tag)}


def _scheduled(me: User, tag: str) -> dict[str, str]:
    with read_as(me) as tx:
        having(tx, tag)
        tx.require_steward("change a schedule")
    names = _names(me, tag)
    return {each: names[each] for each in schedules(me, tag)}


def _open_runs(me: User, tag: str, month: date) -> dict[str, str]:
    """By id, the names of the month's reconciled runs that lack a signature. A declined one is signed alone."""
    with read_as(me) as tx:
        having(tx, tag)
        found = {}
        for cell in board_of(tx, month, tag).cells():
            for own in map(tx.run, cell.run_ids):
                is_open = own.sign_off in (SignOffState.UNSIGNED, SignOffState.PARTLY)
                if own.verdict == Verdict.RECONCILED and is_open and own.version.agreed_at:
                    found[own.id] = f"{cell.name}, run {own.id[:6]}" if cell.run_ids[1:] else cell.name
        return found


def _decide(
    me: User, tag: str, shown: Mapping[str, int], decide: Callable[[User, str, int, str], object], comment: str
) -> list[str]:
    names = _names(me, tag)
    if not shown.keys() <= names.keys():
        raise Stale("Some of these agreements no longer have this tag. Reload the page.")
    return apply_to_each({each: names[each] for each in shown}, lambda each: decide(me, each, shown[each], comment))
