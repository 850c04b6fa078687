"""What a run would be billed for, on a warehouse that bills by the byte."""

from dataclasses import replace

from recon_core import engine
from recon_core.agreement import Agreement, SideName
from recon_core.workflow import grants
from recon_core.workflow.access import find_version, reading
from recon_core.workflow.drafts import draft_sides
from recon_core.workflow.recording import layout_of
from recon_core.workflow.runs import RunRequest
from recon_core.workflow.sides import unchecked_inputs
from recon_core.workflow.versions import agreement_of
from recon_core.workflow.views.people import User


def estimate_draft(me: User, draft_id: str, request: RunRequest) -> dict[SideName, int]:
    """The bytes that a trial would read, for each side that has an estimate. Asking costs nothing."""
    return _estimate(*draft_sides(me, draft_id, None), request)


def estimate_run(me: User, reconciliation_id: str, number: int, request: RunRequest) -> dict[SideName, int]:
    """The same for a run of a version. It needs no files yet."""
    with reading(me) as visit:
        visit.need_steward("start a run")
        version = find_version(visit.db, visit.reconciliation(reconciliation_id), number)
        agreement = agreement_of(version)
        grants.need(visit.db, visit.person, grants.named_in(agreement))
        inputs = replace(unchecked_inputs(me.home, visit.db, agreement, {}), recorded=layout_of(version))
    return _estimate(agreement, inputs, request)


def _estimate(agreement: Agreement, inputs: engine.Inputs, request: RunRequest) -> dict[SideName, int]:
    if not inputs.connections:
        return {}
    filled = replace(inputs, as_of=request.as_of, period=request.period, parameters=request.parameters)
    return engine.estimate(agreement, filled)
