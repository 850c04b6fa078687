"""Loads rows of text cells into DuckDB. Every text file and workbook is read through here."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

import duckdb

from recon_core.agreement import ReadOptions, fold_name
from recon_core.duck import Database, all_of, has_rows, literal, literals, one_row
from recon_core.errors import SourceError
from recon_core.result import Caveat, FileReading, NotChecked, Remedy, SetAsideLine
from recon_core.result.survey import LINE_WORDS
from recon_core.sources import limits
from recon_core.sources.files import notes
from recon_core.sources.files.balances import take_balances
from recon_core.sources.files.footer import take_total_row
from recon_core.sources.files.formats import empty
from recon_core.sources.files.header import (
    SAMPLE_ROWS,
    Head,
    RowCells,
    Shape,
    filled,
    find_header,
    is_number_or_date,
    usual_width,
)
from recon_core.sources.files.lines import Lines, Misfit
from recon_core.sources.files.subtotals import take_subtotals
from recon_core.sources.table import Column, Table, distinct_names
from recon_core.text import counted, listed

_TEXT_FORMULA = r'^="([^"]*)"$'
_ROWS_FOR_FORMULAS = 10_000
NumberedRows = Iterator[tuple[int, list[str]]]  # each with the line or row where it starts


def split_head(
    rows: NumberedRows, name: str, options: ReadOptions, expected: Collection[str]
) -> tuple[Head, NumberedRows]:
    """Find the header, and return it with the rows below it. `expected` are column names that help to find it."""
    stated_line = options.header_row
    sample = list(islice(rows, SAMPLE_ROWS + (stated_line or 0)))
    if not options.has_header:
        return _without_header([cells for _, cells in sample], name, options), chain(sample, rows)
    if stated_line:
        at = next((at for at, (line, cells) in enumerate(sample) if line == stated_line and filled(cells)), None)
        if at is None:
            raise SourceError(f"{name} has nothing on line {stated_line}. Correct `header_row` under `read`.")
    elif (at := find_header([cells for _, cells in sample], expected)) is None:
        raise empty(name)
    line, cells = sample[at]
    limits.check_columns(len(cells), name)
    above = [each for _, each in sample[:at] if filled(each)]
    names_the_key = bool(expected) and set(expected) <= set(map(fold_name, cells))
    may_be_data = not (stated_line or names_the_key) and any(map(is_number_or_date, cells))
    doubtful = []
    if above or may_be_data:
        shape, apart = Shape.of(cells, (below for _, below in sample[at + 1 :])), False
        if may_be_data and shape.is_a_row(cells):
            raise SourceError(
                f"{name} seems to have no header: row {line} holds data like the rows below it. Export it with its "
                f"column names, or set `header: false` or `names` under `read`. If that row is the header, set "
                f"`header_row: {line}`."
            )
        for number, title in reversed(sample[:at]):
            apart = apart or not filled(title)
            if shape.could_hold(title, apart=apart):
                doubtful.append(number)
    return Head(cells, line, above, at - len(above), tuple(sorted(doubtful))), chain(sample[at + 1 :], rows)


def _without_header(sample: Sequence[RowCells], name: str, options: ReadOptions) -> Head:
    width, names = usual_width(sample)[0], options.names or tuple(options.positions)
    if not width:
        raise empty(name)
    if names and len(names) != width:
        raise SourceError(f"{name} has {counted(width, 'column')}, and `names` lists {len(names):,}. Correct `names`.")
    limits.check_columns(width, name)
    return Head(names or [f"column_{at + 1}" for at in range(width)])


def load_rows(db: Database, relation: str, rows: Iterable[RowCells], width: int, scratch: Path, name: str) -> None:
    """Store rows of exactly `width` cells."""
    path = scratch / "rows.csv"
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    # Left to itself, DuckDB would take a carriage return in the first row for the end of a line.
    try:
        _load(db, relation, path, width, ",", 0, limits.MAX_LINE_BYTES, ", new_line = '\\n'")
    except duckdb.InvalidInputException as problem:
        # A row may span lines, and a character may take several bytes.
        if "Maximum line size" in str(problem):
            raise limits.line_too_long(f"A row of {name}") from None
        raise
    path.unlink()


def load_csv(db: Database, relation: str, path: Path, width: int, delimiter: str, skip: int) -> None:
    """Store the rows after `skip`. DuckDB refuses a file with a row so long that a cell might pass the limit."""
    _load(db, relation, path, width, delimiter, skip, limits.MAX_CELL_CHARACTERS)


def _load(
    db: Database, relation: str, path: Path, width: int, delimiter: str, skip: int, longest_row: int, more: str = ""
) -> None:
    columns = ", ".join(f"r{at}: 'VARCHAR'" for at in range(width))
    # DuckDB sets its whole buffer aside, however small the file is.
    room = limits.MAX_LINE_BYTES if path.stat().st_size > 2_000_000 else 2_000_001
    db.execute(
        f"CREATE OR REPLACE TABLE {relation} AS FROM read_csv({literal(str(path))}, columns = {{{columns}}}, "
        f"auto_detect = false, header = false, skip = {skip}, delim = {literal(delimiter)}, quote = '\"', "
        f"escape = '\"', strict_mode = true, compression = 'none', hive_partitioning = false, "
        f"max_line_size = {min(longest_row, room)}, buffer_size = {room * 2}{more})"
    )


@dataclass(frozen=True)
class Grid:
    """A file's cells below its header, stored as text with a row for each line."""

    db: Database
    relation: str
    name: str
    head: Head
    empty_rows: int = 0  # at its end, which were not stored
    misfits: Mapping[int, Misfit] = field(default_factory=dict)  # as in `Lines`

    def table(self, options: ReadOptions, reading: FileReading, key: Collection[str]) -> tuple[Table, list[int]]:
        """Make a table of the rows that are data. Returns it with the position of each of its columns in the file."""
        db, relation, head, name = self.db, self.relation, self.head, self.name
        # The cheap first test keeps the others off nearly every row.
        blank = all_of(f"coalesce(trim(r{at}, ' \t\r\n\u00a0'), '') = ''" for at in range(len(head.cells)))
        is_empty = f"CASE WHEN r0 >= '!' AND r0 < '~' THEN false ELSE {blank} END"
        empty_rows = self.empty_rows + head.empty + one_row(db, f"DELETE FROM {relation} WHERE {is_empty}")[0]
        table = Table(relation, _as_text(head.cells, name, lambda caveat: None), name, blank_is_null=True)
        _unwrap_texts(db, table)
        apply_nulls(db, table, options.nulls)
        has_total = _set_lines_aside(Lines(db, table, head, dict(self.misfits)), options, key)
        kept = [
            at for at, cell in enumerate(head.cells) if cell.strip() or has_rows(db, f"{relation} WHERE r{at} <> ''")
        ]
        table = replace(table, columns=_as_text([head.cells[at] for at in kept], name, table.caveats.append))
        if len(kept) < len(head.cells):
            selected = ", ".join(f"r{old} AS r{new}" for new, old in enumerate(kept))
            db.execute(f"CREATE OR REPLACE TABLE {relation} AS SELECT {selected} FROM {relation}")
        table.reading = replace(reading, header_row=head.line or None, total_row=has_total)
        if head.doubtful:
            table.not_checked.append(_rows_above_header(table, head, stated=bool(options.header_row)))
        skipped = [counted(empty_rows, "empty row")] if empty_rows else []
        if titles := len(head.above) - len(head.doubtful):
            skipped.insert(0, f"{counted(titles, 'title line')} above the header")
        if skipped:
            table.caveats.append(Caveat("skipped_rows", f"{' and '.join(skipped)} of {name} held no data."))
        return table, kept


