"""A declined run always waits for someone, and a link says what became of it."""

import pytest

from recon_core import workflow
from recon_core.agreement import Agreement
from recon_core.web.share import share_html
from recon_core.workflow import Refused, Role
from tests.support import homes
from tests.support.stores import on_both_stores


def decline(me, run_id):
    workflow.decline(me, run_id, seen=workflow.run(me, run_id).digest, reason="Explain A-1002")


def waiting(team):
    people = (team.admin, team.steward, team.outsider, team.source_owner, team.target_owner)
    return {each.name: task.kind for each in people for task in workflow.waiting_for(each)}


def page(team, link):
    return share_html(workflow.open_share(team.home, link.token), "link")


@on_both_stores
def test_it_goes_to_its_preparer_and_back_once_the_review_has_changed(team, orders, run_id):
    for _ in range(2):
        decline(team.source_owner, run_id)
        with pytest.raises(Refused, match="already declined"):
            decline(team.source_owner, run_id)
        workflow.add_note(team.source_owner, run_id, "More of my reasons")
        assert waiting(team) == {"Steward": "declined"}
        workflow.add_note(team.steward, run_id, "It is a test order")
        assert waiting(team) == {"Billing": "sign"}
    homes.settle(team, run_id)
    homes.sign(team.source_owner, run_id)
    assert waiting(team) == {"Warehouse": "sign"}
    decline(team.target_owner, run_id)
    assert waiting(team) == {"Steward": "declined"}
    homes.finished_run(team, orders)
    assert waiting(team) == {"Billing": "sign", "Warehouse": "sign"}


def test_without_its_preparer_it_goes_to_the_author_and_then_to_the_admins(team, orders):
    workflow.set_visibility(team.steward, orders, everyone=True)
    decline(team.source_owner, homes.finished_run(team, orders, by=team.outsider))
    assert waiting(team) == {"Outsider": "declined"}
    workflow.set_visibility(team.steward, orders, everyone=False)
    assert waiting(team) == {"Steward": "declined"}
    workflow.set_role(team.admin, team.steward.email, Role.VIEWER)
    assert waiting(team) == {"Admin": "declined"}


@pytest.mark.parametrize("with_rows", [False, True])
def test_a_link_drops_a_decline_that_a_signature_followed_and_says_what_was_signed(team, run_id, with_rows):
    link = workflow.share(team.steward, run_id, with_rows=with_rows)
    decline(team.source_owner, run_id)
    homes.settle(team, run_id)
    assert "Declined" in page(team, link)
    homes.sign(team.source_owner, run_id, "Cedar is fine")
    assert "Declined" not in page(team, link) and "was signed for one side by Billing" in page(team, link)
    homes.sign(team.target_owner, run_id)
    shown = workflow.open_share(team.home, link.token)
    assert (shown.sign_off.state, [each.comment for each in shown.signed_since]) == ("unsigned", ["", ""])
    assert "was signed off by Billing" in page(team, link) and "sign-off stands" not in page(team, link)


def test_only_a_run_under_the_terms_in_force_takes_the_place_of_a_signed_one(team, orders):
    workflow.save_agreement(team.steward, Agreement.from_dict(homes.terms(grain="Second")), orders)
    homes.approve_latest(team, orders)
    homes.signed_off(team, signed := homes.finished_run(team, orders))
    link = workflow.share(team.steward, signed)
    workflow.save_agreement(team.steward, Agreement.from_dict(homes.terms(grain="Third")), orders)
    for number, why in ((3, "Its terms are not agreed"), (1, "Its terms were replaced")):
        homes.finished_run(team, orders, number=number)
        assert "The sign-off stands" in page(team, link) and why in page(team, link)
    homes.finished_run(team, orders)
    assert "The sign-off stands" not in page(team, link) and "Its terms" not in page(team, link)
