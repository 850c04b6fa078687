"""Purging, pruning and archiving."""

from datetime import date
from decimal import Decimal

import pytest

from recon_core import workflow
from recon_core.agreement import Agreement
from recon_core.result import Cause, Verdict
from recon_core.store.files import Files
from recon_core.workflow import NotFound, Refused
from recon_core.workflow.admin import audit, pruning, purging
from recon_core.workflow.agreements import reconciliations
from recon_core.workflow.runs import queue
from recon_core.workflow.verifying import verify
from tests.support import homes, schedules
from tests.support.stores import on_both_stores


def holders(home, *words):
    files = (path for path in home.path.rglob("*") if path.is_file())
    return [path.name for path in files if any(word.encode() in path.read_bytes() for word in words)]


@on_both_stores
def test_a_purge_leaves_no_row_value_and_every_figure(team):
    home, orders = team.home, homes.agreed(team, total_by=["customer"])
    run_id = homes.finished_run(team, orders)
    early = workflow.share(team.steward, run_id, with_rows=True)
    workflow.change_cause(team.steward, run_id, Cause.TIMING, "Birch pays late", difference=1)
    homes.settle(team, run_id)
    homes.sign(team.source_owner, run_id, "All but A-1002")
    homes.sign(team.target_owner, run_id)
    link, before = workflow.share(team.steward, run_id, with_rows=True), workflow.run(team.steward, run_id)
    values = ("A-100", "Birch", "Cedar")
    assert holders(home, *values)

    purging.purge(team.admin, run_id, "The customer asked")
    assert holders(home, *values) == []
    assert list(home.files.uploads.iterdir()) == []
    assert verify(home).faults == ()
    for after in (workflow.run(team.steward, run_id), workflow.open_share(home, link.token)):
        assert not any(value in repr(after) for value in values)
        assert (after.digest, after.summary.sign_off_text) == (before.digest, "Signed off with exceptions")
        for figure in ("verdict", "counts", "causes", "totals", "bridge"):
            assert getattr(after.result, figure) == getattr(before.result, figure)
        assert after.result.unexplained.causes == before.result.unexplained.causes == {Cause.TRANSFORMATION: 1}
        assert [each.net for each in after.result.unexplained.amounts] == [Decimal("1.05")]
        assert after.result.caveats[0].code == "purged" and after.review.accepted.findings == 2
    with pytest.raises(NotFound, match="revoked"):
        workflow.open_share(home, early.token)
    assert purging.purge_of(team.source_owner, run_id).reason == "The customer asked"

    workflow.withdraw(team.source_owner, run_id, seen=before.digest, reason="Wrong month")
    assert verify(home).faults == ()
    with pytest.raises(Refused, match="were purged"):
        homes.sign(team.source_owner, run_id)
    again = homes.finished_run(team, orders)
    assert purging.purge_of(team.admin, run_id).other_runs == (again,)
    assert verify(home).faults == ()


def test_a_purge_that_was_cut_short_is_named_and_can_be_finished(team, run_id, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Files, "purge_run", lambda *_: 1 / 0)
        purging.purge(team.admin, run_id, "Asked for")
    assert "purge was cut short" in verify(team.home).faults[0]
    purging.purge_from_command(team.home, run_id, "Again")
    assert (verify(team.home).faults, holders(team.home, "A-100")) == ((), [])


def test_a_purge_waits_for_a_run_of_the_same_files_and_hides_no_alteration(team, orders, run_id):
    queued = workflow.start_run(team.steward, orders, homes.files(team.steward))
    with pytest.raises(Refused, match="has not ended"):
        purging.purge(team.admin, run_id, "Asked for")
    workflow.cancel_run(team.steward, queued.id)
    (team.home.files.runs / run_id / "differences.parquet").write_text("")
    with pytest.raises(workflow.StoreError, match="was altered"):
        purging.purge(team.admin, run_id, "Asked for")


