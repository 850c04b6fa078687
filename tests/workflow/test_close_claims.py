"""The close, its index and its packs claim no more than was signed, and give out no more than they may."""

import zipfile
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from sqlalchemy import select

from recon_core import Agreement, workflow
from recon_core.agreement import SIDES
from recon_core.agreement.due import month_before
from recon_core.result import Verdict
from recon_core.store.tables import PersonRow, ViewerRow
from recon_core.web.share import index_html, share_html
from recon_core.workflow import NotAllowed, Refused, close, connections
from recon_core.workflow.close import Stage
from tests.support import homes, schedules

SEPTEMBER, OCTOBER, AS_OF = date(2024, 9, 1), date(2024, 10, 1), date(2024, 10, 2)


def over(period, **more):
    return {"window": {"column": "ordered_at", "period": period}, "tags": ["Close"], **more}


def report(run):
    return share_html(run, "evidence")


def signed(team, known, **request):
    run_id = homes.finished_run(team, known, homes.SOURCE, homes.MATCHING, **request)
    homes.signed_off(team, run_id)
    return run_id


def cell(team, month=SEPTEMBER):
    (found,) = close.board(team.steward, month).cells()
    return found


def headline(team, month=SEPTEMBER):
    token = close.share(team.steward, "Close", month).url.rpartition("/")[2]
    page = index_html(close.open_index(team.home, token), is_link=True)
    return page.partition('"rc-headline">')[2].partition("<")[0]


def connected(team, database, monkeypatch, source, target, **terms):
    monkeypatch.setenv("RECON_CONNECTION_SHOP", database.url)
    connections.grant(team.admin, "shop", everyone=True)
    sides = {
        side: {"file": None, "connection": "shop", "table": database.load(side, schedules.COLUMNS, rows)}
        for side, rows in zip(SIDES, (source, target), strict=True)
    }
    known = workflow.save_agreement(team.steward, Agreement.from_dict(homes.terms(**sides, **terms))).reconciliation_id
    homes.approve_latest(team, known)
    return known


def started(team, known, **request):
    run_id = workflow.start_run(team.steward, known, None, workflow.RunRequest(**request)).id
    workflow.run_queued(team.home)
    return run_id


def test_running_an_old_month_calls_nothing_old_pending(team, database, monkeypatch):
    rows = [*schedules.ROWS, (30, date(2024, 9, 30), Decimal(300))]
    connected(team, database("duckdb"), monkeypatch, rows, rows[:-1], **over("previous_month", settle="2d"))
    assert close.run(team.steward, "Close", SEPTEMBER) == []
    workflow.run_queued(team.home)
    assert (cell(team).run.verdict, len(close.to_sign(team.source_owner, "Close", SEPTEMBER))) == (Verdict.DIFFERENT, 0)


def test_running_this_month_leaves_last_month_signed(team, database, monkeypatch):
    this = datetime.now(UTC).date().replace(day=1)
    rows = [(1, month_before(this), Decimal(10))]
    known = connected(team, database("duckdb"), monkeypatch, rows, rows, **over("previous_month"))
    homes.signed_off(team, started(team, known))
    assert cell(team, month_before(this)).stage == Stage.SIGNED
    with suppress(Refused):
        close.run(team.steward, "Close", this)
    workflow.run_queued(team.home)
    assert cell(team, month_before(this)).stage == Stage.SIGNED


def test_running_an_old_month_of_a_daily_window_runs_no_other_month(team, database, monkeypatch):
    connected(team, database("duckdb"), monkeypatch, schedules.ROWS, schedules.ROWS, **over("previous_day"))
    with suppress(Refused):
        close.run(team.steward, "Close", SEPTEMBER)
    assert {run.window_start.date().replace(day=1) for run in workflow.history(team.steward).runs} <= {SEPTEMBER}


