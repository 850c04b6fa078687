"""Backs a home up and restores it, for the command line. Both are recorded in the trail."""

import os
from contextlib import suppress
from pathlib import Path

from recon_core.store import Home, StoreError, backup, trail
from recon_core.store.canonical import file_sha256
from recon_core.workflow.verifying import Verification, verify


def back_up(home: Home, path: Path) -> str:
    """Write a backup to `path`, and return its SHA-256."""
    backup.save(home, path)
    digest = file_sha256(path)
    # A home whose disk is full is one that needs its backup.
    with suppress(StoreError), home.write() as db:
        trail.append(db, None, "home.backed_up", "home", name=path.name, sha256=digest)
    return digest


def restore_backup(path: Path) -> tuple[Home, Verification]:
    """Restore a backup into RECON_HOME and RECON_STORE_URL, which must be empty, and then verify it."""
    backup.restore(path, Home.locate(), os.environ.get("RECON_STORE_URL") or None)
    home, digest = Home.open(), file_sha256(path)
    with home.write() as db:
        trail.append(db, None, "home.restored", "home", name=path.name, sha256=digest)
    return home, verify(home)
