"""Small tables in which a cause is easily mistaken for its neighbour."""

import pytest

from tests.support.tables import Sql, run_tables

STAMP = "TIMESTAMP '2026-05-01' + to_hours(i)"
WEEK = "DATE '2026-05-01' + (i % 7)::INTEGER"
# The columns of both sides, or of each; which rows the target keeps; the terms; and the only cause.
CASES = {
    "stray cents are not rounding": (
        ("i::DECIMAL(9,2) AS v", "(i + if(i % 40 = 3, 0.01, 0))::DECIMAL(9,2) AS v"),
        "true",
        "",
        "transformation",
    ),
    "a stamp that often differs proves no age": (
        (
            f"{STAMP} AS seen, i AS v",
            f"if(i % 2 = 0, TIMESTAMP '2027-01-01', {STAMP}) AS seen, i + (i % 8 = 0)::INT AS v",
        ),
        "true",
        "updated_at: seen",
        "transformation",
    ),
    "one equal stamp does not show that stamps are copied": (
        (f"{STAMP} AS seen, i + 1 AS v", f"if(i > 0, TIMESTAMP '2027-01-01', {STAMP}) AS seen, (i + 1) * 100 AS v"),
        "true",
        "updated_at: seen",
        "definition",
    ),
    "a key that lost its dash": (("'2026-0' || i AS k", "'20260' || i AS k"), "true", "key: [k]", "transformation"),
    "one of twenty countries": (("'c' || i % 20 AS country",) * 2, "i % 20 <> 3", "", "scope"),
    "a column that collapsed": (("i % 2 = 0 AS paid", "false AS paid"), "true", "", "transformation"),
    "a day is no segment": ((f"{WEEK} AS day, dayname({WEEK}) AS weekday",) * 2, "i % 7 <> 0", "", "missing"),
    "a job code is no batch": (("'J' || i % 5 AS job_code",) * 2, "i % 5 <> 2", "", "scope"),
    "one order is no segment": (("'O' || i % 10 AS order_no",) * 2, "i % 10 <> 2", "", "missing"),
    "shorter codes are a recoding": (
        ("['DEU', 'FRA', 'USA'][i % 3 + 1] AS v", "['DE', 'FR', 'US'][i % 3 + 1] AS v"),
        "true",
        "",
        "definition",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_cause(name, tmp_path):
    (ours, theirs), kept, terms, cause = CASES[name]
    source = Sql(f"SELECT i AS id, {ours} FROM range(200) t(i)")
    target = Sql(f"SELECT i AS id, {theirs} FROM range(200) t(i) WHERE {kept}")
    assert {finding.cause for finding in run_tables(tmp_path, source, target, terms).findings} == {cause}


@pytest.mark.parametrize(("part", "words"), [("''", "is blank in two ways"), ("'b'", "was lost")])
def test_a_few_rows_that_lost_a_part_of_their_key_are_no_absent_segment(explain, part, words):
    source, target = (
        f"i AS id, if(i < 8, {own}, 'a') AS part, 100 + i AS v FROM range(40) t(i)" for own in (part, "NULL")
    )
    run = explain(target, source, "key: [id, part]")
    assert run.rules == {"damaged_key": 16}
    assert words in run.one("damaged_key").text
    others = explain(target.replace("100 + i", "if(i < 8, 500, 100) + i"), source, "key: [id, part]")
    assert "damaged_key" not in others.rules


@pytest.mark.parametrize("odd", ["0044-03-15 (BC)", "12000-01-01"])
@pytest.mark.parametrize("corrected", [False, True])
def test_a_date_outside_the_calendar_does_not_hide_an_early_stop(explain, odd, corrected):
    rows = f"i AS id, if(i < 3, DATE '{odd}', DATE '2026-01-01' + (i % 20)::INTEGER) AS day FROM range(200) t(i)"
    target = f"{rows.replace(odd, '2026-01-02') if corrected else rows} WHERE i % 20 < 17"
    assert explain(target, rows, "key: [id]\npartition_by: day").rules["stops_early"] == 30
