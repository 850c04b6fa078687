"""PostgreSQL through ADBC, which turns binary COPY into Arrow, in one read-only repeatable-read transaction."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

import adbc_driver_manager
import adbc_driver_postgresql  # type: ignore[import-untyped]
import pyarrow as pa
import pyarrow.compute as pc

from recon_core.duck import Sql
from recon_core.sources.databases import relation
from recon_core.sources.databases.errors import Fault, classify_message
from recon_core.sources.databases.postgresql.dialect import PostgreSQL
from recon_core.sources.databases.relation import SINGLE_BITS, CatalogEntry, RemoteColumn, RemoteTable
from recon_core.sources.databases.session import CATALOG, DESCRIBE, LOGIN_SECONDS, SET_UP, Batches, FetchedRow, Session
from recon_core.sources.databases.wire import WireFormat
from recon_core.sources.table import ColumnKind

_KINDS: dict[str, ColumnKind] = {
    "numeric": "number", "money": "number", "bool": "boolean", "date": "date", "timestamp": "timestamp",
    "timestamptz": "timestamp", "time": "time", "uuid": "uuid", "json": "json", "jsonb": "json", "bytea": "bytes",
}  # fmt: skip
_SETTINGS = {
    "TimeZone": "UTC", "DateStyle": "ISO, YMD", "IntervalStyle": "postgres", "extra_float_digits": "3",
    "standard_conforming_strings": "on", "bytea_output": "hex", "idle_in_transaction_session_timeout": "0",
    "jit": "off",  # compiling the hash of a wide row takes longer than computing it, and cannot be cancelled
}  # fmt: skip
# At the default of 1,000, each plain count of a million rows starts workers, which cost half as much as the count.
# Hashing rows, and any scan of a far larger table, still gains enough to get them.
_PARALLEL_SETUP_COST = 20_000
# https://www.postgresql.org/docs/current/errcodes-appendix.html
_STATES = {
    "28": Fault.LOGIN, "08": Fault.CUT, "57P0": Fault.CUT, "42501": Fault.DENIED, "42P01": Fault.MISSING,
    "42703": Fault.MISSING, "3F000": Fault.MISSING, "25006": Fault.WRITE, "57014": Fault.TIMEOUT,
    "55P03": Fault.TIMEOUT, "40001": Fault.MOVED, "72000": Fault.MOVED, "22003": Fault.RANGE,
}  # fmt: skip
_PHRASES = {
    Fault.LOGIN: ("authentication failed", "no password supplied", "pg_hba.conf", "not permitted to log in"),
    Fault.BUSY: ("too many", "connection slots", "starting up", "not yet accepting", "in recovery mode"),
    Fault.DENIED: ("permission denied",),
    Fault.MISSING: ("does not exist",),
    Fault.UNREACHABLE: ("failed to connect", "shutting down", "not accepting connections"),
    Fault.TIMEOUT: ("statement timeout",),
    Fault.MOVED: ("conflict with recovery",),
    Fault.CUT: (
        "closed the connection", "terminating connection", "no connection", "could not receive", "could not send",
        "closed unexpectedly", "ssl syscall", "eof",
    ),
}  # fmt: skip
_VISIBLE = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"
# DuckDB's infinities are the largest integers of each sign, and this moment is the largest count of microseconds.
_LAST_DAY, _LAST_MICROSECOND, _LAST_MOMENT = 2**31 - 1, 2**63 - 1, "294247-01-10 04:00:54.775807+00"


class PostgreSQLSession(Session):
    def _fold(self, name: str) -> str:
        return name.lower()

    def _connect(self) -> None:
        address = self.connection.address
        given = {"host": address.host, "port": address.port, "dbname": address.database}
        given |= {"user": address.username, "password": address.password}
        keywords = {
            "connect_timeout": LOGIN_SECONDS,
            "keepalives_idle": 60,
            "application_name": self.tag,
            **{name: value for name, value in given.items() if value},
            **{name: value for name, value in self.connection.options.items() if name != "statement_timeout"},
            "client_encoding": "UTF8",
        }
        escaped = {name: re.sub(r"(['\\])", r"\\\1", str(value)) for name, value in keywords.items()}
        self._database = adbc_driver_postgresql.connect(" ".join(f"{k}='{v}'" for k, v in escaped.items()))
        try:
            self._link = adbc_driver_manager.AdbcConnection(self._database)
        except BaseException:
            self._database.close()
            raise
        self.dialect = PostgreSQL()

    def _set_up(self) -> None:
        settings = dict(_SETTINGS)
        if (seconds := self.connection.whole_number("statement_timeout")) is not None:
            settings["statement_timeout"] = f"{seconds}s"
        self._command("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        # Set for the transaction alone, so that a pooled server connection goes back as it came.
        setters = ", ".join(f"set_config('{name}', '{value}', true)" for name, value in settings.items())
        setup_cost = f"GREATEST(CAST(current_setting('parallel_setup_cost') AS float8), {_PARALLEL_SETUP_COST})"
        setters += f", set_config('parallel_setup_cost', CAST({setup_cost} AS text), true)"
        facts = "current_setting('server_version_num'), current_setting('server_encoding'), current_database()"
        version, encoding, self._database_name, *_ = self.fetch(f"SELECT {facts}, {setters}", SET_UP)[0]
        self.dialect.pushes_down = int(version) >= 140000 and encoding == "UTF8"
        self._command("SAVEPOINT recon")

    def _command(self, sql: Sql) -> None:
        with self._sending(sql, SET_UP):
            self._execute(sql)

    def _execute(self, sql: Sql) -> None:
        with adbc_driver_manager.AdbcStatement(self._link) as statement:
            statement.set_sql_query(sql)
            statement.execute_update()

    def _recover(self) -> None:
        self._interrupt()
        self._execute("ROLLBACK TO SAVEPOINT recon")

    def _close(self) -> None:
        self._link.close()
        self._database.close()

    def _interrupt(self) -> None:
        self._link.cancel()

    def _fault(self, problem: Exception) -> Fault:
        state = getattr(problem, "sqlstate", None) or ""
        known = (fault for start, fault in _STATES.items() if state.startswith(start))
        return next(known, None) or classify_message(self._message(problem), _PHRASES if not state else {})

    def _message(self, problem: Exception) -> str:
        message = re.split(r"\nLINE \d|\s*Query was:|\. SQLSTATE", str(problem))[0]
        return re.sub(r"^.*?(?:ERROR|FATAL): +|^.*?\[libpq\] ", "", message, count=1, flags=re.DOTALL)

    def _version(self) -> str:
        return f"PostgreSQL {self.fetch('SELECT current_setting($$server_version$$)', CATALOG)[0][0].split()[0]}"

    def _rows(self, sql: Sql) -> list[FetchedRow]:
        with adbc_driver_manager.AdbcStatement(self._link) as statement:
            statement.set_sql_query(sql)
            statement.set_options(**{adbc_driver_postgresql.StatementOptions.USE_COPY.value: "false"})
            with _reader(statement) as reader:
                table = reader.read_all()
        columns = [
            [cell and Decimal(cell) for cell in column.to_pylist()]
            if getattr(column.type, "type_name", None) == "numeric"
            else column.to_pylist()
            for column in table.columns
        ]
        return list(zip(*columns, strict=True))

    def _batches(self, sql: Sql, formats: Sequence[WireFormat]) -> Batches:
        with adbc_driver_manager.AdbcStatement(self._link) as statement:
            statement.set_sql_query(sql)
            with _reader(statement) as reader:
                for batch in reader:
                    yield batch.columns

    def _wire_format(self, column: RemoteColumn, value: Sql) -> WireFormat:
        if column.kind == "number" and not (column.integer or column.floating):
            # Even numeric(12, 2) may hold NaN, which no decimal type does.
            return WireFormat(f"CAST(CAST({value} AS numeric) AS text)", pa.string())
        if column.kind == "date":
            ends = f"WHEN 'infinity' THEN {_LAST_DAY} WHEN '-infinity' THEN {-_LAST_DAY}"
            return WireFormat(f"CASE {value} {ends} ELSE {value} - DATE '1970-01-01' END", pa.date32())
        usual = super()._wire_format(column, value)
        if column.kind == "timestamp":
            sql = f"CASE WHEN {value} = 'infinity' THEN '{_LAST_MOMENT}' ELSE {value} END"
            return WireFormat(sql, usual.type, _with_minus_infinity)
        return usual

    def _columns(self, query: Sql) -> list[RemoteColumn]:
        with self._sending(query, DESCRIBE), adbc_driver_manager.AdbcStatement(self._link) as statement:
            statement.set_sql_query(query)
            written = pa.schema(statement.execute_schema()).names
        if not written:
            return []
        # The driver's schema hides the types. COALESCE with NULL turns a domain into the type beneath it.
        aliases = [f"c{at}" for at in range(len(written))]
        types = ", ".join(f"pg_typeof(COALESCE({alias}, NULL))" for alias in aliases)
        rows = self.fetch(
            "SELECT CAST(t.typname AS text), t.typcategory IN ('A', 'C') OR t.typname = 'record' FROM (SELECT 1) one "
            f"LEFT JOIN (SELECT * FROM ({query}) q LIMIT 0) q({', '.join(aliases)}) ON true "
            f"CROSS JOIN unnest(ARRAY[{types}]) WITH ORDINALITY u(type, place) "
            "JOIN pg_catalog.pg_type t ON t.oid = u.type ORDER BY u.place",
            DESCRIBE,
        )
        return [_column(name, *row) for name, row in zip(written, rows, strict=True)]

    def _catalog(self, part: relation.Part | None) -> str | None:
        own = part and relation.match(part, [self._database_name], self._fold)
        return super()._catalog(None if own else part)

    def _schemas(self, catalog: str | None) -> list[str]:
        sql = f"SELECT CAST(n.nspname AS text) FROM pg_catalog.pg_namespace n WHERE {_VISIBLE}"
        return [name for (name,) in self.fetch(sql, CATALOG)]

    def _default_schemas(self) -> Sequence[tuple[None, str]]:
        return [(None, name) for (name,) in self.fetch("SELECT CAST(unnest(current_schemas(false)) AS text)", CATALOG)]

    def _list_tables(self, catalog: str | None, schema: str) -> list[CatalogEntry]:
        return self._list_tables_where(f"n.nspname = {self.dialect.text_literal(schema)}")

    def _list_all_tables(self) -> list[CatalogEntry]:
        return self._list_tables_where(_VISIBLE)

    def _list_tables_where(self, condition: Sql) -> list[CatalogEntry]:
        rows = self.fetch(
            "SELECT CAST(n.nspname AS text), CAST(c.relname AS text), c.relkind IN ('v', 'm'), "
            "CASE WHEN c.relkind <> 'v' AND c.reltuples >= 0 THEN CAST(c.reltuples AS bigint) END "
            "FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace "
            f"WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND {condition}",
            CATALOG,
        )
        return [CatalogEntry(*row) for row in rows]

    def _relation(self, listed: CatalogEntry) -> RemoteTable:
        sql = self._quoted(listed)
        columns = self._columns(f"SELECT * FROM {sql}")
        oid = f"CAST({self.dialect.text_literal(sql)} AS regclass)"
        rows = self.fetch(
            "SELECT CAST(a.attname AS text), format_type(a.atttypid, a.atttypmod), array_position(k.conkey, a.attnum), "
            "a.attnum = p.partattrs[0], c.relkind = 'f' "
            "FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_class c ON c.oid = a.attrelid "
            "LEFT JOIN pg_catalog.pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p' "
            "LEFT JOIN pg_catalog.pg_partitioned_table p ON p.partrelid = c.oid "
            f"WHERE c.oid = {oid} AND a.attnum > 0 AND NOT a.attisdropped ORDER BY 3",
            CATALOG,
        )
        declared = {row[0]: row[1] for row in rows}
        return RemoteTable(
            sql,
            listed.name,
            [_with_digits(column, declared.get(column.name, "")) for column in columns],
            primary_key=tuple(row[0] for row in rows if row[2]),
            estimated_rows=listed.estimated_rows,
            steady=not any(row[4] for row in rows),  # a foreign table lies outside the snapshot
            partition_column=next((row[0] for row in rows if row[3]), None),
        )


def _reader(statement: adbc_driver_manager.AdbcStatement) -> pa.RecordBatchReader:
    from adbc_driver_manager._reader import AdbcRecordBatchReader  # unlike Arrow's, it keeps an error's SQLSTATE

    stream, _ = statement.execute_query()
    return AdbcRecordBatchReader._import_from_c(stream.address)


def _column(name: str, native: str, nested: bool) -> RemoteColumn:
    if native in ("int2", "int4", "int8"):
        return RemoteColumn.of_integers(name, native)
    if native == "float4":
        return RemoteColumn.of_floats(name, native, SINGLE_BITS)
    if native == "float8":
        return RemoteColumn.of_floats(name, native)
    kind = "json" if nested else _KINDS.get(native, "text")
    return RemoteColumn(name, kind, native, zoned=native == "timestamptz", padded=native == "bpchar")


def _with_digits(column: RemoteColumn, declared: str) -> RemoteColumn:
    digits = re.fullmatch(r"numeric\((\d+),(-?\d+)\)", declared)
    return replace(column, precision=int(digits[1]), scale=int(digits[2])) if digits else column


def _with_minus_infinity(moments: pa.Array) -> pa.Array:
    """Restore -infinity, which the driver shifts by thirty years like any moment, leaving it far before 4713 BC."""
    micros = moments.view(pa.int64())
    return pc.if_else(pc.less(micros, -(2**62)), -_LAST_MICROSECOND, micros).view(moments.type)
