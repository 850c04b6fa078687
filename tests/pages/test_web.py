"""The routes and the gate, in front of a stand-in for Streamlit."""

import re

import pytest
from starlette.websockets import WebSocketDisconnect

from recon_core import workflow
from recon_core.workflow import Home, Role
from recon_core.workflow.accounts import logins
from tests.support import homes, receivers
from tests.support.homes import PASSWORD
from tests.support.web import HERE, client, send


def test_the_first_visitor_makes_the_admin_and_nobody_after(tmp_path, monkeypatch):
    monkeypatch.setenv("RECON_HOME", str(tmp_path))
    form = {"first_start": "yes", "name": "Admin", "email": "admin@example.com", "password": PASSWORD}
    browser = client()
    assert "Create the admin account" in browser.get("/").text
    mistyped = send(browser, "/account/login", **form, again="something else")
    assert "The two passwords differ" in mistyped.text
    assert 'value="admin@example.com"' in mistyped.text
    assert PASSWORD not in mistyped.text
    assert send(browser, "/account/login", **form, again=PASSWORD).text == "dashboard"
    assert send(client(), "/account/login", **form, again=PASSWORD).status_code == 403
    Home.open().close()


@pytest.mark.parametrize(
    ("public_url", "place", "headers"),
    [
        ("", {"address": "192.0.2.1"}, {}),
        ("", {"url": "http://recon.test"}, {}),
        ("", {}, {"x-forwarded-for": "192.0.2.1"}),
        ("https://recon.test", {}, {}),
    ],
)
def test_the_first_admin_needs_the_setup_token_from_elsewhere(tmp_path, monkeypatch, public_url, place, headers):
    monkeypatch.setenv("RECON_HOME", str(tmp_path))
    monkeypatch.setenv("RECON_PUBLIC_URL", public_url)
    form = {"first_start": "yes", "name": "A", "email": "admin@example.com", "password": PASSWORD, "again": PASSWORD}
    browser, token = client(**place), workflow.setup_token(Home.open())
    browser.headers.update(headers)
    assert "Setup token" in browser.get("/").text and token not in browser.get("/").text
    for wrong in ("", "é", token[:-1]):
        assert send(browser, "/account/login", **form, setup_token=wrong).status_code == 403
    assert workflow.needs_first_admin(Home.open())
    assert send(browser, "/account/login", **form, setup_token=token).text == "dashboard"
    Home.open().close()


def test_a_deep_link_leads_through_the_login(team):
    browser = client()
    form = browser.get("/result?run=abc&before=x%26y")
    assert form.url.path == "/account/login"
    entered = send(browser, str(form.url), email="viewer@example.com", password=PASSWORD)
    assert str(entered.url) == f"{HERE}/result?run=abc&before=x%26y"
    cookie = entered.history[0].headers["set-cookie"].lower()
    assert "httponly" in cookie
    assert "samesite=lax" in cookie


@pytest.mark.parametrize("wanted", ["//example.com", "https://example.com", "/%5Cexample.com", "/%09/example.com"])
def test_the_login_leads_only_to_this_site(team, wanted):
    entered = send(client(), f"/account/login?next={wanted}", email="viewer@example.com", password=PASSWORD)
    assert entered.history[0].headers["location"] == "/"


def test_the_cookie_is_secure_over_https(team):
    entered = send(client(url="https://127.0.0.1"), "/account/login", email="viewer@example.com", password=PASSWORD)
    assert "secure" in entered.history[0].headers["set-cookie"].lower()


def test_a_form_needs_its_own_browsers_token(team):
    theirs = re.search(r'name="csrf" value="(\w+)"', client().get("/account/login").text)[1]
    browser = client()
    browser.get("/account/login")
    for token in ("", theirs, "é"):
        fields = {"csrf": token, "email": "viewer@example.com", "password": PASSWORD}
        assert browser.post("/account/login", data=fields).status_code == 403
    assert client(team, team.viewer).post("/account/logout").status_code == 403
    assert workflow.user_for(team.home, team.tokens["viewer@example.com"])


def test_failed_attempts_are_limited(team):
    browser = client()
    for _ in range(5):
        assert "is wrong" in send(browser, "/account/login", email="viewer@example.com", password="not this").text
    assert "Too many" in send(browser, "/account/login", email="viewer@example.com", password=PASSWORD).text


def test_logging_out_ends_the_login_on_the_server(team):
    send(client(team, team.viewer), "/account/logout")
    assert client(team, team.viewer).get("/").url.path == "/account/login"


def test_an_invitation_works_once(team):
    path = f"/account/password/{workflow.invite(team.admin, 'new@example.com', 'New', Role.VIEWER).token}"
    assert send(client(), path, password=PASSWORD, again=PASSWORD).text == "dashboard"
    again = client().get(path)
    assert (again.status_code, "already used" in again.text) == (404, True)


