"""Every connection at a glance, and the record of changes to them."""

from collections.abc import Sequence

import streamlit as st

from pages._ui import states, tables, text
from recon_core import workflow
from recon_core.report.wording import listed
from recon_core.result.numbers import counted
from recon_core.workflow import User
from recon_core.workflow.connections import Managed


def show(me: User, known: Sequence[Managed], done: str | None) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        text.title("Connections", "The databases that Recon can read, and who may use each. Recon never writes to one.")
        if st.button("Add a connection", key="new", type="primary", icon=":material/add:"):
            st.query_params["add"] = "1"
            st.rerun()
    if done:
        text.notice(done, states.DONE)
    if not known:
        text.plain("There are none yet. Add one, and stewards can reconcile its tables with any other table or file.")
    for each in known:
        with st.container(border=True):
            name, place, who = st.columns([2, 4, 3], vertical_alignment="center")
            name.page_link("connections.py", label=f"**{text.escaped(each.name)}**", query_params={"name": each.name})
            with place:
                where = f"{each.engine}: `{each.identity}`" if each.identity else "Not set up here"
                text.prose("Not working. Open it to see why." if each.fault else where)
            with who:
                text.plain(f"{users(each)} · {counted(len(each.used_by), 'reconciliation')}", quiet=True)
    if events := workflow.events(me, actions=("connection.",), limit=200):
        with st.expander("Record of changes", type="compact"):
            rows = [[text.when(each.at), each.actor or "Recon", each.subject, _happened(each)] for each in events]
            tables.table(tables.Table(["When", "Who", "Connection", "What"], rows, labels=4))


def users(connection: Managed) -> str:
    return "Everyone" if connection.everyone else listed(["Admins", *(person.name for person in connection.people)])


def _happened(event: workflow.Event) -> str:
    details = event.details
    match event.action.removeprefix("connection."):
        case "granted":
            return f"Granted to {'everyone' if details['everyone'] else listed(details['people']) or 'admins only'}"
        case "changed":
            moved = f". It now leads to {details['identity']}" if details["identity"] != details["was"] else ""
            return f"Changed {listed(details['fields'])}{moved}"
        case action:
            return f"{action.capitalize()}: {details['identity']}"
