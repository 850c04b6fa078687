from datetime import datetime

import pytest

from tests.support.tables import run_tables

MAY = "window: {column: day, start: 2026-05-01, end: 2026-06-01}"
BY_DAY = "partition_by: day"
LOST = "id NOT IN (17, 130, 251)"


@pytest.mark.parametrize("terms", [MAY, BY_DAY, "key: [id, day]"])
def test_a_side_stops_early(explain, terms):
    run = explain(f"* FROM orders WHERE day < '2026-05-18' AND {LOST}", terms=terms)
    assert run.rules == {"stops_early": 60, "unexplained_key": 3}
    assert "By `day`, Target stops at 2026-05-17, and all" in run.one("stops_early").text


@pytest.mark.parametrize(("column", "end"), [("day", "2026-05-18"), ("at_time", "2026-05-15 04:00:00")])
def test_a_fixed_window_is_ended_where_a_side_stops(explain, column, end):
    at = "TIMESTAMP '2026-05-01' + to_hours(i) AS at_time"
    terms = MAY.replace("day", column) + "\ntimezone: Europe/Berlin"
    run = explain(f"* FROM orders WHERE id < 340 AND {LOST}", terms=terms, more=at)
    assert run.one("stops_early").remedy.changes == {"window": {"end": end}}
    ended = run.remedied("stops_early")
    assert (ended.rules, ended.result.counts.matched) == ({"unexplained_key": 3}, run.result.counts.matched)


@pytest.mark.parametrize(
    ("terms", "as_of", "settle"),
    [
        ("window: {column: day, start: 2026-05-01}", "2026-05-20 20:00", "1d"),
        ("window: {column: day, period: last_30_days}", "2026-05-21 06:00", "2d"),
        ("window: {column: day, period: before_today}", "2026-06-30", None),
        ("window: {column: day, period: last_3_days}", "2026-05-21 06:00", None),
        ("window: {column: day, period: month_to_date}", "2026-05-21 06:00", None),
        ("window: {column: day, period: before_today}\nupdated_at: seen", "2026-05-21 06:00", None),
        (BY_DAY, "2026-05-21 06:00", None),
    ],
)
def test_late_rows_may_settle_only_where_a_later_run_compares_them(explain, terms, as_of, settle):
    run = explain("* FROM orders WHERE day < '2026-05-20'", terms=terms, as_of=datetime.fromisoformat(as_of))
    remedy = run.one("stops_early").remedy
    assert (remedy and remedy.changes) == (settle and {"settle": settle})
    if remedy:
        assert run.remedied("stops_early").rules == {"pending": 20}


def test_a_side_that_ends_before_the_window_stops_early(explain):
    run = explain("* FROM orders WHERE day < '2026-05-10'", terms=MAY.replace("05-01", "05-15"))
    assert (run.rules, run.findings[0].remedy) == ({"stops_early": 120}, None)


@pytest.mark.parametrize("outlier", ["9999-12-31", "2062-05-03", "2026-05-19"])
def test_an_outlying_date_does_not_hide_an_early_stop(explain, outlier):
    both = f"* REPLACE (if(id = 5, DATE '{outlier}', day) AS day) FROM orders"
    run = explain(f"{both} WHERE id < 320", both, BY_DAY)
    assert run.rules == {"stops_early": 80}
    assert "but for 1 row with an outlying date" in run.one("stops_early").text


def test_an_early_stop_is_judged_by_this_sides_clock(explain):
    at = "TIMESTAMP '2026-05-01' + to_minutes(i * 10) AS at_time"
    shifted = "* REPLACE (at_time + INTERVAL 5 HOUR AS at_time) FROM orders WHERE id < 350"
    assert explain(shifted, terms="partition_by: at_time", more=at).rules == {"stops_early": 50, "time_zone": 350}


def test_later_rows_outside_the_window_mean_that_it_did_not_stop(explain):
    run = explain("* FROM orders WHERE day <> '2026-05-15'", terms=MAY.replace("06-01", "05-16"))
    assert run.result.causes["missing"] == run.result.counts.differences == 20


