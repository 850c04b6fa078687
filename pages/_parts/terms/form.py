"""The New reconciliation page from top to bottom: the sides, what will be compared, and the other terms."""

from contextlib import nullcontext, suppress
from functools import partial

import streamlit as st

from pages._parts.agreement import summary
from pages._parts.terms import (
    columns,
    details,
    keys,
    labels,
    lookups,
    passes,
    population,
    preview,
    reading,
    request,
    shape,
    sides,
    tolerances,
    window,
)
from pages._parts.terms.editor import Editor
from pages._ui import acting, address, showing_errors, text
from pages._ui.cache import working
from pages._ui.errors import show_error
from recon_core import workflow
from recon_core.agreement import SIDES, Agreement
from recon_core.errors import AgreementError, ReconError, SwappedFiles
from recon_core.result import Survey
from recon_core.text import listed
from recon_core.web import states
from recon_core.workflow import DraftForm, SetupReport, connections


def show(me: workflow.User, editor: Editor) -> None:
    has_tried = has_chosen = False
    if (offered := editor.take_offered_trial()) and st.session_state.get("try") and editor.has_a_free_name(me):
        # Drawing the form first would only hold the trial up.
        with st.bottom.empty(), showing_errors():
            has_tried = True
            _try(me, editor, offered)
    draft, usable = editor.draft, connections.usable(me)
    cards = [column.container(border=True, height="stretch") for column in st.columns(2)]
    for side, card in zip(SIDES, cards, strict=True):
        with card:
            st.markdown(f"**{states.SIDE_HEADINGS[side]}**")
            has_chosen |= sides.choose(me, editor, side, usable)
    if has_chosen:  # only now, or a file that has just been dropped on the other side would be forgotten
        st.rerun()
    # What was read before a grant was taken away must not be shown again.
    inputs = (*(draft.get((side,), {}) for side in SIDES), *draft.get(("lookups",), {}).values())
    named = (connections.normalise_name(each["connection"]) for each in inputs if each.get("connection"))
    if lost := set(named) - {each.name for each in usable}:
        raise workflow.NotAllowed(f"You may not use the connection `{min(lost)}`. Ask an admin, or replace that side.")
    if not all(map(editor.location, SIDES)):
        for side, card in zip(SIDES, cards, strict=True):
            with card:
                sides.preview_alone(me, editor, side)
        if editor.stored and st.button("Discard this draft", key="discard", type="tertiary", icon=":material/delete:"):
            _discard(me, editor.stored)
        return
    shaping = st.expander(
        "Use a lookup table, turn months into rows, or work out a column", key="section_shape", type="compact"
    )
    # One container for all that comes and goes, so that the sections below keep their place and stay open.
    with st.container():
        setup = editor.propose_terms(me)
        for problem in setup.errors:
            show_error(labels.message(problem))
        survey = setup.survey
        with showing_errors(stop=True):
            editor.save(me)
        agreement, obstacle = _checked(draft)
        if survey and survey.swapped:
            is_told = any(isinstance(each, SwappedFiles) for each in setup.errors)
            sides.offer_swap(me, editor, survey.swapped[0].text if setup.fits and not is_told else None)
        if survey and setup.fits:
            preview.show(editor, agreement, survey, setup)
    for side, card in zip(SIDES, cards, strict=True):
        with card:
            with st.container():
                if survey:
                    found, focus = survey.sides[side], setup.focus
                    reading.summary(draft, found, focus if focus and focus.side == side else None)
                    if setup.fits:
                        reading.steps(draft, side, found, setup.key)
                    reading.preview(found)
                    reading.set_aside(found, side)
            if not draft.in_database((side,)):
                with st.expander("Correct how it is read", key=f"reading_{side}", type="compact"):
                    reading.settings(draft, (side,), survey.sides[side].reading if survey else None)
    with shaping:
        lookups.section(me, editor, survey, usable)
        if survey:
            for side, place in zip(SIDES, st.columns(2, gap="large"), strict=True):
                with place:
                    shape.section(draft, side, survey)
    if survey:
        _terms(me, editor, agreement, survey, setup)
    if isinstance(obstacle, AgreementError):
        obstacle = labels.message(obstacle)  # only now, when every field has recorded its label
    with st.bottom:
        obstacle = obstacle if setup.fits else "Put right what is reported above, then try it."
        _actions(me, editor, agreement, obstacle, setup.period, has_tried=has_tried)


