"""Reconcile two tables, and learn why they differ. These names are the public API: see docs/reference/python.md."""

from recon_core.agreement import Agreement
from recon_core.engine.api import compare, reconcile
from recon_core.errors import ReconError
from recon_core.result import Result

__all__ = ["Agreement", "ReconError", "Result", "compare", "reconcile"]
