"""Every route of the API with each kind of person's token, and the cases that need a server with no worker."""

import pytest
import yaml

from recon_core import workflow
from recon_core.store.database import StoreDatabase, Unavailable
from recon_core.web import api
from recon_core.web.api import protocol
from tests.support import homes
from tests.support.web import client

PEOPLE = ("nobody", "viewer", "outsider", "source_owner", "steward", "admin")
OF_A_RUN = [401, 404, 404, 200, 200, 200]
# What each of PEOPLE gets. The viewer and the outsider are not added to the reconciliation.
ROUTES = {
    "GET /api/v1/openapi.json": [200] * 6,
    "GET /api/v1/me": [401, *[200] * 5],
    "GET /api/v1/runs": [401, *[200] * 5],
    "GET /api/v1/runs/{run}": OF_A_RUN,
    "GET /api/v1/runs/{run}/result": OF_A_RUN,
    "GET /api/v1/reconciliations/{reconciliation}": OF_A_RUN,
    "POST /api/v1/files": [401, 403, 201, 403, 201, 201],
    "POST /api/v1/runs": [401, 404, 404, 403, 202, 202],
    "POST /api/v1/agreements": [401, 404, 404, 403, 200, 200],
}


def program(user):
    made = client()
    if user:
        made.headers["Authorization"] = f"Bearer {workflow.make_token(user, 'Pipeline').secret}"
    return made


def test_every_route_with_each_persons_token(team):
    assert sorted(ROUTES) == sorted(f"{min(each.methods)} {each.path_format}" for each in api.ROUTES)
    orders = homes.agreed(team)
    run_id = homes.finished_run(team, orders)
    files = {side: each.id for side, each in workflow.reconciliation(team.admin, orders).last_files.items()}
    bodies = {
        "POST /api/v1/files": {"params": {"name": "a.csv"}, "content": b"id\n1\n"},
        "POST /api/v1/runs": {"json": {"reconciliation": "monthly ORDERS", "files": files}},
        "POST /api/v1/agreements": {"json": {"reconciliation": orders, "agreement": yaml.safe_dump(homes.terms())}},
    }
    programs = [program(getattr(team, name, None)) for name in PEOPLE]

    def answers(route):
        method, path = route.format(run=run_id, reconciliation=orders).split()
        return [each.request(method, path, **bodies.get(route, {})).status_code for each in programs]

    assert {route: answers(route) for route in ROUTES} == ROUTES
    assert [each.get("/api/v1/runs").json()["total"] for each in programs[1:]] == [0, 0, 3, 3, 3]
    workflow.set_role(team.admin, team.steward.email, workflow.Role.VIEWER)
    assert answers("POST /api/v1/runs")[4] == 403


def test_trials_pages_and_runs_with_no_result(team):
    order = {"reconciliation": homes.proposed(team), "files": homes.files(team.steward), "version": 1}
    caller = program(team.steward)
    started = [caller.post("/api/v1/runs", json=order).json() for _ in range(3)]
    assert [each["trial"] for each in started] == [True] * 3
    pages = [caller.get("/api/v1/runs", params={"limit": 2, "offset": at}).json() for at in (0, 2)]
    assert [(page["total"], page["next_offset"]) for page in pages] == [(3, 2), (3, None)]
    assert [run for page in pages for run in page["runs"]] == started[::-1]
    queries = ("limit=200", "limit=201", "limit=0", "offset=-1", f"offset={2**64}")
    assert [caller.get(f"/api/v1/runs?{each}").status_code for each in queries] == [200, 400, 400, 400, 400]

    workflow.cancel_run(team.steward, started[0]["id"])
    (run,) = caller.get("/api/v1/runs?state=cancelled").json()["runs"]
    assert (run["ended"], run["verdict"], run["differences"], run["causes"]) == (True, None, None, None)
    answer = caller.get(f"/api/v1/runs/{run['id']}/result")
    assert (answer.status_code, "Steward cancelled this run" in answer.text) == (409, True)


def test_a_file_of_unknown_length_is_stopped_at_the_limit(team, monkeypatch):
    monkeypatch.setattr(protocol, "MAX_FILE_BYTES", 10)
    caller = program(team.steward)
    assert caller.post("/api/v1/files?name=a.csv", content=iter([b"1" * 11])).status_code == 413
    assert not [*team.home.files.uploads.iterdir(), *team.home.files.scratch.iterdir()]
    assert caller.post("/api/v1/files?name=a.csv", content=iter([b"1" * 10])).status_code == 201


@pytest.mark.parametrize(("problem", "code"), [(Unavailable, "unavailable"), (KeyError, "fault")])
def test_a_fault_is_json_and_keeps_its_details_for_the_log(team, monkeypatch, caplog, problem, code):
    def failing(_):
        raise problem("db.internal is down")

    caller = program(team.steward)
    monkeypatch.setattr(StoreDatabase, "read", failing)
    answer = caller.get("/api/v1/runs")
    assert answer.json()["error"]["code"] == code
    assert "db.internal" in caplog.text and "db.internal" not in answer.text
