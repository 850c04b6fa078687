"""Each term of the agreement, through a whole run."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from recon_core import ReconError, Result
from recon_core.result import Cause, CauseChanges, Filter
from tests.support.tables import AGREED, Sql, blocking, changed_keys, codes, run_tables

MAY = "window: {column: at, start: 2026-05-01, end: 2026-06-01%s}"


def causes(result):
    return {"|".join(map(str, each.key.values())): each.cause for each in result.rows.stream()}


def test_totals_stand_at_three_levels_and_by_day(tmp_path):
    source = "id,at,v\n1,2026-05-01,1.00\n2,2026-05-01,20.00\n2,2026-05-02,300.00\n3,2026-05-02,4000.00\n"
    target = "id,at,v\n1,2026-05-01,1.50\n2,2026-05-01,20.00\n4,2026-06-01,9.00\n"
    result = run_tables(tmp_path, source, target, MAY % "")
    assert result.to_dict()["totals"]["v"] == {
        "in_scope": {"source": "4321.00", "target": "21.50"},
        "unambiguous": {"source": "4001.00", "target": "1.50"},
        "matched": {"source": "1.00", "target": "1.50"},
    }
    assert result.bridge["v"] == {
        **dict.fromkeys(["scope", "timing", "tolerance"], 0),
        **{"definition": -300, "missing": -4000, "transformation": Decimal("0.5")},
    }
    assert [(each.value, each.rows.source, each.rows.target) for each in result.partitions] == [
        ("2026-05-01", 2, 2),
        ("2026-05-02", 2, 0),
    ]
    left = result.scope.sides.target.left_by_window
    assert (left.rows, left.totals) == (1, {"v": 9})
    assert Result.from_dict(json.loads(json.dumps(result.to_dict()))) == result


def test_errors_that_cancel_show_in_the_gross(tmp_path):
    result = run_tables(tmp_path, "id,v\n1,5.00\n2,5.00\n", "id,v\n1,7.00\n2,3.00\n")
    assert (result.bridge["v"]["transformation"], result.bridge_of(None, gross=True)["v"]["transformation"]) == (0, 4)


def test_a_second_look_tells_scope_from_timing_from_missing(tmp_path):
    source = "id,at,kind\n" + "".join(f"{n},2026-05-31,web\n" for n in range(1, 5))
    target = "id,at,kind\n1,2026-05-31,test\n2,2026-06-01,web\n4,2026-05-31,web\n"
    result = run_tables(tmp_path, source, target, MAY % "", on_target="population: kind <> 'test'")
    assert causes(result) == {"1": "scope", "2": "timing", "3": "missing"}


def test_the_window_follows_the_agreed_zone_and_a_repeated_hour_is_its_later_one(tmp_path):
    source = "id,at\n1,2025-10-26 02:30:00\n2,2025-10-25 23:59:59\n"
    target = "id,at\n1,2025-10-26T01:30:00Z\n3,2025-10-26T23:00:00Z\n"
    terms = "timezone: Europe/Berlin\nwindow: {column: at, period: previous_day}"
    result = run_tables(tmp_path, source, target, terms, as_of=date(2025, 10, 27))
    assert (result.verdict, result.counts.matched) == ("reconciled", 1)


@pytest.mark.parametrize(
    ("cell", "rule", "verdict"),
    [("", "", "incomplete"), ("", ", undated: exclude", "reconciled"), ("4. Mai", ", undated: exclude", "incomplete")],
)
def test_rows_with_no_date(cell, rule, verdict, tmp_path):
    source = f"id,at\n1,2026-05-02\n2,\n3,{cell}\n"
    result = run_tables(tmp_path, source, "id,at\n1,2026-05-02\n", MAY % rule)
    assert result.verdict == verdict
    assert "2 rows of Source" in next(each.text for each in result.not_checked if each.id == "undated:source")


def test_a_one_sided_window_searches_the_other_side_by_key(tmp_path):
    source, target = "id,at,v\n1,2026-05-02,a\n2,2026-05-03,b\n3,2026-04-01,c\n", "id,v\n1,a\n3,x\n4,y\n"
    result = run_tables(tmp_path, source, target, MAY % ", applies_to: source" + "\ncolumns: {at: {role: context}}")
    assert (result.counts.target_rows, causes(result)) == (1, {"2": "missing"})


def test_the_windows_two_columns_are_a_pair(tmp_path):
    result = run_tables(tmp_path, "id,at\n1,2026-05-02\n", "id,on\n1,2026-05-03\n", MAY % ", target_column: 'on'")
    assert result.changed_by_column == {"at": 1}


def test_young_differences_are_pending(tmp_path):
    source = "id,seen,v\n1,2026-05-01 11:00:00,a\n2,2026-05-01 11:30:00,b\n3,2026-05-01 08:00:00,c\n"
    target = "id,seen,v\n2,2026-05-01 08:00:00,x\n3,2026-05-01 08:00:00,c\n"
    terms = "updated_at: seen\nsettle: 2h"
    result = run_tables(tmp_path, source, target, terms, as_of=datetime(2026, 5, 1, 12, tzinfo=UTC))
    assert (result.verdict, result.counts.pending, causes(result)) == ("reconciled", 2, {"1": "timing", "2": "timing"})
    later = run_tables(tmp_path, source, target, terms, as_of=datetime(2026, 5, 1, 13, tzinfo=UTC))
    assert (later.verdict, later.counts.pending) == ("different", 1)


@pytest.mark.parametrize(("settle", "verdict"), [("2d", "incomplete"), ("8h", "reconciled")])
def test_a_window_that_is_wholly_pending_is_not_reconciled(settle, verdict, tmp_path):
    target = "id,at\n1,2026-05-01 09:00:00\n"
    terms = f"window: {{column: at, period: previous_day}}\nsettle: {settle}"
    as_of = datetime(2026, 5, 2, 6, tzinfo=UTC)
    result = run_tables(tmp_path, f"{target}2,2026-05-01 23:00:00\n", target, terms, as_of=as_of)
    assert (result.verdict, result.counts.pending) == (verdict, 1)


def test_a_roll_up_sums_then_rounds_and_sets_aside_what_varies(tmp_path):
    source = "id,v,lines,s\n1,0.004,x,a\n1,0.001,x,a\n2,1,x,a\n2,1,x,b\n3,1,x,a\n3,#REF!,x,a\n"
    target = "id,v,lines,s\n1,0.01,2,a\n2,2,2,a\n3,1,2,a\n"
    result = run_tables(
        tmp_path, source, target, "columns: {v: {round: 2}}", on_source="roll_up: {v: sum, lines: count}"
    )
    assert (result.counts.equal, sorted(causes(result))) == (1, ["2", "3"])


def test_expressions_parameters_and_maps(tmp_path):
    source, target = "id,net,s\n1,10.00,P\n2,n/a,p\n3,2.01,X\n", "no,gross,s\n1,5.95,paid\n2,,Paid\n3,1.20,\n"
    terms = """parameters: {tax: number}
