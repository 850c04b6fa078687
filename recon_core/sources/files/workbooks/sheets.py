"""A workbook's sheets as rows of Python values, and the part of reading them that the zipped formats share."""

import re
import shutil
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import time, timedelta
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import fromstring
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from recon_core.errors import SourceError

MOST_ROWS = {"xlsx": 1_048_576, "xlsb": 1_048_576, "ods": 1_048_576, "xls": 65_536}
Rows = list[list[Any]]  # all of one length, from cell A1. An empty cell is ""
_SMALL_AREA = 2_000_000
_CELLS_PER_FILLED = 40


@dataclass
class Sheet:
    rows: Rows = field(default_factory=list)
    formulas: int = 0
    uncalculated: list[str] = field(default_factory=list)  # cells such as B2, with no value or only a placeholder
    results: set[float] = field(default_factory=set)  # of formulas

    def as_excel_shows(self) -> Rows:
        """The rows, with each formula's result at the 15 digits that Excel shows and exports. No cent is lost so."""
        shown = {each: own for each in self.results if abs(each) < 1e12 and (own := float(f"{each:.15g}")) != each}
        if not shown:
            return self.rows
        return [[shown.get(cell, cell) if type(cell) is float else cell for cell in row] for row in self.rows]


SheetReaders = dict[str, Callable[[], Sheet]]  # visible sheets first


def sheet_names(path: Path) -> list[str]:
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        tables = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    return [each.name for each in sorted(tables, key=lambda each: each.visible != SheetVisibleEnum.Visible)]


def read_rows(path: Path, sheet: str) -> Rows:
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        return book.get_sheet_by_name(sheet).to_python(skip_empty_area=False)


def read_office_rows(path: Path, sheet: str, scratch: Path) -> Rows:
    """As `read_rows`, but a duration keeps its microseconds, and a number below zero does not become a time of day."""
    rows = read_rows(path, sheet)
    if {time, timedelta}.isdisjoint(map(type, chain.from_iterable(rows))):
        return rows
    columns = enumerate(zip(*rows, strict=True))
    timed = [at for at, column in columns if not {time, timedelta}.isdisjoint(map(type, column))]
    unstyled = with_parts(path, dict.fromkeys(("xl/styles.xml", "xl/styles.bin")), scratch / "unstyled")
    for row, stored in zip(rows, read_rows(unstyled, sheet), strict=True):
        for at in (at for at in timed if isinstance(stored[at], int | float)):
            if isinstance(row[at], timedelta):
                row[at] = duration(stored[at])
            elif isinstance(row[at], time) and stored[at] < 0:
                row[at] = stored[at]
    return rows


def duration(days: float) -> timedelta:
    """One date less another leaves a few microseconds of noise, which are rounded away."""
    exact, rounded = timedelta(days=days), timedelta(milliseconds=round(days * 86_400_000))
    return rounded if abs(exact - rounded) <= timedelta(microseconds=10) else exact


def with_parts(path: Path, parts: Mapping[str, bytes | None], to: Path) -> Path:
    """Copy a zipped workbook with other content for some of its parts. None leaves a part out."""
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(to, "w") as new:
        for name in old.namelist():
            if name not in parts:
                with old.open(name) as source, new.open(name.replace("\\", "/"), "w", force_zip64=True) as copy:
                    shutil.copyfileobj(source, copy)
            elif (content := parts[name]) is not None:
                new.writestr(name, content)
    return to


def check_parts(archive: zipfile.ZipFile) -> None:
    """Raise if a part that all sheets share is damaged. python-calamine stops short of its checksum."""
    for each in (each for each in archive.infolist() if not re.search("/(worksheets|media)/[^/]*$", each.filename)):
        with archive.open(each) as part:
            while part.read(1 << 22):
                pass


def related_parts(archive: zipfile.ZipFile, part: str) -> dict[str, str]:
    """The parts that a part of an Office file refers to, by the ids of its references."""
    own = PurePosixPath(part)
    listed: Element = fromstring(archive.read(f"{own.parent}/_rels/{own.name}.rels".removeprefix("./")))
    names = {name.lower(): name for name in archive.namelist()}
    targets = {each.get("Id", ""): str(own.parent / each.get("Target", "")).lstrip("/") for each in listed}
    return {reference: names.get(target.lower(), target) for reference, target in targets.items()}


def is_sparse(rows: int, columns: int, filled: int) -> bool:
    """Whether a sheet's area is out of all proportion to its cells. The reader would set room aside for all of it."""
    return rows * columns > max(_SMALL_AREA, filled * _CELLS_PER_FILLED)


def too_sparse(name: str) -> SourceError:
    return SourceError(
        f"{name} has cells that lie far from its table. Press Ctrl+End in that sheet to find the last one, and delete "
        "it, or save the sheet as CSV."
    )


def address(row: int, column: int) -> str:
    """A cell's name, such as B2. Both count from 1."""
    letters = ""
    while column:
        column, rest = divmod(column - 1, 26)
        letters = chr(ord("A") + rest) + letters
    return f"{letters}{row}"
