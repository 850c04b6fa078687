"""Fills a demo home. Most of the work is Python's own, so a second process shares it, where a thread could not."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from recon_core import workflow
from recon_core.agreement import Agreement
from recon_core.engine import Progress
from recon_core.processes import Process, running_module
from recon_core.store import Home, trail
from recon_core.store.home import STORE_FILE, empty
from recon_core.store.tables import EventRow, SettingRow
from recon_core.workflow.accounts.managing import add_person
from recon_core.workflow.base.settings import DEMO
from recon_core.workflow.demo import data
from recon_core.workflow.demo.story import PEOPLE, RUNS, Stories


def open_demo(
    path: str | Path | None = None, progress: Progress | None = None, *, helper: Process | None = None
) -> Home:
    """The demo at `path`, RECON_HOME or a folder of its own, filled if it is new. A real home is refused.

    `helper` is this package as a running module, if the caller has started it ahead.
    """
    path = Home.locate(path, default="recon-demo")
    if path.is_dir() and not (path / STORE_FILE).exists() and any(path.iterdir()):
        raise _not_a_demo(path)
    # Always the embedded store, so that a demo's open doors are never put on a shared one.
    home = Home.open(path, store_url="")
    with home.write() as db:
        mark = db.get(SettingRow, DEMO)
        if mark is None and db.get(EventRow, 1) is not None:
            raise _not_a_demo(path)
        filled = mark.value["filled"] if mark else None
        if mark is None:
            db.add(SettingRow(name=DEMO, value={"filled": False}))
            for email, name, role in PEOPLE:
                add_person(db, email, name, role)
            trail.append(db, None, "demo.started", DEMO)
    if filled is False:  # its filling was interrupted
        home.close()
        empty(path)
        return open_demo(path, progress, helper=helper)
    if filled is None:
        with nullcontext(helper) if helper else running_module("recon_core.workflow.demo") as second:
            _fill(home, progress, second)
        with home.write() as db:
            db.merge(SettingRow(name=DEMO, value={"filled": True}))
    return home


def _not_a_demo(path: Path) -> workflow.Refused:
    return workflow.Refused(
        f"{path} holds something other than a demo, and a demo lets anyone in without a password. "
        "Unset RECON_HOME, or set it to an empty folder."
    )


def _fill(home: Home, progress: Progress | None, helper: Process) -> None:
    today, begun = datetime.now(ZoneInfo(Agreement.from_yaml(data.ORDERS).timezone)).date(), list[int]()

    def announce(step: str, runs: int) -> None:
        if progress:
            progress(step, sum(begun) / RUNS)
        begun.append(runs)

    def relay() -> None:
        for line in helper.stdout or ():
            runs, _, step = line.decode().strip().partition(" ")
            announce(step, int(runs))

    stories = Stories.begin(home, announce)
    with home.files.temporary_folder() as taken, ThreadPoolExecutor(1) as pool:
        try:
            assert helper.stdin
            with suppress(BrokenPipeError), helper.stdin:  # its exit code then tells
                helper.stdin.write(json.dumps([str(home.path), str(today), taken]).encode())
            relayed = pool.submit(relay)
            tell_waiting(stories, today, Path(taken))
            relayed.result()
            if helper.wait():
                raise workflow.Refused("The demo could not be filled, since one of its processes failed. Try again.")
        finally:
            helper.kill()


def tell_waiting(stories: Stories, today: date, taken: Path) -> None:
    """Tell each story for which this process is the first to make a folder in `taken`."""
    for number, story in enumerate(stories.listed(today)):
        try:
            (taken / str(number)).mkdir()
        except FileExistsError:
            continue
        story()
