"""Choosing where a side comes from: a file, or a database."""

from collections.abc import Sequence

import streamlit as st

from pages._parts.terms import browser
from pages._parts.terms.editor import Editor
from pages._ui import acting, showing_errors, text
from recon_core import workflow
from recon_core.agreement import SideName, other
from recon_core.report import marks
from recon_core.workflow import connections

FORMATS = "CSV, TSV, Excel, Parquet or JSON Lines. Text can be gzipped or zipped."
_A_FILE = ""


def choose(me: workflow.User, editor: Editor, side: SideName, usable: Sequence[connections.UsableConnection]) -> None:
    if name := editor.location(side):
        _chosen(me, editor, side, name)
        return
    words = {_A_FILE: "A file"} | {each.name: f"{text.escaped(each.name)} :gray[{each.engine}]" for each in usable}
    origin = _A_FILE
    if usable:
        label, key = f"Where the {side} is", f"origin_{side}"
        origin = st.radio(label, words, 0, words.__getitem__, key, horizontal=True, label_visibility="collapsed")
    with showing_errors():
        if origin != _A_FILE:
            if place := browser.choose(me, editor, side, origin):
                editor.draft.amend({side: {"file": None, "read": None, "connection": origin, **place}})
                editor.save(me, {side: None})
                st.rerun()
        elif file := st.file_uploader(FORMATS, key=f"upload_{side}"):
            with st.spinner("Keeping the file…"):
                editor.save(me, {side: workflow.upload(me, file.name, file).id})
            st.rerun()
        elif not usable and me.is_admin:
            st.page_link("connections.py", label="Or connect a database", query_params={"add": "1"})
        elif not usable:
            text.plain("For a table in a database, ask an admin to grant you a connection.", quiet=True)


def offer_swap(me: workflow.User, editor: Editor, why: str | None) -> None:
    if why:
        text.notice(why, marks.PARTLY)
    if st.button("Swap the files", key="swap", type="primary", icon=":material/swap_horiz:"):
        with acting():
            editor.save(me, {other(side): file.id for side, file in editor.kept.files.items()})


def preview_alone(me: workflow.User, editor: Editor, side: SideName) -> None:
    """The first rows of a side in a database, while the other side is still to be chosen."""
    own = editor.draft.get((side,), {})
    if name := own.get("connection"):
        with showing_errors():
            place = {term: own[term] for term in ("table", "query") if term in own}
            browser.preview(me, editor, name, place)


def _chosen(me: workflow.User, editor: Editor, side: SideName, name: str) -> None:
    connection, query = editor.draft.get((side, "connection")), editor.draft.get((side, "query"))
    with st.container(horizontal=True, vertical_alignment="center"):
        text.prose(("A query" if query else f"`{name}`") + (f" in `{connection}`" if connection else ""))
        if connection:
            st.button("Read again", key=f"reread_{side}", type="tertiary", on_click=editor.cache.clear)
        replaced = st.button(
            "Change" if query else "Replace", key=f"replace_{side}", type="tertiary", icon=":material/swap_horiz:"
        )
    if query:
        st.code(query, language="sql", wrap_lines=True, height=120 if query.count("\n") > 3 else "content")
    if replaced:
        with showing_errors():
            editor.draft.amend({side: dict.fromkeys(("connection", "table", "query"))})
            editor.save(me, {side: None})
            if connection:
                own = f"{side}.{connection}"
                st.session_state.update({f"origin_{side}": connection, f"{own}.writes": bool(query)})
                st.session_state[f"{own}.query"] = query or ""
            st.rerun()