def test_lost_rows_that_happen_to_be_the_last_are_not_late(explain):
    at = "TIMESTAMP '2026-05-01' + to_minutes(i) AS at_time"
    run = explain("* FROM orders WHERE id % 2 = 0 AND id < 395", terms="partition_by: at_time", more=at)
    assert run.rules == {"unexplained_key": 202}


def test_lost_rows_with_placeholder_dates_are_not_late(explain):
    source = "* REPLACE (if(id % 50 = 0, DATE '9999-12-31', day) AS day) FROM orders"
    assert "stops_early" not in explain("* FROM orders WHERE id % 50 > 0", source, BY_DAY).rules


def test_an_empty_side_is_given_no_pattern(explain):
    assert explain("* FROM orders WHERE false", terms=MAY).rules == {"unexplained_key": 400}


def months(day="first", amount="amount", count=6):
    first = "(DATE '2026-01-01' + to_months(id // 20))::DATE AS first"
    rows = f"(SELECT *, {first} FROM orders) WHERE id < {count * 20}"
    return f"id % 20 AS account, {day} AS month, {amount} AS amount FROM {rows}"


BY_MONTH = "key: [account, month]"


@pytest.mark.parametrize("count", [1, 6])
@pytest.mark.parametrize("days", [("first", "last_day(first)"), ("last_day(first)", "first")])
@pytest.mark.parametrize(("amount", "left"), [("amount", set()), ("amount + 1", {"constant_offset"})])
def test_months_dated_by_either_end_are_paired_by_their_remedy(explain, count, days, amount, left):
    run = explain(months(days[0], amount, count), months(days[1], count=count), BY_MONTH)
    assert run.rules == {"renamed_key": count * 40}
    assert "The keys are written differently" in run.one("renamed_key").text
    assert set(run.remedied("renamed_key").rules) == left


def test_a_closing_figure_that_opens_the_next_month_is_shifted(explain):
    assert set(explain(months("first - 1"), months(), BY_MONTH).rules) == {"shifted_periods"}


@pytest.mark.parametrize("day", ["first + 14", "first + 400"])
def test_sides_that_share_no_key_show_no_timing_and_no_scope(explain, day):
    run = explain(months(day, "amount + 1"), months(), BY_MONTH)
    assert run.rules == {"unexplained_key": 240}
    assert all("No key at all is on both sides" in each.text for each in run.findings)


@pytest.mark.parametrize(
    ("day", "lacks"),
    [
        ("first", "month 2026-03"),
        ("last_day(first)", "month 2026-03"),
        ("strftime(first, '%Y-%m')", "month “2026-03”"),
        ("(first + to_months(id // 20 * 2))::DATE", "quarter 2026-Q3"),
        ("make_date(2020 + id // 20, 12, 31)", "year 2022"),
        ("DATE '2026-01-05' + (id // 20 * 7)::INT", "week of 2026-01-19"),
    ],
)
def test_an_absent_period_is_called_what_it_is(explain, day, lacks):
    (finding,) = explain(f"{months(day)} AND id // 20 <> 2", months(day), BY_MONTH).findings
    assert f"Target lacks the whole {lacks}, though" in finding.text
    assert finding.title == f"A whole {lacks.split()[0]} is absent from Target"


def test_absent_days_make_one_finding(explain):
    run = explain(f"* FROM orders WHERE day(day) NOT IN (4, 9, 10) AND {LOST}", terms=MAY)
    assert run.rules == {"absent_day": 60, "unexplained_key": 3}
    assert "2026-05-04, 2026-05-09 and 2026-05-10" in run.one("absent_day").text


