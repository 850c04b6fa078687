import os
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from random import Random

import httpx
import pytest
from sqlalchemy import update

from recon_core import workflow
from recon_core.cli import serve
from recon_core.errors import ReconError
from recon_core.store.tables import RunRow, SettingRow, now
from recon_core.workflow.base.settings import DEMO
from recon_core.workflow.runs import queue
from recon_core.workflow.verifying import verify
from tests.support import faults, homes, web
from tests.support.programs import free_port

PATIENCE = 120  # seconds, after which something is stuck


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("RECON_HOME", str(tmp_path / "home"))


@contextmanager
def serving(folder, port, **environment):
    command = [sys.executable, "-c", "from recon_core.cli import main; main()", "serve", "--port", str(port)]
    with (
        (folder / "output").open("w") as output,
        subprocess.Popen(command, cwd=folder, env=os.environ | environment, stdout=output) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=PATIENCE) as browser,
    ):

        def healthy():
            assert server.poll() is None
            with suppress(httpx.TransportError):
                return browser.get("/health").status_code == 200

        try:
            wait_until(healthy)
            yield server, browser
        finally:
            server.terminate()


def wait_until(holds):
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def hold(listener, places):
    """Lets each run go on until it is at its place: a step, and how often it has come to it. Gives the processes."""
    held, seen = {}, Counter()
    while len(held) < len(places):
        link = listener.accept()[0]
        with link.makefile() as lines:
            process, run_id, step = lines.readline().split()
        seen[run_id, step] += 1
        if places[run_id] == (step, seen[run_id, step]):
            held[run_id] = int(process), link
        else:
            link.close()
    return held


def test_pages_answer_while_runs_work_and_a_killed_server_loses_nothing(tmp_path):
    team, port, temporary = homes.new_team(), free_port(), tmp_path / "temporary"
    home, orders, files = team.home, homes.agreed(team), homes.files(team.steward)
    signed = homes.finished_run(team, orders)
    working, storing, waiting = (workflow.start_run(team.steward, orders, files).id for _ in range(3))
    places = {working: ("working", Random(7).randint(2, 3)), storing: ("storing", 1)}
    temporary.mkdir()

    def states():
        return [workflow.run_summary(team.steward, each).state for each in (working, storing, waiting)]

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        holding = faults.holding(tmp_path / "hooks", listener.getsockname()[1])
        with serving(tmp_path, port, TMPDIR=str(temporary), **holding) as (server, browser):
            held = hold(listener, places)
            assert homes.signed_off(team, signed).state == "signed"
            link = workflow.share(team.steward, signed)
            assert link.url.startswith(str(browser.base_url))
            assert "Signed off with exceptions" in browser.get(link.path).text
            web.send(browser, "/account/login", email=team.steward.email, password=homes.PASSWORD)
            assert "A-1002" in browser.get(f"/download/{signed}/differences.csv").text
            assert browser.get("/history").status_code == 200
            assert states() == ["running", "running", "queued"] and (home.files.runs / storing).is_dir()
            server.kill()
            for process, connection in held.values():
                os.kill(process, signal.SIGKILL)
                connection.close()
    assert str(browser.base_url) in (tmp_path / "output").read_text()
    with pytest.raises(workflow.Refused, match="no result"):
        workflow.run(team.steward, storing)

    with home.write() as db:
        db.execute(update(RunRow).values(heartbeat_at=now() - queue.HEARTBEAT_TIMEOUT))
    with serving(tmp_path, port, TMPDIR=str(temporary)) as (_, again):
        wait_until(lambda: not workflow.run_summary(team.steward, waiting).active)
        again.cookies = browser.cookies
        assert "A-1002" in again.get(f"/download/{waiting}/differences.csv").text
        assert "Signed off with exceptions" in again.get(link.path).text
        wait_until(lambda: not any(home.files.scratch.iterdir()))
    assert states() == ["failed", "failed", "finished"]
    assert {path.name for path in home.files.runs.iterdir()} == {signed, waiting}
    assert (list(temporary.iterdir()), verify(home).faults) == ([], ())


def test_the_store_is_whole_in_its_own_file_when_the_server_has_been_stopped(tmp_path):
    with serving(tmp_path, free_port()) as (_, browser):
        assert browser.get("/", follow_redirects=True).status_code == 200
    assert [each.name for each in (tmp_path / "home").glob("recon.db*")] == ["recon.db"]


def test_a_demo_is_served_on_loopback_only(tmp_path):
    with pytest.raises(ReconError, match="without a password"):
        serve.demo(host="0.0.0.0", no_serve=True)
    assert not (tmp_path / "home").exists()
    with workflow.Home.open().write() as db:
        db.add(SettingRow(name=DEMO, value={"filled": True}))
    with pytest.raises(ReconError, match="without a password"):
        serve.serve(host="not an address")


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(ReconError, match="Choose another --port"):
        serve.serve(port=taken.getsockname()[1])
