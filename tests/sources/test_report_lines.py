"""A report's lines that are no data are set aside on evidence, checked against the rows, and never taken from them."""

import pytest

from recon_core import ReconError
from recon_core.engine import Inputs, survey
from tests.sources.test_files import read, workbook
from tests.support.tables import agreement_for, blocking, codes, run_tables

HEADER = "id,name,amount\n"
LINES = ["4000,Sales,10.00\n", "4100,Fees,2.50\n", "4200,Other,1.25\n", "5000,Goods,-4.00\n", "5100,Wages,-3.10\n"]
ROWS, REVENUE, COSTS = "".join(LINES), "".join(LINES[:3]), "".join(LINES[3:])
CLEAN = HEADER + ROWS
REPORTS = {
    "subtotals": (f"{HEADER}{REVENUE}Total revenue,,13.75\n{COSTS}Total costs,,-7.10\nGrand total,,6.65\n", "subtotal"),
    "bare subtotals": (f"{HEADER}{REVENUE},,13.75\n{COSTS},,-7.10\n", "subtotal"),
    "exponents": (
        f"{HEADER}4000,Sales,1.0E+01\n4100,Fees,2.5E+00\n4200,Other,1.25E+00\nTotal revenue,,1.375E+01\n"
        "5000,Goods,-4.0E+00\n5100,Wages,-3.1E+00\nTotal costs,,-7.1E+00\nGrand total,,6.65E+00\n",
        "subtotal",
    ),
    "headings": (f"{HEADER}Revenue,,\n{REVENUE}Revenue total,,13.75\nCosts,,\n{COSTS}Costs total,,-7.10\n", "heading"),
    "rules": (f"{HEADER}----,-----,------\n{ROWS}====,=====,======\n", "rule"),
    "a header on each page": (f"{HEADER}{REVENUE}{HEADER}{COSTS}", "header"),
    "a count": (f"{CLEAN}\n(5 rows affected)\n", "count"),
    "a labelled count": (f"{CLEAN}Record count:,5\n", "count"),
    "notes": (f"{CLEAN}\nAmounts are in euros and unaudited\nPrinted on 3 October, 2026\n", "note"),
    "balances": (f"{HEADER},Opening balance,100.00\n{ROWS},Closing balance,106.65\n", "balance"),
    "a lone subtotal": (f"{HEADER}{REVENUE}Total revenue,,13.75\n{COSTS}", "subtotal"),
    "a closing balance": (f"{CLEAN}Closing balance,,106.65\n", "balance"),
    "a dated note": (f"{CLEAN}Exported:,,2026-10-03\nPrinted at noon, Friday, October 3, 2026\n", "note"),
    "harmless words": (f"{CLEAN}\nAmounts are truncated to two decimals\nNo rows were omitted\n", "note"),
    "a short total": (f"{CLEAN}Total,6.65\n", "total"),
}


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_reads_like_its_rows_and_shows_what_was_set_aside(name, tmp_path):
    report, kind = REPORTS[name]
    result = run_tables(tmp_path, report, CLEAN)
    assert (result.verdict, result.counts.equal) == ("reconciled", 5)
    lines = survey(agreement_for(tmp_path, report, CLEAN), Inputs()).sides.source.set_aside
    assert kind in {each.kind for each in lines}
    assert all(report.splitlines()[each.row - 1].startswith(each.cells[0]) for each in lines)


@pytest.mark.parametrize(
    ("name", "doubt"),
    [("subtotals", "subtotal"), ("a count", "row_count"), ("a labelled count", "row_count"), ("balances", "balance")],
)
def test_a_row_that_both_sides_lost_is_noticed_by_the_control_figures(name, doubt, tmp_path):
    result = run_tables(tmp_path, REPORTS[name][0].replace(LINES[4], ""), CLEAN.replace(LINES[4], ""))
    assert result.verdict == "incomplete"
    assert f"{doubt}:source" in blocking(result)


