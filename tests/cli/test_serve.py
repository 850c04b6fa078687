import os
import socket
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import pytest

from recon_core import workflow
from recon_core.cli import serve
from recon_core.errors import ReconError
from recon_core.store.tables import SettingRow
from recon_core.workflow.settings import DEMO
from tests.support import homes
from tests.support.programs import free_port


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("RECON_HOME", str(tmp_path / "home"))


def test_serve_starts_the_dashboard_and_a_worker(tmp_path):
    team, port = homes.new_team(), free_port()
    run_id = workflow.start_run(team.steward, homes.agreed(team), homes.files(team.steward)).id

    def healthy():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/_stcore/health", trust_env=False).status_code < 500

    command = [sys.executable, "-c", "from recon_core.cli import main; main()", "serve", "--port", str(port)]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ, stdout=subprocess.PIPE, text=True) as server:
        try:
            deadline = time.monotonic() + 120
            while not healthy() or workflow.run_summary(team.steward, run_id).active:
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.2)
        finally:
            server.terminate()
        assert f"http://127.0.0.1:{port}" in server.stdout.read()
    assert workflow.run(team.steward, run_id).result.counts.differences == 2
    assert workflow.share(team.steward, run_id).url.startswith(f"http://127.0.0.1:{port}/share/")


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
