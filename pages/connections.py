"""For admins: what Recon can read, and who may use each connection. `?name=` opens one, and `?add=1` adds one."""

import streamlit as st

from pages._parts.admin.connections import add, manage, show
from pages._ui import text
from pages._ui.session import current_user
from recon_core.workflow import connections

me = current_user()
if not me.is_admin:
    text.title("Connections")
    text.plain("Only admins manage connections. Ask one if you need a database that New reconciliation does not offer.")
    st.stop()

known = {each.name: each for each in connections.listed(me)}
done = st.session_state.pop("connection-done", None)
chosen, adding = known.get(st.query_params.get("name", "")), "add" in st.query_params
if chosen or adding:
    st.page_link("connections.py", label="All connections", icon=":material/arrow_back:")
if chosen:
    manage(me, chosen, done)
elif adding:
    add(me)
else:
    show(me, list(known.values()), done)
