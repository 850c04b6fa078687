"""The second process that fills a demo. Its input says where, and its output names the steps that begin."""

import json
import os
import sys
from contextlib import suppress
from datetime import date
from pathlib import Path

from recon_core.memory import collect_rarely
from recon_core.store import Home
from recon_core.workflow.demo.filling import tell_waiting
from recon_core.workflow.demo.story import Stories

if __name__ == "__main__":
    collect_rarely()
    if given := sys.stdin.read():
        home, today, taken = json.loads(given)
        stories = Stories.begin(Home.open(home, store_url=""), lambda step, runs: print(runs, step, flush=True))
        with suppress(BrokenPipeError):  # the first process is gone, and the next start fills the demo afresh
            tell_waiting(stories, date.fromisoformat(today), Path(taken))
    os._exit(0)  # everything is stored, and the first process should not wait for Python to tidy up
