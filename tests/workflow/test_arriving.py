"""Sides and lookups whose files arrive behind a connection: schedules, runs by hand, trials and commands."""

import hashlib
import re
from datetime import date, timedelta

import pytest

from recon_core import engine, reconcile, workflow
from recon_core.errors import ReconError, SourceError
from recon_core.report.terms import run_terms
from recon_core.web.states import run_mark
from recon_core.workflow import NotAllowed, Refused, connections
from recon_core.workflow.schedules.starting import start_due
from tests.support import homes
from tests.support.arrivals import OCTOBER, TICK, by_hand, ended, rows, terms
from tests.support.schedules import due_at, utc

pytestmark = pytest.mark.usefixtures("no_pause")


def agreed(team, drop, bank="bank_{start:%Y-%m}.csv", **changes):
    """August's files are there, and September's books."""
    connections.add(team.admin, "drop", connections.ConnectionForm(drop.kind, drop.values), everyone=True)
    drop.put(re.sub(r"\{.*\}", "2024-08", bank).replace("*", "1"), rows(8))
    for month in (8, 9):
        drop.put(f"{month:02}/b.csv", rows(month))
    reconciliation_id = workflow.save_agreement(team.steward, terms(bank, **changes)).reconciliation_id
    homes.approve_latest(team, reconciliation_id)
    return reconciliation_id


def test_a_schedule_waits_for_the_whole_file_and_keeps_it(team, any_drop, scheduled):
    after = scheduled(agreed(team, any_drop))
    run = after(0)
    assert (run_mark(run).name, run.waiting_until) == ("Waiting for its file", utc("2024-10-01 03:00"))
    assert run.step == "`bank_2024-09.csv` has not arrived in `drop`."
    for minute, size in ((1, 30), (2, 45), (3, None)):
        any_drop.put("bank_2024-09.csv", rows(9)[:size])
        assert after(minute).waiting_until
    assert after(3.5).waiting_until
    run = after(4)
    assert (run.verdict, run.waiting_until) == ("reconciled", None)

    scope, digest = workflow.run(team.steward, run.id).result.scope, hashlib.sha256(rows(9).encode()).hexdigest()
    assert (scope.sides.source.sha256, (team.home.files.uploads / digest).read_text()) == (digest, rows(9))
    assert scope.sides.source.supplied_by == "the connection drop, as bank_2024-09.csv"
    said = " ".join(sentence for _, sentence in run_terms(scope))
    assert "`bank_{start:%Y-%m}.csv` on the connection `drop`" in said
    assert scope.layout.connections.source == any_drop.place().identity
    homes.signed_off(team, run.id)
    assert workflow.verify_home(team.admin).faults == ()


def test_a_file_that_does_not_come_is_not_arrived_until_it_is_run_again(team, folder_drop, scheduled):
    after = scheduled(agreed(team, folder_drop))
    assert after(59).active
    run = after(60)
    assert (run.state, run.error_code, run_mark(run).name) == ("failed", "not_arrived", "Not arrived")
    assert "`bank_2024-09.csv` has not arrived in `drop`. The deadline was 2024-10-01 03:00 UTC" in run.error
    assert [task.text for task in workflow.waiting_for(team.steward)] == [
        "The scheduled run for the window from 2024-09-01 did not get its file"
    ]
    assert ended(team, workflow.run_again(team.steward, run.id)).error_code == "not_arrived"
    folder_drop.put("bank_2024-09.csv", rows(9, 11))
    assert ended(team, workflow.run_again(team.steward, run.id)).verdict == "different"
    assert workflow.verify_home(team.admin).faults == ()


def test_a_file_that_still_grows_after_the_deadline_is_not_taken(team, folder_drop, scheduled):
    after = scheduled(agreed(team, folder_drop))
    for minute in (59, 60, 61):
        folder_drop.put("bank_2024-09.csv", rows(9)[:minute])
        run = after(minute)
    assert run.error_code == "not_arrived" and "still being written" in run.error


def test_a_file_that_changes_after_its_last_look_is_waited_for_again(team, folder_drop, scheduled):
    after = scheduled(agreed(team, folder_drop))
    folder_drop.put("bank_2024-09.csv", rows(9)[:45])
    after(0)
    assert after(1, lambda: folder_drop.put("bank_2024-09.csv", rows(9))).waiting_until
    assert [after(minute).verdict for minute in (2, 3)] == [None, "reconciled"]


