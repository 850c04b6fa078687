"""Work on a finding goes on after its run is signed, beside the signed digest."""

import json
from zipfile import ZipFile

import pytest
from openpyxl import load_workbook
from sqlalchemy import text
from sqlalchemy.exc import IntegrityError

from recon_core import workflow
from recon_core.report.pack import check_pack
from recon_core.store import backup
from recon_core.web.share import share_html
from recon_core.workflow import Home, NotAllowed, Refused
from recon_core.workflow.admin import evidence, pruning, purging
from recon_core.workflow.verifying import verify
from tests.support import homes
from tests.support.stores import new_store, on_both_stores, tamper


@pytest.fixture
def finding(team, orders, run_id):
    """The steward gave it to the viewer, and the run was then signed off."""
    workflow.set_visibility(team.steward, orders, everyone=True)
    first = workflow.run(team.steward, run_id).result.findings[0].id
    workflow.assign_finding(team.steward, run_id, first, team.viewer.email)
    homes.signed_off(team, run_id)
    return first


def holders(team):
    people = (team.admin, team.steward, team.viewer, team.source_owner)
    return [each.name for each in people if any(task.kind == "finding" for task in workflow.waiting_for(each))]


@on_both_stores
def test_replies_move_and_end_the_task_and_leave_what_was_signed(team, run_id, finding):
    signed = workflow.run(team.steward, run_id)
    workflow.answer_finding(team.source_owner, run_id, finding, "Ask the warehouse")
    assert holders(team) == ["Viewer"]
    workflow.answer_finding(team.viewer, run_id, finding, "A test order")
    assert holders(team) == ["Steward"]
    with pytest.raises(NotAllowed, match="Only its assignee"):
        workflow.close_finding(team.viewer, run_id, finding, "No longer mine")
    workflow.reassign_finding(team.steward, run_id, finding, team.viewer.email, "Then delete it")
    assert holders(team) == ["Viewer"]
    workflow.close_finding(team.viewer, run_id, finding, "Deleted")
    assert holders(team) == []
    with pytest.raises(Refused, match="Viewer has already closed"):
        workflow.close_finding(team.steward, run_id, finding, "Again")
    workflow.reassign_finding(team.steward, run_id, finding, team.admin.email)
    assert holders(team) == ["Admin"]

    now = workflow.run(team.steward, run_id)
    assert (now.digest, now.review, now.sign_off) == (signed.digest, signed.review, signed.sign_off)
    actions = ["answered", "answered", "reassigned", "closed", "reassigned"]
    assert [each.action for each in now.replies] == actions
    assert [each.action for each in workflow.events(team.admin, actions=("reply.",))] == [
        f"reply.{each}" for each in reversed(actions)
    ]
    assert verify(team.home).faults == ()


def test_a_reply_needs_an_assigned_finding_words_and_someone_who_can_see_it(team, orders, run_id, finding):
    accepted = workflow.run(team.steward, run_id).result.findings[1].id
    workflow.set_visibility(team.steward, orders, everyone=False)
    for call, arguments, message in [
        (workflow.answer_finding, (accepted, "Words"), "that is assigned"),
        (workflow.answer_finding, (finding, " "), "answer is missing"),
        (workflow.close_finding, (finding, ""), "reason for closing is missing"),
        (workflow.reassign_finding, (finding, team.outsider.email), "cannot see"),
    ]:
        with pytest.raises(Refused, match=message):
            call(team.steward, run_id, *arguments)


def test_an_answer_stays_with_its_author_when_the_asker_has_left(team, run_id, finding):
    workflow.set_active(team.admin, team.steward.email, False)
    workflow.answer_finding(team.viewer, run_id, finding, "A test order")
    assert [task.finding for task in workflow.waiting_for(team.viewer)] == [finding]


def test_a_reopened_review_has_the_last_word(team, run_id, finding):
    workflow.reassign_finding(team.viewer, run_id, finding, team.admin.email)
    for owner in (team.source_owner, team.target_owner):
        workflow.withdraw(owner, run_id, seen=workflow.run(owner, run_id).digest, reason="Too early")
    workflow.assign_finding(team.steward, run_id, finding, team.source_owner.email)
    assert holders(team) == ["Billing"]
    assert workflow.run(team.steward, run_id).may_reply[finding].name == "Billing"


