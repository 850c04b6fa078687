"""A reader leaves out only what is shown not to be data. Honest titles, totals and sheets raise no doubt."""

import io
import re
import zipfile
from datetime import datetime, timedelta

import pytest
import xlsxwriter
import xlwt

from recon_core import ReconError
from recon_core.sources.files.workbooks import sheets
from tests.sources.test_files import read, workbook
from tests.support.tables import blocking, changed_keys, codes, run_tables

HEAD = ["id", "amount"]
ROWS = [["k1", 1.5], ["k2", 2.5]]
TWO = "id,amount\nk1,1.5\nk2,2.5\n"


def answers(result):
    """What each answer to the one doubt sets under the side's `read`."""
    (doubt,) = result.not_checked
    return [remedy.changes.get("source", remedy.changes)["read"] for remedy in doubt.remedies]


def xls(number_format="General", **named):
    book, style = xlwt.Workbook(), xlwt.easyxf(num_format_str=number_format)
    for name, rows in named.items():
        sheet = book.add_sheet(name)
        for line, row in enumerate(rows):
            for at, cell in enumerate(row):
                sheet.write(line, at, cell, style)
    book.save(content := io.BytesIO())
    return content.getvalue()


def xlsx(rows, number_format="General"):
    """A tuple is a formula, with the value to save for it if there is one."""
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet, style = book.add_worksheet(), book.add_format({"num_format": number_format})
        for line, row in enumerate(rows):
            for at, cell in enumerate(row):
                formula, *value = cell if isinstance(cell, tuple) else [cell]
                sheet.write(line, at, formula, style, *value)
    return content.getvalue()


def rewritten(book, pattern, replacement, member="xl/worksheets/sheet1.xml"):
    with zipfile.ZipFile(io.BytesIO(book)) as old, zipfile.ZipFile(content := io.BytesIO(), "w") as new:
        for name in old.namelist():
            xml, changes = re.subn(pattern, replacement, old.read(name).decode())
            assert changes or name != member
            new.writestr(name, xml if name == member else old.read(name))
    return content.getvalue()


def prefixed(book):
    return rewritten(rewritten(book, r"<(/?)(\w+)(?=[ />])", r"<\1x:\2"), "xmlns=", "xmlns:x=")


DATA_AT_THE_FOOT = {
    "a supplier that has the mean": "id,country,vat\nAsh,UK,0.20\nElm,NL,0.20\nTotal,FR,0.20",
    "a supplier that has the sum": "id,country,v\nAsh,UK,5\nElm,NL,7\nTotal,FR,12",
    "a supplier that has the count": "id,country,v\nAsh,UK,5\nElm,NL,7\nTotal,FR,2",
    "a supplier with nothing owed": "id,status,v\nAsh,open,0.00\nElm,open,0.00\nTotal,open,0.00",
    "a gap that other rows have too": "id,country,note,v\nAsh,UK,,5\nElm,NL,x,7\nTotal,FR,,12",
    "a name that other rows have": "id,v\nTotal,5\nElm,7\nTotal,12",
    "only the mean": "id,vat\nAsh,0.20\nElm,0.20\nTotal,0.20",
    "only the label": "id,city\nAsh,Hull\nElm,\nTotal,",
    "only a list of names": "id\nAsh\nElm\nTotal",
    "one row above": "id,v\nAsh,5\nTotal,5",
    "one row above that is not zero": "id,v\nAsh,0\nElm,5\nTotal,5",
    "numbered rows": "id,line\nAsh,1\nElm,2\nTotal,3",
    "no key and the mean": "id,v\n1,9.99\n2,9.99\n3,9.99\n,9.99",
    "no key and the count": "id,v\n1,7\n2,8\n3,9\n,3",
    "no key and the sum of two": "id,v\n1,10\n2,20\n,30",
    "no key and zero": "id,v\n1,5\n2,-2\n3,-3\n,0",
}


