import duckdb
import pytest

from recon_core.errors import AgreementError
from recon_core.sources.sql.conditions import Operator, PopulationCondition, from_sql, operators_for, to_sql

TYPES = {"channel": "text", "amount": "number", "day": "date", "paid": "boolean", 'a "b" `c`': "text"}
ROWS = """(VALUES (1, 'web', 10.5, DATE '2026-01-01', true), (2, 'test', -3, DATE '2026-02-01', false),
    (3, NULL, NULL, NULL, NULL), (4, '5%_o''ff', 0, DATE '2026-03-01', true)) AS t(id, channel, amount, day, paid)"""
CASES = [
    (PopulationCondition("channel", Operator.IS, ("web",)), [1]),
    (PopulationCondition("channel", Operator.IS_NOT, ("test",)), [1, 3, 4]),
    (PopulationCondition("channel", Operator.ONE_OF, ("web", "test")), [1, 2]),
    (PopulationCondition("channel", Operator.NONE_OF, ("web", "test")), [3, 4]),
    (PopulationCondition("channel", Operator.CONTAINS, ("%",)), [4]),
    (PopulationCondition("channel", Operator.LACKS, ("e",)), [3, 4]),
    (PopulationCondition("channel", Operator.STARTS_WITH, ("t",)), [2]),
    (PopulationCondition("channel", Operator.EMPTY), [3]),
    (PopulationCondition("channel", Operator.FILLED), [1, 2, 4]),
    (PopulationCondition("channel", Operator.IS, ("5%_o'ff",)), [4]),
    (PopulationCondition("channel", Operator.IS, ("x' OR 1=1 --\\",)), []),
    (PopulationCondition("amount", Operator.ABOVE, ("-3",)), [1, 4]),
    (PopulationCondition("amount", Operator.AT_LEAST, ("10.50",)), [1]),
    (PopulationCondition("amount", Operator.ONE_OF, ("-3", "0")), [2, 4]),
    (PopulationCondition("day", Operator.BELOW, ("2026-02-01",)), [1]),
    (PopulationCondition("day", Operator.AT_MOST, ("2026-02-01",)), [1, 2]),
    (PopulationCondition("paid", Operator.IS_NOT, ("true",)), [2, 3]),
]


@pytest.mark.parametrize(("condition", "kept"), CASES, ids=lambda case: getattr(case, "text", ""))
def test_keeps_the_rows_it_says(condition, kept):
    sql = to_sql([condition], TYPES, "duckdb")
    assert [row[0] for row in duckdb.sql(f"SELECT id FROM {ROWS} WHERE {sql} ORDER BY id").fetchall()] == kept


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "mysql", "snowflake", "bigquery", "sqlite"])
def test_reads_back_what_it_wrote(dialect):
    rows = [condition for condition, _ in CASES] + [PopulationCondition('a "b" `c`', Operator.IS, ("1",))]
    assert from_sql(to_sql(rows, TYPES, dialect), dialect) == rows


def test_reads_simple_sql_written_by_hand():
    assert from_sql("(amount >= 5) and channel is not null", "duckdb") == [
        PopulationCondition("amount", Operator.AT_LEAST, ("5",)),
        PopulationCondition("channel", Operator.FILLED),
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "channel <> 'test'",  # drops the empty ones, which "is not" keeps
        "amount IS NULL OR channel <> 'test'",
        "channel = 'a' OR channel = 'b'",
        "lower(channel) = 'a'",
        "5 < amount",
        "amount > :floor",
        "amount > 1; SELECT 2",
        "amount >",
        "-- nothing",
    ],
)
def test_leaves_other_sql_alone(sql):
    assert from_sql(sql, "duckdb") is None


def test_no_condition_is_no_population():
    assert to_sql([], TYPES, "duckdb") is None
    assert from_sql(None, "duckdb") == []


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("amount", ("1 OR true",), "holds numbers"),
        ("amount", ("1,5",), "like 1234.50"),
        ("day", ("03/04/2026",), "like 2026-09-01"),
        ("paid", ("maybe",), "true or false"),
        ("channel", (), "Give it a value"),
    ],
)
def test_refuses_a_value_that_does_not_fit(column, values, message):
    with pytest.raises(AgreementError, match=message):
        to_sql([PopulationCondition(column, Operator.IS, values)], TYPES, "duckdb")


def test_offers_text_operators_for_text_only():
    assert Operator.CONTAINS in operators_for("text")
    assert Operator.CONTAINS not in operators_for("number")
