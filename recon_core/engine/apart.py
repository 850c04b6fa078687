"""Makes one call of the engine in a process of its own, so that the caller neither holds its memory nor dies with it.

The call goes to the process's input. Its steps, and then its answer or its error, come back on its output.
"""

import os
import pickle
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, TypeVar, cast

from recon_core.agreement import Agreement
from recon_core.engine.inputs import Inputs
from recon_core.errors import ReconError
from recon_core.processes import Process, start_module

T = TypeVar("T")
_TICK_SECONDS = 0.5
_KILLED = (
    "The process that was reading the files ended before it finished, perhaps for lack of memory. Your draft and its "
    "files are kept. Try again, and if it happens again, tell an admin."
)
_CRASHED = "Recon met a fault of its own while reading the files. Ask an admin to look in the log."


class ProcessEnded(ReconError):
    """The process gave no answer. That says nothing of the terms or the files."""


def call_apart(call: Callable[[Agreement, Inputs], T], agreement: Agreement, inputs: Inputs, folder: Path) -> T:
    """Return or raise what `call` does. Its temporary files go in `folder`.

    `inputs.progress` is called twice a second, in this thread. If it raises, the process is ended.
    """
    request = pickle.dumps((call, agreement, replace(inputs, progress=None)))
    steps = [("Starting", 0.0)]
    with _start(folder) as process, ThreadPoolExecutor(1) as listener:
        try:
            assert process.stdin and process.stdout
            heard = listener.submit(_converse, process.stdin, process.stdout, request, steps)
            while not wait([heard], _TICK_SECONDS).done:
                if inputs.progress:
                    inputs.progress(*steps[-1])
            if (ending := heard.result()) is None:
                raise ProcessEnded(_KILLED if process.wait() < 0 else _CRASHED)
        finally:
            process.kill()
    if isinstance(ending[0], ReconError):
        raise ending[0]
    return cast(T, ending[0])


def _start(folder: Path) -> Process:
    try:
        return start_module(__name__, str(folder), env=os.environ | {"TMPDIR": str(folder)}, stdout=subprocess.PIPE)
    except OSError as problem:
        raise ProcessEnded(f"The files could not be read ({problem}). Try again, or tell an admin.") from None


def _converse(to: IO[bytes], back: IO[bytes], request: bytes, steps: list[tuple[str, float]]) -> tuple[object] | None:
    """Send the call, and add to `steps` until its outcome comes. None if the process ends first."""
    try:
        to.write(request)
        to.flush()
        while len(message := pickle.load(back)) > 1:
            steps.append(message)
    except (OSError, EOFError, pickle.UnpicklingError):
        with suppress(OSError):  # what it could not take is still in the buffer
            to.close()
        return None
    return cast(tuple[object], message)


def _end_with_the_caller(folder: str) -> None:
    os.read(0, 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def _answer(folder: str) -> None:
    back = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints goes to the log

    def send(*message: object) -> None:
        back.write(pickle.dumps(message))
        back.flush()

    call, agreement, inputs = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_the_caller, args=(folder,), daemon=True).start()
    try:
        send(call(agreement, replace(inputs, progress=send)))
    except ReconError as problem:
        send(problem)


if __name__ == "__main__":
    _answer(sys.argv[1])
