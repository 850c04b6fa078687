"""Pages that are drawn on the server, without Streamlit and without scripts."""

import re
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse

from pages._ui import theme
from recon_core.errors import ReconError
from recon_core.report import markup
from recon_core.workflow import LoginError, NotAllowed, NotFound

_TEMPLATES = Path(__file__).parent / "templates"
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'"
)
_STATUS = {LoginError: 401, NotAllowed: 403, NotFound: 404}


def html_page(template: str, status: int = 200, **values: object) -> HTMLResponse:
    body = markup.environment(_TEMPLATES, theme.TEMPLATES).get_template(template).render(values)
    return HTMLResponse(body, status, {"Content-Security-Policy": _POLICY})


def status_of(problem: ReconError) -> int:
    return next((status for kind, status in _STATUS.items() if isinstance(problem, kind)), 400)


def problem_page(_: Request, problem: ReconError) -> HTMLResponse:
    return html_page("problem.html", status_of(problem), problem=str(problem))


def file_name(name: str, ending: str) -> str:
    """A name that every system takes, made from what a person typed."""
    return f"{re.sub(r'[^a-z0-9]+', '-', name.lower())[:80].strip('-') or 'recon'}{ending}"
