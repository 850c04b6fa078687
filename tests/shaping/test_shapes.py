"""Unpivoting, several files as one side, and keys that are absent or zero."""

import pytest

from recon_core import ReconError
from tests.sources.test_files import workbook
from tests.support.tables import blocking, codes, run_tables

LONG = "id,month,amount\nA,2026-01-01,10.00\nA,2026-02-01,11.50\nB,2026-02-01,-2.00\n"
KEY = "key: [id, month]"


def unpivoted(folder, wide, more="", long=LONG):
    return run_tables(
        folder, long, wide, KEY, on_target=f"unpivot: {{keep: [id], names_to: month, values_to: amount, {more}}}"
    )


@pytest.mark.parametrize("months", ["Jan 2026,Feb 2026", "Jan-26,Feb-26", "2026-01,2026-02", "2026-01-01,2026-02-01"])
def test_headers_become_values_and_empty_cells_no_rows(months, tmp_path):
    result = unpivoted(tmp_path, f"id,{months}\nA,10.00,11.50\nB,,(2.00)\n")
    assert (result.verdict, result.counts.equal) == ("reconciled", 3)


def test_a_total_column_is_a_control_total(tmp_path):
    wide = "id,Jan 2026,Feb 2026,Total\nA,10.00,11.50,21.50\nB,,-2.00,-2.00\n"
    result = unpivoted(tmp_path, wide)
    assert result.verdict == "reconciled" and "control_total" in codes(result)
    assert blocking(unpivoted(tmp_path, wide.replace("21.50", "30.00"))) == {"total_column:target:Total"}


def test_a_new_month_is_not_left_unread_by_a_list_of_columns(tmp_path):
    wide, listed = "id,Jan 2026,Feb 2026,{}\nA,10.00,11.50,1\nB,,-2.00,2\n", "columns: [Jan 2026, Feb 2026]"
    assert unpivoted(tmp_path, wide.format("Rank"), listed).verdict == "reconciled"
    assert blocking(unpivoted(tmp_path, wide.format("Mar 2026"), listed)) == {"unpivot:target"}


def test_a_word_among_the_amounts_is_compared(tmp_path):
    result = unpivoted(tmp_path, "id,Jan 2026,Feb 2026\nA,10.00,11.50\nB,n/a,-2.00\n")
    assert (result.verdict, result.counts.only_in_target) == ("different", 1)


def stacked(folder, target, **files):
    (folder / "in").mkdir()
    for name, content in files.items():
        (folder / "in" / name.replace("_", ".")).write_bytes(content.encode() if isinstance(content, str) else content)
    (folder / "in" / "_SUCCESS").touch()
    return run_tables(folder, folder / "in" / "*", target)


def test_each_file_is_read_in_its_own_way_and_named_in_the_result(tmp_path):
    result = stacked(
        tmp_path,
        "id,day,amount\n1,2026-09-14,1234.5\n2,2026-09-15,2\n3,2026-09-16,3.25\n4,2026-09-04,9\n",
        a_csv='id,day,amount\n1,09/14/2026,"1,234.50"\n2,09/15/2026,2.00\nTotal,,"1,236.50"\n',
        b_csv="AMOUNT;id;day\n3,25;3;16/09/2026\n8,00;4;04/09/2026\n".encode("utf-16"),
        _hidden="no table",
    )
    (changed,) = result.rows.stream()
    assert (result.counts.equal, changed.key, changed.columns) == (3, {"id": "4"}, ["amount"])
    assert [(each.name, each.rows) for each in result.scope.sides.source.files] == [("a.csv", 2), ("b.csv", 2)]
    assert result.scope.layout.named("context") == ["_file"]


def test_a_workbook_and_a_text_file_make_one_side(tmp_path):
    book = workbook(S=[["id", "amount"], [1, 1.5]])
    assert (
        stacked(tmp_path, "id,amount\n1,1.50\n2,2\n", a_xlsx=book, b_csv="id,amount\n2,2.00\n").verdict == "reconciled"
    )


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("id,amount\n1,1.00\n", "b.csv is the very same file as a.csv"),
        ("id,total\n2,2.00\n", "b.csv has other columns than a.csv: it lacks `amount` and also has `total`"),
    ],
)
def test_files_that_do_not_belong_together_are_refused(second, message, tmp_path):
    with pytest.raises(ReconError, match=message):
        stacked(tmp_path, "id,amount\n1,1.00\n", a_csv="id,amount\n1,1.00\n", b_csv=second)


def test_a_file_that_does_not_show_its_order_of_days_is_not_read_by_the_others(tmp_path):
    files = {"a_csv": "id,day\n1,14/09/2026\n", "b_csv": "id,day\n2,09/15/2026\n", "c_csv": "id,day\n3,04/09/2026\n"}
    with pytest.raises(ReconError, match=r"nothing in c\.csv shows which"):
        stacked(tmp_path, "id,day\n1,2026-09-14\n", **files)


def test_a_pattern_that_finds_nothing_says_so(tmp_path):
    with pytest.raises(ReconError, match="No file fits the pattern"):
        stacked(tmp_path, LONG)


@pytest.mark.parametrize(
    ("row", "left_out"), [("0.00,0", True), ("0.00,", True), ("0.00,1", False), (",", False), ("0.00,n/a", False)]
)
def test_only_a_key_with_nothing_but_zeros_leaves_the_scope(row, left_out, tmp_path):
    shared = "id,amount,count\n1,5.50,2\n2,1.00,3\n3,2.00,4\n"
    result = run_tables(tmp_path, shared, f"{shared}9,{row}\n", "absent_is_zero: true")
    assert result.verdict == ("reconciled" if left_out else "different")
    assert [each.id for each in result.not_checked] == ["absent_is_zero"] * left_out
    assert result.counts.target_rows == 4 - left_out


@pytest.mark.parametrize(
    ("column", "usual", "cell", "left_out"),
    [
        ("march", "", "see note", False),
        ("march", "", "#REF!", False),
        ("amount", "pending", "twelve", False),
        ("march", "pending", "12.50*", False),
        ("amount", "pending", "0.00", True),
        ("name", "Sales", "Dormant since 2019", True),
    ],
)
def test_an_amount_in_a_column_that_reads_as_text_is_no_zero(column, usual, cell, left_out, tmp_path):
    shared = f"id,{column},count\n1,{usual},2\n2,{usual},3\n"
    result = run_tables(tmp_path, shared, f"{shared}9,{cell},0\n", "absent_is_zero: true")
    assert result.verdict == ("reconciled" if left_out else "different")


@pytest.mark.parametrize("name", ["sales_2026-09_late.csv", "Sales_2026-09-02.CSV", "sales_2026-09-02.csv.gz"])
def test_a_file_that_nearly_fits_the_pattern_is_named(name, tmp_path):
    for each in ("sales_2026-09-01.csv", "sales_2026-08-31.csv", "sales_2026-09-01.log", "refunds_2026-09-01.csv"):
        (tmp_path / each).write_text("id,amount\n1,1.00\n")
    pattern = tmp_path / "sales_2026-09-??.csv"
    assert "near_pattern" not in codes(run_tables(tmp_path, pattern, "id,amount\n1,1\n"))
    (tmp_path / name).write_text("id,amount\n2,1.00\n")
    caveats = run_tables(tmp_path, pattern, "id,amount\n1,1\n").caveats
    (text,) = (each.text for each in caveats if each.code == "near_pattern")
    assert text.startswith(f"Not read: {name}, which")
