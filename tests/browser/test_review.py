"""Two people on one run. Only a browser shows whether a form keeps what was typed while the page is drawn again."""

from playwright.sync_api import expect

from recon_core import workflow
from tests.support import homes
from tests.support.browser import served_run, settled


def test_an_open_form_outlasts_a_comment_and_a_refusal(site, visit):
    team = site.team
    run_id = served_run(team, homes.agreed(team))
    first = workflow.run(team.steward, run_id).result.findings[0].id
    page = visit(team.steward, f"/result?run={run_id}")
    page.locator(f".st-key-finding-{first}").get_by_role("button", name="Accept").click()
    reason, send = page.get_by_label("Why is this acceptable?"), page.get_by_role("button", name="Accept with this")

    workflow.add_note(team.source_owner, run_id, "Looking into it", finding=first)
    send.click()
    expect(page.get_by_text("The reason for accepting is missing")).to_be_visible()
    expect(settled(page).get_by_text("Looking into it")).to_be_visible()

    reason.fill("Corrected next month")
    workflow.add_note(team.source_owner, run_id, "Still looking", finding=first)
    send.click()
    expect(page.get_by_text("Corrected next month")).to_be_visible()
    expect(reason).to_have_count(0)
    assert workflow.run(team.steward, run_id).review.findings[first].text == "Corrected next month"
