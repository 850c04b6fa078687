"""Ctrl-C and SIGTERM both unwind a command, so that it removes its partial files and ends its run."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

STOPPED = "Stopped."
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_MOMENT_SECONDS = 0.05
_arrivals: list[socket.socket] = []


@contextmanager
def on_signals() -> Iterator[None]:
    reader, writer = socket.socketpair()
    with reader, writer:
        reader.setblocking(False)
        writer.setblocking(False)
        wakeup, handler = signal.set_wakeup_fd(writer.fileno()), signal.signal(signal.SIGTERM, _terminate)
        _arrivals.append(reader)
        report, sys.unraisablehook = sys.unraisablehook, _raise_again
        try:
            yield
        finally:
            _arrivals.pop()
            sys.unraisablehook = report
            signal.set_wakeup_fd(wakeup)
            signal.signal(signal.SIGTERM, signal.SIG_DFL if handler is None else handler)


def requested() -> bool:
    """Whether a signal has come. Any thread may ask.

    Python runs a handler only once the main thread is back from a database's driver, but writes the signal's number
    to the socket at once.
    """
    with suppress(OSError):
        return any(number in _SIGNALS for each in _arrivals for number in each.recv(1024, socket.MSG_PEEK))
    return False


def _terminate(*_: object) -> None:
    # `timeout` signals both the process and its group, and the second signal must not cut the cleaning up short.
    signal.signal(signal.SIGTERM, lambda *_: None)
    raise KeyboardInterrupt


def _raise_again(dropped: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that is raised while an object is cleaned up, and a signal may come just then."""
    if dropped.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(dropped)
        return
    signal.signal(signal.SIGTERM, _terminate)
    # Only `kill` wakes a main thread that is waiting, but on Windows it ends the process at once.
    send = signal.raise_signal if sys.platform == "win32" else partial(os.kill, os.getpid())
    again = threading.Timer(_MOMENT_SECONDS, send, (signal.SIGTERM,))
    again.daemon = True
    again.start()
