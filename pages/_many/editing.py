"""Editing what a group says about all its tables."""

from dataclasses import replace

import streamlit as st

from pages._many import settings, together
from pages._ui import acting, states, text
from recon_core import workflow
from recon_core.agreement import SIDES
from recon_core.result.numbers import counted
from recon_core.workflow import groups
from recon_core.workflow.groups import Edited, Group


def link(group: Group) -> None:
    st.page_link(
        "many.py", label="Edit the group", icon=":material/edit:", query_params={"group": group.id, "edit": "1"}
    )


def form(me: workflow.User, group: Group) -> None:
    text.title(
        f"Edit {group.name}",
        "A setting that you change is changed for every table, in a new version that its owners must approve. "
        "Until they have, the agreed terms stay in force. Each table keeps its key, tolerances and other terms.",
    )
    # The keys hold the plan, so that the form starts afresh, and saves nothing, if someone else has changed it.
    key = f"edit_{group.id}_{hash((group.name, group.plan))}"
    if st.session_state.setdefault(f"editing_{group.id}", key) != key:
        st.session_state[f"editing_{group.id}"] = key
        text.notice("This group was changed since you last had this form open. It shows how it is now.", states.NOTICE)
    with st.form(key):
        name, plan = settings.ask(me, group.name, group.plan, key)
        source, target = (
            replace(
                plan.side(side),
                pattern=column.text_input(
                    f"Tables of the {side} named", plan.side(side).pattern, key=f"{key}_{side}", help=settings.PATTERNS
                ),
            )
            for side, column in zip(SIDES, st.columns(2), strict=True)
        )
        if st.form_submit_button("Save and ask the owners", type="primary"):
            _save(me, group, name, replace(plan, source=source, target=target))
    st.page_link("many.py", label="Back to the group", icon=":material/arrow_back:", query_params={"group": group.id})


def outcome() -> None:
    """Of an edit that was just saved."""
    edited: Edited | None = st.session_state.pop("edited", None)
    if edited is None:
        return
    if edited.asked:
        asked = counted(len(edited.asked), "table")
        text.notice(f"The group is saved, and the owners are asked to approve new terms for {asked}.", states.DONE)
    elif edited.changed:
        text.notice("The group is saved. No table's terms changed, so nobody was asked.", states.DONE)
    else:
        text.notice("Nothing was changed, so nobody was asked.", states.NOTICE)
    together.passed_over(edited.passed_over)


def _save(me: workflow.User, group: Group, name: str, plan: groups.Plan) -> None:
    bar = st.empty()

    def report(step: str, done: float) -> None:
        bar.progress(done, text.escaped(step))

    with acting():
        try:
            st.session_state["edited"] = groups.edit(me, group.id, plan, name=name, seen=group.plan, progress=report)
        finally:
            bar.empty()
        del st.session_state[f"editing_{group.id}"]
        st.query_params.from_dict({"group": group.id})
