"""Which dates are compared, and in which time zone."""

from functools import partial

import streamlit as st

from pages._parts.terms import fields
from pages._ui import text
from recon_core.agreement import SIDES
from recon_core.agreement.fields import LAST_DAYS
from recon_core.report.terms_facts import PERIOD_WORDS
from recon_core.result import Survey
from recon_core.workflow import DATE_TYPES, DraftForm

_PERIODS = {
    **{period: words[:1].upper() + words[1:] for period, words in PERIOD_WORDS.items()},
    "last_days": "A number of days before the run",
    "fixed": "Fixed dates",
}


def section(draft: DraftForm, survey: Survey) -> None:
    def choose(column: str | None) -> None:
        draft.set(("window",), column and {**draft.get(("window",), {"period": "chosen"}), "column": column})

    column = draft.get(("window", "column"))
    dated = [
        each.name
        for each in survey.layout.columns
        if each.types.source in DATE_TYPES or each.types.target in DATE_TYPES
    ]
    first, second = st.columns(2)
    first.selectbox(
        "Limit the rows by their date in",
        fields.including(dated, [column] if column else []),
        index=None,
        placeholder="No column: compare every date",
        help="If a column of dates is not offered, have it read as a date under Columns.",
        **fields.selected("window.column", column, choose),
    )
    if column:
        with second:
            _period(draft)
        _details(draft, survey)
    own, *others = st.columns(3)
    with own:
        fields.pick(draft, ("timezone",), "Time zone", text.ZONES, placeholder="UTC")
    for side, place in zip(SIDES, others, strict=True):
        with place:
            label = text.escaped(f"Zone of times in {draft.label(side)}")
            fields.pick(draft, (side, "timezone"), label, text.ZONES, placeholder="The same")


def _set_period(draft: DraftForm, period: str) -> None:
    draft.set(("window", "period"), {"fixed": None, "last_days": "last_7_days"}.get(period, period))
    for bound in () if period == "fixed" else ("start", "end"):
        draft.set(("window", bound), None)


def _period(draft: DraftForm) -> None:
    period = draft.get(("window", "period"), "fixed")
    last = LAST_DAYS.fullmatch(period)
    binding = fields.selected("window.period", "last_days" if last else period, partial(_set_period, draft))
    st.selectbox("Period", list(_PERIODS), format_func=_PERIODS.__getitem__, **binding)
    if last:
        binding = fields.bound("window.days", int(last[1]), lambda days: _set_period(draft, f"last_{days}_days"))
        st.number_input("Days", min_value=1, max_value=99_999, step=1, **binding)
    elif period == "fixed":
        first, second = st.columns(2)
        with first:
            fields.text(draft, ("window", "start"), "First day", placeholder="2026-01-01")
        with second:
            fields.text(draft, ("window", "end"), "Up to, but not including", placeholder="2026-02-01")


def _details(draft: DraftForm, survey: Survey) -> None:
    first, second = st.columns(2)
    with first:
        dated = [name for name, kind in survey.sides.target.columns.items() if kind in DATE_TYPES]
        label = text.escaped(f"In {draft.label('target')}, go by")
        fields.pick(draft, ("window", "target_column"), label, dated, placeholder="The column that it is paired with")
    with second:
        sides = {None: "Both sides"} | {side: f"The {side} only ({draft.label(side)})" for side in SIDES}
        hint = "With one side, the other is only searched by key, and its remaining rows are not reported."
        fields.choice(draft, ("window", "applies_to"), "Apply the limit to", sides, help=hint)
    fields.tick(draft, ("window", "undated"), "Leave out rows that have no date", ticked="exclude")
    if draft.get(("window", "reach")) or any(draft.in_database((side,)) for side in SIDES):
        label = "How far outside these dates a database is searched for a missing key"
        fields.text(draft, ("window", "reach"), label, placeholder="35d")
