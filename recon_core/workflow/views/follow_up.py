"""What became of differences from one run to another."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from recon_core.result import Difference
from recon_core.workflow.views.runs import RunSummary


class Fate(StrEnum):
    NEW = "new"
    OPEN = "open"
    RESOLVED = "resolved"  # corrected, or removed from both sides: rows that agree are not kept, so which is not known
    UNSURE = "unsure"  # resolved, or gone with the rows that a population now leaves out
    LEFT_WINDOW = "left_window"
    NOT_COMPARED = "not_compared"  # the terms that found it changed, or the later run could not check it

    @property
    def in_later(self) -> bool:
        return self in (Fate.NEW, Fate.OPEN)


@dataclass(frozen=True)
class FindingAge:
    new: int
    open: int
    since: datetime | None  # when the oldest of those still open was first seen


@dataclass(frozen=True)
class Changes:
    counts: dict[Fate, int]
    findings: dict[str, FindingAge]  # of the later run, by id
    cleared: tuple[str, ...]  # the earlier run's findings of which nothing is left to follow
    at: datetime  # the later run's moment, up to which ages count
    reasons: tuple[str, ...]  # why some differences are not called resolved
    # For a finding of the later run whose id is new, the earlier finding that it continues.
    continued: dict[str, str] = field(default_factory=dict)

    @property
    def since(self) -> datetime | None:
        return min((each.since for each in self.findings.values() if each.since), default=None)

    @property
    def going_on(self) -> dict[str, str]:
        """The later run's findings that still have differences of the earlier, each with its id in that run."""
        return {finding: self.continued.get(finding, finding) for finding, age in self.findings.items() if age.open}

    def days(self, since: datetime) -> int:
        """An age, to the nearest day, so that a clock change takes none away."""
        return max(round((self.at - since).total_seconds() / 86_400), 0)


@dataclass(frozen=True)
class FollowUp:
    earlier: RunSummary | None  # None for a first run
    changes: Changes | None
    remarks: tuple[str, ...]  # what could not be done


@dataclass(frozen=True)
class RunComparison:
    earlier: RunSummary
    later: RunSummary
    changes: Changes


@dataclass(frozen=True)
class Followed:
    difference: Difference  # as the later run has it, else as the earlier one had
    since: datetime | None  # when it was first seen; None if it is new
