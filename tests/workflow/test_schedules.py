import os
import subprocess
import sys
from datetime import date, timedelta
from itertools import islice

import pytest

from recon_core import workflow
from recon_core.errors import ReconError
from recon_core.store.tables import now
from recon_core.workflow import Origin, Refused
from recon_core.workflow.agreements import reconciliations
from recon_core.workflow.schedules import starting
from tests.support import homes, receivers, schedules
from tests.support.programs import until
from tests.support.schedules import due_at, utc
from tests.support.stores import at_once, on_both_stores


@pytest.fixture
def nightly(team, database, monkeypatch):
    return schedules.nightly(team, database("postgresql"), monkeypatch)


def days(team):
    return sorted(run.day for run in workflow.history(team.steward).runs)


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("30 2 * * *", "2024-03-30 12:00", ["2024-03-31 01:00", "2024-04-01 00:30"]),
        ("30 2 * * *", "2024-10-26 12:00", ["2024-10-27 00:30", "2024-10-28 01:30"]),
        ("30 2 * * *", "2024-10-27 01:10", ["2024-10-28 01:30", "2024-10-29 01:30"]),
        ("30 * * * *", "2024-10-27 00:00", ["2024-10-27 00:30", "2024-10-27 01:30", "2024-10-27 02:30"]),
    ],
    ids=["skipped", "repeated", "from its second passing", "hourly"],
)
def test_a_clock_change_neither_loses_nor_doubles_a_tick(cron, start, expected):
    assert list(islice(starting.ticks_after(cron, "Europe/Berlin", utc(start)), len(expected))) == list(
        map(utc, expected)
    )


@on_both_stores
def test_several_workers_start_one_run_for_a_tick_with_its_window(team, nightly):
    due_at(team, "2024-09-04 00:00")
    assert workflow.start_due(team.home, utc("2024-09-03 23:59")) == []
    started, refusals = at_once(team.home, lambda own, _: workflow.start_due(own, utc("2024-09-04 23:30")))
    assert (sorted(map(len, started)), refusals) == ([0] * 7 + [1], [])
    workflow.run_queued(team.home)
    (it,) = workflow.list_schedules(team.steward)
    run = it.last_run
    assert (run.error, run.day, run.differences, run.origin) == (None, date(2024, 9, 3), 1, Origin.SCHEDULE)
    assert it.schedule.next_at == utc("2024-09-05 00:00")


def test_ticks_missed_in_downtime_show_as_overdue_and_are_caught_up_once(team, nightly, monkeypatch):
    workflow.set_schedule(team.steward, nightly, "0 2,14 * * *", "Europe/Berlin")
    due_at(team, "2024-09-03 00:00")
    assert workflow.overview(team.source_owner)[0].overdue_since == utc("2024-09-03 00:00")
    assert [len(workflow.start_due(team.home, utc("2024-09-05 13:00"))) for _ in range(2)] == [3, 0]
    assert days(team) == [date(2024, 9, day) for day in (2, 3, 4)]
    monkeypatch.setattr(starting, "MOST_CAUGHT_UP", 2)
    assert len(workflow.start_due(team.home)) == 2
    assert "were not caught up" in workflow.list_schedules(team.steward)[0].schedule.trouble
    assert workflow.overview(team.steward)[0].overdue_since is None
    monkeypatch.setattr(starting, "RUN_OVERDUE_AFTER", timedelta())
    assert workflow.overview(team.steward)[0].overdue_since


def test_a_run_that_is_caught_up_late_calls_nothing_old_pending(team, database, monkeypatch):
    schedules.nightly(team, database("postgresql"), monkeypatch, settle="2d")
    due_at(team, "2024-09-04 00:00")
    (run_id,) = workflow.start_due(team.home, utc("2024-09-04 01:00"))
    workflow.run_queued(team.home)
    result = workflow.run(team.steward, run_id).result
    assert (result.counts.only_in_source, result.counts.pending) == (1, 0)


def test_past_periods_are_filled_in_once_and_do_not_stand_for_the_present(team, nightly):
    current = workflow.start_run(team.steward, nightly)
    runs = workflow.backfill(team.steward, nightly, date(2024, 9, 3), date(2024, 9, 5))
    assert [run.day for run in runs] == [date(2024, 9, day) for day in (2, 3, 4)]
    assert workflow.overview(team.steward)[0].last_run.id == current.id
    workflow.cancel_run(team.steward, runs[1].id)
    again = workflow.backfill(team.steward, nightly, date(2024, 9, 3), date(2024, 9, 6))
    assert [run.day for run in again] == [date(2024, 9, 3), date(2024, 9, 5)]
    for first, last, message in [
        (date(2020, 1, 1), date(2024, 1, 1), "At most"),
        (date.min, date.max, "in the future"),
    ]:
        with pytest.raises(Refused, match=message):
            workflow.backfill(team.steward, nightly, first, last)