def test_a_day_that_is_there_under_other_keys_is_not_absent(explain):
    run = explain("* REPLACE (if(day(day) = 9, id + 1000, id) AS id) FROM orders", terms=MAY)
    assert set(run.rules) == {"renamed_key"}
    other_rows = "* REPLACE (id + 1000 AS id, amount + 1 AS amount, tax + 1 AS tax, seen + INTERVAL 1 DAY AS seen)"
    run = explain(
        f"* FROM orders WHERE day(day) <> 9 UNION ALL SELECT {other_rows} FROM orders WHERE day(day) = 9", terms=MAY
    )
    assert set(run.rules) == {"unexplained_key"}


def test_a_first_day_is_not_between_others(explain):
    run = explain("* FROM orders WHERE day > '2026-05-01'", terms=MAY)
    assert "They cluster on 2026-05-01 (by `day`): all 20, though only 5%" in run.one("unexplained_key").text


@pytest.mark.parametrize("batch", ["'load-' || i // 30 AS file_name", "i // 30 AS batchId"])
def test_an_absent_batch_is_missing_and_not_out_of_scope(explain, batch):
    run = explain("* FROM orders WHERE id // 30 <> 9", more=batch)
    assert run.rules == {"absent_batch": 30}
    assert run.one("absent_batch").cause == "missing"


@pytest.mark.parametrize(
    ("absent", "words"),
    [
        ("channel = 'shop'", "`channel` is “shop”"),
        ("currency IN ('GBP', 'SEK')", "`currency` is “GBP” or “SEK”"),
        ("channel = 'web' AND status = 'open'", "`channel` is “web” and `status` is “open”"),
        ("region IS NULL", "`region` is empty"),
        ("email IS NULL", "`email` is empty"),
        ("internal", "`internal` is true"),
        ("net < 0", "`net` is negative"),
    ],
)
def test_an_absent_segment_and_its_remedy(explain, absent, words):
    more = """nullif(pick(5, 7), 0) AS region, if(pick(9, 8) > 0, i || '@example.com', NULL) AS email,
        pick(10, 9) = 0 AS internal, amount - 100 AS net"""
    run = explain(f"* FROM orders WHERE NOT ({absent}) AND id <> 1", more=more)
    assert f"In all of them {words}, and Target has no such rows." in run.one("absent_segment").text
    assert run.rules.get("unexplained_key", 0) <= 1
    assert run.remedied("absent_segment").result.counts.differences == run.rules.get("unexplained_key", 0)


def test_a_segment_by_a_column_that_only_its_side_has_joins_the_population(explain):
    run = explain(
        '* EXCLUDE ("is test") FROM orders WHERE id % 10 > 0 AND id < 300',
        more='i % 10 = 0 AS "is test"',
        on_source="population: id < 100 OR id < 300 -- older orders\n",
    )
    assert run.rules == {"absent_segment": 30}
    assert run.remedied("absent_segment").result.counts.source_rows == 270


def test_overlapping_gaps_go_to_the_first_rule(explain):
    run = explain(
        "* FROM orders WHERE id % 4 > 0 AND day(day) NOT IN (5, 19, 20) AND id <> 7", terms=MAY, more="i % 4 AS tier"
    )
    assert run.rules == {"stops_early": 40, "absent_day": 20, "absent_segment": 85, "unexplained_key": 1}


def test_a_segment_of_which_some_rows_arrived_is_only_a_cluster(explain):
    run = explain("* FROM orders WHERE tier > 0 OR id % 20 = 0", more="i % 4 AS tier")
    assert run.rules == {"unexplained_key": 80}
    assert "They cluster where `tier` is 0: all 80, though only 25%" in run.one("unexplained_key").text


def test_random_losses_are_said_to_cluster_nowhere(explain):
    run = explain(
        "* FROM orders WHERE luck > 0", terms=MAY + "\ncolumns: {luck: {role: ignore}}", more="pick(8, 9) AS luck"
    )
    assert run.one("unexplained_key").text.endswith(
        "lacks them. By `day`, the dates run from 2026-05-01 to 2026-05-20."
    )


def test_the_lines_of_one_lost_order_are_no_segment(explain):
    run = explain("* FROM orders WHERE basket <> 7", more="i // 8 AS basket")
    assert run.rules == {"unexplained_key": 8}


