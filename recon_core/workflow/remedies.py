"""Trying the change of terms that a finding offers."""

from dataclasses import replace

from recon_core import engine
from recon_core.workflow import sides, uploads
from recon_core.workflow.access import reading, writing
from recon_core.workflow.errors import NotFound, Refused
from recon_core.workflow.outcome import finished_run, reviewed_result
from recon_core.workflow.runs import RunRequest, enqueue
from recon_core.workflow.stored import PURGED
from recon_core.workflow.summaries import summary_view
from recon_core.workflow.versions import agreement_of, save_version
from recon_core.workflow.views.people import User
from recon_core.workflow.views.runs import RunSummary


def try_remedy(me: User, run_id: str, finding: str) -> RunSummary:
    """Save the run's terms with the finding's remedy as a new version, and queue a trial on the same inputs.

    The version's owners are not asked until someone calls `request_approval`.
    """
    with reading(me) as visit:
        run = finished_run(visit, run_id)
        visit.need_steward("change an agreement")
        if run.purged_at:
            raise Refused(PURGED)
        if (agreed := run.version.reconciliation.agreed) and agreed > run.version.number:
            raise Refused(
                f"Version {agreed} was agreed after this run's terms, and a change to those would undo it. "
                f"Run version {agreed}, and try the change from there."
            )
        remedy = next((each.remedy for each in reviewed_result(me.home, run, ()).findings if each.id == finding), None)
        if remedy is None:
            raise NotFound("This finding offers no change of terms. Edit the agreement to make one of your own.")
        if uploads.sides_without_files(agreement_of(run.version), run.upload_ids):
            raise Refused("This run's files were not uploaded here. Change its agreement file, and run that again.")
        agreement, request = agreement_of(run.version).amended(remedy.changes), RunRequest.from_json(run.request)
        inputs = sides.inputs_for(visit, agreement, run.upload_ids, run.reconciliation_id)
    layout = engine.survey(agreement, replace(inputs, parameters=request.parameters)).layout
    with writing(me) as visit:
        run = visit.run(run_id)
        version = save_version(visit, run.reconciliation_id, agreement, layout, run.upload_ids)
        return summary_view(enqueue(visit, version, run.upload_ids, request))
