"""Where a side comes from: choosing it for a draft, and supplying it for a run."""

import streamlit as st

from pages._terms.editor import Editor
from pages._ui import showing_errors, text
from recon_core import workflow
from recon_core.agreement import SIDES, Agreement, SideName

_FORMS = "CSV, TSV, Excel, Parquet or JSON Lines. Text can be gzipped or zipped."


def place_of(editor: Editor, side: SideName) -> str | None:
    """The name of a side's file or table, once it has one."""
    if connection := editor.draft.get((side, "connection")):
        return str(editor.draft.get((side, "table"), connection))
    file = editor.stored.files.get(side) if editor.stored else None
    return file.name if file else None


def choose(me: workflow.User, editor: Editor, side: SideName) -> None:
    if name := place_of(editor, side):
        with st.container(horizontal=True, vertical_alignment="center"):
            text.prose(f"`{name}`")
            replaced = st.button("Replace", key=f"replace_{side}", type="tertiary", icon=":material/swap_horiz:")
        if replaced:
            with showing_errors():
                for term in ("connection", "table", "query"):
                    editor.draft.set((side, term), None)
                editor.save(me, {side: None})
                st.rerun()
    elif file := st.file_uploader(_FORMS, key=f"upload_{side}"):
        with showing_errors(), st.spinner("Keeping the file…"):
            editor.save(me, {side: workflow.upload(me, file.name, file).id})
            st.rerun()


def ask_for_files(reconciliation: workflow.Reconciliation, agreement: Agreement) -> None:
    for side in SIDES:
        if agreement.side(side).file:
            label = text.escaped(f"File of {agreement.label(side)}")
            given = st.file_uploader(label, key=f"run_{side}", help=_FORMS)
            # Never by default: last month's file against this month's would be a silent mistake.
            if not given and (last := reconciliation.last_files.get(side)):
                st.checkbox(text.escaped(f"Use `{last.name}` again"), key=f"again_{side}")


def supplied_files(me: workflow.User, reconciliation: workflow.Reconciliation) -> dict[SideName, str]:
    """Keep the files that `ask_for_files` was given, and return their ids."""
    ids = {}
    for side in SIDES:
        if file := st.session_state.get(f"run_{side}"):
            ids[side] = workflow.upload(me, file.name, file).id
        elif st.session_state.get(f"again_{side}") and side in reconciliation.last_files:
            ids[side] = reconciliation.last_files[side].id
    return ids
