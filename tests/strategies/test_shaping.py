"""Formulas and lookups on each real engine, against answers that were worked out by hand."""

from datetime import date
from decimal import Decimal

import pytest

from recon_core.sources.sql.formulas import Formula, Operation, from_sql
from tests.support.databases import ENGINES
from tests.support.tables import blocking

COLUMNS = {"id": "int", "day": "date", "net": "decimal(9,2)", "fee": "decimal(9,2)", "kind": "text", "ref": "text"}
ROWS = [
    (1, date(2024, 2, 10), Decimal("10.05"), None, "D", "AB-0041"),
    (2, date(2026, 12, 31), Decimal("7.00"), Decimal("2.00"), "O'C", None),
]
FORMULAS = [
    (Formula(Operation.MONTH, ("day",)), "2024-02-01", "2026-12-01"),
    (Formula(Operation.MONTH_END, ("day",)), "2024-02-29", "2026-12-31"),
    (Formula(Operation.DIFFERENCE, ("net", "fee")), "10.05", "5"),
    (Formula(Operation.SIGNED, ("net", "kind"), ("O'C", "X")), "10.05", "-7"),
    (Formula(Operation.TIMES, ("net",), ("1.19",)), "11.96", "8.33"),
    (Formula(Operation.TIMES, ("net", "fee")), "", "14"),
    (Formula(Operation.DIVIDED, ("id",), ("-8",)), "-0.13", "-0.25"),
    (Formula(Operation.DIVIDED, ("net", "fee")), "", "3.5"),
    (Formula(Operation.PART, ("ref",), ("4", "7")), "0041", ""),
    (Formula(Operation.JOINED, ("kind", "id", "ref"), ("/",)), "D/1/AB-0041", "O'C/2/"),
]


@pytest.fixture(params=ENGINES)
def server(request, database):
    return database(request.param)


def test_each_formula_gives_the_same_values_in_a_file_and_in_a_database(server, reconcile_in, tmp_path):
    expected = [[str(at + 1), *(each[at + 1] for each in FORMULAS)] for at in range(len(ROWS))]
    names = [f"v{at}" for at in range(len(FORMULAS))]
    (target := tmp_path / "b.csv").write_text("\n".join(map(",".join, [["id", *names], *expected])))
    lines = (",".join("" if cell is None else str(cell) for cell in row) for row in (COLUMNS, *ROWS))
    (file := tmp_path / "a.csv").write_text("\n".join(lines))
    table = server, server.load("formulas", COLUMNS, ROWS)
    for source, dialect in ((file, "duckdb"), (table, server.connection.sql_dialect))[server.engine != "duckdb" :]:
        columns = {}
        for name, (formula, *_) in zip(names, FORMULAS, strict=True):
            columns[name] = {"source_sql": formula.sql(dialect), "round": 2 if formula.rounds else None}
            assert from_sql(formula.sql(dialect)) == formula
        result = reconcile_in(source, target, {"compare": "listed", "columns": columns})
        assert (result.changed_by_column, result.verdict) == ({}, "reconciled")


def test_a_side_and_its_lookup_in_a_database_are_copied_within_window_and_population(server, reconcile_in, tmp_path):
    lines = [(1, date(2026, 9, 4), "a", 1), (2, date(2026, 9, 5), "b", 1), (3, date(2026, 9, 6), "z", 0)]
    lines += [(at, date(2020, 1, 1), "z", 1) for at in range(4, 40)]
    side = server.load("lines", {"id": "int", "day": "date", "code": "text", "posted": "int"}, lines)
    lookup = server.load("codes", {"code": "text", "account": "int"}, [("a", 4000), ("b", 5000)])
    (target := tmp_path / "b.csv").write_text("id,day,account\n1,2026-09-04,4000\n2,2026-09-05,5000\n")
    terms = {
        "lookups": {"accounts": {"connection": server.engine, "table": lookup}},
        "window": {"column": "day", "start": "2026-09-01", "end": "2026-10-01"},
        "columns": {"code": {"role": "context"}, "posted": {"role": "context"}},
    }
    step = {"table": "accounts", "by": {"code": "code"}, "take": {"account": "account"}}

    def run(population):
        return reconcile_in((server, side), target, terms, {"source": {"look_up": [step], "population": population}})

    result = run("posted = 1 AND account >= 4000")
    # SQLite has no dates of its own, so Recon applies the window.
    assert (result.verdict, result.transfer.data_rows) == ("reconciled", 40 if server.engine == "sqlite" else 4)
    assert "copied_to_shape" in {each.code for each in result.caveats}
    assert blocking(run("account >= 4000")) == {"no_entry:source:1"}


@pytest.mark.parametrize("sql", ["net * fee + 1", '"net" * 2 * 3', "SELECT", 'COALESCE("a", 1) - COALESCE("b", 0)'])
def test_other_sql_is_not_worded_as_a_formula(sql):
    assert from_sql(sql) is None
