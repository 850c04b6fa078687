"""Opens both sides into one DuckDB connection, and turns what DuckDB and the disk raise into plain errors."""

import errno
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import duckdb

from recon_core import duck
from recon_core.agreement import SIDES, Agreement, InputName, SideName, fold_name, lookup_input
from recon_core.comparison.columns.pairing import Pairing, pair_columns
from recon_core.comparison.tables import raw_table
from recon_core.engine.inputs import Inputs, Progress, SuppliedFile
from recon_core.engine.shaping import OpenedLookup, key_in_file, opened_lookup, shaped
from recon_core.errors import AgreementError, Cancelled, ReconError, SourceError
from recon_core.result import Both, Layout
from recon_core.shaping.stacking import Stack, open_files
from recon_core.sources import limits
from recon_core.sources.files.parquet import Parquet
from recon_core.sources.files.parts import digest
from recon_core.sources.table import FILE_COLUMN, Source, Table
from recon_core.text import listed

if TYPE_CHECKING:
    from recon_core.sources.databases import RemoteTable, Session

DEFAULT_MEMORY_LIMIT = "2.6GB"
_ASK_SECONDS = 0.5
_VALUE_ERRORS = (duckdb.ConversionException, duckdb.OutOfRangeException, duckdb.InvalidInputException)
# Such a message quotes the value, which may hold any word of _DAMAGE.
_OF_A_VALUE = re.compile(r"(?:[\w ]*Error: )*?((Conversion|Out of Range|Binder) Error|Could not parse|Malformed JSON)")
_PAST_A_LIMIT = re.compile(rf"(?:[\w ]*Error: )+{limits.RAISED_IN_SQL}(.*)")
_DAMAGE = re.compile("parquet|thrift|TProtocol|snappy|zstd|gzip|decompress|page |dictionary|column chunk|UTF8", re.I)


@dataclass(frozen=True)
class SideOrigin:
    """Where a side's rows came from."""

    identity: object  # equal for two sides that are the very same table
    read_at: datetime
    digest: Future[str] | None = None
    supplied_by: str | None = None
    stamps: Mapping[Path, tuple[int, ...] | None] = field(default_factory=dict)  # of its files, before they were read
    place: str | None = None  # where its connection led, for a file that was taken from one
    taken: frozenset[str] = frozenset()  # where each of those files lies, whichever connection led to it

    @property
    def moved(self) -> bool:
        """Whether a file changed during the run.

        That matters because it is read more than once, and hashed separately.
        """
        return any(_stamp(path) != stamp for path, stamp in self.stamps.items())


@dataclass(frozen=True)
class OpenedSides:
    """Both sides, ready to compare. Each is in `tables` if it is a file or was shaped, and else in `databases`."""

    db: duck.Database
    tables: dict[SideName, Table]
    databases: "dict[SideName, tuple[Session, RemoteTable]]"
    origins: Mapping[InputName, SideOrigin]
    scratch: Path
    connected: "Mapping[InputName, tuple[Session, RemoteTable]]"  # every input that is in a database
    lookups: dict[str, OpenedLookup] = field(default_factory=dict)
    sampled: set[InputName] = field(default_factory=set)  # of which only the first rows were copied

    def names(self) -> Both[Sequence[str]]:
        return Both(*([column.name for column in self._described(side).columns] for side in SIDES))

    def primary_keys(self) -> Both[Sequence[str]]:
        return Both(*(self._described(side).primary_key for side in SIDES))

    def connections(self) -> Both[str | None]:
        return Both(*map(self.connection, SIDES))

    def connection(self, name: InputName) -> str | None:
        return self.connected[name][0].connection.identity if name in self.connected else self.origins[name].place

    def pair(self, agreement: Agreement, key: Sequence[str], recorded: Layout | None) -> Pairing:
        context = [FILE_COLUMN] if any(each.parts for each in self.tables.values()) else []
        return pair_columns(agreement, self.names(), key, recorded, context)

    def _described(self, side: SideName) -> "Table | RemoteTable":
        return self.tables[side] if side in self.tables else self.databases[side][1]


