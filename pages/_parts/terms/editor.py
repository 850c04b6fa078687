"""The draft that a browser tab has open: loading it, keeping it, and what was found in its sides."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import streamlit as st

from pages._parts.terms import keys, labels
from pages._ui.memory import Memory
from recon_core import workflow
from recon_core.agreement import SIDES, SideName
from recon_core.errors import AgreementError
from recon_core.result import KeyReport, Survey
from recon_core.workflow.agreements.periods import Focus
from recon_core.workflow.agreements.setup.form import DraftForm

T = TypeVar("T")
# The terms that can change what is found. Any other can be edited without reading the sides again.
_OF_A_PLACE = ("file", "read", "connection", "table", "query")
_OF_A_SIDE = (*_OF_A_PLACE, "population", "timezone")
_OF_ANY_LOOK = ("target", "type", "role", "sensitive", "source_sql", "target_sql")
_OF_A_SURVEY = (*_OF_ANY_LOOK, "total")
_OF_A_KEY = (*_OF_ANY_LOOK, "trim", "ignore_case", "map", "round", "truncate")


@dataclass
class Editor:
    stored: workflow.Draft | None = None  # None until a side is chosen
    draft: DraftForm = field(default_factory=DraftForm)
    overtaken: bool = False  # it was changed elsewhere since the page was last drawn
    focus: Focus | None = None  # the rows of a database that are looked at
    may_scan: bool = False  # the steward has just asked for a large table to be searched for keys
    _memory: Memory = field(default_factory=Memory)

    @property
    def kept(self) -> workflow.Draft:
        if self.stored is None:
            raise AgreementError("Choose both sides first.")
        return self.stored

    def save(self, me: workflow.User, files: Mapping[SideName, str | None] | None = None) -> None:
        if self.stored is None and files:
            self.stored = workflow.new_draft(me)
            st.query_params["draft"] = self.stored.id
        terms, form = self.draft.terms, self.draft.form
        if self.stored and (files or (terms, form) != (self.stored.terms, self.stored.form)):
            stored = self.stored
            self.stored = workflow.save_draft(me, stored.id, stored.revision, terms=terms, files=files, form=form)

    def survey(self, me: workflow.User, *, bare: bool = False) -> Survey:
        """`bare` leaves out all terms but how the sides are read, for when the others do not fit them."""
        terms, focus = (self._terms(_OF_A_PLACE), None) if bare else (self._terms(_OF_A_SIDE, _OF_A_SURVEY), self.focus)
        return self.remembered(
            "Reading both sides",
            self._about(terms, focus),
            lambda: workflow.survey(me, self.kept.id, self._labelled(terms), focus),
        )

    def key_report(self, me: workflow.User, *, scan: bool) -> KeyReport | None:
        """Without `scan`, only what was already found."""
        patterns = list(self.draft.patterns) or None

        def find(step: str, terms: dict[str, Any]) -> KeyReport | None:
            about = [self._about(terms, self.focus), patterns]
            if not scan and not self._memory.knows(step, about):
                return None
            return self.remembered(
                step, about, lambda: workflow.find_keys(me, self.kept.id, self._labelled(terms), patterns, self.focus)
            )

        terms, key = self._terms(_OF_A_SIDE, _OF_A_KEY), self.draft.get(("key",))
        report = find("Looking for a key", terms)
        if report and key and not keys.in_use(self.draft, report):
            return find("Checking the key", terms | {"key": key})
        return report

    def remembered(self, step: str, about: object, look: Callable[[], T]) -> T:
        """As `Memory.recall`, with a complaint about the terms put in the form's words."""
        try:
            return self._memory.recall(step, about, look)
        except AgreementError as problem:
            raise AgreementError(labels.reworded(self.draft, str(problem))) from None

    def forget(self) -> None:
        self._memory.forget()

    def allow_scan(self) -> None:
        self.may_scan = True

    def _terms(self, of_a_side: tuple[str, ...], of_a_column: tuple[str, ...] = ()) -> dict[str, Any]:
        terms: dict[str, Any] = {side: _only(self.draft.get((side,), {}), of_a_side) for side in SIDES}
        if of_a_column:
            terms |= _only(self.draft.terms, ("timezone", "parameters", "compare", "updated_at"))
            listing = self.draft.get(("compare",)) == "listed" or self.draft.get(("updated_at",))
            columns = {name: _only(own, of_a_column) for name, own in self.draft.get(("columns",), {}).items()}
            if columns := {name: own for name, own in columns.items() if own or listing}:
                terms["columns"] = columns
        return terms

    def _about(self, terms: dict[str, Any], focus: Focus | None) -> object:
        return [{side: (file.sha256, file.name) for side, file in self.kept.files.items()}, terms, focus]

    def _labelled(self, terms: dict[str, Any]) -> dict[str, Any]:
        return terms | {side: terms[side] | {"label": self.draft.label(side)} for side in SIDES}


def open_editor(me: workflow.User) -> Editor:
    """The editor of the draft that the address names, with the last change saved. With none named, an empty one."""
    if reconciliation_id := st.query_params.get("edit"):
        st.query_params.from_dict({"draft": workflow.edit(me, reconciliation_id).id})
    draft_id = st.query_params.get("draft")
    stored = workflow.draft(me, draft_id) if draft_id else None
    editor: Editor | None = st.session_state.get("editor")
    if editor is None or (editor.stored and editor.stored.id) != draft_id:
        editor = st.session_state["editor"] = Editor()
    editor.overtaken = bool(stored and editor.stored and editor.stored.revision != stored.revision)
    if stored and (editor.overtaken or editor.stored is None):
        editor.draft = DraftForm.restored(stored.terms, stored.form)
    editor.stored = stored
    editor.save(me)
    return editor


def _only(terms: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: terms[name] for name in names if name in terms}
