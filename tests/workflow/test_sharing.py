import pytest
from sqlalchemy import update

from recon_core import workflow
from recon_core.agreement import Agreement
from recon_core.result import Verdict
from recon_core.store.tables import ShareRow, now
from recon_core.workflow import NotFound, Refused, SignOffState, Stale
from recon_core.workflow.review import outcome
from tests.support import homes


def test_a_link_holds_nothing_from_rows_unless_the_sharer_chooses(team):
    run_id = homes.finished_run(team, homes.agreed(team, total_by=["customer"], partition_by="customer"))
    workflow.add_note(team.steward, run_id, "Ask about A-1002")
    homes.settle(team, run_id)
    homes.sign(team.source_owner, run_id, "Birch is owed money")
    homes.sign(team.target_owner, run_id)
    plain, full = (
        workflow.open_share(team.home, workflow.share(team.steward, run_id, with_rows=rows).token)
        for rows in (False, True)
    )
    private = ["A-1002", "A-1003", "Birch", "Cedar", "Known, and corrected"]
    assert [word for word in private if word in repr(full)] == private
    assert [word for word in private if word in repr(plain)] == []
    assert (plain.result.has_rows, full.result.rows.count()) == (False, 2)
    assert (plain.digest, plain.result.bridge, plain.result.verdict) == (
        full.digest,
        full.result.bridge,
        Verdict.DIFFERENT,
    )
    assert plain.sign_off.state == SignOffState.SIGNED
    assert set(plain.review.findings) == {finding.id for finding in plain.result.findings}
    assert workflow.preview_share(team.steward, run_id).result == plain.result


def test_a_link_is_frozen_but_tells_of_a_withdrawal_and_of_later_runs(team, orders, run_id):
    homes.settle(team, run_id)
    homes.sign(team.source_owner, run_id)
    token = workflow.share(team.source_owner, run_id, with_rows=True).token
    first = workflow.open_share(team.home, token)
    assert first.summary.sign_off_text == "1 of 2 signed"
    workflow.withdraw(team.source_owner, run_id, seen=first.digest, reason="Wrong export")
    workflow.add_note(team.steward, run_id, "Added after it was shared")
    homes.signed_off(team, run_id)
    homes.finished_run(team, orders, target=homes.MATCHING)

    shown = workflow.open_share(team.home, token)
    assert (shown.digest, shown.review, shown.review_changed) == (first.digest, first.review, True)
    assert (shown.sign_off.signatures, shown.summary.sign_off) == ((), SignOffState.UNSIGNED)
    assert [each.comment for each in shown.sign_off.withdrawals] == ["Wrong export"]
    assert [each.verdict for each in shown.later_runs] == [Verdict.RECONCILED]
    with pytest.raises(Stale):
        workflow.share(team.steward, run_id, seen=first.digest)


def test_a_link_expires_and_can_be_revoked(team, run_id, monkeypatch):
    revoked, expiring = workflow.share(team.steward, run_id), workflow.share(team.steward, run_id, days=7)
    assert (revoked.local, revoked.expires_at) == (True, None)
    assert workflow.open_share(team.home, expiring.token).id == run_id
    workflow.revoke_share(team.target_owner, revoked.id)
    with team.home.write() as db:
        db.execute(update(ShareRow).filter_by(id=expiring.id).values(expires_at=now()))
    for token, message in (
        (revoked.token, "was revoked"),
        (expiring.token, "has expired"),
        (revoked.id, "no such link"),
    ):
        with pytest.raises(NotFound, match=message):
            workflow.open_share(team.home, token)
    with pytest.raises(Refused, match="can last"):
        workflow.share(team.steward, run_id, days=0)
    monkeypatch.setenv("RECON_PUBLIC_URL", "https://recon.example.com/")
    listed = workflow.run(team.steward, run_id).shares[0]
    assert (listed.url, listed.local, listed.live) == (
        f"https://recon.example.com/share/{expiring.token}",
        False,
        False,
    )
    workflow.set_visibility(team.steward, workflow.run_summary(team.steward, run_id).reconciliation_id, everyone=True)
    assert workflow.run(team.viewer, run_id).shares == ()


def test_no_number_of_trials_hides_a_later_run_under_agreed_terms(team, orders, run_id, monkeypatch):
    monkeypatch.setattr(outcome, "LATER_RUNS", 2)
    link, again = workflow.share(team.steward, run_id), homes.finished_run(team, orders)
    workflow.save_agreement(team.steward, Agreement.from_dict(homes.terms(grain="One row per sale")), orders)
    trials = [homes.finished_run(team, orders, target=homes.MATCHING, number=2) for _ in range(2)]
    assert [each.id for each in workflow.open_share(team.home, link.token).later_runs] == [trials[-1], again]
