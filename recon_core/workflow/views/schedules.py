"""When reconciliations run by themselves."""

from dataclasses import dataclass
from datetime import datetime

from recon_core.workflow.views.people import Person
from recon_core.workflow.views.runs import RunSummary


@dataclass(frozen=True)
class Schedule:
    cron: str
    timezone: str
    words: str  # such as "Every day at 02:00 (Europe/Berlin)"
    parameters: dict[str, str]
    ask_owners: bool  # to sign each of its runs
    next_at: datetime | None  # None while it is paused
    overdue_since: datetime | None  # a tick has passed, and no worker has started its run
    trouble: str | None  # why its next run would fail, or which periods it skipped
    set_by: Person
    set_at: datetime


@dataclass(frozen=True)
class Scheduling:
    """A reconciliation, with its schedule if it has one."""

    id: str
    name: str
    timezone: str  # of its agreement
    parameters: dict[str, str]  # the kind of each, by name
    cannot_schedule: str | None  # why not, in a sentence
    cannot_backfill: str | None
    schedule: Schedule | None
    last_run: RunSummary | None  # that the schedule started
