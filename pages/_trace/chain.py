"""The answer, and the chain from its first source to its last target."""

from pathlib import Path

import streamlit as st

from pages._ui import states, text
from recon_core import workflow
from recon_core.report import markup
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


def top(me: workflow.User, trace: Trace, names: dict[str, str]) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        text.title(trace.name, "Each boundary is one reconciliation. The data flows from top to bottom.")
        if len(names) > 1:
            other = st.selectbox("Trace", names, list(names).index(trace.id), names.__getitem__, width=240)
            if other != trace.id:
                st.query_params.from_dict({"trace": other})
                st.rerun()
        if len(periods := list(map(str, trace.periods))) > 1:
            period = st.selectbox("Period", periods, periods.index(str(trace.period)), width=330)
            if period != str(trace.period):
                st.query_params.from_dict({"trace": trace.id, "period": period})
                st.rerun()
        if me.is_steward:
            st.page_link("trace.py", label="New trace", icon=":material/add:", query_params={"new": "1"})


def draw(trace: Trace) -> None:
    template = markup.environment(Path(__file__).parent / "templates").get_template("chain.html")
    st.html(template.render(trace=trace, MARKS=MARKS, NOTICE=states.NOTICE, zone=text.zone()))
