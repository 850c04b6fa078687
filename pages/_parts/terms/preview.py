"""What a trial of the draft would compare, with a button to fix whatever stands in its way."""

import streamlit as st

from pages._parts.terms import keys, passes, reading
from pages._parts.terms.editor import Editor
from pages._ui import text
from recon_core.agreement import SIDES, Agreement, other
from recon_core.report import marks
from recon_core.report.terms import describe_terms
from recon_core.report.wording import listed, names
from recon_core.result import Survey
from recon_core.text import counted
from recon_core.workflow import DraftForm, SetupReport

_OFFERED_PERIODS = {
    "previous_month": "The previous month",
    "previous_day": "The previous day",
    "before_today": "All before today",
}


def show(editor: Editor, agreement: Agreement | None, survey: Survey, setup: SetupReport) -> None:
    draft, report, candidate = editor.draft, setup.keys, setup.key
    text.heading("What will be compared")
    key = draft.get(("key",))
    problems = keys.problems(draft, candidate) if candidate else []
    lines = []
    if key:
        shared = f" The sides share {counted(candidate.shared, 'key')}." if candidate else ""
        lines.append(("Key", f"Rows are matched by {names(key)}.{shared}"))
    elif draft.passes:
        lines.append(("Key", f"None is shared, so rows are matched in passes. Change them under “{passes.SECTION}”."))
    elif key == []:
        lines.append(("Key", "None: whole rows are compared."))
    lines += passes.sentences(draft, setup.passes)
    sentences = describe_terms(agreement) if agreement else []
    lines += [(topic, sentence) for topic, sentence in sentences if topic in ("Roll-up", "Totals")]
    text.facts([*lines, *_columns(draft, survey), ("Rows", _rows(draft, survey, setup))])
    if draft.passes:
        passes.offer_carrying(draft)
    for doubt in survey.lacking:
        reading.ask(draft, doubt)
    for sentence in setup.unsettled:
        text.notice(sentence, marks.PARTLY)
    for at, offer in enumerate(survey.reshaping[:1]):
        st.button(
            text.escaped(offer.label), key=f"reshape.{at}", on_click=draft.amend, args=(offer.changes,), wrap=True
        )
    _proposed_window(draft, setup)
    _offered_window(draft, setup)
    _offered_period(draft, setup)
    if setup.unscanned:
        _offer_scan(editor, listed(map(draft.label, setup.unscanned)))
    elif key is None and not draft.passes:
        advice = "Press a button below, or choose one" if report and report.offers else "Choose one"
        text.notice(f"No key is chosen yet. {advice} under “Key and roll-up”.", marks.PARTLY)
    elif problems and not draft.passes:
        text.notice(" ".join([*problems, "Other keys are under “Key and roll-up”."]), marks.PARTLY)
    if report and report.offers and (key is None or problems) and not draft.passes:
        with st.container(horizontal=True):
            keys.offers(draft, report)
    _unpaired(draft, survey)
    for column in survey.vanished:
        reading.ask(draft, column)
    if caveats := _not_asked_elsewhere(survey):
        text.prose(" ".join(caveats), quiet=True)


def _not_asked_elsewhere(survey: Survey) -> list[str]:
    """The caveats, less those that a side's own card shows as a question."""
    asked = {each.text for side in SIDES for each in survey.sides[side].doubts}
    asked |= {each.text for lookup in survey.lookups.values() for each in lookup.doubts}
    asked |= {each.text for side in SIDES for each in survey.sides[side].questions}
    return [caveat.text for caveat in survey.caveats if caveat.text not in asked]


def _columns(draft: DraftForm, survey: Survey) -> list[tuple[str, str]]:
    def having(*roles: str) -> list[str]:
        return [column.name for column in survey.layout.columns if draft.role_of(column) in roles]

    compared = f"{names(having('compare'))}." if having("compare") else "None, only the keys."
    lines = [("Values", "Only their totals." if draft.get(("compare",)) == "totals" else compared)]
    pairs = [
        f"{_operand(name, own.get('source_sql'))} with {_operand(own['target'], own.get('target_sql'))}"
        for name, own in draft.get(("columns",), {}).items()
        if "target" in own
    ]
    if pairs:
        more = f", and {len(pairs) - 6:,} more" if len(pairs) > 6 else ""
        lines.append(("Paired", ", ".join(pairs[:6]) + f"{more}."))
    if passed := having("context", "ignore"):
        lines.append(("Not compared", f"{names(passed)}."))
    return lines


