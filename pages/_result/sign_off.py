"""Who has signed, what a signer has to see first, and signing, declining and withdrawing."""

from dataclasses import replace

import streamlit as st

from pages._result import evidence, review, tabs
from pages._result.forms import Form
from pages._ui import states, tables, text, theme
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
    form, about = Form(run, f"decide-{run.id}-{mine}"), {"run_id": run.id, "seen": run.digest}
    with st.form(form.name, enter_to_submit=False):
        if not run.cannot_sign:
            sides = wording.listed(map(run.result.scope.label, run.my_sides))
            changed = " It has just changed, and you sign it as it now stands." if seen != run.digest else ""
            text.plain(f"You sign for {sides}. The first signature freezes the review.{changed}")
        st.text_area("Comment, or your reason to decline or withdraw", height=80, key=form.key("words"))
        with st.container(horizontal=True):
            if not run.cannot_sign or run.cannot_withdraw:
                form.submit(
                    "Sign with exceptions" if run.sign_off.with_exceptions else "Sign off",
                    lambda me: workflow.sign_off(me, **about, note=form["words"]),
                    type="primary",
                    disabled=bool(run.cannot_sign),
                )
            if not run.cannot_decline:
                form.submit("Decline", lambda me: workflow.decline(me, **about, reason=form["words"]))
            if not run.cannot_withdraw:
                form.submit("Withdraw my signature", lambda me: workflow.withdraw(me, **about, reason=form["words"]))
        form.show_refusal()


def _not_checked(run: Run) -> None:
    waiting = [each for each in run.result.not_checked if each.id in run.review.not_checked_to_accept]
    if waiting:
        text.heading("Not checked, and not yet accepted")
        text.bullets(each.text for each in waiting)
    if run.cannot_review:
        return
    form, ids = Form(run, f"not-checked-{run.id}"), [each.id for each in waiting]
    if waiting:
        with st.form(form.name, border=False):
            st.text_input("Why can the result be signed without these?", key=form.key("words"))
            form.submit(
                "Accept what was not checked", lambda me: workflow.accept_not_checked(me, run.id, ids, form["words"])
            )
    elif run.review.not_checked:
        reopen = (lambda me: workflow.reopen_not_checked(me, run.id, list(run.review.not_checked)),)
        st.button("Reopen what was not checked", on_click=form.send, args=reopen)
    form.show_refusal()


def _notes(run: Run) -> None:
    entries = [note for note in run.review.notes if note.about != About.FINDING]
    if entries or not run.cannot_review:
        text.heading("Notes")
        review.notes(run, entries, with_subjects=True)
    if not run.cannot_review:
        form = Form.about(run, "note")
        with st.form(form.name, border=False):
            st.text_input("A note on this run, which the signatures will cover", key=form.key("words"))
            form.submit("Add note", lambda me: workflow.add_note(me, run.id, form["words"]))
            form.show_refusal()


def _record(run: Run) -> None:
    standing = (run.sign_off.standing.source, run.sign_off.standing.target)
    if earlier := [each for each in run.sign_off.decisions if each not in standing]:
        text.heading("Earlier decisions")
        for each in earlier:
            what = f"{each.action.capitalize()} for {run.result.scope.label(each.side)}"
            text.plain(f"{what} by {each.by.name}, {text.when(each.at)}. {each.comment}", quiet=True)
