"""One installation's folder and store."""

import atexit
import base64
import hmac
import os
import secrets
import shutil
import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from platformdirs import user_data_path
from sqlalchemy.orm import Session

from recon_core.store import anchor, trail, trail_index
from recon_core.store.database import BUSY_SECONDS, StoreDatabase, StoreError
from recon_core.store.files import Files, disk_errors, give_to_owner, sync

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

STORE_FILE = "recon.db"
UPKEEP_LOCK = "upkeep.lock"
RESTORING = "restoring"  # there from the start of a restore until it is whole
DEMO_DATABASES = "demo"
_CONTENTS = (
    *(
        "uploads",
        "runs",
        "scratch",
        DEMO_DATABASES,
        "address",
        "secret",
        anchor.EMBEDDED,
        anchor.POSTGRESQL,
        anchor.EMBEDDED + trail_index.ENDING,
        anchor.POSTGRESQL + trail_index.ENDING,
        UPKEEP_LOCK,
    ),
    *(f"{STORE_FILE}-wal", f"{STORE_FILE}-shm", STORE_FILE),
)
DEFAULT_URL = "http://127.0.0.1:8501"


class Home:
    """Holds the store, the uploads, the evidence of runs and the installation's secret. Get one with `open`."""

    _opened: ClassVar[dict[tuple[Path, str | None], "Home"]] = {}
    _opening: ClassVar[threading.Lock] = threading.Lock()

    def __init__(self, path: Path, store_url: str | None) -> None:
        self.path = path
        self.store_url = store_url
        with disk_errors(f"{path} cannot be used as Recon's home", "Set RECON_HOME to a folder that you may write to."):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if (path / RESTORING).exists():
                raise StoreError(
                    f"A restore into {path} has not finished. If it was stopped, empty it and start again."
                )
            self.files = Files(path)
            self._secret = _secret(path / "secret")
            self._database = StoreDatabase(path / STORE_FILE, store_url)
        self._database.migrate()
        self.anchor = anchor.Anchor(path, store_url)
        self.trail_index = trail_index.TrailIndex(self.anchor)
        if not self.anchor.path.exists():
            with self.write() as db:
                if not anchor.End.of(db).number:
                    self.anchor.move(anchor.End())

    @classmethod
    def open(cls, path: str | Path | None = None, *, store_url: str | None = None) -> "Home":
        """The home at `path`, else at RECON_HOME, else in the user's data folder. It is made if it is new.

        `store_url` defaults to RECON_STORE_URL, and an empty one means the embedded store. Opening again is free.
        """
        url = os.environ.get("RECON_STORE_URL") if store_url is None else store_url
        key = (cls.locate(path), url or None)
        with cls._opening:
            if key not in cls._opened:
                cls._opened[key] = cls(*key)
            return cls._opened[key]

    @classmethod
    def existing(cls) -> "Home":
        """Like `open`, for a command that must not take a mistyped RECON_HOME for a new and faultless home."""
        path = cls.locate()
        embedded = not os.environ.get("RECON_STORE_URL")
        for name in ("secret", STORE_FILE) if embedded else ("secret",):
            if not (path / name).is_file():
                raise StoreError(
                    f"There is no whole home at {path}: it has no file `{name}`. "
                    "Set RECON_HOME, and RECON_STORE_URL if you use it, as they are set for the server."
                )
        return cls.open()

    @staticmethod
    def locate(path: str | Path | None = None, *, default: str = "recon") -> Path:
        chosen = path or os.environ.get("RECON_HOME") or user_data_path(default, appauthor=False)
        return Path(chosen).expanduser().resolve()

    def close(self) -> None:
        with self._opening:
            self._opened.pop((self.path, self.store_url), None)
        self._database.close()

    @classmethod
    def _close_all(cls) -> None:
        """SQLite moves its log into the store's own file only when the last connection is closed."""
        for home in list(cls._opened.values()):
            home._database.close()

    def read(self) -> AbstractContextManager[Session]:
        return self._database.read()

    @contextmanager
    def write(self) -> Iterator[Session]:
        with self._database.write() as db:
            db.info[trail.ANCHOR] = self.anchor
            yield db
        if end := db.info.get(trail.NEW_END):
            self.anchor.move(end)
        if db.info.get(trail.MILESTONE):
            with suppress(StoreError), self.read() as snapshot:  # the write has been committed, and must not fail
                self.trail_index.extend(snapshot, trail_index.MOST_AT_A_WRITE)

    def forget(self) -> None:
        """Truncate SQLite's write-ahead log, so that erased text does not survive in it."""
        self._database.forget()

    @contextmanager
    def upkeep(self) -> Iterator[None]:
        """Lock for work that removes stored files or needs them all to stay: a purge, pruning, a backup, a check."""
        # SQLite's file lock works on every system, and ends with the process that holds it.
        path = self.path / UPKEEP_LOCK
        with disk_errors("The home could not be locked"):
            if not path.exists():
                path.touch(mode=0o600)
                give_to_owner(path, self.path)
        with closing(sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)) as lock:
            try:
                lock.execute("PRAGMA journal_mode = OFF")
                lock.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError:
                raise StoreError("A backup, a check or a pruning is under way. Try again when it has ended.") from None
            yield

    def key(self, purpose: str) -> str:
        """A secret of this installation for one purpose. It is the same after a restart, and reveals no other."""
        return hmac.new(self._secret, purpose.encode(), "sha256").hexdigest()

    def seal(self, purpose: str, secret: str) -> str:
        return self._cipher(purpose).encrypt(secret.encode()).decode()

    def unseal(self, purpose: str, sealed: str) -> str | None:
        """Decrypt a secret. None if it was not encrypted by this installation for this purpose."""
        from cryptography.fernet import InvalidToken

        try:
            return self._cipher(purpose).decrypt(sealed).decode()
        except InvalidToken:
            return None

    def _cipher(self, purpose: str) -> "Fernet":
        from cryptography.fernet import Fernet

        return Fernet(base64.urlsafe_b64encode(bytes.fromhex(self.key(purpose))))

    @property
    def mask_key(self) -> str:
        return self.key("mask")

    @property
    def public_url(self) -> str | None:
        """RECON_PUBLIC_URL. Without it, links work on this machine only."""
        return os.environ.get("RECON_PUBLIC_URL", "").strip().rstrip("/") or None

    @property
    def url(self) -> str:
        """Where the dashboard is: its public address, else where it was last served."""
        with suppress(OSError):
            return self.public_url or (self.path / "address").read_text()
        return DEFAULT_URL

    def served_at(self, url: str) -> None:
        with disk_errors("The server's address could not be saved"):
            (self.path / "address").write_text(url)


atexit.register(Home._close_all)


def empty(path: Path) -> None:
    """Remove all that Recon keeps in a home's folder. The store goes last, so that this can be done again."""
    for entry in (path / name for name in _CONTENTS):
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink(missing_ok=True)


def _secret(path: Path) -> bytes:
    if not path.exists():
        # Linked into place when whole, so that two first starts end up with the same secret.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as new, suppress(FileExistsError):
            new.write(secrets.token_hex(32))
            new.flush()
            os.fsync(new.fileno())
            os.link(new.name, path)
        sync(path.parent)
    secret = path.read_bytes().strip()
    if len(secret) < 64:
        raise StoreError(f"The installation's secret, {path}, is damaged. Restore it from a backup.")
    return secret
