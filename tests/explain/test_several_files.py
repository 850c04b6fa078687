from pathlib import Path

import pytest

from recon_core import compare
from tests.support.tables import run_tables

HEADER = "id,day,amount\n"
FILES = Path("sales_*.csv")
ROLLED = "roll_up: {amount: sum}"


def month(number):
    return "".join(f"{number * 100 + at},2026-0{number}-{at % 20 + 1:02},{number * 7 + at}.35\n" for at in range(60))


WHOLE = HEADER + month(1) + month(2) + month(3)


@pytest.fixture
def folder(tmp_path):
    for number in (1, 2, 3):
        (tmp_path / f"sales_{number}.csv").write_text(HEADER + month(number))
    return tmp_path


@pytest.mark.parametrize("side", ["source", "target"])
@pytest.mark.parametrize(("terms", "own"), [("", ""), ("", ROLLED), ("key: []", "")])
def test_a_file_under_two_names_is_told_by_both(folder, side, terms, own):
    (folder / "sales_2b.csv").write_text(HEADER + month(2), newline="\r\n")
    sides = (FILES, WHOLE) if side == "source" else (WHOLE, FILES)
    (finding,) = run_tables(folder, *sides, terms, **{f"on_{side}": own}).findings
    assert (finding.rule, finding.differences, finding.remedy) == (f"copied_in_{side}", 60, None)
    assert "the rows of “sales_2.csv” and “sales_2b.csv” repeat each other" in finding.text


def test_another_fault_in_a_repeated_file_is_not_put_down_to_it(folder):
    (folder / "sales_2b.csv").write_text(HEADER + month(2), newline="\r\n")
    findings = run_tables(
        folder, FILES, WHOLE.replace("200,2026-02-01,14.35", "200,2026-02-01,1"), on_source=ROLLED
    ).findings
    assert {each.rule: each.differences for each in findings} == {"copied_in_source": 59, "unexplained_change": 1}


def test_a_sum_over_several_files_is_not_said_to_have_no_file(folder):
    (folder / "sales_2b.csv").write_text(HEADER + month(2).partition("\n")[2])
    (finding,) = run_tables(folder, FILES, WHOLE, on_source=ROLLED).findings
    assert "_file" not in finding.text


def test_a_file_that_was_left_out_is_a_month_and_not_its_days(folder):
    (folder / "sales_2.csv").unlink()
    (finding,) = run_tables(folder, WHOLE, FILES).findings
    assert "Target lacks the whole month 2026-02, though earlier and later months arrived" in finding.text


@pytest.mark.parametrize("pattern", ["*", "*.csv"])
def test_a_side_that_is_a_bare_pattern_is_named_by_its_folder(tmp_path, pattern):
    (tmp_path / "sales").mkdir()
    (tmp_path / "sales" / "january.csv").write_text(HEADER + month(1))
    (tmp_path / "ledger.csv").write_text(f"{HEADER}{month(1)}9,2026-01-05,1.00\n")
    (finding,) = compare(tmp_path / "sales" / pattern, tmp_path / "ledger.csv", key="id").findings
    assert finding.title == "Missing from sales"
