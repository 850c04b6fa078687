"""One rule says which run is current, and every list follows it."""

from datetime import date, timedelta

import pytest
from sqlalchemy import event, insert

from recon_core import workflow
from recon_core.agreement import SIDES, Agreement
from recon_core.store.tables import RunRow
from recon_core.workflow import traces
from recon_core.workflow.admin import pruning
from tests.support import homes
from tests.support.stores import on_both_stores

LOOSE = {"columns": {"amount": {"tolerance": {"absolute": 5, "agreed_by": "Finance", "reason": "Rounding"}}}}
BY_MONTH = {"window": {"column": "ordered_at", "period": "chosen"}}
BY_CUSTOMER = {"parameters": {"customer": "text"}} | {side: {"population": "customer = :customer"} for side in SIDES}
SOURCE = f"{homes.SOURCE}A-1006,2024-10-02,Fir,60.60\n"
OFF = SOURCE.replace("30.30", "31.35").replace("60.60", "61.00")  # in each month by less than `LOOSE` allows
SEPTEMBER, OCTOBER = (date(2024, 9, 1), date(2024, 10, 1)), (date(2024, 10, 1), date(2024, 11, 1))


def agree(team, orders=None, *, approve=True, **changes):
    terms = Agreement.from_dict(homes.terms(**changes))
    orders = workflow.save_agreement(team.steward, terms, orders).reconciliation_id
    if approve:
        homes.approve_latest(team, orders)
    return orders


def run(team, orders, target=OFF, **request):
    return homes.finished_run(team, orders, SOURCE, target, **request)


def current(team):
    return workflow.overview(team.steward)[0].last_run.id


def tasks(person, kind="sign"):
    return {task.run_id for task in workflow.waiting_for(person) if task.kind == kind}


def charted(team, orders):
    return [each.id for each in workflow.trends(team.steward, workflow.RunFilter([orders]))[0].runs]


def traced(team, orders):
    chain = traces.save(team.steward, "Chain", [orders, agree(team, name="Onward")])
    return traces.trace(team.steward, chain).boundaries[0].run.id


@on_both_stores
def test_a_run_under_replaced_terms_answers_for_nothing(team):
    orders = agree(team, **LOOSE, **BY_MONTH)
    agree(team, orders, assignee=team.steward.email, **BY_MONTH)
    failing = run(team, orders, period=SEPTEMBER)
    loose = [run(team, orders, number=1, period=period) for period in (SEPTEMBER, OCTOBER)]
    assert [(each.verdict, each.replaced) for each in workflow.history(team.steward).runs] == [
        ("reconciled", True),
        ("reconciled", True),
        ("different", False),
    ]
    assert current(team) == traced(team, orders) == failing
    assert tasks(team.source_owner) == tasks(team.steward, "finding") == {failing}
    assert charted(team, orders) == [failing]
    shown = workflow.run(team.steward, failing)
    assert (shown.answered_by, [each.id for each in shown.later_runs]) == (None, loose[:1])
    assert "later_run" not in [each.code for each in shown.warnings]
    assert workflow.run(team.steward, run(team, orders, period=SEPTEMBER)).follow_up.earlier.id == failing


def test_a_run_under_replaced_terms_takes_no_work_and_gives_none(team):
    orders = agree(team, assignee=team.steward.email)
    agree(team, orders, assignee=team.admin.email)
    failing, old = run(team, orders), run(team, orders, number=1)
    assert (tasks(team.admin, "finding"), tasks(team.steward, "finding")) == ({failing}, set())
    assert workflow.run(team.steward, old).review.notes == ()


@on_both_stores
def test_the_latest_period_wins_over_a_later_run_of_an_older_one_under_any_version(team):
    orders = agree(team, **BY_MONTH)
    october = run(team, orders, period=OCTOBER)
    run(team, orders, SOURCE, period=SEPTEMBER)
    assert current(team) == october
    agree(team, orders, **LOOSE, **BY_MONTH)
    september = run(team, orders, period=SEPTEMBER)
    assert (current(team), tasks(team.source_owner)) == (october, {september, october})
    assert charted(team, orders) == [september, october]
    pruning.prune(team.home, runs=0, uploads=None)
    assert current(team) == october
    assert run(team, orders, period=OCTOBER) == current(team)


def test_the_higher_version_wins_although_the_lower_ran_last(team):
    orders = agree(team, **LOOSE)
    agree(team, orders, approve=False)
    strict, loose = run(team, orders, number=2), run(team, orders)
    assert current(team) == loose
    homes.approve_latest(team, orders)
    assert current(team) == traced(team, orders) == strict
    assert strict in tasks(team.source_owner)
    assert workflow.run(team.steward, strict).answered_by is None


@pytest.mark.parametrize(
    "corrected",
    [
        {"window": {"column": "ordered_at", "start": "2024-09-01", "end": "2024-10-01"}},
        {"window": {"column": "ordered_at", "start": "2024-09-01", "end": "2024-10-02"}, "timezone": "Asia/Tokyo"},
        {},
    ],
    ids=["a day shorter", "another zone", "no window"],
)
def test_a_version_that_corrects_the_window_is_not_taken_for_an_older_period(team, corrected):
    orders = agree(team, window={"column": "ordered_at", "start": "2024-09-01", "end": "2024-10-02"})
    run(team, orders)
    agree(team, orders, **corrected)
    assert run(team, orders) == current(team)


