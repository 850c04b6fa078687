"""One side's shape: turning columns into rows, and columns that are worked out with no SQL."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from pages._parts.terms import fields
from pages._ui import acting, text
from recon_core.agreement import SideName, other
from recon_core.result import SideSurvey, Survey
from recon_core.sources.sql.formulas import Formula, Operation
from recon_core.workflow import DATE_TYPES, DraftForm, shapes

_Parts = tuple[Sequence[str | None], Sequence[str]]  # of a formula: its columns, and its values


def section(draft: DraftForm, side: SideName, survey: Survey) -> None:
    st.markdown(f"**{text.escaped(draft.label(side).strip())}**")
    _unpivot(draft, side, survey.sides[side])
    for name, how in shapes.worked_out(draft, side).items():
        with st.container(horizontal=True, vertical_alignment="center"):
            text.prose(f"`{name}` is {how}.")
            remove = partial(shapes.stop_working_out, draft, survey, side, name)
            st.button("Remove", key=f"{side}.worked_out.{name}", type="tertiary", on_click=remove)
    # A new key empties the fields once a column is added.
    key = f"{side}.formula{len(shapes.worked_out(draft, side))}"
    if chosen := st.selectbox("Work out a column", list(map(str, Operation)), None, key=key, placeholder="Choose how"):
        _formula(draft, side, survey, Operation(chosen), f"{key}.{Operation(chosen).name.lower()}")


def _unpivot(draft: DraftForm, side: SideName, found: SideSurvey) -> None:
    place = (side, "unpivot")
    keep = [name for name, kind in found.columns.items() if kind != "number"] or list(found.columns)[:1]
    names_to, values_to = (f"{name}_2" if name in map(str.lower, keep) else name for name in ("month", "amount"))
    start = {"keep": keep, "names_to": names_to, "values_to": values_to}
    binding = fields.bound(
        f"{side}.unpivot", bool(draft.get(place)), lambda on: draft.set(place, start if on else None)
    )
    st.checkbox("It has months or other values across: turn its columns into rows", **binding)
    if draft.get(place):
        fields.picks(draft, (*place, "keep"), "Columns that stay as they are", found.columns_as_read or found.columns)
        first, second = st.columns(2)
        with first:
            fields.text(draft, (*place, "names_to"), "Call the headers")
        with second:
            fields.text(draft, (*place, "values_to"), "Call the cells")


def _formula(draft: DraftForm, side: SideName, survey: Survey, operation: Operation, key: str) -> None:
    columns, values = _parts(survey.sides[side], operation, key)
    formula, decimals = Formula(operation, tuple(filter(None, columns)), tuple(values)), None
    if formula.rounds:
        decimals = st.number_input("Round it to this many decimals", 0, 18, 2, key=f"{key}.round")
    name = st.selectbox(
        text.escaped(f"It is compared with this column of {draft.label(other(side))}"),
        [each.name for each in survey.layout.columns if each.names[other(side)]],
        None,
        key=f"{key}.name",
        accept_new_options=True,
        placeholder="Choose, or type a name to work out on both sides",
    )
    if st.button("Add the column", key=f"{key}.add"):
        with acting():
            shapes.work_out(draft, survey, side, name, formula, decimals)


def _parts(found: SideSurvey, operation: Operation, key: str) -> _Parts:
    def column(label: str, *kinds: str, typed: bool = False) -> str | None:
        names = [name for name, kind in found.columns.items() if not kinds or kind in (*kinds, "empty")]
        hint = "Choose a column, or type a number" if typed else "Choose a column"
        return st.selectbox(label, names, None, key=f"{key}.{label}", placeholder=hint, accept_new_options=typed)

    match operation:
        case Operation.MONTH | Operation.MONTH_END:
            return [column("Date", *DATE_TYPES)], ()
        case Operation.DIFFERENCE:
            return [column("Amount", "number"), column("Less", "number")], ()
        case Operation.SIGNED:
            amount, sign = column("Amount", "number"), column("Its sign is told by", "text")
            known, label = found.choices.get(sign or "", ()), "It is negative where that says"
            return [amount, sign], st.multiselect(label, known, key=f"{key}.minus", accept_new_options=True)
        case Operation.TIMES | Operation.DIVIDED:
            amount = column("Amount", "number")
            by = column("Times" if operation is Operation.TIMES else "Divided by", "number", typed=True)
            return ([amount, by], ()) if by is None or by in found.columns else ([amount], [by.strip()])
        case Operation.PART:
            whole, places = column("Text"), zip(("From character", "To character"), st.columns(2), strict=True)
            return [whole], [str(place.number_input(label, 1, 9999, key=f"{key}.{label}")) for label, place in places]
    joined = st.multiselect("Columns, in order", found.columns, key=f"{key}.columns", select_all=False)
    return joined, [st.text_input("With this between them", key=f"{key}.between")]
