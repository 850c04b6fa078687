"""A group's settings, its tables and their status."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from recon_core.agreement import SideName
from recon_core.result import Verdict
from recon_core.text import counted, listed
from recon_core.workflow.views.agreements import Baseline, Decision, Version, VersionState
from recon_core.workflow.views.runs import RunSummary

LOAD_COLUMNS = ("_fivetran_*", "_airbyte_*", "_sdc_*", "_dlt_*", "etl_*", "_loaded_at", "loaded_at")


@dataclass(frozen=True)
class Schema:
    """One side of a group."""

    connection: str
    schema: str
    pattern: str = "*"  # its one `*` stands for the part of a table's name that both sides share
    label: str = ""
    owner: str = ""

    @property
    def name(self) -> str:
        return self.label.strip() or self.connection


@dataclass(frozen=True)
class GroupPlan:
    source: Schema
    target: Schema
    ignore: tuple[str, ...] = LOAD_COLUMNS  # names of columns, with `*`
    grain: str = "One row per {key}"  # `{key}` and `{table}` are filled in for each table
    timezone: str = "UTC"
    allow_empty: bool = False  # a table that is empty on both sides counts as reconciled

    def side(self, name: SideName) -> Schema:
        return self.source if name == "source" else self.target


@dataclass(frozen=True)
class TablePair:
    title: str
    source: str | None
    target: str | None
    left_out: str | None = None


@dataclass(frozen=True)
class Edited:
    """The outcome of editing a group."""

    changed: bool
    asked: tuple[str, ...]  # the tables whose owners have a new version to approve
    passed_over: tuple[str, ...]  # a sentence for each that keeps its terms, and would not be expected to


class Status(StrEnum):
    """The status of one table of a group, in the order in which the grid lists them."""

    FAILED = "failed"
    DIFFERENT = "different"
    INCOMPLETE = "incomplete"
    NO_KEY = "no key"
    NO_PARTNER = "no partner"
    UNCOUNTED = "not counted"  # its reconciliation is archived, hidden from the reader, or about other tables
    UNPREPARED = "not set up"
    NOT_RUN = "not run"
    RUNNING = "running"
    TRIAL = "reconciled in a trial"
    RECONCILED = "reconciled"
    LEFT_OUT = "left out"


_WORDS = {
    Status.FAILED: ("failed", "failed"),
    Status.DIFFERENT: ("differs", "differ"),
    Status.INCOMPLETE: ("is incomplete", "are incomplete"),
    Status.NO_KEY: ("has no key", "have no key"),
    Status.NO_PARTNER: ("has no partner", "have no partner"),
    Status.UNCOUNTED: ("cannot be counted", "cannot be counted"),
    Status.UNPREPARED: ("is not set up", "are not set up"),
    Status.NOT_RUN: ("has not run", "have not run"),
    Status.RUNNING: ("is running", "are running"),
    Status.TRIAL: ("reconciles only in a trial", "reconcile only in a trial"),
}


@dataclass(frozen=True)
class Member:
    id: str
    title: str
    source: str | None
    target: str | None
    status: Status
    why: tuple[str, ...]  # sentences that hold no row values
    reconciliation_id: str | None = None
    key: tuple[str, ...] | None = None
    key_origin: str | None = None
    terms: VersionState | None = None
    run: RunSummary | None = None
    to_approve: Version | None = None  # the version that waits for the reader
    agreed_before: Version | None = None  # the one in force
    agreed: bool = False  # some version of its terms is, whatever `terms` says of the newest
    baselines: tuple[Baseline, ...] = ()  # what they compare it with
    rejection: Decision | None = None  # of the terms that were last put before its owners


@dataclass(frozen=True)
class GroupName:
    id: str
    name: str


@dataclass(frozen=True)
class TableGroup:
    id: str
    name: str
    tag: str
    plan: GroupPlan
    listed_at: datetime
    members: tuple[Member, ...]  # those that need attention first
    may_run: bool
    may_change: bool

    def having(self, *statuses: Status) -> list[Member]:
        return [member for member in self.members if member.status in statuses]

    @property
    def counts(self) -> Counter[Status]:
        return Counter(member.status for member in self.members if member.status != Status.LEFT_OUT)

    @property
    def verdict(self) -> Verdict:
        """Reconciled only when every table that was not left out is, under the terms in force."""
        if self.counts[Status.DIFFERENT]:
            return Verdict.DIFFERENT
        return Verdict.RECONCILED if set(self.counts) == {Status.RECONCILED} else Verdict.INCOMPLETE

    @property
    def headline(self) -> str:
        counts, left_out = self.counts, len(self.having(Status.LEFT_OUT))
        good = counts[Status.RECONCILED]
        verb = "reconciles" if good == 1 else "reconcile"
        sentences = [f"{good:,} of {counted(counts.total(), 'table')} {verb}."]
        if not any(member.run for member in self.members):
            sentences = [f"{counted(counts.total(), 'table')}, and no result yet."]
            del counts[Status.NOT_RUN]
        rest = [
            f"{count:,} {singular if count == 1 else plural}"
            for status, (singular, plural) in _WORDS.items()
            if (count := counts[status])
        ]
        if rest:
            sentences.append(f"{listed(rest)}.")
        if left_out:
            sentences.append(f"{left_out:,} more {'is' if left_out == 1 else 'are'} left out.")
        return " ".join(sentences)
