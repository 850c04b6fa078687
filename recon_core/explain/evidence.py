"""The names that release 0.1.0 taught the authors of cause rules."""

from recon_core.explain.context import Claim
from recon_core.explain.context import RuleContext as Evidence

__all__ = ["Claim", "Evidence"]
