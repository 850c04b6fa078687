"""What a browser tab has found out, so that a redraw does not ask a database or read a file again."""

import json
from collections.abc import Callable
from typing import TypeVar, cast

import streamlit as st

from recon_core.errors import AgreementError, SourceError

T = TypeVar("T")
_MOST = 24


class Memory:
    def __init__(self) -> None:
        self._answers: dict[str, object] = {}  # the one used last comes last

    def recall(self, step: str, about: object, look: Callable[[], T]) -> T:
        """What `look` finds or raises. It is called once for each step and `about`, however often the page is drawn."""
        question = _question(step, about)
        if question not in self._answers:
            with st.spinner(f"{step}…", show_time=True):
                try:
                    self._answers[question] = look()
                except (AgreementError, SourceError) as problem:
                    self._answers[question] = problem
        answer = self._answers[question] = self._answers.pop(question)
        for old in list(self._answers)[:-_MOST]:
            del self._answers[old]
        if isinstance(answer, Exception):
            raise answer.with_traceback(None)
        return cast(T, answer)

    def knows(self, step: str, about: object) -> bool:
        return _question(step, about) in self._answers

    def forget(self) -> None:
        """A database may have changed, or come back, since it was read."""
        self._answers.clear()


def memory(topic: str) -> Memory:
    return cast(Memory, st.session_state.setdefault(f"memory.{topic}", Memory()))


def _question(step: str, about: object) -> str:
    return json.dumps([step, about], sort_keys=True, default=repr)
