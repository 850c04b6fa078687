"""Which rows of a side are compared: conditions of column, operator and value, or SQL."""

from dataclasses import dataclass, replace
from functools import partial

import streamlit as st

from pages._parts.terms import fields
from pages._ui import text
from recon_core.agreement import SideName
from recon_core.errors import AgreementError
from recon_core.result import SideSurvey
from recon_core.sources.sql import conditions
from recon_core.sources.sql.conditions import WITH_LIST, WITHOUT_VALUE, Operator, PopulationCondition
from recon_core.text import counted
from recon_core.workflow import DraftForm


def section(draft: DraftForm, side: SideName, found: SideSurvey, *, counted_now: bool) -> None:
    builder = _Builder(draft, side, found)
    rows = builder.rows()
    st.markdown(f"**{text.escaped(draft.label(side).strip())}**")
    if rows is None or st.toggle("Write SQL", key=f"{side}.sql", on_change=builder.drop_unfinished):
        label = "Keep the rows for which this SQL is true"
        fields.text(draft, (side, "population"), label, lines=True, placeholder="Every row")
    else:
        for at, row in enumerate(rows):
            builder.show(at, row)
        label = "And only where" if rows else "Keep only the rows where"
        binding = fields.selected(f"{side}.condition.new", None, builder.add)
        st.selectbox(label, list(found.columns), None, placeholder="Choose a column", **binding)
    if side in draft.conditions:
        try:
            conditions.to_sql(rows or [], found.columns, found.dialect)
        except AgreementError as problem:
            st.warning(text.escaped(str(problem)))
    elif counted_now and found.rows is not None and found.kept is not None:
        text.prose(f"Keeps {found.kept:,} of {counted(found.rows, 'row')}.")


@dataclass(frozen=True)
class _Builder:
    draft: DraftForm
    side: SideName
    found: SideSurvey

    def rows(self) -> list[PopulationCondition] | None:
        if (typed := self.draft.conditions.get(self.side)) is not None:
            return list(typed)
        return conditions.from_sql(self.draft.get((self.side, "population")), self.found.dialect)

    def write(self, rows: list[PopulationCondition]) -> None:
        try:
            self.draft.set((self.side, "population"), conditions.to_sql(rows, self.found.columns, self.found.dialect))
            self.draft.conditions.pop(self.side, None)
        except AgreementError:
            self.draft.conditions[self.side] = rows

    def drop_unfinished(self) -> None:
        self.draft.conditions.pop(self.side, None)

    def add(self, column: str | None) -> None:
        if column:
            self.write([*(self.rows() or []), PopulationCondition(column, Operator.IS)])

    def remove(self, at: int) -> None:
        self.write([row for place, row in enumerate(self.rows() or []) if place != at])

    def set_operator(self, at: int, words: str) -> None:
        rows, operator = self.rows() or [], Operator(words)
        most = None if operator in WITH_LIST else 0 if operator in WITHOUT_VALUE else 1
        rows[at] = replace(rows[at], operator=operator, values=rows[at].values[:most])
        self.write(rows)

    def set_values(self, at: int, entered: str | list[str] | None) -> None:
        rows = self.rows() or []
        rows[at] = replace(rows[at], values=tuple(filter(None, entered if isinstance(entered, list) else [entered])))
        self.write(rows)

    def show(self, at: int, row: PopulationCondition) -> None:
        key, kind = f"{self.side}.condition.{at}", self.found.columns.get(row.column, "text")
        first, second, third = st.columns([5, 5, 2], vertical_alignment="bottom")
        operators = fields.including(map(str, conditions.operators_for(kind)), [str(row.operator)])
        binding = fields.selected(f"{key}.operator", str(row.operator), partial(self.set_operator, at))
        first.selectbox(text.code(row.column), operators, **binding)
        write, value = partial(self.set_values, at), next(iter(row.values), None)
        known = self.found.choices.get(row.column, ())
        choices = fields.including(known, row.values)
        if row.operator in WITH_LIST:
            binding = fields.selected(f"{key}.values", list(row.values), write)
            second.multiselect("Values", choices, accept_new_options=True, select_all=False, **binding)
        elif known and row.operator in (Operator.IS, Operator.IS_NOT):
            binding = fields.selected(f"{key}.choice", value, write)
            second.selectbox("Value", choices, None, accept_new_options=True, placeholder="Choose", **binding)
        elif row.operator not in WITHOUT_VALUE:
            hint = "2026-01-31" if kind in ("date", "timestamp") else None
            second.text_input("Value", placeholder=hint, **fields.bound(f"{key}.value", value or "", write))
        third.button("Remove", key=f"{key}.remove", type="tertiary", on_click=self.remove, args=(at,))
