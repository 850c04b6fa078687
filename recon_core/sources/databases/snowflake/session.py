"""Snowflake through its own connector. Tables are read by time travel, as they were when the session began."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC
from functools import cached_property
from typing import Any

import pyarrow as pa

from recon_core.duck import Sql
from recon_core.errors import SourceError, did_you_mean
from recon_core.sources.databases.errors import Fault, classify_message
from recon_core.sources.databases.read_only import require_reading
from recon_core.sources.databases.relation import CatalogEntry, Part, RemoteColumn, RemoteTable, match
from recon_core.sources.databases.session import CATALOG, DESCRIBE, SET_UP, Batches, FetchedRow, Session
from recon_core.sources.databases.snowflake.dialect import Snowflake
from recon_core.sources.databases.snowflake.login import log_in
from recon_core.sources.databases.wire import WireFormat
from recon_core.sources.table import ColumnKind

_KINDS: dict[str, ColumnKind] = {
    "DATE": "date", "TIME": "time", "BOOLEAN": "boolean", "BINARY": "bytes", "VARIANT": "json", "OBJECT": "json",
    "ARRAY": "json", "MAP": "json", "VECTOR": "json",
}  # fmt: skip
_CODES = {
    Fault.LOGIN: (390100, 390101, 390102, 390144, 390186, 390189, 390303, 390318, 394400),
    Fault.MISSING: (904, 2003, 2043),
    Fault.DENIED: (3001,),
    Fault.IDLE: (606,),
    Fault.TIMEOUT: (630,),
    Fault.CUT: (604, 390111, 390112, 390114),
    Fault.MOVED: (707,),
    Fault.RANGE: (100046, 100058),
}
_PHRASES = {
    Fault.LOGIN: ("incorrect username or password", "private key", "jwt", "token is invalid", "missing required"),
    Fault.RANGE: ("out of representable range", "overflow"),
    Fault.CUT: ("chunk",),
    Fault.UNREACHABLE: (
        "error sending request",
        "connection refused",
        "failed to connect",
        "could not connect",
        "http request failed",
    ),
    Fault.TIMEOUT: ("timeout", "timed out"),
}


class SnowflakeSession(Session):
    def _fold(self, name: str) -> str:
        return name.upper()

    def _connect(self) -> None:
        self._link = log_in(self.connection, self.tag, self.interactive)
        self.dialect = Snowflake()

    def _set_up(self) -> None:
        sql = "SELECT CURRENT_TIMESTAMP(), CURRENT_DATABASE(), CURRENT_SCHEMA()"
        ((now, self._database, self._schema),) = self.fetch(sql, SET_UP)
        self._moment = now.astimezone(UTC).replace(tzinfo=None)

    def _close(self) -> None:
        self._link.close(retry=False)

    def _interrupt(self) -> None:
        # The connector tells a statement's id only once it has ended.
        with self._link.cursor() as cursor:
            cursor.execute(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({int(self._link.session_id)})")

    def _fault(self, problem: Exception) -> Fault:
        known = (fault for fault, codes in _CODES.items() if getattr(problem, "errno", None) in codes)
        fault = next(known, None) or classify_message(str(problem), _PHRASES)
        return Fault.CUT if fault is Fault.UNREACHABLE and self._open else fault

    def _message(self, problem: Exception) -> str:
        return re.sub(r"^\d{6}(?: \(\w+\))?: ", "", str(getattr(problem, "raw_msg", None) or problem))

    def _version(self) -> str:
        return f"Snowflake {self.fetch('SELECT CURRENT_VERSION()', CATALOG)[0][0]}"

    def _rows(self, sql: Sql) -> list[FetchedRow]:
        require_reading(sql, self.connection)
        with self._link.cursor() as cursor:
            return list(cursor.execute(sql).fetchall())

    def _shown(self, sql: Sql) -> list[dict[str, Any]]:
        with self._sending(sql, CATALOG) as sent, self._link.cursor() as cursor:
            rows = cursor.execute(sql).fetchall()
            sent.rows = len(rows)
            return [dict(zip((field.name for field in cursor.description), row, strict=True)) for row in rows]

    def _batches(self, sql: Sql, formats: Sequence[WireFormat]) -> Batches:
        require_reading(sql, self.connection)
        with self._link.cursor() as cursor:
            missing = cursor.execute(sql).rowcount
            for table in cursor.fetch_arrow_batches(force_microsecond_precision=True):
                missing -= table.num_rows
                yield from (batch.columns for batch in table.to_batches())
            if missing:
                raise Fault.CUT.error(self.connection.name, f"{missing:,} rows never arrived")

    def _wire_format(self, column: RemoteColumn, value: Sql) -> WireFormat:
        if column.nanos:  # 64 bits of nanoseconds reach only from 1678 to 2262
            return WireFormat(self.dialect.text(column, value), pa.string())
        return super()._wire_format(column, value)

    def _columns(self, query: Sql) -> list[RemoteColumn]:
        from snowflake.connector.constants import FIELD_ID_TO_NAME

        with self._sending(query, DESCRIBE), self._link.cursor() as cursor:
            require_reading(query, self.connection)
            return [_column(field, FIELD_ID_TO_NAME[field.type_code]) for field in cursor.describe(query)]

    def _queries_are_steady(self) -> bool:
        return False

    @cached_property
    def _databases(self) -> list[str]:
        return [row["name"] for row in self._shown("SHOW DATABASES")]

    def _catalog(self, part: Part | None) -> str:
        if part is None and self._database:
            return str(self._database)
        if part is None:
            raise SourceError(
                f"The connection `{self.connection.name}` has no database of its own. "
                "Write the name in full, as `database.schema.table`."
            )
        if found := match(part, self._databases, self._fold):
            return found
        raise self._not_found("database", part.text, did_you_mean(part.text, self._databases))

    def _browsed(self) -> list[str]:
        return [self._database] if self._database else [name for name in self._databases if name != "SNOWFLAKE"]

    def _all_schemas(self) -> Sequence[tuple[str, str]]:
        return [(database, schema) for database in self._browsed() for schema in self._schemas(database)]

    def _schemas(self, catalog: str | None) -> list[str]:
        rows = self._shown(f"SHOW SCHEMAS IN DATABASE {self.dialect.quote(catalog or '')}")
        return [row["name"] for row in rows if row["name"].upper() != "INFORMATION_SCHEMA"]

    def _default_schemas(self) -> Sequence[tuple[str, str]]:
        return [(self._catalog(None), self._schema or "PUBLIC")]

    def _list_tables(self, catalog: str | None, schema: str) -> list[CatalogEntry]:
        return self._list_tables_where(catalog or "", f"table_schema = {self.dialect.text_literal(schema)}")

    def _list_all_tables(self) -> list[CatalogEntry]:
        condition = "UPPER(table_schema) <> 'INFORMATION_SCHEMA'"
        return [each for database in self._browsed() for each in self._list_tables_where(database, condition)]

    def _list_tables_where(self, database: str, condition: Sql) -> list[CatalogEntry]:
        rows = self.fetch(
            f"SELECT table_schema, table_name, table_type, row_count FROM {self._tables_of(database)} AND {condition}",
            CATALOG,
        )
        return [CatalogEntry(schema, table, "VIEW" in kind, count, database) for schema, table, kind, count in rows]

    def _tables_of(self, database: str) -> Sql:
        quoted, text = self.dialect.quote(database), self.dialect.text_literal(database)
        return f"{quoted}.INFORMATION_SCHEMA.TABLES WHERE table_catalog = {text}"

    def _relation(self, listed: CatalogEntry) -> RemoteTable:
        sql = self._quoted(listed)
        columns = self._columns(f"SELECT * FROM {sql}")
        relation = RemoteTable(sql, listed.name, columns, estimated_rows=listed.estimated_rows, steady=False)
        if listed.view:
            return relation
        key = sorted(self._shown(f"SHOW PRIMARY KEYS IN TABLE {sql}"), key=lambda row: int(row["key_sequence"]))
        relation = replace(relation, primary_key=tuple(row["column_name"] for row in key))
        past = self._with_time_travel(listed)
        return replace(relation, sql=past, steady=True) if past else relation

    def _with_time_travel(self, listed: CatalogEntry) -> Sql | None:
        """The table at the session's moment, if it keeps its history and was there by then."""
        schema, table = map(self.dialect.text_literal, (listed.schema, listed.table))
        where = f"table_schema = {schema} AND table_name = {table} AND retention_time > 0"
        if not self.fetch(f"SELECT 1 FROM {self._tables_of(listed.catalog or '')} AND {where}", CATALOG):
            return None
        # https://docs.snowflake.com/en/sql-reference/constructs/at-before
        moment = self.dialect.time_literal(RemoteColumn("", "timestamp", "TIMESTAMP_LTZ", zoned=True), self._moment)
        past = f"{self._quoted(listed)} AT(TIMESTAMP => {moment})"
        try:
            self.fetch(f"SELECT 1 FROM {past} LIMIT 0", "See whether the table allows time travel")
        except SourceError:
            return None
        return past


def _column(field: Any, native: str) -> RemoteColumn:
    if native == "FIXED" and field.scale is None:
        return RemoteColumn(field.name, "number", "DECFLOAT")
    if native == "FIXED":
        integer = field.scale == 0 and field.precision <= 18
        return RemoteColumn(field.name, "number", "NUMBER", field.precision, field.scale, integer=integer)
    if native == "REAL":
        return RemoteColumn.of_floats(field.name, "FLOAT")
    if native.startswith("TIMESTAMP"):
        zoned, nanos = native in ("TIMESTAMP_LTZ", "TIMESTAMP_TZ"), field.scale is None or field.scale > 6
        return RemoteColumn(field.name, "timestamp", native, zoned=zoned, nanos=nanos)
    return RemoteColumn(field.name, _KINDS.get(native, "text"), native)
