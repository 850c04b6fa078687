"""Terms that were sound on last month's rows, and that this month's could slip through."""

from datetime import UTC, datetime, timedelta

import openpyxl
import pytest
import yaml

from recon_core import ReconError
from tests.strategies.conftest import reconcile_in  # noqa: F401
from tests.support.tables import blocking, run_tables

SOURCE, TARGET = "id,amount,a,b\n1,10.00,,\n2,20.00,,\n", "id,amount,a,b\n1,99.00,,\n2,77.00,,\n"


def on_both_sides(sql):
    return f'columns: {{amount: {{source_sql: "{sql}", target_sql: "{sql}"}}}}'


@pytest.mark.parametrize(
    "condition",
    [
        "year(a) = 2026",
        "year(a + 1) = 2026",
        "year(coalesce(a, b)) = 2026",
        "date_diff('day', a, b) > 3",
        "strftime(a, '%Y') = '2026'",
        "date_trunc('month', a) + INTERVAL 1 DAY < DATE '2026-01-01'",
        "hour(a) > b",
        "month(a) = 1 AND upper(b) = 'X'",
        "date_diff('day', a + b, DATE '2026-01-01') > 0",
    ],
)
def test_an_empty_column_empties_only_its_own_part_of_an_expression(condition, tmp_path):
    result = run_tables(tmp_path, SOURCE, TARGET, on_both_sides(f"CASE WHEN {condition} THEN 0 ELSE amount END"))
    assert (result.counts.changed, result.totals["amount"].in_scope.source) == (2, 30)
    kept = run_tables(tmp_path, SOURCE, SOURCE, on_source=f'population: "a IS NULL OR {condition}"')
    assert (kept.verdict, kept.counts.source_rows) == ("reconciled", 2)


def test_an_empty_column_excuses_no_other_fault_in_an_expression(tmp_path):
    with pytest.raises(ReconError, match=r"does not fit its columns.*`a` holds no values"):
        run_tables(tmp_path, SOURCE, TARGET, on_both_sides("year(amount) + year(a)"))


LOSING = ["amount - a", "amount * (1 + a)", "CASE WHEN id > 0 THEN amount - a ELSE amount + a END"]


@pytest.mark.parametrize("sql", [*LOSING, "TRY_CAST('x' || amount AS DATE)"])
@pytest.mark.parametrize("more", ["", "3,5.00,1,\n"], ids=["always", "mostly"])
def test_expressions_that_lose_their_values_are_no_pass(sql, more, tmp_path):
    assert blocking(run_tables(tmp_path, SOURCE + more, TARGET + more, on_both_sides(sql))) == {"no_values:amount"}


@pytest.mark.parametrize("sql", LOSING[::2])
@pytest.mark.parametrize(("engine", "strategy"), [("sqlite", "copy"), ("duckdb", "checksum"), ("postgresql", "join")])
def test_nor_are_they_in_a_database(sql, engine, strategy, database, reconcile_in):  # noqa: F811
    columns = {"id": "int", "amount": "int", "a": "int"}
    db = database(engine)
    places = [(db, db.load("t", columns, [(1, amount, None)])) for amount in (10, 99)]
    result = reconcile_in(*places, yaml.safe_load(on_both_sides(sql)), strategy=strategy)
    assert blocking(result) == {"no_values:amount"}


@pytest.mark.parametrize(
    "terms",
    [
        on_both_sides("a + b"),
        on_both_sides("CASE WHEN a IS NOT NULL THEN amount END"),
        on_both_sides("CASE WHEN a IS NULL THEN amount ELSE amount - a END"),
        "columns: {b: {source_sql: amount * a}}",
        "columns: {b: {source_sql: amount * a, target_sql: amount * a}}",
    ],
)
def test_an_expression_may_be_empty_where_no_value_goes_unchecked(terms, tmp_path):
    assert run_tables(tmp_path, SOURCE, SOURCE + "\n", terms).verdict == "reconciled"


def test_codes_stay_codes_in_an_expression_that_only_passes_them_on(tmp_path):
    source, target = (f"id,amount,a\n1,{code},\n2,AB7,\n3,5,\n" for code in ("12E3", "1.20E+04"))
    assert run_tables(tmp_path, source, target, on_both_sides("coalesce(amount, a)")).counts.changed == 1


def test_a_text_may_happen_to_be_a_columns_name(tmp_path):
    terms = "columns: {unit: {source_sql: \"'EUR'\"}}"
    assert run_tables(tmp_path, "id,EUR\n1,5\n", "id,EUR,unit\n1,5,EUR\n", terms).verdict == "reconciled"