def test_a_notice_carries_an_open_invitation_and_no_other(team):
    def link(name):
        homes.proposed(team, name=name, source={"owner": "new@example.com"})
        workflow.deliver_notices(team.home)
        assert not any("/account/" in mail.get_content() for to, mail in box.mails if to != ["new@example.com"])
        return [mail for to, mail in box.mails if to == ["new@example.com"]][-1].get_content().split()[-1]

    with receivers.mail_server() as box:
        receivers.send_mail_to(team, box)
        workflow.invite(team.admin, "new@example.com", "New", Role.VIEWER)
        cancelled = link("First")
        workflow.end_logins(team.admin, "new@example.com")
        assert client().get(cancelled).url.path == "/account/login"
        assert "/account/" not in link("Second")
        workflow.reset_password(team.admin, "new@example.com")
        first, second = link("Third"), link("Fourth")
        assert send(client(), first, password=PASSWORD, again=PASSWORD).url.path == "/agreement"
        assert client().get(second).url.path == "/account/login"
        workflow.reset_password(team.admin, "new@example.com")
        assert "/account/" not in link("Fifth")


def test_a_person_changes_their_own_password(team):
    new = {"password": "another few words", "again": "another few words"}
    assert send(client(team, team.viewer), "/account/settings", current="wrong", **new).status_code == 401
    assert "is changed" in send(client(team, team.viewer), "/account/settings", current=PASSWORD, **new).text
    assert workflow.log_in(team.home, "viewer@example.com", "another few words").user == team.viewer


def test_the_socket_needs_a_login_and_this_origin(team):
    with client(team, team.viewer).websocket_connect(f"ws{HERE[4:]}/_stcore/stream", headers={"origin": HERE}) as ws:
        assert ws.receive_text() == "dashboard"
    for browser, origin in ((client(), HERE), (client(team, team.viewer), "http://127.0.0.1:9")):
        connecting = browser.websocket_connect(f"ws{HERE[4:]}/_stcore/stream", headers={"origin": origin})
        with pytest.raises(WebSocketDisconnect), connecting:
            pass


def test_every_answer_carries_the_security_headers(team):
    for answer in (client().get("/account/login"), client().get("/media/x.csv"), client(team, team.viewer).get("/")):
        assert "frame-ancestors 'none'" in answer.headers["content-security-policy"]
        assert answer.headers["x-content-type-options"] == "nosniff"


def test_acting_as_someone_needs_a_demo_on_this_machine(team, monkeypatch):
    assert send(client(), "/account/login", act_as="admin@example.com").status_code == 403
    monkeypatch.setattr(logins, "is_demo", lambda home: True)
    assert "make serve" in client().get("/").text
    assert send(client(), "/account/login", act_as="admin@example.com").text == "dashboard"
    proxied = client()
    proxied.headers["x-forwarded-for"] = "192.0.2.1"
    for stranger in (client(address="192.0.2.1"), client(url="http://recon.test"), proxied):
        assert "act_as" not in stranger.get("/").text
        assert send(stranger, "/account/login", act_as="admin@example.com").status_code == 403


def test_a_download_is_filtered_and_only_for_those_who_see_the_run(team):
    path = f"/download/{homes.finished_run(team, homes.agreed(team))}"
    answer = client(team, team.steward).get(f"{path}/differences.csv?causes=missing")
    assert [line.split(",")[0] for line in answer.text.splitlines()] == ["order_id", "A-1002"]
    assert "monthly-orders" in answer.headers["content-disposition"]
    assert client(team, team.steward).get(f"{path}/result.json").json()["verdict"] == "different"
    assert client(team, team.steward).get(f"{path}/differences.csv?causes=other").status_code == 400
    assert client(team, team.steward).get(f"{path}/differences.exe").status_code == 404
    for name in ("differences.csv", "result.json"):
        assert client(team, team.outsider).get(f"{path}/{name}").status_code == 404
        assert client().get(f"{path}/{name}").url.path == "/account/login"


def test_a_link_shows_rows_only_when_the_sharer_chose_so(team):
    run_id = homes.finished_run(team, homes.agreed(team))
    homes.signed_off(team, run_id)
    bare, full = (client().get(workflow.share(team.steward, run_id, with_rows=r).path).text for r in (False, True))
    for page in (bare, full):
        assert "Signed off with exceptions" in page
        assert "warehouse@example.com" in page
        assert workflow.run(team.steward, run_id).digest in page
    for drawn in ("A-1002", "corrected next month"):
        assert drawn in full
        assert drawn not in bare


def test_a_link_tells_what_happened_since_and_can_be_revoked(team):
    reconciliation_id = homes.agreed(team, window={"column": "ordered_at", "start": "2024-09-01", "end": "2024-10-01"})
    run_id = homes.finished_run(team, reconciliation_id, target=homes.MATCHING)
    homes.signed_off(team, run_id)
    link = workflow.share(team.steward, run_id)
    assert "The sign-off stands as of" in client().get(link.path).text
    workflow.withdraw(team.source_owner, run_id, seen=workflow.run(team.steward, run_id).digest, reason="Wrong file")
    homes.finished_run(team, reconciliation_id)
    page = client().get(link.path).text
    for words in ("no longer stands", "1 of 2", "under version 1, has the verdict “different”", "This link is local"):
        assert words in page
    assert "Signed off" not in page and "sign-off stands" not in page

    saved = client().get(f"{link.path}?file")
    assert saved.headers["content-disposition"].startswith("attachment")
    assert re.findall(r'(?:href|src)="([^"#]*)"', saved.text) == ["data:,"]

    workflow.revoke_share(team.steward, link.id)
    gone = client().get(link.path)
    assert (gone.status_code, "Monthly orders" in gone.text) == (404, False)
