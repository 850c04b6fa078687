"""The page behind a share link, and the same page as one file or as the report in an evidence pack."""

from datetime import UTC, datetime
from typing import Literal

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from recon_core import workflow
from recon_core.report import tables, wording
from recon_core.report.checks import checks
from recon_core.report.matching import matching_tables
from recon_core.report.terms import lets_pass
from recon_core.web import states
from recon_core.web.responses import file_name, page_response, rendered
from recon_core.workflow import Home, SharedRun, close


def share_html(shared: SharedRun, form: Literal["link", "file", "evidence"]) -> str:
    result = shared.result
    return rendered(
        "share.html",
        run=shared,
        result=result,
        zone=shared.summary.timezone,
        states=states,
        checks=checks(result),
        causes=tables.causes_table(result),
        overlap=wording.overlap(result),
        bridges=tables.bridges(result),
        totals=tables.totals_table(result),
        matching=matching_tables(result),
        inputs=tables.inputs_table(result.scope, from_rows=shared.with_rows),
        terms=states.terms_with_successors(shared),
        lets_pass=lets_pass(result.scope.agreement),
        form=form,
        purged=next((each.text for each in result.caveats if each.code == "purged"), None),
        local=Home.open().public_url is None,
        now=datetime.now(UTC),
    )


def index_html(index: close.Index, *, is_link: bool = False) -> str:
    def cautions(entry: close.IndexEntry) -> list[str]:
        return [each for each, _ in states.cautions(entry.run, "UTC")] if isinstance(entry.run, SharedRun) else []

    signed = sum(states.stands(e.run) if isinstance(e.run, SharedRun) else bool(e.path) for e in index.entries)
    values = {"signed": signed, "total": len(index.entries), "cautions": cautions, "now": datetime.now(UTC)}
    return rendered("index.html", index=index, states=states, is_link=is_link, **values)


def _index(request: Request) -> Response:
    return page_response(index_html(close.open_index(Home.open(), request.path_params["token"]), is_link=True))


def _open(request: Request) -> Response:
    shared = workflow.open_share(Home.open(), request.path_params["token"])
    if "file" not in request.query_params:
        return page_response(share_html(shared, "link"))
    response = page_response(share_html(shared, "file"))
    name = file_name(f"{shared.summary.name} {shared.summary.day}", ".html")
    response.headers["Content-Disposition"] = f'attachment; filename="{name}"'
    return response


ROUTES = [Route("/share/{token}", _open), Route(close.PATH + "/{token}", _index)]
