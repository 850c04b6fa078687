"""Why the sides differ: causes, bridges, and each finding with what can be done about it."""

import streamlit as st

from pages._parts.result import differences, next_steps, review, tabs
from pages._ui import charts, follow_up, tables, text
from pages._ui.session import current_user
from recon_core import workflow
from recon_core.report import markup, wording
from recon_core.report.tables import bridges, ranked_causes
from recon_core.result import Finding, Verdict
from recon_core.text import counted, grouped
from recon_core.workflow import About, Run

_PAGE = 10
_BRIDGES_AT_ONCE = 2
_LONG_FIGURE = 16  # characters: two of these do not fit side by side in the narrow column


def show(run: Run) -> None:
    result = run.result
    if not result.findings:
        if result.verdict == Verdict.RECONCILED:
            text.plain("There are no differences to explain.")
        else:
            text.plain("No difference is listed, yet this run is not reconciled.")
            text.bullets([*result.failing, *(each.in_full for each in result.not_checked if each.blocking)])
        _link_to_sign_off(run)
        with st.container(width=640):
            _bridge(run)
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        text.heading(counted(len(result.findings), "finding"))
        review.accept_the_rest(run)
        _link_to_sign_off(run)
    people = () if run.cannot_review else workflow.audience(current_user(), run.summary.reconciliation_id)
    left, right = st.columns([1, 1] if _has_long_figures(run) else [3, 2], gap="medium")
    with left:
        cards = st.container()
        start = tables.offset(len(result.findings), _PAGE, f"findings-{run.id}")
        with cards:
            for finding in result.findings[start : start + _PAGE]:
                with st.container(border=True, key=f"finding-{finding.id}"):
                    _finding(run, finding, people)
        if run.cannot_review:
            text.prose(run.cannot_review, quiet=True)
    with right:
        with st.container(border=True):
            text.heading("Differences by cause")
            charts.causes(ranked_causes(result), "causes")
            if overlap := wording.overlap(result):
                text.plain(overlap, quiet=True)
        _bridge(run)


def _has_long_figures(run: Run) -> bool:
    steps = (step for bridge in bridges(run.result) for step in bridge.steps)
    return any(len(grouped(step.gross)) > _LONG_FIGURE for step in steps)


def _finding(run: Run, finding: Finding, people: tuple[workflow.Person, ...]) -> None:
    st.html(markup.part("finding", finding))
    if changes := run.follow_up.changes:
        text.plain(follow_up.of_finding(changes, finding.id, text.zone()), quiet=True)
    review.notes(run, [n for n in run.review.notes if n.about == About.FINDING and n.subject == finding.id])
    with st.container(horizontal=True):
        if run.result.has_rows:
            st.button(
                "Show rows", key=f"rows-{finding.id}", on_click=differences.filter_by_finding, args=(run, finding.id)
            )
        if not run.cannot_review:
            review.finding_actions(run, finding, people)
        next_steps.offer_remedy(run, finding)


def _link_to_sign_off(run: Run) -> None:
    # What was not checked is accepted on that tab, so it is the next step then too.
    only_unchecked = run.review.not_checked_to_accept and not (run.review.findings_to_settle or run.cannot_review)
    if run.cannot_sign is None or (only_unchecked and not run.summary.trial):
        st.button("Go to sign-off", type="primary", on_click=tabs.switch_to, args=(run, tabs.SIGN_OFF))


def _bridge(run: Run) -> None:
    moving = [bridge for bridge in bridges(run.result) if bridge.steps]
    if not moving:
        return
    with st.container(border=True):
        text.heading("From one total to the other")
        shown = moving
        if len(moving) > _BRIDGES_AT_ONCE:
            shown = [moving[st.selectbox("Total", range(len(moving)), format_func=lambda at: moving[at].title)]]
        for at, bridge in enumerate(shown):
            text.plain(bridge.title, quiet=True)
            charts.waterfall(bridge, f"bridge-{at}")
            tables.table(bridge.table(), "rc-bridge")
        text.plain(wording.bridge_note(run.result), quiet=True)
