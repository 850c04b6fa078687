"""A version in plain sentences: what changed, what it lets pass, and all its terms."""

import re
from difflib import SequenceMatcher
from itertools import groupby, product

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages._parts.agreement import approval
from pages._ui import text, theme
from recon_core import workflow
from recon_core.agreement import Agreement
from recon_core.report import marks
from recon_core.report.markup import QUOTED
from recon_core.report.terms import describe_changes, describe_terms
from recon_core.report.terms_effect import effect_of_change, passed_in, same_inputs
from recon_core.result import Result
from recon_core.web import states
from recon_core.workflow import Action, Baseline, Reconciliation, RunSummary, Version

_RUNS_TRIED = 4  # of each version, in the search for two on the same data
_LONG = 25
_Marked = list[tuple[str, bool]]


def show(me: workflow.User, reconciliation: Reconciliation, version: Version, runs: list[RunSummary]) -> None:
    finished = [run for run in runs if run.verdict]
    own = [run for run in finished if run.version == version.number][:_RUNS_TRIED]
    if not version.agreed:
        for baseline in reconciliation.baselines(version.number, me.email):
            earlier = baseline.version
            text.heading(f"What changed since version {earlier.number}, {_baseline_text(baseline)}")
            if earlier.rejection:
                rejections = (each for each in earlier.decisions if each.action == Action.REJECTED)
                for line in dict.fromkeys(map(approval.decision_text, rejections)):
                    text.plain(line, quiet=True)
            changes(earlier, version)
            if earlier.agreed:
                _effect(me, [run for run in finished if run.version == earlier.number][:_RUNS_TRIED], own)
    text.heading("What it lets pass")
    passing(version.agreement)
    if own and not version.agreed:
        if passed := passed_in(workflow.run(me, own[0].id).result):
            text.prose(f"In its last trial: {' '.join(passed)}")
        st.page_link(
            "result.py", label="See this version's last trial", icon=":material/rule:", query_params={"run": own[0].id}
        )
    text.heading("The terms")
    by_topic = groupby(describe_terms(version.held, version.layout), lambda term: term[0])
    text.facts((topic if at == 0 else "", term[1]) for topic, terms in by_topic for at, term in enumerate(terms))


def passing(agreement: Agreement) -> None:
    sentences = states.passing(agreement)
    with _scrolling(len(sentences)):
        text.bullets(sentences)


def changes(old: Version, new: Version, *, as_written: bool = False) -> None:
    """Draw what differs between two versions. Owners are today's, or with `as_written` those that the versions name."""
    before, after = (old.agreement, new.agreement) if as_written else (old.held, new.held)
    found = describe_changes(before, after, old.layout, new.layout)
    if not found:
        text.plain("Nothing in the terms.")
        return
    with _scrolling(len(found)):
        rows = [(each.topic, *_compared(each.before, each.after)) for each in found]
        theme.draw("changes.html", old=old, new=new, rows=rows)


def _baseline_text(baseline: Baseline) -> str:
    """Why this version is the one to compare with."""
    if baseline.version.agreed:
        return "the last one agreed"
    return "which you approved" if baseline.approved else "which was rejected"


def _compared(before: str | None, after: str | None) -> tuple[_Marked, _Marked]:
    """Both sentences in parts, each with whether it differs from the other's."""
    old, new = (re.split(r"(\s+)", QUOTED.sub(r"\1", each or "–")) for each in (before, after))
    steps = SequenceMatcher(str.isspace, old, new).get_opcodes()
    return (
        [("".join(old[start:end]), step != "equal") for step, start, end, _, _ in steps if start < end],
        [("".join(new[start:end]), step != "equal") for step, _, _, start, end in steps if start < end],
    )


def _scrolling(lines: int) -> DeltaGenerator:
    """A container for a list, which scrolls if the list is long."""
    if lines > _LONG:
        text.plain(f"{lines:,} in all. Scroll to read them.", quiet=True)
    return st.container(height=420 if lines > _LONG else "content")


def _effect(me: workflow.User, earlier: list[RunSummary], trials: list[RunSummary]) -> None:
    """Say what the change hides, if both versions were run on the same data."""

    def results(runs: list[RunSummary]) -> list[Result]:
        return [workflow.run(me, run.id).result for run in runs] if earlier and trials else []

    pairs = product(results(trials), results(earlier))
    if pair := next(((before, after) for after, before in pairs if same_inputs(before, after)), None):
        text.notice(
            f"Both versions were run on the same files or tables. {' '.join(effect_of_change(*pair))}", marks.PARTLY
        )
    else:
        text.plain(
            "To see what this change takes out of sight, both versions must be run on the same files or tables.",
            quiet=True,
        )
