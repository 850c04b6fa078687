"""The process that a worker starts for one run: `python -m recon_core.workflow.child HOME`.

It gets ready, then reads the run's id from its input. If the input ends first, its worker is gone, and so it goes too.
"""

import os
import sys
import tempfile
from contextlib import suppress
from importlib import import_module

from sqlalchemy.orm import configure_mappers

from recon_core import duck
from recon_core.agreement import Agreement
from recon_core.memory import collect_rarely
from recon_core.store import Home
from recon_core.store.database import Unavailable
from recon_core.workflow.execution.running import execute_quietly


def get_ready() -> None:
    """Do what every run would first have to. It opens neither the store nor a file, as it may then wait for days."""
    configure_mappers()
    import_module("recon_core.sources.files.delimited")
    Agreement.from_dict({"name": "Any", "source": {"file": "source.csv"}, "target": {"file": "target.csv"}})
    duck.start_ahead(2)  # one compares, and one follows up the run before


def carry_out(home: Home, run_id: str) -> None:
    # With its temporary files in its workspace, nothing is left anywhere else when it is killed.
    os.environ["TMPDIR"] = tempfile.tempdir = str(home.files.scratch / run_id)
    execute_quietly(home, run_id)


if __name__ == "__main__":
    collect_rarely()
    get_ready()
    if given := sys.stdin.readline().strip():
        with suppress(Unavailable):  # the worker then finds the run unfinished, and says why
            carry_out(Home.open(sys.argv[1]), given)
