"""An owner's yes or no to many versions at once."""

from collections.abc import Callable

import streamlit as st

from pages._many import together
from pages._ui import showing_errors, states, text
from recon_core import workflow
from recon_core.report import marks
from recon_core.report.terms import describe_changes, describe_terms
from recon_core.result.numbers import counted
from recon_core.workflow import Version, groups
from recon_core.workflow.groups import Group, Member
from recon_core.workflow.views.agreements import Baseline

Decide = Callable[[workflow.User, str, dict[str, int], str], list[str]]


def ask(me: workflow.User, group: Group) -> None:
    waiting = {each.id: (each, each.to_approve) for each in group.members if each.to_approve}
    if not waiting:
        return
    with st.container(border=True):
        text.heading(f"You are asked to approve the terms of {counted(len(waiting), 'table')}")
        text.plain(
            "The terms say what will count as the same. Approving them does not say that the data is right: the "
            "results are signed later. Nobody can change the terms without asking you again.",
            quiet=True,
        )
        for member, version in waiting.values():
            for warning in version.warnings:
                text.notice(f"{member.title}: {warning}", marks.PARTLY)
        text.heading("What they let pass")
        text.facts(together.shared([(m.title, states.passing(v.agreement)) for m, v in waiting.values()]))
        _what_changed(list(waiting.values()))
        with st.expander("Each table's terms in full"):
            for member, version in waiting.values():
                text.heading(f"{member.title}, version {version.number}")
                text.facts(describe_terms(version.held, version.layout))
        left, right = st.columns(2)
        with left:
            chosen = together.chosen({each: member.title for each, (member, _) in waiting.items()}, "undecided")
        right.text_input("Comment, needed to reject", key="comment")
        # The callbacks hold the versions that were on the screen, even if newer ones have been proposed since.
        shown = {v.reconciliation_id: v.number for each, (_, v) in waiting.items() if each in chosen}
        with st.container(horizontal=True):
            label = f"Approve {counted(len(shown), 'table')}"
            st.button(label, "approve", on_click=_decide, args=(me, group, shown, groups.approve), type="primary")
            label = f"Reject {counted(len(shown), 'table')}"
            st.button(label, "reject", on_click=_decide, args=(me, group, shown, groups.reject))


def rejections(group: Group) -> None:
    """Why tables' terms were rejected, and the way on."""
    said = [(m.title, [f"{no.by.name}: “{no.comment}”"]) for m in group.members if (no := m.rejection)]
    if not said:
        return
    with st.container(border=True):
        text.heading(f"The terms of {counted(len(said), 'table')} were rejected")
        text.facts(together.shared(said))
        text.plain(
            "The same terms cannot be put to the owners again. A steward can edit the group or a table's agreement, "
            "and the owner can approve them after all on that agreement's page.",
            quiet=True,
        )


def _what_changed(waiting: list[tuple[Member, Version]]) -> None:
    since: dict[str, list[tuple[str, list[str]]]] = {}
    for member, version in waiting:
        for baseline in member.baselines:
            since.setdefault(_since(baseline), []).append((member.title, _changes(baseline.version, version)))
    for words, tables in since.items():
        text.heading(f"What changed since {words}")
        text.facts(together.shared(tables))


def _since(baseline: Baseline) -> str:
    if baseline.version.agreed:
        return "they were last agreed"
    return "you approved them" if baseline.approved else "they were rejected"


def _changes(old: Version, new: Version) -> list[str]:
    changes = describe_changes(old.held, new.held, old.layout, new.layout)
    said = [f"Before: {each.before or 'not stated.'} Now: {each.after or 'not stated.'}" for each in changes]
    return said or ["Nothing in the terms."]


def _decide(me: workflow.User, group: Group, shown: dict[str, int], decide: Decide) -> None:
    with showing_errors():
        together.passed_over(decide(me, group.id, shown, st.session_state["comment"]))
        st.session_state["comment"] = ""
