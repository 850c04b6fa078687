"""Lookup tables: adding one, and saying how a side finds its entries and what it takes from them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import streamlit as st

from pages._parts.terms import arriving, fields, reading, sides
from pages._parts.terms.editor import Editor
from pages._ui import acting, showing_errors, text
from recon_core import workflow
from recon_core.agreement import SIDES, LookupStep, SideName, lookup_input
from recon_core.errors import AgreementError
from recon_core.report.input_facts import look_up_text
from recon_core.result import SideSurvey, Survey
from recon_core.workflow import DATE_TYPES, DraftForm, connections, shapes


def section(
    me: workflow.User, editor: Editor, survey: Survey | None, usable: Sequence[connections.UsableConnection]
) -> None:
    for name in list(editor.draft.get(("lookups",), {})):
        with st.container(border=True):
            _table(me, editor, name, survey)
    key = f"lookup{st.session_state.get('lookups_added', 0)}"
    st.markdown("**Add a lookup table**, such as a mapping of accounts or exchange rates by date")
    with showing_errors():
        if chosen := sides.ask(me, editor, key, usable):
            place = ({"file": chosen.file.name} if chosen.file else {}) | chosen.place
            name = shapes.add_lookup(editor.draft, place)
            editor.save(me, {lookup_input(name): chosen.file.id} if chosen.file else None)
            st.session_state["lookups_added"] = st.session_state.get("lookups_added", 0) + 1
            st.rerun()


def _table(me: workflow.User, editor: Editor, name: str, survey: Survey | None) -> None:
    draft, own, place = editor.draft, lookup_input(name), ("lookups", name)
    file, found = editor.kept.files.get(own), survey.lookups.get(name) if survey else None
    is_file = not draft.in_database(place)
    arrives = is_file and draft.get((*place, "connection"))
    with st.container(horizontal=True, vertical_alignment="center"):
        origin = file.name if file else draft.get((*place, "table")) or ("no file" if is_file else "a query")
        where = f"{text.code(draft.get((*place, 'file')))} in {text.code(arrives)}" if arrives else text.code(origin)
        st.markdown(f"**Lookup** {text.code(name)}, from {where}")
        if (
            file
            and not arrives
            and st.button("Replace", key=f"replace_{own}", type="tertiary", icon=":material/swap_horiz:")
        ):
            with acting():
                editor.save(me, {own: None})
        if st.button("Remove", key=f"remove_{own}", type="tertiary", icon=":material/delete:"):
            with acting():
                shapes.remove_lookup(draft, name)
                editor.save(me, {own: None})
    if arrives:
        arriving.settings(editor, place, file)
    elif is_file and not file:
        with showing_errors():
            if upload := sides.ask_for_files(me, f"upload_{own}"):
                editor.save(me, {own: upload.id})
                st.rerun()
    if found:
        reading.summary(draft, found)
    steps = list(shapes.steps_with(draft, name))
    for side, at, step in steps:
        _step(draft, side, at, step)
    hint = "Otherwise a newer table can be given with any run, and whoever signs is told what changed in it."
    fields.tick(draft, (*place, "pinned"), "Any change to its entries needs approval", help=hint)
    with st.expander("Its first rows, and how it is read", key=f"reading_{own}", type="compact"):
        if found:
            reading.preview(found)
            reading.set_aside(found, own)
        if is_file:
            reading.settings(draft, place, found.reading if found else None)
    if survey and found and (not steps or st.toggle("Use it in another way too", key=f"{own}.more")):
        _new_step(draft, survey, name, found)


def _step(draft: DraftForm, side: SideName, at: int, step: dict[str, Any]) -> None:
    key = f"{side}.look_up.{at}"

    def let_pass(passes: bool) -> None:
        shapes.set_step(draft, side, at, step | {"when_absent": "empty" if passes else None})

    sentence, action = st.columns([6, 1], vertical_alignment="center")
    with sentence:
        text.prose(look_up_text(draft.label(side), LookupStep.model_validate(step)))
    action.button("Change this", key=f"{key}.remove", on_click=partial(shapes.set_step, draft, side, at, None))
    binding = fields.bound(f"{key}.when_absent", step.get("when_absent") == "empty", let_pass)
    st.checkbox("Let a row with no entry pass, with an empty value", **binding)


def _new_step(draft: DraftForm, survey: Survey, name: str, found: SideSurvey) -> None:
    key = f"{lookup_input(name)}.new"
    labels = {side: text.escaped(draft.label(side)) for side in SIDES}
    side = st.radio("Use it in", SIDES, format_func=labels.__getitem__, key=f"{key}.side", horizontal=True)
    own, left, right = survey.sides[side].columns, *st.columns(2)
    many: dict[str, Any] = {"select_all": False, "placeholder": "Choose columns"}
    ours = left.multiselect(f"Find the entry by these columns of {labels[side]}", own, key=f"{key}.{side}.by", **many)
    theirs = right.multiselect("In the lookup they are, in that order", found.columns, key=f"{key}.by", **many)
    step: dict[str, Any] = {"table": name}
    days = [[column for column, kind in each.items() if kind in DATE_TYPES] for each in (own, found.columns)]
    if all(days):
        label = "And take the latest entry on or before"
        if day := left.selectbox(label, days[0], None, key=f"{key}.{side}.as_of", placeholder="No date"):
            step["as_of"] = {day: right.selectbox("In the lookup that date is", days[1], key=f"{key}.as_of")}
            age = right.text_input("An entry may be this old", "5d", key=f"{key}.within", placeholder="Any age")
            step["within"] = age.strip() or None
    left, right = st.columns(2)
    taken = left.multiselect("Take these columns from it", found.columns, key=f"{key}.take", **many)
    step["take"] = {
        right.text_input(
            f"Call {text.code(each)}", f"mapped_{each}" if each in own else each, key=f"{key}.{each}"
        ): each
        for each in taken
    }
    if st.button("Use the lookup", key=f"{key}.add"):
        with acting():
            if not taken or len(ours) != len(theirs) or not (ours or "as_of" in step):
                raise AgreementError("Choose as many columns of the side as of the lookup, and a column to take.")
            shapes.set_step(draft, side, None, step | {"by": dict(zip(ours, theirs, strict=True))})
