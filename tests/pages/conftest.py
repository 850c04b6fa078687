from functools import cache

import pytest
import streamlit as st
from streamlit.components.v2 import manifest_scanner
from streamlit.testing.v1 import AppTest

from pages._ui import address, session
from tests.support.browser import PATIENCE, ROOT
from tests.support.homes import copied, new_team

# Each AppTest would read the metadata of every installed package again.
manifest_scanner.scan_component_manifests = cache(manifest_scanner.scan_component_manifests)


@pytest.fixture(scope="session")
def template_team(tmp_path_factory):
    made = new_team(tmp_path_factory.mktemp("template"))
    made.home.close()
    return made


@pytest.fixture
def team(template_team, tmp_path, monkeypatch):
    monkeypatch.setenv("RECON_HOME", str(tmp_path / "home"))
    made = copied(template_team, tmp_path / "home")
    yield made
    made.home.close()


@pytest.fixture
def open_page(team, monkeypatch):
    """Runs a page inside the shell as one of the team, who stays the reader until another page is opened."""

    def leave_for(page, query, **_):
        st.switch_page(f"{page}.py", query_params=query)  # noqa: TID251

    # The real one is a script in the browser, which AppTest does not run.
    monkeypatch.setattr(address, "leave_for", leave_for)

    def opened(user, page="overview.py", /, **query):
        monkeypatch.setattr(session, "tab_token", lambda: user and team.tokens[user.email])
        app = AppTest.from_file(ROOT / "pages" / "_shell.py", default_timeout=PATIENCE).run().switch_page(page)
        app.query_params.update(query)
        app.run()
        assert not app.exception
        return app

    return opened
