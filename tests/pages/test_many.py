from recon_core import workflow
from recon_core.workflow import groups
from tests.support import homes
from tests.support.groups import agreed_and_run, created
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


def test_a_group_is_signed_and_scheduled_at_once(team, open_page, tmp_path):
    it = agreed_and_run(team, tmp_path)
    assert "Sign 2 tables that reconciled" in shown(open_page(team.source_owner))
    app = open_page(team.source_owner, "many.py", group=it)
    assert "What was not checked items" in shown(app) and "etl_run" in shown(app)
    hits, items = groups.group(team.admin, it).having(groups.Status.RECONCILED)
    workflow.add_note(team.steward, items.run.id, "Added after the page was drawn")
    app.button("sign").click().run()
    assert "These were passed over: items:" in shown(app) and "Added after the page was drawn" in shown(app)
    app.button("sign").click().run()
    app = open_page(team.target_owner, "many.py", group=it)
    app.multiselect("unsigned").select(hits.run.id).run()
    assert "1 of 5 tables signed off" in shown(app.button("sign").click().run())

    app = open_page(team.steward, "many.py", group=it)
    assert "3 tables At 02:00 every day" in shown(app.button("schedule").click().run())
    assert "At 02:00 every day" not in shown(app.button("unschedule").click().run())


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
