"""Long lists, a page at a time."""

import streamlit as st

from pages._ui import text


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
