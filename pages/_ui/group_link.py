"""A link from one table's reconciliation to its group."""

import streamlit as st

from recon_core.workflow import User, groups


def group_link(me: User, reconciliation_id: str, label: str | None = None) -> None:
    if group := groups.group_of(me, reconciliation_id):
        label = label or "All tables of its group"
        st.page_link("many.py", label=label, icon=":material/grid_view:", query_params={"group": group.id})
