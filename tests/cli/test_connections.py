"""`recon run` and `recon keys` with sides in a database."""

import json
import subprocess
import sys

import pytest

from recon_core.agreement import Agreement
from tests.support import connections as support
from tests.support import homes


def recon(*arguments):
    """The JSON that a command prints, and whether it imported the store."""
    script = (
        "import atexit, sys; from recon_core.cli import main; "
        "atexit.register(lambda: print('recon_core.store' in sys.modules, file=sys.stderr)); main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments), "--json"], capture_output=True, text=True
    )
    assert done.stdout, done.stderr
    return json.loads(done.stdout), done.stderr.split()[-1] == "True"


@pytest.fixture
def orders(tmp_path, monkeypatch):
    """A file, and a connection `warehouse` that differs from it in the store and matches it in the environment."""
    monkeypatch.setenv("RECON_HOME", str(tmp_path / "home"))
    team = homes.new_team()
    support.add(team, "warehouse", support.sqlite_entry(tmp_path / "stored.db"))
    team.home.close()
    support.sqlite_entry(tmp_path / "own.db", homes.SOURCE)
    monkeypatch.setenv("RECON_CONNECTION_WAREHOUSE", f"sqlite:///{tmp_path}/own.db")
    (tmp_path / "billing.csv").write_text(homes.SOURCE)
    (tmp_path / "orders.yaml").write_text(Agreement.from_dict(homes.terms(target=support.table("warehouse"))).to_yaml())
    return tmp_path


def test_run_takes_the_stored_connection_unless_it_is_to_use_no_store(orders):
    result, _ = recon("run", orders / "orders.yaml")
    assert result["verdict"] == "different"
    result, imported_store = recon("run", orders / "orders.yaml", "--no-store")
    assert (result["verdict"], imported_store) == ("reconciled", False)


def test_keys_takes_a_table_for_either_side(orders):
    report, _ = recon("keys", orders / "billing.csv", "warehouse:orders")
    assert (report["proposed"], report["candidates"][0]["shared"]) == (["order_id"], 4)
    report, imported_store = recon("keys", "warehouse:orders", "--no-store")
    assert (report["candidates"][0]["shared"], imported_store) == (5, False)
