"""The answer, and the chain from its first source to its last target."""

import streamlit as st

from pages._ui import states, text, theme
from pages._ui.choosing import OneOfSeveral
from recon_core.report.marks import BAD, GOOD, NEUTRAL, UNSURE, VERDICTS, Mark
from recon_core.result import Verdict
from recon_core.workflow.traces import State, Trace

MARKS = {
    State.CLEARED: Mark("Cleared", "✓", GOOD),
    State.BREAKS: Mark("Breaks", "≠", BAD),
    State.INCOMPLETE: VERDICTS[Verdict.INCOMPLETE],
    State.FAILED: states.FAILED,
    State.TRIAL: Mark("Only a trial", "◐", UNSURE),
    State.OTHER_PERIOD: Mark("Another period", "!", UNSURE),
    State.OLDER_TERMS: Mark("Older terms", "!", UNSURE),
    State.NOT_RUN: Mark("Not run", "○", NEUTRAL),
    State.HIDDEN: Mark("Hidden", "–", NEUTRAL),
}


def show(trace: Trace, listed: OneOfSeveral) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        text.title(trace.name, "Each boundary is one reconciliation. The data flows from top to bottom.")
        if len(periods := list(map(str, trace.periods))) > 1:
            period = st.selectbox("Period", periods, periods.index(str(trace.period)), width=330)
            if period != str(trace.period):
                st.query_params.from_dict({"trace": trace.id, "period": period})
                st.rerun()
        listed.offer_others(trace.id)
    theme.draw("chain.html", trace=trace, MARKS=MARKS)
