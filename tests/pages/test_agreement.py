from recon_core import workflow
from recon_core.agreement import Agreement
from tests.support import homes
from tests.support.pages import shown

TOLERANT = {"columns": {"amount": {"tolerance": {"absolute": "2", "agreed_by": "Finance", "reason": "Card fees"}}}}


def buttons(page):
    return {button.key for button in page.button}


def amend(team, reconciliation_id, **changes):
    workflow.save_agreement(team.steward, Agreement.from_dict(homes.terms(**changes)), reconciliation_id)


def test_both_owners_approve(team, open_page):
    found = homes.proposed(team, **TOLERANT)
    page = open_page(team.source_owner, "agreement.py", id=found)
    assert "waiting for you and Warehouse" in shown(page)
    assert "amount may differ by up to 2" in shown(page)
    assert "waiting for Warehouse" in shown(page.button(key="approve").click().run())
    page = open_page(team.target_owner, "agreement.py", id=found)
    assert "Version 1 was agreed" in shown(page.button(key="approve").click().run())
    assert not buttons(page) & {"approve", "reject", "run", "edit"}


def test_a_rejection_needs_a_reason_and_its_correction_shows_what_changed(team, open_page):
    found = homes.proposed(team, **TOLERANT)
    page = open_page(team.source_owner, "agreement.py", id=found)
    assert "reason" in page.button(key="reject").click().run().error[0].value
    page.text_area(key="comment").set_value("Too wide")
    assert "rejected by Billing: “Too wide”" in shown(page.button(key="reject").click().run())
    assert "cannot be put to the owners again" in shown(open_page(team.steward, "agreement.py", id=found))
    amend(team, found)
    page = open_page(team.source_owner, "agreement.py", id=found)
    assert "version 1, which was rejected" in shown(page.run())
    assert "Version 1 Version 2 Tolerances amount may differ" in shown(page)


def test_an_owner_sees_what_changed_since_they_approved_terms_that_were_never_agreed(team, open_page):
    found = homes.proposed(team)
    workflow.approve(team.source_owner, found, 1)
    amend(team, found, **TOLERANT)
    amend(team, found, **TOLERANT, tags=["close"])
    text = shown(open_page(team.source_owner, "agreement.py", id=found))
    assert "What changed since version 1, which you approved Term Version 1 Version 3 Tolerances" in text
    assert "What changed" not in shown(open_page(team.target_owner, "agreement.py", id=found))


def test_a_version_proposed_after_the_page_was_drawn_is_not_approved_unseen(team, open_page):
    found = homes.proposed(team)
    page = open_page(team.source_owner, "agreement.py", id=found)
    amend(team, found, **TOLERANT)
    page.button(key="approve").click().run()
    assert "was replaced" in page.error[0].value
    assert workflow.reconciliation(team.admin, found).latest.decisions == ()


def test_an_approver_sees_what_a_change_takes_out_of_sight(team, open_page):
    found = homes.agreed(team)
    homes.finished_run(team, found)
    amend(team, found, **TOLERANT)
    page = open_page(team.source_owner, "agreement.py", id=found)
    assert "must be run on the same files" in shown(page)
    homes.finished_run(team, found, number=2)
    for words in ("Version 1 is the one in force", "takes 1 difference out of sight", "takes 1.05 of amount"):
        assert words in shown(page.run())


def test_a_run_takes_an_earlier_file_only_when_told_to(team, open_page):
    page = open_page(team.steward, "agreement.py", id=homes.agreed(team))
    assert "approve" not in buttons(page)
    page.file_uploader(key="run_target").upload("october.csv", homes.MATCHING.encode()).run()
    assert "no file for Billing" in page.button(key="run").click().run().error[0].value
    page.checkbox(key="again_source").check()
    page.button(key="run").click().run()
    workflow.run_queued(team.home)
    (run,) = workflow.history(team.steward).runs
    assert (run.verdict, run.trial) == ("reconciled", False)


def test_yaml_makes_a_version_or_says_what_is_wrong(team, open_page):
    found = homes.agreed(team)
    page = open_page(team.steward, "agreement.py", id=found)
    text = Agreement.from_dict(homes.terms()).to_yaml()
    page.file_uploader(key="upload_yaml").upload("terms.yaml", f"{text}tgas: [x]".encode()).run()
    assert "Did you mean" in page.button(key="save_yaml").click().run().error[0].value
    page.file_uploader(key="upload_yaml").upload("terms.yaml", f"{text}tags: [x]".encode()).run()
    page.button(key="save_yaml").click().run()
    assert workflow.reconciliation(team.steward, found).latest.agreement.tags == ("x",)


def test_it_is_seen_only_by_those_who_are_added(team, open_page):
    found = homes.agreed(team)
    assert "no such reconciliation" in open_page(team.viewer, "agreement.py", id=found).error[0].value
    assert "None has been shared" in shown(open_page(team.viewer, "agreement.py"))
    page = open_page(team.steward, "agreement.py", id=found)
    page.multiselect(key="viewers").select(team.viewer.email)
    page.button(key="save_access").click().run()
    assert "Monthly orders" in shown(open_page(team.viewer, "agreement.py"))


def test_an_unknown_version_is_reported(team, open_page):
    page = open_page(team.steward, "agreement.py", id=homes.agreed(team), version="9")
    assert "no version 9" in page.error[0].value
