"""Widgets that each show one term of a form and write it back. A widget's key is its term's path, joined by dots."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import streamlit as st

from pages._parts.terms import labels
from recon_core.workflow import DraftForm, TermPath


def bound(key: str, value: Any, write: Callable[[Any], object]) -> dict[str, Any]:
    """The arguments that make a field or a box show `value`, and hand what is entered to `write`."""
    # Also as its default: one that the browser loads late starts from that, and reports it as the steward's entry.
    return _synchronised(key, value, write) | {"value": value}


def selected(key: str, value: Any, write: Callable[[Any], object]) -> dict[str, Any]:
    """As `bound`, for a list to choose from."""
    # Sent on every run instead, since a list with a default cannot be emptied.
    if value:
        st.session_state[key] = value
    return _synchronised(key, value, write)


def _synchronised(key: str, value: Any, write: Callable[[Any], object]) -> dict[str, Any]:
    # Only when it differs: setting it anew would wipe what is being typed there during this rerun.
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    return {"key": key, "on_change": lambda: write(st.session_state[key])}


def key_of(place: TermPath, label: str) -> str:
    """The widget key of a term's field. It also records the label, for error messages."""
    labels.remember(place, label)
    return _key(place)


def _key(place: TermPath) -> str:
    return ".".join(place)


def text(
    draft: DraftForm,
    place: TermPath,
    label: str,
    *,
    lines: bool = False,
    read: Callable[[str], str] = str,
    **options: Any,
) -> None:
    """A text field. `read` converts what was typed into the term."""

    def write(typed: str) -> None:
        draft.set(place, read(typed.strip()) or None)

    binding = bound(key_of(place, label), str(draft.get(place, "")), write)
    if lines:
        st.text_area(label, **binding, **options)
    else:
        st.text_input(label, **binding, **options)


def tick(draft: DraftForm, place: TermPath, label: str, *, ticked: Any = True, **options: Any) -> None:
    """A box that sets the term to `ticked`, or takes it out."""
    binding = bound(
        key_of(place, label), draft.get(place) == ticked, lambda on: draft.set(place, ticked if on else None)
    )
    st.checkbox(label, **binding, **options)


def choice(draft: DraftForm, place: TermPath, label: str, words: Mapping[Any, str], **options: Any) -> None:
    """One of a few values, each shown by its words. The value None leaves the term unset."""
    value = draft.get(place)
    shown = {**words} if value in words else {**words, value: str(value)}
    values = {phrase: each for each, phrase in shown.items()}
    binding = selected(key_of(place, label), shown[value], lambda phrase: draft.set(place, values[phrase]))
    st.selectbox(label, list(values), **binding, **options)


def pick(draft: DraftForm, place: TermPath, label: str, names: Iterable[str], **options: Any) -> None:
    """One of many names, or none."""
    value = draft.get(place)
    binding = selected(key_of(place, label), value, lambda name: draft.set(place, name))
    st.selectbox(label, including(names, [value] if value else []), index=None, **binding, **options)


def picks(draft: DraftForm, place: TermPath, label: str, names: Iterable[str], **options: Any) -> None:
    chosen = list(draft.get(place, []))
    binding = selected(key_of(place, label), chosen, lambda picked: draft.set(place, picked or None))
    st.multiselect(label, including(names, chosen), select_all=False, **binding, **options)


def pairs(
    draft: DraftForm, place: TermPath, titles: tuple[str, str], adding: str, *, values: Mapping[str, str] | None = None
) -> None:
    """A list of names, each with a value: free text, or one of `values`. An empty value is null."""
    entries: dict[str, Any] = draft.get(place, {})

    def write(name: str, value: Any) -> None:
        draft.set(place, {**draft.get(place, {}), name: value or None})

    def remove(name: str) -> None:
        draft.set(place, {other: value for other, value in draft.get(place, {}).items() if other != name} or None)

    def add(name: str) -> None:
        if name and name not in draft.get(place, {}):
            write(name, next(iter(values or [""])))

    for name, value in entries.items():
        key = _key((*place, "entry", name))
        first, second, third = st.columns([4, 4, 1], vertical_alignment="bottom")
        first.text_input(titles[0], name, disabled=True, key=f"{key}.name")
        binding = (selected if values else bound)(key, "" if value is None else str(value), partial(write, name))
        if values:
            second.selectbox(titles[1], list(values), format_func=values.__getitem__, **binding)
        else:
            second.text_input(titles[1], placeholder="(empty)", disabled=isinstance(value, dict | list), **binding)
        third.button("Remove", key=f"{key}.remove", type="tertiary", on_click=remove, args=(name,))
    st.text_input(adding, placeholder="Type it and press Enter", **bound(_key((*place, "new")), "", add))


def including(names: Iterable[str], more: Iterable[str]) -> list[str]:
    """`names`, and those of `more` that they lack. So a chosen value stays in view when it is no longer on offer."""
    return list(dict.fromkeys([*names, *more]))