def _as_text(header: RowCells, name: str, note: Callable[[Caveat], None]) -> list[Column]:
    names = distinct_names((re.sub(_TEXT_FORMULA, r"\1", cell) for cell in header), name, note)
    return [Column(each, "text", untyped=True, never_empty=True) for each in names]


def _unwrap_texts(db: Database, table: Table) -> None:
    """Read ="0041" as 0041. Exports write codes so, to keep a spreadsheet from dropping their zeros."""
    wrapped = (f"bool_or(starts_with(r{at}, '=\"'))" for at in range(len(table.columns)))
    found = one_row(db, f"SELECT {', '.join(wrapped)} FROM (FROM {table.relation} LIMIT {_ROWS_FOR_FORMULAS})")
    for at in (at for at, is_wrapped in enumerate(found) if is_wrapped):
        text = f"nullif(regexp_replace(r{at}, {literal(_TEXT_FORMULA)}, '\\1'), '')"
        db.execute(f"UPDATE {table.relation} SET r{at} = {text} WHERE starts_with(r{at}, '=')")


def _set_lines_aside(lines: Lines, options: ReadOptions, key: Collection[str]) -> bool:
    """Take out the lines that are no data, and check the rows against them. Returns whether the last is a total."""
    table, counts = lines.table, []
    notes.take_agreed_lines(lines, options.skip_lines)
    if not options.keep_lines:
        notes.take_rules_and_headers(lines)
        notes.check_for_cuts(lines, options.skip_lines)
        counts = notes.take_notes(lines)
        take_balances(lines, key)
        take_subtotals(lines, key)
    wants_total = not options.keep_lines if options.total_row is None else options.total_row
    has_total = wants_total and take_total_row(lines, key, stated=bool(options.total_row))
    _check_misfits(lines)
    notes.check_row_counts(lines, counts)
    table.set_aside.sort(key=lambda each: each.row)
    if agreed := [each for each in table.set_aside if each.kind == "agreed"]:
        text = f"The terms leave out {counted(len(agreed), 'line')} of {table.name}, in {_rows(agreed)}."
        table.not_checked.append(NotChecked(f"skip_lines:{table.side}", text, blocking=False))
    kinds = {kind: [each for each in table.set_aside if each.kind == kind] for kind in LINE_WORDS if kind != "agreed"}
    found = [f"{counted(len(own), *LINE_WORDS[kind])} in {_rows(own)}" for kind, own in kinds.items() if own]
    if found and not (has_total and len(found) == 1):
        text = f"Not data in {table.name}, and so set aside: {'; '.join(found)}."
        sections = " Which section a row stands in is not compared." if kinds["heading"] or kinds["subtotal"] else ""
        table.caveats.append(Caveat("lines_set_aside", text + sections))
    return has_total


