"""Repeating a trial under the version that is put before the owners, so that they have a run to sign.

The trial itself cannot be signed instead: its digest covers its own version, whose terms nobody approved.
"""

from contextlib import suppress

from recon_core.agreement import SIDES, Agreement
from recon_core.errors import ReconError
from recon_core.store.tables import RunRow, VersionRow
from recon_core.workflow import stored_connections
from recon_core.workflow.access import Visit
from recon_core.workflow.runs import repeat
from recon_core.workflow.summaries import newest_runs
from recon_core.workflow.versions import agreement_of
from recon_core.workflow.views.runs import RunState

# The terms that decide nothing about which rows are compared, or how.
_WORDS = dict.fromkeys(("description", "grain", "assignee", "tags", "metadata"), None) | {"name": "Any"}
_WORDS_OF_A_SIDE = {"owner": None, "label": None}


def repeat_trial(visit: Visit, version: VersionRow) -> None:
    """If the newest run is a trial of what this version compares, and only such terms as the owners were added."""
    trial = visit.db.scalar(newest_runs(RunRow.reconciliation_id == version.reconciliation_id).limit(1))
    if trial is None or trial.version.agreed_at or trial.version.number >= version.number:
        return
    agreement = agreement_of(version)
    alike = _compared(agreement_of(trial.version)) == _compared(agreement) and trial.upload_ids == version.upload_ids
    # Whoever chose the period must stay the run's preparer, whom a policy may forbid to sign it.
    own = trial.preparer_id == visit.person.id
    if alike and own and trial.state not in (RunState.FAILED, RunState.CANCELLED):
        with suppress(ReconError):  # the request for approval stands, and a run can be started by hand
            connections = stored_connections.of(visit.home, visit.db, agreement).values()
            # A run that costs money is for a person to ask for.
            if not any(each.warehouse for each in connections):
                repeat(visit, trial, version)


def _compared(agreement: Agreement) -> str:
    return agreement.amended({**_WORDS, **dict.fromkeys(SIDES, _WORDS_OF_A_SIDE)}).digest
