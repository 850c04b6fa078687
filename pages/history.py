"""Every run that the reader may see, with differences by cause over time."""

from collections.abc import Sequence

import streamlit as st

from pages._ui import charts, paging, states, text
from pages._ui.runs import run_table
from pages._web import current_user
from recon_core import workflow
from recon_core.report.marks import VERDICTS
from recon_core.result.numbers import counted
from recon_core.workflow import RunFilter, RunSummary, SignOffState

_PAGE = 25
_CHARTED = 500
_SIGN_OFFS = {
    SignOffState.UNSIGNED: "Not signed",
    SignOffState.PARTLY: "1 of 2 signed",
    SignOffState.SIGNED: "Signed off",
    SignOffState.DECLINED: "Declined",
}


def filters(names: dict[str, str]) -> RunFilter:
    columns = st.columns([3, 2, 2, 1.4, 1.4])
    linked = [each for each in st.query_params.get_all("id") if each in names]
    return RunFilter(
        reconciliations=columns[0].multiselect("Reconciliation", names, linked, names.__getitem__, placeholder="All"),
        verdicts=columns[1].multiselect("Verdict", VERDICTS, format_func=lambda v: str(VERDICTS[v]), placeholder="Any"),
        sign_offs=columns[2].multiselect("Sign-off", _SIGN_OFFS, format_func=_SIGN_OFFS.__getitem__, placeholder="Any"),
        since=columns[3].date_input("Run from (UTC)", None, format="YYYY-MM-DD"),
        until=columns[4].date_input("Run until (UTC)", None, format="YYYY-MM-DD"),
        trial=None if st.toggle("Include trials", value=True) else False,
    )


def over_time(runs: Sequence[RunSummary]) -> None:
    """One chart for each reconciliation, since their counts do not add up to anything."""
    latest: dict[str, dict[object, RunSummary]] = {}
    # Of several runs of one window the last stands for it, and one under agreed terms before any trial.
    for run in sorted(runs, key=lambda each: (not each.trial, each.created_at)):
        if run.verdict:
            window = (run.window_start, run.window_end) if run.window_start or run.window_end else run.id
            latest.setdefault(run.reconciliation_id, {})[window] = run
    series = [sorted(each.values(), key=lambda run: (run.day, run.created_at)) for each in latest.values()]
    series = sorted((each for each in series if any(run.differences for run in each)), key=len, reverse=True)[:2]
    if not series:
        return
    text.heading("Differences by cause over time")
    for column, points in zip(st.columns(len(series), gap="large"), series, strict=True):
        with column:
            text.plain(f"{points[0].name}: the last run of each period", quiet=True)
            bars = [(f"{run.day}{' (trial)' * run.trial}", run.causes) for run in points]
            charts.by_cause(bars, f"history-{points[0].id}", "Differences by cause for each period")
    if len(latest) > len(series):
        text.plain("To chart another reconciliation, choose it above.", quiet=True)


me = current_user()
text.title("History")
if not workflow.history(me, limit=0).total:
    text.plain("Nothing has run yet. Once a reconciliation is tried or run, its results are listed here.")
    st.page_link("overview.py", label="Go to the overview", icon=":material/arrow_forward:", icon_position="right")
    st.stop()

where = filters({standing.id: standing.name for standing in workflow.overview(me)})
found = workflow.history(me, where, limit=_CHARTED)
if not found.total:
    text.notice("No run fits these filters. Take one away to see more.", states.NOTICE)
    st.stop()

over_time(found.runs)
text.heading(counted(found.total, "run"))
listing = st.container()
start = paging.offset(found.total, _PAGE, f"runs-{where}")
with listing:
    run_table(workflow.history(me, where, offset=start, limit=_PAGE).runs)