def test_a_month_is_never_a_segment(explain):
    run = explain("* FROM orders WHERE id >= 100", more="'2026-0' || 1 + i // 100 AS booked")
    assert run.rules == {"begins_late": 100}
    assert (
        explain("* FROM orders WHERE id // 100 <> 1", more="'2026-0' || 1 + i // 100 AS booked").result.causes["scope"]
        == 0
    )


def test_a_segment_that_is_there_under_other_keys_is_not_absent(explain):
    run = explain("* REPLACE (if(channel = 'web', id + 1000, id) AS id) FROM orders")
    assert set(run.rules) == {"renamed_key"}


def test_two_rows_are_no_pattern_and_three_can_be(explain):
    assert explain("* FROM orders WHERE NOT rare", more="i % 200 = 1 AS rare").rules == {"unexplained_key": 2}
    assert explain("* FROM orders WHERE NOT rare", more="i % 150 = 1 AS rare").rules == {"absent_segment": 3}


def test_a_sensitive_segment_is_named_without_its_value(explain):
    run = explain("* FROM orders WHERE channel <> 'phone'", terms="columns: {channel: {sensitive: true}}")
    finding = run.one("absent_segment")
    assert finding.remedy is None
    assert "phone" not in repr(run.findings)


@pytest.mark.parametrize("spelling", ["upper(code)", "code || ' '", "' ' || upper(code)"])
def test_respelled_keys_are_paired_by_their_remedy(explain, spelling):
    target = f"* REPLACE (if(id < 3, {spelling}, code) AS code) FROM orders"
    run = explain(target, terms="key: [code]", more="'k' || i AS code")
    assert run.rules == {"respelled_key": 6}
    assert run.amended(run.findings[0]).findings == ()


@pytest.mark.parametrize(
    ("source", "target", "rule"),
    [
        ("1-12", "11-2", "unexplained_key"),
        ("v12.5", "v1.25", "unexplained_key"),
        ("1-12", "01/012", "respelled_key"),
        ("2026-001", "2026001", "respelled_key"),
    ],
)
def test_punctuation_that_moves_makes_another_key(explain, source, target, rule):
    sides = (f"* REPLACE (if(id = 0, '{key}', code) AS code) FROM orders" for key in (target, source))
    sides = (f"code, status FROM (SELECT {each})" for each in sides)
    assert explain(*sides, terms="key: [code]", more="'k' || i AS code").rules == {rule: 2}


def test_a_finer_grain_is_rolled_up_by_its_remedy(explain):
    halves = "* REPLACE (amount * 0.5 AS amount, tax * 0.5 AS tax) FROM orders, range(2) t(part) WHERE id = 3"
    run = explain(f"* FROM orders WHERE id <> 3 UNION ALL SELECT * EXCLUDE (part) FROM (SELECT {halves})")
    assert "It has several rows in Target" in run.one("finer_grain").text
    assert run.remedied("finer_grain").findings == ()


ONE_ROW = "id,currency,amount\n1,EUR,30.00\n2,EUR,5.00\n3,EUR,6.00\n"


@pytest.mark.parametrize(
    ("parts", "rule", "says"),
    [
        ("1,EUR,10.00\n1,EUR,20.00\n1,EUR,tbc", "unreadable_in_roll_up", "cannot be read as a number, such as “tbc”"),
        ("1,EUR,10.00\n1,USD,20.00", "varies_within_key", "rows of one key differ in `currency`"),
    ],
)
def test_rows_that_cannot_be_added_are_no_finer_grain(tmp_path, parts, rule, says):
    source = ONE_ROW.replace("1,EUR,30.00", parts)
    (finding,) = run_tables(tmp_path, source, ONE_ROW, on_source="roll_up: {amount: sum}").findings
    assert (finding.rule, finding.remedy) == (rule, None)
    assert says in finding.text
    assert [each.rule for each in run_tables(tmp_path, source, ONE_ROW).findings] == ["repeated_in_source"]


