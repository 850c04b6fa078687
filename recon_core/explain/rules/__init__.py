"""The cause rules. In each list, the first rule that fits a difference wins, so the more specific ones come first."""

from recon_core.explain.context import AmbiguousRule, ChangedRule, OneSidedRule
from recon_core.explain.patterns.relations import relations
from recon_core.explain.rules.ambiguous import (
    copies_of_rows,
    empty_key_parts,
    finer_grain,
    repeated_key,
    split_by_roll_up,
)
from recon_core.explain.rules.changed.coarser_rounding import coarser_rounding
from recon_core.explain.rules.changed.constant_factor import constant_factor
from recon_core.explain.rules.changed.constant_offset import constant_offset
from recon_core.explain.rules.changed.damaged import damaged, empty_throughout, filled_with_one_value
from recon_core.explain.rules.changed.flipped_sign import flipped_sign
from recon_core.explain.rules.changed.following import following, same_factor
from recon_core.explain.rules.changed.grouped_ratio import (
    ratio_and_a_column,
    ratio_for_each_group,
    ratio_for_many_groups,
)
from recon_core.explain.rules.changed.late_revision import late_revision
from recon_core.explain.rules.changed.misplaced import cancelling, shifted_row, values_of_another_column
from recon_core.explain.rules.changed.one_value import one_value, other_placeholder
from recon_core.explain.rules.changed.other_column import other_column
from recon_core.explain.rules.changed.precision import fewer_decimals, fewer_digits
from recon_core.explain.rules.changed.recoding import recoding
from recon_core.explain.rules.changed.repeated_change import repeated_change
from recon_core.explain.rules.changed.row_total import row_total
from recon_core.explain.rules.changed.same_edit import same_edit, same_edit_of_many
from recon_core.explain.rules.changed.shifted_times import carried_over, shifted_times
from recon_core.explain.rules.changed.single_rate import single_rate
from recon_core.explain.rules.changed.slips import repeated_gaps, repeated_ratios, striking_slips
from recon_core.explain.rules.changed.stale import stale, stale_after_all
from recon_core.explain.rules.changed.time_zone import time_zone
from recon_core.explain.rules.changed.two_steps import two_steps
from recon_core.explain.rules.changed.whole_column import other_measure, row_numbers, taken_apart, unreadable
from recon_core.explain.rules.error_cells import cells_with_errors, keys_with_errors, rows_with_errors
from recon_core.explain.rules.folded import folded_amounts, folded_rows
from recon_core.explain.rules.moved import moved_in_time, moved_keys, moved_onto_one_key, values_of_other_rows
from recon_core.explain.rules.no_entry import (
    cells_with_no_entry,
    keys_with_no_entry,
    rows_that_may_have_no_entry,
    rows_with_no_entry,
)
from recon_core.explain.rules.other_currency import cells_in_another_currency, rows_in_another_currency
from recon_core.explain.rules.repeated_files import keys_in_repeated_files, sums_of_repeated_files, surplus_rows
from recon_core.explain.rules.unexplained import unexplained_change, unexplained_key
from recon_core.explain.rules.unmatched.absent_load import absent_load
from recon_core.explain.rules.unmatched.absent_segment import absent_segment
from recon_core.explain.rules.unmatched.edited_key import edited_key
from recon_core.explain.rules.unmatched.ends import begins_later, ends_earlier, newest_rows
from recon_core.explain.rules.unmatched.late import pending, stops_early
from recon_core.explain.rules.unmatched.month_ends import month_ends
from recon_core.explain.rules.unmatched.only_zeros import only_zeros
from recon_core.explain.rules.unmatched.open_items import in_transit, still_open, undecided
from recon_core.explain.rules.unmatched.out_of_scope import left_out, outside_window
from recon_core.explain.rules.unmatched.respelled_key import respelled_key
from recon_core.explain.rules.unmatched.rounded_key import rounded_key
from recon_core.explain.rules.unmatched.series_gap import series_gap

ONE_SIDED: tuple[OneSidedRule, ...] = (
    undecided,
    rows_with_errors,
    rows_with_no_entry,
    surplus_rows,
    left_out,
    outside_window,
    respelled_key,
    rows_in_another_currency,
    rounded_key,
    edited_key,
    month_ends,
    rows_that_may_have_no_entry,
    moved_keys,
    pending,
    in_transit,
    still_open,
    stops_early,
    ends_earlier,
    begins_later,
    folded_rows,
    absent_load,
    only_zeros,
    absent_segment,
    newest_rows,
    series_gap,
    unexplained_key,
)
AMBIGUOUS: tuple[AmbiguousRule, ...] = (
    keys_with_errors,
    keys_with_no_entry,
    keys_in_repeated_files,
    split_by_roll_up,
    moved_onto_one_key,
    finer_grain,
    empty_key_parts,
    copies_of_rows,
    repeated_key,
)
CHANGED: tuple[ChangedRule, ...] = (
    cells_with_errors,
    cells_with_no_entry,
    sums_of_repeated_files,
    moved_in_time,
    folded_amounts,
    stale,
    shifted_row,
    values_of_another_column,
    cells_in_another_currency,
    row_numbers,
    relations(time_zone, shifted_times),
    carried_over,
    fewer_digits,
    single_rate,
    ratio_for_many_groups,
    same_edit_of_many,
    relations(
        flipped_sign,
        coarser_rounding,
        other_column,
        constant_factor,
        constant_offset,
        recoding,
        fallback=[two_steps],
    ),
    same_factor,
    other_placeholder,
    ratio_for_each_group,
    ratio_and_a_column,
    fewer_decimals,
    striking_slips,
    stale_after_all,
    values_of_other_rows,
    same_edit,
    unreadable,
    damaged,
    filled_with_one_value,
    empty_throughout,
    taken_apart,
    row_total,
    other_measure,
    cancelling,
    repeated_ratios,
    following,
    late_revision,
    one_value,
    repeated_gaps,
    repeated_change,
    following,
    unexplained_change,
)
