"""Choosing where a side comes from: a file, or a database."""

from collections.abc import Sequence

import streamlit as st

from pages._parts.terms import browser
from pages._parts.terms.editor import Editor
from pages._ui import acting, showing_errors, text
from recon_core import workflow
from recon_core.agreement import SIDES, SideName, other
from recon_core.report import marks
from recon_core.workflow import connections

FORMATS = "CSV, Excel, Parquet, JSON Lines or a bank statement. Several files make one table."
_A_FILE = ""


def choose(me: workflow.User, editor: Editor, side: SideName, usable: Sequence[connections.UsableConnection]) -> None:
    if name := editor.location(side):
        _chosen(me, editor, side, name)
        return
    with showing_errors():
        chosen = ask(me, editor, side, usable)
        if isinstance(chosen, workflow.Upload):
            editor.save(me, {side: chosen.id})
        elif chosen:
            editor.draft.amend({side: {"file": None, "read": None, **chosen}})
            editor.save(me, {side: None})
        if chosen:
            st.rerun()
    if not usable and me.is_admin:
        st.page_link("connections.py", label="Or connect a database", query_params={"add": "1"})
    elif not usable:
        text.plain("For a table in a database, ask an admin to grant you a connection.", quiet=True)


def ask(
    me: workflow.User, editor: Editor, key: str, usable: Sequence[connections.UsableConnection]
) -> workflow.Upload | dict[str, str] | None:
    """Draw the choice of a table. Returns its upload, or its `connection` with a `table` or `query`, once chosen."""
    words = {_A_FILE: "A file"} | {each.name: f"{text.escaped(each.name)} :gray[{each.engine}]" for each in usable}
    origin = _A_FILE
    if usable:
        label = f"Where the {key.rstrip('0123456789')} is"
        origin = st.radio(
            label, words, 0, words.__getitem__, f"origin_{key}", horizontal=True, label_visibility="collapsed"
        )
    if origin == _A_FILE:
        return ask_for_files(me, f"upload_{key}")
    place = browser.choose(me, editor, key, origin)
    return place and {"connection": origin, **place}


def ask_for_files(me: workflow.User, key: str, label: str = FORMATS) -> workflow.Upload | None:
    """Draw a place to drop one file, or several that make one table. They are kept as they arrive."""
    files = st.file_uploader(label, key=key, accept_multiple_files=True, help=None if label == FORMATS else FORMATS)
    kept: dict[tuple[str, ...], workflow.Upload] = st.session_state.setdefault("uploads", {})
    if files and (ids := tuple(each.file_id for each in files)) not in kept:
        with st.spinner("Keeping the files…" if files[1:] else "Keeping the file…"):
            kept[ids] = workflow.upload_several(me, [(each.name, each) for each in files])
    return kept[ids] if files else None


def offer_swap(me: workflow.User, editor: Editor, why: str | None) -> None:
    if why:
        text.notice(why, marks.PARTLY)
    if st.button("Swap the files", key="swap", type="primary", icon=":material/swap_horiz:"):
        with acting():
            editor.save(me, {other(side): editor.kept.files[side].id for side in SIDES})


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
