"""The middleware that every request passes: one login check, one origin check, and the security headers."""

from urllib.parse import quote, urlencode, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from recon_core.web import api, health
from recon_core.web.identity import user_of
from recon_core.web.responses import problem_page
from recon_core.workflow import Home, StoreError

# Everything else needs a login. /static/ holds only Streamlit's own scripts and fonts.
_OPEN_PREFIXES = ("/account/", "/share/", "/static/")
_OPEN_PATHS = ("/_stcore/health", health.PATH)
_NOT_PAGES = ("/_stcore/", "/media/")
_ANOTHER_SITE = "This request came from another site. If Recon is behind a proxy, set RECON_PUBLIC_URL to its address."
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline' 'wasm-unsafe-eval' blob:; "
        "style-src 'self' 'unsafe-inline'; object-src 'none'; base-uri 'self'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    # The address of a share link or an invitation is its secret.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        answer: ASGIApp = self._app
        if refusal := await _refusal(HTTPConnection(scope)):
            answer = WebSocketClose(code=1008) if scope["type"] == "websocket" else refusal
        await answer(scope, receive, send_with_headers)


async def _refusal(request: HTTPConnection) -> Response | None:
    """The response that refuses a request, or None if it may pass."""
    path = request.scope["path"]
    if api.is_for_api(request.scope):
        # Its routes ask for a token in place of a login.
        return api.error_response(403, _ANOTHER_SITE) if _from_another_site(request) else api.unrouted(request.scope)
    if _from_another_site(request):
        return PlainTextResponse(_ANOTHER_SITE, 403)
    try:
        if path in _OPEN_PATHS or path.startswith(_OPEN_PREFIXES) or await run_in_threadpool(user_of, request):
            return None
    except StoreError as problem:
        return problem_page(request, problem)
    if request.scope.get("method") != "GET" or path.startswith(_NOT_PAGES):
        return PlainTextResponse("Log in first.", 401)
    wanted = f"{quote(path)}?{request.scope['query_string'].decode('latin-1')}".rstrip("?")
    return RedirectResponse(f"/account/login?{urlencode({'next': wanted})}", 303)


def _from_another_site(request: HTTPConnection) -> bool:
    """Whether the origin is another site. Streamlit's own check would look up this machine's external address."""
    origin = request.headers.get("origin")
    own = (request.headers.get("host"), urlsplit(Home.open().public_url or "").netloc or None)
    return origin is not None and origin.partition("://")[2] not in own
