"""Who can see a reconciliation."""

import streamlit as st

from pages._ui import acting, choosing, text
from recon_core import workflow
from recon_core.report.wording import listed, names
from recon_core.workflow import Reconciliation


def show(me: workflow.User, reconciliation: Reconciliation) -> None:
    if reconciliation.everyone and not reconciliation.connections:
        text.plain("Everyone who can log in can see it, with its runs and their rows.")
    else:
        audience = listed(person.name for person in workflow.audience(me, reconciliation.id))
        always = " Its author, its owners and admins always can." * (not reconciliation.connections)
        text.plain(f"{audience} can see it, with its runs and their rows.{always}")
    if reconciliation.connections:
        who = "Nobody can see it unless they" if reconciliation.has_files else "It is seen by all who"
        text.prose(f"{who} may use {names(reconciliation.connections)}. Admins grant that.", quiet=True)
    if not reconciliation.may_set_visibility:
        return
    people = choosing.named([*workflow.people(me), *reconciliation.viewers])
    with st.form(f"access_{reconciliation.id}", border=False):
        added = [person.email for person in reconciliation.viewers]
        chosen = st.multiselect("Also show it to", people, added, people.__getitem__, "viewers")
        everyone = st.checkbox("Show it to everyone who can log in", reconciliation.everyone, key="everyone")
        if st.form_submit_button("Save", key="save_access"):
            with acting():
                workflow.set_visibility(me, reconciliation.id, everyone=everyone, people=chosen)
