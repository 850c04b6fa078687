"""MySQL and MariaDB through PyMySQL, unbuffered, in one read-only transaction with a consistent snapshot."""

import ssl
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
import pymysql
from pymysql.constants import FIELD_TYPE, FLAG

from recon_core.duck import Sql
from recon_core.errors import SourceError
from recon_core.sources.databases.errors import Fault
from recon_core.sources.databases.mysql.dialect import MySQL
from recon_core.sources.databases.relation import SINGLE_BITS, CatalogEntry, RemoteColumn, RemoteTable
from recon_core.sources.databases.session import CATALOG, DESCRIBE, LOGIN_SECONDS, SET_UP, Batches, FetchedRow, Session
from recon_core.sources.databases.wire import WireFormat, from_rows
from recon_core.sources.table import ColumnKind

# https://dev.mysql.com/doc/mysql-errors/8.4/en/server-error-reference.html
_CODES = {
    Fault.LOGIN: (1045, 1130, 1698, 1820, 1862, 3118, 4151),
    Fault.UNREACHABLE: (2002, 2003, 2005),
    Fault.ENCRYPTION: (2026, 3159),
    Fault.BUSY: (1040, 1203, 1226),
    Fault.MISSING: (1049, 1054, 1146),
    Fault.DENIED: (1044, 1142, 1143, 1227, 1356),
    Fault.WRITE: (1792,),
    Fault.TIMEOUT: (1205, 1969, 3024),
    Fault.CUT: (0, 1053, 1317, 1927, 2006, 2013, 2014, 4031),
    Fault.MOVED: (1412,),
    Fault.RANGE: (1264, 1690, 1916),
    Fault.SIZE: (1038, 1114, 1260, 1301, 3699),
}
# MySQL warns where other engines fail, and answers with NULL, zero or a shortened value. Only these warnings leave the
# answer as it should be: outdated syntax, an index that could not be used, and bytes that `MySQL.text` gives as such.
_HARMLESS = (1287, 1681, 1739, 1977, 3170, 3719, 3720, 3778)
_INTEGERS = (FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.INT24, FIELD_TYPE.LONG, FIELD_TYPE.YEAR, FIELD_TYPE.LONGLONG)
_KINDS: dict[int, tuple[ColumnKind, str]] = {
    FIELD_TYPE.DATE: ("date", "date"), FIELD_TYPE.DATETIME: ("timestamp", "datetime"),
    FIELD_TYPE.TIMESTAMP: ("timestamp", "timestamp"), FIELD_TYPE.TIME: ("time", "time"),
    FIELD_TYPE.JSON: ("json", "json"), FIELD_TYPE.NULL: ("empty", "null"),
}  # fmt: skip
_BLOBS = (FIELD_TYPE.TINY_BLOB, FIELD_TYPE.BLOB, FIELD_TYPE.MEDIUM_BLOB, FIELD_TYPE.LONG_BLOB)
_BINARY_CHARSET = 63
_WHOLE_CHARSETS = ("utf8mb4", "utf8mb3", "utf8", "latin1", "binary")  # whatever these can store is a character
# Columns that `SELECT *` leaves out and that hold data of their own. MySQL adds my_row_id to a table with no key.
_INVISIBLE = (
    "AND extra LIKE '%INVISIBLE%' AND extra NOT RLIKE '(STORED|VIRTUAL) GENERATED' AND column_name <> 'my_row_id' "
    "ORDER BY ordinal_position"
)
_NOT_SYSTEM = "NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')"


class _Warned(pymysql.DataError):  # type: ignore[misc]
    """A statement was answered, but with a warning that the answer may be wrong."""


