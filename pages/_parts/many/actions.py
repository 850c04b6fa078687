"""Approving, signing and scheduling many tables at once."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import streamlit as st

from pages._ui import showing_errors, tables, text, timing
from recon_core import workflow
from recon_core.agreement import SIDES
from recon_core.report import marks, wording
from recon_core.report.tables import inputs_table
from recon_core.report.terms import describe_changes, describe_terms
from recon_core.text import counted, listed
from recon_core.web import states
from recon_core.workflow import Baseline, Run, Version, groups
from recon_core.workflow.groups import Group, Member

_NAMED = 3
GroupDecision = Callable[[workflow.User, str, dict[str, int], str], list[str]]


def show_refusals(refusals: Sequence[str]) -> None:
    """Say why some tables were passed over, if any were."""
    if refusals:
        st.warning(text.escaped("\n".join(["These were passed over:", *refusals])), icon=":material/warning:")


def ask_approval(me: workflow.User, group: Group) -> None:
    """Draw the terms that wait for the reader, with buttons to approve or reject them all."""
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
        text.facts(_by_sentence([(m.title, states.passing(v.agreement)) for m, v in waiting.values()]))
        _what_changed(list(waiting.values()))
        with st.expander("Each table's terms in full"):
            for member, version in waiting.values():
                text.heading(f"{member.title}, version {version.number}")
                text.facts(describe_terms(version.held, version.layout))
        left, right = st.columns(2)
        with left:
            chosen = _not_postponed({each: member.title for each, (member, _) in waiting.items()}, "undecided")
        right.text_input("Comment, needed to reject", key="comment")
        # The callbacks hold the versions that were on the screen, even if newer ones have been proposed since.
        shown = {v.reconciliation_id: v.number for each, (_, v) in waiting.items() if each in chosen}
        with st.container(horizontal=True):
            label = f"Approve {counted(len(shown), 'table')}"
            st.button(label, "approve", on_click=_decide, args=(me, group, shown, groups.approve), type="primary")
            label = f"Reject {counted(len(shown), 'table')}"
            st.button(label, "reject", on_click=_decide, args=(me, group, shown, groups.reject))


def rejections(group: Group) -> None:
    """Show why tables' terms were rejected, and what to do next."""
    said = [(m.title, [f"{no.by.name}: “{no.comment}”"]) for m in group.members if (no := m.rejection)]
    if not said:
        return
    with st.container(border=True):
        text.heading(f"The terms of {counted(len(said), 'table')} were rejected")
        text.facts(_by_sentence(said))
        text.plain(
            "The same terms cannot be put to the owners again. A steward can edit the group or a table's agreement, "
            "and the owner can approve them after all on that agreement's page.",
            quiet=True,
        )


def ask_signature(me: workflow.User, group: Group) -> None:
    """Draw the reconciled runs that wait for the reader, with a button to sign them all."""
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
        for which, warning in _by_sentence([(title, _warnings(run)) for title, run in waiting]):
            text.notice(f"{which}: {warning}", states.NOTICE)
        if unchecked := _by_sentence([(t, [e.text for e in run.result.not_checked]) for t, run in waiting]):
            text.heading("What was not checked")
            text.facts(unchecked)
        if notes := _by_sentence([(title, _notes(run)) for title, run in waiting]):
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
            chosen = _not_postponed({run.id: title for title, run in waiting}, "unsigned")
        right.text_input("Comment (optional)", key="signing_comment")
        # The callback holds the digests that were on the screen.
        shown = {run.id: run.digest for _, run in waiting if run.id in chosen}
        label = f"Sign off {counted(len(shown), 'table')}"
        st.button(label, "sign", on_click=_sign, args=(me, group, shown), type="primary")


