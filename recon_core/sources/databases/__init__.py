"""Databases and warehouses behind one interface: a `Connection` opens a `Session`, which speaks a `Dialect`."""

from recon_core.sources.databases.connection import Connection, environment_names
from recon_core.sources.databases.dialect import Dialect
from recon_core.sources.databases.duckdb.dialect import DuckDB
from recon_core.sources.databases.engines import Engine
from recon_core.sources.databases.errors import OutOfRange
from recon_core.sources.databases.relation import Listed, Relation, RemoteColumn, Value
from recon_core.sources.databases.session import SentStatement, Session

__all__ = [
    "Connection",
    "Dialect",
    "DuckDB",
    "Engine",
    "Listed",
    "OutOfRange",
    "Relation",
    "RemoteColumn",
    "SentStatement",
    "Session",
    "Value",
    "environment_names",
]