def test_one_signed_day_does_not_close_a_month_that_is_due(team):
    signed(team, homes.agreed(team, **over("chosen", due="5 days")), period=(date(2024, 9, 2), date(2024, 9, 3)))
    assert (cell(team).stage == Stage.SIGNED, cell(team).late) == (False, True)


def test_an_early_month_to_date_does_not_close_the_month(team):
    signed(team, homes.agreed(team, **over("month_to_date", due="5 days")), as_of=date(2024, 9, 3))
    assert (cell(team).stage == Stage.SIGNED, cell(team).late) == (False, True)


def test_one_signed_day_does_not_close_a_daily_month_with_no_due_day(team):
    signed(team, homes.agreed(team, **over("previous_day")), as_of=date(2024, 9, 3))
    assert cell(team).stage != Stage.SIGNED


def test_a_newer_different_part_is_not_hidden_by_an_older_signed_whole(team):
    known = homes.agreed(team, **over("chosen"))
    signed(team, known, period=(SEPTEMBER, OCTOBER))
    homes.finished_run(team, known, period=(SEPTEMBER, date(2024, 9, 16)))
    assert cell(team).stage == Stage.DIFFERENT


def test_pruning_does_not_turn_a_different_month_into_a_signed_one(team):
    sides = {side: {"population": "customer = :customer"} for side in SIDES}
    terms = homes.terms(parameters={"customer": "text"}, **sides, **over("previous_month", due="5 days"))
    known = workflow.save_agreement(team.steward, Agreement.from_dict(terms)).reconciliation_id
    homes.approve_latest(team, known)
    signed(team, known, as_of=AS_OF, parameters={"customer": "Alder"})
    homes.finished_run(team, known, as_of=AS_OF, parameters={"customer": "Cedar"})
    homes.finished_run(team, known, as_of=date(2024, 11, 2), parameters={"customer": "Alder"})
    assert (cell(team).stage, cell(team).late) == (Stage.DIFFERENT, True)
    workflow.prune(team.home, runs=0, uploads=None)
    assert cell(team).stage != Stage.SIGNED


def test_the_index_names_periods_that_are_not_run_and_not_yet_due(team):
    last = month_before(datetime.now(UTC).date())
    rows = homes.SOURCE.replace("2024-09", f"{last:%Y-%m}")
    known = homes.agreed(team, **over("previous_day", due="90 days"))
    homes.signed_off(team, homes.finished_run(team, known, rows, rows, as_of=last + timedelta(days=2)))
    assert cell(team, last).stage == Stage.NOT_RUN
    assert headline(team, last) != "1 of 1 is signed off."


def test_terms_with_a_due_day_that_await_approval_are_in_the_month(team):
    last = month_before(datetime.now(UTC).date())
    for name, more in (("Plain", {}), ("Due", {"due": "5 days"})):
        homes.proposed(team, name=name, **over("previous_month", **more))
    assert sorted(each.name for each in close.board(team.steward, last).cells()) == ["Due", "Plain"]


def test_archiving_does_not_make_a_past_month_all_signed(team):
    signed(team, homes.agreed(team, name="Good", **over("previous_month")), as_of=AS_OF)
    bad = homes.agreed(team, name="Bad", **over("previous_month"))
    homes.finished_run(team, bad, as_of=AS_OF)
    workflow.archive(team.steward, bad)
    assert headline(team) == "1 of 2 is signed off."


def test_a_failed_repeat_does_not_take_a_signed_run_out_of_the_pack(team, tmp_path):
    known = homes.agreed(team, **over("previous_month"))
    first = signed(team, known, as_of=AS_OF)
    files = homes.files(team.steward, homes.SOURCE, "other,columns\n1,2\n")
    again = workflow.start_run(team.steward, known, files, workflow.RunRequest(as_of=AS_OF)).id
    workflow.run_queued(team.home)
    assert workflow.run_summary(team.steward, again).state == workflow.RunState.FAILED
    assert workflow.run(team.steward, first).answered_by is None
    close.write_pack(team.steward, "Close", SEPTEMBER, tmp_path / "all.zip", report, index_html)


