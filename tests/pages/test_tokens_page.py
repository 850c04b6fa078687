import re

import pytest

from recon_core import workflow
from tests.support.pages import labelled, shown
from tests.support.web import client, send

PAGE = "/account/tokens"


def test_a_token_is_shown_once_and_revoked(team):
    browser = client(team, team.steward)
    assert PAGE in browser.get("/account/settings").text
    made = send(browser, PAGE, name="<b>Airflow</b>", lasts="30")
    secret = re.search(r'id="secret"[^>]* value="(.*?)"', made.text)[1]
    assert (made.headers["cache-control"], "Never used" in made.text) == ("no-store", True)
    assert workflow.user_for_token(team.home, secret).email == team.steward.email
    later = browser.get(PAGE).text
    assert secret not in later and "Last used" in later
    assert "&lt;b&gt;Airflow" in later and "<b>Airflow" not in made.text + later

    again = send(browser, PAGE, name="<b>Airflow</b>", lasts="ever")
    assert (again.status_code, "already have a token" in again.text) == (400, True)
    assert 'value="&lt;b&gt;Airflow&lt;/b&gt;"' in again.text and '"ever" selected' in again.text
    assert "Choose from the list" in send(browser, PAGE, name="dbt").text
    (token,) = workflow.my_tokens(team.steward)
    assert send(client(team, team.outsider), PAGE, revoke=token.id).status_code == 404
    assert "No tokens yet" in send(browser, PAGE, revoke=token.id).text
    with pytest.raises(workflow.LoginError, match="revoked"):
        workflow.user_for_token(team.home, secret)


def test_an_admin_revokes_anyones(team, open_page):
    made = workflow.make_token(team.steward, "Airflow", None)
    app = open_page(team.admin, "people.py")
    assert "Airflow Steward (steward@example.com)" in shown(app)
    labelled(app.selectbox, "Token to revoke").select(made.token.id).run()
    assert "Nobody has a token" in shown(labelled(app.button, "Revoke the token").click().run())
    assert workflow.my_tokens(team.steward) == ()
