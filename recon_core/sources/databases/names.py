"""Dotted names as people type them, matched against a catalog."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from recon_core.errors import SourceError

Fold = Callable[[str], str]  # what an engine makes of a name that is not in quotes
_PART = re.compile(r'\s*(?:"((?:[^"]|"")+)"|`([^`]+)`|\[([^\]]+)\]|([^."`]+?))\s*(?:\.(?!\s*$)|$)')


class Part(NamedTuple):
    text: str
    quoted: bool


def split(name: str) -> list[Part]:
    parts: list[Part] = []
    at = 0
    while at < len(name) or not parts:
        found = _PART.match(name, at)
        if not found or len(parts) == 3:
            raise SourceError(
                f"`{name}` is not the name of a table. Write it as `schema.table`, "
                "with double quotes around a part that holds a dot."
            )
        doubled, ticked, bracketed, bare = found.groups()
        parts.append(Part(doubled.replace('""', '"') if doubled else ticked or bracketed or bare, bare is None))
        at = found.end()
    return parts


def join(parts: Iterable[str], fold: Fold) -> str:
    """The name that `split` and `match` turn back into exactly these parts."""
    return ".".join(
        part if re.fullmatch(r"[\w$-]+", part) and fold(part) == part else '"' + part.replace('"', '""') + '"'
        for part in parts
    )


def match(part: Part, choices: Iterable[str], fold: Fold) -> str | None:
    """The choice that the engine itself would take, or else the only one that differs in case alone."""
    alike = {choice for choice in choices if choice.casefold() == part.text.casefold()}
    if (meant := part.text if part.quoted else fold(part.text)) in alike:
        return meant
    if len(alike) > 1:
        spellings = " or ".join(f'`"{choice}"`' for choice in sorted(alike))
        raise SourceError(f"`{part.text}` could mean {spellings}. Write the one you mean, with its quotes.")
    return next(iter(alike), None)
