"""Cells that could be read in more than one way. The way that makes the sides agree is never simply taken."""

from decimal import Decimal

import openpyxl
import pytest

from recon_core import ReconError
from recon_core.engine import Inputs, survey
from recon_core.engine.api import run_unstored
from tests.support.tables import AGREED, Sql, agreement_for, blocking, codes, run_tables

AMBIGUOUS_DAYS, APRIL = "id,d\n1,04/09/2025\n2,05/09/2025\n", "id,d\n1,2025-04-09\n2,2025-05-09\n"


@pytest.mark.parametrize(
    ("source", "target", "on_source", "total", "verdict", "caveat"),
    [
        ("id;v\n1;1.105\n", "id;v\n1;1.105\n", "", "1.105", "reconciled", True),
        ("id;v\n1;1.105\n", "id;v\n1;1105\n", "", "1105", "incomplete", False),
        ("id\tv\n1\t$25,000\n", Sql("SELECT 1 AS id, 25.00 AS v"), "", "25", "incomplete", False),
        ("id\tv\n1\t$25,000\n", Sql("SELECT 1 AS id, 25000 AS v"), "", "25000", "incomplete", False),
        ('id,v\n1,"$25,000"\n', Sql("SELECT 1 AS id, 25.00 AS v"), "", "25000", "different", True),
        ('id,v\n1,"$25,000"\n', Sql("SELECT 1 AS id, 25000 AS v"), "", "25000", "reconciled", True),
        ("id;v\n1;1.105\n", "id;v\n1;1105\n", "read: {decimal: .}", "1.105", "different", False),
        ("id;v\n1;1.105\n", "id;v\n1;1105\n", "read: {decimal: ','}", "1105", "reconciled", False),
        ("id;v;w\n1;1.105;2,5\n", "id;v;w\n1;1105;2.5\n", "", "1105", "reconciled", False),
    ],
)
def test_a_number_that_reads_two_ways(source, target, on_source, total, verdict, caveat, tmp_path):
    result = run_tables(tmp_path, source, target, "columns: {v: {total: true}}", on_source=on_source)
    assert (result.totals["v"].in_scope.source, result.verdict) == (Decimal(total), verdict)
    assert ("decimal_mark" in codes(result)) == caveat


@pytest.mark.parametrize(
    "terms", [f"tolerance: {{absolute: 0.01, {AGREED}}}", "round: 1", "source_sql: v + 0, target_sql: v + 0"]
)
def test_sides_that_both_read_two_ways_pass_only_an_exact_comparison(terms, tmp_path):
    result = run_tables(tmp_path, "id;v\n1;1.105\n", "id;v\n1;1.110\n", f"columns: {{v: {{{terms}}}}}")
    assert blocking(result) == {"reading:source:decimal", "reading:target:decimal"}


@pytest.mark.parametrize(("ours", "theirs"), [("25.000", "25"), ("25,000", "25000")])
def test_sides_that_both_read_two_ways_must_be_spelled_alike(ours, theirs, tmp_path):
    result = run_tables(tmp_path, f"id;v\n1;{ours}\n2;1.500\n", f"id;v\n1;{theirs}\n2;1.500\n")
    assert blocking(result) == {"reading:source:decimal"}


def test_the_other_side_only_suggests_the_order_of_day_and_month(tmp_path):
    agreement = agreement_for(tmp_path, AMBIGUOUS_DAYS, APRIL)
    result = run_unstored(agreement, Inputs())
    (doubt,) = result.not_checked
    assert (result.verdict, result.counts.equal, doubt.id) == ("incomplete", 2, "reading:source:day_first")
    assert "with the month first, as Target suggests" in doubt.text
    answered = {each.label[:3]: run_unstored(agreement.amended(each.changes), Inputs()) for each in doubt.remedies}
    assert {label: each.verdict for label, each in answered.items()} == {"Day": "different", "Mon": "reconciled"}


def test_a_files_own_evidence_settles_the_order(tmp_path):
    with_hint = run_tables(tmp_path, "id,d,e\n1,03/04/2025,25/12/2025\n", "id,d,e\n1,2025-03-04,2025-12-25\n")
    assert (with_hint.changed_by_column, blocking(with_hint)) == ({"d": 1}, set())
    target = "id,d,v\n1,2025-04-03,1.5\n"
    assert run_tables(tmp_path, "id;d;v\n1;03.04.2025;1,5\n", target).verdict == "reconciled"
    assert run_tables(tmp_path, "id;d;v\n1;03.04.2025;1.5\n", target).verdict == "incomplete"
    assert run_tables(tmp_path, "id;d;v\n1;03/04/2025;1,5\n", target).verdict == "incomplete"


def test_dates_that_nothing_settles_are_compared_as_written_or_refused(tmp_path):
    alike = run_tables(tmp_path, AMBIGUOUS_DAYS, AMBIGUOUS_DAYS)
    assert (alike.verdict, codes(alike)) == ("reconciled", {"day_order"})
    with pytest.raises(ReconError, match=r"`d` of Source.*day_first"):
        run_tables(tmp_path, AMBIGUOUS_DAYS, "id,d\n1,2025-08-20\n")


