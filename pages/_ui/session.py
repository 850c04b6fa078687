"""Who has this browser tab open."""

import streamlit as st

from recon_core import workflow
from recon_core.web.identity import ENDED, cookie_name, csrf_token
from recon_core.workflow import Home, LoginError, User


def user() -> User | None:
    """Whoever has this tab open. It is looked up each time, so that a logout takes effect at once."""
    return workflow.user_for(Home.open(), tab_token())


def current_user() -> User:
    if me := user():
        return me
    raise LoginError(ENDED)


def form_token() -> str:
    """For a form that a dashboard page posts to a route."""
    return csrf_token(Home.open(), tab_token() or "")


def tab_token() -> str | None:
    return st.context.cookies.get(cookie_name(Home.open()))
