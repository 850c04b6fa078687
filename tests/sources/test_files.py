"""One table, saved in every form that people save it in, must read the same. What cannot be read is refused."""

import gzip
import io
import zipfile
from datetime import date, datetime
from itertools import product

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import xlwt

from recon_core import ReconError
from recon_core.agreement import ReadOptions
from recon_core.sources import limits
from recon_core.sources.files import open_file
from recon_core.sources.files.encoding import as_utf8
from tests.support.tables import blocking, changed_keys, codes, run_tables

CLEAN = "id,name,day,amount\n1,Zoë,2025-09-04,1234.50\n2,Åsa; Bø,2025-09-23,-7.25\n3,,2025-10-01,0.10\n"
ROWS = [
    [1, "Zoë", date(2025, 9, 4), 1234.5],
    [2, "Åsa; Bø", date(2025, 9, 23), -7.25],
    [3, None, date(2025, 10, 1), 0.1],
]
HEADER = ["id", "name", "day", "amount"]
GERMAN = 'id;name;day;amount\n1;Zoë;04.09.2025;1.234,50\n2;"Åsa; Bø";23.09.2025;7,25-\n3;;01.10.2025;0,10\n'
JSON_LINES = (
    '{"id": 1, "name": "Zo\\u00eb", "day": "2025-09-04", "amount": 1234.50}\n\n'
    '{"amount": -725e-2, "id": 2, "name": "Åsa; Bø", "day": "2025-09-23"}\n'
    '{"id": 3, "day": "2025-10-01", "amount": 0.1}'
)


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name.replace("_", "."), data)
    return content.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def with_formulas():
    with xlsxwriter.Workbook(content := io.BytesIO(), {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet()
        for line, row in enumerate([HEADER, *ROWS]):
            sheet.write_row(line + 2, 1, row)
        sheet.write_formula("E6", "=0.3-0.2", None, 0.3 - 0.2)
    return content.getvalue()


def old_workbook(error=False):
    sheet = (book := xlwt.Workbook()).add_sheet("Orders", cell_overwrite_ok=True)
    for line, row in enumerate([HEADER, *ROWS]):
        for at, cell in enumerate(row):
            sheet.write(line, at, cell, xlwt.easyxf(num_format_str="D.M.YY" if isinstance(cell, date) else "General"))
    if error:
        sheet.row(3).set_cell_error(1, "#REF!")
    book.save(content := io.BytesIO())
    return content.getvalue()


def parquet():
    pq.write_table(pa.table(list(map(list, zip(*ROWS, strict=True))), names=HEADER), content := io.BytesIO())
    return content.getvalue()


FORMS = {
    "mark.csv": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "text for Excel.xls": CLEAN.replace(",", "\t").encode("utf-16"),
    "mac.csv": CLEAN.replace("\n", "\r").encode(),
    "mixed ends.csv": CLEAN.replace("\n", "\r\n", 2).rstrip().encode(),
    "wide.tsv": CLEAN.replace(",", "\t").encode("utf-16"),
    "unmarked.txt": CLEAN.replace(",", "|").encode("utf-16-be"),
    "german.csv": GERMAN.encode("cp1252"),
    "hinted.csv": f"sep=;\n{GERMAN}".encode(),
    "spaced.csv": CLEAN.replace(",", ", ").encode(),
    "trailing.csv": CLEAN.replace("\n", ",\n").encode(),
    "titled.csv": f"Orders, September\nExported:,2025-10-02\n\n{CLEAN}\n,,,\n  \n".encode(),
    "two titles.csv": f"Account,Cash\nCurrency,EUR\n{CLEAN}".encode(),
    "padded title.csv": f"Orders;;;\n;;;\n{GERMAN}".encode(),
    "total.csv": f"{GERMAN}Summe;;;1.227,35\n".encode(),
    "bare total.csv": f"{CLEAN},,,1227.35\n".encode(),
    "odd [name]*.csv": CLEAN.encode(),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "packed.zip": zipped(orders_csv=GERMAN),
    "lines.jsonl": JSON_LINES.encode(),
    "lines.jsonl.gz": gzip.compress(JSON_LINES.encode()),
    "plain.xlsx": workbook(Orders=[HEADER, *ROWS]),
    "report.xlsx": workbook(
        Cover=[["Monthly report"]], Orders=[["Orders"], [], HEADER, *ROWS, ["Total", None, None, 1227.35]]
    ),
    "typed by hand.xlsx": workbook(Orders=[HEADER, ["1", "Zoë", "04.09.2025", "1.234,50"], *ROWS[1:]]),
    "formulas.xlsx": with_formulas(),
    "old.xls": old_workbook(),
    "odd [name]*.parquet": parquet(),
}


def read(folder, name, content, target=CLEAN, **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return run_tables(folder, folder / name, target, **options)


@pytest.mark.parametrize("name", FORMS)
def test_every_form_reads_like_the_clean_file(name, tmp_path):
    result = read(tmp_path, name, FORMS[name])
    assert (result.verdict, result.counts.equal) == ("reconciled", 3)
    assert str(result.totals["amount"].in_scope.source) == "1227.35"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_symbols_and_short_files_keep_their_encoding(encoding, tmp_path):
    cells = ["ÉÈÀ", "½", "€5", "©®™", "1\xa0234,50", "$%^&*", "aGVsbG8gV29ybGQ=", "Ñ", "<b>|~"]
    if encoding != "cp1252":
        cells += ["東京", "😀", "القاهرة", "a\u200bb"]
    if encoding in ("utf-8", "utf-16"):
        cells += ["東京" * 900, "😀" * 300]
    for first, second in product(cells, repeat=2):
        text = f"id,name\n{first},{second}\n"
        (tmp_path / "a.csv").write_bytes(text.encode(encoding))
        assert as_utf8(tmp_path / "a.csv", "a.csv", None, tmp_path)[1].read_text("utf-8-sig") == text


@pytest.mark.parametrize("encoding", ["utf-8", "windows-1252", "utf-16-le"])
def test_the_first_letter_beyond_ascii_may_come_late(encoding, tmp_path):
    text = "1,a\n" * (2**21 - 1) + "2,Zë\n"  # in UTF-8, the letter lies across two chunks
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    found, path = as_utf8(tmp_path / "a.csv", "a.csv", None, tmp_path)
    assert (found, path.read_bytes() == text.encode()) == (encoding, True)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("id,n\n1,JOSÉ’S BAR\n2,Müller\n", "cp1252"),  # its second line is valid UTF-8 too
        ("编号,名称\n1,上海\n2,北京\n", "utf-16-le"),
        ("Номер,Сумма\n1,Москва\n", "utf-16-be"),
        ("\nid,n\n1,a\n2,b\n", "utf-16-le"),
        ("id,😊\n1,a\n", "utf-16"),  # one of its bytes is a line feed
        ("id,n\n1,a\0\n2,Zoë\n", "utf-8"),
    ],
)
def test_one_misleading_line_does_not_decide_the_encoding(text, encoding, tmp_path):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    assert as_utf8(tmp_path / "a.csv", "a.csv", None, tmp_path)[1].read_text("utf-8") == text


@pytest.mark.parametrize("content", [b"id,n\n1,Zo\xeb\n2,Jos\xc3\xa9\n", b"id,n\n1,Jos\xc3\xa9\n2,\xe2\x82"])
def test_a_file_that_is_partly_utf8_is_refused(content, tmp_path):
    with pytest.raises(ReconError, match="is not UTF-8 text at line"):
        read(tmp_path, "a.csv", content, content.decode("cp1252"))


def test_the_result_says_how_the_file_was_read(tmp_path):
    result = read(tmp_path, "a.csv", f"Orders\n\n{GERMAN}\nSumme;;;1.227,35\n".encode("cp1252"))
    assert vars(result.scope.layout.readings.source) == {
        **{"format": "csv", "sheet": None, "sheets": (), "encoding": "windows-1252", "delimiter": ";"},
        **{"header_row": 3, "day_first": True, "decimal": ",", "total_row": True},
    }
    assert codes(result) == {"encoding", "skipped_rows", "control_total"}
    assert any("1 title line above the header and 2 empty rows" in caveat.text for caveat in result.caveats)


def test_settings_override_what_would_be_detected(tmp_path):
    content = "id:v\nid:v\n1:ř\n2:-\nTotal:5\n".encode("cp1250")
    options = "read: {encoding: cp1250, delimiter: ':', header_row: 2, nulls: ['-'], total_row: false}"
    assert read(tmp_path, "a.csv", content, "id,v\n1,ř\n2,\nTotal,5\n,\n", on_source=options).counts.only_in_source == 1
    book = workbook(First=[HEADER, ROWS[0]], Second=[HEADER, *ROWS])
    assert "sheet" in codes(read(tmp_path, "a.xlsx", book))
    assert read(tmp_path, "a.xlsx", book, on_source="read: {sheet: second}").verdict == "reconciled"


def test_a_parquet_folder_is_one_table(tmp_path):
    table = pa.table({"id": [1, 2], "month": ["2025-09", "2025-10"], "v": ["a", "b"]})
    pq.write_to_dataset(table, folder := tmp_path / "run=7" / "orders", partition_cols=["month"])
    (folder / "_SUCCESS").touch()
    assert run_tables(tmp_path, folder, "id,month,v\n1,2025-09,a\n2,2025-10,b\n").verdict == "reconciled"


def test_blank_and_repeated_headers_keep_their_columns(tmp_path):
    result = run_tables(tmp_path, "id,v,V,\n1,a,b,c\n", "id,v,V,\n1,a,x,y\n")
    assert result.changed_by_column == {"V_2": 1, "column_4": 1}


def test_a_row_that_is_only_named_total_is_data(tmp_path):
    table = "id,country,v\nShell,GB,5\nTotal,FR,7\n"
    assert changed_keys(run_tables(tmp_path, table, table.replace("FR", "US"))) == ["Total"]


@pytest.mark.parametrize("key", ["key: [id]", "key: []"])
def test_a_note_beside_the_table_does_not_move_the_header(key, tmp_path):
    book = workbook(S=[["id", "name"], ["A", "x"], ["B", "y", None, "check", "this"], ["C", "z"]])
    assert read(tmp_path, "a.xlsx", book, "id,name\nA,x\n", terms=key).scope.layout.readings.source.header_row == 1


def test_backslashes_and_loose_quotes_stay_in_their_cells(tmp_path):
    clean = 'id,v\n1,"say ""hi"""\n2,C:\\temp\n'
    assert read(tmp_path, "a.csv", clean.replace('""hi""', r"\"hi\""), clean).verdict == "reconciled"
    assert read(tmp_path, "a.tsv", 'id\tv\n1\t"Best" shop\n', 'id,v\n1,"""Best"" shop"\n').verdict == "reconciled"


def test_parquet_durations_keep_their_unit(tmp_path):
    for name, unit, values in (("a", "s", [5, 5]), ("b", "ms", [5000, 5])):
        pq.write_table(pa.table({"id": [1, 2], "v": pa.array(values, pa.duration(unit))}), tmp_path / f"{name}.parquet")
    assert changed_keys(run_tables(tmp_path, tmp_path / "a.parquet", tmp_path / "b.parquet")) == ["2"]


@pytest.mark.parametrize("foot", ["Grand total,,,1300.00", "Total,,,0", "Total (5 rows),,,1227.35"])
def test_a_total_that_disagrees_shows_that_rows_were_lost(foot, tmp_path):
    assert blocking(read(tmp_path, "a.csv", f"{CLEAN}{foot}\n")) == {"control_total:source"}


def test_a_single_column_keeps_its_commas(tmp_path):
    assert run_tables(tmp_path, "id\n1,5\n2,25\n", "id\n1,5\n2,25\n").counts.equal == 2


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.xlsx", workbook(S=[HEADER, *ROWS[:2], [3, "#REF!", *ROWS[2][2:]]])), ("a.xls", old_workbook(error=True))],
    ids=["xlsx", "xls"],
)
def test_an_error_cell_does_not_turn_into_nothing(name, content, tmp_path):
    assert changed_keys(read(tmp_path, name, content)) == ["3"]


