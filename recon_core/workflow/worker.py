"""Takes runs from the queue, and gives each a process of its own so that none can stall or crash the pages."""

import logging
import os
import subprocess
import sys
import threading
import time
from typing import Self

from recon_core.store import Home, StoreError
from recon_core.workflow import queue
from recon_core.workflow.execution import execute_quietly
from recon_core.workflow.views.runs import RunState

log = logging.getLogger(__name__)
LOOK_SECONDS = 0.25
SWEEP_SECONDS = 30
KILLED = "The run's process ended before it finished, perhaps for lack of memory. Nothing was kept. Run it again."
SHUT_DOWN = "The server was stopped during this run, and nothing of it was kept. Run it again."


class Worker:
    """Works from `start()` to `stop()`, or inside `with`. Any number may share one home."""

    def __init__(self, home: Home, slots: int = 2) -> None:
        self._home, self._slots = home, slots
        self.children: dict[str, subprocess.Popen[bytes]] = {}  # by run
        self._swept_at: float | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name="recon-worker", daemon=True)

    def start(self) -> Self:
        self._thread.start()
        return self

    def stop(self) -> None:
        """Runs in progress end as failed. Those that are queued wait for the next worker."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()
        for run_id in list(self.children):
            self._release(run_id, SHUT_DOWN)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def look(self) -> None:
        """One round: see to the children, clear up after crashes, and start what is waiting."""
        for run_id, child in list(self.children.items()):
            if child.poll() is not None or queue.state_of(self._home, run_id) in (RunState.CANCELLED, RunState.FAILED):
                self._release(run_id, KILLED)
        if self._swept_at is None or time.monotonic() - self._swept_at > SWEEP_SECONDS:
            self._swept_at = time.monotonic()
            queue.fail_abandoned(self._home)
            queue.sweep(self._home)
        while len(self.children) < self._slots and (claimed := queue.claim(self._home)):
            self._spawn(claimed)

    def _work(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            try:
                self.look()
                pause = LOOK_SECONDS
            except Exception:
                log.exception("The worker met a fault, and will try again")
                pause = 5.0

    def _spawn(self, run_id: str) -> None:
        command = [sys.executable, "-P", "-m", "recon_core.workflow.child", str(self._home.path), run_id]
        try:
            workspace = self._home.files.workspace(run_id)
            # With its temporary files in its workspace, nothing is left anywhere else when it is killed.
            environment = os.environ | {"RECON_STORE_URL": self._home.store_url or "", "TMPDIR": str(workspace)}
            self.children[run_id] = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, start_new_session=True
            )
        except (OSError, StoreError) as problem:
            queue.fail(self._home, run_id, f"The run could not be started ({problem}). Run it again, or tell an admin.")

    def _release(self, run_id: str, error: str) -> None:
        child = self.children[run_id]
        child.kill()
        child.wait()
        queue.fail(self._home, run_id, error)
        queue.tidy(self._home, run_id)
        del self.children[run_id]


def run_queued(home: Home) -> None:
    """Carry out everything in the queue, in this process, and return when it is empty."""
    while run_id := queue.claim(home):
        execute_quietly(home, run_id)
