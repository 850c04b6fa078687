"""An owner's yes or no to many versions at once."""

from collections.abc import Callable

import streamlit as st

from pages._ui import showing_errors, text
from recon_core import workflow
from recon_core.report.terms import describe_changes, describe_terms, lets_pass
from recon_core.report.wording import listed
from recon_core.result.numbers import counted
from recon_core.workflow import Version, groups
from recon_core.workflow.groups import Group, Member

Decide = Callable[[workflow.User, str, dict[str, int], str], list[str]]
_EXACT = "Nothing: every row and every column must agree exactly."


def ask(me: workflow.User, group: Group) -> None:
    waiting = {each.id: (each, each.to_approve) for each in group.members if each.to_approve}
    if not waiting:
        return
    with st.container(border=True):
        text.heading(f"You are asked to approve the terms of {counted(len(waiting), 'table')}")
        text.plain(
            "The terms say what will count as the same. Approving them does not say that the data is right: each "
            "result is signed on its own. Nobody can change the terms without asking you again.",
            quiet=True,
        )
        text.heading("What they let pass")
        text.facts(_let_pass([*waiting.values()]))
        if changes := [(m.title, change) for m, version in waiting.values() for change in _changes(m, version)]:
            text.heading("What changed since they were last agreed")
            text.facts(changes)
        with st.expander("Each table's terms in full"):
            for member, version in waiting.values():
                text.heading(f"{member.title}, version {version.number}")
                text.facts(describe_terms(version.agreement, version.layout))
        left, right = st.columns(2)
        label = "Leave these for later"
        held = left.multiselect(label, waiting, format_func=lambda each: waiting[each][0].title, placeholder="None")
        right.text_input("Comment, needed to reject", key="comment")
        # The callbacks hold the versions that were on the screen, even if newer ones have been proposed since.
        shown = {v.reconciliation_id: v.number for each, (_, v) in waiting.items() if each not in held}
        with st.container(horizontal=True):
            label = f"Approve {counted(len(shown), 'table')}"
            st.button(label, "approve", on_click=_decide, args=(me, group, shown, groups.approve), type="primary")
            label = f"Reject {counted(len(shown), 'table')}"
            st.button(label, "reject", on_click=_decide, args=(me, group, shown, groups.reject))


def _let_pass(waiting: list[tuple[Member, Version]]) -> list[tuple[str, str]]:
    """Each sentence once, under the tables that it is true of."""
    tables: dict[str, list[str]] = {}
    for member, version in waiting:
        for sentence in lets_pass(version.agreement) or [_EXACT]:
            tables.setdefault(sentence, []).append(member.title)
    facts = []
    for sentence, titles in sorted(tables.items(), key=lambda item: -len(item[1])):
        if len(titles) > 3:
            others = [member.title for member, _ in waiting if member.title not in titles]
            which = f"all but {listed(others)}" if len(others) < len(titles) else listed(titles)
            facts.append((counted(len(titles), "table"), f"{sentence} This holds for {which if others else 'all'}."))
        else:
            facts.append((listed(titles), sentence))
    return facts


def _changes(member: Member, new: Version) -> list[str]:
    if (old := member.agreed_before) is None:
        return []
    changes = describe_changes(old.agreement, new.agreement, old.layout, new.layout)
    return [f"Before: {each.before or 'not stated.'} Now: {each.after or 'not stated.'}" for each in changes]


def _decide(me: workflow.User, group: Group, shown: dict[str, int], decide: Decide) -> None:
    with showing_errors():
        for refusal in decide(me, group.id, shown, st.session_state["comment"]):
            st.warning(text.escaped(refusal), icon=":material/warning:")
        st.session_state["comment"] = ""
