import pytest

from recon_core.workflow import Home
from recon_core.workflow.accounts import logins
from tests.support import homes
from tests.support.stores import home, store_of  # noqa: F401


@pytest.fixture(autouse=True)
def quick_hashes(monkeypatch):
    monkeypatch.setattr(logins, "HASHER", homes.QUICK_HASHER)


def build(home, depth):  # noqa: F811
    team = homes.new_team(home)
    orders = homes.agreed(team) if depth > 0 else None
    return team, orders, homes.finished_run(team, orders) if depth > 1 else None


@pytest.fixture(scope="session")
def templates():
    return {}


@pytest.fixture
def built(request, templates, tmp_path, tmp_path_factory):
    """A home with as much in it as the test asks for. An embedded one is built once, and copied."""
    depth = 2 if "run_id" in request.fixturenames else int("orders" in request.fixturenames)
    if "home" in request.fixturenames or store_of(request) == "postgresql":
        yield build(request.getfixturevalue("home"), depth)
        return
    if depth not in templates:
        templates[depth] = build(Home.open(tmp_path_factory.mktemp("template")), depth)
        templates[depth][0].home.close()
    team, *ids = templates[depth]
    copy = homes.copied(team, tmp_path / "copy")
    yield copy, *ids
    copy.home.close()


@pytest.fixture
def team(built):
    return built[0]


@pytest.fixture
def orders(built):
    """An agreed reconciliation."""
    return built[1]


@pytest.fixture
def run_id(built):
    """A run of it with one missing order (-20.20) and one changed amount (+1.05)."""
    return built[2]
