"""Every value arrives in DuckDB exactly, in a type that does not depend on the rows."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from recon_core import duck


def moment(text):
    return datetime.fromisoformat(text if len(text) > 10 else f"{text} 00:00")


CASES = {
    "bigint": ([0, -(2**63), 2**63 - 1], int),
    "decimal(28,9)": ([Decimal("9999999999999999999.999999999"), Decimal("-0.000000001"), Decimal(0)], Decimal),
    "wide decimal": ([Decimal("9" * 35 + "." + "9" * 30), Decimal("-1e-30")], Decimal),
    "float32": ([19.99, 1234567.9, 3.4e38, 1e-30], float),
    "float64": ([0.1 + 0.2, 1.7976931348623157e308, -2.2250738585072014e-308, 1e23], float),
    "text": (["", " a ", "😀\\'\"%s", "x" * 60_000], str),
    "char(5)": (["a", " b", ""], str),
    "bool": ([True, False], lambda text: text in ("true", "1")),
    "date": ([date(1, 1, 1), date(1969, 12, 31), date(9999, 12, 31)], date.fromisoformat),
    "timestamp": (
        [datetime(1, 1, 1), datetime(1969, 12, 31, 23, 59, 59, 1), datetime(9999, 12, 31, 23, 59, 59, 999999)],
        moment,
    ),
    "timestamptz": ([datetime(2026, 10, 25, 0, 30, 0, 1, UTC)], moment),
    "uuid": (["abcdef01-0000-4000-8000-00000000000a"], str),
    "json": ([{"a": [1, None, "é"], "b": {}}, []], json.loads),
    "bytes": ([b"", b"\x00\xff"], bytes.fromhex),
    "time": (["00:00:00", "23:59:59.999999", "10:00:00.5"], str),
}


def landed(session, relation, where=""):
    """The columns as they landed, and the rows as text."""
    db, quote = duck.connect(), session.dialect.quote
    selected = [(quote(column.name), column) for column in relation.columns]
    columns = session.fetch_into(db, "landed", selected, f"FROM {relation.sql} {where}", "test")
    cells = (f"hex(r{at})" if each.kind == "bytes" else f"r{at}::VARCHAR" for at, each in enumerate(columns))
    return columns, db.execute(f"SELECT {', '.join(cells)} FROM landed ORDER BY r0").fetchall()


@pytest.mark.parametrize("portable", CASES)
def test_values_arrive_exactly(table_of, portable):
    values, read = CASES[portable]
    session, relation = table_of(portable, [*values, None])
    columns, rows = landed(session, relation)
    assert [read(text) for _, text in rows[:-1]] == values
    assert rows[-1][1] is None
    assert (session.statements[-1].rows, session.statements[-1].bytes > 0) == (len(values) + 1, True)
    assert landed(session, relation, "WHERE 1 = 0") == (columns, [])


@pytest.mark.parametrize(
    ("engine", "cells"),
    [
        (
            "postgresql",
            {
                "'NaN'::numeric(12,2)": "NaN",
                "'-Infinity'::numeric": "-Infinity",
                "1e60::numeric": "1" + "0" * 60,
                "'NaN'::real": "nan",
                "'infinity'::date": "infinity",
                "'-infinity'::date": "-infinity",
                "'infinity'::timestamp": "infinity",
                "'-infinity'::timestamptz": "-infinity",
                "'0044-03-15 BC'::date": "0044-03-15 (BC)",
                "'24:00'::time": "24:00:00",
                "'1 mon 2 days'::interval": "1 mon 2 days",
                "ARRAY[[1,2],[3,NULL]]": "[[1,2],[3,null]]",
                "ROW(1, 'a')": '{"f1":1,"f2":"a"}',
                "12.5::money": "12.50",
                "'10.0.0.0/8'::cidr": "10.0.0.0/8",
                "7::information_schema.cardinal_number": "7",
                "'12:00+02'::timetz": "12:00:00+02",
            },
        ),
        (
            "mysql",
            {
                "CAST(18446744073709551615 AS UNSIGNED)": "18446744073709551615",
                "DATE '0000-00-00'": "0000-00-00",
                "TIME '-838:59:59'": "-838:59:59",
                "NULL": None,
                "CAST(1.5 AS DECIMAL(38,1))": "1.5",
            },
        ),
        (
            "duckdb",
            {
                f"{2**127 - 1}::HUGEINT": str(2**127 - 1),
                f"{2**64 - 1}::UBIGINT": str(2**64 - 1),
                f"'{10**50}'::BIGNUM": str(10**50),
                "'nan'::FLOAT": "nan",
                "'-infinity'::TIMESTAMP": "-infinity",
                "'infinity'::DATE": "infinity",
                "'2026-01-01 00:00:00.000000001'::TIMESTAMP_NS": "2026-01-01 00:00:00.000000001",
                "'infinity'::TIMESTAMP_S": "infinity",
                "[{'a': 1.50}]": '[{"a":1.5}]',
                "INTERVAL 2 DAY": "2 days",
                "'a'::ENUM('a')": "a",
                "NULL": None,
                "'infinity'::TIMESTAMPTZ": "infinity",
            },
        ),
        (
            "sqlite",
            {
                "1e999": "inf",
                "x'00ff'": "\\x00ff",
                "0.1 + 0.2": "0.30000000000000004",
                "9007199254740993": "9007199254740993",
            },
        ),
        ("snowflake", {"'NaN'::FLOAT": "nan", "PARSE_JSON('[1,2]')": "[1,2]", "NULL": None}),
        (
            "bigquery",
            {
                "CAST('-inf' AS FLOAT64)": "-inf",
                "[1, 2]": "[1,2]",
                "STRUCT(1 AS a)": '{"a":1}',
                "BIGNUMERIC '1.5'": "1.5",
            },
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_each_engines_own_oddities(database, engine, cells):
    with database(engine).connection.open() as session:
        relation = session.query("SELECT " + ", ".join(f"{sql} AS c{at}" for at, sql in enumerate(cells)))
        assert dict(zip(cells, landed(session, relation)[1][0], strict=True)) == cells


def test_a_loose_sqlite_column_keeps_every_cell(database):
    db = database("sqlite")
    name = db.new_name("loose")
    db.execute(f"CREATE TABLE {name} (id INTEGER, amount NUMERIC, anything)")
    db.execute(f"INSERT INTO {name} VALUES (1, 'n/a', 1), (2, 1.5, 'one')")
    with db.connection.open() as session:
        columns, rows = landed(session, session.table(name))
    assert [(column.kind, column.untyped) for column in columns[1:]] == [("number", False), ("text", True)]
    assert rows == [("1", "n/a", "1"), ("2", "1.5", "one")]


def test_two_sessions_land_at_once(db):
    count = 3000 if db.emulated else 30_000
    name = db.load("many", {"id": "int"}, [(at,) for at in range(count)])
    local = duck.connect()

    def fetch_into(into):
        with db.connection.open() as session:
            relation = session.table(name)
            selected = [(session.dialect.quote("id"), relation.columns[0])]
            session.fetch_into(local.cursor(), into, selected, f"FROM {relation.sql}", "test")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fetch_into, ["a", "b"]))
    assert duck.one_row(local, "SELECT count(*), count(DISTINCT r0) FROM a JOIN b USING (r0)") == (count, count)
