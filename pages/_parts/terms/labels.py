"""Words validation errors with the labels of the form's fields, in place of the names that a YAML file uses."""

import re
from functools import partial
from typing import cast

import streamlit as st

from recon_core.agreement.problems import InvalidTerms
from recon_core.errors import ReconError
from recon_core.workflow import TermPath

# Terms that are a whole section, or have no field of their own.
_SECTIONS: dict[TermPath, str] = {
    ("window",): "Limit the rows by their date in",
    ("window", "period"): "Period",
    ("fail_on",): "What fails a run",
    ("key",): "Columns that together identify a row",
    ("roll_up",): "Roll them up into one",
    ("columns",): "Columns",
    ("parameters",): "Parameters",
}


def remember(path: TermPath, label: str) -> None:
    """Record the label of a term's field. `label` is Markdown."""
    _drawn()[path] = re.sub(r"\\(.)", r"\1", label).replace("`", "")


def message(error: ReconError) -> str:
    """The error's message. For invalid terms, a line for each problem, which names the fields."""
    if not isinstance(error, InvalidTerms):
        return str(error)
    lines = (problem.sentence(partial(_label, subject=problem.path)) for problem in error.problems)
    return "\n".join(line[:1].upper() + line[1:] for line in lines)


def _drawn() -> dict[TermPath, str]:
    """The labels of the fields that this browser tab has drawn so far."""
    return cast(dict[TermPath, str], st.session_state.setdefault("field_labels", {}))


def _label(path: TermPath, subject: TermPath) -> str | None:
    """What the form calls a term. A column's term also names its column, if it is what the sentence is about."""
    label = _drawn().get(path) or _SECTIONS.get(path)
    match path:
        case ("columns", name):
            return f"`{name}`"
        case ("columns", name, *_, term) if path == subject:
            return f"“{label or term.replace('_', ' ').capitalize()}” of `{name}`"
    return f"“{label}”" if label else None
