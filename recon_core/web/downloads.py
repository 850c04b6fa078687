"""Downloads of a run. They go by route, so that each is checked for its reader and streamed from disk."""

from dataclasses import asdict
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlencode

from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from recon_core import workflow
from recon_core.report.export import ENDINGS, write_differences, write_matches
from recon_core.result import Cause, Filter, Kind
from recon_core.result.values import ReviewState
from recon_core.web.identity import LOGIN_ENDED, user_of
from recon_core.web.responses import file_name
from recon_core.web.share import index_html, share_html
from recon_core.workflow import Home, LoginError, NotFound, Refused, Run, User, close

_REPORT = partial(share_html, form="evidence")


def differences_url(run_id: str, ending: str, where: Filter) -> str:
    query = urlencode({name: value for name, value in asdict(where).items() if value}, doseq=True)
    return f"/download/{run_id}/differences{ending}?{query}".rstrip("?")


def matches_url(run_id: str, ending: str) -> str:
    return f"/download/{run_id}/matches{ending}"


def result_url(run_id: str) -> str:
    return f"/download/{run_id}/result.json"


def evidence_url(run_id: str, with_inputs: bool = False) -> str:
    return f"/download/{run_id}/evidence.zip{'?inputs' * with_inputs}"


def index_evidence_url(tag: str, month: date, with_inputs: bool = False) -> str:
    return f"/download/evidence.zip?{urlencode({'tag': tag, 'month': f'{month:%Y-%m}'})}{'&inputs' * with_inputs}"


def attachment_url(run_id: str, sha256: str) -> str:
    return f"/download/{run_id}/attachments/{sha256}"


def _differences(request: Request) -> Response:
    run, ending = _run(request), f".{request.path_params['ending']}"
    if ending not in ENDINGS:
        raise NotFound(f"Differences come as {', '.join(ENDINGS)}. Choose one of those.")
    folder = _folder()
    path = Path(folder.name) / file_name(f"{run.summary.name} {run.summary.day} differences", ending)
    write_differences(run.result, path, _filter(request))
    return FileResponse(path, filename=path.name, background=BackgroundTask(folder.cleanup))


def _matches(request: Request) -> Response:
    run, ending = _run(request), f".{request.path_params['ending']}"
    if ending not in ENDINGS or not run.result.matching:
        raise NotFound(f"Only a run under `match` has matches, and they come as {', '.join(ENDINGS)}.")
    folder = _folder()
    path = Path(folder.name) / file_name(f"{run.summary.name} {run.summary.day} matches", ending)
    write_matches(run.result, path)
    return FileResponse(path, filename=path.name, background=BackgroundTask(folder.cleanup))


def _result(request: Request) -> Response:
    run = _run(request)
    name = file_name(f"{run.summary.name} {run.summary.day} result", ".json")
    return JSONResponse(run.result.to_dict(), headers={"Content-Disposition": f'attachment; filename="{name}"'})


def _evidence(request: Request) -> Response:
    folder = _folder()
    path = Path(folder.name) / "evidence.zip"
    me, with_inputs = _reader(request), "inputs" in request.query_params
    run = workflow.write_evidence_pack(me, request.path_params["run"], path, _REPORT, with_inputs=with_inputs)
    name = file_name(f"{run.name} {run.day} evidence", ".zip")
    return FileResponse(path, filename=name, background=BackgroundTask(folder.cleanup))


def _index_evidence(request: Request) -> Response:
    me, query, folder = _reader(request), request.query_params, _folder()
    try:
        month = date.fromisoformat(f"{query.get('month')}-01")
    except ValueError:
        raise Refused("This address names no month. Download again from the Overview.") from None
    path = Path(folder.name) / "evidence.zip"
    title = close.write_pack(me, query.get("tag", ""), month, path, _REPORT, index_html, with_inputs="inputs" in query)
    return FileResponse(
        path, filename=file_name(f"{title} evidence", ".zip"), background=BackgroundTask(folder.cleanup)
    )


def _attachment(request: Request) -> Response:
    name, path = workflow.attachment(_reader(request), request.path_params["run"], request.path_params["sha256"])
    # Never by its own type, or the browser would run an attached page as one of this site.
    return FileResponse(path, filename=name, media_type="application/octet-stream")


def _folder() -> TemporaryDirectory[str]:
    # If the reader hangs up, the background task never runs, and the folder goes when this object does. If the
    # server is killed, the worker clears it.
    return Home.open().files.temporary_folder()


def _run(request: Request) -> Run:
    return workflow.run(_reader(request), request.path_params["run"])


def _reader(request: Request) -> User:
    if me := user_of(request):
        return me
    raise LoginError(LOGIN_ENDED)


def _filter(request: Request) -> Filter:
    query = request.query_params
    try:
        causes, kinds = tuple(map(Cause, query.getlist("causes"))), tuple(map(Kind, query.getlist("kinds")))
        review = ReviewState(query["review"]) if "review" in query else None
    except ValueError:
        raise Refused("This address names an unknown cause or kind. Download again from the result's page.") from None
    rest: dict[str, Any] = {name: query.get(name) for name in ("day", "explained", "total", "group")}
    return Filter(causes, kinds, query.get("column"), query.get("key"), query.get("finding"), review=review, **rest)


ROUTES = [
    Route("/download/{run}/differences.{ending}", _differences),
    Route("/download/{run}/matches.{ending}", _matches),
    Route("/download/{run}/result.json", _result),
    Route("/download/{run}/evidence.zip", _evidence),
    Route("/download/{run}/attachments/{sha256}", _attachment),
    Route("/download/evidence.zip", _index_evidence),
]
