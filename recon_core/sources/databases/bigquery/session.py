"""BigQuery through its own client. Tables are read by time travel, and one cap covers every job of the session."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

from recon_core.duck import Database, Sql
from recon_core.errors import Cancelled, SourceError
from recon_core.sources.databases.bigquery.dialect import BigQuery
from recon_core.sources.databases.bigquery.login import log_in
from recon_core.sources.databases.errors import Fault, TooCostly, classify_message
from recon_core.sources.databases.read_only import require_reading
from recon_core.sources.databases.relation import CatalogEntry, Part, RemoteColumn, RemoteTable, Value, split
from recon_core.sources.databases.session import CATALOG, DESCRIBE, PREVIEW, SET_UP, Batches, FetchedRow, Session
from recon_core.sources.databases.wire import WireFormat, from_untyped_rows
from recon_core.sources.table import Column, ColumnKind

Response = TypeVar("Response")
_REQUEST_SECONDS = 120
_PREVIEW_BYTES = 1024**3
_KINDS: dict[str, ColumnKind] = {
    "BOOL": "boolean", "BYTES": "bytes", "DATE": "date", "DATETIME": "timestamp", "TIMESTAMP": "timestamp",
    "TIME": "time", "JSON": "json", "ARRAY": "json", "STRUCT": "json",
}  # fmt: skip
_DIGITS = {"NUMERIC": (38, 9), "BIGNUMERIC": (77, 38)}
_STANDARD_NAMES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}
# https://cloud.google.com/bigquery/docs/error-messages
_REASONS = {
    "accessDenied": Fault.DENIED, "notFound": Fault.MISSING, "bytesBilledLimitExceeded": Fault.COST,
    "timeout": Fault.TIMEOUT, "authError": Fault.LOGIN,
    **dict.fromkeys(("billingTierLimitExceeded", "resourcesExceeded", "responseTooLarge"), Fault.SIZE),
    **dict.fromkeys(("rateLimitExceeded", "quotaExceeded", "backendError", "internalError"), Fault.BUSY),
    **dict.fromkeys(("jobRateLimitExceeded", "jobBackendError", "jobInternalError"), Fault.BUSY),
}  # fmt: skip
_PHRASES = {
    Fault.LOGIN: ("refresherror", "credentialserror", "unauthorized"),
    Fault.UNREACHABLE: ("connectionerror", "transporterror", "chunkedencodingerror", "connection refused"),
    Fault.TIMEOUT: ("timed out",),
    Fault.MOVED: ("invalid snapshot time", "invalid time travel"),
    Fault.RANGE: ("overflow",),
    Fault.MISSING: ("unrecognized name",),
}


class BigQuerySession(Session):
    def _connect(self) -> None:
        self._client = log_in(self.connection)
        from google.cloud.bigquery import retry

        # The client's own rules say which faults pass. Left to itself it would go on trying for ten minutes.
        patience = self.connection.whole_number("retry_seconds") or 120
        self._request_options = {"retry": retry.DEFAULT_RETRY.with_timeout(patience), "timeout": _REQUEST_SECONDS}
        self._job_retry = retry.DEFAULT_JOB_RETRY.with_timeout(patience)
        self._job: Any = None
        self._cap = self.connection.whole_number("maximum_bytes_billed")
        self._billed = 0
        self._stored: dict[str, Any] = {}  # the tables whose rows can be listed without a query, by name
        self.dialect = BigQuery()

    def _set_up(self) -> None:
        ((now,),) = self.fetch("SELECT CURRENT_TIMESTAMP()", SET_UP)
        self._moment = now.replace(tzinfo=None)

    def _close(self) -> None:
        self._client.close()

    def _interrupt(self) -> None:
        if job := self._job:
            self._client.cancel_job(job.job_id, project=job.project, location=job.location, **self._request_options)

    def _recover(self) -> None:
        self._interrupt()  # a job that was lost sight of would run on, and be billed

    def _fault(self, problem: Exception) -> Fault:
        problem = _last_try(problem)
        reasons = (each.get("reason") for each in getattr(problem, "errors", ()) if isinstance(each, dict))
        known = next((_REASONS[reason] for reason in reasons if reason in _REASONS), None)
        fault = known or classify_message(f"{type(problem).__name__} {problem}", _PHRASES)
        return Fault.CUT if fault is Fault.UNREACHABLE and len(self.statements) > 1 else fault

    def _message(self, problem: Exception) -> str:
        problem = _last_try(problem)
        message = str(getattr(problem, "message", problem)).split("\n\nLocation:")[0].split("; reason:")[0]
        return re.sub(r"^(?:GET|POST) \S+ ", "", message)

    def _version(self) -> str:
        return f"BigQuery, project {self._catalog(None)}"

    def _configuration(self, sql: Sql, **settings: Any) -> Any:
        from google.cloud.bigquery import QueryJobConfig

        require_reading(sql, self.connection)
        pairs = (pair.partition(":") for pair in self.connection.options.get("labels", "").split(",") if pair.strip())
        labels = {_label(name): _label(value) for name, _, value in pairs} | {"recon": _label(self.tag)}
        configuration = QueryJobConfig(labels=labels, use_legacy_sql=False, **settings)
        if dataset := self.connection.address.database:
            configuration.default_dataset = f"{self._catalog(None)}.{dataset}"
        if seconds := self.connection.whole_number("statement_timeout"):
            configuration.job_timeout_ms = seconds * 1000
        return configuration

    def _run(self, sql: Sql, page_size: int | None = None) -> Any:
        # What is left of the cap, but never 0, which would mean no cap.
        left = {} if self._cap is None else {"maximum_bytes_billed": max(self._cap - self._billed, 1)}

        def attempt() -> Any:
            if self._cancelled:
                raise Cancelled
            self._job = self._submit(sql, **left)
            return self._job.result(page_size=page_size, retry=self._request_options["retry"], job_retry=None)

        rows = self._job_retry(attempt)()
        job, self._job = self._job, None
        if job.total_bytes_billed is None:
            job.reload(**self._request_options)
        self._billed += job.total_bytes_billed or 0
        return rows

    def _submit(self, sql: Sql, **settings: Any) -> Any:
        # Given a job_retry, the client would keep submitting for ten minutes whatever limit that has.
        return self._client.query(sql, self._configuration(sql, **settings), job_retry=None, **self._request_options)

    def _dry_run(self, sql: Sql, purpose: str) -> Any:
        with self._sending(sql, purpose):
            return self._submit(sql, dry_run=True, use_query_cache=False)

    def estimate(self, sql: Sql) -> int:
        return int(self._dry_run(sql, "Estimate the bytes to be billed").total_bytes_processed or 0)

    def preview(
        self, db: Database, into: str, selected: Sequence[Value], rest: Sql, relation: RemoteTable, most: int
    ) -> tuple[list[Column], str | None]:
        # LIMIT spares no bytes: https://cloud.google.com/bigquery/docs/best-practices-costs
        allowed = self.connection.whole_number("preview_bytes")
        with self._lock:
            whole_cap, own_cap = self._cap, self._billed + (_PREVIEW_BYTES if allowed is None else allowed)
            self._cap = own_cap if whole_cap is None else min(whole_cap, own_cap)
            try:
                with suppress(TooCostly):
                    return super().preview(db, into, selected, rest, relation, most)
            finally:
                self._cap = whole_cap
        why = f"A preview of {relation.name} would bill more bytes than the connection allows for one"
        if table := self._stored.get(relation.name):
            with suppress(SourceError):  # as under a row-level access policy
                listed = self._fetch_listed_into(db, into, selected, table, most)
                return listed, f"{why}. Its first stored rows are shown, with no population or expression applied."
        none = self._store_batches(db, into, selected, "-- no rows", PREVIEW, _no_batches)
        return none, f"{why}, so no rows are shown."

    def _fetch_listed_into(
        self, db: Database, into: str, selected: Sequence[Value], table: Any, most: int
    ) -> list[Column]:
        """A table's first rows through tabledata.list, which is free. An expression's cells stay empty."""
        values = [sql for sql, _ in selected]
        fields = {sql: field for field in table.schema if (sql := self.dialect.quote(field.name)) in values}

        def read(formats: Sequence[WireFormat]) -> Batches:
            listed = self._client.list_rows(table, list(fields.values()) or None, most, **self._request_options)
            rows = ([row[fields[sql].name] if sql in fields else None for sql in values] for row in listed)
            yield from from_untyped_rows(lambda count: list(islice(rows, count)), formats)

        return self._store_batches(db, into, selected, f"-- tabledata.list {table.reference}", PREVIEW, read)

    def reads_together(self, first: RemoteTable, second: RemoteTable) -> bool:
        # A view or a query may read the present of the very table that the other reads in the past, which is refused:
        # https://cloud.google.com/bigquery/docs/reference/standard-sql/query-syntax#for_system_time_as_of
        return first.steady == second.steady and len({first.region, second.region} - {None}) < 2

    def _rows(self, sql: Sql) -> list[FetchedRow]:
        return [row.values() for row in self._run(sql)]

    def _batches(self, sql: Sql, formats: Sequence[WireFormat]) -> Batches:
        rows = self._run(sql, page_size=max(500_000 // len(formats), 100))
        arrived = 0
        for batch in rows.to_arrow_iterable():
            arrived += batch.num_rows
            yield batch.columns
        if arrived < (rows.total_rows or 0):
            raise Fault.CUT.error(self.connection.name, f"{rows.total_rows - arrived:,} rows never arrived")

    def _columns(self, query: Sql) -> list[RemoteColumn]:
        return [self._column(field) for field in self._dry_run(query, DESCRIBE).schema]

    def _from_for_describe(self, relation: RemoteTable) -> Sql:
        if relation.partition_column:
            return f"{relation.sql} WHERE {self.dialect.quote(relation.partition_column)} IS NULL"
        # A view may hide a table that requires a partition filter, which even a dry run insists on.
        cells = (f"CAST(NULL AS {column.native}) AS {self.dialect.quote(column.name)}" for column in relation.columns)
        return f"(SELECT {', '.join(cells)})"

    def _queries_are_steady(self) -> bool:
        return False

    def _ask(self, request: str, call: Callable[[], Response]) -> Response:
        with self._sending(f"-- {request}", CATALOG):
            return call()

    def _split(self, name: str) -> list[Part]:
        whole = re.fullmatch(r"\s*`([^`]+)`\s*", name)  # one pair of backticks may hold the whole path
        return split(whole[1] if whole else name)

    def _catalog(self, part: Part | None) -> str:
        return part.text.lower() if part else self.connection.address.host or ""

    def _schemas(self, catalog: str | None) -> list[str]:
        found = self._ask(
            f"datasets.list {catalog}", lambda: list(self._client.list_datasets(catalog, **self._request_options))
        )
        return [each.dataset_id for each in found]

    def _default_schemas(self) -> Sequence[tuple[str, str]]:
        return [(self._catalog(None), dataset)] if (dataset := self.connection.address.database) else []

    def _list_tables(self, catalog: str | None, schema: str) -> list[CatalogEntry]:
        dataset = f"{catalog}.{schema}"
        found = self._ask(
            f"tables.list {dataset}", lambda: list(self._client.list_tables(dataset, **self._request_options))
        )
        return [
            CatalogEntry(schema, each.table_id, "VIEW" in (each.table_type or ""), catalog=catalog) for each in found
        ]

    def table(self, name: str) -> RemoteTable:
        # The right to read one table does not bring the right to list its dataset, so the name is first taken as typed.
        *place, last = self._split(name)
        project = self._catalog(place[0] if len(place) > 1 else None)
        if dataset := place[-1].text if place else self.connection.address.database:
            with suppress(SourceError):
                return self._relation(self._named(CatalogEntry(dataset, last.text, catalog=project)))
        return super().table(name)

    def _relation(self, listed: CatalogEntry) -> RemoteTable:
        path = ".".join(listed.parts)
        table = self._ask(f"tables.get {path}", lambda: self._client.get_table(path, **self._request_options))
        by_time, by_range = table.time_partitioning, table.range_partitioning
        key = table.table_constraints and table.table_constraints.primary_key
        # A name that is both the table's and a column's means the whole row, unless the table has another.
        shadowed = any(field.name.lower() == listed.table.lower() for field in table.schema)
        relation = RemoteTable(
            self.dialect.quote(path) + (" AS recon_table" if shadowed else ""),
            listed.name,
            [self._column(field) for field in table.schema],
            primary_key=tuple(key.columns) if key else (),
            estimated_rows=None if table.table_type in ("VIEW", "EXTERNAL") else table.num_rows,
            steady=table.table_type == "SNAPSHOT",
            partition_column=(by_time.field or "_PARTITIONTIME") if by_time else by_range.field if by_range else None,
            needs_partition_filter=bool(table.require_partition_filter),
            region=table.location and table.location.lower(),
        )
        if table.table_type in ("TABLE", "SNAPSHOT"):
            self._stored[relation.name] = table
        return self._with_time_travel(relation) if table.table_type == "TABLE" else relation

    def _with_time_travel(self, relation: RemoteTable) -> RemoteTable:
        """The table at the session's moment. One that is newer, or has row-level access policies, refuses that."""
        # https://cloud.google.com/bigquery/docs/access-historical-data
        moment = self.dialect.time_literal(RemoteColumn("", "timestamp", zoned=True), self._moment)
        past = replace(relation, sql=f"{relation.sql} FOR SYSTEM_TIME AS OF {moment}", steady=True)
        try:
            probed = self._from_for_describe(past) if past.partition_column else past.sql
            self._dry_run(f"SELECT 1 FROM {probed}", "See whether the table allows time travel")
        except SourceError:
            return relation
        return past

    def _column(self, field: Any) -> RemoteColumn:
        native = self._type(field)
        if native == "INT64":
            return RemoteColumn.of_integers(field.name, native)
        if native == "FLOAT64":
            return RemoteColumn.of_floats(field.name, native)
        if native in _DIGITS:
            digits = (field.precision, field.scale or 0) if field.precision else _DIGITS[native]
            return RemoteColumn(field.name, "number", native, *digits)
        if int(field.to_api_repr().get("timestampPrecision") or 6) > 6:
            return RemoteColumn(field.name, "text", native)  # picoseconds, which only text keeps
        return RemoteColumn(field.name, _KINDS.get(native.split("<")[0], "text"), native, zoned=native == "TIMESTAMP")

    def _type(self, field: Any) -> Sql:
        name: str = _STANDARD_NAMES.get(field.field_type, field.field_type)
        if name in ("RECORD", "STRUCT"):
            name = (
                f"STRUCT<{', '.join(f'{self.dialect.quote(each.name)} {self._type(each)}' for each in field.fields)}>"
            )
        elif name == "RANGE":
            name = f"RANGE<{field.range_element_type.element_type}>"
        return f"ARRAY<{name}>" if field.mode == "REPEATED" else name


def _no_batches(formats: Sequence[WireFormat]) -> Batches:
    yield from ()


def _last_try(problem: Exception) -> Exception:
    """The original error, beneath the client's reports that it gave up retrying."""
    cause = getattr(problem, "cause", None)
    return _last_try(cause) if cause else problem


def _label(text: str) -> str:
    """Text as a valid job label: https://cloud.google.com/bigquery/docs/labels-intro#requirements"""
    return re.sub(r"[^a-z0-9_-]", "_", text.strip().lower())[:63]
