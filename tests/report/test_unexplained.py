"""What has only a default cause is counted apart, in the result and wherever it is shown."""

import json
from decimal import Decimal

import pytest

from recon_core.report import wording
from recon_core.report.export import write_differences
from recon_core.report.summary import summary_text
from recon_core.report.tables import bridges, causes_table
from recon_core.result import Cause, CauseChanges, Result
from tests.support.tables import run_tables

# Row 1 is missing. Rows 2 and 3 change for no known reason, row 3 also loses its note, and row 4 loses its amount.
SOURCE = "id,amount,note\n1,10.00,a\n2,20.00,b\n3,30.00,c\n4,40.00,d\n5,50.00,e\n"
TARGET = "id,amount,note\n2,21.37,b\n3,25.11,\n4,,d\n5,50.00,e\n"


@pytest.fixture
def result(tmp_path):
    return run_tables(tmp_path, SOURCE, TARGET)


def steps(result):
    (bridge,) = bridges(result)
    assert bridge.totals.source + sum(each.net for each in bridge.steps) == bridge.totals.target
    return {each.mark.name: (str(each.net), str(each.gross)) for each in bridge.steps}


def counts(result):
    return {mark.name: count for mark, _, count in causes_table(result).rows}


def test_the_result_keeps_the_default_cause_and_says_how_much_is_unexplained(result):
    data = result.to_dict()
    assert (data["causes"]["transformation"], data["causes"]["missing"]) == (3, 1)
    assert data["unexplained"] == {
        "differences": 3,
        "amounts": [{"column": "amount", "group": None, "net": "-13.52", "gross": "16.26"}],
        "causes": {"transformation": 2, "missing": 1},
    }
    assert Result.from_dict(json.loads(json.dumps(data))).unexplained == result.unexplained


def test_reports_show_it_apart(result):
    assert counts(result) == {"Transformation": "1", "Changed, unexplained": "2", "Missing, unexplained": "1"}
    assert steps(result) == {
        "Transformation": ("-40.00", "40.00"),
        "Changed, unexplained": ("-3.52", "6.26"),
        "Missing, unexplained": ("-10.00", "10.00"),
    }
    assert "1 of the differences has a cause, and 3 are unexplained." in summary_text(result)
    assert {each.key["id"]: each.unexplained_cells for each in result.rows.stream() if each.unexplained} == {
        "1": set(),
        "2": {"amount"},
        "3": {"amount"},
    }


def test_a_steward_explains_a_row_or_confirms_a_default(result):
    (missing,) = (each.id for each in result.findings if each.rule == "unexplained_key")
    (row,) = (each.id for each in result.rows.stream() if each.key["id"] == "2")
    changed = result.with_causes(CauseChanges({missing: Cause.MISSING}, {row: Cause.TIMING}))
    assert counts(changed) == {"Timing": "1", "Transformation": "1", "Missing": "1", "Changed, unexplained": "1"}
    assert steps(changed) == {
        "Timing": ("1.37", "1.37"),
        "Transformation": ("-40.00", "40.00"),
        "Missing": ("-10.00", "10.00"),
        "Changed, unexplained": ("-4.89", "4.89"),
    }
    assert [each.net for each in changed.unexplained.amounts] == [Decimal("-4.89")]
    assert wording.unexplained(changed) == "3 of the differences have a cause, and 1 is unexplained."


def test_each_line_names_the_finding_of_each_cell(result, tmp_path):
    write_differences(result, tmp_path / "out.jsonl")
    lines = {each["key"]["id"]: each for each in map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())}
    ids = {(each.rule, each.column): each.id for each in result.findings}
    assert lines["3"]["cell_findings"] == {
        "amount": ids["unexplained_change", "amount"],
        "note": ids["turned_null", "note"],
    }
    assert lines["1"]["cell_findings"] == {}
