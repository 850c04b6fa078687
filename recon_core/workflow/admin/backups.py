"""Backing a home up and restoring it, from the command line. Both are events."""

import os
from contextlib import suppress
from pathlib import Path

from recon_core.store import Home, StoreError, backup, trail
from recon_core.store.canonical import file_sha256
from recon_core.workflow.verifying import Verification, verify


def back_up(home: Home, path: Path) -> str:
    """Returns the SHA-256 of the file."""
    backup.save(home, path)
    digest = file_sha256(path)
    # A home whose disk is full is one that needs its backup.
    with suppress(StoreError), home.write() as db:
        trail.append(db, None, "home.backed_up", "home", name=path.name, sha256=digest)
    return digest


def restore(path: Path) -> tuple[Home, Verification]:
    """Into RECON_HOME and RECON_STORE_URL, which must be empty. What was restored is then checked."""
    backup.restore(path, Home.locate(), os.environ.get("RECON_STORE_URL") or None)
    home, digest = Home.open(), file_sha256(path)
    with home.write() as db:
        trail.append(db, None, "home.restored", "home", name=path.name, sha256=digest)
    return home, verify(home)
