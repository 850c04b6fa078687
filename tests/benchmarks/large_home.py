"""CPU time and queries of pages, an evidence pack and `recon verify`, in homes of 30 and 300 daily reconciliations.

    python -m tests.benchmarks.large_home FOLDER [--before CHECKOUT] [WORK ...]

The homes in FOLDER are built once, by the older checkout if there is one, and used again. Each piece of work is
measured in a process of its own, on a copy of the store that is kept for each checkout.
"""

import argparse
import json
import logging
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from sqlalchemy import Engine, event
from streamlit.testing.v1 import AppTest

import recon_core
from pages._ui import session
from recon_core import workflow
from recon_core.web import downloads
from recon_core.workflow import Home, verifying
from tests.support import grown, homes
from tests.support.pages import labelled

HERE = Path(__file__).parents[2]
SIZES, DAYS, REPEATS = (30, 300), 365, 3
STEWARD, OWNER = "steward@example.com", "billing@example.com"


def build(folder, size):
    team = homes.new_team(folder / "built")
    real = grown.real_runs(team)
    grown.grow(team, real, range(size), DAYS)
    team.home.close()
    (folder / "run").write_text(real[True, True])  # it differs, and is signed off


def log_in(home, email):
    login = workflow.log_in(home, email, homes.PASSWORD)
    session.tab_token = lambda: login.token
    return login.user


def page(name, **query):
    """The page, not yet run, in a shell that has shown another."""
    app = AppTest.from_file(Path(recon_core.__file__).parents[1] / "pages" / "_shell.py", default_timeout=3600)
    token, session.tab_token = session.tab_token, lambda: None
    app.run().switch_page(name).query_params.update(query)
    session.tab_token = token
    return app


def run(app):
    app.run()
    assert not app.exception and not app.error, (app.exception, app.error)


def overview(home, run_id):
    """As an owner, for whom two days' runs of a third of the reconciliations wait."""
    log_in(home, OWNER)
    return partial(run, page("overview.py"))


def morning(home, run_id):
    """The Overview, once the server has worked ahead, as it does every minute."""
    from recon_core.workflow import close

    close.work_ahead(home)
    return overview(home, run_id)


def history(home, run_id):
    log_in(home, STEWARD)
    return partial(run, page("history.py"))


def editing(home, run_id):
    me = log_in(home, STEWARD)
    app = page("new.py", draft=workflow.edit(me, workflow.run_summary(me, run_id).reconciliation_id).id)

    def edit():
        if app.text_input:
            labelled(app.text_input, "Name").set_value(f"Orders at {time.time()}")
        run(app)

    return edit


def pack(home, run_id):
    me = log_in(home, STEWARD)

    def write():
        with tempfile.TemporaryDirectory() as folder:
            workflow.write_evidence_pack(me, run_id, Path(folder) / "pack.zip", downloads._REPORT)

    return write


def verify(home, run_id):
    def check():
        assert verifying.verify(home).faults == ()

    return check


WORKS = {each.__name__: each for each in (overview, morning, history, editing, pack, verify)}


def measure(folder, path, name):
    """Print the seconds and queries of the first time in this process, and the median of the next times."""
    os.environ["RECON_HOME"] = str(path)
    work, queries, found = WORKS[name](Home.open(), (folder / "run").read_text()), [], []
    steward = workflow.log_in(Home.open(), STEWARD, homes.PASSWORD).user
    newest = workflow.history(steward, workflow.RunFilter(sign_offs=[workflow.SignOffState.UNSIGNED])).runs[-1].id
    event.listen(Engine, "before_cursor_execute", lambda *_: queries.append(None))
    for _ in range(1 if name == "verify" else 1 + REPEATS):
        if found:  # so that no view is of a home in which nothing has happened
            workflow.add_note(steward, newest, "Seen")
        queries.clear()
        start = time.process_time()
        work()
        found.append((time.process_time() - start, len(queries)))
    print(json.dumps([found[0], statistics.median_low(found[1:] or found)]))


def call(checkout, function, *arguments):
    """Run a function of this file on the code of a checkout."""
    code = f"from tests.benchmarks.large_home import *; logging.disable(); {function}(*{arguments!r})"
    places = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (checkout, HERE)))}
    command = [sys.executable, "-P", "-c", f"from pathlib import PosixPath; {code}"]
    return subprocess.run(command, env=places, check=True, stdout=subprocess.PIPE).stdout


def copy_for(folder, label):
    """A home with a store of its own, which its checkout may migrate, and the built home's files."""
    if not (path := folder / label).exists():
        shutil.copytree(folder / "built", path, ignore=shutil.ignore_patterns("runs"))
        (path / "runs").symlink_to(folder / "built" / "runs")
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--before", type=Path, help="an older checkout to compare with")
    parser.add_argument("--sizes", type=int, nargs=2, default=SIZES)
    parser.add_argument("works", nargs="*", help=f"of {', '.join(WORKS)}")
    asked = parser.parse_intermixed_args()
    checkouts = ({"before": asked.before.resolve()} if asked.before else {}) | {"now": HERE}
    folders = {size: asked.folder.resolve() / str(size) for size in asked.sizes}
    for size, folder in folders.items():
        if not (folder / "run").exists():
            call(next(iter(checkouts.values())), "build", folder, size)
    print(f"{'':24}{''.join(f'{size:>13} and queries' for size in folders)}  ratio")
    for name in asked.works or WORKS:
        for label, checkout in checkouts.items():
            found = [json.loads(call(checkout, "measure", e, copy_for(e, label), name)) for e in folders.values()]
            for which, (small, large) in zip(("first", "again"), zip(*found, strict=True), strict=True):
                figures = "".join(f"{seconds:11.3f} s{queries:12,}" for seconds, queries in (small, large))
                if which == "first" or name != "verify":
                    print(f"{f'{name}, {label}, {which}':24}{figures}{large[0] / small[0]:7.1f}", flush=True)


if __name__ == "__main__":
    logging.disable()
    main()
