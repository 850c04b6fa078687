"""One run: its progress, or its verdict with all that stands behind it."""

import streamlit as st

from pages._parts.result import (
    differences,
    findings,
    follow_up,
    matching,
    next_steps,
    progress,
    scope,
    sharing,
    sign_off,
    tabs,
    totals,
)
from pages._ui import showing_errors, text
from pages._ui.group_link import group_link
from pages._ui.session import current_user
from recon_core import workflow
from recon_core.report import markup
from recon_core.report.checks import checks
from recon_core.web import states
from recon_core.workflow import RunState

me = current_user()
run_id = st.query_params.get("run")
if not run_id:
    text.title("Result")
    text.plain("This address names no run.")
    st.page_link("history.py", label="Choose one from the history", icon=":material/history:")
    st.stop()

summary = workflow.run_summary(me, run_id)
with st.container(horizontal=True, vertical_alignment="center"):
    text.title(summary.name, states.run_line(summary, text.zone()))
    group_link(me, summary.reconciliation_id)
    terms = {"id": summary.reconciliation_id, "version": str(summary.version)}
    st.page_link("agreement.py", label="Agreement", icon=":material/contract:", query_params=terms)
    st.page_link("history.py", label="All its runs", icon=":material/history:", query_params={"id": terms["id"]})
if summary.state != RunState.FINISHED:
    progress.show(summary)
    st.stop()

damage = None
try:
    run = workflow.run(me, run_id)
except workflow.StoreError as problem:
    run, damage = workflow.run(me, run_id, rows=False), problem
# A click reruns this script, which reads the run afresh. What the reader saw is the digest of the draw before.
seen = st.session_state.get(f"seen-{run.id}", run.digest)
st.session_state[f"seen-{run.id}"] = run.digest

if damage:
    with showing_errors():
        raise damage
    sign_off.show_withdrawal(run, seen)
    if run.shares:
        text.heading("Links")
        sharing.links(run)
    st.stop()

# In one container, so that the tabs keep their place on the page when a notice comes or goes.
with st.container():
    for sentence, mark in states.cautions(run, text.zone()):
        text.notice(sentence, mark)
    st.html(markup.part("verdict", run.result, states.sign_off_marks(run.summary)))
    next_steps.questions(run)
    if before := st.query_params.get("before"):
        next_steps.effect_of_remedy(run, before)
    st.html(markup.part("checks", checks(run.result)))
    follow_up.show(run)
    next_steps.trial_actions(run.summary)
    matching.waiting(run)

tabs.show(
    run,
    {
        **({tabs.MATCHING: lambda: matching.show(run)} if run.result.matching else {}),
        tabs.FINDINGS: lambda: findings.show(run),
        tabs.DIFFERENCES: lambda: differences.show(run),
        "Totals and columns": lambda: totals.show(run.result),
        "Scope": lambda: scope.show(run),
        tabs.SIGN_OFF: lambda: sign_off.show(run, seen),
        "Share": lambda: sharing.show(run, seen),
    },
)
