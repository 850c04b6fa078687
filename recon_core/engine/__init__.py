"""Opens the sides, owns the DuckDB connection, and joins comparing to explaining."""

from recon_core.engine.inputs import Inputs, Progress, Strategy, SuppliedFile
from recon_core.engine.reconciling import run
from recon_core.engine.surveying import find_keys, survey

__all__ = ["Inputs", "Progress", "Strategy", "SuppliedFile", "find_keys", "run", "survey"]
