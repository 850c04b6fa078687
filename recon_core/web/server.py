"""The routes, middleware, error handlers and background worker that app.py gives to Streamlit."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from starlette.middleware import Middleware

from recon_core.errors import ReconError
from recon_core.web import account, api, downloads, health, share, sso, tokens
from recon_core.web.gate import Gate
from recon_core.web.large_uploads import LargeUploads
from recon_core.web.responses import problem_page
from recon_core.workflow import Home, Worker, close, reading_ahead

ROUTES = [*account.ROUTES, *tokens.ROUTES, *sso.ROUTES, *share.ROUTES, *downloads.ROUTES, *health.ROUTES, *api.ROUTES]
MIDDLEWARE = [Middleware(Gate), Middleware(LargeUploads)]
EXCEPTION_HANDLERS: dict[Any, Any] = {ReconError: problem_page}
_BOARD_SECONDS = 60
_PARTING_SECONDS = 5


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    home, stopping = Home.open(), threading.Event()
    board = threading.Thread(target=_keep_the_board_ready, args=(home, stopping), daemon=True)
    board.start()
    try:
        with Worker(home, warm=True), reading_ahead():
            yield
    finally:
        stopping.set()
        board.join(_PARTING_SECONDS)
        home.close()  # after SIGTERM the server ends by that signal, and runs nothing at exit


def _keep_the_board_ready(home: Home, stopping: threading.Event) -> None:
    while not stopping.is_set():
        with suppress(ReconError):  # whoever opens the Overview is told
            close.work_ahead(home)
        stopping.wait(_BOARD_SECONDS)
