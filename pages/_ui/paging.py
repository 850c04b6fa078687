"""Long lists, a page at a time."""

import streamlit as st

from pages._ui import text


def offset(total: int, size: int, key: str) -> int:
    """Draw the pager, and return where the chosen page starts. A new `key` goes back to the first page."""
    if total <= size:
        return 0
    with st.container(horizontal=True, vertical_alignment="center"):
        start = (st.pagination(-(-total // size), key=f"{key}-{total}") - 1) * size
        text.plain(f"{start + 1:,} to {min(start + size, total):,} of {total:,}", quiet=True)
    return start