class MySQLSession(Session):
    def _log_in(self) -> Any:
        address, options = self.connection.address, self.connection.options
        paths = {name: options[name] for name in ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key") if name in options}
        switches = ("ssl_verify_cert", "ssl_verify_identity", "ssl_disabled")
        further: dict[str, Any] = paths | {
            name: options[name].lower() in ("1", "true", "yes", "on") for name in switches if name in options
        }
        if "ssl_ca" in paths:  # which PyMySQL would load, and then accept any certificate
            further.setdefault("ssl_verify_cert", True)
        return pymysql.connect(
            host=address.host,
            port=address.port or 3306,
            user=address.username,
            password=(address.password or "").encode(),
            database=address.database or None,
            charset="utf8mb4",
            connect_timeout=LOGIN_SECONDS,
            program_name=self.tag,
            max_allowed_packet=1024**3,
            **further,
        )

    def _connect(self) -> None:
        self._link = self._log_in()
        self._mariadb = "mariadb" in self._link.get_server_info().lower()
        self.dialect = MySQL(self._mariadb)

    def _set_up(self) -> None:
        settings = {
            "time_zone": "'+00:00'",
            "sql_mode": "''",
            "sql_select_limit": 2**64 - 1,
            "sql_auto_is_null": 0,
            "sql_notes": 0,  # they spoil nothing, and would crowd warnings off the list
            "timestamp": "UNIX_TIMESTAMP()",  # NOW() stands still, like the snapshot
            "net_write_timeout": 3600,
            "wait_timeout": 86400,
            "max_sort_length": 65536,  # sorting and grouping look no further into a text than this
            "sort_buffer_size": 16 * 1024**2,
            "group_concat_max_len": 2**30,
        }
        if self._mariadb:  # in MySQL this takes a privilege that a reader lacks
            settings["max_error_count"] = 65535
        if (seconds := self.connection.whole_number("statement_timeout")) is not None:
            settings |= {"max_statement_time": seconds} if self._mariadb else {"max_execution_time": seconds * 1000}
        self.fetch("SET SESSION " + ", ".join(f"{name} = {value}" for name, value in settings.items()), SET_UP)
        self.fetch("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", SET_UP)
        self.fetch("START TRANSACTION WITH CONSISTENT SNAPSHOT", SET_UP)
        ((packet,),) = self.fetch("SELECT @@max_allowed_packet", SET_UP)
        self.dialect.max_statement_length = min(packet // 4, 16_000_000)  # a character takes up to four bytes
        try:  # MySQL 9.6 has MD5 only as a component, and 5.7 lacks the collation
            self.fetch(f"SELECT {self.dialect.hash60(self.dialect.exact_text('1'))}", SET_UP)
        except SourceError:
            self.dialect.pushes_down = False

    def _close(self) -> None:
        self._link.close()

    def _interrupt(self) -> None:
        with closing(self._log_in()) as other:
            other.query(f"KILL QUERY {self._link.thread_id()}")

    def _fault(self, problem: Exception) -> Fault:
        cause = getattr(problem, "original_exception", problem)
        # PyMySQL wraps the network's errors, so a bare OSError at the login is about a certificate's file.
        if not self._open and (isinstance(cause, ssl.SSLError) or isinstance(problem, OSError)):
            return Fault.ENCRYPTION
        code = problem.args[0] if isinstance(problem, pymysql.Error) and problem.args else None
        otherwise = Fault.VALUE if isinstance(problem, _Warned) else Fault.OTHER
        return next((fault for fault, codes in _CODES.items() if code in codes), otherwise)

    def _message(self, problem: Exception) -> str:
        return str(problem.args[-1]) if isinstance(problem, pymysql.Error) and problem.args else str(problem)

    def _version(self) -> str:
        number = self.fetch("SELECT VERSION()", CATALOG)[0][0].split("-")[0]
        return f"{'MariaDB' if self._mariadb else 'MySQL'} {number}"

    @contextmanager
    def _cursor(self, sql: Sql) -> Iterator[Any]:
        cursor = self._link.cursor(pymysql.cursors.SSCursor)
        try:
            cursor.execute(sql)
            yield cursor
        except BaseException as problem:
            if not isinstance(problem, pymysql.Error):
                with suppress(pymysql.Error):  # or closing the cursor would read every remaining row
                    self._interrupt()
                    cursor.close()
            if cursor._result:
                cursor._result.unbuffered_active = False  # or its finaliser would read from a lost socket
            raise
        warned = cursor.warning_count
        cursor.close()
        # The catalog warns of every view that is broken, whichever table was asked about.
        if warned and self.statements[-1].purpose not in (CATALOG, SET_UP):
            self._check_warnings(warned)

    def _check_warnings(self, count: int) -> None:
        listed = self._link.show_warnings()
        for _, code, message in listed:
            if code not in _HARMLESS:
                raise _Warned(code, message)
        if count > len(listed):
            raise _Warned(None, f"the server gave {count:,} warnings, and listed only {len(listed):,} of them")

    def _rows(self, sql: Sql) -> list[FetchedRow]:
        with self._cursor(sql) as cursor:
            return list(cursor.fetchall())

    def _batches(self, sql: Sql, formats: Sequence[WireFormat]) -> Batches:
        with self._cursor(sql) as cursor:
            yield from from_rows(cursor.fetchmany, [partial(pa.array, type=each.type) for each in formats])

    def _wire_format(self, column: RemoteColumn, value: Sql) -> WireFormat:
        if column.kind in ("date", "timestamp"):
            return WireFormat(self.dialect.text(column, value), pa.string())  # zero dates fit no type of date
        if column.floating:
            value = f"({value} + 0e0)"  # as a double, since a FLOAT is sent with six digits only
        elif column.native == "bit":
            value = f"({value} + 0)"
        return super()._wire_format(column, value)

    def _columns(self, query: Sql) -> list[RemoteColumn]:
        sql = f"SELECT * FROM ({query}) recon_query LIMIT 0"
        with self._sending(sql, DESCRIBE), self._cursor(sql) as cursor:
            cursor.fetchall()
            columns = [_column(field) for field in cursor._result.fields]
        return self._with_charsets(sql, columns)

    def _with_charsets(self, no_rows: Sql, columns: list[RemoteColumn]) -> list[RemoteColumn]:
        """The columns with their stored character sets. The protocol names only the one that text is sent in."""
        texts = [column.name for column in columns if column.kind == "text"]
        if not texts:
            return columns
        selected = ", ".join(f"CHARSET({self.dialect.quote(name)})" for name in texts)
        one_row = f"(SELECT 1 AS recon_one) recon_row LEFT JOIN ({no_rows}) recon_columns ON TRUE"
        (charsets,) = self.fetch(f"SELECT {selected} FROM {one_row}", DESCRIBE)
        gapped = {name: each for name, each in zip(texts, charsets, strict=True) if each not in _WHOLE_CHARSETS}
        return [replace(column, charset=gapped.get(column.name)) for column in columns]

    def _queries_are_steady(self) -> bool:
        """Whether every visible table is InnoDB, which alone keeps a snapshot.

        A query may read any table, and through a view one that the user cannot see.
        """
        return not self.fetch(
            f"SELECT 1 FROM information_schema.tables WHERE table_schema {_NOT_SYSTEM} "
            "AND (table_type = 'VIEW' OR engine <> 'InnoDB') LIMIT 1",
            CATALOG,
        )

    def _schemas(self, catalog: str | None) -> list[str]:
        sql = f"SELECT schema_name FROM information_schema.schemata WHERE schema_name {_NOT_SYSTEM}"
        return [name for (name,) in self.fetch(sql, CATALOG)]

    def _default_schemas(self) -> Sequence[tuple[None, str]]:
        return [(None, name)] if (name := self.connection.address.database) else []

    def _list_tables(self, catalog: str | None, schema: str) -> list[CatalogEntry]:
        rows = self.fetch(
            "SELECT table_schema, table_name, table_type = 'VIEW', table_rows FROM information_schema.tables "
            f"WHERE table_schema = {self.dialect.text_literal(schema)} AND table_type <> 'SEQUENCE'",
            CATALOG,
        )
        return [
            CatalogEntry(schema, table, bool(view), count) for within, table, view, count in rows if within == schema
        ]

    def _relation(self, listed: CatalogEntry) -> RemoteTable:
        def about(view: str, selected: Sql, further: Sql = "") -> list[Any]:
            within, table = map(self.dialect.text_literal, (listed.schema, listed.table))
            where = f"table_schema = {within} AND table_name = {table} {further}"
            rows = self.fetch(f"SELECT table_name, {selected} FROM information_schema.{view} WHERE {where}", CATALOG)
            return [value for name, value in rows if name == listed.table]  # the catalog itself ignores case

        sql = self._quoted(listed)
        invisible = about("columns", "column_name", _INVISIBLE)
        columns = self._columns(f"SELECT {', '.join(['*', *map(self.dialect.quote, invisible)])} FROM {sql}")
        if self._mariadb:  # which sends UUID and JSON as plain text
            uuids = about("columns", "column_name", "AND data_type = 'uuid'")
            # The catalog hides constraints from a user who may only select.
            definition = "" if listed.view else self.fetch(f"SHOW CREATE TABLE {sql}", CATALOG)[0][1]
            for at, column in enumerate(columns):
                if column.name in uuids:
                    columns[at] = RemoteColumn(column.name, "uuid", "uuid")
                elif f"CHECK (json_valid({self.dialect.quote(column.name)}))" in definition:
                    columns[at] = replace(column, kind="json", native="json")
        key = about("statistics", "column_name", "AND index_name = 'PRIMARY' ORDER BY seq_in_index")
        if not set(key) <= {column.name for column in columns}:
            key = []
        steady = about("tables", "engine") == ["InnoDB"]  # a view has no engine
        return RemoteTable(sql, listed.name, columns, tuple(key), listed.estimated_rows, steady)


def _column(field: Any) -> RemoteColumn:
    """A column's type from the protocol's description of it, which exists for expressions too."""
    name, code, unsigned = field.name, field.type_code, bool(field.flags & FLAG.UNSIGNED)
    if code == FIELD_TYPE.BIT or (code == FIELD_TYPE.LONGLONG and unsigned):
        return RemoteColumn(name, "number", "bit" if code == FIELD_TYPE.BIT else "bigint unsigned", 20, 0)
    if code in _INTEGERS:
        return RemoteColumn.of_integers(name, "bigint" if code == FIELD_TYPE.LONGLONG else "int")
    if code in (FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL):
        digits = field.length - (not unsigned) - (field.scale > 0)  # the length counts the sign and the point
        return RemoteColumn(name, "number", "decimal", digits, field.scale)
    if code == FIELD_TYPE.FLOAT:
        return RemoteColumn.of_floats(name, "float", SINGLE_BITS)
    if code == FIELD_TYPE.DOUBLE:
        return RemoteColumn.of_floats(name, "double")
    if code in _KINDS:
        return RemoteColumn(name, *_KINDS[code], zoned=code == FIELD_TYPE.TIMESTAMP)
    if field.charsetnr == _BINARY_CHARSET:
        return RemoteColumn(name, "bytes", "blob")
    padded = code == FIELD_TYPE.STRING and not field.flags & (FLAG.ENUM | FLAG.SET)
    return RemoteColumn(name, "text", "char" if padded else "text" if code in _BLOBS else "varchar", padded=padded)
