"""An owner's signature on all of a group's reconciled runs at once."""

import streamlit as st

from pages._many import together
from pages._ui import showing_errors, states, tables, text
from recon_core import workflow
from recon_core.agreement import SIDES
from recon_core.report import wording
from recon_core.report.tables import inputs_table
from recon_core.result.numbers import counted
from recon_core.workflow import Run, groups
from recon_core.workflow.groups import Group


def ask(me: workflow.User, group: Group) -> None:
    waiting = groups.to_sign(me, group)
    if not waiting:
        return
    with st.container(border=True):
        text.heading(f"You are asked to sign {counted(len(waiting), 'reconciled table')}")
        sides = dict.fromkeys(run.result.scope.label(side) for _, run in waiting for side in run.my_sides)
        text.plain(
            f"You sign for {wording.listed(sides)}. Each run gets a signature of its own. A table that is not "
            "reconciled is reviewed and signed on its own page.",
            quiet=True,
        )
        for which, warning in together.shared([(title, _warnings(run)) for title, run in waiting]):
            text.notice(f"{which}: {warning}", states.NOTICE)
        if unchecked := together.shared([(t, [e.text for e in run.result.not_checked]) for t, run in waiting]):
            text.heading("What was not checked")
            text.facts(unchecked)
        if notes := together.shared([(title, _notes(run)) for title, run in waiting]):
            text.heading("Notes that the signatures will cover")
            text.facts(notes)
        with st.expander("Each run's result, what it read, and its digest"):
            for title, run in waiting:
                text.heading(title)
                text.prose(f"{wording.headline(run.result)} {states.run_line(run.summary, text.zone())}")
                tables.table(inputs_table(run.result.scope), "rc-even")
                text.prose(f"Digest: `{run.digest}`", quiet=True)
        left, right = st.columns(2)
        with left:
            chosen = together.chosen({run.id: title for title, run in waiting}, "unsigned")
        right.text_input("Comment (optional)", key="signing_comment")
        # The callback holds the digests that were on the screen.
        shown = {run.id: run.digest for _, run in waiting if run.id in chosen}
        label = f"Sign off {counted(len(shown), 'table')}"
        st.button(label, "sign", on_click=_sign, args=(me, group, shown), type="primary")


def _warnings(run: Run) -> list[str]:
    cautions = [sentence for sentence, _ in states.cautions(run, text.zone())]
    alone = ["You own both sides, so yours is the only signature."] * (len(run.my_sides) == len(SIDES))
    return [*cautions, *(each.text for each in (*run.warnings, *run.result.caveats)), *alone]


def _notes(run: Run) -> list[str]:
    return [f"{states.note_action(note)} by {note.by.name}: {note.text}" for note in run.review.notes]


def _sign(me: workflow.User, group: Group, shown: dict[str, str]) -> None:
    with showing_errors():
        together.passed_over(groups.sign(me, group.id, shown, st.session_state["signing_comment"]))
        st.session_state["signing_comment"] = ""
