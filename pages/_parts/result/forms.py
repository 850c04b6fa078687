"""Forms on a run that others work on too.

A click reruns the page, which reads the run afresh and may no longer draw the form that was sent. So a form acts in
its button's callback, which runs first and knows the run as the reader saw it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import streamlit as st

from pages._ui import showing_errors, text
from pages._ui.session import current_user
from recon_core import workflow
from recon_core.errors import ReconError
from recon_core.workflow import Run, Stale, User

FormAction = Callable[[User], object]


@dataclass(frozen=True)
class RunForm:
    """Names a form's fields, runs its action, and keeps a refusal until the form is drawn again."""

    run: Run
    name: str
    then: Callable[[], None] | None = None  # is called once its action has succeeded

    @classmethod
    def about(cls, run: Run, purpose: str, subject: str | None = None) -> "RunForm":
        """A form about a finding or the whole run, which closes and empties once it is sent.

        To that end its name holds a count of the reader's own entries. Others' entries must not count, or they would
        empty it too.
        """
        me = current_user().email
        own = sum(note.subject == subject and note.by.email == me for note in run.review.notes)
        own += sum(reply.finding == subject and reply.by.email == me for reply in run.replies)
        return cls(run, f"{purpose}-{run.id}-{subject}-{own}")

    def key(self, field: str) -> str:
        return f"{field}-{self.name}"

    def __getitem__(self, field: str) -> Any:
        return st.session_state[self.key(field)]

    def submit(self, label: str, act: FormAction, **options: Any) -> None:
        st.form_submit_button(label, on_click=self.send, args=(act,), **options)

    def show_refusal(self) -> None:
        if refusal := st.session_state.pop(self.key("refusal"), None):
            with showing_errors():
                raise refusal

    def send(self, act: FormAction) -> None:
        try:
            act(current_user())
        except ReconError as refusal:
            if isinstance(refusal, Stale) or self._will_be_drawn_again():
                st.session_state[self.key("refusal")] = refusal
            else:
                words = st.session_state.get(self.key("words"))
                sentence = f"Nothing was saved. {refusal}" + (f" You wrote: {words}" if words else "")
                st.toast(text.escaped(sentence), icon=":material/error:", duration="infinite")
        else:
            if self.then:
                self.then()

    def _will_be_drawn_again(self) -> bool:
        """Whether the form is sure to be drawn again, so that it can show why it was refused."""
        try:
            now = workflow.run(current_user(), self.run.id, rows=False)
        except ReconError:
            return False
        return all(getattr(now, name) == getattr(self.run, name) for name in ("digest", "cannot_review", "may_reply"))