@pytest.mark.parametrize("table", DATA_AT_THE_FOOT.values(), ids=DATA_AT_THE_FOOT)
def test_a_last_row_that_no_sum_shows_to_be_a_total_is_data(table, tmp_path):
    result = run_tables(tmp_path, table, table.rpartition("\n")[0])
    assert (result.verdict, result.counts.source_rows, blocking(result)) == ("different", table.count("\n"), set())


@pytest.mark.parametrize(
    "foot",
    ["Total,,,12,", "Total,,EUR,12,0.20", "Total,all shops,,12,", "Total (2 rows),,,12.00,", "Total,--,--,12,20%"],
)
def test_a_sum_shows_a_total(foot, tmp_path):
    table = "id,city,unit,v,vat\nAsh,Hull,EUR,5,0.20\nElm,York,EUR,7,0.20\n"
    result = run_tables(tmp_path, table + foot, table)
    assert (result.verdict, result.not_checked) == ("reconciled", ())


def test_a_last_row_in_doubt_is_settled_by_its_answer(tmp_path):
    table = "id,v\nAsh,5\nElm,-5\n"
    assert answers(run_tables(tmp_path, f"{table}Total,0", table)) == [{"total_row": True}, {"total_row": False}]
    assert run_tables(tmp_path, f"{table}Total,0", table, on_source="read: {total_row: true}").verdict == "reconciled"
    assert answers(run_tables(tmp_path, f"{table}Total,9", table)) == [{"total_row": False}]


SUPPLIERS = "id,name,amount\nA,Alder,10.00\nB,Birch,30.00\n"


@pytest.mark.parametrize("last", ["C,Cedar,20.00", "C,Cedar,", "C,Cedar,2", "C,Cedar,40.00", "C,,0"])
@pytest.mark.parametrize("key_first", [True, False])
def test_a_stated_total_does_not_drop_the_last_row_of_a_file_that_has_none(last, key_first, tmp_path):
    table = f"{SUPPLIERS}{last}\n"
    if not key_first:
        table = re.sub(r"(?m)^(\w+),(\w*),", r"\2,\1,", table)
    result = run_tables(tmp_path, table, SUPPLIERS, on_source="read: {total_row: true}")
    assert (result.verdict, result.counts.only_in_source, blocking(result)) == ("different", 1, {"last_row:source"})
    assert answers(result) == [{"total_row": False}]


@pytest.mark.parametrize("foot", ["Total,,", ",All suppliers,45.00", ",,15.00", "All suppliers,,45.00"])
def test_a_stated_total_needs_only_a_label_an_empty_key_or_a_sum(foot, tmp_path):
    table = f"{SUPPLIERS}C,Cedar,5.00\n"
    result = run_tables(tmp_path, table + foot, table, on_source="read: {total_row: true}")
    assert (result.verdict, result.not_checked) == ("reconciled", ())


PAID = "id,paid,amount\nBirch,2024-09-01,10.00\nCedar,2024-09-02,20.00\n"
ORDERS = "id,name,day,amount\nk4,Ash,2026-01-04,40.00\nk5,Elm,2026-01-05,50.00\n"


