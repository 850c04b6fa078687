"""An owner who has never seen Recon, from the first email to the approval of a correction, by keyboard alone."""

from playwright.sync_api import expect

from recon_core import workflow
from tests.support import homes, receivers
from tests.support.browser import settled, tab_to
from tests.support.programs import until

OWNER = "finance@example.com"
LOOSE = {"amount": {"tolerance": {"absolute": "5", "agreed_by": "Finance", "reason": "Rounding"}}}


def link_of(box, number):
    def mails():
        return [mail for to, mail in box.mails if to == [OWNER]]

    until(lambda: len(mails()) >= number)
    return mails()[number - 1].get_content().split()[-1]


def test_a_new_owner_rejects_the_terms_and_approves_their_correction(site, visit):
    team = site.team
    with receivers.mail_server() as box:
        receivers.send_mail_to(team, box)
        workflow.invite(team.admin, OWNER, "Finance owner", workflow.Role.VIEWER)
        orders = homes.proposed(team, source={"owner": OWNER}, columns=LOOSE)

        owner = visit(None, link_of(box, 1))
        for label in ("New password", "The same again"):
            tab_to(owner.get_by_label(label)).type(homes.PASSWORD)
        owner.keyboard.press("Enter")
        expect(owner.get_by_text("you are named as the owner of Billing")).to_be_visible()
        tab_to(settled(owner).get_by_label("Comment")).type("A cent is enough")
        tab_to(owner.get_by_role("button", name="Reject")).press("Enter")
        expect(owner.get_by_text("was rejected by Finance owner")).to_be_visible()

        terms = workflow.reconciliation(team.steward, orders).latest.agreement
        corrected = terms.amended({"columns": {"amount": {"tolerance": {"absolute": "0.01"}}}})
        workflow.save_agreement(team.steward, corrected, orders)
        owner.goto(link_of(box, 1))
        expect(owner.get_by_role("link", name="See version 2, which is waiting")).to_be_visible()
        owner.goto(link_of(box, 2))

    expect(owner.get_by_text("What changed since version 1, which was rejected")).to_be_visible()
    expect(owner.locator(".rc-changed:visible")).to_have_text(["5", "0.01"])
    expect(owner.get_by_text("A cent is enough").first).to_be_visible()
    tab_to(settled(owner).get_by_role("button", name="Approve version 2")).press("Enter")
    expect(owner.get_by_text("is waiting for Warehouse")).to_be_visible()
    assert workflow.reconciliation(team.steward, orders).latest.standing.source.by.email == OWNER
