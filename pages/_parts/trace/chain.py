"""Draws a trace: its verdict, its chain of reconciliations, and the form that follows one key along it."""

import streamlit as st

from pages._ui import showing_errors, text, theme
from pages._ui.choosing import ItemChooser
from pages._ui.differences import difference_table
from recon_core import workflow
from recon_core.report.marks import BAD, GOOD, NEUTRAL, UNSURE, VERDICTS, Mark
from recon_core.result import Verdict
from recon_core.web import states
from recon_core.workflow import traces
from recon_core.workflow.traces import KeyAtBoundary, KeyStatus, State, Trace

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
_KEY_MARKS = {
    KeyStatus.DIFFERS: Mark("Differs", "≠", BAD),
    KeyStatus.NO_DIFFERENCE: Mark("No difference held", "○", NEUTRAL),
    KeyStatus.UNKNOWN: Mark("Cannot tell", "?", UNSURE),
}


def show(trace: Trace, chooser: ItemChooser) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        text.title(trace.name, "Each boundary is one reconciliation. The data flows from top to bottom.")
        if len(periods := list(map(str, trace.periods))) > 1:
            period = st.selectbox("Period", periods, periods.index(str(trace.period)), width=330)
            if period != str(trace.period):
                st.query_params.from_dict({"trace": trace.id, "period": period})
                st.rerun()
        chooser.offer_others(trace.id)
    theme.draw("chain.html", trace=trace, MARKS=MARKS)


def follow_key(me: workflow.User, trace: Trace) -> None:
    text.heading("Follow one key")
    if not trace.key_parts:
        text.plain("A key can be followed once a boundary with a key has run.", quiet=True)
        return
    with st.form(f"follow_{trace.id}", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        values = [
            st.text_input(f"{text.code(part.name)} in {text.escaped(part.label)}", key=f"part_{at}", width=280)
            for at, part in enumerate(trace.key_parts)
        ]
        asked = st.form_submit_button("Follow it", type="primary")
    if asked:
        with showing_errors():
            found = traces.follow(me, trace.id, values, str(trace.period))
            first = next((each for each in found if each.seen == KeyStatus.DIFFERS), None)
            if first:
                text.notice(f"The first difference for it is from {first.boundary.name}.", _KEY_MARKS[first.seen])
            else:
                text.notice(
                    "No run shows a difference for it. That does not show that it arrived.",
                    _KEY_MARKS[KeyStatus.UNKNOWN],
                )
            for each in found:
                _key_at_boundary(each)


def _key_at_boundary(it: KeyAtBoundary) -> None:
    boundary = it.boundary
    doubts = [] if boundary.state in (State.CLEARED, State.BREAKS) else [MARKS[boundary.state]]
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            text.badges(_KEY_MARKS[it.seen], *doubts)
            text.prose(" · ".join([boundary.name, *(f"`{name}` is `{value}`" for name, value in it.key.items())]))
        text.prose(it.text)
        if boundary.result and it.differences:
            difference_table(boundary.result.scope, it.differences)
            own = {difference.finding for difference in it.differences}
            for finding in boundary.result.findings:
                if finding.id in own:
                    text.prose(finding.text, quiet=True)