@pytest.mark.parametrize("form", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("above", "table", "doubted"),
    [
        ("A1,10.00\nB2,20.00\n", TWO, True),
        ("Ash,n/a\n", TWO, True),
        ("A1,\n", TWO, True),
        (",-7\n", TWO, True),
        ("2026-01-09\n", "id,v\n8,a\n9,b\n", False),
        ("Orders\n\nA1,10.00\n\n", TWO, True),
        ("Ash,Hull\n", "id,city\nOak,York\n", True),
        ("Ash\n", "id\nOak\nYew\n", True),
        ("7\n", "id\n8\n9\n", True),
        ("A1,,,10.00\n", ORDERS, True),
        ("first,Oak,,10.00\n", ORDERS, True),
        ("Orders\n", TWO, False),
        ("Orders 2026,\nExported:,2026-01-09\n\n", TWO, False),
        ("Open orders by day\n", f"{TWO}Unpaid,\n", False),
        ("Customers\n", "id\n8\n9\n", False),
        ("Customers\n\n", "id\nOak\nYew\n", False),
        ("Account,Cash\nOpening balance,12.00\n", ORDERS, False),
        ("Order,Customer,Placed,In euros\n", ORDERS, False),
        ("Alder,n/a,n/a\n", PAID, True),
        ("Alder,NULL,NULL\n\n", PAID, True),
        ("Alder,3 Sep 2024,CHF 30.00\n\n", PAID, True),
        ("Alder,03-Sep-24,30.00 CR\n", PAID, True),
        ("Alder Ltd,pending,waived\n", PAID, True),
        ("Alder,,\n", PAID, True),
        ("Payments\n\n", PAID, False),
        ("Payments by supplier,,\n", PAID, False),
        (",,September 2024\n", PAID, False),
        ("Supplier,Paid on,In euros\n\n", PAID, False),
    ],
)
def test_rows_above_the_header_are_doubted_if_they_could_be_data(above, table, doubted, form, tmp_path):
    content = above + table
    if form == "xlsx":
        content = workbook(S=[line.split(",") for line in content.splitlines()])
    result = read(tmp_path, f"a.{form}", content, table)
    assert (result.verdict, blocking(result)) == (
        ("incomplete", {"above_header:source"}) if doubted else ("reconciled", set())
    )
    if doubted:
        (answer,) = answers(result)
        assert read(tmp_path, f"a.{form}", content, table, on_source=f"read: {answer}").verdict == "reconciled"


@pytest.mark.parametrize("save", [workbook, xls])
@pytest.mark.parametrize(
    ("name", "rows", "doubted"),
    [
        ("More", [HEAD, ["k3", 3.5]], True),
        ("More", [["Orders, continued"], [], ["Note", "AMOUNT", "Id"], ["x", 3.5, "k3"]], True),
        ("More", [["k3", 3.5]], True),
        ("More", [["Orders, continued"], [], ["k3", 3.5], ["k4"]], True),
        ("More", [["Page:", 2], ["k3", "n/a"], ["k4", 4.5]], True),
        ("Result (2)", [["Nummer", "Betrag"], ["k3", 3.5]], True),
        ("More", [HEAD], False),
        ("Result (2)", [], False),
        ("Notes", [["Made for the close"], ["Exported:", 2026]], False),
        ("Rates", [["", 2026], ["currency", "rate"], ["EUR", 1], ["USD", 0.9]], False),
        ("Columns", [["column", "meaning"], ["id", "The order"], ["amount", "In euros"]], False),
    ],
)
def test_another_sheet_is_doubted_if_the_table_may_go_on_there(name, rows, doubted, save, tmp_path):
    file, book = "a.xls" if save is xls else "a.xlsx", save(**{"Result": [HEAD, *ROWS], name: rows})
    result = read(tmp_path, file, book, TWO)
    assert blocking(result) == ({"other_sheets:source"} if doubted else set())
    if doubted:
        assert answers(result) == [{"sheet": "Result"}, {"sheet": name}]
        assert read(tmp_path, file, book, TWO, on_source="read: {sheet: Result}").verdict == "reconciled"


PAYMENTS = [["id", "paid", "amount"], ["Birch", "2024-09-01", 10], ["Cedar", "2024-09-02", 20]]
MORE = [["Elm", "2024-09-03", 30], ["Fir", "2024-09-04", 40]]


@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize(
    ("rows", "doubted"),
    [
        ([["Alder", "pending", "n/a"]], True),
        ([["Alder", "pending", "waived"], *MORE], True),
        ([[*row, "late"] for row in MORE], True),
        ([[None, *row] for row in MORE], True),
        ([["Continued"], *([None, *row, "late"] for row in MORE)], True),
        ([[None, "Monthly close"], [None, "Prepared by", "Finance"], [None, "Date", "2024-10-01"]], False),
        ([["column", "type", "meaning"], ["id", "text", "The supplier"], ["paid", "date", "The day"]], False),
        ([["bank", "opened", "limit", "city"], *([*row, "Hull"] for row in MORE)], False),
    ],
)
def test_most_of_its_rows_decide_whether_a_sheet_without_a_header_is_doubted(rows, doubted, indent, tmp_path):
    book = workbook(First=[[None] * indent + row for row in PAYMENTS], Second=rows)
    assert blocking(read(tmp_path, "a.xlsx", book, PAID)) == ({"other_sheets:source"} if doubted else set())


