"""The result's tabs, and the ways from one to another. Only the open one runs, so that no other's queries slow it."""

from collections.abc import Callable, Mapping

import streamlit as st

from pages._ui import address
from recon_core.report.marks import CAUSES, UNEXPLAINED, Mark
from recon_core.workflow import Run

MATCHING, FINDINGS, DIFFERENCES, SIGN_OFF = "Matching", "Findings", "Differences", "Sign-off"
FILTERS = ("cause", "kind", "column", "key", "in", "review", "day", "explained", "total", "group")
OF_ONE_LIST = ("sort", "page", "ticked", "row")  # the parameters that mean nothing in another list of rows


def show(run: Run, parts: Mapping[str, Callable[[], None]]) -> None:
    default = FINDINGS if "finding" in st.query_params else next(iter(parts))
    key = address.bind(_key(run), "tab", address.one_of("tab", parts) or default, default=default, resets=OF_ONE_LIST)
    for tab, part in zip(st.tabs(list(parts), key=key, on_change="rerun"), parts.values(), strict=True):
        if tab.open:
            with tab:
                part()
    address.follow_links()


def switch_to(run: Run, name: str) -> None:
    """Open a tab. For a button's `on_click`."""
    st.session_state[_key(run)] = name


def rows_with(filters: Mapping[str, address.Value]) -> dict[str, address.Value]:
    """The changes of address that open the Differences tab with these filters, and no others."""
    return {**dict.fromkeys((*FILTERS, *OF_ONE_LIST)), "tab": DIFFERENCES, **filters}


def filters_of(mark: Mark) -> dict[str, str]:
    """The filters for the differences that a chart draws with this mark. Empty if it stands for none."""
    for marks, explained in ((CAUSES, "yes"), (UNEXPLAINED, "no")):
        for cause in (cause for cause in marks if marks[cause] == mark):
            return {"cause": cause.value} | ({"explained": explained} if cause in UNEXPLAINED else {})
    return {}


def show_rows_of(mark: Mark, **more: str | None) -> None:
    """Open the Differences tab on the rows behind a chart's bar."""
    if filters := filters_of(mark):
        address.go(**rows_with({**filters, **more}))


def _key(run: Run) -> str:
    return f"tab-{run.id}"
