from recon_core import workflow
from recon_core.workflow import Policies, Role
from tests.support import homes
from tests.support.pages import labelled, shown


def test_it_is_for_admins(team, open_page):
    text = shown(open_page(team.steward, "people.py"))
    assert "Only admins" in text
    assert "viewer@example.com" not in text


def test_an_invitation_gives_a_link_and_a_mistake_loses_nothing(team, open_page):
    app = open_page(team.admin, "people.py")
    labelled(app.text_input, "Name").input("Auditor")
    labelled(app.text_input, "Email").input("auditor")
    assert labelled(app.button, "Make an invitation link").click().run().error
    labelled(app.text_input, "Email").input("auditor@example.com")
    token = labelled(app.button, "Make an invitation link").click().run().code[0].value.rpartition("/")[2]
    assert workflow.password_link_holder(team.home, token).name == "Auditor"


def test_an_account_is_reset_promoted_and_deactivated(team, open_page):
    app = labelled(open_page(team.admin, "people.py").selectbox, "Person").select("viewer@example.com").run()
    assert "/account/password/" in labelled(app.button, "Reset password").click().run().code[0].value
    assert "old password and their logins keep working" in shown(app)
    app.checkbox("end-viewer@example.com").check()
    assert "old password no longer works" in shown(labelled(app.button, "Reset password").click().run())
    assert workflow.user_for(team.home, team.tokens["viewer@example.com"]) is None
    labelled(app.selectbox, "Their role").select(Role.STEWARD).run()
    labelled(app.button, "Save role").click().run()
    assert "viewer@example.com Steward Deactivated" in shown(labelled(app.button, "Deactivate").click().run())


def test_policies_are_saved(team, open_page):
    app = open_page(team.admin, "people.py")
    app.checkbox[0].check()
    labelled(app.button, "Save policies").click().run()
    assert workflow.policies(team.admin) == Policies(forbid_one_owner=True)


def test_a_side_is_handed_over(team, open_page):
    reconciliation_id = homes.agreed(team)
    homes.proposed(team, name="Refunds")
    app = labelled(open_page(team.admin, "people.py").selectbox, "Reconciliation").select(reconciliation_id).run()
    labelled(app.selectbox, "Successor").select("viewer@example.com")
    text = shown(labelled(app.button, "Hand over").click().run())
    assert "Viewer now holds Billing of Monthly orders." in text and "Billing still owns Billing of Refunds." in text
    assert workflow.reconciliation(team.admin, reconciliation_id).current.owners.source.email == "viewer@example.com"


def test_a_leaver_is_deactivated_and_succeeded(team, open_page):
    reconciliation_id = homes.agreed(team)
    app = labelled(open_page(team.admin, "people.py").selectbox, "Who is leaving").select("billing@example.com").run()
    assert "Owns Billing of Monthly orders" in shown(app)
    labelled(app.selectbox, "Their successor").select("viewer@example.com")
    assert "Viewer succeeds them" in shown(labelled(app.button, "Deactivate and hand over").click().run())
    assert workflow.reconciliation(team.admin, reconciliation_id).current.owners.source.email == "viewer@example.com"
    text = shown(open_page(team.viewer, "agreement.py", id=reconciliation_id))
    assert "Billing is owned by viewer@example.com" in text and "owned by billing@example.com" not in text
    assert "The file still names billing@example.com" in text


def test_a_hand_over_says_what_moved_and_what_remains(team, open_page):
    def hand_over(heir):
        labelled(app.selectbox, "Their successor").select(heir)
        return shown(labelled(app.button, "Deactivate and hand over").click().run())

    homes.agreed(team)
    workflow.set_policies(team.admin, Policies(forbid_one_owner=True))
    app = labelled(open_page(team.admin, "people.py").selectbox, "Who is leaving").select("billing@example.com").run()
    text = hand_over("warehouse@example.com")
    assert "but Warehouse took over nothing" in text and "succeeds them" not in text and "What went to" not in text
    assert "Billing of Monthly orders was not handed over. warehouse@example.com holds the other side" in text

    homes.proposed(team, name="Refunds", target={"owner": "viewer@example.com"})
    app.run()
    text = hand_over("warehouse@example.com")
    assert "took over only a part" in text and "What went to Warehouse Owns Billing of Refunds Owns" in text
