"""First start, logging in and out, invitations and resets, and the demo's switch between people."""

import re
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from recon_core import workflow
from recon_core.web.forms import FormPage, PostedFields, form_route, set_cookie
from recon_core.web.identity import LOGIN_ENDED, cookie_name, login_token, user_of
from recon_core.workflow import Home, Login, LoginError, NotAllowed, NotFound, Refused, is_loopback, sso_provider

LOGIN = "/account/login"
SSO = "/account/sso"
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
# Browsers read a backslash as a slash and drop tabs, so either could turn a path into another host's address.
_OWN_PATH = re.compile(r"/(?!/|account/(log|sso))[^\\\x00-\x20\x7f]*")


def _login_form(request: Request) -> FormPage:
    home = Home.open()
    if workflow.needs_first_admin(home):
        return "first_start.html", {"shortest": workflow.MIN_PASSWORD, "needs_token": _needs_setup_token(request)}
    if _from_this_machine(request) and (people := workflow.demo_people(home)):
        # A steward first, since a visitor who takes the first can then try everything.
        return "demo.html", {"people": sorted(people, key=lambda person: person.role != workflow.Role.STEWARD)}
    onward = urlencode({"next": request.query_params.get("next", "/")})
    return "login.html", {"provider": sso_provider(), "sso": f"{SSO}?{onward}"}


def _log_in(request: Request, fields: PostedFields) -> Response:
    home = Home.open()
    if fields["act_as"]:
        if not _from_this_machine(request):
            raise NotAllowed("A demo lets people in without a password only on the machine that serves it.")
        login = workflow.log_in_to_demo(home, fields["act_as"])
    elif fields["first_start"]:
        if _needs_setup_token(request):
            workflow.check_setup_token(home, fields["setup_token"])
        login = workflow.create_first_admin(home, fields["email"], fields["name"], _new_password(fields))
    else:
        address = request.client.host if request.client else None
        login = workflow.log_in(home, fields["email"], fields["password"], address=address)
    return start_session(request, login)


def _password_form(request: Request) -> FormPage:
    try:
        person = workflow.password_link_holder(Home.open(), request.path_params["token"])
    except NotFound:
        # A notice's link still leads to its page once the invitation in it has been used.
        if _OWN_PATH.fullmatch(wanted := request.query_params.get("next", "")):
            return RedirectResponse(wanted, 303)
        raise
    return "password.html", {"person": person, "shortest": workflow.MIN_PASSWORD}


def _set_password(request: Request, fields: PostedFields) -> Response:
    return start_session(
        request, workflow.use_password_link(Home.open(), request.path_params["token"], _new_password(fields))
    )


def _settings_form(request: Request) -> FormPage:
    if me := user_of(request):
        changed = "changed" in request.query_params
        passwords = not ((found := sso_provider()) and found.only)
        return "settings.html", {
            "me": me,
            "changed": changed,
            "passwords": passwords,
            "shortest": workflow.MIN_PASSWORD,
        }
    return RedirectResponse(LOGIN, 303)


def _change_password(request: Request, fields: PostedFields) -> Response:
    me = user_of(request)
    if me is None:
        raise LoginError(LOGIN_ENDED)
    workflow.change_password(me, fields["current"], _new_password(fields))
    return RedirectResponse("/account/settings?changed", 303)


def _logout_form(request: Request) -> FormPage:
    return ("logout.html", {}) if user_of(request) else RedirectResponse(LOGIN, 303)


def _log_out(request: Request, _: PostedFields) -> Response:
    _end_login(request)
    response = RedirectResponse(LOGIN, 303)
    response.delete_cookie(cookie_name(Home.open()))
    return response


def start_session(request: Request, login: Login, wanted: str = "") -> Response:
    """Set the login cookie, and redirect to the page that was first asked for."""
    _end_login(request)
    wanted = wanted or request.query_params.get("next", "")
    response = RedirectResponse(wanted if _OWN_PATH.fullmatch(wanted) else "/", 303)
    set_cookie(request, response, cookie_name(Home.open()), login.token, login.expires_at)
    return response


def _end_login(request: Request) -> None:
    if token := login_token(request):
        workflow.log_out(Home.open(), token)


def _new_password(fields: PostedFields) -> str:
    if fields["password"] != fields["again"]:
        raise Refused("The two passwords differ. Type the same one twice.")
    return fields["password"]


def _needs_setup_token(request: Request) -> bool:
    """Whether the visitor may be remote. A public address means a proxy, whose requests can look local."""
    return Home.open().public_url is not None or not _from_this_machine(request)


def _from_this_machine(request: Request) -> bool:
    """Whether the visitor is local.

    The host name must be loopback too: a proxy, or another site's name pointed here, also arrives from loopback.
    """
    if request.client is None or any(header in request.headers for header in _PROXY_HEADERS):
        return False
    return is_loopback(request.client.host) and is_loopback(request.url.hostname or "")


ROUTES = [
    form_route(LOGIN, _login_form, _log_in),
    form_route("/account/logout", _logout_form, _log_out),
    form_route("/account/settings", _settings_form, _change_password),
    form_route(f"{workflow.PASSWORD_PATH}/{{token}}", _password_form, _set_password),
]
