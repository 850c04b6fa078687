"""Approving, signing and scheduling a group's tables at once."""

from functools import partial

import streamlit as st

from pages._ui import text, together
from recon_core import workflow
from recon_core.text import counted
from recon_core.workflow import groups
from recon_core.workflow.groups import Group

_NOUN = "table"


def ask_approval(me: workflow.User, group: Group) -> None:
    waiting = [(each.title, each.to_approve, each.baselines) for each in group.members if each.to_approve]
    together.ask_approval(waiting, _NOUN, partial(groups.approve, me, group.id), partial(groups.reject, me, group.id))


def rejections(group: Group) -> None:
    """Show why tables' terms were rejected, and what to do next."""
    said = [(m.title, [f"{no.by.name}: “{no.comment}”"]) for m in group.members if (no := m.rejection)]
    if not said:
        return
    with st.container(border=True):
        text.heading(f"The terms of {counted(len(said), _NOUN)} were rejected")
        text.facts(together.by_sentence(said, _NOUN))
        text.plain(
            "The same terms cannot be put to the owners again. A steward can edit the group or a table's agreement, "
            "and the owner can approve them after all on that agreement's page.",
            quiet=True,
        )


def ask_signature(me: workflow.User, group: Group) -> None:
    together.ask_signature(groups.to_sign(me, group), _NOUN, partial(groups.sign, me, group.id))


def schedule(me: workflow.User, group: Group) -> None:
    calls = (partial(each, me, group.id) for each in (groups.schedule, groups.pause, groups.unschedule))
    actions = together.ScheduleActions(*calls) if group.may_run and any(each.agreed for each in group.members) else None
    together.schedule(list(groups.schedules(me, group).values()), _NOUN, group.plan.timezone, group.id, actions)