@on_both_stores
def test_pruning_keeps_what_is_signed_shared_newest_or_needed(team, orders):
    home = team.home
    signed, noted, shared = (
        homes.finished_run(team, orders, target=f"{homes.TARGET}B-{n},2024-09-09,Fir,1\n") for n in "123"
    )
    homes.settle(team, signed)
    homes.sign(team.source_owner, signed)
    workflow.add_note(team.steward, noted, "Looked at")
    link = workflow.share(team.steward, shared)
    newest = homes.finished_run(team, orders)
    draft = workflow.new_draft(team.steward, files={"source": workflow.upload(team.steward, "a.csv", b"id\n1\n").id})
    assert pruning.prune(home, runs=1, uploads=1) == pruning.Pruned(0, 0, 0)
    foreseen = pruning.prune(home, runs=0, uploads=0, dry_run=True)
    assert (foreseen.runs, foreseen.uploads, workflow.history(team.admin).total) == (1, 3, 4)

    assert pruning.prune(home, runs=0, uploads=0) == foreseen
    kept = {signed, shared, newest}
    assert {run.id for run in workflow.history(team.admin).runs} == {p.name for p in home.files.runs.iterdir()} == kept
    assert len(list(home.files.uploads.iterdir())) == 3
    assert workflow.draft(team.steward, draft.id).files == draft.files
    assert homes.sign(team.target_owner, signed).state == "signed"
    assert workflow.open_share(home, link.token).id == shared
    assert verify(home).faults == ()
    about = audit.audit_trail(
        team.admin, audit.EventFilter(reconciliations=[orders], actions=["review.remark"])
    ).entries
    assert noted in [each.subject for each in about]


def test_the_run_that_a_version_is_held_to_is_never_pruned(team):
    orders = workflow.save_agreement(team.steward, Agreement.from_dict(homes.terms())).reconciliation_id
    first, _, newest = (homes.finished_run(team, orders) for _ in range(3))
    pruning.prune(team.home, runs=0, uploads=None)
    assert [run.id for run in workflow.history(team.admin).runs] == [newest, first]


def test_pruning_does_not_hide_that_a_shared_window_was_run_again(team):
    orders = homes.agreed(team, window={"column": "ordered_at", "period": "chosen"})
    shared, again, _, newest = (
        homes.finished_run(team, orders, period=(date(2024, 9, 1), date(2024, 9, day))) for day in (10, 10, 11, 12)
    )
    link = workflow.share(team.steward, shared)
    pruning.prune(team.home, runs=0, uploads=None)
    assert [run.id for run in workflow.history(team.admin).runs] == [newest, again, shared]
    assert [run.id for run in workflow.open_share(team.home, link.token).later_runs] == [again]
    assert verify(team.home).faults == ()


def test_an_archived_reconciliation_keeps_its_past_and_takes_nothing_new(team, orders, run_id):
    link, files = workflow.share(team.steward, run_id), homes.files(team.steward)
    reconciliations.archive(team.source_owner, orders, "Billing was replaced")
    assert [each.name for each in reconciliations.archived_reconciliations(team.steward)] == ["Monthly orders"]
    assert reconciliations.archived_reconciliations(team.outsider) == workflow.overview(team.steward) == ()
    with pytest.raises(Refused, match="is archived"):
        workflow.start_run(team.steward, orders, files)
    with pytest.raises(Refused, match="is archived"):
        workflow.save_agreement(team.steward, Agreement.from_dict(homes.terms(grain="Other")), orders)
    assert workflow.open_share(team.home, link.token).id == run_id
    assert verify(team.home).faults == ()
    reconciliations.unarchive(team.steward, orders)
    assert workflow.start_run(team.steward, orders, files).active