@pytest.mark.parametrize(
    "row",
    [
        "4300,Total Petroleum,9.99\n",
        "4300,Total,13.75\n",
        "4300,Closing balance,77.00\n",
        "4300,Printed matter,5.00\n",
        "4300,5 rows,1.00\n",
        "4300,---,0.00\n",
        "4300,,\n",
    ],
)
@pytest.mark.parametrize("last", [False, True])
def test_a_row_that_only_looks_like_no_data_is_compared(row, last, tmp_path):
    result = run_tables(tmp_path, f"{CLEAN}{row}" if last else f"{HEADER}{REVENUE}{row}{COSTS}", CLEAN)
    assert (result.verdict, result.counts.only_in_source) == ("different", 1)


JOURNAL = (
    "id,day,text,debit,credit\n1,2026-01-01,Rent,5.00,0.00\n2,2026-01-02,Fees,0.00,7.00\n3,2026-01-03,Tax,2.00,0.00\n"
)
NAMES = "id,city,amount\nAcme,Rome,5.00\nB2B Ltd,Oslo,7.00\nCorn,Bern,1.50\n"


def with_rows(table, first="", last=""):
    return table.replace("\n", f"\n{first}", 1) + last


@pytest.mark.parametrize(
    ("table", "first", "last"),
    [
        (JOURNAL, "", "4,2026-01-04,Closing balance,9.00,\n"),
        (JOURNAL, "0,2026-01-01,Opening balance,40.00,0.00\n", "4,2026-01-04,Closing balance,0.00,90.00\n"),
        (NAMES, "", "New Balance,Boston,9.00\n"),
        (NAMES, "", "New Balance,,9.00\n"),
        (NAMES, "New Balance,Boston,13.50\n", ""),
        (CLEAN, "", "5200,Closing balance,-6.65\n"),
        (CLEAN, "3000,Opening balance,3.55\n", ""),
    ],
)
def test_a_row_that_is_only_named_like_a_balance_is_compared(table, first, last, tmp_path):
    result = run_tables(tmp_path, with_rows(table, first, last), table)
    assert (result.verdict, result.counts.only_in_source) == ("different", bool(first) + bool(last))


def test_dated_balances_are_told_by_the_rows_between_them_or_by_moving_nothing(tmp_path):
    rows = "day,text,amount,balance\n2026-01-02,Rent,-5.00,95.00\n2026-01-03,Fees,7.00,102.00\n"
    first, last = "2026-01-01,Opening balance,,100.00\n", "2026-01-31,Closing balance,,102.00\n"
    for statement in (with_rows(rows, first, last), with_rows(rows, first), with_rows(rows, last=last)):
        assert run_tables(tmp_path, statement, rows, "key: [day]").verdict == "reconciled"
    short = with_rows(rows, first, last.replace("102", "110"))
    assert blocking(run_tables(tmp_path, short, rows, "key: [day]")) == {"balance:source"}
    keyed = with_rows(CLEAN, "1,Opening balance,100.00\n", "9999,Closing balance,106.65\n")
    assert run_tables(tmp_path, keyed, CLEAN).verdict == "reconciled"


@pytest.mark.parametrize("row", ["Adjustment:,,5.00\n", "\nAdjustment:,,(5.00)\n", "Created by hand:,,5 zł\n"])
def test_a_line_with_an_amount_is_no_note(row, tmp_path):
    result = run_tables(tmp_path, CLEAN + row, CLEAN)
    assert (result.verdict, result.counts.only_in_source) == ("different", 1)


@pytest.mark.parametrize(
    "row",
    [
        "Printed Matter Ltd, Inc,Rome,9.00\n",
        "\nX9,Smith, John,9.00\n",
        "Late fee for May,Smith, John,waived\n",
        "Late fee for May, Smith, John, 9.00\n",
        "Adjustment:,5.00\n",
    ],
)
def test_a_last_row_with_too_many_or_too_few_cells_is_no_note(row, tmp_path):
    with pytest.raises(ReconError, match=r"has \d cells on line"):
        run_tables(tmp_path, CLEAN + row, CLEAN)


