"""Tables made to order in each engine. Rows go in through the engine's own client, never through Recon.

A column's type is one of: int, bigint, decimal(p,s), wide decimal, float32, float64, text, case-blind text, char(n),
bool, date, timestamp, timestamptz, uuid, json, bytes, time. A wide decimal holds at least 35 digits before its point
and 30 after. A cell is None, its natural Python value, or text for the engine to cast ("infinity"); JSON is its text.
"""

import json
import math
import os
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from typing import ClassVar
from uuid import uuid4

import duckdb
import pytest

from recon_core.sources.databases import Connection
from tests.support.servers import HOST, PASSWORD, USER


class TestDatabase:
    __test__ = False
    # Each portable type's name here, with {} for what stands in its brackets. None for one that the engine lacks.
    usual: ClassVar = {
        "int": "INTEGER", "bigint": "BIGINT", "decimal": "DECIMAL({})", "float32": "REAL",
        "float64": "DOUBLE PRECISION", "text": "TEXT", "char": "CHAR({})", "bool": "BOOLEAN", "date": "DATE",
        "timestamp": "TIMESTAMP", "timestamptz": "TIMESTAMPTZ", "uuid": "UUID", "json": "JSON", "time": "TIME",
    }  # fmt: skip
    types: ClassVar = {}
    key_clause = "PRIMARY KEY ({})"
    emulated = False

    def __init__(self, url):
        self.engine = url.partition(":")[0]
        self.connection = Connection(self.engine, url)
        self.url = url
        self.made = []

    def execute(self, sql):
        """Run one statement with the right to write, and give its rows, if any."""
        raise NotImplementedError

    def supports(self, portable):
        return self.native(portable) is not None

    def native(self, portable):
        name, sizes = re.fullmatch(r"([^(]+)(?:\((.*)\))?", portable).groups()
        pattern = (self.usual | self.types)[name]
        return pattern and pattern.format(sizes)

    def new_name(self, stem):
        """A name that no other test has, for a table that is dropped when the tests end."""
        self.made.append(name := f"{stem}_{uuid4().hex[:8]}")
        return name

    def load(self, name, columns, rows, primary_key=()):
        """Make a table whose name starts with `name`, and give that name."""
        table = self.new_name(name)
        lacking = [portable for portable in columns.values() if not self.supports(portable)]
        assert not lacking, f"{self.engine} has no {lacking}"
        parts = [
            f"{self.quote(column)} {self.declared(kind, column in primary_key)}" for column, kind in columns.items()
        ]
        if primary_key:
            parts.append(self.key_clause.format(", ".join(map(self.quote, primary_key))))
        self.execute(f"CREATE TABLE {self.table_sql(table)} ({', '.join(parts)})")
        self.insert(table, list(columns.values()), list(rows))
        return table

    def insert(self, table, kinds, rows):
        step = max(20_000 // len(kinds), 1)
        for at in range(0, len(rows), step):
            written = (", ".join(map(self.literal, kinds, row)) for row in rows[at : at + step])
            self.insert_values(table, kinds, ", ".join(f"({row})" for row in written))

    def insert_values(self, table, kinds, values):
        self.execute(f"INSERT INTO {self.table_sql(table)} VALUES {values}")

    def declared(self, portable, in_key):
        return self.native(portable)

    def quote(self, name):
        return '"' + name.replace('"', '""') + '"'

    def table_sql(self, table):
        return self.quote(table)

    def string(self, text):
        return "'" + text.replace("'", "''") + "'"

    def binary(self, digits):
        return f"X'{digits}'"

    def literal(self, portable, value):
        if value is None:
            return "NULL"
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, bytes):
            return self.binary(value.hex())
        return self.typed(portable, self.string(_written(value)))

    def typed(self, portable, string):
        return string

    def close(self):
        """Servers and files go with the test process, but a real account keeps what is left in it."""
        for table in self.made if self.engine in ("snowflake", "bigquery") and not self.emulated else ():
            self.execute(f"DROP TABLE IF EXISTS {self.table_sql(table)}")


def _written(value):
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).isoformat(" ")
    if isinstance(value, dict | list):
        return json.dumps(value)
    if isinstance(value, float) and math.isnan(value):
        return "NaN"
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def _backslashed(text):
    return "'" + re.sub(r"[\\'\x00-\x1f]", lambda found: f"\\x{ord(found[0]):02x}", text) + "'"


