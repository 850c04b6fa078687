"""What an admin can forbid of approvers and signers."""

import streamlit as st

from pages._ui import showing_errors, states, text
from recon_core import workflow
from recon_core.workflow import Policies, User


def show(me: User) -> None:
    current = workflow.policies(me)
    with st.form("policies"):
        chosen = Policies(
            st.checkbox("One person may not approve or sign for both sides", current.forbid_one_owner),
            st.checkbox("Whoever started a run or supplied its files may not sign it", current.forbid_preparer_signing),
        )
        text.plain("Approvals and signatures that were already given stand.", quiet=True)
        if st.form_submit_button("Save policies", type="primary"):
            with showing_errors():
                workflow.set_policies(me, chosen)
                text.notice("The policies are saved.", states.DONE)
