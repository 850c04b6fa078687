"""How the columns pair, and each one's role and rules."""

from functools import partial

import streamlit as st

from pages._parts.terms import fields
from pages._ui import tables, text
from recon_core.agreement import SIDES, fold_name
from recon_core.report import wording
from recon_core.report.terms_facts import TYPE_WORDS
from recon_core.result import ColumnLayout, Survey
from recon_core.workflow import DraftForm

_ROLES = {
    "key": "Key",
    "compare": "Compared",
    "context": "Context only",
    "ignore": "Ignored",
    "unpaired": "Not paired",
}
_RULES = {
    "type": "type",
    "source_sql": "expression",
    "target_sql": "expression",
    "trim": "trimmed",
    "ignore_case": "any case",
    "map": "translated",
    "round": "rounded",
    "truncate": "truncated",
    "tolerance": "tolerance",
    "sensitive": "sensitive",
}
_UNITS = ("microsecond", "millisecond", "second", "minute", "hour", "day")


def section(draft: DraftForm, survey: Survey) -> None:
    columns = {column.name: column for column in survey.layout.columns}
    _overview(draft, survey)
    for at, pair in enumerate(survey.proposed[:10]):
        label = text.escaped(f"Pair `{pair.source}` with `{pair.target}`: {pair.reason}")
        st.button(label, key=f"pair.{at}", on_click=draft.pair, args=(survey, pair.source, pair.target))
    present = set(map(fold_name, columns))
    if gone := [name for name in draft.get(("columns",), {}) if fold_name(name) not in present]:
        label = text.escaped(f"Take out the terms for {wording.names(gone)}, which neither side has")
        st.button(label, key="forget", on_click=draft.amend, args=({"columns": dict.fromkeys(gone)},))
    labels = {"context": "Show as context, and never compare", "ignore": "Ignore"}
    for (role, label), place in zip(labels.items(), st.columns(2), strict=True):
        chosen = [name for name, terms in draft.get(("columns",), {}).items() if terms.get("role") == role]
        names = fields.including((name for name, column in columns.items() if draft.role_of(column) != "key"), chosen)
        binding = fields.selected(f"role.{role}", chosen, partial(_set_role, draft, role, chosen))
        place.multiselect(label, names, placeholder="No columns", **binding)
    extents = {None: "Every column", "listed": "Only the columns that I list", "totals": "Only totals, and no rows"}
    fields.choice(draft, ("compare",), "Compare", extents)
    if draft.get(("compare",)) == "listed":
        listed = list(draft.get(("columns",), {}))
        binding = fields.selected("listed", listed, partial(_set_listed, draft))
        hint = "Taking a column off this list takes its rules with it."
        st.multiselect("Listed columns", fields.including(columns, listed), help=hint, **binding)
    name = st.selectbox("Pair a column, or give it rules", columns, None, key="column", placeholder="Choose a column")
    if name:
        with st.container(border=True):
            _rules(draft, survey, columns[name])


def _overview(draft: DraftForm, survey: Survey) -> None:
    listed = {fold_name(name): terms for name, terms in draft.get(("columns",), {}).items()}

    def row(column: ColumnLayout) -> list[str]:
        rules = dict.fromkeys(word for term, word in _RULES.items() if term in listed.get(fold_name(column.name), {}))
        role = draft.role_of(column)
        totalled = ["totalled"] if column.totalled and role != "key" else []
        names = (f"{column.names[side]} ({column.types[side]})" if column.names[side] else "–" for side in SIDES)
        return [*names, _ROLES[role], ", ".join([*totalled, *rules])]

    header = [*map(draft.label, SIDES), "Role", "Rules"]
    tables.grid(tables.TextTable(header, [row(column) for column in survey.layout.columns], labels=4))


def _set_role(draft: DraftForm, role: str, before: list[str], names: list[str]) -> None:
    draft.set_role(None, set(before) - set(names))
    draft.set_role(role, names)


def _set_listed(draft: DraftForm, names: list[str]) -> None:
    draft.set(("columns",), {name: draft.get(draft.column(name), {}) for name in names} or None)


def _rules(draft: DraftForm, survey: Survey, column: ColumnLayout) -> None:
    at = partial(draft.column, column.name)
    kinds = {column.types.source, column.types.target}
    first, second, third = st.columns(3)
    if column.names.source:
        free = [each.names.target for each in survey.layout.columns if each.names.target and not each.names.source]
        first.selectbox(
            text.escaped(f"In {draft.label('target')} it is"),
            fields.including(filter(None, [column.names.target]), free),
            index=None,
            placeholder="No column",
            **fields.selected(".".join(at("target")), column.names.target, partial(draft.pair, survey, column.name)),
        )
    else:
        first.caption(text.escaped(f"To pair it, choose its column of {draft.label('source')} above."))
    with second:
        types = {kind: words[:1].upper() + words[1:] for kind, words in TYPE_WORDS.items()}
        fields.choice(draft, at("type"), "Read it as", {None: "Whatever is detected", **types})
    with third:
        fields.choice(draft, at("total"), "Add it up", {None: "If it has decimals", True: "Yes", False: "No"})
    with st.container(horizontal=True, gap="medium"):
        fields.tick(draft, at("trim"), "Spaces at the ends do not count")
        fields.tick(draft, at("ignore_case"), "Upper and lower case are the same")
        fields.tick(draft, at("sensitive"), "Sensitive: mask its values")
    first, second = st.columns(2)
    calculated = any(draft.get(at(f"{side}_sql")) for side in SIDES)
    with first:
        if "number" in kinds or calculated or draft.get(at("round")) is not None:
            fields.text(draft, at("round"), "Round to this many decimals", placeholder="No rounding")
        if "timestamp" in kinds or calculated or draft.get(at("truncate")):
            units = {None: "Exactly"} | {unit: f"To the {unit}" for unit in _UNITS}
            fields.choice(draft, at("truncate"), "Compare times", units)
    for side, place in zip(SIDES, st.columns(2), strict=True):
        with place:
            label = text.escaped(f"Work it out in {draft.label(side)} (SQL)")
            hint = "An expression over that side's own columns, such as `net + tax`. One that divides needs rounding."
            fields.text(draft, at(f"{side}_sql"), label, placeholder="Take it as it is", help=hint)
    titles = (text.escaped(f"{draft.label('source')} says"), text.escaped(f"{draft.label('target')} says"))
    fields.pairs(draft, at("map"), titles, text.escaped(f"Translate a value of {draft.label('source')}"))
