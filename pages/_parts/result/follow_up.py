"""How this run's differences compare with those of the run before."""

import streamlit as st

from pages._ui import follow_up, text
from recon_core.web import states
from recon_core.workflow import Run


def show(run: Run) -> None:
    earlier, changes = run.follow_up.earlier, run.follow_up.changes
    for remark in run.follow_up.remarks:
        text.notice(remark, states.NOTICE)
    if not (earlier and changes and any(changes.counts.values())):
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        text.badges(*follow_up.marks(changes))
        age = f" The oldest has been {follow_up.oldest(changes, changes.since, text.zone())}." if changes.since else ""
        text.plain(f"Against the run before.{age}", quiet=True)
        query = {"run": run.id, "with": earlier.id}
        st.page_link("compare_runs.py", label="Compare runs", icon=":material/compare_arrows:", query_params=query)
