"""Trying the change of terms that a finding offers."""

from dataclasses import replace

from recon_core.workflow import sides, uploads
from recon_core.workflow.access import reading, writing
from recon_core.workflow.errors import NotFound, Refused
from recon_core.workflow.outcome import finished_run, reviewed_result
from recon_core.workflow.recording import record
from recon_core.workflow.runs import RunRequest, enqueue
from recon_core.workflow.stored import PURGED
from recon_core.workflow.summaries import summary_view
from recon_core.workflow.versions import agreement_of, save_version
from recon_core.workflow.views.people import User
from recon_core.workflow.views.runs import RunSummary


def try_remedy(me: User, run_id: str, finding: str, answer: int = 0) -> RunSummary:
    """Save the run's terms with the finding's remedy as a new version, and queue a trial on the same inputs.

    `finding` can also be the id of something that was not checked, and `answer` then picks one of its remedies.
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
        result = reviewed_result(me.home, run, ())
        offered = [each.remedy for each in result.findings if each.id == finding]
        offered += [remedy for each in result.not_checked if each.id == finding for remedy in each.remedies]
        remedy = dict(enumerate(offered)).get(answer)
        if remedy is None:
            raise NotFound("This finding offers no change of terms. Edit the agreement to make one of your own.")
        if uploads.sides_without_files(agreement_of(run.version), run.upload_ids):
            raise Refused("This run's files were not uploaded here. Change its agreement file, and run that again.")
        agreement, request = agreement_of(run.version).amended(remedy.changes), RunRequest.from_json(run.request)
        inputs = sides.inputs_for(visit, agreement, run.upload_ids, run.reconciliation_id)
    found = record(agreement, replace(inputs, parameters=request.parameters, confirmed_sides=request.confirmed_sides))
    with writing(me) as visit:
        run = visit.run(run_id)
        version = save_version(visit, run.reconciliation_id, agreement, found.layout, run.upload_ids, found.misfits)
        return summary_view(enqueue(visit, version, run.upload_ids, request))
