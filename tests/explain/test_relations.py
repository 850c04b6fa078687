import pytest

ERRORS = "if(id IN (11, 202, 303), 7.77 + id // 100 * 11.3, 0)"


def amounts(new, errors=ERRORS):
    return f"* REPLACE (({new} + {errors})::DECIMAL(18, 4) AS amount) FROM orders"


@pytest.mark.parametrize(
    ("new", "rule", "words"),
    [
        ("amount * 100", "constant_factor", "Target holds the value in Source times 100, as between a currency and"),
        ("round(amount * 0.001, 4)", "constant_factor", "divided by 1,000, as between units and thousands."),
        ("round(amount * 1.19, 2)", "constant_factor", "times 1.19, which is 19% more."),
        ("round(amount / 1.19, 2)", "constant_factor", "divided by 1.19, as when a surcharge or tax of 19%"),
        ("if(channel = 'web', round(amount * 0.8412, 2), amount)", "constant_factor", "Where `channel` is “web”, "),
        ("-amount", "flipped_sign", "with the opposite sign."),
        ("if(channel = 'web' AND status = 'open', -amount, amount)", "flipped_sign", "“web” and `status` is “open”"),
        ("amount - 2.5", "constant_offset", "minus 2.50."),
        ("amount + tax", "other_column", "plus `tax`."),
        ("if(currency <> 'EUR', amount - tax, amount)", "other_column", "“GBP”, “SEK” or “USD”, Target holds"),
        ("round(amount * tax, 2) + if(tax = 0, amount, 0)", "other_column", "times `tax`."),
        ("round(amount * (100 + tax) * 0.01, 2)", "other_column", "raised by the percentage in `tax`."),
        ("round(amount, 1)", "coarser_rounding", "rounded to 1 decimal."),
        ("round(amount, -1)", "coarser_rounding", "rounded to multiples of 10."),
        ("trunc(amount)", "coarser_rounding", "cut to whole numbers."),
        ("if(channel = 'shop', ceil(amount), amount)", "coarser_rounding", "rounded up to whole numbers."),
        ("round(amount, 1) - if(amount * 100 % 20 = 5, 0.1, 0)", "coarser_rounding", "halves going to the even digit."),
        ("round(amount * 0.9173, 2) + 4.9", "two_steps", "times 0.9173 and then plus 4.90."),
        ("round((amount + tax) * 1.3301, 2)", "two_steps", "plus `tax` and then times 1.3301."),
    ],
)
def test_a_relation_is_named_leaves_the_errors_and_is_removed_by_its_remedy(explain, new, rule, words):
    run = explain(amounts(new))
    assert words in run.one(rule).text
    assert run.rules.keys() == {rule, "unexplained_change"}
    assert run.rules["unexplained_change"] == 3
    assert run.remedied(rule).rules == {"unexplained_change": 3}


def test_a_rate_for_each_currency_is_one_finding(explain):
    rate = "CASE currency WHEN 'USD' THEN 0.9173 WHEN 'GBP' THEN 1.17 WHEN 'SEK' THEN 0.087512 ELSE 1 END"
    run = explain(amounts(f"round(amount * {rate}, 2)"), rows=6000)
    for words in ("0.9173 where `currency` is “USD”", "1.17 where `currency` is “GBP”", "0.087512 where"):
        assert words in run.one("constant_factor").text
    assert run.rules["unexplained_change"] == 3
    assert run.remedied("constant_factor").rules == {"unexplained_change": 3}


def test_a_long_factor_fits_rows_beyond_the_sample(explain):
    assert explain(amounts("round(amount * 0.91734568123, 2)", "0"), rows=20_000).rules == {"constant_factor": 20_000}


def test_a_factor_is_found_where_rounding_hides_it_on_most_rows(explain):
    run = explain("* REPLACE (round(fee * 1.002, 2) AS fee) FROM orders", more="pick(400, 7) * 0.01 AS fee")
    assert set(run.rules) == {"constant_factor"}


@pytest.mark.parametrize(
    ("coarser", "rule"), [("round(amount, 1)", "coarser_rounding"), ("round(amount * 0.6, 2)", "constant_factor")]
)
def test_the_source_may_be_the_rounded_side(explain, coarser, rule):
    run = explain("* FROM orders", amounts(coarser, "0"))
    assert "Source holds the value in Target" in run.one(rule).text
    assert run.remedied(rule).findings == ()


def test_a_dropped_sign(explain):
    run = explain("* REPLACE (abs(net) AS net) FROM orders", more="amount - 200 AS net")
    assert run.remedied("dropped_sign").findings == ()


def test_columns_that_only_the_target_has_are_evidence(explain):
    new = "if(tier = 1, amount - fee, amount)"
    more = "pick(3, 7) AS tier, 1 + pick(500, 8) * 0.01 AS fee"
    run = explain(amounts(new), "* EXCLUDE (tier, fee) FROM orders", more=more)
    assert "Where `tier` is 1, Target holds the value in Source minus `fee` of Target." in run.one("other_column").text
    assert run.remedied("other_column").rules == {"unexplained_change": 3}


