"""Many tables at once: each group's status grid, and the making of a new group."""

import streamlit as st

from pages._parts.many import group_page, new
from pages._ui import text
from pages._ui.choosing import ItemChooser
from pages._ui.session import current_user
from recon_core.workflow import groups

me = current_user()
chooser = ItemChooser(me, "many.py", "group", {each.id: each.name for each in groups.listed(me)})
if chooser.creating:
    # In one block, which the group's title replaces at once. Else it would linger while the tables are prepared.
    with st.container():
        new.form(me)
elif chooser.chosen:
    group_page.page(me, groups.group(me, chooser.chosen), chooser)
else:
    text.title("Many tables")
    text.plain("No group of tables is shared with you. Ask an admin to grant you its two connections.")