class PostgreSQL(TestDatabase):
    types: ClassVar = {
        "wide decimal": "NUMERIC", "case-blind text": "TEXT COLLATE case_blind", "json": "JSONB", "bytes": "BYTEA",
    }  # fmt: skip

    def __init__(self, url):
        import psycopg

        super().__init__(url)
        self.link = psycopg.connect(url, autocommit=True)
        self.execute("CREATE COLLATION case_blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")

    def execute(self, sql):
        cursor = self.link.execute(sql)
        return cursor.fetchall() if cursor.description else []

    def insert(self, table, kinds, rows):
        with self.link.cursor().copy(f"COPY {self.table_sql(table)} FROM STDIN") as copy:
            for row in rows:
                copy.write_row([cell if cell is None or isinstance(cell, bytes) else _written(cell) for cell in row])
        self.execute(f"ANALYZE {self.table_sql(table)}")

    def drop(self, names):
        for (table,) in self.link.execute("SELECT tablename FROM pg_tables WHERE tablename = ANY(%s)", [names]):
            self.execute(f"DROP TABLE IF EXISTS {self.table_sql(table)} CASCADE")

    def close(self):
        self.link.close()


class MySQL(TestDatabase):
    """`connection` logs in as a user who has only what the docs ask for: SELECT on each table and view."""

    types: ClassVar = {
        "wide decimal": "DECIMAL(65,30)", "float32": "FLOAT", "text": "TEXT COLLATE utf8mb4_bin",
        "case-blind text": "TEXT COLLATE utf8mb4_0900_ai_ci", "timestamp": "DATETIME(6)",
        "timestamptz": "TIMESTAMP(6) NULL", "uuid": None, "bytes": "BLOB", "time": "TIME(6)",
    }  # fmt: skip

    def __init__(self, url):
        import pymysql

        super().__init__(url)
        at = self.connection.address
        self.link = pymysql.connect(
            host=at.host, port=at.port, user=at.username, password=at.password, database=at.database, autocommit=True
        )
        self.execute("SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_BACKSLASH_ESCAPES'")
        self.execute(f"CREATE USER reader@'{HOST}' IDENTIFIED BY '{PASSWORD}'")
        self.execute("CREATE TABLE first_table (id INTEGER)")  # with no grant in it, the database refuses the login
        self.connection = Connection(self.engine, url.replace(f"//{USER}:", "//reader:"))

    def execute(self, sql):
        with self.link.cursor() as cursor:
            cursor.execute(sql)
            rows = list(cursor.fetchall())
            if made := re.match(r"CREATE (?:TABLE|VIEW) (`[^`]+`|\w+)", sql):
                cursor.execute(f"GRANT SELECT ON {made[1]} TO reader@'{HOST}'")
        return rows

    def declared(self, portable, in_key):
        return self.native(portable).replace("TEXT", "VARCHAR(190)") if in_key else self.native(portable)

    def quote(self, name):
        return "`" + name.replace("`", "``") + "`"

    def typed(self, portable, string):
        return string.replace("+00:00", "") if portable == "timestamptz" else string

    def close(self):
        self.link.close()


class MariaDB(MySQL):
    types: ClassVar = MySQL.types | {"case-blind text": "TEXT COLLATE utf8mb4_general_ci", "uuid": "UUID"}


class DuckDB(TestDatabase):
    """A file that is open only while a statement runs. Write to it before a session opens it, not during one."""

    types: ClassVar = {"wide decimal": None, "case-blind text": "TEXT COLLATE NOCASE", "char": None, "bytes": "BLOB"}

    def execute(self, sql):
        with closing(duckdb.connect(self.connection.path, config={"autoinstall_known_extensions": False})) as db:
            return db.execute(sql).fetchall()

    def binary(self, digits):
        return f"unhex('{digits}')"


class SQLite(TestDatabase):
    """Decimals are kept as text, since SQLite would turn them into floats."""

    types: ClassVar = {
        "decimal": "DECIMAL_TEXT({})", "wide decimal": "DECIMAL_TEXT", "float32": None, "bytes": "BLOB",
        "case-blind text": "TEXT COLLATE NOCASE", "char": None, "json": "JSON_TEXT", "uuid": "UUID_TEXT",
    }  # fmt: skip

    def execute(self, sql):
        with closing(sqlite3.connect(self.connection.path, isolation_level=None)) as db:
            db.execute("PRAGMA synchronous = OFF")
            return db.execute(sql).fetchall()

    def insert(self, table, kinds, rows):
        # Bound, because SQLite's own reading of a float's text is not always the nearest float.
        kept = (type(None), int, float, bytes)
        cells = ([cell if isinstance(cell, kept) else _written(cell) for cell in row] for row in rows)
        with closing(sqlite3.connect(self.connection.path)) as db, db:
            db.executemany(f"INSERT INTO {self.table_sql(table)} VALUES ({', '.join('?' * len(kinds))})", cells)


