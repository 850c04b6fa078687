"""Many tables at once: each group's status grid, and the making of a new group."""

import streamlit as st

from pages._many import new, standing
from pages._ui import text
from pages._web import current_user
from recon_core.workflow import groups

me = current_user()
names = {each.id: each.name for each in groups.listed(me)}
chosen = st.query_params.get("group") or next(iter(names), None)

if me.is_steward and (chosen is None or "new" in st.query_params):
    new.form(me)
elif chosen is None:
    text.title("Many tables")
    text.plain("No group of tables is shared with you. Ask an admin to grant you its two connections.")
else:
    standing.page(me, chosen, names)
