"""The page on which a person makes, sees and revokes their own API tokens."""

from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from recon_core import workflow
from recon_core.web.account import LOGIN
from recon_core.web.forms import FormPage, PostedFields, form_route
from recon_core.web.identity import LOGIN_ENDED, user_of
from recon_core.web.responses import html_page
from recon_core.workflow import LoginError, NewApiToken, Refused, User

PATH = "/account/tokens"
# By the form's value, the days and their words.
_LIFETIMES = {"30": (30, "30 days"), "90": (90, "90 days"), "365": (365, "A year"), "ever": (None, "Until revoked")}


def _tokens_form(request: Request) -> FormPage:
    if me := user_of(request):
        return "tokens.html", _values(me, revoked="revoked" in request.query_params and request.method != "POST")
    return RedirectResponse(f"{LOGIN}?{urlencode({'next': PATH})}", 303)


def _change_tokens(request: Request, fields: PostedFields) -> Response:
    me = user_of(request)
    if me is None:
        raise LoginError(LOGIN_ENDED)
    if fields["revoke"]:
        workflow.revoke_token(me, fields["revoke"])
        return RedirectResponse(f"{PATH}?revoked", 303)
    if fields["lasts"] not in _LIFETIMES:
        raise Refused("The form does not say how long the token lasts. Choose from the list.")
    made = workflow.make_token(me, fields["name"], _LIFETIMES[fields["lasts"]][0])
    # Drawn in this very answer, since a redirect would have to carry the secret or store it.
    return html_page("tokens.html", 200, **_values(me, made=made), csrf=fields["csrf"], entered={}, problem=None)


def _values(me: User, *, made: NewApiToken | None = None, revoked: bool = False) -> dict[str, object]:
    shown = {"me": me, "tokens": workflow.my_tokens(me), "made": made, "revoked": revoked}
    return shown | {"lifetimes": _LIFETIMES, "longest": workflow.MAX_TOKEN_NAME}


ROUTES = [form_route(PATH, _tokens_form, _change_tokens)]