@pytest.mark.parametrize(
    ("note", "words"),
    [
        ("export truncated", "export truncated"),
        ("\nExported data exceeded the allowed volume. Some rows are missing.", "exceeded the allowed volume"),
        ("ERROR:\nORA-01555: snapshot too old\n\nPrinted on 3 October", "ORA-01555"),
        ("Warning:,Row limit reached,", "Row limit reached"),
        ("Sorry, too many rows, try again", "too many rows"),
        ("Showing 5 of 900 rows,,", "5 of 900 rows"),
    ],
)
@pytest.mark.parametrize("table", [CLEAN, NAMES])
def test_a_note_that_the_export_was_cut_holds_the_run_up(table, note, words, tmp_path):
    result = run_tables(tmp_path, f"{table}{note}\n", table)
    assert (result.verdict, blocking(result)) == ("incomplete", {"cut_short:source"})
    assert f"“{words}”" in result.not_checked[0].text and "Export it again" in result.not_checked[0].text


def test_a_cut_is_noticed_in_a_title_and_excused_only_by_its_own_words(tmp_path):
    assert blocking(run_tables(tmp_path, f"Results limited to 5 rows\n\n{CLEAN}", CLEAN)) == {"cut_short:source"}
    for pattern, verdict in (("Export", "incomplete"), ("Export truncated", "reconciled")):
        skipping = f"read: {{skip_lines: [{pattern}]}}"
        assert run_tables(tmp_path, f"{CLEAN}Export truncated\n", CLEAN, on_source=skipping).verdict == verdict
    log = f"{CLEAN}5200,Export failed,1.00\n"
    assert run_tables(tmp_path, log, log).verdict == "reconciled"


@pytest.mark.parametrize(
    ("above", "row", "below"),
    [
        (HEADER + REVENUE, ",Sundry,13.75\n", COSTS),
        (HEADER + REVENUE, ",,13.75\n", COSTS),
        (HEADER + REVENUE, ",Total Energies,13.75\n", COSTS),
        (NAMES, "Total Energies,,13.50\n", "Yew,Oslo,2.00\n"),
        (NAMES, "Total Energies,Bern,13.50\n", "Yew,Oslo,2.00\n"),
    ],
)
def test_one_row_that_equals_the_sum_above_it_is_data(above, row, below, tmp_path):
    result = run_tables(tmp_path, above + row + below, above + below)
    assert result.verdict == "different" and "lone_sum" in codes(result)


@pytest.mark.parametrize(("label", "foot"), [("Subtotal", ""), ("Total Europe", "Total,,15.50\n")])
def test_a_lone_subtotal_among_names_is_told_by_its_word_or_by_the_total(label, foot, tmp_path):
    last = "Yew,Oslo,2.00\n"
    assert run_tables(tmp_path, f"{NAMES}{label},,13.50\n{last}{foot}", NAMES + last).verdict == "reconciled"


def test_the_terms_override_the_choice_either_way(tmp_path):
    kept = run_tables(tmp_path, REPORTS["subtotals"][0], CLEAN, on_source="read: {keep_lines: true}")
    assert kept.counts.only_in_source == 3
    paged = f"{HEADER}{REVENUE}Page 1 of 2,,7\n{COSTS}"
    assert run_tables(tmp_path, paged, CLEAN).verdict == "different"
    skipped = run_tables(tmp_path, paged, CLEAN, on_source="read: {skip_lines: [Page]}")
    assert skipped.verdict == "reconciled"
    assert [each.text for each in skipped.not_checked] == ["The terms leave out 1 line of source.csv, in row 5."]


def test_a_short_row_between_whole_ones_has_empty_cells(tmp_path):
    result = run_tables(tmp_path, f"{HEADER}{REVENUE}4300,Idle\n{COSTS}", f"{CLEAN}4300,Idle,\n")
    assert (result.verdict, result.counts.equal) == ("reconciled", 6)
    assert "short_rows" in codes(result)


def test_a_file_with_no_header_says_so_and_has_a_setting(tmp_path):
    with pytest.raises(ReconError, match=r"seems to have no header.*`header: false` or `names`"):
        run_tables(tmp_path, ROWS, CLEAN)
    assert run_tables(tmp_path, ROWS, CLEAN, on_source="read: {names: [id, name, amount]}").counts.equal == 5
    both = dict.fromkeys(("on_source", "on_target"), "read: {header: false}")
    assert run_tables(tmp_path, ROWS, ROWS, "key: [column_1]", **both).counts.equal == 5