def test_the_newest_agreed_version_runs_and_a_tick_that_cannot_is_a_failed_run(team, nightly):
    terms = workflow.reconciliation(team.steward, nightly).current.agreement
    changed = terms.amended({"parameters": {"least": "number"}, "source": {"population": "amount >= :least"}})
    workflow.save_agreement(team.steward, changed, nightly)
    due_at(team, "2024-09-03 00:00")
    workflow.start_due(team.home, utc("2024-09-03 01:00"))
    assert workflow.overview(team.steward)[0].last_run.version == 1
    homes.approve_latest(team, nightly)
    assert "no value for `least`" in workflow.list_schedules(team.steward)[0].schedule.trouble
    (failed,) = workflow.start_due(team.home, utc("2024-09-04 01:00"))
    assert "no value for `least`" in workflow.overview(team.steward)[0].last_run.error
    for values, message in [({}, "no value"), ({"least": "ten"}, "must be a number")]:
        with pytest.raises(ReconError, match=message):
            workflow.set_schedule(team.steward, nightly, "0 2 * * *", "Europe/Berlin", parameters=values)
    workflow.set_schedule(
        team.steward, nightly, "0 2 * * *", "Europe/Berlin", parameters={"least": "1"}, ask_owners=False
    )
    (run_id,) = workflow.start_due(team.home, utc("2024-09-05 01:00"))
    workflow.run_queued(team.home)
    assert workflow.run(team.steward, run_id).result.scope.parameters == {"least": "1"}
    assert run_id not in [task.run_id for task in workflow.waiting_for(team.source_owner)]
    assert [(task.kind, task.run_id) for task in workflow.waiting_for(team.steward)] == [("failed", failed)]
    workflow.backfill(team.steward, nightly, date(2024, 9, 4), date(2024, 9, 4))
    assert workflow.waiting_for(team.steward) == ()


def test_a_period_is_run_again_as_the_present_only_if_nothing_came_after_it(team, nightly):
    due_at(team, "2024-09-03 00:00")
    older, newest = workflow.start_due(team.home, utc("2024-09-04 01:00"))
    with pytest.raises(Refused, match="failed or was cancelled"):
        workflow.run_again(team.steward, newest)
    again = [workflow.run_again(team.steward, workflow.cancel_run(team.steward, each).id) for each in (newest, older)]
    assert [run.day for run in again] == [date(2024, 9, 3), date(2024, 9, 2)]
    assert workflow.overview(team.steward)[0].last_run.id == again[0].id


def test_pausing_archiving_and_removing_stop_it(team, nightly):
    workflow.pause_schedule(team.steward, nightly)
    assert workflow.start_due(team.home, now() + timedelta(days=2)) == []
    workflow.pause_schedule(team.steward, nightly, False)
    assert workflow.overview(team.steward)[0].next_at > now()
    reconciliations.archive(team.steward, nightly)
    due_at(team, "2024-09-03 00:00")
    assert (workflow.start_due(team.home), workflow.overview(team.steward)) == ([], ())
    reconciliations.unarchive(team.steward, nightly)
    assert workflow.start_due(team.home) == []
    workflow.remove_schedule(team.steward, nightly)
    assert workflow.start_due(team.home, now() + timedelta(days=2)) == []


@pytest.mark.parametrize("cron", ["0 2 * * *", "30 5 * * *"])
def test_a_paused_schedule_stays_paused_when_it_is_saved(team, nightly, cron):
    workflow.pause_schedule(team.steward, nightly)
    saved = workflow.set_schedule(team.steward, nightly, cron, "Europe/Berlin", ask_owners=False).schedule
    assert (saved.cron, saved.next_at) == (cron, None)
    assert workflow.start_due(team.home, now() + timedelta(days=2)) == []
    workflow.pause_schedule(team.steward, nightly, False)
    assert workflow.overview(team.steward)[0].next_at == workflow.coming_ticks(cron, "Europe/Berlin")[0]


def test_what_cannot_be_scheduled_says_why(team, orders, nightly):
    terms = workflow.reconciliation(team.steward, nightly).current.agreement
    chosen, unagreed = (
        workflow.save_agreement(team.steward, terms.amended(changes)).reconciliation_id
        for changes in ({"name": "Chosen", "window": {"period": "chosen"}}, {"name": "Unagreed"})
    )
    for which, cron, zone, message in [
        (orders, "0 2 * * *", "UTC", "supply a file for Billing and Warehouse"),
        (chosen, "0 2 * * *", "UTC", "period is chosen"),
        (unagreed, "0 2 * * *", "UTC", "only agreed terms"),
        (nightly, "* * * * * *", "UTC", "five parts"),
        (nightly, "0 25 * * *", "UTC", "bad hour"),
        (nightly, "0 2 30 2 *", "UTC", "bad day"),
        (nightly, "0 2 * * *", "Europe/Berlim", "Did you mean `Europe/Berlin`"),
    ]:
        with pytest.raises(Refused, match=message):
            workflow.set_schedule(team.steward, which, cron, zone)


@on_both_stores
def test_two_worker_commands_run_a_tick_once_and_announce_it_once(team, nightly):
    workflow.set_schedule(team.steward, nightly, f"0 0 1 {(now().month + 5) % 12 + 1} *", "UTC")
    environment = os.environ | {"RECON_HOME": str(team.home.path), "RECON_STORE_URL": team.home.store_url or ""}
    command = [sys.executable, "-c", "from recon_core.cli import main; main()", "worker"]
    workers = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(2)]
    try:
        assert all(b"Working for" in worker.stdout.readline() for worker in workers)
        with receivers.webhook() as hook:
            workflow.set_webhook(team.admin, hook.url)
            due_at(team, now().replace(tzinfo=None).isoformat())
            until(lambda: any(each.sent_at for each in workflow.notice_status(team.admin).deliveries))
    finally:
        for worker in workers:
            worker.terminate()
            worker.communicate(timeout=120)
    assert [worker.returncode for worker in workers] == [0, 0]
    assert [run.state for run in workflow.history(team.steward).runs] == ["finished"]
    assert [post["text"].split(":")[0] for post in hook.posts] == ["Signature wanted"]