columns:
  id: {target: no}
  net: {source_sql: net * :tax / 2, target: gross, round: 2}
  s: {map: {P: paid, X: null}, ignore_case: true}"""
    result = run_tables(tmp_path, source, target, terms, parameters={"tax": "1.19"})
    assert changed_keys(result) == ["2"]
    assert result.rows.page()[0].source["net"] == "n/a"


def test_a_stray_cell_does_not_take_its_row_out_of_the_population(tmp_path):
    result = run_tables(tmp_path, "id,v\n1,5\n2,#N/A\n3,-1\n", "id,v\n1,5\n", on_source="population: v > 0")
    assert list(causes(result)) == ["2"]


def test_a_tolerances_total_is_a_cap_on_the_gross(tmp_path):
    source, target = "id,v\n1,1.00\n2,1.00\n", "id,v\n1,1.01\n2,0.99\n"
    terms = f"columns: {{v: {{tolerance: {{absolute: 0.01, total: %s, {AGREED}}}}}}}"
    assert [run_tables(tmp_path, source, target, terms % cap).verdict for cap in ("0.02", "0.019")] == [
        "reconciled",
        "different",
    ]


def test_fail_on_never_excuses_an_ambiguous_key(tmp_path):
    terms = "fail_on: [changed]"
    assert run_tables(tmp_path, "id,v\n1,a\n2,b\n", "id,v\n1,a\n", terms).verdict == "reconciled"
    assert run_tables(tmp_path, "id,v\n1,a\n2,b\n2,b\n", "id,v\n1,a\n", terms).verdict == "different"


def test_each_group_has_its_own_bridge_even_when_a_row_changes_group(tmp_path):
    source, target = "id,cur,v\n1,EUR,1.00\n2,JPY,500\n3,EUR,7.00\n", "id,cur,v\n1,EUR,2.00\n3,JPY,7.00\n"
    result = run_tables(tmp_path, source, target, "total_by: [cur]")
    moved = result.with_causes(CauseChanges(differences={each.id: Cause.SCOPE for each in result.rows.stream()}))
    for group, change in (("EUR", -6), ("JPY", -493)):
        assert sum(result.bridge_of(group)["v"].values()) == moved.bridge_of(group)["v"]["scope"] == change
        assert sum(map(abs, moved.bridge_of(group)["v"].values())) == -change
    assert moved.causes[Cause.SCOPE] == moved.rows.count(Filter(causes=[Cause.SCOPE])) == 3


def test_a_sensitive_value_is_compared_but_never_shown(tmp_path):
    source, target = (
        "id,name,pay\nsecret1,secret2,3141.50\nsecret3,x,1\nsecret3,x,1\n",
        "id,name,pay\nsecret1,secret4,2718.50\n",
    )
    terms = "columns: {id: {sensitive: true}, name: {sensitive: true}, pay: {sensitive: true}}"
    result = run_tables(tmp_path, source, target, terms)
    assert result.changed_by_column == {"name": 1, "pay": 1}
    shown = json.dumps(result.to_dict()) + result.differences().to_csv()
    assert not any(word in shown for word in ("secret", "3141.5", "2718.5"))


@pytest.mark.parametrize(
    ("source", "target", "terms", "reason"),
    [
        ("id,a,b\n1,x,y\n", "id,a\n1,x\n", "", "unpaired:b"),
        ("id,a\n1,x\n", "id,a\n1,x\n", "columns: {weight: }", "vanished:weight"),
        ("id,at\n1,2026-01-01\n", "id,at\n1,2026-01-01\n", MAY % "", "nothing_matched"),
        ("id,v\n1,1.5\n2,2.5\n", "id,v\n1,2.5\n2,1.5\n", "compare: totals", "totals_only"),
        ("id,v\n1,1.5\nTotal,9.5\n", "id,v\n1,1.5\n", "", "control_total:source"),
    ],
)
def test_what_was_not_checked_is_not_a_pass(source, target, terms, reason, tmp_path):
    result = run_tables(tmp_path, source, target, terms)
    assert (result.verdict, blocking(result)) == ("incomplete", {reason})


def test_two_empty_sides_pass_only_where_the_terms_allow_it(tmp_path):
    (doubt,) = run_tables(tmp_path, "id,v\n", "id,v\n").not_checked
    assert (doubt.blocking, doubt.remedies[0].changes) == (True, {"allow_empty": True})
    assert run_tables(tmp_path, "id,v\n", "id,v\n", "allow_empty: true").verdict == "reconciled"
    one_sided = "allow_empty: true\nfail_on: [only_in_source]"
    assert run_tables(tmp_path, "id,v\n", "id,v\n1,a\n", one_sided).verdict == "incomplete"


def test_unequal_totals_are_a_difference_when_only_totals_are_compared(tmp_path):
    result = run_tables(tmp_path, "id,v\n1,1.5\n", "id,v\n1,2.5\n", "compare: totals")
    assert (result.verdict, result.bridge, len(result.differences())) == ("different", {}, 0)


def test_a_table_against_itself_is_not_a_pass(tmp_path):
    (path := tmp_path / "one.csv").write_text("id,v\n1,a\n")
    assert blocking(run_tables(tmp_path, path, path)) == {"same_table"}


def test_a_run_is_held_to_the_recorded_columns(tmp_path):
    recorded = run_tables(tmp_path, "id,a,b\n1,5,y\n", "id,a,b\n1,5,y\n").scope.layout
    result = run_tables(tmp_path, "id,a\n1,x\n", "id,a\n1,x\n", recorded=recorded)
    assert blocking(result) == {"vanished:b"}
    assert "schema_changed" in codes(result)


def test_listed_columns_alone_are_compared(tmp_path):
    result = run_tables(tmp_path, "id,a,b,c\n1,x,y,z\n", "id,a,b\n1,x,n\n", "compare: listed\ncolumns: {a: }")
    assert result.verdict == "reconciled"
    assert [each.text for each in result.not_checked] == ["Shown but not compared: `b`, `c`."]


def test_two_thousand_columns(tmp_path):
    table = "SELECT i AS id, " + ", ".join(f"i + {n} AS v{n}" for n in range(1999)) + ", {} AS last FROM range(3) t(i)"
    result = run_tables(tmp_path, Sql(table.format("i")), Sql(table.format("i % 2")))
    assert result.changed_by_column == {"last": 1}


@pytest.mark.parametrize(
    ("terms", "on_source", "words"),
    [
        ("key: [idd]", "", "`idd`.*Did you mean `id`"),
        ("columns: {amuont: {sensitive: true}}", "", "Did you mean `amount`"),
        ("columns: {name: {round: 2}}", "", "`name` holds text.*`round`"),
        ("columns: {amount: {source_sql: amount / 3}}", "", "divides.*`round`"),
        ("columns: {amount: {source_sql: amount * :rate}}", "", "`:rate`.*not a parameter"),
        ("columns: {name: {source_sql: 'CAST(name AS INT)'}}", "", "cannot be worked out"),
        ("parameters: {rate: number}", "", "needs a number for the parameter `rate`"),
        ("window: {column: name, period: today}", "", "needs dates"),
        ("key: []\nfail_on: [changed]", "", "needs a key"),
        ("", "population: amount", "true or false"),
        ("", "population: amout > 1", "population of Source.*Did you mean `amount`"),
        ("", "population: \"getenv('HOME') = name\"", "`getenv`.*harmless"),
        ("", "population: 'id IN (SELECT 1)'", "subquery"),
        ("", "population: 'true; DROP TABLE x'", "exactly one"),
    ],
)
def test_terms_that_do_not_fit_are_refused_plainly(terms, on_source, words, tmp_path):
    table = "id,name,amount\n1,x,1.50\n"
    with pytest.raises(ReconError, match=words):
        run_tables(tmp_path, table, table, terms, on_source=on_source)


@pytest.mark.parametrize(
    ("source", "sql", "target"),
    [
        ("id,v\n1,42\n", "lpad(v, 4, '0')", "id,v\n1,0042\n"),
        ("id,v\n1,1.10\n2,1.1\n", "\"'A' || v\"", "id,v\n1,A1.10\n2,A1.1\n"),
        ("id,v\n1,1.25\n2,1.25\n", "CASE WHEN id = 1 THEN v * 1.001 ELSE v END", "id,v\n1,1.25125\n2,1.25\n"),
        ("id,v\n1,1.25\n2,1.25\n", "if(id = 1, round(v, 0), coalesce(v * 0.5, v))", "id,v\n1,1\n2,0.625\n"),
        ("id,v\n1,1.25\n", "greatest(v + v * 0.001, v)", "id,v\n1,1.25125\n"),
        ("id,v\n1,1.25\n", "if(v * 1.001 > v AND v * 1.001 <> v, 1, 0)", "id,v\n1,1\n"),
        ("id,v\n1,9000\n", "v * v * 100", "id,v\n1,8100000000\n"),
        ("id,v\n1,1.005\n", "round(v * 100 / 100, 2)", "id,v\n1,1.01\n"),
        ("id,v\n1,31\n", "date '2026-01-01' + v", "id,v\n1,2026-02-01\n"),
    ],
)
def test_sql_takes_a_files_cells_as_text_or_as_exact_values(source, sql, target, tmp_path):
    result = run_tables(tmp_path, source, target, f"columns:\n  v:\n    source_sql: {sql}")
    assert result.verdict == "reconciled"


def test_sql_cannot_turn_a_stray_cell_into_nothing(tmp_path):
    source, target = "id,v\n1,5\n2,#REF!\n3,7\n", "id,v\n1,5\n2,0\n3,7\n"
    assert changed_keys(run_tables(tmp_path, source, target, "columns: {v: {source_sql: 'coalesce(v, 0)'}}")) == ["2"]
    kept = run_tables(tmp_path, source, "id,v\n1,5\n", on_source="population: 'coalesce(v, 0) <> 0 AND id < 3'")
    assert list(causes(kept)) == ["2"]


def test_sql_cannot_drop_mixed_currency_signs(tmp_path):
    result = run_tables(tmp_path, "id,v\n1,$5\n2,€6\n", "id,v\n1,-5\n2,-6\n", "columns: {v: {source_sql: -v}}")
    assert blocking(result) == {"currency:v"}


def test_what_is_computed_from_a_sensitive_column_is_masked(tmp_path):
    terms = "columns: {s: {sensitive: true}, u: {source_sql: upper(s)}}"
    result = run_tables(tmp_path, "id,s\n1,secret\n", "id,s,u\n1,secret,SECRETS\n", terms)
    assert result.changed_by_column == {"u": 1}
    assert "SECRET" not in result.differences().to_csv()
