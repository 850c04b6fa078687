"""Lists of runs."""

from collections.abc import Sequence

from pages._ui import theme
from recon_core.workflow import RunSummary


def run_table(runs: Sequence[RunSummary], *, named: bool = True) -> None:
    """Each run with a link to its result. Without `named`, they are all of one reconciliation."""
    theme.draw("runs.html", runs=runs, named=named)
