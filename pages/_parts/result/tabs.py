"""The result's tabs. Only the open one runs, so that no other tab's queries slow it down."""

from collections.abc import Callable, Mapping

import streamlit as st

from recon_core.workflow import Run

MATCHING, FINDINGS, DIFFERENCES, SIGN_OFF = "Matching", "Findings", "Differences", "Sign-off"


def show(run: Run, parts: Mapping[str, Callable[[], None]]) -> None:
    for tab, part in zip(st.tabs(list(parts), key=_key(run), on_change="rerun"), parts.values(), strict=True):
        if tab.open:
            with tab:
                part()


def switch_to(run: Run, name: str) -> None:
    """Open a tab. For a button's `on_click`."""
    st.session_state[_key(run)] = name


def _key(run: Run) -> str:
    return f"tab-{run.id}"
