"""A DuckDB connection that reaches only the files it is given, and quoting for the SQL sent to it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import duckdb

T = TypeVar("T")
R = TypeVar("R")
_BATCH = 50
# These skip rows or narrow types on the word of a Parquet file's statistics, which some writers get wrong.
_STATISTICS_OPTIMIZERS = "statistics_propagation,compressed_materialization,join_filter_pushdown,row_group_pruner"
Sql = str
Database = duckdb.DuckDBPyConnection
_parallel_cursors: dict[Database, list[Database]] = {}  # the cursors of each connection that is in `at_once`
_started: list[Database] = []  # not yet configured or used


def connect(
    *,
    files: Iterable[Path] = (),
    scratch: Path | None = None,
    memory_limit: str | None = None,
    foreign_parquet: bool = False,
    caching: bool = True,
) -> Database:
    """An in-memory database that may read `files`, may write under `scratch`, and cannot be reconfigured."""
    try:
        db = _started.pop()
    except IndexError:
        db = _start()
    settings = {
        "GLOBAL TimeZone": literal("UTC"),
        "enable_progress_bar": "false",
        "python_enable_replacements": "false",
        "GLOBAL disabled_optimizers": literal(_STATISTICS_OPTIMIZERS if foreign_parquet else ""),
        "GLOBAL parquet_metadata_cache": literal(caching),
        "GLOBAL enable_external_file_cache": literal(caching),
        "temp_directory": literal(str(scratch / "spill") if scratch else ""),
        "allowed_paths": path_list(files),
        "allowed_directories": path_list([scratch] if scratch else []),
        **({"memory_limit": literal(memory_limit)} if memory_limit else {}),
        "enable_external_access": "false",
        "lock_configuration": "true",
    }
    db.execute("; ".join(f"SET {name} = {value}" for name, value in settings.items()))
    return db


def start_ahead(count: int) -> None:
    """Have that many databases ready for `connect`, since starting one takes as long as dozens of small queries."""
    _started.extend(_start() for _ in range(count - len(_started)))


def _start() -> Database:
    return duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})


@contextmanager
def reading(file: Path) -> Iterator[Database]:
    """A cursor for queries on one file that create nothing. Starting a database takes longer than most of them."""
    db = _reader(file.absolute())  # held, in case the cache lets go of it meanwhile
    with db.cursor() as cursor:
        yield cursor


@lru_cache(maxsize=8)
def _reader(file: Path) -> Database:
    return connect(files=[file], caching=False)  # so it keeps nothing of a file that is replaced or purged


def one_row(db: Database, query: Sql) -> tuple[Any, ...]:
    return db.execute(query).fetchall()[0]


def as_datetime(fetched: datetime | str) -> datetime:
    """A timestamp outside Python's years comes as text, and becomes the first or the last one that Python has."""
    if isinstance(fetched, datetime):
        return fetched
    return datetime.min if "(BC)" in fetched else datetime.max


def has_rows(db: Database, relation: Sql) -> bool:
    """Whether the relation has a row.

    Asking first is far quicker than planning a query over hundreds of columns that finds nothing.
    """
    return bool(db.execute(f"SELECT 1 FROM {relation} LIMIT 1").fetchall())


def at_once(db: Database, items: Sequence[T], work: Callable[[Database, T], R]) -> list[R]:
    """Works on each item in a thread and a cursor of its own, for work that one query cannot spread over the cores."""
    with ExitStack() as stack:
        cursors = [stack.enter_context(db.cursor()) for _ in items]
        _parallel_cursors[db] = cursors
        stack.callback(_parallel_cursors.pop, db)
        pool = stack.enter_context(ThreadPoolExecutor(len(items) or 1))
        try:
            return list(pool.map(work, cursors, items))
        except BaseException:
            interrupt(db)
            raise


def interrupt(db: Database) -> None:
    """Stop the connection's running queries, those of `at_once` included. Any thread may call it."""
    for each in (db, *_parallel_cursors.get(db, ())):
        with suppress(duckdb.ConnectionException):  # it has just finished
            each.interrupt()


@contextmanager
def raising_signals() -> Iterator[None]:
    """DuckDB turns a Ctrl-C that comes during a query into an error of no class of its own. This turns it back."""
    try:
        yield
    except RuntimeError as problem:
        if str(problem) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


def in_batches(items: Sequence[T], work: Callable[[Sequence[T]], Iterable[R]]) -> list[R]:
    """Call `work` on 50 items at a time, and join the results. This is for queries with aggregates for each column,
    whose planning time grows with the square of their number.

    So does the memory of aggregates with FILTER or DISTINCT, which an `if` inside the aggregate avoids.
    """
    return [done for at in range(0, len(items), _BATCH) for done in work(items[at : at + _BATCH])]


def identifier(name: str) -> Sql:
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> Sql:
    """A Python value as SQL. Used in place of bound parameters, for which DuckDB imports pandas."""
    match value:
        case None:
            return "NULL"
        case bool() | int():
            return str(value)
        case Decimal():
            return f"({value:f})"
        case float():
            return f"'{value!r}'::DOUBLE"
        case datetime():
            return f"{'TIMESTAMPTZ' if value.tzinfo else 'TIMESTAMP'} '{value.isoformat(' ')}'"
        case date():
            return f"DATE '{value.isoformat()}'"
    quoted = "'" + str(value).replace("'", "''") + "'"
    return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in quoted else quoted


def literals(values: Iterable[object]) -> Sql:
    return ", ".join(map(literal, values))


def path_list(paths: Iterable[Path]) -> Sql:
    return f"[{literals(map(str, paths))}]"


def any_of(conditions: Iterable[Sql]) -> Sql:
    return _joined(" OR ", conditions) or "false"


def all_of(conditions: Iterable[Sql]) -> Sql:
    return _joined(" AND ", conditions) or "true"


def _joined(operator: str, conditions: Iterable[Sql]) -> Sql:
    parts = [f"({condition})" for condition in conditions]
    # Nested in groups, because a flat chain over thousands of columns passes the parser's depth limit.
    while len(parts) > 1:
        parts = [f"({operator.join(parts[at : at + 50])})" for at in range(0, len(parts), 50)]
    return parts[0] if parts else ""