def _checked(draft: DraftForm) -> tuple[Agreement | None, str | AgreementError | None]:
    """The agreement if the terms are valid, and whatever keeps them from being used."""
    unfinished = draft.unfinished()
    try:
        agreement = draft.agreement()
    except AgreementError as problem:
        return None, unfinished or problem
    return agreement, unfinished or ("Choose a key first." if agreement.key is None and not agreement.passes else None)


def _terms(me: workflow.User, editor: Editor, agreement: Agreement | None, survey: Survey, setup: SetupReport) -> None:
    draft, focused = editor.draft, setup.focus and setup.focus.side
    people = {person.email: person.name for person in workflow.people(me) if person.active}
    names = [column.name for column in survey.layout.columns]
    text.heading("Names and owners")
    text.plain("A trial needs no owners. Both must approve the terms before a result can be signed.", quiet=True)
    details.names_and_owners(draft, people)
    text.heading("Change the terms")
    with st.expander("Key and roll-up", key="section_key"):
        keys.section(draft, survey.layout, setup.keys)
    with st.expander(passes.SECTION, key="section_passes"):
        passes.section(draft, survey.layout, setup.passes, partial(_suggest_passes, me, editor, setup))
    with st.expander("Columns: pairs, roles and rules", key="section_columns"):
        columns.section(draft, survey)
    with st.expander("Which rows count", key="section_population"):
        for side, place in zip(SIDES, st.columns(2, gap="large"), strict=True):
            with place:
                population.section(draft, side, survey.sides[side], counted_now=setup.fits and side != focused)
    with st.expander("Dates and time zones", key="section_window"):
        window.section(draft, survey)
    with st.expander("Tolerances", key="section_tolerances"):
        tolerances.section(draft, survey.layout)
    with st.expander("What fails a run: empty values, late rows", key="section_verdict"):
        details.verdict(draft, names)
        details.masked_columns(draft, survey)
    with st.expander("Totals and parameters", key="section_totals"):
        details.totals_and_parameters(draft, names)
    with st.expander("Purpose, tags, due date and follow-up", key="section_filing"):
        details.filing(draft, people)
    if agreement:
        text.heading("What these terms let pass")
        summary.passing(agreement)


def _suggest_passes(me: workflow.User, editor: Editor, setup: SetupReport) -> None:
    with acting(), working("Looking for ways to match the rows"):
        editor.suggest_passes(me, setup)


def _actions(
    me: workflow.User,
    editor: Editor,
    agreement: Agreement | None,
    obstacle: str | None,
    period: connections.Days | None,
    *,
    has_tried: bool,
) -> None:
    """If it `has_tried`, the reason why the trial did not start already stands in the message's place."""
    stored, message = editor.kept, nullcontext() if has_tried else st.empty()
    # Never disabled: a click that also finishes the last field must count.
    with st.container(horizontal=True, vertical_alignment="bottom"):
        run = request.ask(agreement, editor.draft.run, period) if agreement else None
        tried = st.button("Try it", key="try", type="primary", icon=":material/play_arrow:")
        proposed = st.button("Ask the owners to approve", key="propose")
        st.space("stretch")
        with st.popover("Draft saved", type="tertiary", icon=":material/check:"):
            discarded = st.button("Discard this draft", key="discard")
    if agreement and run and not obstacle:
        editor.offer_trial(run)
        with suppress(ReconError):  # a trial gives the reason
            workflow.prepare_trial(me, stored.id, stored.revision, run)
        request.estimate(agreement, run, lambda: connections.estimate_draft(me, stored.id, run))
    with message, showing_errors():
        if editor.changed_elsewhere or has_tried:
            return
        if discarded:
            _discard(me, stored)
        if obstacle:
            st.warning(text.escaped(obstacle), icon=":material/edit_note:")
        elif tried:
            _try(me, editor, run)
        elif proposed:
            if missing := editor.draft.agreement().missing_for_approval():
                raise AgreementError(f"Approval needs {listed(missing)}. Fill that in under “Names and owners”.")
            with working("Saving the terms"):
                version = workflow.propose_draft(me, stored.id, stored.revision)
            address.leave_for("agreement", {"id": version.reconciliation_id}, for_good=True)


def _discard(me: workflow.User, stored: workflow.Draft) -> None:
    workflow.discard_draft(me, stored.id, stored.revision)
    if stored.reconciliation_id:
        address.leave_for("agreement", {"id": stored.reconciliation_id}, for_good=True)
    st.query_params.clear()
    st.rerun()


def _try(me: workflow.User, editor: Editor, run: workflow.RunRequest | None) -> None:
    with working("Starting the trial"):
        started = workflow.try_draft(me, editor.kept.id, editor.kept.revision, run)
    address.leave_for("result", {"run": started.id})
