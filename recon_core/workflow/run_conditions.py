"""Conditions on the table of runs that several queries share."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, and_, or_, select
from sqlalchemy.orm import aliased

from recon_core.result import Verdict
from recon_core.store.tables import EndedFindingRow, NoteRow, RunRow, VersionRow
from recon_core.workflow.notes import SETTLING
from recon_core.workflow.views.results import About
from recon_core.workflow.views.runs import RunState

_TRIAL_VERSIONS = select(VersionRow.id).where(VersionRow.agreed_at.is_(None))
# As NOT IN, which no index serves, so that the store keeps to its index of times for the newest runs.
OF_AGREED_VERSION = RunRow.version_id.not_in(_TRIAL_VERSIONS)
# By the verdict, since the store would pick the index of states, and then sort nearly every run.
FINISHED = RunRow.verdict.is_not(None)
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


def was_run_again(verdicts: Collection[Verdict] = ()) -> ColumnElement[bool]:
    """The condition on runs whose window was run again under agreed terms, if need be to one of these verdicts."""
    later = aliased(RunRow)
    again = select(later.id).where(
        same_rows(later, RunRow),
        later.created_at > RunRow.created_at,
        later.verdict.in_(verdicts) if verdicts else later.state != RunState.CANCELLED,
        later.version_id.not_in(_TRIAL_VERSIONS),
    )
    return again.correlate(RunRow).exists()


def failed_tick() -> ColumnElement[bool]:
    """A period whose scheduled run failed stays unchecked until it is run again, however well later ones go."""
    return and_(RunRow.state == RunState.FAILED, ORIGIN.is_not(None), ~was_run_again())


def open_assignment() -> ColumnElement[bool]:
    """The condition on notes, joined to their runs, that assign a finding which is still somebody's work.

    An assignment stands until the finding is dealt with again, a later run takes it over, or it is resolved.
    """
    newer = aliased(NoteRow)
    dealt_with = select(newer.id).where(
        newer.run_id == NoteRow.run_id,
        newer.about == About.FINDING,
        newer.subject == NoteRow.subject,
        newer.action.in_(SETTLING),
        newer.id > NoteRow.id,
    )
    ended = select(EndedFindingRow.run_id).where(
        EndedFindingRow.run_id == NoteRow.run_id,
        EndedFindingRow.finding == NoteRow.subject,
        EndedFindingRow.at > NoteRow.at,
    )
    reconciled = was_run_again([Verdict.RECONCILED])
    return and_(NoteRow.assignee_id.is_not(None), ~ended.exists(), ~dealt_with.exists(), ~reconciled)
