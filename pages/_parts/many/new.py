"""A new group: choosing two schemas, seeing how their tables pair, and entering the settings that they share."""

import streamlit as st

from pages._parts.many import editing
from pages._parts.many.drawing import MARKS
from pages._ui import acting, showing_errors, tables, text
from pages._ui.cache import tab_cache
from recon_core import workflow
from recon_core.agreement import SIDES, SideName
from recon_core.report.marks import GOOD, Mark
from recon_core.text import counted
from recon_core.web import states
from recon_core.workflow import connections, groups
from recon_core.workflow.groups import Pair, Plan, Schema, Status

_PAIRED = Mark("Paired", "✓", GOOD)
_CATALOGS = "catalogs"


def form(me: workflow.User) -> None:
    engines = {each.name: f"{each.name} · {each.engine}" for each in connections.usable(me) if not each.holds_files}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        text.title("Many tables", "Pair the tables of two schemas to agree and run them together, as for a migration.")
        if engines:
            st.button("Refresh", type="tertiary", icon=":material/refresh:", on_click=tab_cache(_CATALOGS).clear)
    if not engines:
        text.plain("This needs a database connection, and you may use none yet.")
        if me.is_admin:
            st.page_link("connections.py", label="Add a connection", icon=":material/database:")
        else:
            text.plain("Ask an admin to add one and grant it to you.", quiet=True)
        return
    chosen = []
    for side, column in zip(SIDES, st.columns(2, border=True), strict=True):
        with column, showing_errors():
            chosen.append(_schema(me, side, engines))
    if len(found := [each for each in chosen if each]) < len(SIDES):
        text.plain("Choose a schema on each side to see how their tables pair.", quiet=True)
        return
    plan = Plan(found[0], found[1])
    pairs = tab_cache(_CATALOGS).get("Listing the tables", plan, lambda: groups.pair(me, plan))
    if paired := _pairs(plan, pairs):
        _terms(me, plan, paired)


def _schema(me: workflow.User, side: SideName, engines: dict[str, str]) -> Schema | None:
    text.heading(states.SIDE_HEADINGS[side])
    name = st.selectbox("Connection", engines, None, engines.__getitem__, f"{side}_connection")
    if name is None:
        return None
    schemas = tab_cache(_CATALOGS).get("Listing the schemas", name, lambda: connections.schemas(me, name))
    left, right = st.columns(2)
    schema = left.selectbox("Schema", schemas, 0 if len(schemas) == 1 else None, key=f"{side}_schema_{name}")
    pattern = right.text_input("Tables named", "*", key=f"{side}_pattern", help=editing.PATTERNS)
    return Schema(name, schema, pattern) if schema else None


def _pairs(plan: Plan, pairs: list[Pair]) -> int:
    def mark(pair: Pair) -> Mark:
        if pair.source and pair.target:
            return _PAIRED
        return MARKS[Status.LEFT_OUT if pair.left_out else Status.NO_PARTNER]

    order = [MARKS[Status.NO_PARTNER], _PAIRED, MARKS[Status.LEFT_OUT]]
    alone, paired, outside = (sum(mark(pair) == each for pair in pairs) for each in order)
    parts = [counted(paired, "pair")]
    if alone:
        parts.append(f"{counted(alone, 'table')} with no partner")
    if outside:
        parts.append(f"{outside:,} outside the patterns")
    text.heading(", ".join(parts))
    if not paired:
        text.prose("No names match. If one side adds a prefix, write it under Tables named, as in `stg_*`.")
    elif alone:
        text.plain("A table with no partner stays in the grid until you pair it by hand or leave it out.", quiet=True)
    ordered = sorted(pairs, key=lambda pair: order.index(mark(pair)))
    rows = [(mark(pair), pair.source or "", pair.target or "") for pair in ordered]
    with st.container(height=250 if len(rows) > 6 else "content", border=False):
        tables.table(tables.TextTable(["Pairing", plan.source.name, plan.target.name], rows, labels=3))
    return paired


def _terms(me: workflow.User, plan: Plan, paired: int) -> None:
    with st.form("terms"):
        text.heading("What holds for every table")
        name, plan = editing.ask(me, f"{plan.source.name} to {plan.target.name}", plan, "new")
        text.plain("Under the name of a group that was removed, its tables keep their agreements and runs.", quiet=True)
        if st.form_submit_button(f"Create {counted(paired, 'agreement')} and ask the owners", type="primary"):
            with acting():
                made = groups.create(me, name, plan)
                tab_cache(_CATALOGS).clear()
                st.query_params.from_dict({"group": made})
