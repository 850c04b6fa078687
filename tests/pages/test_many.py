from dataclasses import replace

from recon_core import workflow
from recon_core.workflow import groups
from tests.support import homes
from tests.support.groups import PLAN, agreed_and_run, created, execute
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


def test_a_group_shows_why_terms_were_rejected_and_each_owner_what_changed_since(team, open_page, tmp_path):
    it = created(team, tmp_path)
    groups.prepare(team.steward, it)
    versions = [each.to_approve for each in groups.group(team.source_owner, it).members if each.to_approve]
    groups.approve(team.source_owner, it, {each.reconciliation_id: 1 for each in versions})
    groups.reject(team.target_owner, it, {each.reconciliation_id: 1 for each in versions}, "Too vague")
    text = shown(open_page(team.steward, "many.py", group=it))
    assert "items and orders Warehouse: “Too vague” The same terms cannot be put to the owners again" in text
    for each in versions:
        workflow.save_agreement(team.steward, each.agreement.amended({"grain": "A record"}), each.reconciliation_id)
    for owner, since in ((team.source_owner, "you approved them"), (team.target_owner, "they were rejected")):
        text = shown(open_page(owner, "many.py", group=it))
        assert f"What changed since {since} items Before: One row per sku. Now: A record." in text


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
    app.button("pause").click().run()
    text = shown(app.button("schedule").click().run())
    assert "3 tables Paused" in text and "3 paused schedules stay paused" in text
    assert "Paused" not in shown(app.button("resume").click().run())
    assert "At 02:00 every day" not in shown(app.button("unschedule").click().run())


def test_a_group_is_edited_and_its_owners_see_what_changed(team, open_page, tmp_path):
    it = agreed_and_run(team, tmp_path)
    assert not open_page(team.source_owner, "many.py", group=it, edit="1").checkbox
    app = open_page(team.steward, "many.py", group=it, edit="1")
    assert "Nothing was changed" in shown(labelled(app.button, "Save and ask the owners").click().run())
    app = open_page(team.steward, "many.py", group=it, edit="1")
    app.checkbox[0].check()
    assert "new terms for 3 tables" in shown(labelled(app.button, "Save and ask the owners").click().run())
    assert app.button("schedule")
    text = shown(open_page(team.source_owner, "many.py", group=it))
    assert "What changed since they were last agreed orders, hits and items Before: not stated. Now:" in text


def test_a_form_does_not_undo_what_someone_changed_while_it_was_open(team, open_page, tmp_path):
    it = agreed_and_run(team, tmp_path)
    app = open_page(team.steward, "many.py", group=it, edit="1")
    groups.edit(team.admin, it, replace(PLAN, allow_empty=True))
    labelled(app.text_input, "What one row stands for").input("A record")
    assert "was changed since" in shown(labelled(app.button, "Save and ask the owners").click().run())
    assert groups.group(team.admin, it).plan == replace(PLAN, allow_empty=True)


def test_a_group_is_made_again_and_a_dropped_table_left_out(team, open_page, tmp_path):
    groups.remove(team.steward, agreed_and_run(team, tmp_path))
    app = open_page(team.steward, "many.py")
    app.selectbox("source_connection").select("old")
    app.selectbox("target_connection").select("new").run()
    app.text_input("target_pattern").input("stg_*").run()
    labelled(app.text_input, "Name of the group").input("The move")
    labelled(app.selectbox, "Owner of the source").select(team.source_owner.email)
    labelled(app.selectbox, "Owner of the target").select(team.target_owner.email)
    assert "2 of 5 tables reconcile" in shown(
        labelled(app.button, "Create 3 agreements and ask the owners").click().run()
    )

    execute(tmp_path / "new.db", "DROP TABLE stg_items")
    assert "1 of 5 tables reconciles. 1 failed" in shown(app.button("look_again").click().run())
    (it,) = groups.listed(team.steward)
    app.selectbox("leave").select(groups.group(team.steward, it.id).members[0].id).run()
    app.text_input("reason").input("Retired")
    text = shown(app.button("leave_out").click().run())
    assert "Left out by Steward: Retired. new no longer has the table, but old does." in text


def test_a_suggested_chain_is_saved_and_a_key_followed(team, open_page):
    first = homes.agreed(team)
    homes.agreed(team, name="Report", source={"file": "warehouse.csv"}, target={"label": "Report", "file": "r.csv"})
    homes.finished_run(team, first)
    app = open_page(team.steward, "trace.py")
    labelled(app.button, "Use this chain").click().run()
    assert "The first break is from Billing to Warehouse." in shown(app)
    app.text_input("part_0").input("A-1003")
    labelled(app.button, "Follow it").click().run()
    assert "Changed in amount" in shown(app) and "31.35" in shown(app)