def test_subtotals_of_a_workbook_are_set_aside_too(tmp_path):
    rows = [[int(id_), name, float(amount)] for id_, name, amount in (each.split(",") for each in LINES)]
    sheet = [["Accounts"], [], HEADER.strip().split(","), *rows[:3], ["Subtotal", None, 13.75], *rows[3:]]
    result = read(tmp_path, "a.xlsx", workbook(S=[*sheet, ["Subtotal", None, -7.1]]), CLEAN)
    assert (result.verdict, result.counts.equal) == ("reconciled", 5)


def test_fixed_positions_are_read_and_text_outside_them_is_not_passed_over(tmp_path):
    text = "".join(f"{id_}{name:<8}{amount.strip():>7}\n" for id_, name, amount in (each.split(",") for each in LINES))
    positions = "read: {positions: {id: 1-4, name: 5-12, amount: 13-19}}"
    assert run_tables(tmp_path, text, CLEAN, on_source=positions).verdict == "reconciled"
    signed = run_tables(tmp_path, text.replace("2.50", "2.50-"), CLEAN, on_source=positions)
    assert blocking(signed) == {"positions:source"}


@pytest.mark.parametrize(
    ("written", "plain", "read_with"),
    [
        ("04-SEP-26 01.05.09.000000 PM", "2026-09-04 13:05:09", ""),
        ("2026-09-04-13.05.09.250000", "2026-09-04 13:05:09.25", ""),
        ("2026-09-04 13:05:09 CEST", "2026-09-04 11:05:09Z", ""),
        ("Jan-26", "2026-01-01", ""),
        ("04-SEP-49", "1949-09-04", "earliest_year: 1940"),
        ("12.50 DR", "-12.5", ""),
        ("12.50 CR", "-12.5", "negative: CR"),
        ("CHF 1'234.50", "1234.5", ""),
        ("R$ 12.50", "12.5", ""),
        ("12.50 zł", "12.5", ""),
        ("-0000012.50", "-12.5", ""),
        ('"=""0041"""', "0041", ""),
    ],
)
def test_a_spelling_equals_its_value_and_no_other(written, plain, read_with, tmp_path):
    other = plain.replace("12", "13").replace("09-04", "09-05").replace("01-01", "02-01").replace("41", "42")
    source, options = f"id,v\n1,{written}\n2,{written}\n", {"on_source": f"read: {{{read_with}}}"}
    counts = run_tables(tmp_path, source, f"id,v\n1,{plain}\n2,{other}\n", **options).counts
    assert (counts.equal, counts.changed) == (1, 1)


def test_an_abbreviation_of_several_zones_is_not_guessed(tmp_path):
    for plain in ("2026-01-05 18:00:00Z", "2026-01-05 04:00:00Z", "2026-01-05 12:00:00"):
        assert run_tables(tmp_path, "id,v\n1,2026-01-05 12:00:00 CST\n", f"id,v\n1,{plain}\n").verdict != "reconciled"


def test_the_accounting_dash_is_zero_only_among_amounts(tmp_path):
    amounts = 'id,v\n1,"1,200.50"\n2,-\n3,(4.00)\n'
    assert run_tables(tmp_path, amounts, "id,v\n1,1200.5\n2,0\n3,-4\n").verdict == "reconciled"
    assert run_tables(tmp_path, "id,v\n1,a\n2,-\n", "id,v\n1,a\n2,0\n").verdict == "different"


def test_backslash_escapes_are_read(tmp_path):
    escaped = 'id,v\n1,"a \\"b\\" c"\n2,x\\,y\n3,C:\\temp\n'
    assert run_tables(tmp_path, escaped, 'id,v\n1,"a ""b"" c"\n2,"x,y"\n3,C:\\temp\n').verdict == "reconciled"


def test_a_number_of_5000_digits_gets_a_plain_answer(tmp_path):
    same, other = (f"id,v\n1,{'7' * 4999}{last}.5\n2,1.5\n" for last in "12")
    assert run_tables(tmp_path, same, same).counts.equal == 2
    assert run_tables(tmp_path, same, other).counts.changed == 1
    assert run_tables(tmp_path, f"{same}Total,3\n", same).verdict != "reconciled"