def _rows(lines: Sequence[SetAsideLine]) -> str:
    return f"{'rows' if lines[1:] else 'row'} {listed((f'{each.row:,}' for each in lines), most=4)}"


def _check_misfits(lines: Lines) -> None:
    """A short row among whole ones has left out its empty last cells. At the end, the file may have been cut short."""
    if not lines.misfits:
        return
    rows = {each.at for each in lines.last(1)}
    widths, is_every_row = Counter(each.cells for each in lines.misfits.values()), len(lines.misfits) == lines.count()
    for at, each in lines.misfits.items():
        if each.cells > lines.width or (at in rows and widths[each.cells] == 1) or is_every_row:
            raise misfit(lines.table.name, lines.head, each)
    text = (
        f"{lines.table.name} has {counted(len(lines.misfits), 'row')} with too few cells, from row "
        f"{lines.number(min(lines.misfits)):,}. The missing cells at the end were read as empty."
    )
    lines.table.caveats.append(Caveat("short_rows", text))


def misfit(name: str, head: Head, row: Misfit) -> SourceError:
    line, cells = row.line, row.cells
    usual = f"its header on line {head.line} has" if head.line else "most lines have"
    remedy = (
        "Put quotes around a cell that holds the delimiter"
        if cells > len(head.cells)
        else "The file may be cut short. Export it again"
    )
    return SourceError(
        f"{name} has {counted(cells, 'cell')} on line {line:,}, but {usual} {len(head.cells)}. {remedy}, or if that "
        "line is no data, list how it begins under `skip_lines`. `delimiter` and `header_row` correct the reading."
    )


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
