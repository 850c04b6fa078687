"""A last check on what is sent to an engine that has no read-only mode. sql/guard.py has checked the steward's part."""

import re

import sqlglot

from recon_core.duck import Sql
from recon_core.sources.databases.connection import Connection
from recon_core.sources.databases.errors import Fault

_START = re.compile(r"[\s(]*(?:SELECT|WITH|SHOW)\b", re.IGNORECASE)
_WORDS = ("INSERT", "UPDATE", "DELETE", "INTO", "CREATE", "ALTER", "DROP", "GRANT", "EXEC", "EXECUTE", "PROCEDURE")
_SUSPECT = re.compile(rf";|\b(?:{'|'.join(_WORDS)})\b|\bSYSTEM\$", re.IGNORECASE)


def require_reading(sql: Sql, connection: Connection) -> None:
    """Refuse anything but one statement that reads."""
    if not _START.match(sql):
        raise Fault.WRITE.error(connection.name, "only a query may be sent")
    # Splitting a long statement into tokens is slow, and most hold no suspect word even inside quotes.
    for token in sqlglot.tokenize(sql, connection.sql_dialect or None) if _SUSPECT.search(sql) else ():
        if _SUSPECT.match(sql[token.start : token.end + 1]):
            raise Fault.WRITE.error(connection.name, f"`{token.text}` has no place in a query, unless in quotes")
