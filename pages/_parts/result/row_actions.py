"""What can be done with single differences: with all that are ticked, or with the one that is open."""

from collections.abc import Callable, Iterable, Sequence

import streamlit as st

from pages._parts.result import review
from pages._parts.result.forms import RunForm
from pages._ui import address, choosing, text
from pages._ui.session import current_user
from recon_core import workflow
from recon_core.result import Difference
from recon_core.text import counted
from recon_core.workflow import About, Run, User


def repliable(run: Run, numbers: Iterable[int]) -> list[str]:
    """Of these differences, the assigned ones to which the reader may reply, as a reply names them."""
    return [each for each in map(workflow.difference_subject, numbers) if each in run.may_reply]


def for_ticked(run: Run, numbers: Sequence[int], *, out_of_sight: int) -> None:
    # As high with no tick as with some, so that the rows below stay under the pointer.
    with st.container(horizontal=True, vertical_alignment="center", key="ticked", gap="xsmall"):
        if not numbers:
            text.plain(
                "Click a row to open it, or a heading to sort. Tick rows to deal with them together.", quiet=True
            )
            return
        elsewhere = f", {out_of_sight:,} on other pages" if out_of_sight else ""
        text.plain(f"{counted(len(numbers), 'row')} ticked{elsewhere}")
        _buttons(run, numbers, "ticked", "rows", lambda: address.go(ticked=None))
        st.button("Untick", type="tertiary", on_click=address.go, kwargs={"ticked": None})


def for_one(run: Run, difference: Difference) -> None:
    with st.container(horizontal=True):
        _buttons(run, [difference.id], f"row-{difference.id}", "row", lambda: None)


def _buttons(run: Run, numbers: Sequence[int], place: str, noun: str, done: Callable[[], None]) -> None:
    me, rows = current_user(), counted(len(numbers), "row")
    own = sum(note.about == About.DIFFERENCE and note.by.email == me.email for note in run.review.notes)
    own += sum(reply.by.email == me.email for reply in run.replies)

    def form(purpose: str) -> RunForm:
        return RunForm(run, f"{purpose}-{run.id}-{place}-{own}", then=done)

    if not run.cannot_review:
        if any(each not in run.review.differences or run.review.differences[each].assignee for each in numbers):
            _accept(form("accept"), numbers, f"Accept {noun}", f"Accept {rows}")
        _assign(form("assign"), numbers, f"Assign {noun}", f"Assign {rows}")
        with st.popover("Give another cause", key=form("cause").name):
            review.change_cause(form("cause"), None, f"Change the cause of {rows}", difference=numbers)
        if settled := [each for each in numbers if each in run.review.differences]:
            reopening = form("reopen")
            reopen = (lambda me: workflow.reopen_differences(me, run.id, settled),)
            st.button(f"Reopen {counted(len(settled), 'row')}", reopening.name, on_click=reopening.send, args=reopen)
            reopening.show_refusal()
    subjects = repliable(run, numbers)
    if subjects and (run.cannot_review or any(reply.finding in subjects for reply in run.replies)):
        review.reply_buttons(form, subjects, counted(len(subjects), "row"))


def _accept(form: RunForm, numbers: Sequence[int], label: str, sending: str) -> None:
    with st.popover(label, key=form.name), st.form(form.key("form"), border=False, width=380):
        st.text_input("Reason for accepting", key=form.key("words"))
        text.plain(
            "This covers all that differs in a row. Later runs keep it while the values stay.",
            quiet=True,
        )
        form.submit(
            sending, lambda me: workflow.accept_differences(me, form.run.id, numbers, form["words"]), type="primary"
        )
        form.show_refusal()


def _assign(form: RunForm, numbers: Sequence[int], label: str, sending: str) -> None:
    def assign(me: User) -> None:
        if not form["to"]:
            raise workflow.Refused("Nobody is chosen. Choose who looks into them.")
        workflow.assign_differences(me, form.run.id, numbers, form["to"], form["words"])

    people = workflow.audience(current_user(), form.run.summary.reconciliation_id)
    with st.popover(label, key=form.name), st.form(form.key("form"), border=False, width=380):
        choosing.person("Assign to", people, required=True, key=form.key("to"))
        st.text_input("Note for them (optional)", key=form.key("words"))
        form.submit(sending, assign, type="primary")
        form.show_refusal()
