"""Who can see a reconciliation, and archiving it."""

import streamlit as st

from pages._ui import acting, choosing, text
from pages._ui.session import current_user
from recon_core import workflow
from recon_core.report.wording import listed, names
from recon_core.web import states
from recon_core.workflow import Reconciliation


def show(me: workflow.User, reconciliation: Reconciliation) -> None:
    if reconciliation.everyone and not reconciliation.connections:
        text.plain("Everyone who can log in can see it, with its runs and their rows.")
    else:
        audience = listed(person.name for person in workflow.audience(me, reconciliation.id))
        always = "" if reconciliation.connections else " Its author, its owners and admins always can."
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


def archive_notice(reconciliation_id: str) -> None:
    if at := workflow.archive_status(current_user(), reconciliation_id).archived_at:
        text.notice(
            f"Archived on {text.when(at)}. It cannot be run or changed until it is brought back.", states.NOTICE
        )


def archive_form(reconciliation_id: str) -> None:
    status = workflow.archive_status(current_user(), reconciliation_id)
    if not status.may_change:
        return
    text.heading("Archive")
    if status.archived_at:
        if st.button("Bring it back"):
            with acting():
                workflow.unarchive(current_user(), status.id)
        return
    text.plain("It leaves the overview and stops running. Its runs, signatures and links stay, and it can come back.")
    with st.form(f"archive-{status.id}", border=False):
        reason = st.text_input("Why it is no longer needed (optional)")
        if st.form_submit_button("Archive"):
            with acting():
                workflow.archive(current_user(), status.id, reason)
