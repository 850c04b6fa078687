"""What DuckDB and the disk can raise during a run, in a steward's words."""

import errno
import re

import duckdb

from recon_core.agreement import SIDES, Agreement
from recon_core.errors import AgreementError, Cancelled, ReconError, SourceError

_VALUE_ERRORS = (duckdb.ConversionException, duckdb.OutOfRangeException, duckdb.InvalidInputException)
_DAMAGE = re.compile("parquet|thrift|TProtocol|snappy|zstd|gzip|decompress|page |dictionary|column chunk|UTF8", re.I)


def plain_error(problem: duckdb.Error | OSError, agreement: Agreement) -> ReconError | None:
    """None for an error that is Recon's own fault."""
    message = str(problem).partition("\n")[0]
    if isinstance(problem, duckdb.InterruptException):
        return Cancelled()
    if getattr(problem, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "No space left" in message:
        return ReconError("The disk is full. Free some space, and run it again.")
    if isinstance(problem, duckdb.OutOfMemoryException):
        return ReconError("The run needs more memory than it may use. Raise RECON_MEMORY_LIMIT, or narrow the window.")
    if isinstance(problem, OSError | duckdb.IOException):
        return SourceError(f"A file could not be read or written ({message}). Check the files and the disk.")
    if isinstance(problem, duckdb.ParserException) and "memory" in message.lower():
        return ReconError("RECON_MEMORY_LIMIT is not a size. Write it like 8GB.")
    # The Parquet reader passes some of its complaints on with no class of their own.
    if _DAMAGE.search(message) or type(problem) is duckdb.Error:
        return SourceError("A Parquet file is damaged inside. Export or download it again.")
    if _has_sql(agreement) and isinstance(
        problem, (*_VALUE_ERRORS, duckdb.BinderException, duckdb.NotImplementedException)
    ):
        # The message may quote the value that it stumbled on.
        detail = "" if _has_secrets(agreement) else f" ({message.partition(': ')[2][:200]})"
        return AgreementError(f"A population or an expression cannot be worked out for some rows{detail}. Correct it.")
    return None


def without_values(error: SourceError, agreement: Agreement) -> SourceError:
    """A database's own words, which stand in brackets, may quote the value that a steward's SQL stumbled on."""
    if not (_has_sql(agreement) and _has_secrets(agreement)):
        return error
    return SourceError(re.sub(r"(?s) \(.*\)", "", str(error)))


def _has_sql(agreement: Agreement) -> bool:
    expressions = (terms.sql(side) for terms in agreement.columns.values() for side in SIDES)
    return any(agreement.side(side).population or agreement.side(side).query for side in SIDES) or any(expressions)


def _has_secrets(agreement: Agreement) -> bool:
    return any(terms.sensitive for terms in agreement.columns.values())
