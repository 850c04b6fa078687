"""Shows an error that is meant for a person in place of a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from pages._ui.text import escaped
from recon_core.errors import ReconError


def show_error(message: str) -> None:
    st.error(escaped(message), icon=":material/error:")


@contextmanager
def showing_errors(*, stop: bool = False) -> Iterator[None]:
    """Show a `ReconError` raised in the block. The page carries on after the block, unless `stop` ends it there."""
    try:
        yield
    except ReconError as problem:
        show_error(str(problem))
        if stop:
            st.stop()


@contextmanager
def acting() -> Iterator[None]:
    """Draw the page afresh once the block has made its change, or show why it could not."""
    with showing_errors():
        yield
        st.rerun()