def test_a_stated_sheet_gets_a_note_if_the_table_may_go_on_in_another(tmp_path):
    book = workbook(Cover=[["Monthly close"]], Orders=PAYMENTS, **{"Orders (2)": [PAYMENTS[0], *MORE]})
    result = read(tmp_path, "a.xlsx", book, PAID, on_source="read: {sheet: Orders}")
    (note,) = result.not_checked
    assert (result.verdict, note.id) == ("reconciled", "other_sheets:source")
    assert "may go on in `Orders (2)`." in note.text


def test_a_stated_header_row_gets_a_note_if_data_may_stand_above_it(tmp_path):
    result = run_tables(tmp_path, f"Alder,2024-09-01,5.00\n{PAID}", PAID, on_source="read: {header_row: 2}")
    assert (result.verdict, [note.id for note in result.not_checked]) == ("reconciled", ["above_header:source"])
    assert "skipped_rows" not in codes(result)


def test_a_stated_and_labelled_total_that_disagrees_is_not_offered_as_data(tmp_path):
    result = run_tables(tmp_path, f"{SUPPLIERS}Total,,41.00", SUPPLIERS, on_source="read: {total_row: true}")
    assert (blocking(result), answers(result)) == ({"control_total:source"}, [])


def test_a_full_sheet_is_doubted_even_when_it_is_stated(tmp_path):
    ids = [["id"], *([n] for n in range(sheets.MOST_ROWS["xls"] - 1))]
    target, stated = "\n".join(str(row[0]) for row in ids), "read: {sheet: A}"
    result = read(tmp_path, "a.xls", xls(A=ids, B=[[70000]]), target, on_source=stated)
    assert (result.verdict, blocking(result)) == ("incomplete", {"full_sheet:source"})
    result = read(tmp_path, "a.xls", xls(Cover=[["Orders"]], A=ids, B=[]), target, on_source=stated)
    assert (result.verdict, codes(result)) == ("reconciled", {"full_sheet"})


def test_cells_that_are_stored_out_of_order_are_read(tmp_path):
    book = rewritten(xlsx([HEAD, *ROWS]), r'(<row r="2".*?</row>)(<row r="3".*?</row>)', r"\2\1")
    book = rewritten(book, r'(<c r="A2".*?</c>)(<c r="B2".*?</c>)', r"\2\1")
    assert read(tmp_path, "a.xlsx", book, TWO).counts.equal == 2
    with pytest.raises(ReconError, match="damaged"):
        read(tmp_path, "a.xlsx", rewritten(book, r'r="([AB]?)3"', r'r="\g<1>2"'), TWO)


PLACEHOLDERS = xlsx([HEAD, ["k1", ("=1.5",)], ["k2", ("=2.5",)]])
NO_REQUEST = rewritten(PLACEHOLDERS, ' fullCalcOnLoad="1"', "", "xl/workbook.xml")
NEVER_CALCULATED = {
    "zeros.xlsx": PLACEHOLDERS,
    "prefixed zeros.xlsx": prefixed(PLACEHOLDERS),
    "the sheet asks.xlsx": rewritten(NO_REQUEST, "</sheetData>", '</sheetData><sheetCalcPr fullCalcOnLoad="true"/>'),
    "no values.xlsx": rewritten(NO_REQUEST, "</f><v>0</v>", "</f>"),
    "prefixed.xlsx": prefixed(workbook(S=[HEAD, ["k1", "=1.5"]])),
    "no addresses.xlsx": rewritten(workbook(S=[HEAD, ["k1", "=1.5"]]), r' r="\w+"', ""),
    "text.xlsx": rewritten(NO_REQUEST, "><f>(.*?)</f><v>0</v>", r' t="str"><f>\1</f>'),
    "old.xls": xls(S=[HEAD, ["k1", xlwt.Formula("1.5")]]),
}


