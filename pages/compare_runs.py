"""From one run to another, in the order chosen: which differences are new, still open or gone."""

import streamlit as st

from pages._ui import address, choosing, follow_up, tables, text
from pages._ui.differences import PAGE, difference_table
from pages._ui.session import current_user
from pages._ui.tables import run_table
from recon_core import workflow
from recon_core.web import states
from recon_core.workflow import RunComparison, RunFilter, RunState, RunSummary

_CHOICES = 200
_OF_ONE_PAIR = ("show", "page")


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
    names = choosing.distinct(names)
    left, right = pickers.columns(2)
    keys = [
        address.bind(f"compare-{name}", name, each.id, resets=_OF_ONE_PAIR)
        for name, each in (("with", other), ("run", run))
    ]
    picked = (
        left.selectbox("From", ids, format_func=names.__getitem__, key=keys[0]),
        right.selectbox("To", ids, format_func=names.__getitem__, key=keys[1]),
    )
    if "with" not in st.query_params and picked[1] != run.id:
        address.go(**{"with": picked[0]})
    swapped = {"with": picked[1], "run": picked[0], **dict.fromkeys(_OF_ONE_PAIR)}
    pickers.button("Swap them", icon=":material/swap_horiz:", on_click=address.go, kwargs=swapped)
    return picked


def in_order(compared: RunComparison, sentence: str) -> str:
    """A sentence about an earlier and a later run, which fits also when the later one comes first."""
    if compared.earlier.created_at <= compared.later.created_at:
        return sentence
    return sentence.replace("earlier run", "first run").replace("later run", "second run")


def differences(compared: RunComparison) -> None:
    changes, pair = compared.changes, (compared.earlier.id, compared.later.id)
    found = [status for status in follow_up.STATUS_MARKS if changes.counts.get(status)]
    if not found:
        text.plain("Neither run lists a difference.")
        return
    names = {status: f"{follow_up.STATUS_MARKS[status].name} ({changes.counts[status]:,})" for status in found}
    key = address.bind(f"fate-{pair}", "show", address.one_of("show", found) or found[0], resets=["page"])
    status = st.radio("Show", found, format_func=names.__getitem__, key=key, horizontal=True)
    side = compared.later if status.in_later else compared.earlier
    values = f"The values are those of the {'later' if status.in_later else 'earlier'} run."
    text.plain(in_order(compared, f"{follow_up.STATUS_MARKS[status].meaning} {values}"), quiet=True)
    listing = st.container()
    start = address.offset(changes.counts[status], PAGE)
    page = workflow.compared_differences(me, *pair, status, offset=start, limit=PAGE, as_given=True)
    aged = status.in_later and compared.earlier.created_at <= compared.later.created_at
    ages = {each.difference.id: follow_up.age(changes, each.since) for each in page} if aged else None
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
pair = [*(workflow.run_summary(me, each) for each in st.query_params.get_all("with")[:1]), summary]
if pair[0].reconciliation_id != summary.reconciliation_id:
    text.notice("These runs are of two reconciliations, so only their outcomes can be set side by side.", states.NOTICE)
    run_table(pair)
    st.stop()
if (chosen := choose(summary)) is None:
    text.plain("It has no other finished run to compare this one with. Run it again first.")
    st.page_link("agreement.py", label="Open the agreement", query_params={"id": summary.reconciliation_id})
    st.stop()

with st.spinner("Matching the differences…"):
    comparison = workflow.compare_runs(me, *chosen, as_given=True)
if comparison.earlier.created_at > comparison.later.created_at:
    backwards = (
        "This looks back in time: “new” means that only the older run has it, and “resolved” that only the newer has."
    )
    text.notice(backwards, states.NOTICE)
text.badges(*follow_up.marks(comparison.changes))
for reason in comparison.changes.reasons:
    text.notice(in_order(comparison, reason), states.NOTICE)
run_table([comparison.earlier, comparison.later], named=False)
differences(comparison)
