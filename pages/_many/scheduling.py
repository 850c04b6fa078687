"""One time for all of a group's tables to run by themselves."""

from collections import Counter

import streamlit as st

from pages._many import together
from pages._ui import showing_errors, states, text, timing
from recon_core import workflow
from recon_core.result.numbers import counted
from recon_core.workflow import groups
from recon_core.workflow.groups import Group


def show(me: workflow.User, group: Group) -> None:
    schedules = groups.schedules(me, group).values()
    times = Counter(each.words if each.next_at else f"Paused. Otherwise: {each.words}" for each in schedules)
    may_set = group.may_run and any(member.agreed for member in group.members)
    if not (times or may_set):
        return
    text.heading("Schedule")
    if times:
        text.facts((counted(count, "table"), words) for words, count in times.most_common())
    if not may_set:
        return
    with st.expander("Run these tables by themselves", key="schedule_section"), showing_errors():
        running = [each for each in schedules if each.next_at]
        paused = len(schedules) - len(running)
        line, zone, ask = timing.choose(next(iter(running or schedules), None), group.plan.timezone, group.id)
        text.plain("This replaces any schedule that a table has.", quiet=True)
        if paused:
            which = counted(paused, "paused schedule stays", "paused schedules stay")
            text.notice(f"{which} paused until you choose Resume.", states.PAUSED)
        actions, refusals = st.container(horizontal=True), None
        if actions.button("Schedule every table", key="schedule", type="primary"):
            refusals = groups.schedule(me, group.id, line, zone, ask_owners=ask)
        if running and actions.button("Pause", key="pause"):
            refusals = groups.pause(me, group.id)
        if paused and actions.button("Resume", key="resume"):
            refusals = groups.pause(me, group.id, False)
        if schedules and actions.button("Remove their schedules", key="unschedule"):
            refusals = groups.unschedule(me, group.id)
        if refusals is not None:
            st.session_state["unscheduled"] = refusals
            st.rerun()
        together.passed_over(st.session_state.pop("unscheduled", []))
