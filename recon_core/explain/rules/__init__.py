"""The cause rules, one a file. In each list, the first rule that fits a difference wins."""

from recon_core.explain.evidence import AmbiguousRule, ChangedRule, OneSidedRule
from recon_core.explain.rules.constant_factor import constant_factor
from recon_core.explain.rules.damaged import damaged
from recon_core.explain.rules.finer_grain import finer_grain
from recon_core.explain.rules.left_out import left_out
from recon_core.explain.rules.outside_window import outside_window
from recon_core.explain.rules.pending import pending
from recon_core.explain.rules.repeated_key import repeated_key
from recon_core.explain.rules.respelled_key import respelled_key
from recon_core.explain.rules.stale import stale
from recon_core.explain.rules.unexplained import unexplained_change, unexplained_key

ONE_SIDED: tuple[OneSidedRule, ...] = (left_out, outside_window, respelled_key, pending, unexplained_key)
AMBIGUOUS: tuple[AmbiguousRule, ...] = (finer_grain, repeated_key)
CHANGED: tuple[ChangedRule, ...] = (stale, constant_factor, damaged, unexplained_change)
