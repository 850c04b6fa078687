"""The whole job in a browser, from an empty home to a link that an auditor opens."""

from playwright.sync_api import expect

from tests.support import homes
from tests.support.browser import serving, settled


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    return settled(page)


def turn_to(page, tab):
    page.get_by_role("tab", name=tab, exact=True).click()
    return settled(page)


def choose_password(page, button):
    page.get_by_label("New password").fill(homes.PASSWORD)
    page.get_by_label("The same again").fill(homes.PASSWORD)
    return press(page, button)


def invite(admin, name):
    admin.goto("/people")
    settled(admin).get_by_label("Name", exact=True).fill(f"{name} owner")
    admin.get_by_label("Email", exact=True).fill(f"{name.lower()}@example.com")
    return press(admin, "Make an invitation link").get_by_test_id("stCode").inner_text().strip()


def propose(page):
    page.get_by_role("link", name="New reconciliation").click()
    for side, name, content in (("source", "billing.csv", homes.SOURCE), ("target", "warehouse.csv", homes.TARGET)):
        file = {"name": name, "mimeType": "text/csv", "buffer": content.encode()}
        settled(page).locator(f".st-key-upload_{side} input[type=file]").set_input_files(file)
        expect(page.get_by_text(name).first).to_be_visible()
    for label in ("Billing", "Warehouse"):
        owner = settled(page).get_by_role("combobox", name=f"Owner of {label}")
        owner.focus()
        settled(page).keyboard.type(f"{label.lower()}@")
        page.get_by_role("option", name=f"{label.lower()}@example.com").first.click()
    press(settled(page), "Ask the owners to approve").wait_for_url("**/agreement?*")


def follow_task(page, link):
    page.goto("/")
    settled(page).get_by_role("link", name=link).click()
    page.wait_for_url(lambda url: "?" in url)
    return settled(page)


def test_from_upload_to_a_signed_link(new_page, tmp_path):
    with serving(tmp_path / "home") as url:
        admin = new_page(url)
        admin.goto("/")
        admin.get_by_label("Your name").fill("Admin")
        admin.get_by_label("Email").fill("admin@example.com")
        choose_password(admin, "Create account")

        owners = [new_page(url), new_page(url)]
        for owner, name in zip(owners, ("Billing", "Warehouse"), strict=True):
            owner.goto(invite(admin, name))
            choose_password(owner, "Save and log in")

        propose(admin)
        for owner in owners:
            follow_task(owner, "Review the terms").locator(".st-key-approve button").click()
            expect(owner.locator(".st-key-approve")).to_have_count(0)

        admin.reload()
        for name in ("billing.csv", "warehouse.csv"):
            settled(admin).locator("label", has_text=f"Use {name} again").click()
        settled(admin).locator(".st-key-run button").click()
        expect(admin.get_by_text("Billing and Warehouse differ on 2 of 5 keys.")).to_be_visible()
        settled(admin).get_by_role("button", name="Accept all 2").click()
        admin.get_by_label("Why is this acceptable?").fill("Corrected next month")
        press(admin, "Accept with this reason")
        expect(admin.locator(".rc-findings a")).to_contain_text(["Accepted", "Accepted"])
        expect(admin.get_by_text("Corrected next month")).to_have_count(1)
        admin.locator(".rc-findings a").last.click()
        expect(admin.locator(".rc-findings a").last).to_have_attribute("aria-current", "true")
        expect(admin.get_by_text("Corrected next month")).to_have_count(1)

        for owner, state in zip(owners, ("1 of 2 signed", "Signed off with exceptions"), strict=True):
            press(press(follow_task(owner, "Review and sign"), "Go to sign-off"), "Sign with exceptions")
            expect(owner.get_by_text(state)).to_be_visible()

        link = press(turn_to(admin, "Share"), "Make a link").get_by_test_id("stCode").inner_text().strip()
        auditor = new_page(url, viewport={"width": 360, "height": 740})
        auditor.goto(link)
        text = auditor.inner_text("main")
        for words in ("differ on 2 of 5 keys", "Signed off with exceptions", "Billing owner", "Warehouse owner"):
            assert words in text
        assert "A-1002" not in text
        assert auditor.locator("html").evaluate("page => page.scrollWidth <= page.clientWidth")
        assert not auditor.context.cookies()
