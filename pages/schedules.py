"""Which reconciliations run by themselves and when, and running past periods."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import streamlit as st

from pages._ui import showing_errors, text, theme, timing
from pages._ui.session import current_user
from recon_core import workflow
from recon_core.text import counted
from recon_core.web import states
from recon_core.workflow import Schedule, Scheduling


def setting(it: Scheduling) -> None:
    old = it.schedule
    values = {
        name: st.text_input(
            f"{text.code(name)} for every run (a {kind})",
            old.parameters.get(name, "") if old else "",
            key=f"value-{it.id}-{name}",
        )
        for name, kind in it.parameters.items()
    }
    with showing_errors():
        line, zone, ask = timing.choose(old, it.timezone, it.id)
        if old and old.next_at is None:
            text.notice("This schedule is paused. Saving keeps it paused until you choose Resume.", states.PAUSED)
        if st.button("Save the schedule", type="primary"):
            workflow.set_schedule(me, it.id, line, zone, parameters=values, ask_owners=ask)
            st.rerun()


def stopping(it: Scheduling, schedule: Schedule) -> None:
    with showing_errors(), st.container(horizontal=True):
        if st.button("Pause" if schedule.next_at else "Resume"):
            workflow.pause_schedule(me, it.id, schedule.next_at is not None)
            st.rerun()
        if st.button("Remove the schedule"):
            workflow.remove_schedule(me, it.id)
            st.rerun()


def past_periods(it: Scheduling, schedule: Schedule) -> None:
    text.heading("Run past periods")
    if it.cannot_backfill:
        text.prose(it.cannot_backfill, quiet=True)
        return
    text.plain(
        "Starts the runs that were due on these days, each with its own window, on the tables as they are now. "
        "Periods that have a result under the version in force are left out.",
        quiet=True,
    )
    with st.form(f"backfill-{it.id}", border=False):
        left, right = st.columns(2)
        today = datetime.now(ZoneInfo(schedule.timezone)).date()
        first = left.date_input("Due from", today - timedelta(days=7), format="YYYY-MM-DD")
        last = right.date_input("Due until", today - timedelta(days=1), format="YYYY-MM-DD")
        if st.form_submit_button("Run these periods"):
            with showing_errors():
                runs = workflow.backfill(me, it.id, first, last)
                done = f"Queued {counted(len(runs), 'run')}." if runs else "Each of those periods already has a run."
                text.notice(done, states.DONE)
                st.page_link("history.py", label="See them in the history", query_params={"id": it.id})


def editor(possible: dict[str, Scheduling]) -> None:
    text.heading("Set or change a schedule")
    ids, linked = list(possible), st.query_params.get("id", "")
    start = ids.index(linked) if linked in ids else 0
    it = possible[st.selectbox("Reconciliation", ids, start, lambda each: possible[each].name, width=480)]
    left, right = st.columns([3, 2], gap="medium")
    with left, st.container(border=True):
        if it.cannot_schedule:
            text.notice(it.cannot_schedule, states.NOTICE)
        else:
            setting(it)
        if it.schedule:
            stopping(it, it.schedule)
    if it.schedule:
        with right, st.container(border=True):
            past_periods(it, it.schedule)


me = current_user()
everything = workflow.list_schedules(me)
scheduled = [each for each in everything if each.schedule]
possible = {each.id: each for each in everything if each.schedule or not each.cannot_schedule}
text.title("Schedules", "A schedule runs the newest agreed version. A rolling window counts from the time it was due.")

if scheduled:
    theme.draw("schedules.html", scheduled=scheduled)
elif not possible:
    text.plain("Nothing can run by itself yet. Agree a reconciliation whose sides are both read through connections.")
    if me.is_steward:
        st.page_link("new.py", label="New reconciliation", icon=":material/add:")
else:
    text.plain(
        f"Nothing is scheduled yet. {'Choose a time below.' if me.is_steward else 'Ask a steward to set a time.'}"
    )
if possible and me.is_steward:
    editor(possible)
if impossible := [each for each in everything if each.id not in possible]:
    with st.expander(f"Cannot be scheduled ({len(impossible):,})", expanded=not possible):
        text.facts((each.name, each.cannot_schedule or "") for each in impossible)
