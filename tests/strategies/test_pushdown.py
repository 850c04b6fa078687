"""What leaves a database, which strategy is chosen, and what happens when rows change under a run."""

from datetime import date

import pytest

from recon_core import Agreement, ReconError, engine
from recon_core.engine.databases import preview
from recon_core.sources.databases import Connection, Session
from recon_core.strategies import choice
from recon_core.strategies.copy import COPY_ROWS
from recon_core.strategies.pushdown import FETCH_SUSPECTS
from recon_core.survey import remote
from tests.strategies.cases import EXTREMES, awkward_keys, every_pair, month_end, rolled_up
from tests.strategies.test_conformance import load
from tests.support.analyzer import check_with_analyzer
from tests.support.databases import PUSHING_DOWN
from tests.support.tables import blocking

MAY = {"window": {"column": "day", "start": "2026-05-01", "end": "2026-06-01"}}


def orders(postgres, rows, *, lost="false", changed="false"):
    name = postgres.new_name("orders")
    postgres.execute(f"""
        CREATE TABLE {name} AS SELECT n::bigint AS id, n % 997 AS customer, chr(70 + n % 3) AS status,
            (n % 9973 / 7.0 + ({changed})::int)::numeric(12,2) AS amount, DATE '2026-05-01' + n % 31 AS day,
            'Clerk#' || n % 1000 AS clerk, md5(n::text) AS remark
        FROM generate_series(1, {rows}) n WHERE NOT ({lost}); ANALYZE {name}""")
    return postgres, name


def sent(result):
    return "\n".join(statement.sql for statement in result.transfer.statements)


@pytest.mark.parametrize("name", PUSHING_DOWN)
@pytest.mark.parametrize("strategy", ["join", "checksum"])
def test_no_row_of_equal_tables_leaves_its_database(name, strategy, database, reconcile_in):
    rows = [{"id": n, "v": f"row {n}"} for n in range(50)]
    places = [load(database(name), {"id": "int", "v": "text"}, rows) for _ in range(2)]
    result = reconcile_in(*places, strategy=strategy)
    assert (result.verdict, result.strategy, result.transfer.data_rows) == ("reconciled", strategy, 0)
    assert not {COPY_ROWS, FETCH_SUSPECTS} & {each.purpose for each in result.transfer.statements}
    assert reconcile_in(*places, strategy="copy").transfer.data_rows == 100


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([], [(1, "a")]),
        ([(3, "c")], [(1, "a")]),
        ([(1, "a")], []),
        ([(1, "a")], [(2, "b")]),
        ([(None, None)], []),
        ([], [(None, "a")]),
        ([(None, "a")], [(None, "a")]),
        ([(None, "a")], [(1, "a")]),
    ],
)
def test_a_join_misses_no_repeated_or_empty_key(ours, theirs, database, reconcile_in):
    tables = ([{"id": key, "v": value} for key, value in [(1, "a"), (2, "b"), *own]] for own in (ours, theirs))
    places = [load(database("postgresql"), {"id": "int", "v": "text"}, rows) for rows in tables]
    joined, copied = (reconcile_in(*places, strategy=each) for each in ("join", "copy"))
    assert joined.counts.ambiguous_keys
    assert (joined.strategy, joined.counts, joined.findings) == ("join", copied.counts, copied.findings)


def test_a_pattern_that_a_few_rows_refute_is_not_checked_against_all(database, reconcile_in):
    postgres = database("postgresql")
    places = orders(postgres, 40_000), orders(postgres, 40_000, lost="n % 200 = 1", changed="n % 200 = 7")
    result = reconcile_in(*places, strategy="join")
    purposes = [each.purpose for each in result.transfer.statements if "first_rows" not in each.sql]
    assert (purposes.count("Look for repeated keys"), purposes.count("Match the sides")) == (1, 1)
    assert purposes.count("Check a pattern against all rows") <= 3
    assert "Find each column's range" not in purposes
    assert result.findings == reconcile_in(*places, strategy="copy").findings


def test_under_a_window_the_totals_give_the_rows_of_each_day(database, reconcile_in):
    postgres = database("postgresql")
    places = orders(postgres, 3100), orders(postgres, 3100, lost="n % 31 = 9")
    joined, copied = (reconcile_in(*places, MAY, strategy=each) for each in ("join", "copy"))
    assert [each.rule for each in joined.findings] == ["absent_day"]
    assert joined.findings == copied.findings
    patterns = [each.sql for each in joined.transfer.statements if each.purpose.startswith("Check a pattern")]
    assert not [each for each in patterns if "s4 AS g0 FROM" in each]


