"""The HTTP API for pipelines. One list of operations gives both its routes and its OpenAPI description."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Match, Route
from starlette.types import Scope

from recon_core.web.api.openapi import DOCUMENT, document
from recon_core.web.api.operations import OPERATIONS
from recon_core.web.api.protocol import PREFIX, error_response, route

__all__ = ["ROUTES", "error_response", "is_for_api", "unrouted"]


def _description(_: Request) -> Response:
    return JSONResponse(document(OPERATIONS))


ROUTES = [Route(PREFIX + DOCUMENT, _description), *map(route, OPERATIONS)]


def is_for_api(scope: Scope) -> bool:
    return bool(scope["type"] == "http" and f"{scope['path']}/".startswith("/api/"))


def unrouted(scope: Scope) -> Response | None:
    """The answer to a request that no route of the API takes, which must never fall through to the dashboard."""
    # Streamlit would refuse such a path before the route saw it, and not in JSON.
    if "\0" in scope["path"] or ".." in scope["path"].replace("\\", "/").split("/"):
        return error_response(400, "An address cannot hold a NUL or a part that is `..`. Use an id in place of a name.")
    matches = [(each, each.matches(scope)[0]) for each in ROUTES]
    if any(match == Match.FULL for _, match in matches):
        return None
    if methods := sorted(name for each, match in matches if match == Match.PARTIAL for name in each.methods or ()):
        allowed = ", ".join(methods)
        return error_response(405, f"This address does not take {scope['method']}. Use {allowed}.", Allow=allowed)
    return error_response(404, f"The API has no such address. {PREFIX}{DOCUMENT} lists those that it has.")
