"""A file that arrives is chosen, and a token is made and revoked, by keyboard."""

from playwright.sync_api import expect

from recon_core import workflow
from recon_core.workflow import connections
from tests.support import homes
from tests.support.browser import settled, tab_to


def test_files_are_chosen_in_a_folder_and_tried(site, visit, folder_drop):
    folder_drop.put("bank_2024-09.csv", homes.SOURCE)
    folder_drop.put("books_202409.csv", homes.TARGET)
    connections.add(site.team.admin, "drop", connections.ConnectionForm("folder", folder_drop.values), everyone=True)
    page = visit(site.team.steward, "/new")
    for side, name, pattern in (
        ("source", "bank", "bank_{start:%Y-%m}.csv"),
        ("target", "books", "books_{start:%Y%m}.csv"),
    ):
        tab_to(page.locator(f".st-key-origin_{side} input:checked")).press("ArrowRight")
        tab_to(settled(page).get_by_role("combobox", name="File or folder")).type(name)
        expect(page.get_by_role("option", name=name)).to_be_visible()
        page.keyboard.press("Enter")
        expect(page.get_by_role("textbox", name="Its name in every period")).to_have_value(pattern)
        tab_to(settled(page).get_by_role("button", name="Use this file")).press("Enter")
        expect(page.locator(f".st-key-replace_{side}")).to_be_visible()
        settled(page)
    tab_to(page.get_by_role("button", name="Try it")).press("Enter")
    expect(page.get_by_role("tab", name="Scope")).to_be_visible()
    (trial,) = workflow.history(site.team.steward).runs
    assert (trial.verdict, trial.differences) == ("different", 2)


def test_a_token_opens_the_api_until_it_is_revoked(site, visit):
    page = visit(site.team.steward)
    page.goto("/account/tokens")
    tab_to(page.get_by_label("Name")).type("Airflow\n")
    bearer = {"Authorization": f"Bearer {page.locator('#secret').input_value()}"}
    assert page.request.get("/api/v1/runs", headers=bearer).status == 200
    tab_to(page.get_by_role("button", name="Revoke")).press("Enter")
    expect(page.get_by_text("No tokens yet")).to_be_visible()
    assert page.request.get("/api/v1/runs", headers=bearer).status == 401