@pytest.mark.parametrize(("name", "stops_early"), [("postgresql", True), ("snowflake", False)])
def test_a_side_is_read_only_in_part_where_that_costs_less(name, stops_early, database, reconcile_in):
    tables = ([{"id": n, "v": n % 97 + (off and n % 10 == 0)} for n in range(400)] for off in (False, True))
    result = reconcile_in(*(load(database(name), {"id": "int", "v": "int"}, rows) for rows in tables), strategy="join")
    counts = [each.sql for each in result.transfer.statements if "first_rows" in each.sql]
    assert (result.counts.changed, bool(counts)) == (40, stops_early)
    assert len(counts) == len(set(counts))


def test_checksums_move_a_twentieth_of_the_bytes_at_most(database, reconcile_in):
    postgres = database("postgresql")
    places = orders(postgres, 100_000), orders(postgres, 100_000, lost="n % 2000 = 1", changed="n % 2000 = 7")
    summed, copied = (reconcile_in(*places, strategy=each) for each in ("checksum", "copy"))
    assert (summed.strategy, summed.counts.differences, summed.counts) == ("checksum", 100, copied.counts)
    assert summed.transfer.bytes <= 0.05 * copied.transfer.bytes


@pytest.mark.parametrize("strategy", ["join", "checksum"])
def test_when_most_rows_differ_the_run_falls_back_and_says_so(strategy, database, reconcile_in):
    postgres = database("postgresql")
    result = reconcile_in(orders(postgres, 3000), orders(postgres, 3000, changed="true"), strategy=strategy)
    assert (result.strategy, result.counts.changed) == ("copy", 3000)
    assert "most" in result.transfer.reason


def test_the_strategy_follows_where_the_sides_are(database, reconcile_in, monkeypatch):
    postgres, rows = database("postgresql"), [{"id": 1}]
    here, there = orders(postgres, 30), load(database("duckdb"), {"id": "int"}, rows)
    assert reconcile_in(here, orders(postgres, 30)).strategy == "join"
    assert reconcile_in(here, there).strategy == "copy"
    with pytest.raises(ReconError, match="one connection"):
        reconcile_in(here, there, strategy="join")
    monkeypatch.setattr(Connection, "near", False)
    monkeypatch.setattr(choice, "LARGE", 10)
    assert reconcile_in(here, there).strategy == "checksum"


@pytest.mark.parametrize("strategy", ["copy", "join", "checksum"])
def test_the_second_look_has_the_same_reach_under_every_strategy(strategy, database, reconcile_in):
    columns = {"id": "int", "day": "date"}
    source = [{"id": n, "day": date(2026, 5, 20)} for n in range(3)]
    target = [source[0], {"id": 1, "day": date(2026, 7, 5)}, {"id": 2, "day": date(2026, 7, 6)}]
    places = [load(database("postgresql"), columns, rows) for rows in (source, target)]
    result = reconcile_in(*places, MAY, strategy=strategy)
    assert [(each.key["id"], each.cause) for each in result.rows.stream()] == [("1", "timing"), ("2", "missing")]
    assert any("35d outside the window" in each.text for each in result.caveats)
    assert "/* 2 hashes */" in sent(result)


def test_a_one_sided_window_fetches_the_other_side_by_key(database, reconcile_in, tmp_path):
    (tmp_path / "wanted.csv").write_text("id,day\n3,2026-05-04\n900,2026-05-01\n4,2026-01-01\n")
    terms = {"window": {**MAY["window"], "applies_to": "source"}, "compare": "listed", "columns": {"day": {}}}
    result = reconcile_in(tmp_path / "wanted.csv", orders(database("postgresql"), 500), terms)
    assert (result.transfer.data_rows, result.counts.equal, result.counts.only_in_source) == (1, 1, 1)


def test_a_stewards_sql_runs_on_its_own_side(database, reconcile_in):
    postgres = database("postgresql")
    (_, first), second = orders(postgres, 40), orders(postgres, 40, changed="true", lost="n > 30")
    terms = {"parameters": {"top": "number"}, "columns": {"amount": {"target_sql": "amount - 1"}}}
    query = f"SELECT * FROM {first} WHERE id <= :top"
    result = reconcile_in((postgres, query), second, terms, parameters={"top": 30})
    assert (result.verdict, result.counts.matched, result.transfer.data_rows) == ("reconciled", 30, 0)


