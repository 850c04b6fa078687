"""HTML from templates that escape every value, so that no name or cell can become markup."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from recon_core.report import marks, wording
from recon_core.text import counted, grouped

TEMPLATES = Path(__file__).parent / "templates"
# Recon's own sentences put names between backticks. Splitting by this leaves those at the odd positions.
QUOTED = re.compile(r"(?<![\w`])`([^`\n]+)`(?![\w`])")


def prose(sentence: str) -> Markup:
    """One of Recon's sentences as HTML, with the names in backticks shown as code."""
    parts = enumerate(QUOTED.split(sentence))
    return Markup().join(Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in parts)


@cache
def environment(*folders: Path) -> Environment:
    """A Jinja environment for the templates in `folders`, which may extend the report's own."""
    templates = Environment(
        loader=FileSystemLoader([*folders, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(prose=prose, grouped=grouped, moment=wording.moment)
    templates.globals.update(
        wording=wording,
        counted=counted,
        mark_of=marks.mark_of,
        by_mark=marks.by_mark,
        VERDICTS=marks.VERDICTS,
        basis_text=marks.basis_text,
    )
    return templates


def part(name: str, *arguments: Any) -> str:
    """Render one macro of parts.html."""
    return str(getattr(environment().get_template("parts.html").module, name)(*arguments))
