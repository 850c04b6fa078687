"""Finds the programs that tests start."""

import os
import shutil
import socket
import time

import pytest


def absent(what, remedy):
    """Skip the test, or under CI fail it, because `what` is not installed."""
    message = f"{what} is not installed. {remedy}"
    if os.environ.get("CI") == "true":
        pytest.fail(message)
    pytest.skip(message)


def require(program, package, extra_path=()):
    found = shutil.which(program, path=os.pathsep.join([*map(str, extra_path), os.environ.get("PATH", "")]))
    return found or absent(program, f"Install it with `apt-get install {package}`.")


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
