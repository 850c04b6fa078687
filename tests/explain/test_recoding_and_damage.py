import pytest

from recon_core import reconcile
from tests.support.tables import agreement_for

CODES = "CASE status WHEN 'paid' THEN 'settled' WHEN 'open' THEN 'due' ELSE status END"


def statuses(new):
    return f"* REPLACE ({new} AS status) FROM orders"


@pytest.mark.parametrize(
    ("new", "words"),
    [
        (CODES, "“paid” as “settled”"),
        ("upper(left(status, 1))", "“cancelled” as “C”"),
        ("left(status, 1)", "“open” as “o”"),
        ("if(status = 'paid', 'PD', upper(status))", "“open” as “OPEN”"),
        (f"if(channel = 'web', {CODES}, status)", "Where `channel` is “web”, Target writes"),
    ],
)
def test_a_recoding_is_one_finding_that_its_remedy_removes(explain, new, words):
    run = explain(statuses(f"if(id = 9, 'odd', {new})"))
    assert words in run.one("recoding").text
    assert run.rules["unexplained_change"] == 1
    assert run.remedied("recoding").rules == {"unexplained_change": 1}


@pytest.mark.parametrize(
    "codes", [("1", "0", "Y", "N"), ("true", "false", "yes", "no"), ("Y", "N", "1", "0"), ("1", "0", "0", "1")]
)
def test_numbers_and_booleans_are_recoded_too(tmp_path, codes):
    source, target = (
        "id,flag\n" + "".join(f"{at},{own[at % 2]}\n" for at in range(30)) for own in (codes[:2], codes[2:])
    )
    agreement = agreement_for(tmp_path, source, target)
    (finding,) = reconcile(agreement).findings
    assert (finding.cause, finding.differences) == ("definition", 30)
    assert reconcile(agreement.amended(finding.remedy.changes)).verdict == "reconciled"


def test_a_remedy_extends_the_agreed_map(explain):
    run = explain(statuses(CODES), terms="columns: {status: {map: {paid: done}}}")
    assert run.one("recoding").remedy.changes == {
        "columns": {"status": {"map": {"paid": "settled", "open": "due", "done": "settled"}}}
    }
    assert run.remedied("recoding").findings == ()


def test_a_value_seen_four_times_is_not_recoded(explain):
    run = explain(statuses(f"if(id < 4, 'b', {CODES})"), statuses("if(id < 4, 'a', status)"))
    assert run.rules["unexplained_change"] == 4


def test_a_change_that_most_rows_with_the_value_lack_is_no_recoding(explain):
    assert set(explain(statuses(f"if(id % 2 = 0, {CODES}, status)")).rules) == {"unexplained_change"}


def test_a_column_that_became_one_constant_is_no_recoding(explain):
    assert explain(statuses("'TBD'")).result.causes["transformation"] == 400


def test_a_sensitive_recoding_shows_no_value(explain):
    run = explain(statuses(CODES), terms="columns: {status: {sensitive: true}}")
    assert run.one("recoding").remedy is None
    assert not any(value in repr(run.findings) for value in ("paid", "settled", "due"))


@pytest.mark.parametrize(
    ("new", "rule", "mendable"),
    [
        ("upper(status)", "case_changed", True),
        ("status || '  '", "padded", True),
        ("' ' || upper(status)", "padded_and_case", True),
        ("replace(status, 'a', ' a')", "spaces_changed", False),
        ("left(status, 3)", "cut_short", False),
        ("NULL::VARCHAR", "turned_null", False),
        ("'N/A'", "turned_default", False),
    ],
)
def test_damage_to_every_value_is_still_damage(explain, new, rule, mendable):
    run = explain(statuses(new))
    assert set(run.rules) == {rule}
    assert run.remedied(rule).findings == () if mendable else run.one(rule).remedy is None


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        ("'Zoë'", "'ZoÃ«'", "garbled"),
        ("'0042'", "'42'", "zeros_lost"),
        ("DATE '2026-03-04'", "DATE '2026-04-03'", "day_month_swapped"),
        ("DATE '2026-03-04'", "DATE '1970-01-01'", "turned_default"),
        ("5.00", "0.00", "turned_default"),
    ],
)
def test_damage_to_a_constant_column_is_no_relation(explain, old, new, rule):
    assert explain(f"id, {new} AS v FROM orders", f"id, {old} AS v FROM orders").rules == {rule: 400}


def test_text_that_gained_a_full_stop_was_not_cut_short(explain):
    assert explain("* REPLACE (if(id = 1, status || '.', status) AS status) FROM orders").rules == {
        "punctuation_changed": 1
    }


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        ("2026-03-04", "1926-03-04", "century_changed"),
        ("2026-03-04 10:00:00.5", "1926-03-04 10:00:00.5", "century_changed"),
        ("2026-03-04T10:00:00.123456789Z", "1926-03-04 10:00:00.123456789", "century_changed"),
        ("2026-03-04T11:00:00.123456789+01:00", "2026-03-04 10:00:00.123456", "unexplained_change"),
        ("2026-03-04 10:00:00.5", "2026-03-04 10:00:00.7", "unexplained_change"),
        ("2026-03-04 10:00:00.5", "1926-03-04 10:00:00.7", "unexplained_change"),
        ("2026-03-04 10:00:00.5", "2026-04-03 10:00:00.7", "unexplained_change"),
    ],
)
def test_a_century_or_a_swap_is_claimed_only_where_all_else_is_equal(tmp_path, old, new, rule):
    agreement = agreement_for(tmp_path, f"id,at\n1,{old}\n", f"id,at\n1,{new}\n")
    assert [each.rule for each in reconcile(agreement).findings] == [rule]
