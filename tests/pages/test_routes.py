"""Every route, as each kind of person and logged out."""

import errno
import hashlib
import io
import tempfile
from datetime import UTC, datetime
from zipfile import ZipFile

from recon_core import workflow
from recon_core.store.database import StoreDatabase, Unavailable
from recon_core.web import api, server
from recon_core.workflow import close
from tests.support import homes
from tests.support.web import client

PEOPLE = ("nobody", "viewer", "outsider", "source_owner", "steward", "admin")
OPEN, PRIVATE = [200] * 6, ["login", *[200] * 5]
OF_A_RUN = ["login", 404, 404, 200, 200, 200]
# What a GET gives to each of PEOPLE. The viewer and the outsider are not added to the reconciliation.
ROUTES = {
    "/account/login": OPEN,
    "/account/logout": PRIVATE,
    "/account/settings": PRIVATE,
    "/account/tokens": PRIVATE,
    "/account/password/{token}": OPEN,
    "/account/sso": [404] * 6,
    "/account/sso/callback": [404] * 6,
    "/share/{token}": OPEN,
    "/download/{run}/differences.{ending}": OF_A_RUN,
    "/download/{run}/matches.{ending}": ["login", *[404] * 5],  # this run has no `match`
    "/download/{run}/result.json": OF_A_RUN,
    "/download/{run}/evidence.zip": OF_A_RUN,
    "/download/{run}/attachments/{sha256}": OF_A_RUN,
    "/download/evidence.zip": OF_A_RUN,
    "/share/index/{token}": OPEN,
    "/health": OPEN,
}
BEHIND_THE_GATE = {"/": PRIVATE, "/audit": PRIVATE, "/healthy": PRIVATE, "/media/a.csv": [401, *[200] * 5]}


def test_every_route_is_listed_here():
    # Those of the API take no login, and are tried in test_api_routes.py.
    assert sorted(route.path for route in server.ROUTES if route not in api.ROUTES) == sorted(ROUTES)


def test_every_route_as_each_person(team):
    run_id = homes.finished_run(team, homes.agreed(team, tags=["close"]))
    workflow.attach(team.steward, run_id, "letter.txt", b"A letter")
    homes.signed_off(team, run_id)
    month, letter = datetime.now(UTC).date().replace(day=1), hashlib.sha256(b"A letter").hexdigest()
    index = close.share(team.steward, "close", month).url.rpartition("/")[2]
    share, reset = workflow.share(team.steward, run_id), workflow.reset_password(team.admin, team.viewer.email)
    browsers = [client(team, getattr(team, name, None)) for name in PEOPLE]

    def answers(method, route):
        token = index if "index" in route else (share if "share" in route else reset).token
        path = route.format(run=run_id, ending="csv", token=token, sha256=letter)
        path += f"?tag=close&month={month:%Y-%m}" if route == "/download/evidence.zip" else ""
        for browser in browsers:
            answer = browser.request(method, path, follow_redirects=False)
            yield "login" if answer.headers.get("location", "").startswith("/account/login") else answer.status_code

    assert {route: list(answers("GET", route)) for route in ROUTES | BEHIND_THE_GATE} == ROUTES | BEHIND_THE_GATE
    before = workflow.events(team.admin)
    for route in ROUTES:
        assert set(answers("POST", route)) <= {"login", 401, 403, 405}, route
    assert workflow.events(team.admin) == before
    assert not list(team.home.files.scratch.iterdir())

    pack = browsers[-1].get(f"/download/{run_id}/evidence.zip")
    report = ZipFile(io.BytesIO(pack.content)).read("report.html").decode()
    for words in ("Signed off with exceptions", "A-1002", "part of an evidence pack", "--fingerprint"):
        assert words in report


def test_health_tells_what_fails_and_no_more(team, monkeypatch):
    def fails(problem):
        def failing(*_, **__):
            raise problem

        return failing

    assert client().get("/health").json() == {"store": "ok", "files": "ok"}
    monkeypatch.setattr(tempfile, "TemporaryFile", fails(OSError(errno.ENOSPC, "No space left on device")))
    assert client().get("/health").json() == {"store": "ok", "files": "failed"}
    monkeypatch.setattr(StoreDatabase, "read", fails(Unavailable("The store could not be used: db.internal is down")))
    answer = client(team, team.admin).get("/health")
    assert (answer.status_code, answer.json()) == (503, {"store": "failed", "files": "failed"})
    for answer in (client(team, team.admin).get("/"), client().get("/share/abc"), client().get("/account/login")):
        assert (answer.status_code, "db.internal" in answer.text) == (503, False)
