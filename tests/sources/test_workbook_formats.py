"""The workbook formats that no library here writes, each built from its parts, and sheets that are awkward to read."""

import io
import struct
import tracemalloc
import zipfile

import openpyxl
import pytest
import xlsxwriter

from recon_core import ReconError
from tests.sources.test_files import read, workbook
from tests.support.tables import changed_keys

CLEAN = "id,name,amount\n1,Zoë,12.5\n2,,-7.25\n"
ERROR = object()
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def table(name=None):
    return [["id", "name", "amount"], [1, "Zoë", 12.5], [2, name, -7.25]]


def packed(parts):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return content.getvalue()


def xlsx(rows):
    return workbook(S=[["#DIV/0!" if cell is ERROR else cell for cell in row] for row in rows])


def strict(rows):
    with zipfile.ZipFile(io.BytesIO(xlsx(rows))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    for old, new in (
        (
            b"http://schemas.openxmlformats.org/spreadsheetml/2006/main",
            b"http://purl.oclc.org/ooxml/spreadsheetml/main",
        ),
        (OFFICE.encode(), b"http://purl.oclc.org/ooxml/officeDocument/relationships"),
    ):
        parts = {name: data.replace(old, new) for name, data in parts.items()}
    return packed(parts)


def ods(rows, below=""):
    def cell(value):
        kind = (
            'office:value-type="string"'
            if isinstance(value, str)
            else f'office:value-type="float" office:value="{value}"'
        )
        if value is ERROR:
            kind, value = 'office:value-type="string" office:string-value="" calcext:value-type="error"', "#DIV/0!"
        return (
            "<table:table-cell/>"
            if value is None
            else f"<table:table-cell {kind}><text:p>{value}</text:p></table:table-cell>"
        )

    spaces = " ".join(f'xmlns:{each}="urn:{each}"' for each in ("office", "table", "text", "calcext"))
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    content = (
        f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="S">{body}{below}'
        "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return packed({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def xlsb(rows):
    def record(kind, data=b""):
        return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(data)]) + data

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    def cell(at, value):
        place = struct.pack("<II", at, 0)
        if value is ERROR:
            return record(3, place + b"\x07")
        return record(6, place + text(value)) if isinstance(value, str) else record(5, place + struct.pack("<d", value))

    def related(kind, target):
        return f'<Relationships><Relationship Id="r1" Type="{OFFICE}/{kind}" Target="{target}"/></Relationships>'

    lines = b"".join(
        record(0, struct.pack("<I13x", line))
        + b"".join(cell(at, each) for at, each in enumerate(row) if each is not None)
        for line, row in enumerate(rows)
    )
    extent = record(148, struct.pack("<4I", 0, len(rows) - 1, 0, 2))
    listed = record(143) + record(156, struct.pack("<II", 0, 1) + text("r1") + text("S")) + record(144)
    return packed(
        {
            "[Content_Types].xml": "<Types/>",
            "_rels/.rels": related("officeDocument", "xl/workbook.bin"),
            "xl/_rels/workbook.bin.rels": related("worksheet", "worksheets/sheet1.bin"),
            "xl/workbook.bin": record(131) + listed + record(157) + record(132),
            "xl/worksheets/sheet1.bin": record(129) + extent + record(145) + lines + record(146) + record(130),
        }
    )


@pytest.mark.parametrize("write", [xlsx, strict, ods, xlsb])
def test_a_format_is_read_and_an_error_never_equals_an_empty_cell(write, tmp_path):
    assert read(tmp_path, "book", write(table()), CLEAN).verdict == "reconciled"
    result = read(tmp_path, "book", write(table(ERROR)), CLEAN)
    assert changed_keys(result) == ["2"]
    assert read(tmp_path, "book", write(table(ERROR)), CLEAN.replace("2,,", "2,#DIV/0!,")).counts.changed == 0


def test_a_carriage_return_in_the_first_row_stays_in_its_cell(tmp_path):
    with zipfile.ZipFile(io.BytesIO(xlsx(table()))) as archive:
        parts = {name: archive.read(name).replace(b"Zo", b"Z_x000D_o") for name in archive.namelist()}
    assert read(tmp_path, "a.xlsx", packed(parts), CLEAN.replace("Zoë", '"Z\roë"')).verdict == "reconciled"


def test_a_stray_cell_far_away_costs_no_more_than_one_nearby_and_is_not_passed_over(tmp_path):
    book = openpyxl.load_workbook(io.BytesIO(xlsx(table())))
    book.active["ALL1048576"] = "stray"
    book.save(content := io.BytesIO())
    tracemalloc.start()
    try:
        result = read(tmp_path, "a.xlsx", content.getvalue(), CLEAN)
        assert tracemalloc.get_traced_memory()[1] < 100_000_000
    finally:
        tracemalloc.stop()
    assert result.counts.equal == 2
    assert result.verdict != "reconciled" or any("note" in each.text for each in result.caveats)


def test_the_empty_rows_that_fill_an_ods_sheet_are_not_read(tmp_path):
    filler = '<table:table-row table:number-rows-repeated="1048573">'
    filler += '<table:table-cell table:number-columns-repeated="16384"/>'
    assert read(tmp_path, "a.ods", ods(table(), f"{filler}</table:table-row>"), CLEAN).verdict == "reconciled"


def test_a_damaged_part_that_sheets_share_is_refused(tmp_path):
    with zipfile.ZipFile(io.BytesIO(xlsx(table()))) as archive:
        stored = packed({name: archive.read(name) for name in archive.namelist()})
    with pytest.raises(ReconError, match="damaged"):
        read(tmp_path, "a.xlsx", stored.replace(b"Zo", b"Zu"), CLEAN.replace("Zo", "Zu"))


def test_a_formula_has_the_digits_that_excel_exports_and_a_stored_number_all_of_its_own(tmp_path):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for line, row in enumerate([["id", "v"], [1], [2, 0.1234567890123456], [3]]):
            sheet.write_row(line, 0, row)
        sheet.write_formula("B2", "=1/3", None, 1 / 3)
        sheet.write_formula("B4", "=12345678901234+0.56", None, 12345678901234.56)
    exported = "id,v\n1,0.333333333333333\n2,0.123456789012346\n3,12345678901234.6\n"
    assert changed_keys(read(tmp_path, "a.xlsx", content.getvalue(), exported)) == ["2", "3"]


def test_parts_that_are_named_with_backslashes_are_found(tmp_path):
    with zipfile.ZipFile(io.BytesIO(xlsx(table()))) as archive:
        parts = {name.replace("/", "\\"): archive.read(name) for name in archive.namelist()}
    assert read(tmp_path, "a.xlsx", packed(parts), CLEAN).verdict == "reconciled"