def test_the_declared_primary_key_is_the_default(database, reconcile_in):
    sqlite = database("sqlite")
    places = [(sqlite, sqlite.load("t", {"v": "text", "no": "int"}, [("a", 1)], primary_key=["no"])) for _ in range(2)]
    assert reconcile_in(*places, {"key": None}).scope.key == ("no",)
    assert blocking(reconcile_in(places[0], places[0], {"key": None})) == {"same_table"}


@pytest.mark.parametrize(("name", "steady"), [("postgresql", True), ("mysql", False)])
def test_a_result_is_of_one_moment_or_says_that_it_is_not(name, steady, database, reconcile_in, monkeypatch):
    db = database(name)
    places = [load(db, {"id": "int", "v": "int"}, [{"id": 1, "v": 1}, {"id": 2, "v": 2}]) for _ in range(2)]
    if not steady:
        db.execute(f"ALTER TABLE {places[1][1]} ENGINE = MyISAM")
    original = Session.fetch_into

    def land_then_change(session, *arguments):
        landed = original(session, *arguments)
        if arguments[-1] == "Match the sides":
            db.execute(f"UPDATE {places[1][1]} SET v = 9 WHERE id = 1")
        return landed

    monkeypatch.setattr(Session, "fetch_into", land_then_change)
    try:
        assert blocking(reconcile_in(*places, strategy="join")) == (set() if steady else {"moved:target"})
    finally:
        db.execute(f"DROP TABLE {places[1][1]}")  # one MyISAM table makes every query on its server unsteady


@pytest.mark.parametrize("name", PUSHING_DOWN)
def test_the_key_finder_checks_large_tables_in_the_database(name, database, monkeypatch):
    monkeypatch.setattr(remote, "SAMPLE_CELLS", 1)
    db, columns = database(name), {"day": "int", "site": "text", "order_id": "int"}
    rows = [{"day": n % 150, "site": f"s{n // 150}", "order_id": n // 2 or None} for n in range(300)]
    agreement, inputs = between(db.connection, *(load(db, columns, each)[1] for each in (rows, rows[:-10])))
    found = {each.columns: each for each in engine.find_keys(agreement, inputs).candidates}
    assert (found["day", "site"].usable, found["day", "site"].shared) == (True, 290)
    assert vars(found["order_id",].checks.source) == {
        "rows": 300,
        "duplicate_groups": 149,
        "null_rows": 2,
        "repeated_rows": 298,
    }
    assert len(engine.survey(agreement, inputs).sides.target.preview) == 20


@pytest.mark.parametrize(
    "shape",
    [
        month_end,
        awkward_keys,
        rolled_up,
        lambda: every_pair(["decimal(28,9)", "bool", "timestamp", "bytes", "float64"]),
    ],
)
def test_googles_analyzer_accepts_what_is_sent_to_bigquery(shape, database, reconcile_in):
    bigquery, (columns, case) = database("bigquery"), shape()
    places = [load(bigquery, columns, rows) for rows in (case.source, case.target)]
    tables = {f"{bigquery.dataset}.{name}": columns for _, name in places}
    statements = set()
    for strategy in ("copy", "join", "checksum"):
        result = reconcile_in(*places, case.terms, case.sides, strategy=strategy)
        statements |= {each.sql for each in result.transfer.statements if any(n in each.sql for _, n in places)}
    queries = [sql.replace("hashes */", "*/ 1") for sql in statements if sql.startswith("SELECT")]
    assert len(queries) > 8
    for sql in queries:
        check_with_analyzer(sql, tables)


@pytest.mark.parametrize("strategy", ["join", "checksum"])
def test_text_that_a_term_reads_as_a_time_is_not_hashed_as_text(strategy, database, reconcile_in):
    rows = [{"id": "2026-05-01 10:00:00.1"}, {"id": "2026-05-01 10:00:00.2"}]
    places = [load(database("postgresql"), {"id": "text"}, rows) for _ in range(2)]
    result = reconcile_in(*places, {"columns": {"id": {"truncate": "second"}}}, strategy=strategy)
    assert (result.strategy, result.counts.ambiguous_keys) == ("copy", 1)


@pytest.mark.parametrize("strategy", ["copy", "checksum"])
def test_a_zero_date_does_not_slip_past_the_window(strategy, database, reconcile_in):
    rows = [{"id": 1, "day": "2026-05-02"}, {"id": 2, "day": "0000-00-00"}, {"id": 3, "day": "2026-00-00"}]
    places = [load(database("mysql"), {"id": "int", "day": "date"}, each) for each in (rows, rows[:1])]
    result = reconcile_in(*places, MAY, strategy=strategy)
    assert (blocking(result), result.scope.sides.source.left_by_window.rows) == ({"undated:source"}, 2)


def test_zeros_are_not_negative_in_a_database(database, reconcile_in):
    rows = [{"id": n, "amount": (n % 7 - 1) * n} for n in range(1, 200)]
    kept = [row for row in rows if row["amount"] >= 0]
    places = [load(database("postgresql"), {"id": "int", "amount": "decimal(9,2)"}, each) for each in (rows, kept)]
    assert reconcile_in(*places, strategy="checksum").causes["scope"] == len(rows) - len(kept)


@pytest.mark.parametrize("name", ["postgresql", "mysql"])
def test_a_databases_error_quotes_no_sensitive_value(name, database, reconcile_in):
    places = [load(database(name), {"id": "int", "v": "text"}, [{"id": 1, "v": "secret"}]) for _ in range(2)]
    with pytest.raises(ReconError) as refusal:
        reconcile_in(*places, {"columns": {"v": {"sensitive": True, "source_sql": "CAST(v AS int)"}}})
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "spelling", "shared"), [*((name, "{}.0", 290) for name in PUSHING_DOWN), ("duckdb", "{:03}", 190)]
)
def test_the_key_finder_tries_a_key_that_one_large_table_holds_as_text(name, spelling, shared, database, monkeypatch):
    monkeypatch.setattr(remote, "SAMPLE_CELLS", 1)
    db, numbers = database(name), [{"ref": n, "v": 1} for n in range(300)]
    texts = [row | {"ref": spelling.format(row["ref"])} for row in numbers[:-10]]
    tables = load(db, {"ref": "int", "v": "int"}, numbers)[1], load(db, {"ref": "text", "v": "int"}, texts)[1]
    best = engine.find_keys(*between(db.connection, *tables)).candidates[0]
    assert (best.columns, best.checks.target.unique, best.shared) == (("ref",), True, shared)


