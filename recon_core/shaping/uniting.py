"""Makes one column of several, each of which may have its own type, decimal mark and order of day and month."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from recon_core.agreement import ReadOptions
from recon_core.comparison.columns.parsing import as_text
from recon_core.comparison.columns.profile import Profile, profile_columns
from recon_core.comparison.tables import raw_column
from recon_core.duck import Database, Sql
from recon_core.errors import SourceError
from recon_core.sources.spelling import numbers
from recon_core.sources.table import Column, Table

_DAY_AND_MONTH = r"^([^0-9]*)([0-9]{1,2})([-/.] ?)([0-9]{1,2})([-/.] ?[0-9]{2})"


@dataclass(frozen=True)
class Piece:
    """One table's column, with how its cells are written as far as that table shows."""

    table: Table
    at: int
    profile: Profile | None = None  # of a column whose cells decide its type
    mark: str | None = None
    day_first: bool | None = None

    @property
    def column(self) -> Column:
        return self.table.columns[self.at]


def pieces(db: Database, table: Table, read: ReadOptions) -> list[Piece]:
    untyped = [at for at, column in enumerate(table.columns) if column.untyped]
    profiles = dict(zip(untyped, profile_columns(db, table.relation, list(map(raw_column, untyped))), strict=True))
    marks = {each.mark for each in profiles.values() if each.kind == "number"} - {None}
    orders = {each.order for each in profiles.values() if each.kind in ("date", "timestamp")} - {None}
    if not marks and table.reading and table.reading.delimiter == ",":
        marks = {"."}
    found = []
    for at, column in enumerate(table.columns):
        if (profile := profiles.get(at)) is None:
            found.append(Piece(table, at, mark="." if column.kind == "number" else None))
            continue
        shown = (read.day_first, profile.order, *(orders if len(orders) == 1 else ()))
        mark = (
            column.decimal
            or read.decimal
            or profile.mark
            or (min(marks - {None}, key=str) if len(marks) == 1 else None)
        )
        order = next((each for each in shown if each is not None), None)
        is_dated = profile.kind in ("date", "timestamp")
        found.append(Piece(table, at, profile, mark if profile.kind == "number" else None, order if is_dated else None))
    return found


def unite(found: Sequence[Piece], name: str) -> tuple[Column, list[Sql]]:
    """The column that holds them all, and the SQL for each one's cells in it.

    Pieces that show no convention of their own are taken to share that of the others, unless those disagree.
    """
    columns = {replace(each.column, name=name) for each in found}
    cells = [raw_column(each.at) for each in found]
    marks = {each.mark for each in found if each.mark and _has_decimals(each)}
    if len(columns) == 1:
        column = columns.pop()
    else:
        cells = [as_text(each.column, cell) for each, cell in zip(found, cells, strict=True)]
        is_text = all(each.kind == "text" and not each.untyped for each in columns)
        column = Column(name, "text", untyped=not is_text, quoted=all(each.quoted for each in columns))
    if len(marks) > 1:
        cells = [_with_point(each, cell) for each, cell in zip(found, cells, strict=True)]
    if marks and column.untyped:
        column = replace(column, decimal="." if len(marks) > 1 else marks.pop())
    if len({each.day_first for each in found} - {None}) > 1:
        cells = [_with_month_name(each, cell) for each, cell in zip(found, cells, strict=True)]
    return column, cells


def _has_decimals(piece: Piece) -> bool:
    """Whether its mark matters to it. A column of whole numbers reads alike under both."""
    return piece.profile is None or bool(piece.profile.mark or piece.profile.two_marks)


def _with_point(piece: Piece, cell: Sql) -> Sql:
    if piece.mark is None and piece.profile and piece.profile.two_marks:
        raise _undecided(piece, "decimal marks", "decimal")
    if piece.mark != ",":
        return cell
    return f"if({numbers.matches(cell, numbers.pattern(',', numbers.LETTERED))}, translate({cell}, ',.', '.,'), {cell})"


def _with_month_name(piece: Piece, cell: Sql) -> Sql:
    """The cell with its month as a name, so that it reads only one way."""
    if piece.day_first is None:
        if piece.profile and piece.profile.two_orders:
            raise _undecided(piece, "orders of day and month", "day_first")
        return cell
    day, month = (f"regexp_extract({cell}, '{_DAY_AND_MONTH}', {at})" for at in ((2, 4) if piece.day_first else (4, 2)))
    name = f"strftime(try_strptime({month}, '%m'), '%b')"
    rest = f"regexp_replace({cell}, '^[^0-9]*[0-9]{{1,2}}[-/.] ?[0-9]{{1,2}}[-/.] ?', '')"
    return f"coalesce({day} || ' ' || {name} || ' ' || {rest}, {cell})"


def _undecided(piece: Piece, what: str, setting: str) -> SourceError:
    return SourceError(
        f"`{piece.column.name}` is written with unlike {what}, and nothing in {piece.table.name} shows which it uses "
        f"there. Export all of it in one way, and if need be set `{setting}`."
    )