@contextmanager
def open_sides(
    agreement: Agreement, inputs: Inputs, progress: Progress, folder: Path | None = None, *, survey: bool = False
) -> Iterator[OpenedSides]:
    """Load the files, connect to the databases and shape the sides. Errors inside the block become Recon's own.

    For a `survey`, a database side that has to be copied is only sampled, and no window applies.
    """
    parquet = False
    with ExitStack() as stack:
        try:
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix="recon-", dir=folder))).resolve()
            hashing = stack.enter_context(ThreadPoolExecutor(len(SIDES)))
            relations = {
                name: raw_table(name if name in SIDES else f"lookup{at}") for at, name in enumerate(agreement.inputs)
            }
            local = [name for name, terms in agreement.inputs.items() if terms.file]
            for name in (name for name in agreement.arriving if name not in (*inputs.files, *inputs.frames)):
                from recon_core.engine.places import fetched

                progress(f"Fetching the file of {agreement.label(name)}", 0.01)
                file = fetched(agreement, name, inputs, scratch / f"{relations[name]}_arrived", survey=survey)
                inputs = replace(inputs, files={**inputs.files, name: file})
            files = {name: _open(agreement, inputs, name, scratch / relations[name], hashing) for name in local}
            paths = [path for source, _ in files.values() for path in source.paths]
            memory = os.environ.get("RECON_MEMORY_LIMIT") or DEFAULT_MEMORY_LIMIT
            parquet = any(isinstance(source, Parquet | Stack) for source, _ in files.values())
            db = duck.connect(files=paths, scratch=scratch, memory_limit=memory, foreign_parquet=parquet)
            stack.callback(db.close)
            origins = {name: origin for name, (_, origin) in files.items()}
            connected = {}
            if len(local) < len(relations):
                from recon_core.engine.databases import open_databases

                progress("Connecting", 0.01)
                connected = stack.enter_context(open_databases(agreement, inputs))
                for name, (session, relation) in connected.items():
                    table = relation.sql if agreement.inputs[name].query else relation.name
                    origins[name] = SideOrigin((session.connection.identity, table), datetime.now(UTC))
            remote = {
                side: connected[side] for side in SIDES if side in connected and not agreement.side(side).is_shaped
            }
            opened = OpenedSides(db, {}, remote, origins, scratch, connected)
            stack.enter_context(_interrupting_on_cancel(inputs.cancelled, opened))
            if files:
                progress(f"Reading {listed(map(agreement.label, files))}", 0.02)
            loaded = duck.at_once(db, local, lambda cursor, name: files[name][0].load(cursor, relations[name]))
            tables = dict(zip(local, loaded, strict=True))
            for name in (name for name in connected if name not in remote):
                from recon_core.engine.databases import CopiedInput

                progress(f"Copying the rows of {agreement.label(name)}", 0.1)
                copied = CopiedInput(agreement, inputs, name, *connected[name], survey=survey)
                tables[name], is_whole = copied.fetch(db, relations[name])
                opened.sampled.update([] if is_whole else [name])
            _shape(opened, agreement, tables, inputs.recorded if inputs.layout_approved else None)
            yield opened
        except SourceError as refusal:
            # A database's own message may quote the value that a steward's SQL failed on.
            may_leak = _has_sql(agreement) and _has_sensitive_columns(agreement)
            raise (refusal.without_details() if may_leak else refusal) from None
        except (duckdb.Error, OSError) as problem:
            if (error := plain_error(problem, agreement, parquet=parquet)) is None:
                raise
            raise error from None


def _shape(
    opened: OpenedSides, agreement: Agreement, tables: Mapping[InputName, Table], approved: Layout | None
) -> None:
    opened.tables.update(
        {side: shaped(opened.db, agreement, side, tables, approved) for side in SIDES if side in tables}
    )
    for name in agreement.lookups:
        own = lookup_input(name)
        opened.lookups[name] = opened_lookup(opened.db, agreement, name, tables[own], opened.connection(own))


