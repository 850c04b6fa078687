"""What a real server gives to whom."""

import pytest
from playwright.sync_api import expect

from recon_core import workflow
from tests.support import homes
from tests.support.browser import served_run, settled


@pytest.fixture(scope="module")
def run_id(site):
    found = served_run(site.team, homes.agreed(site.team))
    homes.settle(site.team, found)
    return found


def log_in(page, email):
    page.get_by_label("Email").fill(email)
    page.get_by_label("Password").fill(homes.PASSWORD)
    page.keyboard.press("Enter")
    return settled(page)


def test_a_cold_deep_link_needs_a_login_and_then_opens(site, visit, run_id):
    # First in this file, so that the server has drawn no page yet.
    page = visit(None, f"/result?run={run_id}")
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()
    assert "Monthly orders" not in page.content()
    expect(log_in(page, "steward@example.com").get_by_text("differ on 2 of 5 keys")).to_be_visible()
    assert page.url == f"{site.url}/result?run={run_id}"
    assert "recon_" not in page.evaluate("document.cookie")


def test_a_download_and_a_media_address_need_a_login(site, visit, run_id):
    page = visit(site.team.steward, f"/result?run={run_id}")
    page.get_by_role("tab", name="Differences").click()
    download = page.get_by_role("link", name="Download CSV").get_attribute("href")
    page.get_by_role("link", name="Agreement").click()
    page.get_by_role("tab", name="YAML").click()
    with page.expect_download() as saved:
        page.get_by_role("button", name="Download version 1").click()
    assert "/media/" in saved.value.url

    stranger = visit(None, "/account/login")
    for address, content, status in ((saved.value.url, "Monthly orders", 401), (download, "A-1002", 303)):
        assert content in page.request.get(address).text()
        refused = stranger.request.get(address, max_redirects=0)
        assert (refused.status, content in refused.text()) == (status, False)


def test_only_an_owner_can_sign(site, visit, run_id):
    page = visit(site.team.admin, f"/result?run={run_id}")
    page.get_by_role("tab", name="Sign-off").click()
    expect(page.get_by_text("can sign, decline or withdraw")).to_be_visible()
    assert not settled(page).get_by_role("button", name="Sign with exceptions").count()
    with pytest.raises(workflow.NotAllowed):
        homes.sign(site.team.admin, run_id)


def test_a_tab_left_open_cannot_sign_after_logging_out(site, visit, run_id):
    page = log_in(visit(None, f"/result?run={run_id}"), "billing@example.com")
    page.get_by_role("button", name="Go to sign-off").click()
    other = settled(page).context.new_page()
    other.goto("/")
    other.get_by_role("button", name="Log out").click()
    expect(other.get_by_role("heading", name="Log in")).to_be_visible()
    page.get_by_role("button", name="Sign with exceptions").click()
    expect(page.get_by_role("heading", name="Your login has ended")).to_be_visible()
    assert not workflow.run(site.team.admin, run_id).sign_off.decisions
