"""A run's evidence pack, and the purge of its row values."""

import streamlit as st

from pages._ui import acting, states, text
from pages._web import current_user
from pages._web.downloads import evidence_url
from recon_core.report.wording import names
from recon_core.result.numbers import counted
from recon_core.workflow import Run, SignOffState, purging


def show(run: Run) -> None:
    me = current_user()
    purged = purging.purge_of(me, run.id)
    text.heading("Evidence")
    if run.summary.sign_off == SignOffState.SIGNED:
        text.prose(
            "One file for an auditor: a printable report, an Excel workbook, the agreement, the SQL and the signed "
            "records. `recon verify` checks it offline, against the key fingerprint that an admin gives them."
        )
        st.link_button("Download the evidence", evidence_url(run.id), icon=":material/download:")
    else:
        text.plain("Once both owners have signed, the evidence can be downloaded here as one file.", quiet=True)
    if purged:
        text.plain(f"Purged on {text.when(purged.at)} by {purged.by or 'a command'}: {purged.reason}")
        if purged.other_runs:
            others = f"{counted(len(purged.other_runs), 'other run')} read the same files or took over its notes"
            text.notice(f"{others}, and must be purged separately: {names(purged.other_runs)}.", states.NOTICE)
    elif me.is_admin:
        _purge(run)


def _purge(run: Run) -> None:
    with st.expander("Purge this run's row values"), st.form(f"purge-{run.id}", border=False):
        text.plain(
            "This erases the differences, the wording and examples of findings, what people wrote in the review and "
            "beside their signatures, the SQL that was sent, and the uploaded files. The verdict, counts, totals, "
            "digests and signatures stay. Backups and evidence that was already downloaded are not touched."
        )
        reason = st.text_input("Reason, which stays on record")
        sure = st.checkbox("I understand that this cannot be undone")
        if st.form_submit_button("Purge"):
            if not sure:
                text.notice("Nothing was purged. Tick the box to confirm.", states.NOTICE)
                return
            with acting():
                purging.purge(current_user(), run.id, reason)