def test_json_lines_keep_every_digit_and_tell_empty_text_from_null(tmp_path):
    (tmp_path / "b.jsonl").write_text('{"id": 1, "v": 0.12345678901234567891, "t": null}')
    result = read(tmp_path, "a.jsonl", '{"id": 1, "v": 0.12345678901234567892, "t": ""}', tmp_path / "b.jsonl")
    assert result.changed_by_column == {"v": 1, "t": 1}


@pytest.mark.parametrize(
    ("name", "content", "quoted"),
    [
        ("a.xlsx", workbook(S=[["n", "code", "mixed", "none"], [1, "1.10", "7"], [2, None, 8]]), ["code"]),
        ("a.jsonl", b'{"n": 1, "code": "1.10", "mixed": "7", "none": null}\n{"n": 2, "mixed": 8}', ["code"]),
        ("a.csv", b'n,code\n1,"1.10"\n', []),
    ],
    ids=["xlsx", "jsonl", "csv"],
)
def test_a_column_is_quoted_where_its_format_has_numbers_and_it_holds_only_text(name, content, quoted, tmp_path):
    (tmp_path / name).write_bytes(content)
    table = open_file(tmp_path / name, name, ReadOptions(), tmp_path).load(duckdb.connect(), "source")
    assert [column.name for column in table.columns if column.quoted] == quoted


