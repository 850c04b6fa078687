"""What each boundary's run holds of one key."""

import streamlit as st

from pages._trace.chain import MARKS
from pages._ui import showing_errors, tables, text
from recon_core import workflow
from recon_core.agreement import SIDES
from recon_core.report import wording
from recon_core.report.marks import BAD, CAUSES, NEUTRAL, UNSURE, Mark
from recon_core.result import Difference, Result
from recon_core.workflow import traces
from recon_core.workflow.traces import Seen, Sighting, State, Trace

_MARKS = {
    Seen.DIFFERS: Mark("Differs", "≠", BAD),
    Seen.NO_DIFFERENCE: Mark("No difference held", "○", NEUTRAL),
    Seen.UNKNOWN: Mark("Cannot tell", "?", UNSURE),
}
_MOST_COPIES = 5


def form(me: workflow.User, trace: Trace) -> None:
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
            sightings = traces.follow(me, trace.id, values, str(trace.period))
            first = next((each for each in sightings if each.seen == Seen.DIFFERS), None)
            if first:
                text.notice(f"The first run to hold a difference for it is {first.boundary.name}.", _MARKS[first.seen])
            else:
                text.notice(
                    "No run shows a difference for it. That does not show that it arrived.", _MARKS[Seen.UNKNOWN]
                )
            for sighting in sightings:
                _sighting(sighting)


def _sighting(it: Sighting) -> None:
    boundary = it.boundary
    doubtful = boundary.state not in (State.CLEARED, State.BREAKS)
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            text.badges(_MARKS[it.seen], *[MARKS[boundary.state]] * doubtful)
            text.prose(" · ".join([boundary.name, *(f"`{name}` is `{value}`" for name, value in it.key.items())]))
        text.prose(it.text)
        if boundary.result:
            for difference in it.differences:
                _difference(boundary.result, difference)


def _difference(result: Result, difference: Difference) -> None:
    finding = next(each for each in result.findings if each.id == difference.finding)
    text.prose(f"`{wording.key_text(difference.key)}`: {CAUSES[difference.cause]} · {finding.text}", quiet=True)
    held = [(result.scope.label(side), row) for side in SIDES for row in difference.rows_of(side)[:_MOST_COPIES]]
    columns = difference.columns or list(dict.fromkeys(name for _, row in held for name in row))
    rows = [[label, *("NULL" if (v := row.get(name, "")) is None else v for name in columns)] for label, row in held]
    tables.table(tables.Table(["Side", *columns], rows, labels=len(columns) + 1))
