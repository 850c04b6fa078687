"""What every operation of the API shares: the token, the limits on what is read, and errors as JSON."""

import logging
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO, Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from recon_core import workflow
from recon_core.errors import ReconError, did_you_mean
from recon_core.web.responses import public_message, status_of
from recon_core.workflow import Home, LoginError, NotAllowed, Refused, Stale, User

log = logging.getLogger(__name__)
PREFIX = "/api/v1"
MAX_JSON_BYTES = 2 * 2**20
MAX_FILE_BYTES = 2000 * 2**20  # as in the browser
# For each status, the error's `code` and what it means.
ERRORS = {
    400: ("refused", "The request is invalid, or cannot be carried out as things stand"),
    401: ("no_token", "The token is missing, unknown, expired or revoked"),
    403: ("not_allowed", "The token's person may not do this"),
    404: ("not_found", "It does not exist, or the token's person may not see it"),
    405: ("wrong_method", "The address takes another method"),
    409: ("conflict", "It is not in the state that this needs: not agreed, not finished, or changed meanwhile"),
    413: ("too_large", "The body is over its limit"),
    500: ("fault", "Recon met a fault of its own, or could not use its disk"),
    503: ("unavailable", "The store did not answer"),
}
Model = TypeVar("Model", bound=BaseModel)


class Conflict(ReconError):
    """The request is sound, but what it names is not in the state that it needs."""


class TooLarge(ReconError):
    """A body is over its limit."""


@dataclass(frozen=True)
class Operation:
    """`answer` takes the user, then by keyword the path's parameters, and `query` and `body` if there are such."""

    method: Literal["GET", "POST"]
    path: str
    answer: Callable[..., BaseModel]  # its name and docstring are published
    gives: type[BaseModel]
    status: int = 200
    query: type[BaseModel] | None = None
    body: type[BaseModel] | Literal["file"] | None = None


def route(operation: Operation) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            return await _answer(operation, request)
        except ReconError as problem:
            return error_response(_status(problem), public_message(problem))
        except ClientDisconnect:
            return error_response(400, "The body was cut short, and nothing of it was kept. Send it again.")
        except Exception:
            log.exception("%s %s crashed", operation.method, operation.path)
            return error_response(500, "Recon met a fault of its own. Ask an admin to look in the server's log.")

    return Route(PREFIX + operation.path, endpoint, methods=[operation.method])


def error_response(status: int, message: str, **headers: str) -> Response:
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return JSONResponse({"error": {"code": ERRORS[status][0], "message": message}}, status, headers | challenge)


async def _answer(operation: Operation, request: Request) -> Response:
    # The token comes first, so that no body is read for a stranger.
    me = await run_in_threadpool(_caller, request)
    given: dict[str, Any] = dict(request.path_params)
    if operation.query:
        given["query"] = _query(operation.query, request)
    elif request.query_params:
        raise Refused("This address takes no query. Leave out what follows the `?`.")
    with ExitStack() as stack:
        if operation.body == "file":
            given["body"] = await _file(request, me, stack)
        elif operation.body:
            given["body"] = await _json(operation.body, request)
        text = await run_in_threadpool(lambda: operation.answer(me, **given).model_dump_json())
    return Response(text, operation.status, media_type="application/json")


def _caller(request: Request) -> User:
    """Cookies are never looked at, so a page in a logged-in browser cannot call the API."""
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise LoginError(
            "The request has no token. Make one at /account/tokens, and send it as `Authorization: Bearer TOKEN`."
        )
    return workflow.user_for_token(Home.open(), secret.strip())


def _query(model: type[Model], request: Request) -> Model:
    for name, times in Counter(name for name, _ in request.query_params.multi_items()).items():
        if times > 1:
            raise Refused(f"The query gives `{name}` {times} times. Give it once.")
    try:
        return model.model_validate(dict(request.query_params))
    except ValidationError as problem:
        raise _invalid("query", model, problem) from None


async def _json(model: type[Model], request: Request) -> Model:
    chunks = _limited(request, MAX_JSON_BYTES, f"Send files to {PREFIX}/files, and give only their ids here.")
    try:
        return model.model_validate_json(b"".join([chunk async for chunk in chunks]), strict=True)
    except ValidationError as problem:
        raise _invalid("body", model, problem) from None


async def _file(request: Request, me: User, stack: ExitStack) -> IO[bytes]:
    """The body, in a file with no name on the home's own disk."""
    if not me.is_steward:
        raise NotAllowed("A viewer cannot upload files. Ask an admin to make you a steward.")
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise Refused("The body is a form. Send the file's bytes alone, as `curl -X POST -T FILE` does.")
    try:
        file = stack.enter_context(tempfile.TemporaryFile(dir=me.home.files.scratch))  # noqa: SIM115
        async for chunk in _limited(request, MAX_FILE_BYTES, "Save it as Parquet, or use `recon run` on the server."):
            await run_in_threadpool(file.write, chunk)
        await run_in_threadpool(file.flush)
    except OSError as problem:
        raise workflow.StoreError(
            f"The file could not be saved: {problem.strerror}. Ask an admin to check the server's disk."
        ) from None
    return file


async def _limited(request: Request, limit: int, remedy: str) -> AsyncIterator[bytes]:
    too_large = TooLarge(f"The body is larger than the limit of {limit:,} bytes. {remedy}")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise too_large
        yield chunk


def _invalid(what: str, model: type[BaseModel], problem: ValidationError) -> Refused:
    sentences = []
    for each in problem.errors()[:10]:
        name = ".".join(map(str, each["loc"]))[:200]
        if each["type"] == "json_invalid":
            sentences.append(f"The body is not JSON ({each['ctx']['error']}). Send one JSON object, in UTF-8.")
        elif each["type"] == "missing":
            sentences.append(f"The {what} lacks `{name}`. Add it.")
        elif each["type"] == "extra_forbidden":
            advice = did_you_mean(name, model.model_fields) if len(each["loc"]) == 1 else "Leave it out."
            sentences.append(f"The {what} takes no `{name}`. {advice}")
        else:
            said = each["msg"].removeprefix("Value error, ")
            sentences.append(f"{f'`{name}` in the' if name else 'The'} {what} is wrong. {said}.")
    return Refused(" ".join(sentences))


def _status(problem: ReconError) -> int:
    if isinstance(problem, TooLarge):
        return 413
    return 409 if isinstance(problem, Conflict | Stale) else status_of(problem)