def _operand(name: str, expression: str | None) -> str:
    return f"`{name}` (worked out)" if expression else f"`{name}`"


def _proposed_window(draft: DraftForm, setup: SetupReport) -> None:
    """A window leaves rows out, so one that the steward did not ask for is pointed out."""
    if not (window := setup.proposed_window):
        return
    file, table = draft.label(window.file_side), draft.label(other(window.file_side))
    outliers = f", and so are a few rows of {file}" if window.has_outliers else ""
    with st.container(horizontal=True, vertical_alignment="center"):
        text.prose(
            f"{file} is for {window.days[0]} to {window.days[1]}, so other dates in {table} are left "
            f"out{outliers}. Each run takes its period from its file, and you can change it.",
            quiet=True,
        )
        st.button("Compare every date", key="no_window", on_click=draft.set, args=(("window",), None))


def _offered_window(draft: DraftForm, setup: SetupReport) -> None:
    if column := setup.offered_window_column:
        text.prose(f"Every date is compared. Or, by `{column}`, compare only:", quiet=True)
        with st.container(horizontal=True):
            for period, label in _OFFERED_PERIODS.items():
                window = {"column": column, "period": period}
                st.button(label, key=f"offer.{period}", on_click=draft.set, args=(("window",), window))


def _offered_period(draft: DraftForm, setup: SetupReport) -> None:
    if not (period := setup.shared_period):
        return
    outliers = " The few rows with other dates are then left out." if period.has_outliers else ""
    with st.container(horizontal=True, vertical_alignment="center"):
        text.prose(
            f"Both files are for {period.days[0]} to {period.days[1]}, by `{period.column}`. If you will compare "
            f"other periods later, keep each run to its own.{outliers}",
            quiet=True,
        )
        window = {"column": period.column, "period": "chosen"}
        st.button("Keep each run to its period", key="offer.chosen", on_click=draft.set, args=(("window",), window))


def _offer_scan(editor: Editor, large: str) -> None:
    chosen = editor.draft.get(("key",))
    state = "The run will check that the key is unique." if chosen else "No key is chosen yet."
    with st.container(horizontal=True, vertical_alignment="center"):
        text.plain(f"{state} Looking at keys now means a scan of {large}, so Recon waits to be asked.", quiet=True)
        st.button("Check the key now" if chosen else "Find a key", key="scan", on_click=editor.allow_scan)


def _rows(draft: DraftForm, survey: Survey, setup: SetupReport) -> str:
    parts = []
    for side in SIDES:
        found = survey.sides[side]
        if found.rows is None or found.kept is None or (setup.focus and setup.focus.side == side):
            size = "Some" if draft.get((side, "population")) else f"All {found.rows:,}" if found.rows else "All"
        else:
            size = f"All {found.rows:,}" if found.kept == found.rows else f"{found.kept:,} of {found.rows:,}"
        parts.append(f"{size} in {draft.label(side)}.")
    column = draft.get(("window", "column"))
    return " ".join([*parts, *([f"Of those, the ones whose `{column}` is in the period."] if column else [])])


def _unpaired(draft: DraftForm, survey: Survey) -> None:
    alone = [column for column in survey.layout.columns if draft.role_of(column) == "unpaired"]
    if not alone:
        return
    owned = {side: [column.name for column in alone if column.names[side]] for side in SIDES}
    found = " ".join(f"Only {draft.label(side)} has {names(owned[side])}." for side in SIDES if owned[side])
    them = "it" if len(alone) == 1 else "them"
    remedy = f"A run cannot be reconciled until you pair {them} under “Columns”, or keep {them} as context."
    text.notice(f"{found} {remedy}", marks.PARTLY)
    st.button(
        f"Keep {them} as context: shown, not compared",
        key="as_context",
        on_click=draft.set_role,
        args=("context", [column.name for column in alone]),
    )
