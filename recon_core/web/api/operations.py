"""What the API does. Each operation gathers its input, calls the workflow as the token's person, and answers."""

from typing import IO

from recon_core import workflow
from recon_core.agreement import Agreement
from recon_core.engine.inputs import check_file_names
from recon_core.web.api import schemas
from recon_core.web.api.protocol import Conflict, Operation
from recon_core.workflow import NotFound, RunFilter, RunRequest, RunState, User, VersionState


def read_caller(me: User) -> schemas.Caller:
    """Tell whom the token acts for."""
    return schemas.Caller(email=me.email, name=me.name, role=me.role, token=me.token)


def upload_file(me: User, query: schemas.FileName, body: IO[bytes]) -> schemas.File:
    """Store a file, whose id can then be given to a proposal or a run."""
    return schemas.File.model_validate(vars(workflow.upload(me, query.name, body)))


def propose_agreement(me: User, body: schemas.Proposal) -> schemas.Version:
    """Make a reconciliation, or a new version of one, and ask its owners to approve it in the dashboard."""
    agreement = Agreement.from_yaml(body.agreement)
    check_file_names(agreement, body.files.ids)
    if body.reconciliation is None:
        _require_new(me, agreement.name)
    known = None if body.reconciliation is None else workflow.find_reconciliation(me, body.reconciliation)
    return schemas.Version.of(workflow.save_agreement(me, agreement, known, body.files.ids), me.home.url)


def read_reconciliation(me: User, reconciliation: str) -> schemas.Reconciliation:
    """Read a reconciliation's versions and their approval, by its name or id."""
    found = workflow.reconciliation(me, workflow.find_reconciliation(me, reconciliation))
    agreed = _agreed(found)
    versions = [schemas.Version.of(each, me.home.url) for each in found.versions]
    number = agreed.number if agreed else None
    return schemas.Reconciliation(id=found.id, name=found.name, agreed_version=number, versions=versions)


def start_run(me: User, body: schemas.RunOrder) -> schemas.Run:
    """Queue a run of the agreed version, with its period and files."""
    found = workflow.reconciliation(me, workflow.find_reconciliation(me, body.reconciliation))
    version = _version_to_run(found, body.version)
    check_file_names(version.agreement, body.files.ids)
    period = (body.period.start, body.period.end) if body.period else None
    request = RunRequest(period, body.as_of, body.parameters, confirmed_sides=body.confirmed_sides)
    return schemas.Run.of(workflow.start_run(me, found.id, body.files.ids, request, number=version.number), me.home.url)


def list_runs(me: User, query: schemas.RunQuery) -> schemas.Runs:
    """List the runs that the token's person may see, newest first."""
    where = RunFilter(
        reconciliations=[]
        if query.reconciliation is None
        else [workflow.find_reconciliation(me, query.reconciliation)],
        verdicts=[query.verdict] if query.verdict else [],
        states=[query.state] if query.state else [],
        trial=query.trial,
        since=query.since,
        until=query.until,
    )
    page = workflow.history(me, where, offset=query.offset, limit=query.limit)
    after = query.offset + query.limit
    runs = [schemas.Run.of(each, me.home.url) for each in page.runs]
    return schemas.Runs(total=page.total, next_offset=after if after < page.total else None, runs=runs)


def read_run(me: User, run: str) -> schemas.Run:
    """Read a run's state, and its verdict once it has finished."""
    return schemas.Run.of(workflow.run_summary(me, run), me.home.url)


def read_result(me: User, run: str) -> schemas.Result:
    """Read a finished run's counts, totals and findings."""
    summary = workflow.run_summary(me, run)
    if summary.active:
        raise Conflict(f"This run is still {summary.state}. Ask again once its `ended` is true.")
    if summary.state != RunState.FINISHED:
        raise Conflict(f"This run has no result, since it did not finish. {summary.error} Start another run.")
    return schemas.Result(workflow.run(me, run).result.to_dict())


def _require_new(me: User, name: str) -> None:
    try:
        workflow.find_reconciliation(me, name)
    except NotFound:
        return
    raise Conflict(
        f"A reconciliation is already called {name}. To propose these terms as its next version, give its name as "
        "`reconciliation`. Otherwise give the agreement another `name`."
    )


def _agreed(found: workflow.Reconciliation) -> workflow.Version | None:
    return next((each for each in found.versions if each.state == VersionState.AGREED), None)


def _version_to_run(found: workflow.Reconciliation, number: int | None) -> workflow.Version:
    """A pipeline never passes on terms that nobody approved, unless it asks for them by number."""
    newest = found.latest.number
    if number is None:
        if agreed := _agreed(found):
            return agreed
        raise Conflict(
            f"{found.name} has no agreed version. Ask its owners to approve it, or give {newest} as `version` for a "
            "trial."
        )
    if chosen := next((each for each in found.versions if each.number == number), None):
        return chosen
    raise NotFound(f"{found.name} has no version {number}. Its newest is {newest}.")


OPERATIONS = (
    Operation("GET", "/me", read_caller, schemas.Caller),
    Operation("POST", "/files", upload_file, schemas.File, 201, query=schemas.FileName, body="file"),
    Operation("POST", "/agreements", propose_agreement, schemas.Version, body=schemas.Proposal),
    # A name may hold a slash.
    Operation("GET", "/reconciliations/{reconciliation:path}", read_reconciliation, schemas.Reconciliation),
    Operation("POST", "/runs", start_run, schemas.Run, 202, body=schemas.RunOrder),
    Operation("GET", "/runs", list_runs, schemas.Runs, query=schemas.RunQuery),
    Operation("GET", "/runs/{run}", read_run, schemas.Run),
    Operation("GET", "/runs/{run}/result", read_result, schemas.Result),
)
