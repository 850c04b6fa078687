"""Adding a connection, and testing, changing, granting and removing one."""

import streamlit as st

from pages._connections import form
from pages._connections.listing import users
from pages._ui import showing_errors, states, text
from recon_core import workflow
from recon_core.report import marks
from recon_core.report.wording import listed
from recon_core.workflow import User, connections
from recon_core.workflow.connections import Entry, Managed, Origin


def add(me: User) -> None:
    text.title("Add a connection", "Give it a login that may only read. Secrets are encrypted, and never shown again.")
    key = _form_key("new")
    fields, access = st.columns([5, 3], gap="large")
    with fields:
        first, second = st.columns(2)
        name = first.text_input("Name", key=f"{key}.name", placeholder="As agreements will call it, such as billing")
        with second:
            engine = form.engine(key, None)
        entry = form.entry(key, engine, None)
    with access, st.container(border=True):
        text.heading("Who may use it")
        everyone, people = form.grantees(key, workflow.people(me), None)
    with fields:
        actions = st.container(horizontal=True)
        saved, tested = actions.button("Save", key="add", type="primary"), actions.button("Test it", key="test_new")
        if tested:
            _test(me, name, entry)
        if saved:
            with showing_errors():
                added = connections.add(me, name, entry, everyone=everyone, people=people)
                _show_next(f"`{added.name}` is saved. Choose its tables under New reconciliation.", added.name)


def manage(me: User, connection: Managed, done: str | None) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        text.title(connection.name)
        tested = connection.origin != Origin.ABSENT and st.button(
            "Test it", key="test", icon=":material/network_check:"
        )
    if done:
        text.notice(done, states.DONE)
    if tested:
        _test(me, connection.name)
    elif connection.fault:
        text.notice(connection.fault, marks.FAILED)
    place = [("Leads to", f"{connection.engine}: `{connection.identity}`")] if connection.identity else []
    text.facts([*place, ("Used by", listed(connection.used_by) or "No reconciliation yet")])
    fields, access = st.columns([5, 3], gap="large")
    with fields:
        if connection.entry:
            _change(me, connection)
        elif connection.origin == Origin.ENVIRONMENT:
            variable = f"RECON_CONNECTION_{connection.name.upper()}"
            text.prose(f"It comes from the variable `{variable}`. To change it, set that and start Recon again.")
        else:
            text.plain(
                "It was removed, or is set only where a pipeline runs. Its grants still decide who sees the runs that "
                "used it. To run them from here, add a connection of this name."
            )
    with access, st.container(border=True):
        text.heading("Who may use it")
        everyone, people = form.grantees(_form_key(connection.name), workflow.people(me), connection)
        if st.button("Save who may use it", key="grant"):
            with showing_errors():
                granted = connections.grant(me, connection.name, everyone=everyone, people=people)
                _show_next(f"{users(granted)} may now use it.", connection.name)


def _change(me: User, connection: Managed) -> None:
    key = _form_key(connection.name)
    entry = form.entry(key, form.engine(key, connection.entry), connection)
    if connection.used_by:
        warning = (
            "With another host, database, user or role, its reconciliations stop until their owners approve again."
        )
        text.plain(f"{warning} A new password or key needs no approval.", quiet=True)
    with st.container(horizontal=True):
        saved, tested = st.button("Save changes", key="change", type="primary"), st.button("Test these", key="test_new")
        st.space("stretch")
        with st.popover("Remove", type="tertiary", icon=":material/delete:"):
            stops = f" {listed(connection.used_by)} will no longer run. Past runs stay." * bool(connection.used_by)
            text.plain(f"Its address and secrets are forgotten.{stops}")
            removed = st.button("Remove this connection", key="remove")
    if tested:
        _test(me, connection.name, entry)
    with showing_errors():
        if saved:
            moved = connections.change(me, connection.name, entry).identity != connection.identity
            stopped = f" It now leads elsewhere, so {listed(connection.used_by)} must be approved again."
            _show_next(f"The changes are saved.{stopped * bool(moved and connection.used_by)}", connection.name)
        if removed:
            connections.remove(me, connection.name)
            _show_next(f"`{connection.name}` is removed.", None)


def _test(me: User, name: str, entry: Entry | None = None) -> None:
    with showing_errors():
        with st.spinner("Logging in…", show_time=True):
            found = connections.check(me, name, entry)
        text.notice(found, states.DONE)


def _show_next(sentence: str, name: str | None) -> None:
    """Draw the page afresh. New keys empty the forms, so that no secret stays in the tab."""
    st.session_state["connection-done"] = sentence
    st.session_state["connection-form"] = st.session_state.get("connection-form", 0) + 1
    st.query_params.from_dict({"name": name} if name else {})
    st.rerun()


def _form_key(name: str) -> str:
    return f"{name}.{st.session_state.get('connection-form', 0)}"
