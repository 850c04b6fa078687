"""What a look at two sides finds before any run: their columns, how they pair, and which keys would do."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from recon_core.result.scope import FileReading, Layout
from recon_core.result.values import Both, Caveat, NotChecked, Remedy


@dataclass(frozen=True)
class Question:
    """A number or date format in a file that is ambiguous. A `read` setting of its side settles it."""

    column: str
    setting: Literal["day_first", "decimal"]
    text: str


@dataclass(frozen=True)
class SideSurvey:
    name: str
    dialect: str  # sqlglot's name for the SQL that this side speaks
    reading: FileReading | None
    columns: dict[str, str]  # this side's own names, each with its type
    rows: int | None  # None where counting would scan a remote table unasked
    kept: int | None  # by the population
    preview: tuple[tuple[str | None, ...], ...]  # the first rows as they were read
    choices: dict[str, tuple[str, ...]]  # the values of each column that has only a few
    questions: tuple[Question, ...]
    days: dict[str, tuple[date, date]] = field(default_factory=dict)  # the span of each dated column of a file
    shortfall: str | None = None  # why the preview is not the rows that were asked for
    doubts: tuple[NotChecked, ...] = ()  # about how it was read, each with its answers
    usual_days: dict[str, tuple[date, date]] = field(default_factory=dict)  # `days`, less a few strays at either end


@dataclass(frozen=True)
class ProposedPair:
    """Two columns that no term pairs yet. To accept, set `columns.<source>.target`."""

    source: str
    target: str
    reason: str


@dataclass(frozen=True)
class Survey:
    sides: Both[SideSurvey]
    layout: Layout
    proposed: tuple[ProposedPair, ...]
    caveats: tuple[Caveat, ...]
    vanished: tuple[NotChecked, ...] = ()  # columns that the terms or the agreed version have, and neither side
    swapped: tuple[NotChecked, ...] = ()  # one, if the files seem to be in each other's places


@dataclass(frozen=True)
class KeyCheck:
    rows: int
    duplicate_groups: int
    null_rows: int
    repeated_rows: int = 0  # in the duplicate groups

    @property
    def unique(self) -> bool:
        return not (self.duplicate_groups or self.null_rows)

    @property
    def status(self) -> str:
        faults = ["repeats"] if self.duplicate_groups else []
        if self.null_rows:
            faults.append("has empty values")
        return " and ".join(faults) or "unique"


@dataclass(frozen=True)
class KeyCandidate:
    columns: tuple[str, ...]  # by the source's names
    origin: str  # why it was tried, such as "named like a key"
    checks: Both[KeyCheck]
    shared: int  # keys that both sides hold
    doubt: str | None  # why it is ranked down

    @property
    def usable(self) -> bool:
        return self.checks.source.unique and self.checks.target.unique and self.doubt is None


@dataclass(frozen=True)
class KeyReport:
    candidates: tuple[KeyCandidate, ...]  # the best first
    proposed: tuple[str, ...] | None  # the key to start from, which may have a few repeats
    offers: tuple[Remedy, ...]  # when no candidate is usable: a roll-up, or comparing with no key
