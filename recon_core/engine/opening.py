"""Opens both sides into one DuckDB connection, and closes everything afterwards."""

import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from recon_core import duck
from recon_core.agreement import SIDES, Agreement, SideName
from recon_core.engine.faults import plain_error
from recon_core.engine.inputs import Inputs, Progress, SuppliedFile
from recon_core.errors import SourceError
from recon_core.result import Both
from recon_core.sources.files import open_file
from recon_core.sources.files.formats import sha256
from recon_core.sources.table import Source, Table

DEFAULT_MEMORY_LIMIT = "3GB"


@dataclass(frozen=True)
class Origin:
    """Where a side's rows came from."""

    identity: object  # equal for two sides that are the very same table
    read_at: datetime
    digest: Future[str] | None = None
    supplied_by: str | None = None


@dataclass(frozen=True)
class Opened:
    db: duck.Database
    tables: Both[Table]
    origins: Both[Origin]
    scratch: Path


@contextmanager
def open_sides(
    agreement: Agreement, inputs: Inputs, progress: Progress, folder: Path | None = None
) -> Iterator[Opened]:
    with ExitStack() as stack:
        try:
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix="recon-", dir=folder))).resolve()
            hashing = stack.enter_context(ThreadPoolExecutor(1))
            sources, origins = zip(*(_open(agreement, inputs, side, scratch, hashing) for side in SIDES), strict=True)
            paths = [path for source in sources for path in source.paths]
            memory = os.environ.get("RECON_MEMORY_LIMIT") or DEFAULT_MEMORY_LIMIT
            db = stack.enter_context(closing(duck.connect(files=paths, scratch=scratch, memory_limit=memory)))
            tables = []
            for done, side, source in zip((0.02, 0.12), SIDES, sources, strict=True):
                progress(f"Reading {agreement.label(side)}", done)
                tables.append(source.load(db, f"{side}_raw"))
            yield Opened(db, Both(*tables), Both(*origins), scratch)
        except (duckdb.Error, OSError) as problem:
            if (error := plain_error(problem, agreement)) is None:
                raise
            raise error from None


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
    source = open_file(file.path, file.name, terms.read, scratch / side)
    # Uploads with the same content share a path, so for them the name tells two tables apart.
    identity = (file.path.resolve(), file.name if side in inputs.files else None)
    return source, Origin(identity, now, hashing.submit(sha256, file.path), file.supplied_by)