@on_both_stores
def test_pruning_leaves_the_overview_as_it_was(team, database, monkeypatch):
    daily = schedules.nightly(team, database("sqlite"), monkeypatch)
    workflow.start_run(team.steward, daily, request=workflow.RunRequest(as_of=date(2024, 9, 4)))
    workflow.backfill(team.steward, daily, date(2024, 9, 3), date(2024, 9, 3))
    workflow.run_queued(team.home)
    for expected in (Verdict.DIFFERENT, None):
        pruning.prune(team.home, runs=0, uploads=None)
        assert workflow.overview(team.steward)[0].last_run.verdict == expected
        workflow.start_run(team.steward, daily)
        queue.fail(team.home, queue.claim(team.home), "The database did not answer.")
    workflow.start_run(team.steward, daily)
    workflow.run_queued(team.home)
    pruning.prune(team.home, runs=0, uploads=None)
    assert "failed" not in {run.state for run in workflow.history(team.admin).runs}


@on_both_stores
def test_a_purge_names_every_run_that_holds_the_same_notes(team, orders):
    def run(number):
        extra = f"B-{number},2024-09-09,Fir,1\n"
        return homes.finished_run(team, orders, homes.SOURCE + extra, homes.TARGET + extra)

    first = run(1)
    finding = workflow.run(team.steward, first).result.findings[0].id
    workflow.add_note(team.steward, first, "Birch pays late", finding=finding)
    second, third, fourth = map(run, (2, 3, 4))
    assert purging.purge(team.admin, second, "Asked for").other_runs == (first, third, fourth)


@on_both_stores
def test_pruning_keeps_a_run_until_its_assigned_findings_are_dealt_with(team):
    orders = homes.agreed(team, window={"column": "ordered_at", "period": "chosen"})
    assigned, newest = (
        homes.finished_run(team, orders, period=(date(2024, 9, day), date(2024, 9, day + 1))) for day in (3, 9)
    )
    finding = workflow.run(team.steward, assigned).result.findings[0].id
    workflow.assign_finding(team.steward, assigned, finding, team.target_owner.email)
    assert pruning.prune(team.home, runs=0, uploads=None).runs == 0
    assert (assigned, finding) in [(task.run_id, task.finding) for task in workflow.waiting_for(team.target_owner)]
    workflow.accept_finding(team.steward, assigned, finding, "Reloaded")
    pruning.prune(team.home, runs=0, uploads=None)
    assert [run.id for run in workflow.history(team.admin).runs] == [newest]


def test_pruning_keeps_a_failed_tick_until_its_period_is_run_again(team, database, monkeypatch):
    daily = schedules.nightly(team, database("sqlite"), monkeypatch)
    (failed,) = workflow.backfill(team.steward, daily, date(2024, 9, 3), date(2024, 9, 3))
    queue.fail(team.home, queue.claim(team.home), "The database did not answer.")
    workflow.backfill(team.steward, daily, date(2024, 9, 4), date(2024, 9, 4))
    assert pruning.prune(team.home, runs=0, uploads=None).runs == 0
    workflow.run_again(team.steward, failed.id)
    assert pruning.prune(team.home, runs=0, uploads=None).runs == 1


def test_archiving_cancels_the_runs_that_wait_and_no_others(team, orders):
    files, other = homes.files(team.steward), homes.proposed(team, name="Other")
    runs = [workflow.start_run(team.steward, each, files).id for each in (orders, orders, other)]
    queue.claim(team.home)
    reconciliations.archive(team.source_owner, orders)
    assert [workflow.run_summary(team.admin, each).state for each in runs] == ["running", "cancelled", "queued"]
    assert verify(team.home).faults == ()


@on_both_stores
def test_the_error_and_the_files_of_a_failed_run_are_purged(team, orders, run_id):
    failed = workflow.start_run(team.steward, orders, homes.files(team.steward)).id
    queue.claim(team.home)
    with pytest.raises(NotFound, match="has ended"):
        purging.purge(team.admin, failed, "Too early")
    queue.fail(team.home, failed, "Line 3 reads `Birch`.")
    assert purging.purge(team.admin, run_id, "Asked for").other_runs == (failed,)
    homes.files(team.steward)
    for _ in range(2):
        assert purging.purge(team.admin, failed, "Asked for").other_runs == ()
    assert workflow.run_summary(team.steward, failed).error == purging.ERROR_PURGED
    assert (holders(team.home, "Birch"), verify(team.home).faults) == ([], ())