@pytest.mark.parametrize("name", NEVER_CALCULATED)
def test_a_workbook_that_was_never_calculated_is_refused(name, tmp_path):
    with pytest.raises(ReconError, match="formula in B2 whose value was never calculated"):
        read(tmp_path, name, NEVER_CALCULATED[name], TWO)


@pytest.mark.parametrize(("saved", "shown"), [((), "0"), (("",), "")])
def test_some_uncalculated_formulas_are_a_doubt(saved, shown, tmp_path):
    book = xlsx([HEAD, ["k1", ("=1.5", 1.5)], ["k2", ("=2.5", *saved)]])
    result = read(tmp_path, "a.xlsx", book, TWO.replace("2.5", shown))
    assert (result.verdict, blocking(result)) == ("incomplete", {"formulas:source"})
    assert "in B3" in result.not_checked[0].text


def test_calculated_zeros_and_the_formulas_of_other_sheets_raise_no_doubt(tmp_path):
    assert read(tmp_path, "a.xlsx", NO_REQUEST, "id,amount\nk1,0\nk2,0\n").verdict == "reconciled"
    empty_text = rewritten(NO_REQUEST, "><f>(.*?)</f><v>0</v>", r' t="str"><f>\1</f><v></v>')
    assert read(tmp_path, "a.xlsx", empty_text, "id,amount\nk1,\nk2,\n").verdict == "reconciled"
    assert read(tmp_path, "a.xlsx", workbook(Cover=[["=TODAY()"]], S=[HEAD, *ROWS]), TWO).verdict == "reconciled"


DURATIONS = {
    "06:00:00": timedelta(hours=6),
    "36:00:00": timedelta(hours=36),
    "00:00:01.2": timedelta(seconds=1.2),
    "00:00:01.0004": timedelta(seconds=1.0004),
    "-00:30:00": timedelta(minutes=-30),
    "-25:00:00.5": -timedelta(hours=25, seconds=0.5),
    "00:00:00": timedelta(),
}


@pytest.mark.parametrize("number_format", ["[h]:mm:ss", "[mm]:ss.000", "[s]"])
@pytest.mark.parametrize("form", ["xlsx", "xls"])
def test_a_duration_keeps_its_days_fraction_and_sign(form, number_format, tmp_path):
    rows = [["id", "took"], *([f"k{at}", span / timedelta(days=1)] for at, span in enumerate(DURATIONS.values()))]
    rows.append(["worked out", (45000 + 17 / 24) - (45000 + 10 / 24)])
    book = xlsx(rows, number_format) if form == "xlsx" else xls(number_format, S=rows)
    target = "id,took\nworked out,07:00:00\n" + "".join(f"k{at},{text}\n" for at, text in enumerate(DURATIONS))
    assert read(tmp_path, f"a.{form}", book, target).verdict == "reconciled"


@pytest.mark.parametrize("form", ["xlsx", "xls"])
@pytest.mark.parametrize(("first", "second"), [(20260101, 20260102), (-0.25, 0.75)])
def test_numbers_that_are_formatted_as_dates_stay_apart(first, second, form, tmp_path):
    for name, value in (("a", first), ("b", second)):
        rows = [["id", "day"], ["k1", value], ["k2", datetime(2026, 1, 1)]]
        book = xlsx(rows, "yyyy-mm-dd hh:mm") if form == "xlsx" else xls("yyyy-mm-dd hh:mm", S=rows)
        (tmp_path / f"{name}.{form}").write_bytes(book)
    assert changed_keys(run_tables(tmp_path, tmp_path / f"a.{form}", tmp_path / f"b.{form}")) == ["k1"]


def test_halves_of_a_character_stay_apart(tmp_path):
    (tmp_path / "b.jsonl").write_text('{"id": 1, "v": "a\\ud83e"}')
    assert changed_keys(read(tmp_path, "a.jsonl", '{"id": 1, "v": "a\\ud83d"}', tmp_path / "b.jsonl")) == ["1"]
