"""Lists of runs."""

from collections.abc import Sequence

import streamlit as st

from pages._ui import states, text, theme
from recon_core.workflow import RunSummary


def run_table(runs: Sequence[RunSummary], *, named: bool = True) -> None:
    """Each run with a link to its result. Without `named`, they are all of one reconciliation."""
    st.html(theme.rendered("runs.html", runs=runs, named=named, states=states, zone=text.zone()))
