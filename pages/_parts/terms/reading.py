"""How each file was read, the settings that correct it, and its first rows."""

from typing import Any

import streamlit as st

from pages._parts.terms import fields
from pages._ui import tables, text
from recon_core.agreement import SideName
from recon_core.comparison.columns.ambiguity import ANSWERS
from recon_core.report import marks
from recon_core.report.input_facts import named
from recon_core.report.wording import reading_text
from recon_core.result import FileReading, KeyCandidate, NotChecked, SideSurvey
from recon_core.result.survey import LINE_WORDS
from recon_core.text import counted
from recon_core.workflow import DraftForm, TermPath, shapes
from recon_core.workflow.connections import Focus

_PREVIEW_COLUMNS = 60


def summary(draft: DraftForm, found: SideSurvey, focus: Focus | None = None) -> None:
    """The table's size and how it was read, with a button for each answer to what could not be told."""
    size = [*([counted(found.rows, "row")] if found.rows is not None else []), counted(len(found.columns), "column")]
    notes = [reading_text(found.reading)] if found.reading else []
    if focus:
        notes.append(f"showing rows of {focus.days[0]} to {focus.days[1]}")
    text.prose(" · ".join([", ".join(size), *notes]), quiet=True)
    for doubt in found.doubts:
        ask(draft, doubt)


def ask(draft: DraftForm, doubt: NotChecked) -> None:
    """Draw a doubt, with a button for each answer. An answer changes the terms."""
    if doubt.blocking:
        text.notice(doubt.in_full, marks.PARTLY)
    else:
        text.prose(doubt.in_full, quiet=True)
    with st.container(horizontal=True):
        for at, answer in enumerate(doubt.remedies):
            label, key = (
                text.escaped(answer.label),
                f"answer.{doubt.id.removeprefix('reading:').replace(':', '.')}.{at}",
            )
            st.button(label, key=key, on_click=draft.amend, args=(answer.changes,), wrap=True)


def steps(draft: DraftForm, side: SideName, found: SideSurvey, key: KeyCandidate | None) -> None:
    """What is done to a side before it is compared, with its rows after each step. Nothing for a plain table."""
    formulas = shapes.worked_out(draft, side)
    if not (found.steps or formulas) or found.rows is None or found.kept is None:
        return
    done = [(each.text, each.rows) for each in found.steps] or [("Read", found.rows)]
    done += [(f"`{name}` worked out as {how}", found.rows) for name, how in formulas.items()]
    if draft.get((side, "population")):
        done.append(("Only the rows that count", found.kept))
    if key and draft.get((side, "roll_up")) is not None:
        check = key.checks[side]
        done.append((f"Rolled up by {named(key.columns)}", check.rows - check.repeated_rows + check.duplicate_groups))
    text.bullets(f"{what}: {counted(rows, 'row')}" for what, rows in done)


def preview(found: SideSurvey) -> None:
    own = {
        f"{name} ({kind})": [row[at] for row in found.preview] for at, (name, kind) in enumerate(found.columns.items())
    }
    columns = [*((f"{name} (worked out)", cells) for name, cells in found.worked_out.items()), *own.items()]
    shown = dict(columns[:_PREVIEW_COLUMNS])
    rows = [[cell or "" for cell in row] for row in zip(*shown.values(), strict=True)]
    tables.grid(tables.TextTable(list(shown), rows, labels=len(shown)), height=min(35 * len(rows) + 38, 178))
    if len(columns) > _PREVIEW_COLUMNS:
        text.plain(f"The first {_PREVIEW_COLUMNS} of {len(columns):,} columns.", quiet=True)


def set_aside(found: SideSurvey, key: str) -> None:
    """The lines of a file that are no data."""
    if lines := found.set_aside:
        with st.expander(f"{counted(len(lines), 'line')} set aside as not data", key=f"aside_{key}", type="compact"):
            rows = [
                [
                    f"{each.file}, {each.row:,}" if each.file else f"{each.row:,}",
                    LINE_WORDS[each.kind][0].capitalize(),
                    " · ".join(filter(None, each.cells)),
                ]
                for each in lines
            ]
            tables.grid(
                tables.TextTable(["Row", "What it is", "It says"], rows, 3), height=min(35 * len(rows) + 38, 283)
            )


def settings(draft: DraftForm, table: TermPath, reading: FileReading | None) -> None:
    """Draw the settings for reading a file. With no `reading` it could not be read, so every one is offered."""

    def choice(setting: str, label: str, words: dict[object, str]) -> None:
        detected = getattr(reading, setting, None)
        if draft.get((*table, "read", setting)) is not None or detected is None:
            unset = "Detect it"
        else:
            unset = f"Detected ({words.get(detected, detected)})"
        fields.choice(draft, (*table, "read", setting), label, {None: unset, **words})

    def applies(setting: str) -> bool:
        return not reading or getattr(reading, setting) is not None or draft.get((*table, "read", setting)) is not None

    if reading and reading.sheets:
        choice("sheet", "Sheet", {sheet: sheet for sheet in reading.sheets})
    elif applies("sheet"):
        fields.text(draft, (*table, "read", "sheet"), "Sheet, if it is a workbook", placeholder="Detect it")
    first, second = st.columns(2)
    if applies("header_row"):
        with first:
            detected = f"Detected ({reading.header_row})" if reading else "Detect it"
            fields.text(draft, (*table, "read", "header_row"), "Row with the column names", placeholder=detected)
        with second:
            choice("total_row", "Last row", {True: "A grand total", False: "Data"})
    if applies("delimiter"):
        with first:
            choice("delimiter", "Separated by", {",": "Commas", ";": "Semicolons", "\t": "Tabs", "|": "Bars"})
        with second:
            choice("encoding", "Encoding", {name: name for name in ("utf-8", "utf-16", "windows-1252", "shift_jis")})
    choice("decimal", "Numbers", ANSWERS["decimal"])
    choice("day_first", "Dates", ANSWERS["day_first"])
    first, second = st.columns(2)
    with first:
        choice("negative", "Amounts with DR and CR", {"DR": "DR is negative", "CR": "CR is negative"})
    with second:
        label, hint = "Two-digit years start in", "With 1950, the year 49 is 2049 and the year 50 is 1950."
        fields.text(draft, (*table, "read", "earliest_year"), label, placeholder="1969", help=hint)
    words = ["n/a", "NA", "null", "NULL", "None", "-"]
    label = "Words that mean an empty cell"
    fields.picks(draft, (*table, "read", "nulls"), label, words, accept_new_options=True, placeholder="None")
    if applies("header_row") or applies("delimiter") or applies("sheet") or draft.get((*table, "read", "positions")):
        _lines(draft, (*table, "read"), is_text=applies("encoding"))


def _lines(draft: DraftForm, read: TermPath, *, is_text: bool) -> None:
    typed: dict[str, Any] = {"accept_new_options": True, "placeholder": "Type each, and press Enter"}
    fields.picks(draft, (*read, "skip_lines"), "Leave out lines that begin with", [], **typed)
    fields.tick(draft, (*read, "keep_lines"), "Every other line is data, even if it looks like a subtotal or a note")
    fields.tick(draft, (*read, "header"), "It has no row with the column names", ticked=False)
    if draft.get((*read, "header")) is False or draft.get((*read, "names")):
        fields.picks(draft, (*read, "names"), "Names for its columns, in order", [], **typed)
    if is_text:
        adding = "For text in fixed positions, name each column"
        fields.pairs(draft, (*read, "positions"), ("Column", "Its characters, such as 7-18"), adding)
