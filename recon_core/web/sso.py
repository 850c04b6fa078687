"""Single sign-on: OpenID Connect's code flow with PKCE, which ends in the same cookie as a password does."""

import hmac
import logging
import secrets
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any
from urllib.parse import quote, unquote, urlencode

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from recon_core import workflow
from recon_core.errors import ReconError
from recon_core.web.account import LOGIN, SSO, start_session
from recon_core.web.forms import set_cookie
from recon_core.web.identity import cookie_name
from recon_core.web.responses import html_page, public_message, status_of
from recon_core.workflow import Home, LoginError, NotFound, SsoProvider, sso_provider

log = logging.getLogger(__name__)
_CALLBACK = f"{SSO}/callback"
_ATTEMPT_LASTS = timedelta(minutes=15)
_SECONDS = 15


async def _begin(request: Request) -> Response:
    home, wanted, attempt = Home.open(), request.query_params.get("next", "/"), secrets.token_urlsafe(32)
    state, nonce, verifier = _secrets(home, attempt)
    try:
        async with _client(_provider()) as client:
            found = await client.create_authorization_url(
                _callback(request), state=state, nonce=nonce, code_verifier=verifier
            )
    except LoginError as problem:
        return _failed(problem, wanted)
    response = RedirectResponse(found["url"], 303)
    # A cookie for each attempt, so that two tabs each get back to their own page.
    value, expires = f"{attempt}.{quote(wanted, safe='')[:2000]}", datetime.now(UTC) + _ATTEMPT_LASTS
    set_cookie(request, response, _cookie(home, state), value, expires, path=SSO)
    return response


async def _finish(request: Request) -> Response:
    home, chosen, state = Home.open(), _provider(), request.query_params.get("state", "")
    attempt, _, wanted = request.cookies.get(_cookie(home, state), "").partition(".")
    try:
        claims = await _claims(request, chosen, attempt)
        login = await run_in_threadpool(workflow.log_in_with_sso, home, chosen, claims)
        response = await run_in_threadpool(start_session, request, login, unquote(wanted))
    except ReconError as problem:
        response = _failed(problem, unquote(wanted))
    response.delete_cookie(_cookie(home, state), path=SSO)
    return response


async def _claims(request: Request, chosen: SsoProvider, attempt: str) -> dict[str, Any]:
    """Check the provider's callback, exchange its code, and return the verified claims."""
    query = request.query_params
    state, nonce, verifier = _secrets(Home.open(), attempt)
    if not attempt or not hmac.compare_digest(query.get("state", "").encode(), state.encode()):
        raise LoginError("This login was not begun in this browser, or took too long. Try again.")
    if not query.get("code"):
        log.warning("Single sign-on was refused: %r", query.get("error_description") or query.get("error"))
        raise LoginError(f"The login with {chosen.name} was cancelled or refused. Try again, or ask an admin.")
    async with _client(chosen) as client:
        token = await client.fetch_access_token(_callback(request), code=query["code"], code_verifier=verifier)
        options = {
            "iss": {"essential": True, "value": chosen.issuer},
            "aud": {"essential": True, "value": chosen.client_id},
        }
        claims = dict(await client.parse_id_token(token, nonce, options) or {})
        has_email = "email" in claims and not claims.keys().isdisjoint({"email_verified", "xms_edov"})
        if claims and not has_email and client.server_metadata.get("userinfo_endpoint"):
            claims |= await _from_userinfo(client, token, claims)
        return claims


async def _from_userinfo(client: Any, token: dict[str, Any], claims: dict[str, Any]) -> dict[str, Any]:
    """Some providers keep the email out of the token. Only a first login needs it, so a failure here stops no other."""
    try:
        more = await client.userinfo(token={**token, "userinfo": claims})  # Authlib checks that the subject is the same
    except Exception as problem:
        log.warning("Single sign-on got no user info: %s: %s", type(problem).__name__, problem)
        return {}
    # A mark of verification holds only for the address that it came with.
    together = (
        {"email": more["email"], "email_verified": more.get("email_verified"), "xms_edov": None}
        if more.get("email")
        else {}
    )
    return together | ({"name": more["name"]} if more.get("name") else {})


@asynccontextmanager
async def _client(chosen: SsoProvider) -> AsyncIterator[Any]:
    """An OIDC client. It is made for each request, so that the provider's newest keys and addresses are used."""
    from authlib.integrations.starlette_client import OAuth

    try:
        yield OAuth().register(
            "provider",
            client_id=chosen.client_id,
            client_secret=chosen.client_secret,
            server_metadata_url=f"{chosen.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": "openid email profile",
                "code_challenge_method": "S256",
                "timeout": _SECONDS,
                "verify": _tls_context(),
            },
        )
    # Whatever another system answers, in whichever library it fails, the person is told plainly and not let in.
    except Exception as problem:
        log.warning("Single sign-on failed: %s: %s", type(problem).__name__, problem)
        raise LoginError(
            f"The login with {chosen.name} failed: it did not answer, or its answer could not be trusted. "
            "Try again, or ask an admin to look in the server's log."
        ) from None


@cache
def _tls_context() -> ssl.SSLContext:
    """The TLS context, cached because reading the certificates is slow. It honours SSL_CERT_FILE."""
    import httpx

    return httpx.create_ssl_context()


def _provider() -> SsoProvider:
    if found := sso_provider():
        return found
    raise NotFound("Single sign-on is not set up here. Log in with your password.")


def _secrets(home: Home, attempt: str) -> list[str]:
    """The state, nonce and PKCE verifier. They derive from the cookie, so any server can finish another's login."""
    return [home.key(f"sso {purpose} {attempt}") for purpose in ("state", "nonce", "verifier")]


def _cookie(home: Home, state: str) -> str:
    return f"{cookie_name(home)}_sso_{home.key(f'sso cookie {state}')[:8]}"


def _callback(request: Request) -> str:
    return f"{Home.open().public_url or str(request.base_url).rstrip('/')}{_CALLBACK}"


def _failed(problem: ReconError, wanted: str) -> Response:
    again = f"{LOGIN}?{urlencode({'next': wanted or '/'})}"
    return html_page("not_logged_in.html", status_of(problem), problem=public_message(problem), again=again)


ROUTES = [Route(SSO, _begin), Route(_CALLBACK, _finish)]
