"""Single sign-on, against a provider that really signs its tokens."""

import httpx
import pytest

from recon_core import workflow
from recon_core.workflow import Refused, Role
from recon_core.workflow import sso_provider as configured
from tests.support.homes import PASSWORD
from tests.support.provider import key, providing
from tests.support.web import HERE, client, send

VIEWER = "viewer@example.com"


@pytest.fixture
def provider(monkeypatch):
    with providing() as started:
        for name, value in started.environment.items():
            monkeypatch.setenv(name, value)
        yield started


def authorized(browser, email, wanted="/"):
    """The address that the provider sends the browser back to."""
    there = browser.get("/account/sso", params={"next": wanted}, follow_redirects=False).headers["location"]
    return httpx.post(there, data={"email": email}, trust_env=False, verify=False).headers["location"]


def log_in(email, wanted="/"):
    browser = client()
    return browser.get(authorized(browser, email, wanted))


def test_two_tabs_each_keep_their_deep_link_and_an_answer_works_once(team, provider):
    browser = client()
    first, second = (authorized(browser, VIEWER, wanted) for wanted in ("/result?run=a&b=x%26y", "//example.com"))
    assert client().get(first).status_code == 401
    entered = browser.get(first)
    assert (str(entered.url), entered.text) == (f"{HERE}/result?run=a&b=x%26y", "dashboard")
    assert str(browser.get(second).url) == f"{HERE}/"
    assert browser.get(first).status_code == 401
    assert workflow.events(team.admin, limit=1)[0].details == {"through": provider.url}


def test_the_subject_decides_after_the_first_login(team, provider):
    assert log_in(VIEWER).text == "dashboard"
    provider.claims = {"sub": f"id-of-{VIEWER}"}
    assert log_in("admin@example.com").text == "dashboard"
    assert workflow.events(team.admin, limit=1)[0].actor == VIEWER
    provider.claims = {"sub": "someone who was given the same address"}
    assert "belongs to another account" in log_in(VIEWER).text
    workflow.unlink_sso(team.admin, VIEWER)
    assert log_in(VIEWER).text == "dashboard"
    workflow.set_active(team.admin, VIEWER, False)
    assert "deactivated" in log_in(VIEWER).text


def test_a_token_that_cannot_be_trusted_lets_nobody_in(team, provider):
    before = workflow.events(team.admin)
    for claims in (
        {"email_verified": False},
        {"email_verified": "false"},
        {"iss": "https://issuer.test"},
        {"aud": "another client"},
        {"aud": "another client", "azp": "recon"},
        {"nonce": "of another login"},
        {"nonce": None},
        {"exp": 1},
        {"sub": ""},
    ):
        provider.claims = claims
        assert log_in(VIEWER).status_code == 401, claims
    provider.claims, provider.signing_key = {}, key("unpublished")
    assert log_in(VIEWER).status_code == 401
    assert workflow.events(team.admin) == before


def test_the_email_may_come_from_userinfo_and_ends_an_invitation(team, provider):
    link = workflow.invite(team.admin, "new@example.com", "New", Role.STEWARD)
    provider.claims = {"email": None, "email_verified": None}
    assert log_in("New@example.com").text == "dashboard"
    assert not any(person.invited for person in workflow.people(team.admin))
    assert client().get(f"/account/password/{link.token}").status_code == 404


def test_strangers_join_only_from_listed_domains(team, provider, monkeypatch):
    assert "has no account here" in log_in("new@example.org").text
    monkeypatch.setenv("RECON_OIDC_DOMAINS", "example.org, example.net")
    assert log_in("new@not-example.org").status_code == 401
    assert log_in("new@example.org").text == "dashboard"
    assert [p.role for p in workflow.people(team.admin) if p.name == "Newcomer"] == [Role.VIEWER]


def test_passwords_can_be_turned_off(team, provider, monkeypatch):
    link = workflow.reset_password(team.admin, VIEWER)
    monkeypatch.setenv("RECON_OIDC_ONLY", "1")
    assert 'type="password"' not in client().get("/").text
    assert send(client(), "/account/login", email=VIEWER, password=PASSWORD).status_code == 403
    assert client().get(f"/account/password/{link.token}").status_code == 403


def test_faults_of_the_provider_and_its_settings_are_told_plainly(team, provider, monkeypatch):
    browser = client()
    assert "cancelled or refused" in browser.get(authorized(browser, VIEWER).replace("code=", "error=")).text
    monkeypatch.setenv("RECON_OIDC_CLIENT_SECRET", "wrong")
    assert "could not be trusted" in log_in(VIEWER).text
    monkeypatch.setenv("RECON_OIDC_ISSUER", f"{provider.url}/no-such-realm")
    assert "could not be trusted" in client().get("/account/sso").text
    for issuer, message in (("", "Set RECON_OIDC_ISSUER"), ("http://issuer.test", "must begin with https")):
        monkeypatch.setenv("RECON_OIDC_ISSUER", issuer)
        with pytest.raises(Refused, match=message):
            configured()


def test_entra_ids_own_claim_stands_for_a_verified_address(team, provider, monkeypatch):
    provider.claims, provider.user_info = {"email_verified": None}, {"email_verified": None}
    assert "xms_edov" in log_in(VIEWER).text
    provider.claims = {"email_verified": None, "xms_edov": False}
    assert "has not verified" in log_in(VIEWER).text
    provider.claims = {"email_verified": False, "xms_edov": True}
    assert "has not verified" in log_in(VIEWER).text
    provider.claims = {"email_verified": None, "xms_edov": True}
    assert log_in(VIEWER).text == "dashboard"

    provider.claims, provider.user_info = {"email_verified": None}, {"sub": "another", "email": None}
    assert log_in(VIEWER).text == "dashboard"  # user info that cannot be used stops nobody who is linked
    assert log_in("steward@example.com").status_code == 401
    monkeypatch.setenv("RECON_OIDC_TRUST_EMAIL", "1")
    assert log_in("steward@example.com").text == "dashboard"


def test_a_private_google_account_on_a_company_address_is_refused(team):
    google = workflow.SsoProvider("https://accounts.google.com", "recon", "secret")
    claims = {"iss": google.issuer, "sub": "1", "email": VIEWER, "email_verified": True}
    with pytest.raises(workflow.LoginError, match="private Google account"):
        workflow.log_in_with_sso(team.home, google, claims)
    assert workflow.log_in_with_sso(team.home, google, claims | {"hd": "example.com"}).user.email == VIEWER
