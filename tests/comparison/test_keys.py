"""The key finder, and the pairing of columns whose names differ."""

from recon_core import engine
from recon_core.engine.api import run_unstored
from recon_core.survey import keys
from tests.support.tables import Sql, agreement_for


def keys_of(folder, source, target, terms="key:", patterns=None):
    return engine.find_keys(agreement_for(folder, source, target, terms), engine.Inputs(), patterns)


def test_each_candidate_is_checked_on_both_sides(tmp_path):
    source = "order_id,v\n" + "".join(f"{n},x\n" for n in range(20))
    report = keys_of(tmp_path, source, source.replace("19,x", "3,y") + ",z\n")
    (found,) = report.candidates
    assert (found.columns, found.origin, found.shared) == (("order_id",), "named like a key", 19)
    assert (found.checks.source.status, found.checks.target.status) == ("unique", "repeats and has empty values")
    assert (found.checks.target.rows, found.checks.target.duplicate_groups, found.checks.target.null_rows) == (21, 1, 1)
    assert report.proposed == ("order_id",)


def test_the_narrowest_combination_is_found_in_the_data(tmp_path):
    table = Sql(
        "SELECT i % 5 AS a, i % 2 AS noise, i // 5 % 4 AS b, i // 20 % 3 AS c, i // 60 AS d FROM range(180) t(i)"
    )
    assert keys_of(tmp_path, table, table).proposed == ("a", "b", "c", "d")


def test_what_a_sample_shows_is_confirmed_on_the_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(keys, "SAMPLE_CELLS", 1)
    table = Sql("SELECT i % 600 AS day, 'c' || i // 600 AS country FROM range(1800) t(i)")
    report = keys_of(tmp_path, table, table)
    assert report.proposed == ("day", "country")
    assert [each.checks.source.duplicate_groups for each in report.candidates] == [0, 600]


def test_doubtful_keys_are_ranked_down_with_the_reason(tmp_path):
    table = "SELECT i AS load_id, i * 1.5 AS amount, i + {} AS id, 'r' || i AS ref FROM range(30) t(i)"
    report = keys_of(tmp_path, Sql(table.format(0)), Sql(table.format(100)))
    doubts = {each.columns[0]: each.doubt for each in report.candidates}
    assert report.proposed == report.candidates[0].columns == ("ref",)
    assert "load metadata" in doubts["load_id"]
    assert "measure" in doubts["amount"]
    assert "none of its values" in doubts["id"]


def test_the_key_in_use_and_stated_patterns_are_tried(tmp_path):
    table = "a,belegnr,c\n1,1,1\n1,1,1\n"
    report = keys_of(tmp_path, table, table, "key: [a]", ["*nr"])
    assert {each.columns: each.origin for each in report.candidates} == {
        ("a",): "the key in use",
        ("belegnr",): "named like a key",
    }
    assert [offer.changes["key"] for offer in report.offers] == [[]]


def test_lines_against_orders_are_paired_and_rolled_up(tmp_path):
    lines = Sql("""SELECT 5000 + i // 3 AS "Order No", i % 3 AS line, (i * 1.25)::DECIMAL(9,2) AS "Net",
        i // 3 % 4 AS zone, 'c' || i // 9 AS "Client" FROM range(90) t(i)""")
    orders = Sql(f"""SELECT "Order No" AS order_no, sum("Net") AS total_eur, min(zone) AS zone, min("Client") AS buyer
        FROM ({lines}) GROUP BY 1""")
    agreement = agreement_for(tmp_path, lines, orders, "key:")
    pairs = {each.source: each.target for each in engine.survey(agreement, engine.Inputs()).proposed}
    assert pairs == {"Order No": "order_no", "Net": "total_eur", "Client": "buyer"}
    agreement = agreement.amended({"columns": {name: {"target": target} for name, target in pairs.items()}})
    report = engine.find_keys(agreement, engine.Inputs())
    assert report.proposed is None
    assert run_unstored(agreement.amended(report.offers[0].changes), engine.Inputs()).verdict == "reconciled"


def test_a_survey_shows_how_each_side_was_read(tmp_path):
    source = "id;day;v;kind;name\n1;03/04/2025;1,5;web;secret\n2;05/04/2025;2,25;test;secret\n"
    terms = "key:\ncolumns: {name: {sensitive: true}}"
    agreement = agreement_for(tmp_path, source, "id\n1\n", terms, on_source="population: kind = 'web'")
    side = engine.survey(agreement, engine.Inputs()).sides.source
    assert (side.rows, side.kept, side.choices["kind"]) == (2, 1, ("test", "web"))
    assert side.preview[0] == ("1", "03/04/2025", "1.5", "web", "•••")
    assert [(each.column, each.setting) for each in side.questions] == [("day", "day_first")]
