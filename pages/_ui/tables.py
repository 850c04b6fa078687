"""Tables of exact text. Streamlit would pass a number through a float, so none is ever sent as a number."""

import pyarrow
import streamlit as st

from recon_core.report import markup
from recon_core.report.tables import Table

__all__ = ["Table", "grid", "table"]


def table(content: Table, variant: str = "") -> None:
    """A short table, drawn whole."""
    st.html(markup.part("table", content, variant))


def grid(content: Table, *, height: int | None = None) -> None:
    """A long or wide table that scrolls."""
    # Columns go by position, because two may share a title.
    cells = {f"c{at}": [str(row[at]) for row in content.rows] for at in range(len(content.header))}
    columns = {
        name: st.column_config.TextColumn(title or " ", alignment="left" if at < content.labels else "right")
        for at, (name, title) in enumerate(zip(cells, content.header, strict=True))
    }
    st.dataframe(pyarrow.table(cells), column_config=columns, hide_index=True, height=height or "auto")