def plain_error(problem: duckdb.Error | OSError, agreement: Agreement, *, parquet: bool = True) -> ReconError | None:
    """Translate an error of DuckDB or the disk for the user. None for one that is Recon's own fault."""
    message = str(problem).partition("\n")[0]
    if isinstance(problem, duckdb.InterruptException):
        return Cancelled()
    if refusal := _PAST_A_LIMIT.match(message):
        return SourceError(refusal[1])
    if getattr(problem, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "No space left" in message:
        return ReconError("The disk is full. Free some space, and run it again.")
    if isinstance(problem, duckdb.OutOfMemoryException):
        return ReconError("The run needs more memory than it may use. Raise RECON_MEMORY_LIMIT, or narrow the window.")
    if isinstance(problem, OSError | duckdb.IOException):
        return SourceError(f"A file could not be read or written ({message}). Check the files and the disk.")
    if isinstance(problem, duckdb.ParserException) and "memory" in message.lower():
        return ReconError("RECON_MEMORY_LIMIT is not a size. Write it like 8GB.")
    if "Int96 timestamp is out of range" in message:
        return SourceError(
            "A Parquet file holds a time that no calendar has, in the old INT96 type. Correct that value, or export "
            "its column as text."
        )
    if "Max expression depth" in message and _has_sql(agreement):
        return AgreementError("A population or an expression is nested too deeply. Put it more simply.")
    of_a_value = _OF_A_VALUE.match(message)
    # The Parquet reader passes some of its complaints on with no class of their own.
    if parquet and not of_a_value and (_DAMAGE.search(message) or type(problem) is duckdb.Error):
        return SourceError("A Parquet file is damaged inside. Export or download it again.")
    if _has_sql(agreement) and (
        of_a_value or isinstance(problem, (*_VALUE_ERRORS, duckdb.BinderException, duckdb.NotImplementedException))
    ):
        # The message may quote the value that it stumbled on.
        detail = "" if _has_sensitive_columns(agreement) else f" ({message.partition(': ')[2][:200]})"
        return AgreementError(f"A population or an expression cannot be worked out for some rows{detail}. Correct it.")
    return None


@contextmanager
def _interrupting_on_cancel(cancelled: Callable[[], bool] | None, opened: OpenedSides) -> Iterator[None]:
    """Poll `cancelled` on a thread, and interrupt DuckDB and the databases once it is true."""
    ended = threading.Event()

    def watch() -> None:
        while cancelled and not ended.wait(_ASK_SECONDS):
            if cancelled():
                for session, _ in opened.connected.values():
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
    agreement: Agreement, inputs: Inputs, name: InputName, scratch: Path, hashing: ThreadPoolExecutor
) -> tuple[Source, SideOrigin]:
    terms, now = agreement.inputs[name], datetime.now(UTC)
    if (frame := next((frame for side, frame in inputs.frames.items() if side == name), None)) is not None:
        from recon_core.sources.arrow import Frame

        return Frame(frame, terms.file or name), SideOrigin(id(frame), now)
    file = inputs.files.get(name)
    if file is None and not (inputs.open_paths and terms.file):
        raise SourceError(f"This run has no file for {agreement.label(name)}. Upload one.")
    file = file or SuppliedFile(agreement.path(name), agreement.path(name).name)
    scratch.mkdir()
    stamps = {file.path: _stamp(file.path)}
    source = open_files(file.path, file.name, terms.read, scratch, list(map(fold_name, key_in_file(agreement, name))))
    # An upload never changes, though the same content may be uploaded over it.
    stamps = {} if file.supplied_by else {path: _stamp(path) for path in source.paths} | stamps
    # Uploads with the same content share a path, so for them the name tells two tables apart.
    identity = (file.path.resolve(), file.name if file.name != file.path.name else None)
    hashed, taken = hashing.submit(digest, file.path), file.locations
    return source, SideOrigin(taken or identity, now, hashed, file.supplied_by, stamps, file.place, taken)


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns


def _has_sql(agreement: Agreement) -> bool:
    expressions = (terms.sql(side) for terms in agreement.columns.values() for side in SIDES)
    return any(agreement.side(side).population or agreement.side(side).query for side in SIDES) or any(expressions)


def _has_sensitive_columns(agreement: Agreement) -> bool:
    return any(terms.sensitive for terms in agreement.columns.values())
