"""Pages that are drawn on the server, without Streamlit and without scripts."""

import logging
import re
from pathlib import Path

from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse

from recon_core.errors import ReconError
from recon_core.report import markup
from recon_core.workflow import LoginError, NotAllowed, NotFound, StoreError, Unavailable

log = logging.getLogger(__name__)
TEMPLATES = Path(__file__).parent / "templates"
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'"
)
_STATUS = {LoginError: 401, NotAllowed: 403, NotFound: 404, Unavailable: 503, StoreError: 500}


def rendered(template: str, **values: object) -> str:
    return markup.environment(TEMPLATES).get_template(template).render(values)


def html_page(template: str, status: int = 200, **values: object) -> HTMLResponse:
    return page_response(rendered(template, **values), status)


def page_response(body: str, status: int = 200) -> HTMLResponse:
    return HTMLResponse(body, status, {"Content-Security-Policy": _POLICY})


def status_of(problem: ReconError) -> int:
    return next((status for kind, status in _STATUS.items() if isinstance(problem, kind)), 400)


def public_message(problem: ReconError) -> str:
    """The error's message, without details of the store, since the reader may not be logged in."""
    if isinstance(problem, Unavailable):
        log.error("%s", problem)
        return "Recon cannot use its store just now. Try again soon, or ask an admin to look in the server's log."
    return str(problem)


def problem_page(_: HTTPConnection, problem: ReconError) -> HTMLResponse:
    return html_page("problem.html", status_of(problem), problem=public_message(problem))


def file_name(name: str, ending: str) -> str:
    """A name that every system takes, made from what a person typed."""
    return f"{re.sub(r'[^a-z0-9]+', '-', name.lower())[:80].strip('-') or 'recon'}{ending}"