def test_an_ignored_column_is_no_evidence(explain):
    assert explain(amounts("amount + tax", "0"), terms="columns: {tax: {role: ignore}}").rules == {
        "unexplained_change": 400
    }


def test_a_remedy_builds_on_the_agreed_expression(explain):
    run = explain(amounts("(amount + tax) * 100", "0"), terms="columns: {AMOUNT: {source_sql: amount + tax}}")
    assert run.remedied("constant_factor").findings == ()


def test_relations_in_different_segments_with_older_versions_among_them(explain):
    current = "CASE channel WHEN 'web' THEN -amount WHEN 'shop' THEN amount * 100 ELSE amount END"
    new = f"if(id % 4 = 0, amount + id + 1, {current})"
    target = f"* REPLACE ({new} AS amount, seen - to_hours((id % 4 = 0)::INT) AS seen) FROM orders"
    run = explain(target, terms="updated_at: seen")
    assert run.rules.keys() == {"older_version", "flipped_sign", "constant_factor"}
    assert run.rules["older_version"] == 100


@pytest.mark.parametrize(
    ("new", "rule"),
    [
        ("amount * 100", "scattered_factor"),
        ("-amount", "scattered_sign"),
        ("amount + 10", "same_gap"),
        ("amount * (2 + id % 2)", "whole_multiple"),
        ("round(amount)", "fewer_digits"),
        ("amount + tax", "unexplained_change"),
        ("round(amount * 1.19, 2)", "same_ratio"),
    ],
)
@pytest.mark.parametrize("share", [3, 70])
def test_a_slip_that_the_agreeing_rows_contradict_is_no_relation_and_has_no_remedy(explain, new, rule, share):
    target = amounts(f"if(luck < {share}, {new}, amount)", "0")
    run = explain(target, terms="columns: {luck: {role: ignore}}", more="pick(100, 9) AS luck")
    assert [(each.rule, each.remedy) for each in run.findings] == [(rule, None)]


def test_zeros_do_not_vouch_for_a_factor(explain):
    run = explain("* REPLACE (if(id < 70, -fee, fee) AS fee) FROM orders", more="if(i % 10 = 0, amount + 1, 0) AS fee")
    assert run.rules == {"scattered_sign": 7}


def test_unexplained_changes_are_located(explain):
    run = explain(amounts("amount", "if(day = '2026-05-07' AND id % 2 = 0, id, 0)"), terms="partition_by: day")
    assert "They cluster on 2026-05-07 (by `day`): all 10" in run.one("unexplained_change").text


def times(new):
    return f"* REPLACE ({new} AS seen) FROM orders"


@pytest.mark.parametrize(
    ("new", "words"),
    [
        ("seen AT TIME ZONE 'UTC' AT TIME ZONE 'America/Toronto'", "4 hours or 5 hours earlier"),
        ("seen AT TIME ZONE 'UTC' AT TIME ZONE 'Europe/Lisbon'", "Target keeps Europe/London time"),
        ("seen - INTERVAL 330 MINUTE", "Source keeps Asia/Kolkata time and Target keeps UTC"),
        ("if(channel = 'web', seen + INTERVAL 9 HOUR, seen)", "Where `channel` is “web”"),
        ("seen AT TIME ZONE 'Europe/Paris' AT TIME ZONE 'America/New_York'", "5 hours or 6 hours earlier"),
    ],
)
def test_a_time_zone_and_its_remedy(explain, new, words):
    run = explain(times(new))
    assert set(run.rules) == {"time_zone"}
    assert words in run.one("time_zone").text
    assert run.remedied("time_zone").findings == ()


def test_a_zone_for_one_column_leaves_the_others_alone(explain):
    run = explain(times("seen + INTERVAL 9 HOUR"), more="seen + INTERVAL 1 DAY AS due")
    assert run.remedied("time_zone").findings == ()


def test_a_clock_time_against_an_instant(explain):
    run = explain(times("seen AT TIME ZONE 'UTC' AT TIME ZONE 'Australia/Sydney'"), times("seen AT TIME ZONE 'UTC'"))
    assert run.one("time_zone").remedy.changes == {"target": {"timezone": "Australia/Sydney"}}


@pytest.mark.parametrize(
    ("new", "rule"),
    [
        ("seen::DATE", "coarser_rounding"),
        ("date_trunc('minute', seen)", "coarser_rounding"),
    ],
)
def test_other_changes_of_time_are_definitions(explain, new, rule):
    run = explain(times(new))
    assert set(run.rules) == {rule}
    assert run.remedied(rule).findings == ()


def test_an_hour_on_some_rows_is_no_time_zone(explain):
    assert explain(times("seen + to_hours((id % 7 = 0)::INT)")).rules == {"same_gap": 58}


@pytest.mark.parametrize("new", ["amount + 123.45", "amount * 7.25"])
def test_figures_about_a_sensitive_column_stay_hidden(explain, new):
    (finding,) = explain(amounts(new, "0"), terms="columns: {amount: {sensitive: true}}").findings
    assert (finding.cause, finding.remedy) == ("definition", None)
    assert new[9:] not in finding.text
