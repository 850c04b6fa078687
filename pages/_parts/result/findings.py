"""Why the sides differ: the list of findings, the chosen one with its rows, and the causes and bridges."""

from dataclasses import dataclass, replace
from functools import partial
from html import escape

import streamlit as st

from pages._parts.result import attachments, next_steps, review, rows, tabs
from pages._ui import address, charts, follow_up, tables, text, theme
from pages._ui.differences import STATES
from pages._ui.session import current_user
from recon_core import workflow
from recon_core.report import markup, wording
from recon_core.report.marks import Mark
from recon_core.report.tables import bridges, ranked_causes
from recon_core.report.wording import difference_noun
from recon_core.result import Filter, Finding, Verdict
from recon_core.result.values import ReviewState
from recon_core.text import counted, grouped
from recon_core.web import states
from recon_core.workflow import About, Run, Singly

_PAGE = 50
_BRIDGES_AT_ONCE = 2


@dataclass(frozen=True)
class _Line:
    finding: Finding
    link: str
    amount: str
    state: Mark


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
    named = address.one_of("finding", (each.id for each in result.findings))
    chosen = next((each for each in result.findings if each.id == named), result.findings[0])
    with st.container():
        if "finding" in st.query_params and not named:
            text.notice("This run does not have the finding that the address names. Its first is shown.", states.NOTICE)
    left, right = st.columns([3, 7], gap="medium")
    with left:
        _list(run, chosen)
    with right:
        with st.container(border=True, key=f"finding-{chosen.id}"):
            _finding(run, chosen)
        if result.has_rows:
            rows.show(run, Filter(finding=chosen.id), chosen.differences, of_one_finding=True)
        if run.cannot_review:
            text.prose(run.cannot_review, quiet=True)
    left, right = st.columns([2, 3], gap="medium")
    with left, st.container(border=True):
        text.heading("Differences by cause")
        charts.causes(ranked_causes(result), "causes", tabs.show_rows_of if result.has_rows else None)
        if overlap := wording.overlap(result):
            text.plain(overlap, quiet=True)
    with right:
        _bridge(run)


def _list(run: Run, chosen: Finding) -> None:
    findings, listing = run.result.findings, st.container()
    start = address.offset(len(findings), _PAGE, "findings", first=findings.index(chosen) // _PAGE + 1)
    anew = dict.fromkeys((*tabs.OF_ONE_LIST, "tab", "findings"))
    lines = [
        _Line(each, address.link(**anew, finding=each.id), _amount(each), _state(run, each))
        for each in findings[start : start + _PAGE]
    ]
    with listing:
        theme.draw("findings.html", noun=difference_noun(run.result), lines=lines, chosen=chosen.id)


def _amount(finding: Finding) -> str:
    """The first total that a finding moves, and by how much. Its detail has the rest."""
    if not finding.amounts:
        return ""
    first = finding.amounts[0]
    words = f"{grouped(first.net, signed=True)} {first.group or first.column}"
    return f"{words} and more" if finding.amounts[1:] else words


def _state(run: Run, finding: Finding) -> Mark:
    note, own = run.review.findings.get(finding.id), run.review.singly.get(finding.id, Singly())
    if not run.review.is_settled(finding):
        mark = STATES[ReviewState.UNSETTLED]
        return replace(mark, name=f"{finding.differences - own.total:,} unsettled") if own.total else mark
    assigned = own.assigned or (note and note.assignee and own.accepted < finding.differences)
    return STATES[ReviewState.ASSIGNED if assigned else ReviewState.ACCEPTED]


def _finding(run: Run, finding: Finding) -> None:
    st.html(f'<div data-finding="{escape(finding.id)}">{markup.part("finding", finding)}</div>')
    if changes := run.follow_up.changes:
        text.plain(follow_up.of_finding(changes, finding.id, text.zone()), quiet=True)
    # In one container, since an open form below would close if a first note moved it down the page.
    with st.container(key="entries"):
        review.notes(run, [n for n in run.review.notes if n.about == About.FINDING and n.subject == finding.id])
        review.finding_replies(run, finding.id)
        if singly := states.singly_text(run.review, finding):
            text.plain(f"{singly}, row by row.")
        attachments.show(run, finding.id)
    with st.container(horizontal=True, gap="xsmall"):
        if not run.cannot_review:
            review.finding_actions(run, finding, workflow.audience(current_user(), run.summary.reconciliation_id))
        if run.result.has_rows:
            only = tabs.rows_with({"in": finding.id})
            st.button("Filter its rows", f"rows-{finding.id}", on_click=address.go, kwargs=only)
        next_steps.offer_remedy(run, finding)
        attachments.add(run, finding.id)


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
            show_rows = partial(tabs.show_rows_of, total=bridge.column, group=bridge.group)
            charts.waterfall(bridge, f"bridge-{at}", show_rows if run.result.has_rows else None)
            tables.table(bridge.table(), "rc-bridge")
        text.plain(wording.bridge_note(run.result), quiet=True)
