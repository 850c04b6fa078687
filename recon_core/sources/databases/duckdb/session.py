"""A DuckDB file, attached read-only to a database that can reach no other file."""

from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa

from recon_core import duck
from recon_core.duck import Sql
from recon_core.sources.databases.duckdb.dialect import DuckDB
from recon_core.sources.databases.errors import Fault, classify_message
from recon_core.sources.databases.relation import CatalogEntry, RemoteColumn, RemoteTable
from recon_core.sources.databases.session import CATALOG, DESCRIBE, SET_UP, Batches, FetchedRow, Session
from recon_core.sources.databases.wire import WireFormat

_PHRASES = {
    Fault.BUSY: ("could not set lock",),
    Fault.WRITE: ("read-only", "disabled by configuration", "configuration has been locked"),
    Fault.MISSING: ("does not exist", "not found"),
    Fault.RANGE: ("overflow",),
}
_BEGIN = "BEGIN TRANSACTION READ ONLY"


class DuckDBSession(Session):
    def _connect(self) -> None:
        path = self.connection.existing_file()
        # Named as DuckDB itself names the file, since its views may use that name.
        stem = path.name.lstrip(".").split(".")[0]
        name = duck.identifier(f"{stem}_db" if stem.lower() in ("main", "memory", "system", "temp") else stem)
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix="recon-")))
            files = [path, path.with_name(f"{path.name}.wal")]
            self._db = stack.enter_context(closing(duck.connect(files=files, scratch=scratch)))
            self._db.execute(f"ATTACH {duck.literal(path)} AS {name} (TYPE duckdb, READ_ONLY); USE {name}")
            self._held = stack.pop_all()
        self.dialect = DuckDB()

    def _set_up(self) -> None:
        self.fetch(_BEGIN, SET_UP)

    def _recover(self) -> None:
        # A fault ends the transaction. The next sees the same rows, as no other process can write an open file.
        with suppress(duckdb.TransactionException):
            self._db.execute("ROLLBACK")
        self._db.execute(_BEGIN)

    def _close(self) -> None:
        self._held.close()

    def _interrupt(self) -> None:
        self._db.interrupt()

    def _fault(self, problem: Exception) -> Fault:
        return classify_message(str(problem), _PHRASES)

    def _message(self, problem: Exception) -> str:
        return str(problem).split("\n\nLINE ")[0].split("Error: ", 1)[-1]

    def _version(self) -> str:
        return f"DuckDB {duckdb.__version__}"

    def _rows(self, sql: Sql) -> list[FetchedRow]:
        return self._db.execute(sql).fetchall()

    def _batches(self, sql: Sql, formats: Sequence[WireFormat]) -> Batches:
        with self._db.sql(sql).to_arrow_reader(max(1_000_000 // len(formats), 2048)) as reader:
            for batch in reader:
                yield batch.columns

    def _wire_format(self, column: RemoteColumn, value: Sql) -> WireFormat:
        if column.nanos:
            return WireFormat(value, pa.timestamp("ns", "UTC" if column.zoned else None))
        if column.kind == "timestamp" and not column.zoned:
            value = f"CAST({value} AS TIMESTAMP)"
        return super()._wire_format(column, value)

    def _columns(self, query: Sql) -> list[RemoteColumn]:
        return [DuckDB.column(name, storage) for name, storage, *_ in self.fetch(f"DESCRIBE {query}", DESCRIBE)]

    def _schemas(self, catalog: str | None) -> list[str]:
        sql = "SELECT schema_name FROM duckdb_schemas() WHERE database_name = current_database()"
        return [name for (name,) in self.fetch(sql, CATALOG)]

    def _default_schemas(self) -> Sequence[tuple[None, str]]:
        return [(None, "main")]

    def _within(self, schema: str) -> Sql:
        return f"database_name = current_database() AND schema_name = {duck.literal(schema)}"

    def _list_tables(self, catalog: str | None, schema: str) -> list[CatalogEntry]:
        rows = self.fetch(
            f"SELECT table_name, false, estimated_size FROM duckdb_tables() WHERE {self._within(schema)} "
            f"UNION ALL SELECT view_name, true, NULL FROM duckdb_views() WHERE {self._within(schema)}",
            CATALOG,
        )
        return [CatalogEntry(schema, *row) for row in rows]

    def _relation(self, listed: CatalogEntry) -> RemoteTable:
        ((database,),) = self.fetch("SELECT current_database()", CATALOG)
        sql = f"{duck.identifier(database)}.{self._quoted(listed)}"  # a schema may share its name with the file
        key = self.fetch(
            "SELECT unnest(constraint_column_names) FROM duckdb_constraints() WHERE constraint_type = 'PRIMARY KEY' "
            f"AND {self._within(listed.schema)} AND table_name = {duck.literal(listed.table)}",
            CATALOG,
        )
        columns = self._columns(f"SELECT * FROM {sql}")
        return RemoteTable(sql, listed.name, columns, tuple(name for (name,) in key), listed.estimated_rows)
