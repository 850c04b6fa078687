"""Choosing where a side comes from: an upload, a file that arrives, or a database."""

from collections.abc import Sequence
from dataclasses import dataclass

import streamlit as st
from streamlit.typing import UploadedFile

from pages._parts.terms import arriving, browser
from pages._parts.terms.editor import Editor
from pages._ui import acting, showing_errors, text
from recon_core import workflow
from recon_core.agreement import SIDES, SideName, other
from recon_core.report import marks
from recon_core.web import large_uploads
from recon_core.workflow import connections

FORMATS = "CSV, Excel, Parquet, JSON Lines or a bank statement. Several files make one table."
_A_FILE = ""


@dataclass(frozen=True)
class Choice:
    place: dict[str, str]  # its `connection`, with a `table`, a `query` or a `file`. Empty for an upload
    file: workflow.Upload | None = None


def choose(me: workflow.User, editor: Editor, side: SideName, usable: Sequence[connections.UsableConnection]) -> bool:
    """Returns whether the side has just been chosen."""
    if name := editor.location(side):
        _chosen(me, editor, side, name)
        return False
    with showing_errors():
        if chosen := ask(me, editor, side, usable):
            if chosen.place:
                editor.draft.amend({side: {"file": None, **({} if chosen.file else {"read": None}), **chosen.place}})
            editor.save(me, {side: chosen.file.id if chosen.file else None})
            return True
    if not usable and me.is_admin:
        st.page_link(
            "connections.py",
            label="Or connect a database or a folder",
            icon=":material/database:",
            query_params={"add": "1"},
        )
    elif not usable:
        text.plain("For a table in a database, ask an admin to grant you a connection.", quiet=True)
    return False


def ask(me: workflow.User, editor: Editor, key: str, usable: Sequence[connections.UsableConnection]) -> Choice | None:
    """Draw the choice of a table, and return it once it is made."""
    words = {_A_FILE: "A file"} | {each.name: f"{text.escaped(each.name)} :gray[{each.engine}]" for each in usable}
    origin = _A_FILE
    if usable:
        label = f"Where the {key.rstrip('0123456789')} is"
        origin = st.radio(
            label, words, 0, words.__getitem__, f"origin_{key}", horizontal=True, label_visibility="collapsed"
        )
    if origin == _A_FILE:
        upload = ask_for_files(me, f"upload_{key}")
        return Choice({}, upload) if upload else None
    if any(each.holds_files for each in usable if each.name == origin):
        found = arriving.choose(me, editor, key, origin)
        return Choice({"connection": origin, "file": found[0]}, found[1]) if found else None
    place = browser.choose(me, editor, key, origin)
    return Choice({"connection": origin, **place}) if place else None


def ask_for_files(me: workflow.User, key: str, label: str = FORMATS) -> workflow.Upload | None:
    """Draw a place to drop one file, or several that make one table. They are kept as they arrive."""
    files = st.file_uploader(label, key=key, accept_multiple_files=True, help=None if label == FORMATS else FORMATS)
    kept: dict[tuple[str, ...], workflow.Upload] = st.session_state.setdefault("uploads", {})
    if files and (ids := tuple(each.file_id for each in files)) not in kept:
        with st.spinner("Keeping the files…" if files[1:] else "Keeping the file…"):
            kept[ids] = workflow.upload_several(me, [_named(me, each) for each in files])
    return kept[ids] if files else None


def _named(me: workflow.User, file: UploadedFile) -> tuple[str, UploadedFile | workflow.Upload]:
    if not large_uploads.is_receipt(file.type):
        return file.name, file
    stored = large_uploads.redeem(me, file.type, file.getvalue())
    return stored.name, stored


def offer_swap(me: workflow.User, editor: Editor, why: str | None) -> None:
    if why:
        text.notice(why, marks.PARTLY)
    if st.button("Swap the files", key="swap", type="primary", icon=":material/swap_horiz:"):
        with acting():
            editor.save(me, {other(side): editor.kept.files[side].id for side in SIDES})
    if why:
        text.plain("If they are the right way round, press “Try it”, and confirm that on the result.", quiet=True)


def preview_alone(me: workflow.User, editor: Editor, side: SideName) -> None:
    """The first rows of a side in a database, while the other side is still to be chosen."""
    own = editor.draft.get((side,), {})
    if (name := own.get("connection")) and not own.get("file"):
        with showing_errors():
            place = {term: own[term] for term in ("table", "query") if term in own}
            browser.preview(me, editor, name, place)


def _chosen(me: workflow.User, editor: Editor, side: SideName, name: str) -> None:
    connection, query = editor.draft.get((side, "connection")), editor.draft.get((side, "query"))
    pattern = connection and editor.draft.get((side, "file"))
    with st.container(horizontal=True, vertical_alignment="center"):
        text.prose(("A query" if query else f"`{pattern or name}`") + (f" in `{connection}`" if connection else ""))
        if connection and not pattern:
            st.button("Read again", key=f"reread_{side}", type="tertiary", on_click=editor.cache.clear)
        replaced = st.button(
            "Change" if query else "Replace", key=f"replace_{side}", type="tertiary", icon=":material/swap_horiz:"
        )
    if query:
        st.code(query, language="sql", wrap_lines=True, height=120 if query.count("\n") > 3 else "content")
    if pattern:
        arriving.settings(editor, (side,), editor.kept.files.get(side))
    if replaced:
        with showing_errors():
            if pattern:
                editor.draft.amend({side: {"file": None, "may_repeat": None}})
            editor.draft.amend({side: dict.fromkeys(("connection", "table", "query", "accept_masked"))})
            editor.save(me, {side: None})
            if connection:
                own = f"{side}.{connection}"
                st.session_state.update({f"origin_{side}": connection, f"{own}.writes": bool(query)})
                st.session_state[f"{own}.query"] = query or ""
            st.rerun()
