"""One type for a column that the files of a folder store in several, without changing a value."""

from collections.abc import Collection
from dataclasses import replace

from recon_core.duck import Sql
from recon_core.sources.table import INTEGER_DIGITS, Column

# Each type holds the values of those before it. Only the nanosecond types may not, outside the years 1677 to 2262.
_WIDENING = (
    ("DATE", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP", "TIMESTAMP_NS"),
    ("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS"),
    ("TIME", "TIME_NS"),
    ("TINYINT", "UTINYINT", "SMALLINT", "USMALLINT", "INTEGER", "UINTEGER", "BIGINT"),
)


def unite(columns: Collection[Column]) -> Column | None:
    """The column that holds the values of all these, or None if there is none."""
    first = next(iter(columns))
    kinds, storages = {each.kind for each in columns}, {each.storage for each in columns}
    if len(kinds) == len(storages) == 1:
        return first
    for order in _WIDENING:
        if storages <= set(order):
            widest = max(storages, key=order.index)
            return Column.stored_as(first.name, "BIGINT" if kinds == {"number"} else widest)
    if kinds == {"json"}:
        return Column.stored_as(first.name, "JSON")
    if kinds == {"number"} and not storages & {"FLOAT", "DOUBLE"}:
        if "VARCHAR" not in storages:
            digits, scale = map(max, zip(*map(_digits_and_scale, storages), strict=True))
            if digits + scale <= 38:
                return Column.stored_as(first.name, f"DECIMAL({digits + scale},{scale})")
        return replace(first, storage="VARCHAR")
    if "text" in kinds and all(each.kind in ("text", "uuid") or each.storage in INTEGER_DIGITS for each in columns):
        return Column(first.name, "text")
    return None


def converted(cell: Sql, column: Column, to: Column) -> Sql:
    """NULL where the value does not fit."""
    if column.storage == to.storage:
        return cell
    if to.kind != "json" or (to.storage, column.storage) == ("JSON", "VARCHAR"):
        return f"TRY_CAST({cell} AS {to.storage})"
    return f"to_json({cell})" if to.storage == "JSON" else "NULL"


def _digits_and_scale(storage: str) -> tuple[int, int]:
    if storage in INTEGER_DIGITS:
        return INTEGER_DIGITS[storage], 0
    precision, scale = map(int, storage.strip("DECIMAL()").split(","))
    return precision - scale, scale
