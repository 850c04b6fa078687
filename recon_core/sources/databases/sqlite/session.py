"""A SQLite file, opened read-only. Any cell may hold any type, so all but bytes travel as text."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime

from recon_core.duck import Sql
from recon_core.sources.databases.dialect import Dialect
from recon_core.sources.databases.errors import Fault, classify_message
from recon_core.sources.databases.relation import CatalogEntry, RemoteColumn, RemoteTable
from recon_core.sources.databases.session import CATALOG, DESCRIBE, SET_UP, Batches, FetchedRow, Session
from recon_core.sources.databases.wire import WireFormat, from_untyped_rows, text_wire_format
from recon_core.sources.table import ColumnKind

_PHRASES = {
    Fault.BUSY: ("is locked",),
    Fault.WRITE: ("readonly", "not authorized", "authorization denied"),
    Fault.MISSING: ("no such",),
    Fault.RANGE: ("overflow",),
}
# The first word that a declared type holds decides, as in https://www.sqlite.org/datatype3.html#affinity
_KINDS: dict[str, ColumnKind] = {
    "JSON": "json", "UUID": "uuid", "DEC": "number", "NUMERIC": "number", "INT": "number", "CHAR": "text",
    "CLOB": "text", "TEXT": "text", "BLOB": "bytes", "REAL": "number", "FLOA": "number", "DOUB": "number",
}  # fmt: skip
_REFUSED = (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_TRANSACTION)


class SQLite(Dialect):
    def quote(self, name: str) -> Sql:
        # An unknown name in double quotes would be taken for text: https://www.sqlite.org/quirks.html#dblquote
        return "`" + name.replace("`", "``") + "`"

    def text_literal(self, text: str) -> Sql:
        plain = super().text_literal(text)
        return "(" + plain.replace("\0", "' || char(0) || '") + ")" if "\0" in text else plain

    def time_literal(self, column: RemoteColumn, moment: datetime) -> None:
        return None  # a date here is text in any spelling, or a number


class SQLiteSession(Session):
    def _read_only(self) -> sqlite3.Connection:
        uri = f"{self.connection.existing_file().as_uri()}?mode=ro"
        return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)

    def _connect(self) -> None:
        self._link = self._read_only()
        self.dialect = SQLite()

    def _set_up(self) -> None:
        # The snapshot starts at the transaction's first read.
        for sql in ("PRAGMA query_only = ON", "BEGIN", "SELECT count(*) FROM sqlite_master"):
            self.fetch(sql, SET_UP)
        self._link.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY if action in _REFUSED else sqlite3.SQLITE_OK)

    def _close(self) -> None:
        self._link.close()

    def _interrupt(self) -> None:
        self._link.interrupt()

    def _fault(self, problem: Exception) -> Fault:
        return classify_message(str(problem), _PHRASES)

    def _version(self) -> str:
        return f"SQLite {sqlite3.sqlite_version}"

    def _rows(self, sql: Sql) -> list[FetchedRow]:
        return self._link.execute(sql).fetchall()

    def _batches(self, sql: Sql, formats: Sequence[WireFormat]) -> Batches:
        with closing(self._link.execute(sql)) as cursor:
            yield from from_untyped_rows(cursor.fetchmany, formats)

    def _wire_format(self, column: RemoteColumn, value: Sql) -> WireFormat:
        return text_wire_format(column, value)

    def _columns(self, query: Sql) -> list[RemoteColumn]:
        # Python's driver hides declared types, but a view shows them. This one lives in another connection's memory.
        with self._sending(query, DESCRIBE), closing(self._read_only()) as other:
            other.execute("PRAGMA temp_store = MEMORY")
            other.execute(f"CREATE TEMP VIEW recon_described AS {query}")
            declared = other.execute("SELECT name, upper(type) FROM pragma_table_info('recon_described')").fetchall()
        # A view may say BLOB of a column that declares no type at all.
        return [_column(name, "" if kind == "BLOB" else kind) for name, kind in declared]

    def _schemas(self, catalog: str | None) -> list[str]:
        return ["main"]

    def _default_schemas(self) -> Sequence[tuple[None, str]]:
        return [(None, "main")]

    def _list_tables(self, catalog: str | None, schema: str) -> list[CatalogEntry]:
        sql = "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        return [CatalogEntry(schema, name, kind == "view") for name, kind in self.fetch(sql, CATALOG)]

    def _relation(self, listed: CatalogEntry) -> RemoteTable:
        sql = self._quoted(listed)
        table = self.dialect.text_literal(listed.table)
        rows = self.fetch(f"SELECT name, upper(type), pk FROM pragma_table_xinfo({table}) WHERE hidden <> 1", CATALOG)
        key = tuple(name for name, _, place in sorted(rows, key=lambda row: row[2]) if place)
        return RemoteTable(sql, listed.name, [_column(name, declared) for name, declared, _ in rows], key)


def _column(name: str, declared: str) -> RemoteColumn:
    kind = next((kind for word, kind in _KINDS.items() if word in declared), None)
    return RemoteColumn(name, kind or "text", declared, untyped=kind is None)
