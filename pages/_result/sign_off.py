"""Who has signed, what a signer has to see first, and signing, declining and withdrawing."""

from dataclasses import replace

import streamlit as st

from pages._result import evidence, review, tabs
from pages._ui import acting, showing_errors, states, tables, text, theme
from pages._web import current_user
from recon_core import workflow
from recon_core.report import wording
from recon_core.report.tables import inputs_table
from recon_core.workflow import About, Run


def show(run: Run, seen: str) -> None:
    left, right = st.columns([3, 2], gap="large")
    with left:
        text.heading("Signatures")
        theme.draw("signatures.html", run=run)
        _not_checked(run)
        text.heading("What is signed")
        tables.table(inputs_table(run.result.scope), "rc-even")
        text.prose(f"Digest: `{run.digest}`", quiet=True)
    with right:
        text.heading("Your decision" if run.my_sides else "Signing")
        with st.container():
            for warning in run.warnings:
                text.notice(warning.text, states.NOTICE)
        _decide(run, seen)
        _notes(run)
        _record(run)
    evidence.show(run)


def take_back(run: Run, seen: str) -> None:
    """All that is left to do with a run whose differences were altered."""
    text.heading("Signatures")
    theme.draw("signatures.html", run=run)
    _decide(replace(run, cannot_sign="It cannot be signed as it is.", cannot_review="It was altered."), seen)


def _decide(run: Run, seen: str) -> None:
    with st.container():
        if run.cannot_sign:
            text.prose(run.cannot_sign)
        if run.review.findings_to_settle and not run.cannot_review:
            st.button("Go to the findings", on_click=tabs.turn_to, args=(run, tabs.FINDINGS))
    if run.cannot_sign and run.cannot_decline and run.cannot_withdraw:
        return
    mine = sum(decision.side in run.my_sides for decision in run.sign_off.decisions)
    with st.form(f"decide-{run.id}-{mine}", enter_to_submit=False), showing_errors():
        if not run.cannot_sign:
            sides = wording.listed(map(run.result.scope.label, run.my_sides))
            text.plain(f"You sign for {sides}. The first signature freezes the review.")
        comment = st.text_area("Comment, or your reason to decline or withdraw", height=80)
        actions = st.container(horizontal=True)
        label = "Sign with exceptions" if run.sign_off.with_exceptions else "Sign off"
        signed = run.cannot_sign and not run.cannot_withdraw
        if not signed and actions.form_submit_button(label, type="primary", disabled=bool(run.cannot_sign)):
            workflow.sign_off(current_user(), run.id, seen=seen, note=comment)
            st.rerun()
        if not run.cannot_decline and actions.form_submit_button("Decline"):
            workflow.decline(current_user(), run.id, seen=seen, reason=comment)
            st.rerun()
        if not run.cannot_withdraw and actions.form_submit_button("Withdraw my signature"):
            workflow.withdraw(current_user(), run.id, seen=seen, reason=comment)
            st.rerun()


def _not_checked(run: Run) -> None:
    waiting = [each for each in run.result.not_checked if each.id in run.review.not_checked_to_accept]
    if waiting:
        text.heading("Not checked, and not yet accepted")
        text.bullets(each.text for each in waiting)
    if run.cannot_review:
        return
    if waiting:
        with st.form(f"not-checked-{run.id}", border=False):
            reason = st.text_input("Why can the result be signed without these?")
            if st.form_submit_button("Accept what was not checked"):
                with acting():
                    workflow.accept_not_checked(current_user(), run.id, [each.id for each in waiting], reason)
    elif run.review.not_checked and st.button("Reopen what was not checked"):
        with acting():
            workflow.reopen_not_checked(current_user(), run.id, list(run.review.not_checked))


def _notes(run: Run) -> None:
    entries = [note for note in run.review.notes if note.about != About.FINDING]
    if entries or not run.cannot_review:
        text.heading("Notes")
        review.notes(run, entries, with_subjects=True)
    if not run.cannot_review:
        with st.form(f"note-{run.id}-{len(entries)}", border=False):
            note = st.text_input("A note on this run, which the signatures will cover")
            if st.form_submit_button("Add note"):
                with acting():
                    workflow.add_note(current_user(), run.id, note)


def _record(run: Run) -> None:
    standing = (run.sign_off.standing.source, run.sign_off.standing.target)
    if earlier := [each for each in run.sign_off.decisions if each not in standing]:
        text.heading("Earlier decisions")
        for each in earlier:
            what = f"{each.action.capitalize()} for {run.result.scope.label(each.side)}"
            text.plain(f"{what} by {each.by.name}, {text.when(each.at)}. {each.comment}", quiet=True)
