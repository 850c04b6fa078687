"""Complaints about the terms, which name them as a YAML file does, in the words of the form."""

import re

from recon_core.report.markup import QUOTED
from recon_core.workflow.agreements.setup.form import DraftForm, TermPath

_OPENING = re.compile(r"^The agreement is not valid:\s*")
# Terms that are a whole section, or have no field of their own.
_SECTIONS = {
    "window": "Limit the rows by their date in",
    "window.period": "Period",
    "fail_on": "What fails a run",
    "key": "Columns that together identify a row",
    "roll_up": "Roll them up into one",
    "columns": "Columns",
    "parameters": "Parameters",
    "tolerance": "Tolerance",
}


def note(draft: DraftForm, place: TermPath, label: str) -> None:
    """Remember what a term's field is called. `label` is Markdown."""
    draft.labels[".".join(place)] = re.sub(r"\\(.)", r"\1", label).replace("`", "")


def reworded(draft: DraftForm, complaint: str) -> str:
    if not _OPENING.match(complaint):
        return complaint
    lines = (_line(draft, line.removeprefix("- ")) for line in _OPENING.sub("", complaint).splitlines())
    return "\n".join(line[:1].upper() + line[1:] for line in lines)


def _line(draft: DraftForm, line: str) -> str:
    known = _SECTIONS | draft.labels
    first = QUOTED.search(line)
    under = first[1] if first else ""

    def label(found: re.Match[str]) -> str:
        path = found[1]
        if column := re.fullmatch(r"columns\.(.+?)(?:\.((?:tolerance\.)?\w+))?", path):
            name, term = column.groups()
            own = term and (known.get(path) or known.get(term) or term.split(".")[-1].replace("_", " ").capitalize())
            return f"“{own}” of `{name}`" if own else f"`{name}`"
        words = known.get(f"{under}.{path}") or known.get(path)
        return f"“{words}”" if words else found[0]

    return QUOTED.sub(label, line)