def test_a_part_of_the_period_does_not_hide_the_whole(team):
    orders = agree(team, **BY_MONTH)
    whole = run(team, orders, period=SEPTEMBER)
    part = run(team, orders, period=(date(2024, 9, 5), SEPTEMBER[1]))
    assert (workflow.run_summary(team.steward, part).verdict, current(team)) == ("reconciled", whole)


def test_a_mistyped_year_is_not_the_latest_period_for_good(team):
    orders = agree(team, **BY_MONTH)
    run(team, orders, period=(date(2099, 9, 1), date(2099, 10, 1)))
    assert run(team, orders, period=(SEPTEMBER[0], date(2098, 1, 1))) == current(team)


@on_both_stores
def test_of_several_parameters_the_worst_counts_until_it_is_signed_or_mended(team):
    orders = agree(team, **BY_CUSTOMER)
    fir, cedar, alder = (run(team, orders, parameters={"customer": name}) for name in ("Fir", "Cedar", "Alder"))
    assert current(team) == traced(team, orders) == cedar
    assert workflow.overview(team.steward)[0].last_run.parameters == {"customer": "Cedar"}
    assert len({task.text for task in workflow.waiting_for(team.source_owner)}) == 3
    pruning.prune(team.home, runs=0, uploads=None)
    homes.signed_off(team, cedar)
    assert (current(team), tasks(team.source_owner)) == (fir, {fir, alder})
    assert run(team, orders, SOURCE, parameters={"customer": "Fir"}) == current(team)


def test_a_cancelled_run_hides_nothing(team, orders, run_id):
    workflow.cancel_run(team.steward, workflow.start_run(team.steward, orders, homes.files(team.steward)).id)
    assert current(team) == run_id


@pytest.mark.parametrize("terms", [{}, BY_CUSTOMER, BY_MONTH], ids=["plain", "parameters", "window"])
@pytest.mark.parametrize("home", ["sqlite"], indirect=True)
def test_the_overview_does_no_more_work_as_runs_pile_up(home, team, terms):
    orders = agree(team, **terms)
    request = {"parameters": {"customer": "Fir"}} if "parameters" in terms else {"period": SEPTEMBER} if terms else {}
    like = run(team, orders, **request)

    def steps_with(more):
        """SQLite's own count of its steps, which unlike a time is the same on every machine."""
        with home.write() as db:
            row, engine = db.get_one(RunRow, like), db.get_bind().engine
            same = {each.key: getattr(row, each.key) for each in RunRow.__table__.columns}
            db.execute(insert(RunRow), [{k: v for k, v in same.items() if k not in ("id", "created_at")}] * more)
        steps = []
        event.listen(engine, "checkout", lambda link, *_: link.set_progress_handler(lambda: steps.append(1), 1))
        workflow.overview(team.steward)
        workflow.waiting_for(team.steward)
        return len(steps)

    assert 0 < steps_with(300) == pytest.approx(steps_with(3000), rel=0.05)


@on_both_stores
@pytest.mark.parametrize("part", [(-10, 4), (-25, 4), (-10, 9)], ids=["inside", "same start", "ends later"])
def test_a_part_of_a_period_that_is_still_open_does_not_hide_the_whole(team, part):
    def day(offset):
        return date.today() + timedelta(days=offset)

    source = f"order_id,ordered_at,amount\n1,{day(-20)},1.00\n2,{day(-5)},2.00\n"
    orders, whole_period = agree(team, **BY_MONTH), (day(-25), day(6))
    whole = homes.finished_run(team, orders, source, source.replace("1.00", "9.00"), period=whole_period)
    narrower = homes.finished_run(team, orders, source, source, period=tuple(map(day, part)))
    assert (workflow.run_summary(team.steward, narrower).verdict, current(team)) == ("reconciled", whole)
    assert homes.finished_run(team, orders, source, source, period=whole_period) == current(team)


def test_a_part_that_is_run_after_its_end_does_not_hide_a_period_that_was_open(team):
    orders = agree(team, **BY_MONTH)
    whole = run(team, orders, period=SEPTEMBER)
    with team.home.write() as db:
        row = db.get_one(RunRow, whole)
        row.created_at = row.covers_until = row.window_end - timedelta(days=20)
    part = run(team, orders, period=(date(2024, 9, 5), date(2024, 9, 20)))
    assert (workflow.run_summary(team.steward, part).verdict, current(team)) == ("reconciled", whole)
    assert run(team, orders, SOURCE, period=OCTOBER) == current(team)


def test_a_month_to_date_replaces_that_of_the_day_before(team):
    orders = agree(team, window={"column": "ordered_at", "period": "month_to_date"})
    runs = [run(team, orders, target, as_of=date(2024, 9, day)) for day, target in ((10, OFF), (11, SOURCE))]
    with team.home.write() as db:
        for row in (db.get_one(RunRow, each) for each in runs):
            row.created_at = row.covers_until = row.window_end - timedelta(hours=12)
    assert current(team) == runs[1]
