"""Conditions on the table of runs that several queries share. Those on which run counts are in `current`."""

from sqlalchemy import select

from recon_core.store.tables import RunRow, VersionRow

_TRIAL_VERSIONS = select(VersionRow.id).where(VersionRow.agreed_at.is_(None))
# As NOT IN, which no index serves, so that the store keeps to its index of times for the newest runs.
OF_AGREED_VERSION = RunRow.version_id.not_in(_TRIAL_VERSIONS.correlate(None))
# By the verdict, since the store would pick the index of states, and then sort nearly every run.
FINISHED = RunRow.verdict.is_not(None)
ORIGIN = RunRow.request["origin"].as_string()
SELECTION = RunRow.request["selection"].as_string()  # the same for equal parameters, and NULL with none
