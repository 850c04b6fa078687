"""Two runs of one reconciliation: which differences are new, still open or gone."""

import streamlit as st

from pages._ui import follow_up, tables, text
from pages._ui.differences import PAGE, difference_table
from pages._ui.session import current_user
from pages._ui.tables import run_table
from recon_core import workflow
from recon_core.web import states
from recon_core.workflow import RunComparison, RunFilter, RunState, RunSummary

_CHOICES = 200


def choose(run: RunSummary) -> tuple[str, str] | None:
    finished = RunFilter(reconciliations=[run.reconciliation_id], states=[RunState.FINISHED])
    total = workflow.history(me, finished, limit=0).total
    pickers = st.container()
    listed = workflow.history(me, finished, offset=tables.offset(total, _CHOICES, "choices"), limit=_CHOICES).runs
    named = [run, *(workflow.run_summary(me, each) for each in st.query_params.get_all("with")[:1])]
    runs = {each.id: each for each in sorted([*listed, *named], key=lambda each: each.created_at, reverse=True)}
    if len(runs) < 2:
        return None
    before = next((each for each in runs.values() if each.created_at < run.created_at), None)
    other = named[1] if named[1:] else before or next(each for each in runs.values() if each.id != run.id)
    ids, names = list(runs), {each.id: states.run_name(each, text.zone()) for each in runs.values()}
    left, right = pickers.columns(2)
    picked = (
        left.selectbox("From", ids, ids.index(other.id), names.__getitem__),
        right.selectbox("To", ids, ids.index(run.id), names.__getitem__),
    )
    if picked != (other.id, run.id):
        st.query_params.update({"with": picked[0], "run": picked[1]})
        st.rerun()
    return picked


def differences(compared: RunComparison) -> None:
    changes, pair = compared.changes, (compared.earlier.id, compared.later.id)
    found = [status for status in follow_up.STATUS_MARKS if changes.counts.get(status)]
    if not found:
        text.plain("Neither run lists a difference.")
        return
    names = {status: f"{follow_up.STATUS_MARKS[status].name} ({changes.counts[status]:,})" for status in found}
    status = st.radio("Show", found, format_func=names.__getitem__, key=f"fate-{pair}", horizontal=True)
    side = compared.later if status.in_later else compared.earlier
    values = f"The values are those of the {'later' if status.in_later else 'earlier'} run."
    text.plain(f"{follow_up.STATUS_MARKS[status].meaning} {values}", quiet=True)
    listing = st.container()
    start = tables.offset(changes.counts[status], PAGE, f"page-{pair}-{status}")
    page = workflow.compared_differences(me, *pair, status, offset=start, limit=PAGE)
    ages = {each.difference.id: follow_up.age(changes, each.since) for each in page} if status.in_later else None
    with listing:
        difference_table(workflow.run(me, side.id).result.scope, [each.difference for each in page], ages=ages)


me = current_user()
if not (run_id := st.query_params.get("run")):
    text.title("Compare runs")
    text.plain("This address names no run. Open a result, and choose Compare runs there.")
    st.page_link("history.py", label="Choose one from the history", icon=":material/history:")
    st.stop()

summary = workflow.run_summary(me, run_id)
text.title(summary.name, "What became of the differences from one run to another")
if (chosen := choose(summary)) is None:
    text.plain("It has no other finished run to compare this one with. Run it again first.")
    st.page_link("agreement.py", label="Open the agreement", query_params={"id": summary.reconciliation_id})
    st.stop()

with st.spinner("Matching the differences…"):
    comparison = workflow.compare_runs(me, *chosen)
text.badges(*follow_up.marks(comparison.changes))
for reason in comparison.changes.reasons:
    text.notice(reason, states.NOTICE)
run_table([comparison.earlier, comparison.later], named=False)
differences(comparison)
