import re
from datetime import timedelta

from sqlalchemy import update

from pages._parts.admin import event_words
from recon_core import workflow
from recon_core.store.tables import RunRow, UploadRow, now
from recon_core.workflow import groups, traces
from tests.support import homes
from tests.support.actions import recordable
from tests.support.groups import created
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
    assert app.code[0].value == workflow.key_fingerprint_of(team.home)
    text = shown(labelled(app.multiselect, "What").select("Signatures").run())
    assert "2 events" in text
    assert "warehouse@example.com Signed" in text
    assert "Nothing is altered" in shown(labelled(app.button, "Check now").click().run())
    tamper(team.home, "UPDATE runs SET verdict = 'reconciled'")
    assert "disagree with its verdict" in shown(labelled(app.button, "Check now").click().run())


def test_every_action_that_can_be_recorded_has_words_and_belongs_to_one_filter():
    actions = recordable()
    assert {"trail.found_cut", "person.joined", "run.pruned", "review.lapsed", "channel.set"} <= actions
    assert actions == {action for own in event_words.KINDS.values() for action in own}
    for action in actions:
        # A filter goes by beginnings.
        assert sum(action.startswith(tuple(own)) for own in event_words.KINDS.values()) == 1, action
        assert event_words.did(action) != action


def test_names_stand_in_place_of_ids_also_for_what_was_deleted(team, open_page, tmp_path):
    orders, report = homes.agreed(team), homes.proposed(team, name="Report")
    first = homes.finished_run(team, orders)
    homes.settle(team, first)
    workflow.revoke_share(team.steward, workflow.share(team.steward, homes.finished_run(team, orders)).id)
    traces.remove(team.steward, traces.save(team.steward, "To the report", [orders, report]))
    group_id = created(team, tmp_path)
    groups.look_again(team.steward, group_id)
    groups.remove(team.steward, group_id)
    workflow.set_webhook(team.admin, "http://127.0.0.1:9/hook")
    workflow.upload(team.steward, "stray.csv", b"id\n1\n")
    with team.home.write() as db:
        db.execute(update(RunRow).filter_by(id=first).values(created_at=now() - timedelta(days=900)))
        db.execute(update(UploadRow).values(at=now() - timedelta(days=900)))
    gone = workflow.prune(team.home, runs=500, uploads=500)
    assert gone.runs == 1 and gone.uploads

    app, pages = open_page(team.admin, "audit.py"), {}
    for kind in event_words.KINDS:
        pages[kind] = shown(labelled(app.multiselect, "What").set_value([kind]).run())
        assert not re.findall(r"\b[0-9a-f]{16}\b", pages[kind]), kind
    counts = (re.search(r"(\d+) events?, newest", text) for text in pages.values())
    assert sum(int(each[1]) for each in counts if each) == workflow.audit_trail(team.admin).total
    assert pages["Groups"].count("The move Since removed") == 3
    assert "chain: Monthly orders, Report" in pages["Traces"] and "To the report Since removed" in pages["Traces"]
    assert "Notices by webhook" in pages["Settings, connections and notices"]
    assert "carried from: the run of" in pages["Reviews"]
    assert "Revoked a link link: the one made in event" in pages["Links and evidence"]
    assert "stray.csv Since removed" in pages["Runs and files"] and "version: 1" in pages["Runs and files"]
    assert len(re.findall(r"Monthly orders Run of [^,]{20}, since pruned", pages["Runs and files"])) == 2
