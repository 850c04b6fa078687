from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from recon_core import Agreement, reconcile
from recon_core.report import wording
from recon_core.report.checks import checks
from recon_core.report.summary import summary_text
from recon_core.report.tables import bridges, match_rates_table
from recon_core.result import RunWindow

ORDERS = "id,amount\n1,10.00\n2,20.00\n3,30.00\n"


@pytest.fixture
def run(tmp_path):
    def ran(source, target, **terms):
        sides = {}
        for side, label, content in (("source", "Billing", source), ("target", "Warehouse", target)):
            (tmp_path / f"{side}.csv").write_text(content)
            sides[side] = {"label": label, "file": str(tmp_path / f"{side}.csv")}
        return reconcile(Agreement.from_dict({"name": "Orders", "key": ["id"], **sides, **terms}))

    return ran


def answers(result):
    return [check.mark.name for check in checks(result)]


def test_the_answer_comes_first(run):
    result = run(ORDERS, "id,amount\n1,10.00\n3,31.05\n")
    text = summary_text(result)
    assert text.splitlines()[0] == "DIFFERENT: Billing and Warehouse differ on 2 of 3 keys."
    assert "`amount` is 18.95 lower in Warehouse" in " ".join(text.split())
    assert answers(result) == ["Yes", "No", "No", "No"]


def test_a_pass_says_what_it_covers(run):
    result = run(ORDERS, ORDERS)
    assert wording.headline(result) == "Billing and Warehouse agree on all 3 keys."
    assert "matched by `id`, comparing 1 column" in wording.coverage(result.scope)
    assert answers(result) == ["Yes"] * 4


def test_a_pass_does_not_hide_the_differences_that_the_terms_allow(run):
    result = run(ORDERS, f"{ORDERS}4,1.00\n", fail_on=["changed"])
    assert wording.headline(result) == "Billing and Warehouse agree on 3 keys, and the terms let 1 difference pass."


def test_an_incomplete_run_never_reads_as_a_pass(run):
    result = run(ORDERS, "id\n1\n2\n3\n")
    text = summary_text(result)
    assert text.startswith("INCOMPLETE: Billing and Warehouse cannot be called reconciled")
    assert "Could not be checked" in text
    assert answers(result)[0] == "In part"
    assert answers(result)[3] == "Not checked"


def test_totals_alone_leave_keys_and_values_unchecked(run):
    assert answers(run(ORDERS, ORDERS, compare="totals"))[2:] == ["Not checked"] * 2


def test_errors_that_cancel_stay_in_the_bridge(run):
    (bridge,) = bridges(run(ORDERS, "id,amount\n1,15.00\n2,15.00\n3,30.00\n"))
    assert [(step.net, step.gross) for step in bridge.steps] == [(0, 10)]


def test_euros_are_not_set_off_against_yen(run):
    source, target = "id,unit,amount\n1,EUR,5.00\n2,JPY,7.00\n", "id,unit,amount\n1,EUR,7.00\n2,JPY,5.00\n"
    result = run(source, target, total_by=["unit"])
    assert answers(result)[1] == "No"
    assert [bridge.title for bridge in bridges(result)] == ["amount (EUR)", "amount (JPY)"]


def test_a_match_rate_is_not_rounded_up(run):
    rows = "".join(f"{at},same\n" for at in range(1, 30_000))
    result = run(f"id,name\n0,one\n{rows}", f"id,name\n0,two\n{rows}")
    assert match_rates_table(result).rows == [["name", "1", "29,999", "99.99%"]]


def test_control_characters_cannot_reach_the_terminal(run):
    name = "a\x1b[2J\u202eb"
    text = summary_text(run(f"id,{name}\n1,x\n", f"id,{name}\n1,y\n"))
    assert r"a\x1b[2J\u202eb" in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("start", "end", "words"),
    [
        ("2026-09-01", "2026-10-01", "2026-09-01 to 2026-09-30"),
        ("2026-09-01", "2026-09-02", "2026-09-01"),
        (None, "2026-09-02", "Up to 2026-09-01"),
        ("2026-09-01 06:00", "2026-09-02", "2026-09-01 06:00:00 to just before 2026-09-02 00:00:00"),
    ],
)
def test_a_period_names_only_days_that_count(start, end, words):
    bounds = [each and datetime.fromisoformat(each).replace(tzinfo=ZoneInfo("Europe/Berlin")) for each in (start, end)]
    assert wording.period(RunWindow("day", *bounds, "Europe/Berlin")) == f"{words} (Europe/Berlin)"
