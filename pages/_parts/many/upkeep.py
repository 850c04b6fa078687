"""Changing a group's tables: choosing a key, pairing by hand, leaving one out, and looking for new ones."""

from collections.abc import Sequence

import streamlit as st

from pages._parts.many import editing
from pages._ui import showing_errors, text
from pages._ui.cache import tab_cache
from recon_core import workflow
from recon_core.workflow import groups
from recon_core.workflow.groups import Group, Member, Status


def fix_tables(me: workflow.User, group: Group) -> None:
    """Draw the forms for tables that have no key or no partner."""
    alone = [each for each in group.members if not (each.source and each.target)]
    sources, targets = [each for each in alone if each.source], [each for each in alone if each.target]
    if keyless := group.having(Status.NO_KEY):
        with st.expander("Choose a key for a table that has none"), showing_errors():
            _key(me, group, keyless)
    if sources and targets:
        with st.expander("Pair two tables whose names differ"), showing_errors():
            _pair(me, group, sources, targets)


def tools(me: workflow.User, group: Group) -> None:
    """Draw the controls that change or remove the group."""
    text.heading("Change the group")
    excusable = (Status.UNCOUNTED, Status.FAILED)
    if unsettled := [each for each in group.members if not each.reconciliation_id or each.status in excusable]:
        with st.expander("Leave a table out, or take it back in"), showing_errors():
            _leave_out(me, group, unsettled)
    with st.container(horizontal=True, vertical_alignment="center"), showing_errors():
        editing.link(group)
        if st.button("Look for new and dropped tables", key="look_again", icon=":material/refresh:"):
            groups.look_again(me, group.id)
            tab_cache("columns").clear()
            st.rerun()
        with st.popover("Remove the group"):
            text.plain("Its agreements, runs and signatures stay. A new group of this name gets them back.")
            if st.button("Remove it", key="remove"):
                groups.remove(me, group.id)
                st.query_params.clear()
                st.rerun()


def _choose(label: str, members: Sequence[Member], key: str) -> Member | None:
    by_id = {member.id: member for member in members}
    chosen = st.selectbox(label, by_id, None, lambda each: by_id[each].source or by_id[each].target or "", key)
    return by_id[chosen] if chosen else None


def _key(me: workflow.User, group: Group, keyless: Sequence[Member]) -> None:
    if member := _choose("Table with no key", keyless, "keyless"):
        columns = tab_cache("columns").get(
            "Reading its columns", member.id, lambda: groups.shared_columns(me, group.id, member.id)
        )
        key = st.multiselect("Columns that identify a row", columns, key=f"key_{member.id}")
        text.plain("With none, whole rows are compared, and copies of a row are counted.", quiet=True)
        if st.button("Use this key" if key else "Compare whole rows", key="set_key", type="primary"):
            groups.set_key(me, group.id, member.id, key)
            st.rerun()


def _pair(me: workflow.User, group: Group, sources: Sequence[Member], targets: Sequence[Member]) -> None:
    left, right = st.columns(2)
    with left:
        source = _choose("Source table", sources, "pair_source")
    with right:
        target = _choose("Target table", targets, "pair_target")
    if st.button("Pair them", key="pair", type="primary", disabled=not (source and target)) and source and target:
        groups.pair_by_hand(me, group.id, source.id, target.id)
        st.rerun()


def _leave_out(me: workflow.User, group: Group, members: Sequence[Member]) -> None:
    if member := _choose("Table to leave out or take back", members, "leave"):
        reason = None if member.status == Status.LEFT_OUT else st.text_input("Reason, shown in the grid", key="reason")
        if member.status == Status.FAILED and member.reconciliation_id:
            text.plain("This is for a table that was dropped. Its agreement is archived, with its runs.", quiet=True)
        if st.button("Take it back in" if reason is None else "Leave it out", key="leave_out", type="primary"):
            groups.leave_out(me, group.id, member.id, reason)
            st.rerun()
