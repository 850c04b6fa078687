"""The cause rules, one a file. In each list, the first rule that fits a difference wins."""

from recon_core.explain.evidence import AmbiguousRule, ChangedRule, OneSidedRule
from recon_core.explain.relations import relations
from recon_core.explain.rules.absent_load import absent_load
from recon_core.explain.rules.absent_segment import absent_segment
from recon_core.explain.rules.coarser_rounding import coarser_rounding
from recon_core.explain.rules.constant_factor import constant_factor
from recon_core.explain.rules.constant_offset import constant_offset
from recon_core.explain.rules.damaged import damaged
from recon_core.explain.rules.finer_grain import finer_grain
from recon_core.explain.rules.flipped_sign import flipped_sign
from recon_core.explain.rules.left_out import left_out
from recon_core.explain.rules.other_column import other_column
from recon_core.explain.rules.outside_window import outside_window
from recon_core.explain.rules.pending import pending
from recon_core.explain.rules.recoding import recoding
from recon_core.explain.rules.repeated_key import repeated_key
from recon_core.explain.rules.respelled_key import respelled_key
from recon_core.explain.rules.stale import stale
from recon_core.explain.rules.stops_early import stops_early
from recon_core.explain.rules.time_zone import time_zone
from recon_core.explain.rules.two_steps import two_steps
from recon_core.explain.rules.unexplained import unexplained_change, unexplained_key

ONE_SIDED: tuple[OneSidedRule, ...] = (
    left_out,
    outside_window,
    respelled_key,
    pending,
    stops_early,
    absent_load,
    absent_segment,
    unexplained_key,
)
AMBIGUOUS: tuple[AmbiguousRule, ...] = (finer_grain, repeated_key)
CHANGED: tuple[ChangedRule, ...] = (
    stale,
    relations(time_zone),
    relations(
        flipped_sign,
        coarser_rounding,
        other_column,
        constant_factor,
        constant_offset,
        recoding,
        failing_those=[two_steps],
    ),
    damaged,
    unexplained_change,
)