@pytest.mark.parametrize(
    "rows",
    [
        "North,A1,19.99 ,A2,19.99 ,A3,39.98 South,A4,5.25 ,A5,5.25 ,A6,10.50 East,A7,3 West,A8,4 Mid,A9,6",
        "North,Ash,19.99 ,Box,19.99 ,Elm,39.98 South,Fir,5.25 ,Oak,5.25 ,Yew,10.50 East,Bay,3 West,Gum,4 Mid,Fig,6",
        "x,A1,19.99 y,A2,15.50 ,A3,35.49 z,A4,4.25 w,A5,6.50 ,A6,10.75 v,A7,3",
        "A,1,10.25 B,2,20.50 ,3,30.75 C,4,5.15 D,5,5.45 ,9,10.60 E,6,8",
        "R1,Ash,10 R2,Box,15 ,Fee,25 R3,Fir,4 R4,Oak,6 ,Cash,10 R5,Bay,3",
        "x,Ash,19.99 y,Box,15.50 ,Elm,35.49 z,Fir,4.25 w,Oak,6.50 ,Yew,10.75 "
        "o,B,7 p,C,17 q,D,27 r,E,37 ,G,1 ,H,3 ,I,5 ,J,7 ,K,11 s,L,13 t,M,2",
    ],
    ids=["codes in groups", "names in groups", "codes", "numbers", "round figures", "many with no first cell"],
)
def test_rows_with_a_name_of_their_own_stay_data_when_two_are_sums_by_chance(rows, tmp_path):
    lines = ["group,id,amount", *rows.split()]
    others = (line for at, line in enumerate(lines) if at not in (3, 6))
    result = run_tables(tmp_path, "\n".join(lines), "\n".join(others))
    assert (result.verdict, result.counts.only_in_source) == ("different", 2)


@pytest.mark.parametrize(
    "report",
    [
        f"{HEADER}{REVENUE},Net revenue,13.75\n{COSTS},Direct costs,-7.10\n,Profit,6.65\n",
        f"{HEADER}{REVENUE},Q1,13.75\n{COSTS},Q2,-7.10\n",
        f"{HEADER}Q1,,\n{REVENUE},Q1,13.75\nQ2,,\n{COSTS},Q2,-7.10\n",
    ],
    ids=["telling figures", "quarters", "named by headings"],
)
def test_subtotals_need_not_say_total(report, tmp_path):
    result = run_tables(tmp_path, report, CLEAN)
    assert result.verdict == "reconciled"
    assert any("Which section a row stands in is not compared." in each.text for each in result.caveats)


def test_a_labelled_total_proves_round_subtotals(tmp_path):
    income, costs = "4000,Sales,50000\n4100,Fees,30000\n", "6000,Rent,12000\n6100,Wages,40000\n"
    report = f"{HEADER}{income},Revenue,80000\n{costs},Expenses,52000\n"
    assert run_tables(tmp_path, f"{report}Total,,132000\n", HEADER + income + costs).verdict == "reconciled"
    unproven = run_tables(tmp_path, report + "7000,Tax,1\n", f"{HEADER}{income}{costs}7000,Tax,1\n")
    assert unproven.verdict == "different" and "The same goes for row 7." in unproven.caveats[0].text


def test_a_line_that_is_no_sum_leaves_the_subtotals_beside_it_as_they_are(tmp_path):
    profit = ",Profit,20.85\n7000,Tax,1.00\n"
    result = run_tables(tmp_path, f"{HEADER}{REVENUE},Revenue,13.75\n{COSTS},Costs,-7.10\n{profit}", CLEAN)
    assert result.counts.source_rows == 7


def test_a_labelled_subtotal_may_count_its_rows_under_the_key(tmp_path):
    north, south = "North,71,1.25\nNorth,75,2.50\n", "South,83,4.00\nSouth,89,3.10\n"
    report = f"region,id,amount\n{north}Total North,2,3.75\n{south}Total South,2,7.10\n"
    assert run_tables(tmp_path, report, f"region,id,amount\n{north}{south}").verdict == "reconciled"
