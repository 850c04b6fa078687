"""The draft that a browser tab has open: loads it, saves it, and caches what was read from its sides."""

import threading
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial

import streamlit as st

from pages._ui.cache import new_cache
from recon_core import workflow
from recon_core.agreement import SIDES, InputName, SideName
from recon_core.errors import AgreementError
from recon_core.workflow import AnswerCache, DraftForm, SetupReport, Surveyor, propose_terms


@dataclass
class Editor:
    """A draft as it is stored, and its form as it is being edited."""

    stored: workflow.Draft | None = None  # None until a side is chosen
    draft: DraftForm = field(default_factory=DraftForm)
    changed_elsewhere: bool = False  # since the page was last drawn
    may_scan: bool = False  # the steward has just asked for a large table to be searched for keys
    cache: AnswerCache = field(default_factory=new_cache)
    seen_files: set[str] = field(default_factory=set)  # the ids of those that the sides' uploaders have held
    # Streamlit starts a rerun while the run before it may still be saving.
    lock: threading.RLock = field(default_factory=threading.RLock)
    _offered: tuple[object, workflow.RunRequest] | None = None

    @property
    def kept(self) -> workflow.Draft:
        """The stored draft, which exists once a side is chosen."""
        if self.stored is None:
            raise AgreementError("Choose both sides first.")
        return self.stored

    def save(self, me: workflow.User, files: Mapping[InputName, str | None] | None = None) -> None:
        """Store the form if it has changed, and `files` (upload ids). Choosing the first side creates the draft."""
        with self.lock:
            named = st.query_params.get("draft")  # which also stops a run that a newer one has replaced
            if self.stored is None and files:
                self.stored = workflow.new_draft(me)
            terms, form, stored = self.draft.terms, self.draft.extras, self.stored
            if stored and not named:
                st.query_params["draft"] = stored.id
            if stored and (files or (terms, form) != (stored.terms, stored.form)):
                self.stored = workflow.save_draft(me, stored.id, stored.revision, terms=terms, files=files, form=form)

    def offer_trial(self, run: workflow.RunRequest) -> None:
        """Note that nothing keeps the form, as it now stands, from being tried."""
        self._offered = deepcopy(self._state), run

    def take_offered_trial(self) -> workflow.RunRequest | None:
        """The trial that was offered when the page was last drawn, unless anything has changed since."""
        offered, self._offered = self._offered, None
        return offered[1] if offered and offered[0] == self._state else None

    def has_a_free_name(self, me: workflow.User) -> bool:
        """If not, `propose_terms` replaces a name that it proposed."""
        return not workflow.name_is_taken(me, self.kept.id, self.kept.name)

    @property
    def _state(self) -> object:
        return self.stored and self.stored.revision, self.draft.terms, self.draft.extras

    def location(self, side: SideName) -> str | None:
        """The name of a side's file or table, once it has one."""
        return self.draft.location(side, self._file_names())

    def propose_terms(self, me: workflow.User) -> SetupReport:
        """Read both sides, and fill in the terms that are unset."""
        stored, parent = self.kept, self.kept.reconciliation_id
        surveyor = Surveyor(
            partial(workflow.survey, me, stored.id),
            partial(workflow.find_keys, me, stored.id),
            file_names=self._file_names(),
            file_checksums={side: file.sha256 for side, file in stored.files.items()},
            recorded_layout=lambda: workflow.reconciliation(me, parent).current.layout if parent else None,
            cache=self.cache,
            run_pass_finder=partial(workflow.propose_passes, me, stored.id),
            run_passes=partial(workflow.try_passes, me, stored.id),
        )
        scan, self.may_scan = self.may_scan, False
        return propose_terms(self.draft, surveyor, scan=scan, is_taken=partial(workflow.name_is_taken, me, stored.id))

    def suggest_passes(self, me: workflow.User, setup: SetupReport) -> None:
        """Put passes in the key's place, if the data has some that do better."""
        found = workflow.propose_passes(me, self.kept.id, self.draft.terms | {"key": []}, setup.focus)
        if found is None:
            raise AgreementError("No passes were found in the data. Add one, and say what two partners share.")
        self.draft.amend(found.changes)

    def allow_scan(self) -> None:
        self.may_scan = True

    def _file_names(self) -> dict[SideName, str]:
        files = self.stored.files if self.stored else {}
        return {side: files[side].name for side in SIDES if side in files}


def open_editor(me: workflow.User) -> Editor:
    """The editor of the draft that the address names, with the last change saved. With none named, an empty one."""
    if reconciliation_id := st.query_params.get("edit"):
        st.query_params.from_dict({"draft": workflow.edit(me, reconciliation_id).id})
    editor: Editor = st.session_state.setdefault("editor", Editor())
    with editor.lock:
        # A file that arrives just after the first is sent with the address as it was before that one made the draft.
        files = {each.file_id for side in SIDES for each in st.session_state.get(f"upload_{side}") or ()}
        has_arrived, editor.seen_files = bool(files - editor.seen_files), files | editor.seen_files
        draft_id = st.query_params.get("draft") or (editor.stored.id if editor.stored and has_arrived else None)
        stored = workflow.draft(me, draft_id) if draft_id else None
        if (editor.stored and editor.stored.id) != draft_id:
            editor = st.session_state["editor"] = Editor()
        editor.changed_elsewhere = bool(stored and editor.stored and editor.stored.revision != stored.revision)
        if stored and (editor.changed_elsewhere or editor.stored is None):
            editor.draft = DraftForm.restored(stored.terms, stored.form)
        editor.stored = stored
        editor.save(me)
    return editor
