"""Choosing a file that arrives behind a connection, and the pattern that its name follows in each period."""

import re
from functools import partial

import streamlit as st

from pages._parts.terms import fields
from pages._parts.terms.editor import Editor
from pages._ui import text
from recon_core import workflow
from recon_core.agreement import SIDES, patterns
from recon_core.report import marks
from recon_core.text import counted, listed
from recon_core.workflow import connections

_MOST_LISTED = 2_000
_LABEL = "Its name in every period"
_HELP = (
    "`{start:%Y-%m}` stands for the year and month in which a run's period starts, and `{last:%Y-%m-%d}` for its last "
    "day. With no period, use `{today}`, `{yesterday}` or `{last_month:%Y-%m}`. `*` stands for any text, and several "
    "files that fit make one table."
)


def choose(me: workflow.User, editor: Editor, key: str, name: str) -> tuple[str, workflow.Upload] | None:
    """The pattern and one period's file, once the steward has taken them."""
    own = f"{key}.{name}"
    if not (path := _browse(me, editor, own, name)):
        return None
    pattern = st.text_input(_LABEL, patterns.suggest(path), key=f"{own}.{path}.pattern", help=_HELP).strip()
    found = editor.cache.get("Looking for its files", [name, pattern], lambda: connections.fitting(me, name, pattern))
    if not found:
        text.notice("No file fits this name. Correct it.", marks.PARTLY)
        return None
    newest = listed([*(f"`{each.path}`" for each in found[:3]), *(["others"] if found[3:] else [])])
    text.prose(f"{counted(len(found), 'file fits', 'files fit')}: {newest}.", quiet=True)
    if not st.button("Use this file", key=f"use_{key}", type="primary"):
        return None
    with st.spinner("Fetching the file…"):
        return pattern, connections.take_example(me, name, pattern, path)


def settings(editor: Editor, place: tuple[str, ...], example: workflow.Upload | None) -> None:
    """What is said under a side or a lookup whose file arrives."""
    draft = editor.draft
    pattern, path = draft.get((*place, "file")), (*place, "file")
    fits = example and example.connection and re.fullmatch(patterns.Pattern(pattern).levels[-1], example.name)
    shown = f"`{example.name}`" if example and fits else "the newest that fits"
    text.prose(f"Each run takes its own file. This page shows {shown}.", quiet=True)
    with st.expander("Change the file's name", key=f"arriving_{'_'.join(place)}", type="compact"):
        key = fields.key_of(path, _LABEL)
        binding = fields.bound(key, pattern, lambda typed: draft.set(path, typed.strip() or pattern))
        st.text_input(_LABEL, help=_HELP, **binding)
        if place[0] in SIDES:
            why = "Otherwise a run stops at a file that was already compared for another period."
            fields.tick(draft, (*place, "may_repeat"), "It may be the very same as another period's", help=why)


def _browse(me: workflow.User, editor: Editor, key: str, name: str) -> str | None:
    """A list for each folder on the way down. Returns the path of the file at its end."""
    folder = ""
    while True:
        found = editor.cache.get("Listing the files", [name, folder], partial(connections.entries, me, name, folder))
        if not found:
            text.plain("This folder is empty.", quiet=True)
            path = None
            break
        # Names with a date in them sort by it, so the last come first.
        ordered = sorted(found, key=lambda each: (each.is_folder, each.path), reverse=True)
        entries = {each.path: each for each in ordered[:_MOST_LISTED]}
        words = {each.path: f"{each.name}/" if each.is_folder else each.name for each in entries.values()}
        label = f"In {text.code(folder)}" if folder else "File or folder"
        hint = f"Choose from {len(words):,}, or type to search"
        path = st.selectbox(label, words, None, words.__getitem__, f"{key}.in.{folder}", placeholder=hint)
        if len(found) > _MOST_LISTED:
            text.plain(f"These are the last of {len(found):,}. Any file that is named like yours will do.", quiet=True)
        if not (path and entries[path].is_folder):
            break
        folder = path
    st.button("Refresh", key=f"{key}.refresh", type="tertiary", icon=":material/refresh:", on_click=editor.cache.clear)
    return path
