import pytest

from recon_core.workflow import logins
from tests.support import homes
from tests.support.stores import home, postgres_server  # noqa: F401


@pytest.fixture(autouse=True)
def quick_hashes(monkeypatch):
    monkeypatch.setattr(logins, "HASHER", homes.QUICK_HASHER)


@pytest.fixture
def team(home):  # noqa: F811
    return homes.new_team(home)


@pytest.fixture
def orders(team):
    """An agreed reconciliation."""
    return homes.agreed(team)


@pytest.fixture
def run_id(team, orders):
    """A run of it with one missing order (-20.20) and one changed amount (+1.05)."""
    return homes.finished_run(team, orders)