def between(connection, source, target, **terms):
    sides = [{"connection": connection.name, "query" if " " in each else "table": each} for each in (source, target)]
    agreement = Agreement.from_dict({"name": "Test", "source": sides[0], "target": sides[1], **terms})
    return agreement, engine.Inputs(connections={connection.name: connection})


def test_bigquery_is_not_asked_for_a_table_at_two_moments_in_one_statement(database, reconcile_in):
    bigquery, name = table = load(database("bigquery"), {"id": "int"}, [{"id": 1}])
    query = bigquery, f"SELECT id FROM {bigquery.table_sql(name)}"
    for asked, used in ((None, "checksum"), ("join", "copy")):
        result = reconcile_in(table, query, strategy=asked)
        assert (result.strategy, result.counts.equal) == (used, 1)


def test_a_bigquery_preview_beyond_its_cap_is_not_billed(database):
    bigquery = database("bigquery")
    columns, case = every_pair([kind for kind in EXTREMES if bigquery.supports(kind)])
    _, name = load(bigquery, columns, case.source[::4])
    query, capped = f"SELECT id FROM {bigquery.table_sql(name)}", Connection("bq", f"{bigquery.url}&preview_bytes=0")
    billed, free, none = preview(bigquery.connection, name), preview(capped, name), preview(capped, query=query)
    assert (billed.shortfall, free.preview, none.preview) == (None, billed.preview, ())
    assert "first stored rows" in free.shortfall
    found = engine.survey(*between(capped, name, query, columns={"v0": {"source_sql": "v0 + 1"}}))
    assert (len(found.sides.source.preview), found.sides.source.kept) == (len(billed.preview), None)
    assert [each.text for each in found.caveats if each.code == "preview"] == [free.shortfall, none.shortfall]
    assert engine.find_keys(*between(capped, name, query)).proposed == ("id",)
