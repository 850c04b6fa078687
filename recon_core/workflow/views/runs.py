"""Runs as lists show them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import StrEnum
from typing import Literal
from zoneinfo import ZoneInfo

from recon_core.result import Both, Cause, Result, Verdict
from recon_core.workflow.views.agreements import VersionState
from recon_core.workflow.views.people import Person

TaskKind = Literal["approve", "sign", "finding", "rejected", "failed", "declined"]


class RunState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    FINISHED = "finished"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Origin(StrEnum):
    """Why a run was made, where nobody asked for that one run."""

    SCHEDULE = "schedule"
    BACKFILL = "backfill"


class SignOffState(StrEnum):
    UNSIGNED = "unsigned"
    PARTLY = "partly"
    SIGNED = "signed"
    DECLINED = "declined"


@dataclass(frozen=True)
class RunSummary:
    id: str
    reconciliation_id: str
    name: str  # of the reconciliation
    version: int
    trial: bool  # its version is not agreed
    state: RunState
    step: str  # what it is doing, while it runs
    done: float  # from 0 to 1
    error: str | None  # why it failed, or who cancelled it
    prepared_by: Person | None  # None for the command line and the schedule
    created_at: datetime
    ended_at: datetime | None
    window_start: datetime | None  # both in the agreement's zone
    window_end: datetime | None
    timezone: str
    verdict: Verdict | None  # None unless it finished
    differences: int
    causes: dict[Cause, int]  # after the review's changes
    sign_off: SignOffState
    one_person: bool  # the same person holds both sides
    origin: Origin | None = None
    as_of: date | None = None  # the day that it counts from, in the agreement's zone
    error_code: str | None = None  # the kind of failure, where it has a name
    replaced: bool = False  # a later version than its own had been agreed before it was started
    parameters: dict[str, str] = field(default_factory=dict)  # as they were given

    @property
    def active(self) -> bool:
        return self.state in (RunState.QUEUED, RunState.RUNNING)

    @property
    def day(self) -> date:
        """Where it belongs on a chart over time: its window's first day, else the day it counts from."""
        if self.as_of and not self.window_start:
            return self.as_of
        return (self.window_start or self.created_at).astimezone(ZoneInfo(self.timezone)).date()

    @property
    def parameters_text(self) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self.parameters.items())

    @property
    def sign_off_text(self) -> str:
        if self.verdict is None:
            return ""
        if self.trial:
            return "Trial"
        exceptions = "" if self.verdict == Verdict.RECONCILED else " with exceptions"
        return {
            SignOffState.UNSIGNED: "Not signed",
            SignOffState.PARTLY: "1 of 2 signed",
            SignOffState.SIGNED: f"Signed off{exceptions}",
            SignOffState.DECLINED: "Declined",
        }[self.sign_off]


@dataclass(frozen=True)
class RunFilter:
    """Which runs to list. An empty field lets all through."""

    reconciliations: Sequence[str] = ()  # ids
    verdicts: Sequence[Verdict] = ()
    states: Sequence[RunState] = ()
    sign_offs: Sequence[SignOffState] = ()  # these take only finished runs of agreed versions
    trial: bool | None = None
    since: date | None = None  # the days on which they were started, in UTC, both included
    until: date | None = None


@dataclass(frozen=True)
class RunPage:
    total: int  # of the runs that the filter lets through
    runs: tuple[RunSummary, ...]  # newest first


@dataclass(frozen=True)
class Trend:
    """One reconciliation's latest periods, the oldest first. The current run of each stands for it."""

    id: str
    name: str
    runs: tuple[RunSummary, ...]


@dataclass(frozen=True)
class Standing:
    """One reconciliation's latest state."""

    id: str
    name: str
    labels: Both[str]
    version: int  # the one awaiting approval, else the newest
    version_state: VersionState
    agreed_version: int | None
    last_run: RunSummary | None  # the current run, in any state; where there is none, the newest trial
    next_at: datetime | None  # when its schedule runs it next
    overdue_since: datetime | None  # a scheduled run has not started


@dataclass(frozen=True)
class Task:
    """Something that waits for the reader."""

    kind: TaskKind
    reconciliation_id: str
    name: str  # of the reconciliation
    text: str
    since: datetime
    version: int
    run_id: str | None = None
    finding: str | None = None


@dataclass(frozen=True)
class CommandRun:
    result: Result
    run_id: str
    url: str
