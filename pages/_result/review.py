"""The forms of a review: accepting, assigning, changing a cause, and the notes that they leave."""

from collections.abc import Sequence

import streamlit as st

from pages._ui import acting, choosing, showing_errors, states, text, theme
from pages._web import current_user
from recon_core import workflow
from recon_core.report.marks import CAUSES
from recon_core.result import Cause, Finding
from recon_core.workflow import Note, Person, Run


def notes(run: Run, entries: Sequence[Note], *, with_subjects: bool = False) -> None:
    if entries:
        listed = [(note, states.subject_of(note, run.result) if with_subjects else "") for note in entries]
        theme.draw("notes.html", notes=listed)


def settle(run: Run, finding: Finding, people: Sequence[Person]) -> None:
    """A finding's buttons."""
    # Counting its notes into the keys closes and empties a form once it has been sent.
    key = f"{run.id}-{finding.id}-{sum(note.subject == finding.id for note in run.review.notes)}"
    standing = run.review.findings.get(finding.id)
    if standing and st.button("Reopen", key=f"reopen-{key}"):
        with acting():
            workflow.reopen_finding(current_user(), run.id, finding.id)
    if standing is None or standing.assignee:
        _accept(run, "Accept", [finding.id], key)
        _assign(run, finding, people, key)
    _comment(run, finding, key)
    with st.popover("Change cause", key=f"cause-{key}"):
        change_cause(run, finding.cause, key, finding=finding.id)


def accept_the_rest(run: Run) -> None:
    rest = [finding.id for finding in run.result.findings if finding.id not in run.review.findings]
    if len(rest) > 1 and not run.cannot_review:
        _accept(run, f"Accept all {len(rest):,} unsettled", rest, f"{run.id}-rest-{len(rest)}")


def change_cause(run: Run, now: Cause, key: str, *, finding: str | None = None, difference: int | None = None) -> None:
    with st.form(f"cause-form-{key}", border=False, width=640):
        others = [cause for cause in Cause if cause != now]
        cause = st.selectbox("New cause", others, format_func=lambda each: f"{CAUSES[each]}: {CAUSES[each].meaning}")
        reason = st.text_input("Why is that the cause?")
        text.plain("The computed cause stays on record, and the verdict does not change.", quiet=True)
        if st.form_submit_button("Change the cause", type="primary"):
            with acting():
                workflow.change_cause(current_user(), run.id, cause, reason, finding=finding, difference=difference)


def _accept(run: Run, label: str, findings: list[str], key: str) -> None:
    with st.popover(label, key=f"accept-{key}"), st.form(f"accept-form-{key}", border=False, width=380):
        reason = st.text_input("Why is this acceptable?")
        until = st.date_input("Until (optional)", None, format="YYYY-MM-DD")
        text.plain("Later runs keep the acceptance while the values are the same.", quiet=True)
        if st.form_submit_button("Accept with this reason", type="primary"):
            with acting():
                workflow.accept_finding(current_user(), run.id, findings, reason, until=until)


def _comment(run: Run, finding: Finding, key: str) -> None:
    linked = run.tickets.get(finding.id, "")
    with st.popover("Comment", key=f"comment-{key}"), st.form(f"comment-form-{key}", border=False, width=380):
        comment = st.text_input("Comment")
        ticket = st.text_input("Link to a ticket", linked, placeholder="https://")
        if st.form_submit_button("Add to the finding", type="primary"):
            with showing_errors():
                if ticket != linked:
                    workflow.link_ticket(current_user(), run.id, finding.id, ticket)
                if comment or ticket == linked:
                    workflow.add_note(current_user(), run.id, comment, finding=finding.id)
                st.rerun()


def _assign(run: Run, finding: Finding, people: Sequence[Person], key: str) -> None:
    with st.popover("Assign", key=f"assign-{key}"), st.form(f"assign-form-{key}", border=False, width=380):
        assignee = choosing.person("Who looks into it?", people, required=True)
        note = st.text_input("Note (optional)")
        if st.form_submit_button("Assign the finding", type="primary") and assignee:
            with acting():
                workflow.assign_finding(current_user(), run.id, finding.id, assignee, note)
