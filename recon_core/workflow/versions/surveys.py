"""Decides where a survey runs: small files are read in this process, and large ones in one of their own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from recon_core.agreement import Agreement
from recon_core.engine import Inputs, Progress
from recon_core.engine.apart import call_apart
from recon_core.store import Home

T = TypeVar("T")
LARGE_BYTES = 32 * 2**20  # of all the files. Below it, starting a process would be much of the wait
_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextmanager
def watching_surveys(progress: Progress) -> Iterator[None]:
    """Within the block, surveys of large files report to `progress`, which stops one by raising."""
    token = _progress.set(progress)
    try:
        yield
    finally:
        _progress.reset(token)


def file_bytes(inputs: Inputs) -> int:
    # The engine says what is wrong with a file that is not there.
    return sum(each.path.stat().st_size for each in inputs.files.values() if each.path.is_file())


def surveyed(home: Home | None, call: Callable[[Agreement, Inputs], T], agreement: Agreement, inputs: Inputs) -> T:
    """What `call` finds. A command has its process to itself, and gives no `home`."""
    if home is None or file_bytes(inputs) < LARGE_BYTES:
        return call(agreement, inputs)
    with home.files.temporary_folder() as folder:
        return call_apart(call, agreement, replace(inputs, progress=_progress.get()), Path(folder))
