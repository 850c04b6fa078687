"""The replies to an assigned finding, and the forms for those who cannot use the review."""

import streamlit as st

from pages._result.forms import Form
from pages._ui import choosing, text, theme
from pages._web import current_user
from recon_core import workflow
from recon_core.workflow import Run, User


def show(run: Run, finding: str) -> None:
    if own := [each for each in run.replies if each.finding == finding]:
        theme.draw("replies.html", replies=own)
    if finding not in run.may_reply:
        return
    holder = run.may_reply[finding]
    # An open review has its own buttons, but none of them closes a finding that an answer has handed back.
    if run.cannot_review or own:
        with st.container(horizontal=True):
            _answer(Form.about(run, "answer", finding), finding)
            if holder:
                _close(Form.about(run, "close", finding), finding)
            if run.cannot_review:
                _reassign(Form.about(run, "reassign", finding), finding)


def _answer(form: Form, finding: str) -> None:
    with st.popover("Answer", key=form.name), st.form(form.key("form"), border=False, width=380):
        st.text_input("Your answer", key=form.key("words"))
        text.plain("If someone gave you this finding, it goes back to them.", quiet=True)
        form.submit(
            "Send the answer",
            lambda me: workflow.answer_finding(me, form.run.id, finding, form["words"]),
            type="primary",
        )
        form.show_refusal()


def _close(form: Form, finding: str) -> None:
    with st.popover("Close", key=form.name), st.form(form.key("form"), border=False, width=380):
        st.text_input("Why can it be closed?", key=form.key("words"))
        text.plain("It then waits for nobody. The result and its signatures stay as they are.", quiet=True)
        form.submit(
            "Close the finding",
            lambda me: workflow.close_finding(me, form.run.id, finding, form["words"]),
            type="primary",
        )
        form.show_refusal()


def _reassign(form: Form, finding: str) -> None:
    def reassign(me: User) -> None:
        if form["to"]:
            workflow.reassign_finding(me, form.run.id, finding, form["to"], form["words"])

    people = workflow.audience(current_user(), form.run.summary.reconciliation_id)
    with st.popover("Reassign", key=form.name), st.form(form.key("form"), border=False, width=380):
        choosing.person("Who takes it over?", people, required=True, key=form.key("to"))
        st.text_input("Note (optional)", key=form.key("words"))
        form.submit("Reassign the finding", reassign, type="primary")
        form.show_refusal()
