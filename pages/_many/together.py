"""What approving, signing and scheduling many tables at once have in common."""

from collections.abc import Iterable, Mapping, Sequence

import streamlit as st

from pages._ui import text
from recon_core.report.wording import listed
from recon_core.result.numbers import counted

_NAMED = 3


def shared(tables: Sequence[tuple[str, Iterable[str]]]) -> list[tuple[str, str]]:
    """Each of the tables' sentences once, after the tables that it is true of. The commonest comes first."""
    having: dict[str, list[str]] = {}
    for title, sentences in tables:
        for sentence in dict.fromkeys(sentences):
            having.setdefault(sentence, []).append(title)
    facts = []
    for sentence, titles in sorted(having.items(), key=lambda item: -len(item[1])):
        others = [title for title, _ in tables if title not in titles]
        if len(titles) <= _NAMED:
            facts.append((listed(titles), sentence))
        elif not others:
            facts.append((f"All {counted(len(titles), 'table')}", sentence))
        else:
            which = f"all but {listed(others)}" if len(others) < len(titles) else listed(titles)
            facts.append((counted(len(titles), "table"), f"{sentence} This holds for {which}."))
    return facts


def chosen(titles: Mapping[str, str], key: str) -> set[str]:
    """All these ids, but for those that the reader sets aside."""
    later = st.multiselect("Leave these for later", titles, None, titles.__getitem__, key, placeholder="None")
    return titles.keys() - later


def passed_over(refusals: Sequence[str]) -> None:
    if refusals:
        st.warning(text.escaped("\n".join(["These were passed over:", *refusals])), icon=":material/warning:")
