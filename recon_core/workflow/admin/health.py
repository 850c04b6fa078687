"""Whether a home can do its work, for a load balancer or a monitor."""

import logging
import tempfile

from sqlalchemy.exc import SQLAlchemyError

from recon_core.store import Home, StoreError
from recon_core.store.anchor import End
from recon_core.store.database import Unavailable

__all__ = ["Unavailable", "health"]

log = logging.getLogger(__name__)


def health(home: Home) -> dict[str, bool]:
    """Check that the store can be read and a file written. Anyone may ask, so a failure's reason is only logged."""
    found = {}
    for name, check in (("store", _read_the_store), ("files", _write_a_file)):
        try:
            check(home)
            found[name] = True
        except (StoreError, OSError, SQLAlchemyError) as problem:
            log.error("The health check of the %s failed: %s", name, problem)
            found[name] = False
    return found


def _read_the_store(home: Home) -> None:
    with home.read() as db:
        End.of(db)


def _write_a_file(home: Home) -> None:
    with tempfile.TemporaryFile(dir=home.files.scratch) as file:
        file.write(bytes(4096))
