"""Starts scheduled runs, gives each queued run a process of its own, and delivers notices.

With its own process, no run can stall or crash the pages. Notices and the looks for files have their own threads, so
no server can stall a run.
"""

import logging
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from recon_core.processes import Process, start_module
from recon_core.store import Home, StoreError
from recon_core.workflow.execution.running import CRASHED, execute_quietly
from recon_core.workflow.notices.delivering import deliver_notices
from recon_core.workflow.notices.reminders import remind
from recon_core.workflow.runs import queue
from recon_core.workflow.schedules.starting import start_due
from recon_core.workflow.schedules.waiting import look_for_files
from recon_core.workflow.views.runs import RunState

log = logging.getLogger(__name__)
POLL_SECONDS = 0.25
SLOW_SECONDS = 3.0  # between looks at the schedules, and at the notices
SWEEP_SECONDS = 30
QUIET_SECONDS = 1.0  # after the last run, before a spare is started
REMINDER_SECONDS = 600
GRACE_SECONDS = 8.0  # for a child that is no longer wanted to stop its remote queries
KILLED = "The run's process ended before it finished, perhaps for lack of memory. Nothing was kept. Run it again."
STORE_LOST = "The run could not reach Recon's store, and nothing of it was kept. Run it again."
ENDED = "The run's process was ended from outside, and nothing of it was kept. Run it again."
SHUT_DOWN = "The server was stopped during this run, and nothing of it was kept. Run it again."


class Worker:
    """Works from `start()` to `stop()`, or inside `with`. Any number may share one home.

    With `warm`, it keeps a spare process ready, so that the next run does not wait for Python to start.
    """

    def __init__(self, home: Home, slots: int = 2, *, warm: bool = False) -> None:
        self._home, self._slots, self._warm = home, slots, warm
        self.spare: Process | None = None
        self._spare_due = 0.0
        self.children: dict[str, Process] = {}  # by run
        self._deadlines: dict[str, float] = {}  # of the children that are no longer wanted
        self._swept_at: float | None = None
        self._stopping = threading.Event()
        self._runs = self._thread("recon-worker", self.look, POLL_SECONDS, queue.wait_for_news)
        self._schedules = self._thread("recon-schedules", lambda: start_due(home), SLOW_SECONDS)
        self._files = self._thread("recon-files", lambda: look_for_files(home), SLOW_SECONDS)
        self._notices = self._thread(
            "recon-notices", lambda: deliver_notices(home, stopping=self._stopping.is_set), SLOW_SECONDS
        )
        self._reminders = self._thread("recon-reminders", lambda: remind(home), REMINDER_SECONDS)

    def start(self) -> Self:
        for thread in (self._runs, self._schedules, self._files, self._notices, self._reminders):
            thread.start()
        return self

    def stop(self) -> None:
        """Runs in progress end as failed. Those that are queued wait for the next worker."""
        self._stopping.set()
        for thread in (self._runs, self._schedules, self._files, self._notices, self._reminders):
            if thread.is_alive():
                thread.join(GRACE_SECONDS if thread in (self._files, self._notices) else None)
        self._end_spare()
        for run_id in self.children:
            with suppress(StoreError):  # its heartbeat stops with it, which fails it too
                queue.fail(self._home, run_id, SHUT_DOWN)
        deadline = time.monotonic() + GRACE_SECONDS
        for run_id, child in list(self.children.items()):
            with suppress(subprocess.TimeoutExpired):
                child.wait(max(deadline - time.monotonic(), 0))
            with suppress(StoreError):
                self._release(run_id, SHUT_DOWN)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def look(self) -> None:
        """Poll once: collect the child processes that have ended, clean up after crashes, and start queued runs."""
        for run_id, child in list(self.children.items()):
            if child.poll() is not None or self._grace_has_ended(run_id):
                self._release(run_id, _why_unfinished(child.returncode))
        if self._swept_at is None or time.monotonic() - self._swept_at > SWEEP_SECONDS:
            self._swept_at = time.monotonic()
            queue.fail_abandoned(self._home)
            queue.sweep(self._home)
        while len(self.children) < self._slots and (claimed := queue.claim(self._home)):
            self._spawn(claimed)
        if self._warm:
            self._keep_a_spare()

    def _grace_has_ended(self, run_id: str) -> bool:
        """Whether the process of a cancelled or failed run has had its time to stop by itself."""
        if queue.state_of(self._home, run_id) not in (RunState.CANCELLED, RunState.FAILED):
            return False
        deadline = self._deadlines.setdefault(run_id, time.monotonic() + GRACE_SECONDS)
        return time.monotonic() >= deadline

    def _thread(
        self, name: str, step: Callable[[], object], seconds: float, wait: Callable[[float], object] | None = None
    ) -> threading.Thread:
        def work() -> None:
            while not self._stopping.is_set():
                try:
                    step()
                    (wait or self._stopping.wait)(seconds)
                except Exception:
                    log.exception("The worker met a fault, and will try again")
                    self._stopping.wait(5)

        return threading.Thread(target=work, name=name, daemon=True)

    def _new_child(self) -> Process:
        environment = os.environ | {"RECON_STORE_URL": self._home.store_url or ""}
        return start_module("recon_core.workflow.child", str(self._home.path), bufsize=0, env=environment)

    def _keep_a_spare(self) -> None:
        """Start one once all is quiet, so that getting it ready slows neither a run nor the page of its result."""
        if self.spare and self.spare.poll() is not None:
            self._end_spare()
            self._spare_due = time.monotonic() + SWEEP_SECONDS  # whatever ended it may end the next
        if self.children:
            self._spare_due = time.monotonic() + QUIET_SECONDS
        elif self.spare is None and time.monotonic() >= self._spare_due:
            self.spare = self._new_child()

    def _end_spare(self) -> None:
        if self.spare:
            with self.spare:
                self.spare.kill()
        self.spare = None

    def _spawn(self, run_id: str) -> None:
        try:
            self._home.files.workspace(run_id)
            if self.spare and self.spare.poll() is not None:
                self._end_spare()
            child = self.children[run_id] = self.spare or self._new_child()
            self.spare = None
            assert child.stdin
            with suppress(BrokenPipeError), child.stdin:  # the next look finds that it has died
                child.stdin.write(f"{run_id}\n".encode())
        except (OSError, StoreError) as problem:
            queue.fail(self._home, run_id, f"The run could not be started ({problem}). Run it again, or tell an admin.")

    def _release(self, run_id: str, error: str) -> None:
        child = self.children[run_id]
        child.kill()
        child.wait()
        queue.fail(self._home, run_id, error)
        queue.clean_up(self._home, run_id)
        del self.children[run_id]
        self._deadlines.pop(run_id, None)


def _why_unfinished(code: int | None) -> str:
    """The error of a run that is still running after its process has ended with this code."""
    if code == 0:  # it would have recorded any other ending
        return STORE_LOST
    if code == -9:  # SIGKILL, which is what the system sends when memory runs out
        return KILLED
    return ENDED if code in (-signal.SIGTERM, -signal.SIGINT) else CRASHED


def run_queued(home: Home) -> None:
    """Carry out everything in the queue, in this process, and return when it is empty."""
    while run_id := queue.claim(home):
        execute_quietly(home, run_id)
