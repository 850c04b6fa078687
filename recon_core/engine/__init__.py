"""Runs a reconciliation: opens the sides, owns the DuckDB connection, compares, and explains the differences."""

from recon_core.engine.inputs import Inputs, Progress, SuppliedFile
from recon_core.engine.reconciling import run
from recon_core.engine.surveying import estimate, find_keys, propose_passes, survey, try_passes
from recon_core.strategies.candidates import Strategy

__all__ = [
    "Inputs",
    "Progress",
    "Strategy",
    "SuppliedFile",
    "estimate",
    "find_keys",
    "propose_passes",
    "run",
    "survey",
    "try_passes",
]
