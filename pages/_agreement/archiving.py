"""Archiving a reconciliation, and bringing it back."""

import streamlit as st

from pages._ui import acting, states, text
from pages._web import current_user
from recon_core.workflow import archive


def notice(reconciliation_id: str) -> None:
    if at := archive.shelf(current_user(), reconciliation_id).archived_at:
        text.notice(
            f"Archived on {text.when(at)}. It cannot be run or changed until it is brought back.", states.NOTICE
        )


def form(reconciliation_id: str) -> None:
    shelf = archive.shelf(current_user(), reconciliation_id)
    if not shelf.may_change:
        return
    text.heading("Archive")
    if shelf.archived_at:
        if st.button("Bring it back"):
            with acting():
                archive.bring_back(current_user(), shelf.id)
        return
    text.plain("It leaves the overview and stops running. Its runs, signatures and links stay, and it can come back.")
    with st.form(f"archive-{shelf.id}", border=False):
        reason = st.text_input("Why it is no longer needed (optional)")
        if st.form_submit_button("Archive"):
            with acting():
                archive.archive(current_user(), shelf.id, reason)
