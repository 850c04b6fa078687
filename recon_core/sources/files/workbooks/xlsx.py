"""Excel's XML formats, Strict among them. A sheet's XML is searched for what python-calamine would hide or choke on."""

import re
import zipfile
from collections.abc import Iterable
from functools import partial, reduce
from pathlib import Path

from defusedxml.ElementTree import fromstring

from recon_core.errors import SourceError
from recon_core.sources.files.formats import damaged
from recon_core.sources.files.workbooks import sheets
from recon_core.sources.files.workbooks.sheets import Sheet, SheetReaders, address

_TAG = rb"<(?:\w+:)?"
_CALCULATE_ON_LOAD = re.compile(rb"""fullCalcOnLoad\s*=\s*["'](?:1|true)""")
_ERROR = re.compile(rb"(" + _TAG + rb"""c\s[^>]*?\bt=["'])e(?=["'])""")
_ROW = re.compile(rb"""row\s[^>]*?\br=["']([0-9]+)""")
_CELL = re.compile(rb"(" + _TAG + rb"""c\s[^>]*?\br=["'])([A-Za-z]+)([0-9]+)(["'][^>]*>)""")
_FORMULA = re.compile(
    _TAG + rb"c(\s[^>]*)?>\s*" + _TAG + rb"f(?:\s[^>]*)?(?:/>|>[^<]*</(?:\w+:)?f>)\s*"
    rb"(" + _TAG + rb"(?:v|is)\b[^>]*?(?:/>|>([^<]*)))?"
)
_NUMBER = re.compile(rb"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_LONGEST_GAP = 50  # empty rows that are kept between two filled ones, in a sheet that is drawn together


def open_xlsx(path: Path, name: str, scratch: Path) -> SheetReaders:
    with zipfile.ZipFile(path) as archive:
        if any("\\" in each for each in archive.namelist()):  # as some programs for Windows write them
            path = sheets.with_parts(path, {}, scratch / "renamed")
    with zipfile.ZipFile(path) as archive:
        sheets.check_parts(archive)
        book = next(
            each for each in sheets.related_parts(archive, "").values() if each.lower().endswith("workbook.xml")
        )
        described, related = archive.read(book), sheets.related_parts(archive, book)
    listed = (each for each in fromstring(described).iter() if each.tag.rpartition("}")[2] == "sheet")
    parts = {
        each.get("name"): related.get(next((value for key, value in each.items() if key.endswith("}id")), ""))
        for each in listed
    }
    on_load = _CALCULATE_ON_LOAD.search(described) is not None
    return {
        each: partial(_read, path, name, each, parts[each] or "", on_load, scratch) for each in sheets.sheet_names(path)
    }


def _read(path: Path, name: str, title: str, part: str, on_load: bool, scratch: Path) -> Sheet:
    with zipfile.ZipFile(path) as archive:
        xml = archive.read(part)
    sheet = Sheet()
    if re.search(rb"[<:]f[\s>/]", xml) if b":f" in xml else b"<f" in xml:
        _note_formulas(xml, on_load or _CALCULATE_ON_LOAD.search(xml) is not None, sheet)
    # The reader gives an error such as #DIV/0! as an empty cell, so it is shown one that holds the same text.
    safe = _drawn_together(_ERROR.sub(rb"\1str", xml) if b't="e"' in xml or b"t='e'" in xml else xml, name)
    if safe is not xml:
        path = sheets.with_parts(path, {part: safe}, scratch / "safe")
    del xml, safe
    sheet.rows = sheets.read_office_rows(path, title, scratch)
    return sheet


def _note_formulas(xml: bytes, on_load: bool, sheet: Sheet) -> None:
    """A program that cannot calculate saves 0, empty text or nothing for a formula, and leaves the work to Excel."""
    for found in _FORMULA.finditer(xml):
        sheet.formulas += 1
        attributes, saved, value = found[1] or b"", found[2], (found[3] or b"").strip()
        if len(value) > 15 and _NUMBER.fullmatch(value):
            sheet.results.add(float(value))
        if value and not (on_load and value in (b"0", b"0.0")):
            continue
        kind = re.search(rb"""\bt=["'](\w+)""", attributes)
        is_empty_text = bool(saved and kind and kind[1] in (b"str", b"inlineStr"))
        if (not value and (on_load or not is_empty_text)) or (value and (not kind or kind[1] == b"n")):
            named = re.search(rb"""\br=["'](\w+)""", attributes)
            sheet.uncalculated.append(named[1].decode() if named else _counted_address(xml, found.start(), sheet))


def _counted_address(xml: bytes, position: int, sheet: Sheet) -> str:
    """For a sheet that does not name its cells. Only the first few are ever shown."""
    if len(sheet.uncalculated) > 5:
        return ""
    rows = [each.end() for each in re.finditer(_TAG + rb"row[\s>]", xml[:position])]
    return address(len(rows), len(re.findall(_TAG + rb"c[\s>/]", xml[rows[-1] : position])) + 1)


def _drawn_together(xml: bytes, name: str) -> bytes:
    """The sheet without its empty columns and long runs of empty rows, if a stray cell lies far from the others."""
    rows = list(map(int, _ROW.findall(xml)))
    height = max(rows, default=1)
    widest = re.search(rb"""\sr=["'][A-Za-z]{2}""", xml) if b" r='" in xml else re.search(rb' r="[A-Za-z]{2}', xml)
    beyond = re.search(rb' r="[A-Za-z]+[0-9]{%d}' % (len(str(height)) + 1), xml)
    is_orderly = rows and len(set(rows)) == len(rows) and not beyond
    width = 26 if not widest else 16_384 if re.search(rb"""r=["'][A-Za-z]{3}[0-9]""", xml) else 702
    if is_orderly and not sheets.is_sparse(height, width, xml.count(b"c r=")):
        return xml
    cells = [(int(row), letters.upper()) for _, letters, row, rest in _CELL.findall(xml) if not rest.endswith(b"/>")]
    if len(set(cells)) < len(cells):
        raise damaged(name)  # two values for one cell
    lines, columns = sorted({row for row, _ in cells}), sorted({letters for _, letters in cells}, key=_column_number)
    if max(lines, default=height) > sheets.MOST_ROWS["xlsx"]:
        raise SourceError(f"{name} has more rows than Excel allows. Export it as CSV or Parquet.")
    if not cells or not sheets.is_sparse(lines[-1], _column_number(columns[-1]), len(cells)):
        return xml
    new_rows, new_columns = _closer(lines), {letters: at for at, letters in enumerate(columns, 1)}
    if sheets.is_sparse(new_rows[lines[-1]], len(columns), len(cells) * 10):
        raise sheets.too_sparse(name)

    def moved(cell: re.Match[bytes]) -> bytes:
        if cell[4].endswith(b"/>"):
            return b""
        return cell[1] + address(new_rows[int(cell[3])], new_columns[cell[2].upper()]).encode() + cell[4]

    return _CELL.sub(moved, xml)


def _closer(rows: Iterable[int]) -> dict[int, int]:
    moved, last, place = {}, 0, 0
    for row in rows:
        place += min(row - last, _LONGEST_GAP + 1)
        moved[row], last = place, row
    return moved


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: number * 26 + letter - ord("A") + 1, letters, 0)