def schedule(me: workflow.User, group: Group) -> None:
    """Draw the tables' schedules, and the form that sets them all at once."""
    schedules = groups.schedules(me, group).values()
    times = Counter(each.words if each.next_at else f"Paused. Otherwise: {each.words}" for each in schedules)
    may_set = group.may_run and any(member.agreed for member in group.members)
    if not (times or may_set):
        return
    text.heading("Schedule")
    if times:
        text.facts((counted(count, "table"), words) for words, count in times.most_common())
    if not may_set:
        return
    with st.expander("Run these tables by themselves", key="schedule_section"), showing_errors():
        running = [each for each in schedules if each.next_at]
        paused = len(schedules) - len(running)
        line, zone, ask = timing.choose(next(iter(running or schedules), None), group.plan.timezone, group.id)
        text.plain("This replaces any schedule that a table has.", quiet=True)
        if paused:
            which = counted(paused, "paused schedule stays", "paused schedules stay")
            text.notice(f"{which} paused until you choose Resume.", states.PAUSED)
        actions, refusals = st.container(horizontal=True), None
        if actions.button("Schedule every table", key="schedule", type="primary"):
            refusals = groups.schedule(me, group.id, line, zone, ask_owners=ask)
        if running and actions.button("Pause", key="pause"):
            refusals = groups.pause(me, group.id)
        if paused and actions.button("Resume", key="resume"):
            refusals = groups.pause(me, group.id, False)
        if schedules and actions.button("Remove their schedules", key="unschedule"):
            refusals = groups.unschedule(me, group.id)
        if refusals is not None:
            st.session_state["unscheduled"] = refusals
            st.rerun()
        show_refusals(st.session_state.pop("unscheduled", []))


def _by_sentence(tables: Sequence[tuple[str, Iterable[str]]]) -> list[tuple[str, str]]:
    """Each distinct sentence with the tables that it is true of, the commonest first."""
    having: dict[str, list[str]] = {}
    for title, sentences in tables:
        for sentence in dict.fromkeys(sentences):
            having.setdefault(sentence, []).append(title)
    facts = []
    for sentence, titles in sorted(having.items(), key=lambda item: -len(item[1])):
        others = [title for title, _ in tables if title not in titles]
        if len(titles) <= _NAMED:
            facts.append((listed(titles), sentence))
        elif not others:
            facts.append((f"All {counted(len(titles), 'table')}", sentence))
        else:
            which = f"all but {listed(others)}" if len(others) < len(titles) else listed(titles)
            facts.append((counted(len(titles), "table"), f"{sentence} This holds for {which}."))
    return facts


def _not_postponed(titles: Mapping[str, str], key: str) -> set[str]:
    """Draw a list for leaving some until later, and return the ids of the rest."""
    later = st.multiselect("Leave these for later", titles, None, titles.__getitem__, key, placeholder="None")
    return titles.keys() - later


def _what_changed(waiting: list[tuple[Member, Version]]) -> None:
    since: dict[str, list[tuple[str, list[str]]]] = {}
    for member, version in waiting:
        for baseline in member.baselines:
            since.setdefault(_since(baseline), []).append((member.title, _changes(baseline.version, version)))
    for words, changes in since.items():
        text.heading(f"What changed since {words}")
        text.facts(_by_sentence(changes))


def _since(baseline: Baseline) -> str:
    if baseline.version.agreed:
        return "they were last agreed"
    return "you approved them" if baseline.approved else "they were rejected"


def _changes(old: Version, new: Version) -> list[str]:
    changes = describe_changes(old.held, new.held, old.layout, new.layout)
    said = [f"Before: {each.before or 'not stated.'} Now: {each.after or 'not stated.'}" for each in changes]
    return said or ["Nothing in the terms."]


def _decide(me: workflow.User, group: Group, shown: dict[str, int], decide: GroupDecision) -> None:
    with showing_errors():
        show_refusals(decide(me, group.id, shown, st.session_state["comment"]))
        st.session_state["comment"] = ""


def _warnings(run: Run) -> list[str]:
    cautions = [sentence for sentence, _ in states.cautions(run, text.zone())]
    alone = ["You own both sides, so yours is the only signature."] if len(run.my_sides) == len(SIDES) else []
    return [*cautions, *(each.text for each in (*run.warnings, *run.result.caveats)), *alone]


def _notes(run: Run) -> list[str]:
    return [f"{states.note_action(note)} by {note.by.name}: {note.text}" for note in run.review.notes]


def _sign(me: workflow.User, group: Group, shown: dict[str, str]) -> None:
    with showing_errors():
        show_refusals(groups.sign(me, group.id, shown, st.session_state["signing_comment"]))
        st.session_state["signing_comment"] = ""
