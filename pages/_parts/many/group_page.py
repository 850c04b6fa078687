"""A group's page: its overall verdict, pending approvals and signatures, and its tables."""

import streamlit as st

from pages._parts.many import actions, drawing, editing, upkeep
from pages._ui import showing_errors, text
from pages._ui.choosing import ItemChooser
from recon_core import workflow
from recon_core.text import counted
from recon_core.workflow import VersionState, groups
from recon_core.workflow.groups import Group, Status

_POLL_SECONDS = 3


def page(me: workflow.User, group: Group, chooser: ItemChooser) -> None:
    if group.may_change and "edit" in st.query_params:
        editing.form(me, group)
        return
    if group.may_change and group.having(Status.UNPREPARED):
        _prepare(me, group)
    source, target = group.plan.source, group.plan.target
    with st.container(horizontal=True, vertical_alignment="bottom"):
        text.title(group.name, f"{source.name} ({source.schema}) against {target.name} ({target.schema})")
        chooser.offer_others(group.id)
    editing.outcome()
    actions.ask_approval(me, group)
    actions.rejections(group)
    if group.having(Status.RUNNING):
        _watch(me, group.id)
    else:
        _standing(me, group)
    actions.schedule(me, group)
    if group.may_change:
        upkeep.tools(me, group)
    st.page_link(
        "overview.py", label="Its months, and one link or evidence pack for all", query_params={"tag": group.tag}
    )
    text.prose(f"A pipeline runs these tables with `recon run --tag {group.tag}`.", quiet=True)


def _prepare(me: workflow.User, group: Group, *, again: bool = False) -> None:
    if not again:
        text.title(group.name)
    text.plain("Finding each table's key and making its agreement. If you leave, it goes on when you return.")
    bar = st.progress(0.0)

    def report(step: str, done: float) -> None:
        bar.progress(done, text.escaped(step))

    groups.prepare(me, group.id, report, again=again)
    st.rerun()


@st.fragment(run_every=_POLL_SECONDS)
def _watch(me: workflow.User, group_id: str) -> None:
    with showing_errors():
        group = groups.group(me, group_id)
        if not group.having(Status.RUNNING):
            st.rerun()
        drawing.answer(group)
        running, total = len(group.having(Status.RUNNING)), sum(bool(each.run) for each in group.members)
        st.progress(1 - running / total, f"{counted(running, 'run')} to go. They go on if you leave this page.")
        drawing.grid(group)


def _standing(me: workflow.User, group: Group) -> None:
    drawing.answer(group)
    actions.ask_signature(me, group)
    runnable = [each for each in group.members if each.reconciliation_id and each.status != Status.UNCOUNTED]
    rest = [each.id for each in runnable if each.status != Status.RECONCILED]
    stuck = [each for each in group.having(Status.FAILED, Status.NO_KEY) if not each.reconciliation_id]
    with st.container(horizontal=True, vertical_alignment="center"):
        if group.may_run and runnable:
            label = f"Run {counted(len(runnable), 'table')}"
            st.button(label, key="run_all", type="primary", on_click=_run, args=(me, group, None))
            if 0 < len(rest) < len(runnable):
                st.button(
                    f"Run the {len(rest):,} not reconciled", key="run_rest", on_click=_run, args=(me, group, rest)
                )
        again = group.may_change and stuck and st.button(f"Try again to set up {counted(len(stuck), 'table')}")
        if waiting := sum(each.terms == VersionState.AWAITING for each in runnable):
            until = "Until then a table runs under its last agreed terms, or else as a trial."
            text.plain(f"Awaiting approval: {waiting:,}. {until}", quiet=True)
    if again:
        _prepare(me, group, again=True)
    if group.may_change:
        upkeep.fix_tables(me, group)
    drawing.grid(group)


def _run(me: workflow.User, group: Group, only: list[str] | None) -> None:
    with showing_errors():
        groups.run(me, group.id, only)