def test_the_next_run_follows_the_replies(team, orders, run_id, finding):
    workflow.reassign_finding(team.viewer, run_id, finding, team.admin.email, "Yours")
    second = homes.finished_run(team, orders)
    assert [(task.run_id, task.finding) for task in workflow.waiting_for(team.admin)] == [(second, finding)]
    assert holders(team) == ["Admin"]
    workflow.close_finding(team.admin, second, finding, "Mended")
    third = workflow.run(team.steward, homes.finished_run(team, orders))
    assert (third.review.findings_to_settle, holders(team)) == ((finding,), [])
    pruning.prune(team.home, runs=0, uploads=None)
    assert (workflow.history(team.admin).total, verify(team.home).faults) == (2, ())


def test_a_pack_holds_replies_and_a_link_does_not(team, run_id, finding, tmp_path):
    workflow.close_finding(team.viewer, run_id, finding, "=A-1002 was a test")
    link = workflow.share(team.steward, run_id, with_rows=True)
    assert "was a test" not in share_html(workflow.open_share(team.home, link.token), "link")
    evidence.write_evidence_pack(team.viewer, run_id, tmp_path / "pack.zip", lambda run: share_html(run, "evidence"))
    assert check_pack(tmp_path / "pack.zip", evidence.key_fingerprint_of(team.home)).faults == ()
    with ZipFile(tmp_path / "pack.zip") as pack:
        assert "=A-1002 was a test" in pack.read("report.html").decode()
        assert [json.loads(each)["action"] for each in json.loads(pack.read("records.json"))["replies"]] == ["closed"]
        cells = [cell for row in load_workbook(pack.open("workbook.xlsx"))["Replies (not signed)"] for cell in row]
    assert [cell.data_type for cell in cells if cell.value == "=A-1002 was a test"] == ["s"]


@on_both_stores
def test_a_purge_erases_replies_and_the_finding_can_still_be_closed(team, orders, run_id, finding):
    workflow.answer_finding(team.viewer, run_id, finding, "A-1002 is a test order")
    purging.purge(team.admin, run_id, "Asked for")
    assert [each.text for each in workflow.run(team.steward, run_id).replies] == [""]
    workflow.close_finding(team.steward, run_id, finding, "Nothing is left to look at")
    assert (holders(team), verify(team.home).faults) == ([], ())


def test_replies_are_restored_with_their_guards(team, run_id, finding, request, tmp_path):
    workflow.answer_finding(team.viewer, run_id, finding, "A test order")
    backup.save(team.home, tmp_path / "backup")
    backup.restore(tmp_path / "backup", tmp_path / "new", url := new_store(request, "postgresql"))
    restored = Home.open(tmp_path / "new", store_url=url)
    me = workflow.log_in(restored, team.steward.email, homes.PASSWORD).user
    workflow.close_finding(me, run_id, finding, "Deleted")
    assert [each.text for each in workflow.run(me, run_id).replies] == ["A test order", "Deleted"]
    for home in (team.home, restored):
        for change in ("DELETE FROM replies", "UPDATE replies SET text = ''", "UPDATE replies SET action = 'closed'"):
            with pytest.raises(IntegrityError, match="never rewritten"), home.write() as db:
                db.execute(text(change))
    assert verify(restored).faults == ()
    restored.close()


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ("DELETE FROM replies", "is missing"),
        ("UPDATE replies SET text = 'Other words'", "with its text"),
        ("UPDATE replies SET action = 'closed'", "with its action"),
        ("UPDATE replies SET assignee_id = NULL", "with its assignee"),
        ("UPDATE replies SET record = replace(record, 'answered', 'closed')", "was altered"),
    ],
)
def test_an_altered_reply_is_found(team, run_id, finding, change, fault):
    workflow.answer_finding(team.viewer, run_id, finding, "A test order")
    tamper(team.home, change)
    (found,) = verify(team.home).faults
    assert found.startswith("Reply") and fault in found
