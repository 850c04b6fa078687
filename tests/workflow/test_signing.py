import hashlib
import json
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal

import pytest
from sqlalchemy import select, text
from sqlalchemy.exc import IntegrityError

from recon_core import workflow
from recon_core.agreement import Agreement
from recon_core.result import Cause, Verdict
from recon_core.store import StoreError
from recon_core.store.tables import NoteRow, RunRow, SignatureRow
from recon_core.workflow import NotAllowed, NotFound, Policies, Refused, RunFilter, SignOffState, Stale, status
from tests.support import homes
from tests.support.stores import at_once, first_break, on_both_stores


def finding(team, run_id, cause):
    return next(each.id for each in workflow.run(team.steward, run_id).result.findings if each.cause == cause)


def withdraw(me, run_id):
    return workflow.withdraw(me, run_id, seen=workflow.run(me, run_id).digest, reason="Signed too soon")


def sha256(content):
    return hashlib.sha256(content if isinstance(content, bytes) else content.encode()).hexdigest()


def test_a_reconciled_run_is_signed_off_by_both_owners_and_nobody_else(team, orders):
    run_id = homes.finished_run(team, orders, target=homes.MATCHING)
    for person in (team.admin, team.steward):
        with pytest.raises(NotAllowed, match="Only an owner"):
            homes.sign(person, run_id)
    assert [task.run_id for task in workflow.waiting_for(team.source_owner)] == [run_id]
    homes.sign(team.source_owner, run_id)
    assert workflow.run_summary(team.steward, run_id).sign_off_text == "1 of 2 signed"
    assert workflow.waiting_for(team.source_owner) == ()
    assert not homes.sign(team.target_owner, run_id).with_exceptions
    assert workflow.overview(team.steward)[0].last_run.sign_off_text == "Signed off"


def test_exceptions_are_each_accepted_or_assigned_first(team):
    run_id = homes.run_with_an_unseen_column(team)
    with pytest.raises(Refused, match="accept or assign 2 findings and accept 1 thing not checked"):
        homes.sign(team.source_owner, run_id)
    with pytest.raises(Refused, match="reason for accepting"):
        workflow.accept_finding(team.steward, run_id, finding(team, run_id, Cause.MISSING), "")
    with pytest.raises(Refused, match="cannot see"):
        workflow.assign_finding(team.steward, run_id, finding(team, run_id, Cause.MISSING), team.outsider.email)
    workflow.assign_finding(team.steward, run_id, finding(team, run_id, Cause.MISSING), team.admin.email)
    workflow.accept_finding(team.target_owner, run_id, finding(team, run_id, Cause.TRANSFORMATION), "A price change")
    with pytest.raises(Refused, match="First accept 1 thing not checked"):
        homes.sign(team.source_owner, run_id)
    assert homes.signed_off(team, run_id).state == SignOffState.SIGNED
    run = workflow.run(team.steward, run_id)
    assert run.summary.sign_off_text == "Signed off with exceptions"
    assert [tally.amounts[0].net for tally in (run.review.accepted, run.review.open)] == [
        Decimal("1.05"),
        Decimal("-20.20"),
    ]
    assert [task.kind for task in workflow.waiting_for(team.admin)] == ["finding"]


def test_reopening_a_finding_blocks_signing_and_a_wrong_id_adds_nothing(team, run_id):
    missing = finding(team, run_id, Cause.MISSING)
    with pytest.raises(NotFound):
        workflow.accept_finding(team.steward, run_id, [missing, "other"], "Both")
    assert workflow.run(team.steward, run_id).review.notes == ()
    homes.settle(team, run_id)
    workflow.assign_finding(team.steward, run_id, missing, team.admin.email)
    workflow.reopen_finding(team.steward, run_id, missing)
    assert workflow.run(team.steward, run_id).review.findings_to_settle == (missing,)
    assert workflow.waiting_for(team.admin) == ()


def test_a_changed_cause_moves_the_bridge_and_the_history_but_not_the_verdict(team, run_id):
    workflow.change_cause(
        team.steward, run_id, Cause.TIMING, "Loaded late", finding=finding(team, run_id, Cause.MISSING)
    )
    changed = next(each for each in workflow.run(team.steward, run_id).result.rows.stream() if each.columns)
    workflow.change_cause(team.steward, run_id, Cause.DEFINITION, "Includes postage", difference=changed.id)
    with pytest.raises(NotFound):
        workflow.change_cause(team.steward, run_id, Cause.SCOPE, "No such row", difference=99)
    result = workflow.run(team.steward, run_id).result
    moved = {step: amount for step, amount in result.bridge["amount"].items() if amount}
    assert (result.verdict, moved) == (Verdict.DIFFERENT, {"timing": Decimal("-20.20"), "definition": Decimal("1.05")})
    assert Cause.MISSING in [each.computed_cause for each in result.findings]
    causes = workflow.history(team.steward).runs[0].causes
    assert {cause for cause, count in causes.items() if count} == {Cause.TIMING, Cause.DEFINITION}


