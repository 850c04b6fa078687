"""What "the same" means. In each case the rows whose id starts with 9 differ, and all others are equal."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.tables import AGREED, Sql, blocking, changed_keys, run_tables


def typed(kind, *cells):
    rows = ", ".join(f"({number}, CAST({cell} AS {kind}))" for number, cell in cells)
    return Sql(f"FROM (VALUES {rows}) t(id, v)")


def text(*cells):
    return "id;v\n" + "".join(f"{number};{cell}\n" for number, cell in cells)


BIG = "1234567890" * 5
CASES = {
    "digits past a float's reach": (text((1, 2**53), (9, 2**53 + 1)), text((1, 2**53), (9, 2**53))),
    "digits past 38": (text((1, f"{BIG}.50"), (9, f"{BIG}1")), text((1, f"{BIG}.5"), (9, f"{BIG}2"))),
    "the widest integer against the finest decimal": (
        typed("DECIMAL(38,0)", (1, 0), (9, "'" + "9" * 38 + "'")),
        typed("DECIMAL(38,37)", (1, 0), (9, 9)),
    ),
    "scales": (text((1, "4.250"), (2, "-.5"), (9, "4.251")), typed("DECIMAL(5,2)", (1, 4.25), (2, -0.5), (9, 4.25))),
    "short floats": (
        typed("FLOAT", (1, 7.35), (3, 343126.12), (2, 1e-10), (9, 0.3)),
        text((1, "7.35"), (3, "343126.12"), (2, "1E-10"), (9, "0.30000001")),
    ),
    "float noise": (typed("DOUBLE", (1, "'-0.0'"), (9, "0.1::DOUBLE + 0.2")), typed("DECIMAL(3,1)", (1, 0), (9, 0.3))),
    "not finite": (
        typed("DOUBLE", (1, "'nan'"), (2, "'inf'"), (3, 1), (91, "'nan'"), (92, "'inf'")),
        text((1, "NaN"), (2, "Infinity"), (3, 1), (91, ""), (92, "-inf")),
    ),
    "spellings of numbers": (
        text(*enumerate(["1,234.50", "(7.25)", "7.25-", "12.5%", "1.5e3", "$ -", "−3", "1 234.5", "12,34,567"], 10)),
        text(*enumerate(["1234.5", "-7.25", "-7.25", "0.125", "1500", "0", "-3", "1234.5", "1234567"], 10)),
    ),
    "decimal commas": (text((1, "1.234,5 €"), (2, "-0,25"), (9, "1,5")), text((1, 1234.5), (2, -0.25), (9, 15))),
    "currency signs": (text((1, "$5.00"), (2, "€6"), (9, "€7.00")), text((1, "$5"), (2, "6.0 €"), (9, "$7.00"))),
    "stray cells": (
        text((1, "1.0"), (2, "n/a"), (91, "#DIV/0!"), (92, "n/a")),
        text((1, "1"), (2, "n/a"), (91, ""), (92, "0")),
    ),
    "a sign and its code": (text((1, "€5.00"), (9, "€6")), text((1, "5 EUR"), (9, "6 USD"))),
    "telephone numbers": (text((1, "+4930123456"), (9, "+4930123457")), text((1, "+4930123456"), (9, "4930123457"))),
    "words that start like months": (text((1, "12MAR20"), (9, "12MAR20")), text((1, "12MAR20"), (9, "12MARKET20"))),
    "empty text against no number": (typed("TEXT", (1, "'5'"), (9, "''")), typed("INTEGER", (1, 5), (9, "NULL"))),
    "clocks in two files": (text((1, "9:00"), (9, "9:01")), text((1, "09:00:00"), (9, "09:00:00"))),
    "leading zeros": (text((1, "042"), (9, "007")), text((1, "042"), (9, "7"))),
    "words for nothing": (text((1, "NA"), (91, "NA"), (92, "null")), text((1, "NA"), (91, ""), (92, "None"))),
    "case and spaces": (text((1, "a"), (91, "a "), (92, "É")), text((1, "a"), (91, "a"), (92, "é"))),
    "empty text between typed sides": (typed("TEXT", (1, "''"), (9, "''")), typed("TEXT", (1, "''"), (9, "NULL"))),
    "empty text against a file": (typed("TEXT", (1, "''"), (2, "NULL"), (9, "' '")), text((1, ""), (2, ""), (9, ""))),
    "declared text": (typed("TEXT", (1, "'1'"), (9, "'1.10'")), typed("TEXT", (1, "'1'"), (9, "'1.1'"))),
    "declared text against numbers": (typed("TEXT", (1, "'1.10'"), (9, "'x'")), typed("DOUBLE", (1, 1.1), (9, 0))),
    "booleans": (typed("BOOLEAN", (1, True), (2, False), (9, False)), text((1, "TRUE"), (2, "f"), (9, ""))),
    "booleans against numbers": (typed("BOOLEAN", (1, True), (9, True)), typed("INTEGER", (1, 1), (9, 2))),
    "spellings of dates": (
        text(*enumerate(["23/09/2025", "4.9.2025", "4 Sep 2025", "September 4th, 2025", "04-SEP-25", "2025/9/4"], 10)),
        text((10, "2025-09-23"), *((number, "2025-09-04") for number in range(11, 16))),
    ),
    "compact dates": (text((1, 20250904), (9, 20250905)), typed("DATE", (1, "'2025-09-04'"), (9, "'2025-09-04'"))),
    "day numbers": (text((1, 45904.5), (9, 45905)), text((1, "2025-09-04 12:00"), (9, "2025-09-04 00:00"))),
    "clocks and offsets": (
        text(
            (1, "9/23/2025 1:05 PM"), (2, "9/23/2025 12:00 AM"), (3, "2025-09-23T18:35:00+0530"), (9, "9/23/2025 1:05")
        ),
        typed(
            "TIMESTAMPTZ", (1, "'2025-09-23 13:05'"), (2, "'2025-09-23'"), *((n, "'2025-09-23 13:05'") for n in (3, 9))
        ),
    ),
    "nanoseconds": (
        typed("TIMESTAMP_NS", (1, "'1969-01-01 00:00:00.000000900'"), (9, "'2025-01-01 00:00:00.000000001'")),
        text((1, "1969-01-01 00:00:00.0000009"), (9, "2025-01-01 00:00:00")),
    ),
    "ends of the calendar": (
        typed("DATE", (1, "'0001-01-01'"), (2, "'9999-12-31'"), (9, "'9999-12-31'")),
        text((1, "0001-01-01 00:00:00"), (2, "9999-12-31 00:00:00"), (9, "9999-12-31 00:00:00.000000001")),
    ),
    "times of day": (typed("TIME", (1, "'09:30'"), (9, "'09:30'")), text((1, "9:30"), (9, "09:30:00.5"))),
    "uuids": (
        typed("UUID", (1, f"'{'a' * 32}'"), (9, f"'{'b' * 32}'")),
        text(*((number, "AAAAAAAA-AAAA-AAAA-AAAA-AAAAAAAAAAAA") for number in (1, 9))),
    ),
    "json": (
        typed("JSON", (1, """'{"a": 1.0, "b": [null]}'"""), (91, f"'[{BIG}1]'"), (92, "'[1]'")),
        typed("TEXT", (1, """'{"b":[null],"a":1}'"""), (91, f"'[{BIG}2]'"), (92, """'["1"]'""")),
    ),
    "nested values": (
        typed("STRUCT(a INT, b TEXT[])", (1, "{a: 1, b: ['x']}"), (9, "{a: 1, b: ['x', 'y']}")),
        typed("STRUCT(b TEXT[], a DOUBLE)", (1, "{b: ['x'], a: 1}"), (9, "{b: ['y', 'x'], a: 1}")),
    ),
    "bytes": (typed("BLOB", (1, r"'\xFF'"), (9, r"'\x00'")), typed("BLOB", (1, r"'\xFF'"), (9, "''"))),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("order", [1, -1], ids=["as written", "sides swapped"])
def test_only_unequal_values_differ(name, order, tmp_path):
    result = run_tables(tmp_path, *CASES[name][::order])
    unequal = [key for key in changed_keys(result) if key.startswith("9")]
    assert changed_keys(result) == unequal
    assert len(unequal) == sum(map(str(CASES[name][0]).count, ("(9,", "(91,", "(92,", "\n9;", "\n91;", "\n92;")))
    assert result.counts.matched == result.counts.source_rows
    assert not blocking(result)


@pytest.mark.parametrize("name", ["digits past 38", "scales", "short floats", "uuids", "nanoseconds", "bytes", "json"])
def test_keys_follow_the_same_rules(name, tmp_path):
    counts = run_tables(
        tmp_path, *CASES[name], "key: [id, v]\ncolumns: {v: {type: number}}" if "38" in name else "key: [id, v]"
    ).counts
    assert counts.matched == counts.equal >= 1
    assert counts.only_in_source == counts.only_in_target >= 1


def test_a_key_that_both_sides_hold_as_text_stays_text(tmp_path):
    counts = run_tables(tmp_path, "id,v\n1.10,a\n1.1,b\n", "id,v\n1.1,b\n").counts
    assert (counts.ambiguous_keys, counts.only_in_source, counts.equal) == (0, 1, 1)


def test_cells_of_a_key_keep_their_boundaries(tmp_path):
    result = run_tables(tmp_path, "a,b\nsea,horse\n", "a,b\nseah,orse\n", "key: [b, a]")
    assert [list(each.key.values()) for each in result.rows.stream()] == [["horse", "sea"], ["orse", "seah"]]


def test_totals_pass_38_digits(tmp_path):
    table = Sql(f"SELECT i AS id, '{'9' * 36}.99'::DECIMAL(38,2) AS v FROM range(1000) t(i)")
    assert run_tables(tmp_path, table, table).to_dict()["totals"]["v"]["matched"]["target"] == "9" * 38 + "0.00"


def test_parquet_decimals_of_more_than_38_digits_are_not_floats(tmp_path):
    for name, last in (("a", 1), ("b", 2)):
        numbers = pa.array([Decimal(f"{BIG}{last}")], pa.decimal256(60, 0))
        pq.write_table(pa.table({"id": [1], "v": numbers}), tmp_path / f"{name}.parquet")
    assert run_tables(tmp_path, tmp_path / "a.parquet", tmp_path / "b.parquet").counts.changed == 1


@pytest.mark.parametrize("start", ["", BIG], ids=["narrow", "wide"])
def test_a_tolerance_includes_its_bound_and_nothing_that_is_no_number(start, tmp_path):
    source = text((1, f"{start}1.00"), (91, f"{start}1.00"), (92, ""), (93, "NaN"))
    target = text((1, f"{start}1.05"), (91, f"{start}1.051"), (92, "0"), (93, "0"))
    result = run_tables(tmp_path, source, target, f"columns: {{v: {{tolerance: {{absolute: 0.05, {AGREED}}}}}}}")
    assert changed_keys(result) == ["91", "92", "93"]
    assert result.bridge["v"]["tolerance"] == Decimal("0.05")


def test_a_relative_tolerance_is_a_share_of_the_source(tmp_path):
    source, target = text((1, -50), (91, 55), (92, 0)), text((1, -55), (91, 49), (92, "0.0001"))
    result = run_tables(tmp_path, source, target, f"columns: {{v: {{tolerance: {{relative: 0.1, {AGREED}}}}}}}")
    assert changed_keys(result) == ["91", "92"]


def test_names_pair_without_regard_to_case_order_or_awkward_signs(tmp_path):
    result = run_tables(tmp_path, 'id,select,"a""b %",c0\n1,x,2,r\n', ' C0 ,"A""B %",SELECT,ID\nr,3,x,1\n')
    assert result.changed_by_column == {'a"b %': 1}


def test_types_that_cannot_be_compared_are_not_a_pass(tmp_path):
    result = run_tables(tmp_path, typed("DATE", (1, "'2025-01-01'")), typed("INTEGER", (1, 5)))
    assert (result.verdict, blocking(result)) == ("incomplete", {"types:v"})


def test_mixed_currencies_against_bare_numbers_are_not_a_pass(tmp_path):
    result = run_tables(tmp_path, text((1, "$5"), (2, "€6")), text((1, 5), (2, 6)))
    assert (result.verdict, blocking(result)) == ("incomplete", {"currency:v"})
