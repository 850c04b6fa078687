"""Identifies a request's user from the login cookie, and makes CSRF tokens."""

from starlette.requests import HTTPConnection

from recon_core import workflow
from recon_core.workflow import Home, User

LOGIN_ENDED = "Your login has ended. Reload the page to log in again."


def cookie_name(home: Home) -> str:
    # Cookies ignore the port, so a demo and a real home on one machine each need a name of their own.
    return f"recon_{home.key('cookie name')[:8]}"


def csrf_token(home: Home, cookie: str) -> str:
    return home.key(f"csrf {cookie}")


def login_token(request: HTTPConnection) -> str | None:
    return request.cookies.get(cookie_name(Home.open()))


def user_of(request: HTTPConnection) -> User | None:
    return workflow.user_for(Home.open(), login_token(request))
