"""Loads rows of text cells into DuckDB. Every text file and workbook is read through here."""

import csv
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from recon_core.agreement import ReadOptions
from recon_core.duck import Database, all_of, has_rows, literal, literals, one_row
from recon_core.errors import SourceError
from recon_core.result import Caveat, FileReading, NotChecked, Remedy
from recon_core.sources import limits
from recon_core.sources.files.footer import take_total_row
from recon_core.sources.files.formats import empty
from recon_core.sources.files.header import SAMPLE_ROWS, RowCells, Shape, filled, find_header
from recon_core.sources.table import Column, Table, distinct_names
from recon_core.text import counted

NumberedRows = Iterator[tuple[int, list[str]]]  # each with the line or row where it starts


@dataclass(frozen=True)
class Head:
    """The header, and what stands above it."""

    cells: RowCells
    line: int
    titles: int
    empty: int
    doubtful: tuple[int, ...]  # the lines of the titles that could be data


def split_head(
    rows: NumberedRows, name: str, stated_line: int | None, expected: Collection[str]
) -> tuple[Head, NumberedRows]:
    """Find the header, and return it with the rows below it. `expected` are column names that help to find it."""
    sample = list(islice(rows, SAMPLE_ROWS + (stated_line or 0)))
    if stated_line:
        at = next((at for at, (line, cells) in enumerate(sample) if line == stated_line and filled(cells)), None)
        if at is None:
            raise SourceError(f"{name} has nothing on line {stated_line}. Correct `header_row` under `read`.")
    elif (at := find_header([cells for _, cells in sample], expected)) is None:
        raise empty(name)
    line, cells = sample[at]
    limits.check_columns(len(cells), name)
    titles = sum(bool(filled(above)) for _, above in sample[:at])
    doubtful = []
    if titles:
        shape, apart = Shape.of(cells, (below for _, below in sample[at + 1 :])), False
        for number, above in reversed(sample[:at]):
            apart = apart or not filled(above)
            if shape.could_hold(above, apart=apart):
                doubtful.append(number)
    return Head(cells, line, titles, at - titles, tuple(sorted(doubtful))), chain(sample[at + 1 :], rows)


def load_rows(db: Database, relation: str, rows: Iterable[RowCells], width: int, scratch: Path) -> None:
    """Store rows of exactly `width` cells."""
    path = scratch / "rows.csv"
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    _load(db, relation, path, width, ",", 0, limits.MAX_LINE_BYTES)
    path.unlink()


def load_csv(db: Database, relation: str, path: Path, width: int, delimiter: str) -> None:
    """Store the rows below the first. DuckDB refuses a file with a row so long that a cell might pass the limit."""
    _load(db, relation, path, width, delimiter, 1, limits.MAX_CELL_CHARACTERS)


def _load(db: Database, relation: str, path: Path, width: int, delimiter: str, skip: int, longest_row: int) -> None:
    columns = ", ".join(f"r{at}: 'VARCHAR'" for at in range(width))
    # DuckDB sets its whole buffer aside, however small the file is.
    room = limits.MAX_LINE_BYTES if path.stat().st_size > 2_000_000 else 2_000_001
    db.execute(
        f"CREATE OR REPLACE TABLE {relation} AS FROM read_csv({literal(str(path))}, columns = {{{columns}}}, "
        f"auto_detect = false, header = false, skip = {skip}, delim = {literal(delimiter)}, quote = '\"', "
        f"escape = '\"', strict_mode = true, compression = 'none', hive_partitioning = false, "
        f"max_line_size = {min(longest_row, room)}, buffer_size = {room * 2})"
    )


def finish(
    db: Database,
    relation: str,
    name: str,
    head: Head,
    options: ReadOptions,
    reading: FileReading,
    empty_rows: int,
    key: Collection[str],
) -> Table:
    """Turn the stored cells into a table: drop empty rows and columns, apply `nulls`, and take off a total row."""
    width = len(head.cells)
    # The cheap first test keeps the others off nearly every row.
    blank = all_of(f"coalesce(trim(r{at}, ' \t\r\n\u00a0'), '') = ''" for at in range(width))
    empty_rows += one_row(
        db, f"DELETE FROM {relation} WHERE CASE WHEN r0 >= '!' AND r0 < '~' THEN false ELSE {blank} END"
    )[0]
    table = Table(relation, [], name, blank_is_null=True)
    kept = [at for at, cell in enumerate(head.cells) if cell.strip() or has_rows(db, f"{relation} WHERE r{at} <> ''")]
    names = distinct_names((head.cells[at] for at in kept), name, table.caveats.append)
    if len(kept) < width:
        selected = ", ".join(f"r{old} AS r{new}" for new, old in enumerate(kept))
        db.execute(f"CREATE OR REPLACE TABLE {relation} AS SELECT {selected} FROM {relation}")
    table.columns = [Column(each, "text", untyped=True, never_empty=True) for each in names]
    apply_nulls(db, table, options.nulls)
    has_total = options.total_row is not False and take_total_row(db, table, key, stated=bool(options.total_row))
    table.reading = replace(reading, header_row=head.line, total_row=has_total)
    if head.doubtful:
        table.not_checked.append(_rows_above_header(table, head, stated=bool(options.header_row)))
    skipped = []
    if titles := head.titles - len(head.doubtful):
        skipped.append(f"{counted(titles, 'title line')} above the header")
    if empty_rows + head.empty:
        skipped.append(counted(empty_rows + head.empty, "empty row"))
    if skipped:
        table.caveats.append(Caveat("skipped_rows", f"{' and '.join(skipped)} of {name} held no data."))
    return table


def _rows_above_header(table: Table, head: Head, *, stated: bool) -> NotChecked:
    """The note on rows that could be data. It blocks the run unless the header's row is `stated`."""
    text = (
        f"{table.name} has {counted(len(head.doubtful), 'row')} above its header that could be data, from row "
        f"{head.doubtful[0]}. Only the rows below row {head.line} are compared."
    )
    if stated:
        return NotChecked(f"above_header:{table.side}", text, blocking=False)
    text += " Move the header to the top, or confirm that all above it is titles."
    titles_only = Remedy(f"Everything above row {head.line} is titles", {"read": {"header_row": head.line}})
    return NotChecked(f"above_header:{table.side}", text, blocking=True, remedies=(titles_only,))


def apply_nulls(db: Database, table: Table, words: Sequence[str]) -> None:
    """Turn the cells that hold one of these words into NULL."""
    if words:
        changes = (f"r{at} = if(trim(r{at}) IN ({literals(words)}), NULL, r{at})" for at in range(len(table.columns)))
        db.execute(f"UPDATE {table.relation} SET {', '.join(changes)}")
