"""The first rows of a database side's population, for a look before any run."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta
from typing import Self

from recon_core.duck import Database, Sql
from recon_core.result import Caveat
from recon_core.sources.databases import Relation, RemoteColumn, Session
from recon_core.sources.table import Table
from recon_core.strategies.remote import RemoteSide

SAMPLE_CELLS = 500_000
_CHEAP_TO_COUNT = 2_000_000  # rows, outside a warehouse
_RECENT = timedelta(days=35)


def recent(session: Session, relation: Relation) -> Sql:
    """A condition for a table that refuses to be read whole: its last few weeks."""
    if not (relation.needs_partition_filter and (name := relation.partition_column)):
        return "1 = 1"
    column = next((each for each in relation.columns if each.name == name), RemoteColumn(name, "timestamp", zoned=True))
    since = session.dialect.time_literal(column, datetime.combine(datetime.now(UTC).date() - _RECENT, time()))
    return f"{session.dialect.quote(name)} >= {since or 0}"


def looked_at(remote: RemoteSide) -> Sql:
    fenced = remote.fences and remote.relation.needs_partition_filter
    return f"{remote.in_scope()} AND {'1 = 1' if fenced else recent(remote.session, remote.relation)}"


@dataclass(frozen=True)
class Sample:
    remote: RemoteSide
    table: Table
    whole: bool

    @classmethod
    def take(cls, db: Database, remote: RemoteSide) -> Self:
        """An engine that cannot check keys itself is read whole."""
        rows, most = remote.rows_where(looked_at(remote)), max(SAMPLE_CELLS // len(remote.values), 100)
        if remote.dialect.pushes_down:
            rows = remote.dialect.limit(rows, most)
        selected = list(remote.values.values())
        landed, shortfall = remote.session.preview(db, remote.raw, selected, rows, remote.relation, most)
        table = remote.table(db, landed)
        if shortfall:
            return cls(remote, replace(table, caveats=[Caveat("preview", shortfall)]), whole=False)
        return cls(remote, table, whole=remote.data_rows < most or not remote.dialect.pushes_down)

    def counts(self) -> tuple[int | None, int | None]:
        """The table's rows and those that its population keeps, where counting them costs little."""
        remote, kept = self.remote, self.remote.data_rows if self.whole else None
        if self.whole and not remote.population and not remote.relation.needs_partition_filter:
            return kept, kept
        estimate = remote.relation.estimated_rows
        small = self.whole if estimate is None else estimate <= _CHEAP_TO_COUNT
        if remote.dialect.bills_scans or not small:
            return None, kept
        query = f"SELECT COUNT(*), COUNT(CASE WHEN {remote.in_scope()} THEN 1 END) FROM {remote.relation.sql}"
        rows, kept = map(int, remote.session.fetch(query, "Count the rows")[0])
        return rows, kept
