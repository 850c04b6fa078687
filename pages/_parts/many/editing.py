"""The form for the settings that all of a group's tables share."""

from dataclasses import replace

import streamlit as st

from pages._ui import acting, choosing, text, together
from recon_core import workflow
from recon_core.agreement import SIDES
from recon_core.text import counted
from recon_core.web import states
from recon_core.workflow import groups
from recon_core.workflow.groups import Edited, Group, Plan

PATTERNS = "`*` is the part of the name that both sides share: `stg_*` pairs `STG_ORDERS` with `orders`."


def ask(me: workflow.User, name: str, plan: Plan, key: str) -> tuple[str, Plan]:
    """Draw the form's fields, starting from this name and plan, and return what they now hold."""
    people = choosing.named(each for each in workflow.people(me) if each.active)
    left, right = st.columns(2)
    name = left.text_input("Name of the group", name, key=f"{key}_name")
    advice = "`{key}` and `{table}` are filled in for each table."
    grain = right.text_input("What one row stands for", plan.grain, key=f"{key}_grain", help=advice)
    sides = []
    for side, column in zip(SIDES, st.columns(2), strict=True):
        own, (first, second) = plan.side(side), column.columns([2, 3])
        label = first.text_input(f"Name of the {side}", own.name, key=f"{key}_{side}_label_{own.connection}")
        # An owner who has no active account stays the choice until another is made.
        owners = ({own.owner: own.owner} if own.owner else {}) | people
        at = list(owners).index(own.owner) if own.owner else None
        owner = second.selectbox(
            f"Owner of the {side}", owners, at, owners.__getitem__, f"{key}_{side}_owner", placeholder="Choose a person"
        )
        sides.append(replace(own, label=own.label if label == own.name else label, owner=owner or ""))
    left, right = st.columns([3, 1])
    advice = "Names with `*`, between commas. A column of the key is never ignored. Owners see each one."
    ignore = left.text_input("Load columns to ignore", ", ".join(plan.ignore), key=f"{key}_ignore", help=advice)
    with right:
        zone = choosing.zone(plan.timezone, key=f"{key}_zone", help="Of the timestamps that carry none.")
    advice = "Otherwise such a table is incomplete, since a load that failed also leaves no rows."
    label = "A table that is empty on both sides counts as reconciled"
    allow_empty = st.checkbox(label, plan.allow_empty, key=f"{key}_allow_empty", help=advice)
    return name, Plan(sides[0], sides[1], tuple(ignore.split(",")), grain, zone, allow_empty)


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
        name, plan = ask(me, group.name, group.plan, key)
        source, target = (
            replace(
                plan.side(side),
                pattern=column.text_input(
                    f"Tables of the {side} named", plan.side(side).pattern, key=f"{key}_{side}", help=PATTERNS
                ),
            )
            for side, column in zip(SIDES, st.columns(2), strict=True)
        )
        if st.form_submit_button("Save and ask the owners", type="primary"):
            _save(me, group, name, replace(plan, source=source, target=target))
    st.page_link("many.py", label="Back to the group", icon=":material/arrow_back:", query_params={"group": group.id})


def outcome() -> None:
    """Report the outcome of an edit that was just saved."""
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
    together.show_refusals(edited.passed_over)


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
