"""Every run that the reader may see, with differences by cause over time."""

from collections.abc import Sequence

import streamlit as st

from pages._ui import charts, tables, text
from pages._ui.session import current_user
from pages._ui.tables import run_table
from recon_core import workflow
from recon_core.report.marks import VERDICTS, by_mark
from recon_core.text import counted
from recon_core.web import states
from recon_core.workflow import RunFilter, RunState, SignOffState, Trend

_PAGE = 25
_SIGN_OFFS = {
    SignOffState.UNSIGNED: "Not signed",
    SignOffState.PARTLY: "1 of 2 signed",
    SignOffState.SIGNED: "Signed off",
    SignOffState.DECLINED: "Declined",
}


def filters(names: dict[str, str]) -> RunFilter:
    columns = st.columns([3, 2, 2, 1.4, 1.4])
    toggles = st.container(horizontal=True)
    linked = [each for each in st.query_params.get_all("id") if each in names]
    return RunFilter(
        reconciliations=columns[0].multiselect("Reconciliation", names, linked, names.__getitem__, placeholder="All"),
        verdicts=columns[1].multiselect("Verdict", VERDICTS, format_func=lambda v: str(VERDICTS[v]), placeholder="Any"),
        sign_offs=columns[2].multiselect("Sign-off", _SIGN_OFFS, format_func=_SIGN_OFFS.__getitem__, placeholder="Any"),
        since=columns[3].date_input("Run from (UTC)", None, format="YYYY-MM-DD"),
        until=columns[4].date_input("Run until (UTC)", None, format="YYYY-MM-DD"),
        trial=None if toggles.toggle("Include trials", value=True) else False,
        states=[RunState.FAILED] if toggles.toggle("Only runs that failed") else (),
    )


def over_time(trends: Sequence[Trend], *, of_several: bool) -> None:
    """One chart for each reconciliation, since their counts do not add up to anything."""
    if not trends:
        return
    text.heading("Differences by cause over time")
    for column, trend in zip(st.columns(len(trends), gap="large"), trends, strict=True):
        with column:
            text.plain(f"{trend.name}: the current run of each of its latest periods", quiet=True)
            bars = [
                (f"{run.day} (trial)" if run.trial else str(run.day), by_mark(run.causes, run.unexplained))
                for run in trend.runs
            ]
            charts.by_cause(bars, f"history-{trend.id}", "Differences by cause for each period")
    if of_several:
        text.plain("To chart another reconciliation, choose it above.", quiet=True)


me = current_user()
text.title("History")
standings = workflow.overview(me, archived=True)
if not (any(standing.last_run for standing in standings) or workflow.history(me, limit=0).total):
    text.plain("Nothing has run yet. Once a reconciliation is tried or run, its results are listed here.")
    st.page_link("overview.py", label="Go to the overview", icon=":material/arrow_forward:", icon_position="right")
    st.stop()

names = {standing.id: standing.name for standing in standings}
where = filters(names)
found = workflow.history(me, where, limit=0)
if not found.total:
    text.notice("No run fits these filters. Take one away to see more.", states.NOTICE)
    st.stop()

trends = workflow.trends(me, where)
over_time(trends, of_several=len(where.reconciliations or names) > len(trends))
text.heading(counted(found.total, "run"))
listing = st.container()
start = tables.offset(found.total, _PAGE, f"runs-{where}")
with listing:
    run_table(workflow.history(me, where, offset=start, limit=_PAGE).runs)