def test_a_sensitive_cell_that_cannot_be_added_is_not_quoted(tmp_path):
    source, terms = f"{ONE_ROW}1,EUR,tbc\n", "columns: {amount: {sensitive: true, total: false}}"
    findings = run_tables(tmp_path, source, ONE_ROW, terms, on_source="roll_up: {amount: sum}").findings
    assert [each.rule for each in findings] == ["unreadable_in_roll_up"]
    assert "tbc" not in repr(findings)


def test_one_row_is_spoken_of_in_the_singular(explain):
    run = explain("* FROM orders WHERE id <> 1", on_target="population: id <> 2")
    assert run.one("unexplained_key").text.endswith(
        "is only in Source. No pattern shows why Target lacks it. By `day`, the date is 2026-05-01."
    )
    assert run.one("left_out_by_population").text.endswith("the same key, but its population leaves it out.")


def test_a_date_is_not_said_of_rows_that_have_none(explain):
    source = "* REPLACE (if(id = 2, NULL, day) AS day) FROM orders"
    run = explain("* FROM orders WHERE id > 2 OR id < 1", source)
    assert run.one("unexplained_key").text.endswith("the date is 2026-05-01, but for 1 row with no usable date.")


def test_an_empty_key_is_laid_to_the_sides_that_have_it(explain):
    emptied = "* REPLACE (nullif(id, 1) AS id) FROM orders"
    for target, sides in ((emptied, "Source and Target"), ("* FROM orders WHERE id <> 1", "Source")):
        assert f"In {sides}, `id` is empty" in explain(target, emptied).one("null_key_in_source").text


@pytest.mark.parametrize(
    ("more", "ending"),
    [
        ("2,EUR,7.00", "so it does not identify a row there."),
        ("8,EUR,1.00\n8,EUR,2.00", "in Target lack this key."),
        ("8,EUR,1.00\n8,EUR,2.00\n9,EUR,1.00\n9,EUR,4.00", "in Target lack these keys."),
        ("8,EUR,1.00\n8,EUR,2.00\n2,EUR,7.00\n,EUR,1.00\n,EUR,2.00", "in Target lack 1 of these keys."),
    ],
)
def test_a_repeated_key_that_the_target_lacks_is_said_to_be_lacking(tmp_path, more, ending):
    findings = run_tables(tmp_path, f"{ONE_ROW}{more}\n", ONE_ROW).findings
    assert [each.text[-len(ending) :] for each in findings if each.rule == "repeated_in_source"] == [ending]


def test_a_changed_number_is_quoted_with_the_decimals_that_its_side_writes(tmp_path):
    (finding,) = run_tables(tmp_path, ONE_ROW, ONE_ROW.replace("30.00", "31.70")).findings
    assert "It is 30.00 in Source and 31.70 in Target." in finding.text


@pytest.mark.parametrize(
    ("in_source", "in_target", "ending"),
    [
        ("2,EUR,7.00\n", "2,EUR,9.00\n", "Target also has several rows for this key."),
        ("", "8,EUR,1.00\n8,EUR,1.00\n", "runs twice. The rows compared in Source lack this key."),
        ("", "8,EUR,1.00\n8,EUR,2.00\n2,EUR,9.00\n", "each other. The rows compared in Source lack 1 of these keys."),
    ],
)
def test_a_repeated_key_is_described_on_both_sides(tmp_path, in_source, in_target, ending):
    (finding,) = run_tables(tmp_path, ONE_ROW + in_source, ONE_ROW + in_target).findings
    assert finding.text.endswith(ending)


def test_with_no_key_a_surplus_copy_is_not_simply_said_to_be_absent(tmp_path):
    (finding,) = run_tables(tmp_path, ONE_ROW, ONE_ROW + "2,EUR,5.00\n", terms="key: []").findings
    assert "any copy of a row beyond those that Source has" in finding.text