def test_nobody_signs_what_they_have_not_seen(team, run_id):
    homes.settle(team, run_id)
    seen = workflow.run(team.source_owner, run_id).digest
    workflow.add_note(team.steward, run_id, "The export was incomplete")
    with pytest.raises(Stale):
        workflow.sign_off(team.source_owner, run_id, seen=seen)
    assert workflow.run(team.steward, run_id).sign_off.decisions == ()


def test_the_review_is_frozen_while_any_signature_stands(team, run_id):
    homes.signed_off(team, run_id)
    for owner, left in ((team.source_owner, SignOffState.PARTLY), (team.target_owner, SignOffState.UNSIGNED)):
        with pytest.raises(Refused, match="frozen"):
            workflow.add_note(team.admin, run_id, "Afterthought")
        assert withdraw(owner, run_id).state == left
    with pytest.raises(Refused, match="no signature"):
        withdraw(team.source_owner, run_id)
    workflow.add_note(team.admin, run_id, "Afterthought")
    homes.sign(team.source_owner, run_id)
    kept = workflow.run(team.steward, run_id).sign_off.decisions
    assert [each.action for each in kept] == ["signed", "signed", "withdrawn", "withdrawn", "signed"]


def test_declining_needs_no_review_and_can_be_followed_by_signing(team, run_id):
    workflow.decline(team.target_owner, run_id, seen=workflow.run(team.steward, run_id).digest, reason="Too many")
    homes.settle(team, run_id)
    assert homes.sign(team.source_owner, run_id).state == SignOffState.DECLINED
    assert workflow.history(team.steward, RunFilter(sign_offs=[SignOffState.DECLINED])).total == 1
    with pytest.raises(Refused, match="withdraw the signature"):
        workflow.decline(team.source_owner, run_id, seen=workflow.run(team.steward, run_id).digest, reason="No")
    assert homes.sign(team.target_owner, run_id).state == SignOffState.SIGNED


@on_both_stores
def test_signing_at_once_gives_one_signature_a_side_and_none_can_be_rewritten(team, run_id):
    homes.settle(team, run_id)
    seen, owners = workflow.run(team.steward, run_id).digest, (team.source_owner, team.target_owner)
    signed, refused = at_once(
        team.home, lambda own, n: workflow.sign_off(replace(owners[n % 2], home=own), run_id, seen=seen)
    )
    assert (len(signed), {type(refusal) for refusal in refused}) == (2, {Refused})
    assert workflow.run_summary(team.steward, run_id).sign_off == SignOffState.SIGNED
    tables = ("approvals", "notes", "signatures", "events")
    columns = "run_id, side, turn, action, person_id, comment, at, seen, record, digest, statement"
    for change in (
        *(f"DELETE FROM {table}" for table in tables),
        *(f"UPDATE {table} SET digest = ''" for table in (*tables, "versions", "runs")),
        f"INSERT INTO signatures ({columns}) SELECT {columns} FROM signatures",
    ):
        with pytest.raises(IntegrityError), team.home.write() as db:
            db.execute(text(change))


def test_the_digest_follows_from_the_stored_bytes_as_documented(team, run_id):
    homes.signed_off(team, run_id)
    with team.home.read() as db:
        run, signature = db.get_one(RunRow, run_id), db.scalars(select(SignatureRow)).first()
        notes = [sha256(note.record) for note in db.scalars(select(NoteRow).order_by(NoteRow.id))]
        assert sha256(signature.statement) == signature.seen == workflow.run(team.steward, run_id).digest
        assert json.loads(signature.statement) == {"scheme": 1, "run": sha256(run.record), "review": notes}
        record = json.loads(run.record)
        assert record["version"] == sha256(run.version.record)
        assert record["evidence"] == {
            path.name: sha256(path.read_bytes()) for path in (team.home.files.runs / run_id).iterdir()
        }
        assert record["inputs"]["source"]["sha256"] == sha256(homes.SOURCE)
        assert record["inputs"]["source"]["supplied_by"] == team.steward.email
        assert first_break(db) is None
        assert workflow.events(team.admin, actions=("run.signed",))[-1].details["signatures"] == {
            "source": signature.digest
        }


