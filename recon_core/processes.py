"""Runs one of Recon's modules in a process of its own, which reads its work from its input."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

Process = subprocess.Popen[bytes]


def start_module(name: str, *arguments: str, **options: Any) -> Process:
    """It imports nothing from the working folder, and a Ctrl-C in the terminal reaches only its parent."""
    command = [sys.executable, "-P", "-m", name, *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, **options)


@contextmanager
def running_module(name: str) -> Iterator[Process]:
    """The process ends with the block, and its output can be read."""
    with start_module(name, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            yield process
        finally:
            process.kill()
