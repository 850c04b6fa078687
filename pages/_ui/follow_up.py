"""Text and badges for how differences changed from one run to the next: new, still open or resolved."""

from datetime import datetime

from recon_core.report import wording
from recon_core.report.marks import BAD, GOOD, NEUTRAL, UNSURE, Mark
from recon_core.text import counted
from recon_core.workflow import Changes, DifferenceStatus

STATUS_MARKS = {
    DifferenceStatus.NEW: Mark("New", "+", BAD, "The earlier run did not have these."),
    DifferenceStatus.OPEN: Mark("Still open", "◐", UNSURE, "Both runs have these. Their values may have changed."),
    DifferenceStatus.RESOLVED: Mark(
        "Resolved or removed",
        "✓",
        GOOD,
        "The later run covered these under the same terms. They now agree, or are gone from both sides.",
    ),
    DifferenceStatus.CLEARED: Mark(
        "Cleared", "✓", GOOD, "Only one side had these, and in the later run the other side has them."
    ),
    DifferenceStatus.UNSURE: Mark(
        "Resolved or left out", "?", NEUTRAL, "These are resolved, or their rows left the population."
    ),
    DifferenceStatus.LEFT_WINDOW: Mark("Left the window", "→", NEUTRAL, "The later run did not look at these dates."),
    DifferenceStatus.NOT_COMPARED: Mark(
        "No longer compared", "–", NEUTRAL, "The later run did not check these in the same way."
    ),
}
_ALWAYS = (DifferenceStatus.NEW, DifferenceStatus.OPEN, DifferenceStatus.RESOLVED)


def marks(changes: Changes) -> list[Mark]:
    """A badge with the count of each status."""
    return [
        Mark(f"{count:,} {mark.name.lower()}", mark.symbol, mark.colour if count else NEUTRAL)
        for status, mark in STATUS_MARKS.items()
        if (count := changes.counts.get(status, 0)) or status in _ALWAYS
    ]


def age(changes: Changes, since: datetime | None) -> str:
    """How long a difference has been open."""
    if since is None:
        return "New"
    return counted(days, "day") if (days := changes.days(since)) else "Under a day"


def oldest(changes: Changes, since: datetime, zone: str) -> str:
    return f"open for {age(changes, since).lower()}, since {wording.moment(since, zone)}"


def of_finding(changes: Changes, finding: str, zone: str) -> str:
    """A sentence on how many of a finding's differences are new, and how old the oldest is."""
    own = changes.findings.get(finding)
    if own and own.clearing:
        rest = f" {own.new:,} new and {own.open:,} still open." if own.new or own.open else ""
        return f"{counted(own.clearing, 'row clears', 'rows clear')} what the other side had in the run before.{rest}"
    if own is None or own.since is None:
        return "New in this run."
    if own.new + own.open == 1:
        return f"It has been {oldest(changes, own.since, zone)}."
    counts = f"{own.new:,} new and {own.open:,} still open" if own.new else "None is new"
    return f"{counts}. The oldest has been {oldest(changes, own.since, zone)}."