@pytest.mark.parametrize(
    ("on_source", "terms"),
    [
        ("population: \"d >= DATE '2025-01-01'\"", ""),
        ("", "window: {column: d, start: 2025-01-01, end: 2026-01-01}"),
    ],
)
def test_a_guess_counts_in_a_column_that_only_chooses_the_rows(on_source, terms, tmp_path):
    result = run_tables(
        tmp_path, AMBIGUOUS_DAYS, APRIL, f"{terms}\ncolumns: {{d: {{role: context}}}}", on_source=on_source
    )
    assert blocking(result) == {"reading:source:day_first"}


def test_a_guess_about_a_column_that_is_only_shown_holds_nothing_up(tmp_path):
    assert run_tables(tmp_path, AMBIGUOUS_DAYS, APRIL, "columns: {d: {role: context}}").verdict == "reconciled"


def test_a_recorded_reading_settles_it_only_once_it_is_agreed(tmp_path):
    agreement = agreement_for(tmp_path, AMBIGUOUS_DAYS, APRIL)
    layout = survey(agreement, Inputs()).layout
    assert (layout.readings.source.day_first, layout.guessed) == (False, ("source.day_first",))
    standings = [{}, {"agreed": True, "from_first_run": True}, {"agreed": True}]
    verdicts = [run_unstored(agreement, Inputs(recorded=layout, **each)).verdict for each in standings]
    assert verdicts == ["incomplete", "incomplete", "reconciled"]
    september = agreement_for(tmp_path, AMBIGUOUS_DAYS, "id,d\n1,2025-09-04\n2,2025-09-05\n")
    assert run_unstored(september, Inputs(recorded=layout, agreed=True)).counts.changed == 2


def column(*cells):
    return "id;v\n" + "".join(f"{at};{cell}\n" for at, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (["12E3", "4471", "AB7"], ["1.20E+04", "4471", "AB7"]),
        (["12E3", "4471"], ["12000", "4471"]),
        (["12E3", "4471", "AB7"], ["12,000.00", "4471", "AB7"]),
        (["4000.10", "4100", "MISC"], ["4000.1", "4100", "MISC"]),
    ],
)
def test_codes_are_compared_as_text(source, target, tmp_path):
    result = run_tables(tmp_path, column(*source), column(*target))
    assert (result.changed_by_column, "compared_as_codes" in codes(result)) == ({"v": 1}, True)
    stated = run_tables(tmp_path, column(*source), column(*target), "columns: {v: {type: number}}")
    assert (stated.verdict, "equal_as_numbers" in codes(stated)) == ("reconciled", False)


def test_one_side_that_is_mostly_codes_marks_the_other_too(tmp_path):
    result = run_tables(tmp_path, column("1.10", "A1", "B2", "C3"), column("1.1"), "fail_on: [changed]")
    assert result.verdict == "different"


def test_text_cells_and_json_strings_mark_codes(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "v"], [0, "4000.10"], [1, "4100"]):
        book.active.append(row)
    book.save(tmp_path / "codes.xlsx")
    (tmp_path / "codes.jsonl").write_text('{"id": 0, "v": "4000.10"}\n{"id": 1, "v": "4100"}\n')
    for name in ("codes.xlsx", "codes.jsonl"):
        assert run_tables(tmp_path, tmp_path / name, column("4000.1", "4100")).changed_by_column == {"v": 1}
        same = run_tables(tmp_path, tmp_path / name, column("4000.10", "4100"))
        assert (same.verdict, list(same.totals)) == ("reconciled", ["v"])


@pytest.mark.parametrize(
    ("source", "target", "cells"),
    [
        (["4000.10", "4100", "7.5"], ["4000.1", "4100.0", "7.50"], "3 cells are"),
        (["1,234.50", "VOID", "2"], ["1234.5", "VOID", "2"], "1 cell is"),
        (["1.50", "n/a", "2.5"], ["1.5", "n/a", "3"], "1 cell is"),
        (["1.50", "1.5"], ["1.50", "1.5"], None),
        (["1.234,50", "7,25-"], ["1234.50", "-7.25"], None),
        (["$1,234.50", "$7.00"], ["1234.5", "7"], None),
        (["1.5", "7"], ["€1.50", "7.00"], None),
    ],
)
@pytest.mark.parametrize("terms", ["", "key: []"])
def test_other_text_is_compared_as_numbers_and_says_where_that_mattered(source, target, cells, terms, tmp_path):
    result = run_tables(tmp_path, column(*source), column(*target), terms)
    said = [each.text for each in result.caveats if each.code == "equal_as_numbers"]
    assert [text.split(" equal only")[0] for text in said] == ([f"In `v`, {cells}"] if cells else [])


def test_repeated_keys_are_not_counted_as_equal_only_as_numbers(tmp_path):
    result = run_tables(tmp_path, "id,v\n1,1.5\n1,1.50\n2,3\n", "id,v\n1,1.5\n2,3\n")
    assert "equal_as_numbers" not in codes(result)
