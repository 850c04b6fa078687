"""What is said once for all of a group's tables, when it is made and when it is edited."""

from dataclasses import replace

import streamlit as st

from pages._ui import choosing
from recon_core import workflow
from recon_core.agreement import SIDES
from recon_core.workflow.groups import Plan

PATTERNS = "`*` is the part of the name that both sides share: `stg_*` pairs `STG_ORDERS` with `orders`."


def ask(me: workflow.User, name: str, plan: Plan, key: str) -> tuple[str, Plan]:
    """The fields of a form, starting from this name and plan, and what they now hold."""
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
