"""Conditions on the table of runs that several queries share."""

from sqlalchemy import ColumnElement, and_, or_, select

from recon_core.store.tables import RunRow, VersionRow

AGREED_VERSIONS = select(VersionRow.id).where(VersionRow.agreed_at.is_not(None))
# As NOT IN, which no index serves, so that the store keeps to its index of times for the newest runs.
OF_AGREED_VERSION = RunRow.version_id.not_in(select(VersionRow.id).where(VersionRow.agreed_at.is_(None)))
ORIGIN = RunRow.request["origin"].as_string()
SELECTION = RunRow.request["selection"].as_string()  # the same for equal parameters, and NULL with none


def same_rows(one: type[RunRow], other: type[RunRow]) -> ColumnElement[bool]:
    """The condition on two runs that were asked to compare the same rows, so that the later answers for the earlier.

    Parameters count where both have any: a tick that could not start has none, and so may earlier terms.
    """
    first, second = (run.request["selection"].as_string() for run in (one, other))
    return and_(
        one.reconciliation_id == other.reconciliation_id,
        one.window_start.is_not_distinct_from(other.window_start),
        one.window_end.is_not_distinct_from(other.window_end),
        or_(first.is_(None), second.is_(None), first == second),
    )