class Snowflake(TestDatabase):
    types: ClassVar = {
        "decimal": "NUMBER({})", "wide decimal": None, "float32": None, "float64": "FLOAT", "text": "VARCHAR",
        "case-blind text": "VARCHAR COLLATE 'en-ci'", "char": None, "timestamp": "TIMESTAMP_NTZ",
        "timestamptz": "TIMESTAMP_TZ", "uuid": None, "json": "VARIANT", "bytes": "BINARY",
    }  # fmt: skip

    def __init__(self, url):
        from recon_core.sources.databases.snowflake.login import log_in

        super().__init__(url)
        self.link = log_in(self.connection, "recon-tests", interactive=True)

    def execute(self, sql):
        with self.link.cursor() as cursor:
            return cursor.execute(sql).fetchall()

    def table_sql(self, table):
        return self.quote(table.upper())

    def string(self, text):
        return _backslashed(text)

    def binary(self, digits):
        return f"'{digits}'"

    def insert_values(self, table, kinds, values):
        # Snowflake takes no function calls in VALUES.
        readers = {"json": "PARSE_JSON({})", "bytes": "TO_BINARY({}, 'HEX')"}
        cells = (readers.get(kind, "{}").format(f"column{at}") for at, kind in enumerate(kinds, 1))
        self.execute(f"INSERT INTO {self.table_sql(table)} SELECT {', '.join(cells)} FROM VALUES {values}")

    def close(self):
        super().close()
        self.link.close(retry=False)


class BigQuery(TestDatabase):
    types: ClassVar = {
        "int": "INT64", "bigint": "INT64", "wide decimal": "BIGNUMERIC", "float32": None, "float64": "FLOAT64",
        "text": "STRING", "case-blind text": "STRING COLLATE 'und:ci'", "char": None, "bool": "BOOL",
        "timestamp": "DATETIME", "timestamptz": "TIMESTAMP", "uuid": None, "bytes": "BYTES",
    }  # fmt: skip
    key_clause = "PRIMARY KEY ({}) NOT ENFORCED"

    def __init__(self, url):
        from recon_core.sources.databases.bigquery.login import log_in

        super().__init__(url)
        self.client = log_in(self.connection)
        self.dataset = f"{self.connection.address.host}.{self.connection.address.database}"
        self.client.create_dataset(self.dataset, exists_ok=True)

    def execute(self, sql):
        return [row.values() for row in self.client.query_and_wait(sql, retry=None, job_retry=None)]

    def native(self, portable):
        if digits := re.fullmatch(r"decimal\((\d+), *(\d+)\)", portable):
            precision, scale = map(int, digits.groups())
            return f"{'NUMERIC' if scale <= 9 and precision - scale <= 29 else 'BIGNUMERIC'}({precision}, {scale})"
        return None if self.emulated and portable == "wide decimal" else super().native(portable)

    def quote(self, name):
        return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"

    def table_sql(self, table):
        return f"`{self.dataset}.{table}`"

    def string(self, text):
        return _backslashed(text)

    def binary(self, digits):
        return f"FROM_HEX('{digits}')"

    def typed(self, portable, string):
        native = re.match(r"\w+", self.native(portable))[0]
        return {"STRING": string, "JSON": f"JSON {string}"}.get(native, f"CAST({string} AS {native})")

    def close(self):
        super().close()
        self.client.close()


ENGINES = {
    "postgresql": PostgreSQL, "mysql": MySQL, "mariadb": MariaDB, "duckdb": DuckDB, "sqlite": SQLite,
    "snowflake": Snowflake, "bigquery": BigQuery,
}  # fmt: skip
PUSHING_DOWN = tuple(engine for engine in ENGINES if engine != "sqlite")


@pytest.fixture(scope="session")
def opened_databases():
    return {}


@pytest.fixture(autouse=True)
def _drop_postgresql_tables(opened_databases):
    """Its driver reads the type of every table at each login, so tables that are left slow all later tests."""
    before = len(opened_databases["postgresql"].made) if "postgresql" in opened_databases else 0
    yield
    if (db := opened_databases.get("postgresql")) and (made := db.made[before:]):
        db.drop(made)


@pytest.fixture(scope="session")
def database(request, opened_databases, tmp_path_factory):
    """`database("postgresql")` is that engine's TestDatabase, the same one for the whole test process."""
    opened = opened_databases

    def get(engine):
        if engine not in opened:
            warehouse = engine in ("snowflake", "bigquery")
            real = os.environ.get(f"RECON_TEST_{engine.upper()}_URL") if warehouse else None
            if engine in ("duckdb", "sqlite"):
                opened[engine] = ENGINES[engine](f"{engine}:///{tmp_path_factory.mktemp(engine)}/recon.db")
                opened[engine].execute("CREATE TABLE first_table (id INTEGER)")
            else:
                opened[engine] = ENGINES[engine](real or request.getfixturevalue(f"{engine}_server").url)
            opened[engine].emulated = warehouse and not real
            request.addfinalizer(opened[engine].close)
        return opened[engine]

    return get