def test_a_workbook_keeps_the_time_of_day(tmp_path):
    book = workbook(S=[["id", "at"], [1, datetime(2025, 1, 2, 3, 4, 5)], [2, datetime(2025, 1, 2)]])
    assert read(tmp_path, "a.xlsx", book, "id,at\n1,2025-01-02 03:04:05\n2,2025-01-02\n").verdict == "reconciled"


def locked_zip():
    content = bytearray(zipped(a_csv=CLEAN))
    content[content.index(b"PK\x01\x02") + 8] |= 1
    return bytes(content)


REFUSED = {
    "empty.csv": (b"", "is empty"),
    "blank.csv": (b"\n \n,,\n", "is empty"),
    "long row.csv": (f'{CLEAN}4,"two\nlines",,\n5,a,b,c,d\n', "5 cells on line 7"),
    "short row.csv": (f"{CLEAN}4,a\n", "2 cells on line 5"),
    "open quote.csv": (f'{CLEAN}4,"a', "quote on line 5"),
    "two encodings.csv": (CLEAN.encode() + "4,é,,\n".encode("cp1252"), "not UTF-8 text at line 5.*`encoding`"),
    "japanese.csv": ("id,name\n1,東京、大阪\n".encode("shift_jis"), "not UTF-8, UTF-16 or Windows-1252.*`encoding`"),
    "binary.csv": (bytes(range(1, 32)) * 9, "not text"),
    "long cell.csv": (f"{CLEAN}4,{'x' * (limits.MAX_CELL_CHARACTERS + 1)},,\n", "more than 1,000,000 characters"),
    "long cell of many lines.csv": (
        f'{CLEAN * 99}4,"' + "some text\n" * 100_001 + '",,\n',
        "more than 1,000,000 characters",
    ),
    "late long cell.csv": (f"{CLEAN * 99}4,{'x' * (limits.MAX_CELL_CHARACTERS + 1)},,\n", "more than 1,000,000"),
    "wide.csv": (",".join(f"c{n}" for n in range(limits.MAX_COLUMNS + 1)), "the limit is 5,000"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-9], "cut short"),
    "cut.xlsx": (FORMS["plain.xlsx"][:-200], "cut short"),
    "cut.xls": (FORMS["old.xls"][:700], "cut short"),
    "cut.parquet": (parquet()[:-20], "cut short"),
    "cut.jsonl": (JSON_LINES[:-3], "line 4"),
    "list.json": ("[\n{}\n]", "one object on each line"),
    "really text.xlsx": (CLEAN, "named like an Excel workbook.*plain text"),
    "really excel.csv": (FORMS["plain.xlsx"], "named like plain text.*Excel"),
    "page.xls": ("<html><table></table></html>", "a web page"),
    "locked.xlsx": (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "password"),
    "locked.zip": (locked_zip(), "password"),
    "two.zip": (zipped(a_csv=CLEAN, b_csv=CLEAN), "b.csv is the very same file as a.csv"),
    "nested.zip": (zipped(a_zip=zipped(a_csv=CLEAN)), "archive inside an archive"),
    "uncalculated.xlsx": (workbook(S=[["id", "v"], [1, "=1+1"]]), "formula in B2"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(name, tmp_path):
    content, cause = REFUSED[name]
    with pytest.raises(ReconError, match=cause):
        read(tmp_path, name, content)


def test_a_row_may_be_longer_than_any_one_cell_may(tmp_path):
    long = "é" * limits.MAX_CELL_CHARACTERS
    content = "id,a,b\n" + "".join(f"{n},x,y\n" for n in range(300)) + f"300,{long},{long}\n"
    (changed,) = read(tmp_path, "a.csv", content, content.replace("é\n", "e\n")).rows.page()
    assert (changed.source, changed.columns) == ({"a": long, "b": long}, ["b"])


def test_an_archive_may_not_unpack_without_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PACKING_FLOOR_BYTES", 1000)
    with pytest.raises(ReconError, match="unpacks to more than"):
        read(tmp_path, "a.csv.gz", gzip.compress(b"0" * 5_000_000))
