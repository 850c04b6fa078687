"""The JSON that the API takes and gives. Fields are only ever added."""

from datetime import date, datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator, RootModel, WithJsonSchema

from recon_core import workflow
from recon_core.agreement import InputName, lookup_input
from recon_core.agreement.fields import parse_moment
from recon_core.result import Cause, Verdict
from recon_core.workflow import Role, RunState, SignOffState, VersionState

PAGE, MAX_PAGE = 50, 200
MAX_OFFSET = 10**9


def _moment(value: object) -> date | datetime:
    if not isinstance(value, str):
        raise ValueError("Write it as text, like 2026-09-01 or 2026-09-01T06:00:00+02:00")
    moment = parse_moment(value)
    if not 1000 <= moment.year < 9000:
        raise ValueError(f"`{value}` is too near the end of the calendar. Check its year")
    return moment


def _text(value: str) -> str:
    if "\0" in value:
        raise ValueError("It holds a NUL character. Take that out")
    return value


Moment = Annotated[
    date | datetime,
    PlainValidator(_moment),
    WithJsonSchema({"type": "string", "examples": ["2026-09-01", "2026-09-01T06:00:00+02:00"]}),
]
Text = Annotated[str, Field(max_length=10_000), AfterValidator(_text)]


class Given(BaseModel):
    # A misspelt field that was ignored would start another run than the one that was meant.
    model_config = ConfigDict(extra="forbid", frozen=True)


class Files(Given):
    """The ids of uploaded files."""

    source: Text | None = None
    target: Text | None = None
    lookups: dict[Text, Text] = Field(default={}, description="By each lookup's name")

    @property
    def ids(self) -> dict[InputName, str]:
        given = {"source": self.source, "target": self.target}
        given |= {lookup_input(name): each for name, each in self.lookups.items()}
        return {name: each for name, each in given.items() if each is not None}


class ChosenPeriod(Given):
    """Dates or times. With no offset, they are in the agreement's zone."""

    start: Moment
    end: Moment = Field(description="The first moment that is left out")


class Proposal(Given):
    agreement: str = Field(description="The agreement file's text")
    reconciliation: Text | None = Field(default=None, description="The name or id of the one to add a version to")
    files: Files = Field(default=Files(), description="To record the columns from, for the owners to see")


class RunOrder(Given):
    reconciliation: Text = Field(description="Its name or id")
    files: Files = Field(default=Files(), description="For each side with no connection. A lookup keeps its last")
    period: ChosenPeriod | None = Field(default=None, description="Where the agreement's period is `chosen`")
    as_of: Moment | None = Field(default=None, description="What a rolling window and `settle` count from")
    parameters: dict[Text, Text] = Field(default={}, description="Numbers too are text, so that they stay exact")
    version: int | None = Field(default=None, description="By default the agreed one. Any other gives a trial")
    confirmed_sides: bool = Field(default=False, description="The files are the right way round, however they look")


class FileName(Given):
    name: Text = Field(description="The file's name, with its ending")


class RunQuery(Given):
    reconciliation: Text | None = Field(default=None, description="Its name or id")
    state: RunState | None = None
    verdict: Verdict | None = None
    trial: bool | None = None
    since: date | None = Field(default=None, description="The first day on which they were started, in UTC")
    until: date | None = Field(default=None, description="The last such day")
    limit: int = Field(default=PAGE, ge=1, le=MAX_PAGE)
    offset: int = Field(default=0, ge=0, le=MAX_OFFSET)


class Caller(BaseModel):
    email: str
    name: str
    role: Role
    token: str | None = Field(description="The token's name")


class File(BaseModel):
    id: str
    name: str
    size: int
    sha256: str


class Version(BaseModel):
    reconciliation_id: str
    number: int
    state: VersionState
    digest: str
    warnings: list[str] = Field(description="What to check, and why its owners were not asked if they were not")
    url: str = Field(description="Where its owners approve it")

    @classmethod
    def of(cls, version: workflow.Version, site: str) -> Self:
        missing = [f"Before it can be approved, it needs {each}." for each in version.agreement.missing_for_approval()]
        return cls(
            reconciliation_id=version.reconciliation_id,
            number=version.number,
            state=version.state,
            digest=version.digest,
            warnings=[*missing, *version.shut_out, *version.repointed, *version.warnings],
            url=f"{site}/agreement?id={version.reconciliation_id}&version={version.number}",
        )


class Reconciliation(BaseModel):
    id: str
    name: str
    agreed_version: int | None
    versions: list[Version] = Field(description="Newest first")


class Run(BaseModel):
    id: str
    reconciliation_id: str
    name: str = Field(description="Of the reconciliation")
    version: int
    trial: bool = Field(description="Its version is not agreed")
    replaced: bool = Field(description="A later version had been agreed before it was started")
    state: RunState
    ended: bool = Field(description="It has finished, failed or been cancelled")
    step: str = Field(description="What it is doing")
    error: str | None = Field(description="Why it failed, or who cancelled it")
    verdict: Verdict | None = Field(description="Null unless it finished")
    differences: int | None = Field(description="Null unless it finished")
    causes: dict[Cause, int] | None = Field(description="The differences by cause, after review")
    sign_off: SignOffState
    window_start: datetime | None
    window_end: datetime | None
    parameters: dict[str, str]
    started_by: str | None = Field(description="An email. Null for a command or a schedule")
    created_at: datetime
    ended_at: datetime | None
    url: str = Field(description="Its page in the dashboard")

    @classmethod
    def of(cls, run: workflow.RunSummary, site: str) -> Self:
        own = {
            "ended": not run.active,
            # A run that compared nothing must not read as one that found nothing.
            "differences": run.differences if run.verdict else None,
            "causes": run.causes if run.verdict else None,
            "started_by": run.prepared_by and run.prepared_by.email,
            "url": f"{site}/result?run={run.id}",
        }
        return cls.model_validate(vars(run) | own)


class Runs(BaseModel):
    total: int = Field(description="How many runs fit the query")
    next_offset: int | None = Field(description="Null on the last page")
    runs: list[Run] = Field(description="Newest first")


class Result(RootModel[dict[str, Any]]):
    """The result JSON, format 1, as `recon run --json` prints it. Amounts are text."""


class Problem(BaseModel):
    code: str
    message: str = Field(description="The cause, and then the remedy")


class Error(BaseModel):
    error: Problem
