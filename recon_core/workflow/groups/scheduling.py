"""Scheduling a group's tables together. Each gets an ordinary schedule of its own."""

from recon_core.workflow.groups import grid
from recon_core.workflow.groups.turns import in_turn
from recon_core.workflow.groups.values import Group, Status
from recon_core.workflow.schedules.setting import list_schedules, pause_schedule, remove_schedule, set_schedule
from recon_core.workflow.views.people import User
from recon_core.workflow.views.schedules import Schedule


def schedules(me: User, group: Group) -> dict[str, Schedule]:
    """Those that its tables have, by the reconciliation's id."""
    titles = _titles(group)
    return {each.id: each.schedule for each in list_schedules(me) if each.schedule and each.id in titles}


def schedule(me: User, group_id: str, cron: str, timezone: str, *, ask_owners: bool = True) -> list[str]:
    """Give every table this schedule, in place of any that it had. One that is paused stays so.

    Returns a sentence for each that cannot have it.
    """
    group = grid.group(me, group_id)
    parameters = {each: old.parameters for each, old in schedules(me, group).items()}
    return in_turn(
        _titles(group),
        lambda each: set_schedule(me, each, cron, timezone, parameters=parameters.get(each), ask_owners=ask_owners),
    )


def pause(me: User, group_id: str, paused: bool = True) -> list[str]:
    """Pause the schedule of every table that has one, or resume it."""
    return in_turn(_scheduled(me, group_id), lambda each: pause_schedule(me, each, paused))


def unschedule(me: User, group_id: str) -> list[str]:
    return in_turn(_scheduled(me, group_id), lambda each: remove_schedule(me, each))


def _scheduled(me: User, group_id: str) -> dict[str, str]:
    group = grid.group(me, group_id)
    titles = _titles(group)
    return {each: titles[each] for each in schedules(me, group)}


def _titles(group: Group) -> dict[str, str]:
    return {m.reconciliation_id: m.title for m in group.members if m.reconciliation_id and m.status != Status.UNCOUNTED}
