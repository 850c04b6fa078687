"""Caches for one browser tab, so that a rerun of the page does not ask a database or read a file again."""

from typing import cast

import streamlit as st

from recon_core.workflow import AnswerCache


def new_cache() -> AnswerCache:
    """A cache that shows a spinner while it computes an answer."""
    return AnswerCache(lambda step: st.spinner(f"{step}…", show_time=True))


def tab_cache(topic: str) -> AnswerCache:
    """This tab's cache for a topic."""
    return cast(AnswerCache, st.session_state.setdefault(f"cache.{topic}", new_cache()))
