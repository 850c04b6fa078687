import hashlib
import io
import re

import openpyxl
from playwright.sync_api import expect

from recon_core import workflow
from recon_core.agreement import Agreement
from recon_core.web.large_uploads import LARGE_BYTES
from tests.support import homes
from tests.support.browser import settled
from tests.support.programs import until


def order_lines():
    book = openpyxl.Workbook()
    lines = [[f"K{order}", line, f"1.{order},{line}0"] for order in range(100, 140) for line in (1, 2)]
    for row in (["Order lines"], [], ["Order No", "Line", "Net"], *lines, ["Total", None, "89.572,00"]):
        book.active.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


ORDERS = "order_ref,total\n" + "".join(f"K{order},{2000 + 2 * order}.30\n" for order in range(100, 140))


def upload(page, key, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    page.locator(f".st-key-{key} input[type=file]").set_input_files(file)
    expect(page.get_by_text(name).first).to_be_visible()
    settled(page)


def test_an_export_of_lines_is_reconciled_with_orders_across_a_reload(site, visit):
    page = visit(site.team.steward, "/new")
    upload(page, "upload_source", "billing.xlsx", order_lines())
    upload(page, "upload_target", "warehouse.csv", ORDERS.encode())
    expect(page.get_by_role("button", name="Try it")).to_be_visible()
    settled(page).reload()
    expect(page.get_by_text("rolled up into one").first).to_be_visible()
    before = workflow.history(site.team.steward).total
    settled(page).get_by_role("button", name="Try it").hover()
    page.mouse.down(click_count=2)  # the second half of a double click
    page.mouse.up(click_count=2)
    # Typed and not confirmed: the click that leaves the field must carry it.
    settled(page).get_by_label("Name of the source").fill("*Till* $1$")
    page.get_by_role("button", name="Try it").click()
    expect(page.get_by_text("*Till* $1$ and Warehouse agree on all 40 keys.")).to_be_visible()
    assert workflow.history(site.team.steward).total == before + 1


def test_an_owner_approves_by_keyboard_and_downloads_the_terms(site, visit):
    found = homes.proposed(site.team)
    page = visit(site.team.source_owner, f"/agreement?id={found}")
    page.get_by_label("Comment").focus()
    page.keyboard.type("As discussed")
    page.keyboard.press("Tab")
    settled(page).keyboard.press("Enter")
    expect(page.get_by_text("is waiting for Warehouse")).to_be_visible()
    version = workflow.reconciliation(site.team.admin, found).latest
    assert version.standing.source.comment == "As discussed"
    settled(page).get_by_role("tab", name="YAML").click()
    settled(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download version 1").click()
    assert Agreement.load(download.value.path()).digest == version.agreement.digest


def test_fields_that_load_late_keep_their_terms(site, visit):
    me, window = site.team.steward, {"column": "ordered_at", "period": "last_9000_days", "undated": "exclude"}
    draft = workflow.edit(me, homes.proposed(site.team, name="Slow network", description="Why", window=window))
    page, held = visit(me), []
    page.route(re.compile(r"/(Selectbox|TextInput|TextArea|Checkbox|NumberInput)\."), lambda route: held.append(route))
    page.goto(f"/new?draft={draft.id}")
    for section in ("Dates and time zones", "Purpose, tags, due date and follow-up"):
        settled(page).get_by_text(section).click()
    settled(page).locator("body").press("r")  # Streamlit's key for a rerun
    settled(page)
    assert len(held) == 5
    for route in held:
        route.continue_()
    expect(page.get_by_role("combobox", name="Owner of Billing")).to_have_value("billing@example.com")
    expect(page.get_by_label("What it is for")).to_have_value("Why")
    page.get_by_label("What one row stands for").fill("One row per invoice")
    page.keyboard.press("Enter")
    expected = draft.terms | {"grain": "One row per invoice"}
    until(lambda: settled(page) and workflow.draft(me, draft.id).terms["grain"] == expected["grain"])
    assert workflow.draft(me, draft.id).terms == expected


def test_a_large_upload_goes_to_the_disk_whole_and_not_to_streamlit(site, visit, tmp_path):
    (file := tmp_path / "März.csv").write_bytes(b"id\r\n" + b"1234567\r\n" * (LARGE_BYTES // 9 + 1))
    page = visit(site.team.steward, "/new")
    page.locator(".st-key-upload_source input[type=file]").set_input_files(file)
    expect(page.get_by_role("button", name="Replace")).to_be_visible()
    kept = workflow.draft(site.team.steward, page.url.partition("draft=")[2]).files["source"]
    assert (kept.name, kept.sha256) == (file.name, hashlib.sha256(file.read_bytes()).hexdigest())
    held = re.search(r'UploadedFileManager".*} (\d+)', page.request.get("/_stcore/metrics").text())
    assert int(held[1]) < LARGE_BYTES


def test_the_navigation_leaves_a_draft_for_a_new_one_and_a_draft_of_one_file_can_be_discarded(site, visit):
    page = visit(site.team.steward, "/new")
    upload(page, "upload_source", "half_done.csv", ORDERS.encode())
    page.get_by_role("link", name="New reconciliation").click()
    settled(page).get_by_role("link", name="half_done.csv, last changed").click()
    settled(page).get_by_role("button", name="Discard this draft").click()
    expect(page.locator(".st-key-upload_source")).to_be_visible()
    expect(settled(page).get_by_text("half_done.csv")).to_have_count(0)
