"""A ledger against a trial balance in Excel, through a mapping, with no SQL."""

from playwright.sync_api import expect

from recon_core import workflow
from tests.support import homes
from tests.support.books import books
from tests.support.browser import drop, settled


def test_a_trial_balance_takes_a_few_steps_and_next_month_needs_no_approval(site, visit):
    team, files = site.team, books()
    page = visit(team.steward, "/new")
    steps = [
        lambda: drop(page, "upload_source", files["source"]),
        lambda: drop(page, "upload_target", files["target"]),
        lambda: page.get_by_text("Use a lookup table, turn months into rows").click(),
        lambda: drop(page, "upload_lookup0", files["lookup:mapping"]),
        lambda: page.get_by_role("button", name="as context: shown, not compared").click(),
        lambda: page.locator(".st-key-try button").click(),
        lambda: page.get_by_role("button", name="Try: Count an absent key as zero").click(),
    ]
    for step in steps:
        settled(page)
        step()
    expect(page.get_by_text("Ledger and Trial balance agree on all 87 keys.")).to_be_visible()

    (known,) = (each.id for each in workflow.overview(team.steward))
    owners = {"source": {"owner": "billing@example.com"}, "target": {"owner": "warehouse@example.com"}}
    reconciliation = workflow.reconciliation(team.steward, known)
    ids = {name: each.id for name, each in reconciliation.last_files.items()}
    workflow.save_agreement(team.steward, reconciliation.latest.agreement.amended(owners), known, files=ids)
    homes.approve_latest(team, known)

    page, later = visit(team.steward, f"/agreement?id={known}"), books(months=4, codes=430)
    name, ledger = later["source"]
    header, *lines = ledger.splitlines(True)
    halves = [(f"{at}_{name}", b"".join([header, *lines[at::2]])) for at in (0, 1)]
    for key, own in (("source", halves), ("target", [later["target"]]), ("lookup-mapping", [later["lookup:mapping"]])):
        drop(settled(page), f"run_{key}", *own)
    settled(page).locator(".st-key-run button").click()
    expect(page.get_by_text("Ledger and Trial balance agree on all 116 keys.")).to_be_visible()
    assert not workflow.history(team.steward).runs[0].trial
