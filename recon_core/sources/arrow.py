"""Arrow data into DuckDB without losing a digit: frames in memory, and whatever a reader streams."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from recon_core.duck import Database
from recon_core.errors import SourceError
from recon_core.result import Caveat
from recon_core.sources.table import Column, Table, distinct_names


def land(db: Database, relation: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> list[Column]:
    """Store the batches as a table with the columns r0, r1, and so on."""
    stored = pa.schema((f"r{at}", _storable(field.type)) for at, field in enumerate(schema))

    def insert(statement: str, pending: list[pa.RecordBatch]) -> None:
        db.register(f"{relation}_batches", pa.Table.from_batches(pending, stored))
        db.execute(f"{statement} SELECT * FROM {relation}_batches")
        db.unregister(f"{relation}_batches")

    insert(f"CREATE OR REPLACE TABLE {relation} AS", [])
    pending: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        arrays = [_stored(array, field.type) for array, field in zip(batch.columns, stored, strict=True)]
        pending.append(pa.record_batch(arrays, schema=stored))
        if (size := size + batch.nbytes) > 64 * 1024**2:
            insert(f"INSERT INTO {relation}", pending)
            pending, size = [], 0
    insert(f"INSERT INTO {relation}", pending)
    described = db.execute(f"DESCRIBE {relation}").fetchall()
    return [_column(field, row[1]) for field, row in zip(schema, described, strict=True)]


def _storable(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _storable(kind.value_type)
    if pa.types.is_float16(kind):
        return pa.float32()
    if pa.types.is_null(kind) or pa.types.is_duration(kind):
        return pa.string()
    if pa.types.is_decimal(kind):
        return pa.decimal128(kind.precision, kind.scale) if 0 <= kind.scale <= kind.precision <= 38 else pa.string()
    return kind


def _stored(array: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_duration(array.type):
        array = pc.cast(array, pa.duration("ns"))
        return pc.binary_join_element_wise(pc.cast(array, pa.string()), "ns", " ")
    return array if array.type == kind else pc.cast(array, kind)


def _column(field: pa.Field, storage: str) -> Column:
    column = Column.stored_as(field.name, storage)
    if pa.types.is_null(field.type):
        return replace(column, kind="empty")
    return replace(column, kind="number") if pa.types.is_decimal(field.type) else column


@dataclass(frozen=True)
class Frame:
    """A pandas DataFrame, or anything that Arrow can read as a table."""

    data: Any
    name: str
    paths: Sequence[Path] = ()

    def load(self, db: Database, relation: str) -> Table:
        table, mixed = self._as_arrow()
        caveats: list[Caveat] = []
        names = distinct_names(table.column_names, self.name, caveats.append)
        landed = land(db, relation, table.schema, table.to_batches())
        columns = [
            replace(column, name=name, untyped=at in mixed)
            for at, (column, name) in enumerate(zip(landed, names, strict=True))
        ]
        return Table(relation, columns, self.name, caveats=caveats)

    def _as_arrow(self) -> tuple[pa.Table, set[int]]:
        """The table, and the positions of the columns that mix types and so became text."""
        if not hasattr(self.data, "iloc"):
            try:
                return pa.table(self.data), set()
            except (TypeError, ValueError, pa.ArrowException):
                raise SourceError(
                    f"{self.name} is a {type(self.data).__name__}. Give a path, a DataFrame or an Arrow table."
                ) from None
        named_levels = [name for name in self.data.index.names if name is not None and name not in self.data.columns]
        frame = self.data.reset_index(named_levels) if named_levels else self.data
        arrays, mixed = [], set()
        for at in range(frame.shape[1]):
            series = frame.iloc[:, at]
            try:
                arrays.append(pa.array(series, from_pandas=True))
            except (OverflowError, TypeError, pa.ArrowException):
                arrays.append(pa.array(series.map(_as_text, na_action="ignore"), pa.string(), from_pandas=True))
                mixed.add(at)
        return pa.table(arrays, names=[str(name) for name in frame.columns]), mixed


def _as_text(value: object) -> str:
    return json.dumps(value, default=str, sort_keys=True) if isinstance(value, dict | list) else str(value)
