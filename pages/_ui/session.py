"""The logged-in user of this browser tab."""

import streamlit as st

from recon_core import workflow
from recon_core.web.identity import LOGIN_ENDED, cookie_name, csrf_token
from recon_core.workflow import Home, LoginError, User


def user() -> User | None:
    """The logged-in user, or None. It is looked up each time, so that a logout takes effect at once."""
    return workflow.user_for(Home.open(), tab_token())


def current_user() -> User:
    """The logged-in user. Raises `LoginError` if the login has ended."""
    if me := user():
        return me
    raise LoginError(LOGIN_ENDED)


def form_token() -> str:
    """The CSRF token for a form that a dashboard page posts to a route."""
    return csrf_token(Home.open(), tab_token() or "")


def tab_token() -> str | None:
    """The value of the login cookie."""
    return st.context.cookies.get(cookie_name(Home.open()))
