"""Opens both sides into one DuckDB connection, and closes everything afterwards."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import duckdb

from recon_core import duck
from recon_core.agreement import SIDES, Agreement, SideName, fold_name
from recon_core.engine.faults import plain_error, without_values
from recon_core.engine.inputs import Inputs, Progress, SuppliedFile
from recon_core.errors import SourceError
from recon_core.result import Both
from recon_core.sources.files import open_file
from recon_core.sources.files.formats import sha256
from recon_core.sources.files.parquet import Parquet
from recon_core.sources.table import Source, Table

if TYPE_CHECKING:
    from recon_core.sources.databases import Relation, Session

DEFAULT_MEMORY_LIMIT = "2.6GB"
_ASK_SECONDS = 0.5


@dataclass(frozen=True)
class Origin:
    """Where a side's rows came from."""

    identity: object  # equal for two sides that are the very same table
    read_at: datetime
    digest: Future[str] | None = None
    supplied_by: str | None = None
    stamps: Mapping[Path, tuple[int, ...] | None] = field(default_factory=dict)  # of its files, before they were read

    @property
    def moved(self) -> bool:
        """A file is read more than once, and its digest is taken apart from that."""
        return any(_stamp(path) != stamp for path, stamp in self.stamps.items())


@dataclass(frozen=True)
class Opened:
    """Each side is in `tables` if it is a file, and else in `databases`."""

    db: duck.Database
    tables: dict[SideName, Table]
    databases: "dict[SideName, tuple[Session, Relation]]"
    origins: Both[Origin]
    scratch: Path

    def names(self) -> Both[Sequence[str]]:
        return Both(*([column.name for column in self._described(side).columns] for side in SIDES))

    def primary_keys(self) -> Both[Sequence[str]]:
        return Both(*(self._described(side).primary_key for side in SIDES))

    def connections(self) -> Both[str | None]:
        return Both(*(self.databases[s][0].connection.identity if s in self.databases else None for s in SIDES))

    def _described(self, side: SideName) -> "Table | Relation":
        return self.tables[side] if side in self.tables else self.databases[side][1]


@contextmanager
def open_sides(
    agreement: Agreement, inputs: Inputs, progress: Progress, folder: Path | None = None
) -> Iterator[Opened]:
    with ExitStack() as stack:
        try:
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix="recon-", dir=folder))).resolve()
            hashing = stack.enter_context(ThreadPoolExecutor(len(SIDES)))
            local = [side for side in SIDES if agreement.side(side).connection is None]
            files = {side: _open(agreement, inputs, side, scratch, hashing) for side in local}
            paths = [path for source, _ in files.values() for path in source.paths]
            memory = os.environ.get("RECON_MEMORY_LIMIT") or DEFAULT_MEMORY_LIMIT
            parquet = any(isinstance(source, Parquet) for source, _ in files.values())
            db = duck.connect(files=paths, scratch=scratch, memory_limit=memory, foreign_parquet=parquet)
            stack.callback(db.close)
            origins = {side: origin for side, (_, origin) in files.items()}
            databases = {}
            if len(local) < len(SIDES):
                from recon_core.engine.connecting import open_databases

                progress("Connecting", 0.01)
                databases = stack.enter_context(open_databases(agreement, inputs))
                for side, (session, relation) in databases.items():
                    identity = (
                        session.connection.identity,
                        relation.sql if agreement.side(side).query else relation.name,
                    )
                    origins[side] = Origin(identity, datetime.now(UTC))
            opened = Opened(db, {}, databases, Both(**origins), scratch)
            stack.enter_context(_heeding(inputs.cancelled, opened))
            if files:
                progress(f"Reading {' and '.join(map(agreement.label, files))}", 0.02)
            loaded = duck.at_once(db, local, lambda cursor, side: files[side][0].load(cursor, f"{side}_raw"))
            opened.tables.update(zip(local, loaded, strict=True))
            yield opened
        except SourceError as refusal:
            raise without_values(refusal, agreement) from None
        except (duckdb.Error, OSError) as problem:
            if (error := plain_error(problem, agreement)) is None:
                raise
            raise error from None


@contextmanager
def _heeding(cancelled: Callable[[], bool] | None, opened: Opened) -> Iterator[None]:
    """Stops whatever the databases and DuckDB are doing once the run is cancelled."""
    ended = threading.Event()

    def watch() -> None:
        while cancelled and not ended.wait(_ASK_SECONDS):
            if cancelled():
                for session, _ in opened.databases.values():
                    session.cancel()
                duck.interrupt(opened.db)

    watcher = threading.Thread(target=watch, name="recon-cancel", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def _open(
    agreement: Agreement, inputs: Inputs, side: SideName, scratch: Path, hashing: ThreadPoolExecutor
) -> tuple[Source, Origin]:
    terms, now = agreement.side(side), datetime.now(UTC)
    if side in inputs.frames:
        from recon_core.sources.arrow import Frame

        return Frame(inputs.frames[side], terms.file or side), Origin(id(inputs.frames[side]), now)
    file = inputs.files.get(side)
    if file is None and not (inputs.open_paths and terms.file):
        raise SourceError(f"This run has no file for {agreement.label(side)}. Upload one.")
    file = file or SuppliedFile(agreement.path(side), agreement.path(side).name)
    (scratch / side).mkdir()
    key = [fold_name((side == "target" and agreement.terms(name).target) or name) for name in agreement.key or ()]
    stamps = {file.path: _stamp(file.path)}
    source = open_file(file.path, file.name, terms.read, scratch / side, key)
    # An upload never changes, though the same content may be uploaded over it.
    stamps = {} if file.supplied_by else {path: _stamp(path) for path in source.paths} | stamps
    # Uploads with the same content share a path, so for them the name tells two tables apart.
    identity = (file.path.resolve(), file.name if side in inputs.files else None)
    return source, Origin(identity, now, hashing.submit(sha256, file.path), file.supplied_by, stamps)


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns
