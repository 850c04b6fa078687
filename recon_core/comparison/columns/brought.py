"""Parses the open items of an earlier run, which are stored as text, so that they can join this run's columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.columns import parsing
from recon_core.comparison.columns.inference import comparable
from recon_core.comparison.columns.pairing import ColumnPair
from recon_core.comparison.columns.parsing import ParsedColumn
from recon_core.comparison.tables import brought_table, raw_column
from recon_core.duck import Database, Sql, one_row
from recon_core.result import Both
from recon_core.sources.spelling.numbers import matches
from recon_core.sources.table import Column, ColumnKind

_NUMBER = "-?[0-9]+(?:[.][0-9]+)?"
_TIME = "[0-9]{4}-[0-9]{2}-[0-9]{2}(?: [0-9:.]+(?:[+]00:00)?)?"


@dataclass(frozen=True)
class BroughtRows:
    """Describes a side's `brought_table`: the kind that each column had, by its pair's position in this run."""

    kinds: Mapping[int, ColumnKind]


def read_brought(
    db: Database, brought: Mapping[SideName, BroughtRows], pair: ColumnPair, own: Both[ParsedColumn | None]
) -> Both[ParsedColumn | None]:
    """Parse them as the kind that the column has now, or as the one that it had if it is now empty."""
    earlier = {side: rows.kinds[pair.at] for side, rows in brought.items() if pair.at in rows.kinds}
    kinds = [parsed.kind for side in SIDES if (parsed := own[side])] + list(earlier.values())
    kinds = [kind for kind in kinds if kind != "empty"]

    def read(side: SideName) -> ParsedColumn | None:
        if side not in earlier or not kinds:
            return None
        kind = earlier[side] if earlier[side] in kinds and comparable(earlier[side], kinds[0]) else kinds[0]
        return parsing.measure(db, brought_table(side), [_parsed(db, side, kind, raw_column(pair.at))])[0]

    return Both(read("source"), read("target"))


def _parsed(db: Database, side: SideName, kind: ColumnKind, cell: Sql) -> ParsedColumn:
    if kind == "number":
        is_number = matches(cell, _NUMBER)
        return ParsedColumn(kind, f"if({is_number}, {cell}, NULL)", cell, unparsed=f"if({is_number}, NULL, {cell})")
    if kind in ("date", "timestamp"):
        (zoned,) = one_row(db, f"SELECT bool_or(suffix({cell}, '+00:00')) FROM {brought_table(side)}")
        clock = f"if({matches(cell, _TIME)}, replace({cell}, '+00:00', ''), NULL)"
        parsed = parsing.read_declared(Column("", kind, iso="utc" if zoned and kind != "date" else "clock"), clock)
        return replace(parsed, written=cell, unparsed=f"if({parsed.value} IS NULL, {cell}, NULL)")
    if kind == "bytes":
        value = f"if({matches(cell, '0x(?:[0-9a-f]{2})*')}, unhex(substr({cell}, 3)), encode({cell}))"
        return ParsedColumn(kind, value, cell, "BLOB")
    return parsing.read_boolean(cell) if kind == "boolean" else ParsedColumn(kind, cell, cell)
