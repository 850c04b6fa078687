"""The way on from a trial: to other terms, or to the owners."""

import streamlit as st

from pages._ui import showing_errors, text
from pages._web import current_user
from recon_core import workflow
from recon_core.report.wording import listed
from recon_core.workflow import RunSummary, VersionState


def onwards(run: RunSummary) -> None:
    me = current_user()
    if not (run.trial and me.is_steward):
        return
    reconciliation = workflow.reconciliation(me, run.reconciliation_id)
    version = reconciliation.latest
    # Editing starts from the newest version, so an older trial would lead to terms that it did not try.
    if not reconciliation.may_edit or version.number != run.version:
        return
    unasked, missing = version.state == VersionState.TRIAL, version.agreement.missing_for_approval()
    with st.container(horizontal=True, vertical_alignment="center"):
        asked = unasked and not missing and st.button("Ask the owners to approve", key="propose", type="primary")
        if st.button("Edit the terms", key="edit", icon=":material/edit:"):
            st.switch_page("new.py", query_params={"edit": reconciliation.id})
        if unasked and missing:
            text.plain(f"To have this signed, fill in {listed(missing)} there, and ask for approval.", quiet=True)
    if asked:
        with showing_errors():
            workflow.request_approval(me, reconciliation.id, version.number)
            st.switch_page("agreement.py", query_params={"id": reconciliation.id})
