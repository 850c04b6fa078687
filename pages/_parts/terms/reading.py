"""How each file was read, the settings that correct it, and its first rows."""

import streamlit as st

from pages._parts.terms import fields
from pages._ui import tables, text
from recon_core.agreement import SideName
from recon_core.comparison.columns.ambiguity import ANSWERS
from recon_core.report import marks
from recon_core.report.wording import reading_text
from recon_core.result import FileReading, NotChecked, SideSurvey
from recon_core.text import counted
from recon_core.workflow import DraftForm
from recon_core.workflow.connections import Focus

_PREVIEW_COLUMNS = 60


def summary(draft: DraftForm, side: SideName, found: SideSurvey, focus: Focus | None = None) -> None:
    """The side's size and how it was read, with a button for each answer to what could not be told."""
    size = [*([counted(found.rows, "row")] if found.rows is not None else []), counted(len(found.columns), "column")]
    notes = [reading_text(found.reading)] if found.reading else []
    if focus and focus.side == side:
        notes.append(f"showing rows of {focus.days[0]} to {focus.days[1]}")
    text.prose(" · ".join([", ".join(size), *notes]), quiet=True)
    for doubt in found.doubts:
        ask(draft, doubt)


def ask(draft: DraftForm, doubt: NotChecked) -> None:
    """Draw a doubt, with a button for each answer. An answer changes the terms."""
    if doubt.blocking:
        text.notice(doubt.text, marks.PARTLY)
    else:
        text.prose(doubt.text, quiet=True)
    with st.container(horizontal=True):
        for at, answer in enumerate(doubt.remedies):
            label, key = (
                text.escaped(answer.label),
                f"answer.{doubt.id.removeprefix('reading:').replace(':', '.')}.{at}",
            )
            st.button(label, key=key, on_click=draft.amend, args=(answer.changes,), wrap=True)


def preview(found: SideSurvey) -> None:
    header = [f"{name} ({kind})" for name, kind in found.columns.items()][:_PREVIEW_COLUMNS]
    rows = [[cell or "" for cell in row[:_PREVIEW_COLUMNS]] for row in found.preview]
    tables.grid(tables.TextTable(header, rows, labels=len(header)), height=min(35 * len(rows) + 38, 178))
    if len(found.columns) > _PREVIEW_COLUMNS:
        text.plain(f"The first {_PREVIEW_COLUMNS} of {len(found.columns):,} columns.", quiet=True)


def settings(draft: DraftForm, side: SideName, reading: FileReading | None) -> None:
    """Draw the settings for reading a file. With no `reading` it could not be read, so every one is offered."""

    def choice(setting: str, label: str, words: dict[object, str]) -> None:
        detected = getattr(reading, setting, None)
        if draft.get((side, "read", setting)) is not None or detected is None:
            unset = "Detect it"
        else:
            unset = f"Detected ({words.get(detected, detected)})"
        fields.choice(draft, (side, "read", setting), label, {None: unset, **words})

    def applies(setting: str) -> bool:
        return not reading or getattr(reading, setting) is not None or draft.get((side, "read", setting)) is not None

    if reading and reading.sheets:
        choice("sheet", "Sheet", {sheet: sheet for sheet in reading.sheets})
    elif applies("sheet"):
        fields.text(draft, (side, "read", "sheet"), "Sheet, if it is a workbook", placeholder="Detect it")
    first, second = st.columns(2)
    if applies("header_row"):
        with first:
            detected = f"Detected ({reading.header_row})" if reading else "Detect it"
            fields.text(draft, (side, "read", "header_row"), "Row with the column names", placeholder=detected)
        with second:
            choice("total_row", "Last row", {True: "A grand total", False: "Data"})
    if applies("delimiter"):
        with first:
            choice("delimiter", "Separated by", {",": "Commas", ";": "Semicolons", "\t": "Tabs", "|": "Bars"})
        with second:
            choice("encoding", "Encoding", {name: name for name in ("utf-8", "utf-16", "windows-1252", "shift_jis")})
    choice("decimal", "Numbers", ANSWERS["decimal"])
    choice("day_first", "Dates", ANSWERS["day_first"])
    words = ["n/a", "NA", "null", "NULL", "None", "-"]
    label = "Words that mean an empty cell"
    fields.picks(draft, (side, "read", "nulls"), label, words, accept_new_options=True, placeholder="None")