def test_a_place_that_cannot_be_read_is_not_called_not_arrived(team, folder_drop, scheduled, tmp_path):
    after = scheduled(agreed(team, folder_drop))
    (tmp_path / "incoming").rename(tmp_path / "unmounted")
    assert after(0).waiting_until
    run = after(60)
    assert (run.state, run.error_code) == ("failed", None) and "does not exist" in run.error


@pytest.mark.parametrize("is_replaced", [False, True])
def test_last_periods_file_is_waited_out(team, folder_drop, scheduled, is_replaced):
    reconciliation_id = agreed(team, folder_drop, "bank.csv")
    assert by_hand(team, reconciliation_id, 8).verdict == "reconciled"
    after = scheduled(reconciliation_id)
    for minute in range(4):
        run = after(minute)
    assert run.waiting_until and "compared for another period" in run.step
    if is_replaced:
        folder_drop.put("bank.csv", rows(9))
        assert [after(minute).verdict for minute in (60, 61)] == [None, "reconciled"]
    else:
        run = after(60)
        assert (run.error_code, run_mark(run).name, run.verdict) == ("same_file", "Same file as last time", None)


def test_the_same_bytes_under_new_names_are_the_same_file_unless_someone_answers_for_them(team, folder_drop):
    folder_drop.put("bank_2024-08_2.csv", rows(7))
    reconciliation_id = agreed(team, folder_drop, "bank_{start:%Y-%m}_*.csv")
    assert [by_hand(team, reconciliation_id, 8).verdict for _ in range(2)] == ["reconciled"] * 2
    for part, month in (("a", 7), ("b", 8)):
        folder_drop.put(f"bank_2024-09_{part}.csv", rows(month))
    assert by_hand(team, reconciliation_id, 9).error_code == "same_file"

    run = by_hand(team, reconciliation_id, 9, {"source": workflow.upload(team.steward, "b.csv", rows(9).encode()).id})
    scope = workflow.run(team.steward, run.id).result.scope
    assert (scope.sides.source.supplied_by, scope.layout.connections.source) == (team.steward.email, None)

    repeating = terms("bank_{start:%Y-%m}_*.csv", source={"may_repeat": True})
    workflow.save_agreement(team.steward, repeating, reconciliation_id)
    homes.approve_latest(team, reconciliation_id)
    assert by_hand(team, reconciliation_id, 9).state == "finished"


def test_with_no_window_a_period_is_a_day(team, folder_drop, scheduled):
    reconciliation_id = agreed(team, folder_drop, "bank.csv", window=None, target={"file": "08/b.csv"})
    assert [by_hand(team, reconciliation_id, month).verdict for month in (7, 8)] == ["reconciled"] * 2
    after = scheduled(reconciliation_id)
    assert [after(minute).error_code for minute in (60, 61)] == [None, "same_file"]


def test_files_named_by_their_day_are_caught_up_and_filled_in_with_no_window(team, folder_drop):
    monthly = "bank_{last_month:%Y-%m}.csv"
    reconciliation_id = agreed(team, folder_drop, monthly, window=None, target={"file": "08/b.csv"})
    workflow.set_schedule(team.steward, reconciliation_id, "0 2 1,15 * *", "UTC")
    due_at(team, "2024-09-01 02:00")
    caught_up = [workflow.run_summary(team.steward, each) for each in start_due(team.home, utc(TICK))]
    filled_in = workflow.backfill(team.steward, reconciliation_id, date(2024, 8, 1), date(2024, 10, 31))
    assert [str(run.as_of) for run in (*caught_up, *filled_in)] == ["2024-09-15", "2024-10-01", "2024-08-15"]


