"""A page asks the store no more often in a larger home."""

import pytest
from sqlalchemy import Engine, event
from streamlit.testing.v1 import AppTest

from pages._ui import session
from recon_core import workflow
from recon_core.workflow import Home, close
from recon_core.workflow.close import remembered
from tests.support import grown, homes
from tests.support.browser import PATIENCE, ROOT
from tests.support.pages import labelled, shown
from tests.support.stores import new_store


@pytest.fixture
def queries():
    sent = []

    def note(connection, cursor, statement, *_):
        sent.append(statement)

    event.listen(Engine, "before_cursor_execute", note)
    yield sent
    event.remove(Engine, "before_cursor_execute", note)


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_the_number_of_queries_does_not_grow_with_the_home(store, request, tmp_path, monkeypatch, queries):
    monkeypatch.setenv("RECON_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("RECON_STORE_URL", new_store(request, store))
    team = homes.new_team(Home.open())
    request.addfinalizer(team.home.close)
    models = grown.real_runs(team)
    draft = workflow.edit(team.steward, workflow.run_summary(team.steward, models[True, True]).reconciliation_id)

    def opened(user, page, **query):
        monkeypatch.setattr(session, "tab_token", lambda: None)
        app = AppTest.from_file(ROOT / "pages" / "_shell.py", default_timeout=PATIENCE).run().switch_page(page)
        monkeypatch.setattr(session, "tab_token", lambda: team.tokens[user.email])
        app.query_params.update(query)
        return app

    def asked(app):
        queries.clear()
        assert not app.run().exception and not app.error
        return list(queries)

    def counts(size):
        Home.open().close()  # so that nothing is remembered
        overview = opened(team.source_owner, "overview.py")
        first = asked(overview)
        found = {"first overview": len(first), "overview": len(asked(overview))}
        assert "Orders 022" in shown(overview) and "Sign or decline the run" in shown(overview)
        found["history"] = len(asked(opened(team.steward, "history.py")))
        form = opened(team.steward, "new.py", draft=draft.id).run()
        labelled(form.text_input, "Name").set_value(f"Edited among {size}")
        editing = asked(form)
        assert workflow.draft(team.steward, draft.id).name == f"Edited among {size}"
        assert not [each for each in editing if each in first and "runs" in each]
        return found | {"editing": len(editing)}

    grown.grow(team, models, range(20, 23), days=3)  # these three are of every kind that costs a query
    small = counts(3)
    grown.grow(team, models, range(12), days=5)
    assert counts(15) == small
    Home.open().close()


def test_a_board_that_was_worked_out_ahead_reads_no_runs(team, queries):
    grown.grow(team, grown.real_runs(team), range(3), days=3)
    anew = close.board(team.source_owner)
    remembered.forget(team.home)
    close.work_ahead(team.home)
    queries.clear()
    assert close.board(team.source_owner) == anew and anew.cells()
    ahead = len(queries)
    close.board(team.source_owner)
    assert len(queries) == 2 * ahead
