"""Plain HTML forms, protected by a CSRF token."""

import hmac
import secrets
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import datetime

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from recon_core.errors import ReconError
from recon_core.web.identity import cookie_name, csrf_token, login_token
from recon_core.web.responses import html_page, public_message, status_of
from recon_core.workflow import Home, NotAllowed, Refused

PostedFields = Mapping[str, str]  # a field that was not sent is empty
# The template to draw with its values, or an answer in its place.
FormPage = tuple[str, dict[str, object]] | Response
_MOST_BYTES = 64 * 1024


def form_route(
    path: str, show: Callable[[Request], FormPage], act: Callable[[Request, PostedFields], Response]
) -> Route:
    """GET draws the form. POST checks its token and acts, and on an error draws it again with what was entered."""

    def answer(request: Request, fields: PostedFields) -> Response:
        if request.method != "POST":
            return _form_response(request, show(request), fields, None)
        try:
            _check_token(request, fields["csrf"])
            return act(request, fields)
        except ReconError as problem:
            return _form_response(request, show(request), fields, problem)

    async def endpoint(request: Request) -> Response:
        return await run_in_threadpool(answer, request, await _fields(request))

    return Route(path, endpoint, methods=["GET", "POST"])


def set_cookie(
    request: Request, response: Response, name: str, value: str, expires: datetime | None = None, path: str = "/"
) -> None:
    """Set an HttpOnly cookie, which is Secure if the browser reached Recon by HTTPS."""
    public = Home.open().public_url or ""
    # A proxy may rewrite the host's name, and then the Origin header has the address that the browser used.
    secure = request.url.scheme == "https" or any(
        public.startswith("https://") and public == place
        for place in (f"https://{request.url.netloc}", request.headers.get("origin"))
    )
    response.set_cookie(name, value, expires=expires, path=path, httponly=True, samesite="lax", secure=secure)


async def _fields(request: Request) -> PostedFields:
    fields: dict[str, str] = defaultdict(str)
    if request.method == "POST":
        length = request.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > _MOST_BYTES:
            raise Refused("The form was too long to read. Go back, and enter less.")
        async with request.form(max_files=0) as form:
            fields.update({name: str(value) for name, value in form.items()})
    return fields


def _form_response(request: Request, shown: FormPage, fields: PostedFields, problem: ReconError | None) -> Response:
    if isinstance(shown, Response):
        return shown
    (template, values), home = shown, Home.open()
    browser = request.cookies.get(_form_cookie(home)) or secrets.token_urlsafe(32)
    response = html_page(
        template,
        status_of(problem) if problem else 200,
        **values,
        csrf=csrf_token(home, browser),
        entered=fields,
        problem=problem and public_message(problem),
    )
    set_cookie(request, response, _form_cookie(home), browser)
    return response


def _check_token(request: Request, sent: str) -> None:
    home = Home.open()
    cookies = filter(None, (request.cookies.get(_form_cookie(home)), login_token(request)))
    if not any(hmac.compare_digest(sent.encode(), csrf_token(home, cookie).encode()) for cookie in cookies):
        raise NotAllowed("This form had expired, or cookies are blocked. Allow cookies for this site, and try again.")


def _form_cookie(home: Home) -> str:
    return f"{cookie_name(home)}_form"
