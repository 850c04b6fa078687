"""Tables of exact text, and long lists a page at a time. Streamlit would pass a number through a float."""

from collections.abc import Sequence

import pyarrow
import streamlit as st

from pages._ui import text, theme
from recon_core.report import markup
from recon_core.report.tables import TextTable
from recon_core.workflow import RunSummary

__all__ = ["TextTable", "grid", "offset", "run_table", "table"]


def table(content: TextTable, variant: str = "") -> None:
    """A short table, drawn whole."""
    st.html(markup.part("table", content, variant))


def grid(content: TextTable, *, height: int | None = None) -> None:
    """A long or wide table that scrolls."""
    # Columns go by position, because two may share a title.
    cells = {f"c{at}": [str(row[at]) for row in content.rows] for at in range(len(content.header))}
    columns = {
        name: st.column_config.TextColumn(title or " ", alignment="left" if at < content.labels else "right")
        for at, (name, title) in enumerate(zip(cells, content.header, strict=True))
    }
    st.dataframe(pyarrow.table(cells), column_config=columns, hide_index=True, height=height or "auto")


def offset(total: int, size: int, key: str) -> int:
    """Draw the pager, and return where the chosen page starts. A new `key` goes back to the first page."""
    if total <= size:
        return 0
    with st.container(horizontal=True, vertical_alignment="center"):
        pages = -(-total // size)
        # With no width of its own in a row, it shrinks to the current page alone.
        width = 100 + min(pages, 7) * (34 + 8 * len(str(pages)))
        start = (st.pagination(pages, key=f"{key}-{total}", width=width) - 1) * size
        text.plain(f"{start + 1:,} to {min(start + size, total):,} of {total:,}", quiet=True)
    return start


def run_table(runs: Sequence[RunSummary], *, named: bool = True, ticks: bool = False) -> None:
    """Draw runs, each with a link to its result. Without `named`, the reconciliation's name is left out.

    With `ticks`, each finished run has a box that puts it into the address.
    """
    theme.draw("runs.html", runs=runs, named=named, ticks=ticks)
