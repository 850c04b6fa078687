"""The process that a worker starts for one run: `python -m recon_core.workflow.child HOME RUN`."""

import sys

from recon_core.store import Home
from recon_core.workflow.execution.running import execute_quietly

if __name__ == "__main__":
    execute_quietly(Home.open(sys.argv[1]), sys.argv[2])
