"""The cause rules, one a file. In each list, the first rule that fits a difference wins."""

from recon_core.explain.context import AmbiguousRule, ChangedRule, OneSidedRule
from recon_core.explain.patterns.relations import relations
from recon_core.explain.rules.ambiguous import finer_grain, repeated_key
from recon_core.explain.rules.changed.coarser_rounding import coarser_rounding
from recon_core.explain.rules.changed.constant_factor import constant_factor
from recon_core.explain.rules.changed.constant_offset import constant_offset
from recon_core.explain.rules.changed.damaged import damaged
from recon_core.explain.rules.changed.flipped_sign import flipped_sign
from recon_core.explain.rules.changed.other_column import other_column
from recon_core.explain.rules.changed.recoding import recoding
from recon_core.explain.rules.changed.stale import stale
from recon_core.explain.rules.changed.time_zone import time_zone
from recon_core.explain.rules.changed.two_steps import two_steps
from recon_core.explain.rules.unexplained import unexplained_change, unexplained_key
from recon_core.explain.rules.unmatched.absent_load import absent_load
from recon_core.explain.rules.unmatched.absent_segment import absent_segment
from recon_core.explain.rules.unmatched.late import pending, stops_early
from recon_core.explain.rules.unmatched.out_of_scope import left_out, outside_window
from recon_core.explain.rules.unmatched.respelled_key import respelled_key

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
        fallback=[two_steps],
    ),
    damaged,
    unexplained_change,
)
