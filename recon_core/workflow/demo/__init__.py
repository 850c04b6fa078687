"""A home filled with generated tables, which are really run, reviewed and signed."""

from recon_core.workflow.demo.filling import open_demo

__all__ = ["open_demo"]
