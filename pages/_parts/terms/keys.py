"""The key, the key finder's candidates, and rolling rows up to the grain."""

from functools import partial

import streamlit as st

from pages._parts.terms import fields
from pages._ui import text
from recon_core.agreement import SIDES, SideName
from recon_core.report.input_facts import named
from recon_core.result import KeyCandidate, KeyCheck, KeyReport, Layout
from recon_core.text import counted, listed
from recon_core.workflow import DraftForm

_MOST_CANDIDATES = 8
_FUNCTIONS = {"sum": "Add up", "min": "Take the lowest of", "max": "Take the highest of", "count": "Count"}


def problems(draft: DraftForm, candidate: KeyCandidate) -> list[str]:
    """Sentences for the weaknesses of a key. Repeats are no weakness on a side that is rolled up."""
    checks = candidate.checks
    repeats = {side: checks[side].duplicate_groups for side in SIDES if draft.get((side, "roll_up")) is None}
    found = []
    if total := sum(repeats.values()):
        keys = listed(f"{counted(count, 'key')} in {draft.label(side)}" for side, count in repeats.items() if count)
        found.append(f"{keys} {'is' if total == 1 else 'are'} repeated.")
    if empty := [side for side in SIDES if checks[side].null_rows]:
        rows = listed(f"{counted(checks[side].null_rows, 'row')} of {draft.label(side)}" for side in empty)
        found.append(f"The key is empty in {rows}.")
    return [*found, _sentence(candidate.doubt)] if candidate.doubt else found


def offers(draft: DraftForm, report: KeyReport) -> None:
    for at, offer in enumerate(report.offers):
        st.button(text.escaped(offer.label), key=f"offer.{at}", on_click=draft.amend, args=(offer.changes,))


def section(draft: DraftForm, layout: Layout, report: KeyReport | None) -> None:
    paired = [column.name for column in layout.columns if column.role != "unpaired"]
    keyless = draft.get(("key",)) == []
    label = "Columns that together identify a row"
    fields.picks(draft, ("key",), label, paired, disabled=keyless, placeholder="Choose columns")
    st.checkbox(
        "There is no key: compare whole rows",
        help="A changed row then shows as one row missing from each side.",
        **fields.bound("keyless", keyless, draft.set_keyless),
    )
    if report:
        _candidates(draft, report)
    st.multiselect(
        "Names to try as keys",
        fields.including(["*id", "*key", "*no", "*number", "*code", "*ref"], draft.patterns),
        accept_new_options=True,
        select_all=False,
        placeholder="The usual ones",
        help="A star stands for any letters.",
        **fields.selected("patterns", draft.patterns, partial(setattr, draft, "patterns")),
    )
    if not keyless:
        for side, place in zip(SIDES, st.columns(2, gap="medium"), strict=True):
            with place:
                _roll_up(draft, side, layout)


def _sentence(phrase: str) -> str:
    return f"{phrase[:1].upper()}{phrase[1:].rstrip('.')}."


def _check_words(check: KeyCheck) -> str:
    counts = [counted(check.rows, "row"), f"{counted(check.duplicate_groups, 'key')} repeated"]
    return f"{', '.join(counts)}, {check.null_rows:,} empty"


def _candidates(draft: DraftForm, report: KeyReport) -> None:
    if not report.candidates:
        text.prose("No columns were found that identify a row on both sides.", quiet=True)
        return
    widths, used = [5, 4, 4, 2, 2], draft.key_in(report)
    for place, title in zip(st.columns(widths), ["Candidate", *map(draft.label, SIDES), "Shared keys"], strict=False):
        place.caption(text.escaped(title))
    for at, candidate in enumerate(report.candidates):
        if at >= _MOST_CANDIDATES and candidate is not used:
            continue
        name, *checks, shared, action = st.columns(widths, vertical_alignment="center")
        reasons = " ".join(map(_sentence, filter(None, [candidate.origin, candidate.doubt])))
        name.markdown(f"{text.escaped(named(candidate.columns))}  \n:small[{text.escaped(reasons)}]")
        for side, place in zip(SIDES, checks, strict=True):
            check = candidate.checks[side]
            status = f":green[✓] {check.status}" if check.unique else f":orange[≠] {check.status}"
            place.markdown(f"{status}  \n:small[{_check_words(check)}]")
        shared.markdown(f"{candidate.shared:,}")
        action.button(
            "In use" if candidate is used else "Use",
            key=f"candidate.{at}",
            disabled=candidate is used,
            on_click=draft.set,
            args=(("key",), list(candidate.columns)),
        )


def _roll_up(draft: DraftForm, side: SideName, layout: Layout) -> None:
    place = (side, "roll_up")
    functions: dict[str, str] | None = draft.get(place)

    def choose(function: str, columns: list[str]) -> None:
        others = {column: used for column, used in draft.get(place, {}).items() if used != function}
        draft.set(place, others | dict.fromkeys(columns, function))

    st.checkbox(
        text.escaped(f"{draft.label(side)} has several rows for a key: roll them up into one"),
        help="Every other compared column must be the same in all the rows of a key.",
        **fields.bound(f"{side}.roll_up", functions is not None, lambda on: draft.set(place, {} if on else None)),
    )
    if functions is None:
        return
    key = draft.get(("key",), ())
    names = [column.name for column in layout.columns if column.names[side] and column.name not in key]
    for function, label in _FUNCTIONS.items():
        chosen = [column for column, used in functions.items() if used == function]
        binding = fields.selected(f"{side}.roll_up.{function}", chosen, partial(choose, function))
        st.multiselect(label, fields.including(names, chosen), select_all=False, placeholder="No columns", **binding)
