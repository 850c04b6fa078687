"""Trying the change of terms that a finding offers, and what that change takes out of sight."""

import streamlit as st

from pages._ui import showing_errors, states, text
from pages._web import current_user
from recon_core import workflow
from recon_core.engine.swapped import SWAPPED
from recon_core.report.terms_effect import effect_of_change, same_inputs
from recon_core.result import Finding, Verdict
from recon_core.workflow import Run


def offer(run: Run, finding: Finding) -> None:
    me = current_user()
    if finding.remedy is None or not me.is_steward:
        return
    explained = (
        "Makes a draft version with this change and tries it on the same data. It needs approval like any other."
    )
    if st.button(text.escaped(f"Try: {finding.remedy.label}"), key=f"remedy-{finding.id}", help=explained, wrap=True):
        with showing_errors():
            trial = workflow.try_remedy(me, run.id, finding.id)
            st.switch_page("result.py", query_params={"run": trial.id, "before": run.id})


def questions(run: Run) -> None:
    """The answers to what could not be checked, each one click away."""
    me = current_user()
    if not (me.is_steward and run.result.has_rows):
        return
    passed = run.result.verdict == Verdict.RECONCILED
    doubts = [each for each in run.result.not_checked if each.blocking or (each.remedies and not passed)]
    if any(each.id == SWAPPED for each in doubts):
        offer_swap(run.id)
        return
    for doubt in (each for each in doubts if each.remedies):
        with st.container(border=True):
            if len(doubts) > 1 or not doubt.blocking:
                text.prose(doubt.text)
            with st.container(horizontal=True):
                labels = (text.escaped(each.label) for each in doubt.remedies)
                clicks = [st.button(each, key=f"answer-{doubt.id}-{at}", wrap=True) for at, each in enumerate(labels)]
            text.plain("An answer becomes a new version of the terms, and is tried on the same data.", quiet=True)
            if any(clicks):
                with showing_errors():
                    trial = workflow.try_remedy(me, run.id, doubt.id, clicks.index(True))
                    st.switch_page("result.py", query_params={"run": trial.id})


def offer_swap(run_id: str) -> None:
    with st.container(horizontal=True):
        swapped = st.button("Swap the files and run again", key="swap", type="primary", icon=":material/swap_horiz:")
        confirmed = st.button("They are the right way round", key="confirm_sides")
    if swapped or confirmed:
        with showing_errors():
            again = workflow.run_again(current_user(), run_id, swapped=swapped)
            st.switch_page("result.py", query_params={"run": again.id})


def effect(run: Run, before_id: str) -> None:
    with st.container(border=True), showing_errors():
        me = current_user()
        before = workflow.run(me, before_id)
        if not same_inputs(before.result, run.result):
            text.notice(
                "The earlier run read other data, so the effect of the change cannot be told from it.", states.NOTICE
            )
            return
        text.heading(f"What version {run.summary.version} takes out of sight")
        text.bullets(effect_of_change(before.result, run.result))
        if st.button("Back to the earlier result"):
            st.switch_page("result.py", query_params={"run": before.id})
