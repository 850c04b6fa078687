"""One real server with its worker, and clients that reach it over TCP."""

from contextlib import ExitStack
from itertools import count
from types import SimpleNamespace

import httpx
import pytest

from recon_core import workflow
from tests.support.browser import PATIENCE, serving
from tests.support.homes import new_team

NUMBERS = count(1)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    team = new_team(tmp_path_factory.mktemp("site") / "home")
    with serving(team.home.path) as url:
        yield SimpleNamespace(url=url, team=team)
    team.home.close()


@pytest.fixture
def api(site):
    """Gives a client with a new token of one of the team."""

    def client(user):
        made = workflow.make_token(user, f"Pipeline {next(NUMBERS)}")
        headers = {"Authorization": f"Bearer {made.secret}"}
        opened = httpx.Client(base_url=f"{site.url}/api/v1", headers=headers, timeout=PATIENCE, trust_env=False)
        opened.made = made
        return stack.enter_context(opened)

    with ExitStack() as stack:
        yield client
