"""People's acceptances hang on a finding's id, so it follows what the finding claims and nothing else."""

import pytest

from recon_core.report import wording

CHANGES = {
    "constant_factor": "* REPLACE (round(amount * 1.19, 2) AS amount) FROM orders",
    "constant_offset": "* REPLACE (amount + 2.5 AS amount) FROM orders",
    "coarser_rounding": "* REPLACE (round(amount, 0) AS amount) FROM orders",
    "other_column": "* REPLACE (amount + tax AS amount) FROM orders",
    "flipped_sign": "* REPLACE (if(currency = 'USD', -amount, amount) AS amount) FROM orders",
    "two_steps": "* REPLACE (round(amount * 1.19, 2) + tax AS amount) FROM orders",
    "recoding": "* REPLACE (if(status = 'paid', 'settled', status) AS status) FROM orders",
    "time_zone": "* REPLACE (seen + INTERVAL 9 HOUR AS seen) FROM orders",
    "absent_segment": "* FROM orders WHERE status <> 'cancelled'",
    "turned_null": "* REPLACE (if(id % 50 = 0, NULL, channel) AS channel) FROM orders",
    "unexplained_key": "* FROM orders WHERE id <> 77",
}
# Never change one of these. The last two are those of release 0.1.0.
IDS = {
    "constant_factor": "10c7497872e4",
    "constant_offset": "1884d564fe63",
    "coarser_rounding": "7bc1ea6b9f93",
    "other_column": "fe4fe7e50ba5",
    "flipped_sign": "5f6afc5df3a0",
    "two_steps": "7de8bb27d00e",
    "recoding": "7517b199c028",
    "time_zone": "fb9173a4c7bb",
    "absent_segment": "04e45b646f96",
    "turned_null": "02d325555391",
    "unexplained_key": "27b6114fe470",
}


@pytest.mark.parametrize("rule", CHANGES)
def test_an_id_is_the_same_in_every_release_and_under_any_labels(explain, rule):
    assert explain(CHANGES[rule], on_source="label: Till", on_target="label: Bank").one(rule).id == IDS[rule]
    assert explain(CHANGES[rule], rows=300).one(rule).id == IDS[rule]


def test_another_figure_is_another_finding(explain):
    assert explain(CHANGES["constant_factor"].replace("1.19", "1.2")).one("constant_factor").id not in IDS.values()


def test_findings_about_sensitive_values_have_ids_that_differ_and_tell_nothing(explain):
    terms = "columns: {status: {sensitive: true}, amount: {sensitive: true}}"
    ids = [
        explain(f"* REPLACE (amount * {factor} AS amount) FROM orders WHERE status <> '{status}'", terms=terms).findings
        for factor, status in ((2, "open"), (3, "paid"))
    ]
    assert {each.rule for each in ids[0]} == {"constant_factor", "absent_segment"}
    assert {each.id for each in ids[0]} == {each.id for each in ids[1]}


def test_a_row_that_differs_in_two_columns_is_in_two_findings_and_counts_once(explain):
    run = explain("* REPLACE (if(id < 80, NULL, status) AS status, if(id < 20, NULL, channel) AS channel) FROM orders")
    status, channel = run.findings
    assert [(each.title, each.differences, each.shared) for each in run.findings] == [
        ("Values lost in `status`", 80, 20),
        ("Values lost in `channel`", 20, 20),
    ]
    assert [run.result.count_in(each) for each in ([], [channel], [status, channel])] == [0, 20, 80]
    assert "add up to 100, not 80" in wording.overlap(run.result)


def test_some_of_several_overlapping_findings_are_counted_by_their_rows(explain):
    lost = ", ".join(
        f"if(id BETWEEN {first} AND {first + 29}, NULL, {name}) AS {name}"
        for first, name in ((0, "status"), (10, "channel"), (100, "currency"))
    )
    result = explain(f"* REPLACE ({lost}) FROM orders").result
    assert result.count_in([each for each in result.findings if each.column != "currency"]) == 40