def test_past_periods_take_their_own_files_and_lookups_and_never_wait(team, folder_drop):
    for month, rate in ((8, 1), (9, 2)):
        folder_drop.put(f"rates_{month:02}.csv", f"order_id,rate\nA-{month},{rate}\nB-{month},1\n")
    folder_drop.put("bank_2024-09.csv", rows(9, 5))
    reconciliation_id = agreed(
        team,
        folder_drop,
        lookups={"rates": {"connection": "drop", "file": "rates_{start:%m}.csv"}},
        source={"look_up": [{"table": "rates", "by": {"order_id": "order_id"}, "take": {"rate": "rate"}}]},
        columns={"amount": {"source_sql": "amount * rate"}, "rate": {"role": "ignore"}},
    )
    workflow.set_schedule(team.steward, reconciliation_id, "0 2 1 * *", "UTC")
    runs = workflow.backfill(team.steward, reconciliation_id, date(2024, 9, 1), date(2024, 11, 1))
    assert [(run := ended(team, each)).verdict or run.error_code for each in runs] == [
        *["reconciled"] * 2,
        "not_arrived",
    ]
    # A file that was kept for one period never stands in for another's.
    kept = {name: each.id for name, each in workflow.reconciliation(team.steward, reconciliation_id).last_files.items()}
    assert len(kept) == 3 and by_hand(team, reconciliation_id, 8, kept).verdict == "reconciled"


def test_a_trial_takes_its_own_periods_file_and_not_the_example(team, folder_drop):
    agreed(team, folder_drop)
    folder_drop.put("bank_2024-09.csv", rows(9))
    example = connections.take_example(team.steward, "drop", "bank_{start:%Y-%m}.csv", "bank_2024-08.csv")
    draft = workflow.new_draft(team.steward, terms(name="Another").to_dict(), {"source": example.id})
    assert workflow.survey(team.steward, draft.id).sides.source.name == "bank_2024-08.csv"
    run = ended(team, workflow.try_draft(team.steward, draft.id, draft.revision, OCTOBER))
    assert (run.trial, run.verdict) == (True, "reconciled")


def test_commands_and_python_read_a_place_from_the_environment(team, sftp_drop, monkeypatch, tmp_path):
    monkeypatch.setenv("RECON_CONNECTION_DROP", sftp_drop.url)
    for path in ("bank_2024-09.csv", "09/b.csv"):
        sftp_drop.put(path, rows(9))
    (file := tmp_path / "orders.yaml").write_text(terms().to_yaml())
    assert reconcile(terms(), as_of=OCTOBER.as_of).verdict == "reconciled"
    run = workflow.run_from_command(team.home, file, engine.Inputs(as_of=OCTOBER.as_of))
    assert (
        run.result.verdict == "reconciled" and (team.home.files.uploads / run.result.scope.sides.source.sha256).exists()
    )
    with pytest.raises(SourceError, match=r"`bank_2024-10\.csv` has not arrived"):
        workflow.run_from_command(team.home, "Monthly orders", engine.Inputs(as_of=date(2024, 11, 1)))
    assert workflow.history(team.admin).runs[0].error_code == "not_arrived"


def test_one_file_for_both_sides_never_reconciles(folder_drop, monkeypatch):
    monkeypatch.setenv("RECON_CONNECTION_DROP", folder_drop.url)
    folder_drop.put("09/b.csv", rows(9))
    assert reconcile(terms("*/b.csv"), as_of=OCTOBER.as_of).verdict == "incomplete"


def test_a_place_is_granted_and_approved_like_a_database(team, folder_drop, scheduled, tmp_path):
    reconciliation_id = agreed(team, folder_drop)
    after = scheduled(reconciliation_id)
    for call, words in (
        (lambda: connections.tables(team.steward, "drop"), "holds files"),
        (
            lambda: workflow.save_agreement(team.steward, terms(name="B", source={"file": None, "table": "t"})),
            "holds files",
        ),
        (lambda: workflow.set_schedule(team.steward, reconciliation_id, "0 2 1 * *", "UTC", wait=timedelta(32)), "31"),
        *(
            (
                lambda p=path: connections.add(team.admin, "b", connections.ConnectionForm("folder", {"path": str(p)})),
                "overlaps",
            )
            for path in (tmp_path, team.home.files.uploads)
        ),
    ):
        with pytest.raises(ReconError, match=words):
            call()
    (tmp_path / "other").mkdir()
    connections.change(team.admin, "drop", connections.ConnectionForm("folder", {"path": str(tmp_path / "other")}))
    assert "now leads to" in after(0).error
    with pytest.raises(Refused, match="now leads to"):
        by_hand(team, reconciliation_id, 8)
    connections.grant(team.admin, "drop", everyone=False)
    with pytest.raises(NotAllowed):
        connections.entries(team.steward, "drop")
