"""The routes and the gate, in front of a stand-in for Streamlit."""

import re

from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient

from recon_core.web import server
from recon_core.web.identity import cookie_name

HERE = "http://127.0.0.1:8501"


async def _stream(socket):
    await socket.accept()
    await socket.send_text("dashboard")
    await socket.close()


def client(team=None, user=None, *, url=HERE, address="127.0.0.1"):
    behind = [
        WebSocketRoute("/_stcore/stream", _stream),
        Route("/{any:path}", lambda _: PlainTextResponse("dashboard")),
    ]
    app = Starlette(
        routes=[*server.ROUTES, *behind], middleware=server.MIDDLEWARE, exception_handlers=server.EXCEPTION_HANDLERS
    )
    cookies = {cookie_name(team.home): team.tokens[user.email]} if user else None
    return TestClient(app, base_url=url, cookies=cookies, client=(address, 50000))


def send(browser, path, **fields):
    token = re.search(r'name="csrf" value="(\w+)"', browser.get(path).text)[1]
    return browser.post(path, data={"csrf": token, **fields})
