"""How far a column's values may differ, who agreed to that, and why. Amounts are typed and kept as text."""

import re
from decimal import Decimal
from functools import partial

import streamlit as st

from pages._parts.terms import fields
from pages._ui import text
from recon_core.agreement import fold_name
from recon_core.report.terms_facts import percent
from recon_core.result import Layout
from recon_core.result.numbers import EXACT
from recon_core.workflow import DraftForm

_NUMBER = re.compile(r"[0-9]{0,100}\.?[0-9]{1,100}")
_DECIMAL_COMMA = re.compile(r"(?![1-9][0-9]{0,2},[0-9]{3}$)[0-9]*,[0-9]+")
_TIMES = {"timestamp", "date", "time"}


def section(draft: DraftForm, layout: Layout) -> None:
    kinds = {fold_name(column.name): {column.types.source, column.types.target} for column in layout.columns}
    tolerant = draft.columns_with_tolerance()
    for name in tolerant:
        with st.container(border=True):
            _tolerance(draft, name, bool(kinds.get(fold_name(name), set()) & _TIMES))
    if not tolerant:
        text.prose("Values must be exactly equal.", quiet=True)
    names = [
        column.name
        for column in layout.columns
        if draft.role_of(column) == "compare"
        and column.name not in tolerant
        and kinds[fold_name(column.name)] & {"number", *_TIMES}
    ]
    binding = fields.selected("tolerance.new", None, partial(_add, draft))
    st.selectbox("Allow a small difference in", names, None, placeholder="Choose a column", **binding)


def _add(draft: DraftForm, name: str | None) -> None:
    if name:
        draft.set(draft.column(name, "tolerance"), {})


def _tolerance(draft: DraftForm, name: str, of_times: bool) -> None:
    at = partial(draft.column, name, "tolerance")
    with st.container(horizontal=True, vertical_alignment="center"):
        text.prose(f"`{name}`")
        st.button("Remove", key=".".join(at("remove")), type="tertiary", on_click=draft.set, args=(at(), None))
    first, second, third = st.columns(3)
    if draft.get(at("seconds")) or (of_times and not (draft.get(at("absolute")) or draft.get(at("relative")))):
        with first:
            fields.text(draft, at("seconds"), "Up to this many seconds", read=_with_point)
    else:
        with first:
            fields.text(
                draft, at("absolute"), "Up to this amount in a row", read=_with_point, placeholder="Such as 0.01"
            )
        relative = draft.get(at("relative"), "")
        shown = percent(Decimal(relative)) if _NUMBER.fullmatch(relative) else relative
        binding = fields.bound(
            ".".join(at("relative")), shown, lambda typed: draft.set(at("relative"), _percent_as_fraction(typed))
        )
        second.text_input("Or up to this percentage", **binding)
        with third:
            fields.text(
                draft, at("total"), "At most this amount in a whole run", read=_with_point, placeholder="No limit"
            )
    first, second = st.columns([1, 2])
    with first:
        fields.text(draft, at("agreed_by"), "Who agreed to it")
    with second:
        fields.text(draft, at("reason"), "Why")


def _with_point(typed: str) -> str:
    """`0,01` as `0.01`. One that could be thousands, such as `1,000`, stays as it is, and so is refused."""
    return typed.replace(",", ".") if _DECIMAL_COMMA.fullmatch(typed) else typed


def _percent_as_fraction(typed: str) -> str | None:
    """A percentage as a fraction. Anything else gets a percent sign, so that it is refused and never read as one."""
    number = _with_point(typed.strip().removesuffix("%").strip())
    if _NUMBER.fullmatch(number):
        return f"{Decimal(number).scaleb(-2, EXACT):f}"
    return f"{number}%" if number else None
