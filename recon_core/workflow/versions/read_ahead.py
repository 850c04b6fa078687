"""Reads a draft's layout while its steward looks at the form, so that a trial need not wait for that."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from recon_core.agreement import Agreement
from recon_core.engine import Inputs
from recon_core.errors import ReconError
from recon_core.workflow.versions.layouts import Recording, record
from recon_core.workflow.versions.surveys import file_bytes

PAUSE_SECONDS = 0.5  # with no change to the draft
MOST_BYTES = 8 * 2**20  # of all the files. Larger ones would keep the server busy after every edit
_MOST_DRAFTS = 50
_readings: dict[str, "_Reading"] = {}  # by draft, the oldest first
_lock, _under_way, _enabled = threading.Lock(), threading.Lock(), threading.Event()


class _Reading(threading.Timer):
    """It finds nothing if another is under way, so that neither the server nor a trial is kept waiting."""

    def __init__(self, agreement: Agreement, inputs: Inputs) -> None:
        super().__init__(PAUSE_SECONDS, self._read)
        self.sides = agreement, inputs
        self.found: Recording | None = None

    def _read(self) -> None:
        if _under_way.acquire(blocking=False):
            try:
                with suppress(ReconError):  # the trial then reads for itself, and gives the reason
                    self.found = record(*self.sides)
            finally:
                _under_way.release()


@contextmanager
def reading_ahead() -> Iterator[None]:
    """Layouts are read ahead only within this block, which a server holds open."""
    _enabled.set()
    try:
        yield
    finally:
        _enabled.clear()
        with _lock, _under_way:
            _forget(list(_readings))


def begin(draft_id: str, agreement: Agreement, inputs: Inputs) -> None:
    """Only uploads are read ahead, since they cannot change meanwhile."""
    if not _enabled.is_set() or inputs.connections or file_bytes(inputs) > MOST_BYTES:
        return
    with _lock:
        if draft_id not in _readings or _readings[draft_id].sides != (agreement, inputs):
            _forget([draft_id, *list(_readings)[:-_MOST_DRAFTS]])
            _readings[draft_id] = _Reading(agreement, inputs)
            _readings[draft_id].start()


def take(draft_id: str, agreement: Agreement, inputs: Inputs) -> Recording | None:
    """What `record` gives for exactly these terms and inputs, if that has been read or is being read."""
    with _lock:
        reading = _readings.get(draft_id)
        _forget([draft_id])
    if reading is None or reading.sides != (agreement, inputs):
        return None
    reading.join()
    return reading.found


def _forget(drafts: list[str]) -> None:
    for each in drafts:
        if reading := _readings.pop(each, None):
            reading.cancel()