def test_a_corrected_time_zone_lets_the_month_be_signed(team):
    known = homes.agreed(team, **over("previous_month", due="5 days"))
    homes.finished_run(team, known, as_of=AS_OF)
    terms = Agreement.from_dict(homes.terms(**over("previous_month", due="5 days", timezone="Europe/Berlin")))
    workflow.save_agreement(team.steward, terms, known, files=homes.files(team.steward))
    homes.approve_latest(team, known)
    signed(team, known, as_of=AS_OF)
    assert (cell(team).stage, cell(team).late) == (Stage.SIGNED, False)


def test_a_reconciled_part_does_not_hide_the_open_money_of_the_whole(team):
    known = homes.agreed(team, **over("chosen", currency="EUR"))
    homes.finished_run(team, known, period=(date(2024, 9, 5), OCTOBER))
    homes.finished_run(team, known, period=(SEPTEMBER, OCTOBER))
    assert [each.open for each in cell(team).money] == [Decimal("21.25")]


def test_a_quantity_is_not_added_up_as_money(team):
    source, target = (each.replace("amount", "quantity") for each in (homes.SOURCE, homes.TARGET))
    known = homes.agreed(team, source, target, **over("previous_month", currency="EUR"))
    homes.finished_run(team, known, source, target, as_of=AS_OF)
    assert not [each for each in cell(team).money if each.currency]


def test_a_purge_takes_row_values_off_the_overview(team):
    run_id = homes.finished_run(team, homes.agreed(team, **over("previous_month", total_by=["customer"])), as_of=AS_OF)
    assert "Cedar" in str(cell(team).money)
    workflow.purge(team.admin, run_id, "Asked for")
    assert "Cedar" not in str(workflow.run(team.steward, run_id).result.to_dict())
    assert "Cedar" not in str(cell(team).money)


def test_input_files_are_withheld_once_any_version_has_a_sensitive_column(team, tmp_path):
    known = homes.agreed(team)
    with team.home.write() as db:
        person = db.scalar(select(PersonRow.id).filter_by(email=team.outsider.email))
        db.add(ViewerRow(reconciliation_id=known, person_id=person))
    run_id = signed(team, known)
    terms = Agreement.from_dict(homes.terms(columns={"customer": {"sensitive": True}}))
    workflow.save_agreement(team.steward, terms, known, files=homes.files(team.steward))
    homes.approve_latest(team, known)
    with pytest.raises(NotAllowed):
        workflow.write_evidence_pack(team.outsider, run_id, tmp_path / "pack.zip", report, with_inputs=True)


def test_a_purged_runs_pack_holds_no_input_file(team, tmp_path):
    first = signed(team, homes.agreed(team, name="First"))
    others = [each.replace("A-1", "B-1") for each in (homes.SOURCE, homes.TARGET)]
    second = homes.finished_run(team, homes.agreed(team, *others, name="Second"), *others)
    workflow.attach(team.steward, second, "export.csv", homes.SOURCE.encode())
    workflow.detach(team.steward, second, workflow.run(team.steward, second).review.attachments[0].file)
    workflow.purge(team.admin, first, "Asked for")
    workflow.write_evidence_pack(team.steward, first, tmp_path / "pack.zip", report, with_inputs=True)
    with zipfile.ZipFile(tmp_path / "pack.zip") as pack:
        assert not [name for name in pack.namelist() if name.startswith("input-")]


def test_a_purged_run_that_nobody_can_sign_does_not_wait_for_its_owners(team):
    known = homes.agreed(team, **over("previous_month"))
    workflow.purge(team.admin, homes.finished_run(team, known, homes.SOURCE, homes.MATCHING, as_of=AS_OF), "Asked for")
    assert cell(team).stage != Stage.WAITING