@pytest.mark.parametrize("name", ["result.json", "differences.parquet"])
def test_altered_evidence_cannot_be_signed(team, run_id, name):
    homes.settle(team, run_id)
    seen = workflow.run(team.steward, run_id).digest
    with (team.home.files.runs / run_id / name).open("ab") as file:
        file.write(b" ")
    with pytest.raises(StoreError, match="was altered"):
        workflow.sign_off(team.source_owner, run_id, seen=seen)


def test_a_successor_signs_earlier_runs_in_their_own_name(team, orders, run_id):
    homes.settle(team, run_id)
    homes.sign(team.source_owner, run_id)
    workflow.hand_over(team.admin, orders, "source", team.viewer.email, "Left the company")
    with pytest.raises(NotFound):
        workflow.run(team.source_owner, run_id)
    assert workflow.run(team.viewer, run_id).sign_off.standing.source.by.name == "Billing"
    withdraw(team.viewer, run_id)
    assert homes.sign(team.viewer, run_id).standing.source.by.name == "Viewer"
    assert len(workflow.reconciliation(team.viewer, orders).versions) == 1
    later = workflow.save_agreement(team.steward, Agreement.from_dict(homes.terms(grain="Other")), orders)
    assert (later.owners.source.email, later.owners.source.succeeds) == (team.viewer.email, team.source_owner.email)
    assert workflow.events(team.admin, actions=("side.",))[0].details["reason"] == "Left the company"


def test_swapping_sides_does_not_let_one_person_sign_twice(team, orders, run_id):
    workflow.set_policies(team.admin, Policies(forbid_one_owner=True))
    homes.settle(team, run_id)
    homes.sign(team.source_owner, run_id)
    with pytest.raises(Refused, match="holds the other side"):
        workflow.hand_over(team.admin, orders, "target", team.source_owner.email)
    workflow.hand_over(team.admin, orders, "source", team.viewer.email)
    workflow.hand_over(team.admin, orders, "target", team.source_owner.email)
    with pytest.raises(Refused, match="both sides"):
        homes.sign(team.source_owner, run_id)
    workflow.set_policies(team.admin, Policies())
    assert homes.sign(team.source_owner, run_id).one_person
    assert workflow.run_summary(team.steward, run_id).one_person


def test_the_preparer_can_be_forbidden_to_sign(team):
    both = {"owner": team.steward.email}
    orders = homes.proposed(team, source=both, target=both)
    workflow.approve(team.steward, orders, 1)
    own, other = (homes.finished_run(team, orders, target=homes.MATCHING, by=by) for by in (team.steward, team.admin))
    workflow.set_policies(team.admin, Policies(forbid_preparer_signing=True))
    with pytest.raises(Refused, match="prepared"):
        homes.sign(team.steward, own)
    signed = homes.sign(team.steward, other)
    assert (signed.state, signed.one_person) == (SignOffState.SIGNED, True)


def test_the_signer_is_warned(team):
    def warnings(run_id):
        return {each.code: each.text for each in workflow.run(team.source_owner, run_id).warnings}

    orders = homes.agreed(team, window={"column": "ordered_at", "period": "chosen"})
    september = (date(2024, 9, 1), date(2024, 10, 1))
    first = homes.finished_run(team, orders, period=september)
    assert warnings(first) == {}
    careless = homes.finished_run(team, orders, target=homes.SOURCE, period=(september[0], date.today() + timedelta(9)))
    assert set(warnings(careless)) == {"identical_files", "file_used_before", "window_not_ended"}
    assert "for another window" in warnings(careless)["file_used_before"]
    again = homes.finished_run(team, orders, target=homes.MATCHING, period=september)
    assert set(warnings(first)) == {"later_run"}
    assert {task.run_id for task in workflow.waiting_for(team.source_owner)} == {careless, again}


@on_both_stores
def test_only_the_newest_runs_are_listed_for_signing_and_the_last_says_so(team, monkeypatch):
    monkeypatch.setattr(status, "MOST_TO_SIGN", 2)
    orders = homes.agreed(team, window={"column": "ordered_at", "period": "chosen"})
    first, _, second, third = (
        homes.finished_run(team, orders, period=(date(2024, 9, 1), date(2024, 9, day))) for day in (10, 11, 11, 12)
    )

    def listed(person):
        return [(task.run_id, "earlier runs" in task.text) for task in workflow.waiting_for(person)]

    homes.settle(team, third)
    homes.sign(team.source_owner, third)
    assert listed(team.target_owner) == [(third, False), (second, True)]
    assert listed(team.source_owner) == [(second, False), (first, False)]
