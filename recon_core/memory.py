"""Garbage collection in Recon's own processes. A program that imports Recon keeps its settings."""

import atexit
import gc


def collect_rarely() -> None:
    """Python's default spends a twentieth of a short run on walking the libraries' objects, which never die."""
    gc.freeze()
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)  # or Python walks them all several times more while it ends