def test_a_columns_name_in_single_quotes_is_not_taken_for_a_text(tmp_path):
    with pytest.raises(ReconError, match="`amount` as a text, not as a column"):
        run_tables(tmp_path, SOURCE, TARGET, on_both_sides("upper('amount')"))


def stamped(*stamps):
    return "id,changed\n" + "".join(f"{at},{stamp}\n" for at, stamp in enumerate(stamps))


SETTLE, OLD = "updated_at: changed\nsettle: 1h", "2020-01-01 00:00:00"


def minutes_from_now(minutes):
    return f"{datetime.now(UTC) + timedelta(minutes=minutes):%Y-%m-%d %H:%M:%S}"


@pytest.mark.parametrize(
    ("old", "young", "verdict"),
    [(0, 2, "incomplete"), (1, 9, "incomplete"), (1, 2, "reconciled"), (50, 50, "reconciled")],
)
def test_settle_cannot_excuse_most_of_a_table(old, young, verdict, tmp_path):
    stamps = [OLD] * old + [minutes_from_now(-1)] * young
    result = run_tables(tmp_path, stamped(*stamps), stamped(*stamps[:-1]), SETTLE)
    assert (result.verdict, result.counts.pending) == (verdict, 1)


@pytest.mark.parametrize("stamp", ["", "9999-12-31 00:00:00"])
def test_rows_with_no_real_stamp_do_not_make_the_others_old(stamp, tmp_path):
    stamps = [stamp] * 30 + [minutes_from_now(-1)] * 3
    assert blocking(run_tables(tmp_path, stamped(*stamps), stamped(*stamps[:-1]), SETTLE)) == {"unsettled_rows"}


@pytest.mark.parametrize(
    ("stamp", "verdict"),
    [("2099-12-31 00:00:00", "different"), (24 * 60, "different"), (5, "reconciled")],
)
def test_a_date_in_the_future_is_young_only_as_far_as_clocks_disagree(stamp, verdict, tmp_path):
    stamp = stamp if isinstance(stamp, str) else minutes_from_now(stamp)
    assert run_tables(tmp_path, stamped(OLD, stamp), stamped(OLD), SETTLE).verdict == verdict


def test_sensitivity_spreads_through_every_expression(tmp_path):
    rows = "id,salary,tax,net,bonus,rate,gross\n1,{0},7,0,0,2,0\n"
    terms = """columns:
      net: {sensitive: true, source_sql: salary - tax, target_sql: salary - tax}
      bonus: {source_sql: salary * 2, target_sql: gross * rate}
    """
    result = run_tables(tmp_path, rows.format(31415), rows.format(27182), terms)
    assert [each.name for each in result.scope.layout.columns if not each.sensitive] == ["id"]
    assert "62830" not in result.differences().to_csv() + str(result.to_dict())


@pytest.mark.parametrize(
    ("header", "terms"),
    [
        ("id,tax_no", "ssn: {sensitive: true, role: ignore}"),
        ("id,tax_no", "ssn: {sensitive: true, role: context}"),
        ("id,Straße", "Straße: {sensitive: true}, ssn: {target_sql: STRASSE}"),
    ],
)
def test_a_sensitive_value_is_masked_under_any_other_name(header, terms, tmp_path):
    result = run_tables(tmp_path, "id,ssn\n1,a\n", f"{header}\n1,CANARY\n2,CANARY\n", f"columns: {{{terms}}}")
    assert "CANARY" not in result.differences().to_csv() + str(result.to_dict())


def test_a_column_that_leaves_the_key_is_still_expected(tmp_path):
    recorded = run_tables(tmp_path, "id,k\n1,a\n", "id,k\n1,a\n\n", "key: [id, k]").scope.layout
    assert blocking(run_tables(tmp_path, "id\n1\n", "id\n1\n\n", recorded=recorded)) == {"vanished:k"}


def test_a_stated_sheet_does_not_excuse_a_look_alike_that_comes_later(tmp_path):
    def run(*others, **inputs):
        book = openpyxl.Workbook()
        for at, name in enumerate(("Part 1", *others)):
            sheet = book.create_sheet(name)
            sheet.append(["id", "amount"])
            sheet.append([at, 1.5])
        book.save(tmp_path / "parts.xlsx")
        return run_tables(
            tmp_path, tmp_path / "parts.xlsx", "id,amount\n0,1.5\n", on_source="read: {sheet: Part 1}", **inputs
        )

    recorded = run("Part 2").scope.layout
    same = run("Part 2", recorded=recorded)
    assert (same.verdict, [each.id for each in same.not_checked]) == ("reconciled", ["other_sheets:source"])
    assert blocking(run("Part 2", "Part 3", recorded=recorded)) == {"other_sheets:source"}
