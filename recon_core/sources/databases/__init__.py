"""Databases and warehouses behind one interface: a `Connection` opens a `Session`, which speaks a `Dialect`."""

from recon_core.sources.databases.connection import Connection, environment_names
from recon_core.sources.databases.dialect import Dialect
from recon_core.sources.databases.duckdb.dialect import DuckDB
from recon_core.sources.databases.engines import EngineName
from recon_core.sources.databases.errors import OutOfRange
from recon_core.sources.databases.relation import CatalogEntry, RemoteColumn, RemoteTable, Value
from recon_core.sources.databases.session import SentStatement, Session

__all__ = [
    "CatalogEntry",
    "Connection",
    "Dialect",
    "DuckDB",
    "EngineName",
    "OutOfRange",
    "RemoteColumn",
    "RemoteTable",
    "SentStatement",
    "Session",
    "Value",
    "environment_names",
]
