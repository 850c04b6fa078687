"""A reconciliation's versions, with what changed in each and who decided on it."""

import streamlit as st

from pages._parts.agreement import approval, summary
from pages._ui import tables, text
from recon_core.web import states
from recon_core.workflow import Reconciliation

_MOST_VERSIONS = 20


def show(reconciliation: Reconciliation) -> None:
    start = tables.offset(len(reconciliation.versions), _MOST_VERSIONS, "versions")
    for version in reconciliation.versions[start : start + _MOST_VERSIONS]:
        with st.container(border=True):
            with st.container(horizontal=True, vertical_alignment="center"):
                address = {"id": reconciliation.id, "version": str(version.number)}
                st.page_link("agreement.py", label=f"**Version {version.number}**", query_params=address)
                text.badges(states.VERSIONS[version.state])
                author = f"by {version.author.name}" if version.author else "from the command line"
                text.plain(f"Saved {author} on {text.when(version.created_at)}", quiet=True)
            if before := reconciliation.version(version.number - 1):
                summary.changes(before, version, as_written=True)
            for line in dict.fromkeys(map(approval.decision_text, version.decisions)):
                text.plain(line, quiet=True)
