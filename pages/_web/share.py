"""The page behind a share link, and the same page as one file."""

from datetime import UTC, datetime

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from pages._ui import states
from pages._web.responses import file_name, html_page
from recon_core import workflow
from recon_core.report import tables
from recon_core.report.checks import checks
from recon_core.report.coverage import run_terms
from recon_core.report.terms import lets_pass
from recon_core.workflow import Home, SharedRun


def share_page(shared: SharedRun, *, as_file: bool) -> Response:
    result = shared.result
    response = html_page(
        "share.html",
        run=shared,
        result=result,
        zone=shared.summary.timezone,
        states=states,
        checks=checks(result),
        causes=tables.causes_table(result),
        bridges=tables.bridges(result),
        totals=tables.totals_table(result),
        inputs=tables.inputs_table(result.scope, from_rows=shared.with_rows),
        terms=run_terms(result.scope),
        lets_pass=lets_pass(result.scope.agreement),
        as_file=as_file,
        local=Home.open().public_url is None,
        now=datetime.now(UTC),
    )
    if as_file:
        name = file_name(f"{shared.summary.name} {shared.summary.day}", ".html")
        response.headers["Content-Disposition"] = f'attachment; filename="{name}"'
    return response


def _open(request: Request) -> Response:
    shared = workflow.open_share(Home.open(), request.path_params["token"])
    return share_page(shared, as_file="file" in request.query_params)


ROUTES = [Route("/share/{token}", _open)]
