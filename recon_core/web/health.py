"""The health check for a load balancer or a monitor."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from recon_core.workflow import Home, health

PATH = "/health"


def _health(_: Request) -> Response:
    found = health(Home.open())
    answer = {name: "ok" if well else "failed" for name, well in found.items()}
    return JSONResponse(answer, 200 if all(found.values()) else 503)


ROUTES = [Route(PATH, _health)]
