from recon_core import workflow
from recon_core.workflow import groups
from tests.support import homes
from tests.support.groups import created
from tests.support.pages import labelled, shown


def test_a_group_is_set_up_approved_and_run(team, open_page, tmp_path):
    assert "may use none yet" in shown(open_page(team.steward, "many.py"))
    it = created(team, tmp_path)
    assert "1 has no key and 2 have no partner" in shown(open_page(team.steward, "many.py", group=it))
    for owner in (team.source_owner, team.target_owner):
        app = open_page(owner, "many.py", group=it)
        assert "etl_run" in shown(app)
        app.button("approve").click().run()
    groups.run(team.steward, it)
    workflow.run_queued(team.home)
    assert "1 of 5 tables reconciles. 1 differs" in shown(open_page(team.steward, "many.py", group=it))


def test_a_suggested_chain_is_saved_and_a_key_followed(team, open_page):
    first = homes.agreed(team)
    homes.agreed(team, name="Report", source={"file": "warehouse.csv"}, target={"label": "Report", "file": "r.csv"})
    homes.finished_run(team, first)
    app = open_page(team.steward, "trace.py")
    app.button("suggested_0").click().run()
    assert "The first break is from Billing to Warehouse." in shown(app)
    app.text_input("part_0").input("A-1003")
    labelled(app.button, "Follow it").click().run()
    assert "Changed in amount" in shown(app) and "31.35" in shown(app)
