from recon_core import workflow
from recon_core.workflow import evidence
from tests.support import homes
from tests.support.pages import labelled, shown
from tests.support.stores import tamper


def test_it_is_for_admins(team, open_page):
    text = shown(open_page(team.steward, "audit.py"))
    assert "Only admins" in text
    assert "viewer@example.com" not in text


def test_it_lists_filters_and_checks(team, open_page):
    workflow.upload(team.steward, "<b>*march*<b>.csv", b"id\n1\n")
    homes.signed_off(team, homes.finished_run(team, homes.agreed(team)))
    app = open_page(team.admin, "audit.py")
    assert "<b>*march*<b>.csv" in shown(app)
    assert app.code[0].value == evidence.fingerprint(team.home)
    text = shown(labelled(app.multiselect, "What").select("Signatures").run())
    assert "2 events" in text
    assert "warehouse@example.com Signed" in text
    assert "Nothing is altered" in shown(labelled(app.button, "Check now").click().run())
    tamper(team.home, "UPDATE runs SET verdict = 'reconciled'")
    assert "disagree with its verdict" in shown(labelled(app.button, "Check now").click().run())
