"""Ways to show users' text in which it stays text.

Streamlit reads Markdown in labels, alerts, captions, titles and `st.table`. Pass a name or a sentence for any of
those through `code` or `escaped`. The other functions draw text themselves.
"""

import re
from collections.abc import Iterable
from datetime import datetime
from html import escape
from zoneinfo import available_timezones

import streamlit as st

from recon_core.report import markup, wording
from recon_core.report.marks import Mark

# Streamlit makes links, emoji and arrows of these even when each sign has a backslash before it.
_UNESCAPABLE = re.compile(r"://|www\.|\S@\S|:\S+:|^(<->|->|<-|--|>=|<=|~=)$", re.IGNORECASE)
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
ZONES = sorted(available_timezones())


def code(name: str) -> str:
    """Markdown that shows a name or a value as a code span."""
    name = " ".join(name.splitlines())
    fence = "`" * (max(map(len, re.findall("`+", name)), default=0) + 1)
    return f"{fence} {name} {fence}"


def escaped(sentence: str) -> str:
    """Markdown that shows any text as it is written, with the names between backticks as code."""
    lines = (enumerate(markup.QUOTED.split(line.strip())) for line in sentence.splitlines())
    return "  \n".join("".join(code(p) if at % 2 else re.sub(r"\S+", _word, p) for at, p in line) for line in lines)


def _word(found: re.Match[str]) -> str:
    return code(found[0]) if _UNESCAPABLE.search(found[0]) else _PUNCTUATION.sub(r"\\\g<0>", found[0])


def title(text: str, below: str | None = None) -> None:
    st.html(f'<h1 class="rc-title">{escape(text)}</h1>' + (_paragraph(escape(below), quiet=True) if below else ""))


def heading(text: str) -> None:
    st.html(f'<h2 class="rc-heading">{escape(text)}</h2>')


def plain(text: str, *, quiet: bool = False) -> None:
    """Draw what a person wrote, exactly as written."""
    st.html(_paragraph(escape(text), quiet=quiet))


def prose(sentence: str, *, quiet: bool = False) -> None:
    """Draw one of Recon's sentences, with the names between backticks as code."""
    st.html(_paragraph(markup.prose(sentence), quiet=quiet))


def bullets(sentences: Iterable[str]) -> None:
    st.html(markup.part("bullets", sentences))


def facts(pairs: Iterable[tuple[str, str]]) -> None:
    """Draw topics, each beside its sentence."""
    st.html(markup.part("facts", pairs))


def badges(*marks: Mark) -> None:
    """Draw states side by side. `recon_core.report.marks` has those of causes and verdicts."""
    st.html(markup.part("badges", marks), width="content")


def notice(sentence: str, mark: Mark) -> None:
    st.html(markup.part("notice", sentence, mark))


def zone() -> str:
    """The reader's time zone."""
    return known_zone(st.context.timezone)


def known_zone(name: str | None) -> str:
    return name if name and name in ZONES else "UTC"


def when(moment: datetime) -> str:
    """A time in the reader's zone, which it names."""
    return wording.moment(moment, zone())


def _paragraph(html: str, *, quiet: bool) -> str:
    classes = "rc-text rc-quiet" if quiet else "rc-text"
    return f'<p class="{classes}">{html}</p>'
