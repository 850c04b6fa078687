"""A chain of agreements, how it stands, and the names that a key's parts take along it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum

from recon_core.agreement import fold_name
from recon_core.report import wording
from recon_core.result import Both, Difference, Result, RunWindow, Verdict
from recon_core.workflow.views.runs import RunSummary


@dataclass(frozen=True)
class TraceName:
    id: str
    name: str


@dataclass(frozen=True)
class ChainLink:
    """A reconciliation as a part of some chain."""

    id: str
    name: str
    labels: Both[str]
    tables: Both[str]  # each side's table or file, in words
    places: Both[tuple[str, str]]  # equal for two sides that name the same table, query or file

    def leads_to(self, other: "ChainLink") -> bool:
        return self.id != other.id and self.places.target == other.places.source


@dataclass(frozen=True)
class Span:
    """The period that a run covers: its window, or else the whole table as it was on one day."""

    window: RunWindow | None
    day: date

    @classmethod
    def of(cls, run: RunSummary) -> "Span":
        if run.window_start or run.window_end:
            return cls(RunWindow("", run.window_start, run.window_end, run.timezone), run.day)
        return cls(None, run.day)

    def __str__(self) -> str:
        return wording.period(self.window) if self.window else f"All dates, as of {self.day}"

    def covers(self, wanted: "Span") -> bool:
        if self.window and wanted.window:
            return (self.window.start, self.window.end) == (wanted.window.start, wanted.window.end)
        if wanted.window:
            return self.day >= (wanted.window.end.date() if wanted.window.end else wanted.day)
        return self == wanted


class State(StrEnum):
    CLEARED = "cleared"
    BREAKS = "breaks"
    INCOMPLETE = "incomplete"
    FAILED = "failed"
    TRIAL = "only a trial"
    OTHER_PERIOD = "another period"
    OLDER_TERMS = "older terms"
    NOT_RUN = "not run"
    HIDDEN = "hidden"


@dataclass(frozen=True)
class Boundary:
    link: ChainLink | None  # None where the reader may not see it
    state: State
    why: str
    run: RunSummary | None = None
    result: Result | None = None
    gap: str | None = None  # why its source may not be the target of the boundary before

    @property
    def name(self) -> str:
        return f"{self.link.labels.source} to {self.link.labels.target}" if self.link else "a hidden boundary"


@dataclass(frozen=True)
class KeyPart:
    """One value of a key, under the name that each boundary gives it."""

    name: str
    label: str  # of the side on which it first appears
    columns: dict[int, str] = field(default_factory=dict)  # by a boundary's place in the chain


@dataclass(frozen=True)
class Trace:
    id: str
    name: str
    period: Span | None
    periods: tuple[Span, ...]  # the newest first
    boundaries: tuple[Boundary, ...]
    key_parts: tuple[KeyPart, ...]
    may_change: bool

    @property
    def first_break(self) -> int | None:
        return next((at for at, each in enumerate(self.boundaries) if each.state == State.BREAKS), None)

    @property
    def verdict(self) -> Verdict:
        if self.first_break is not None:
            return Verdict.DIFFERENT
        whole = all(each.state == State.CLEARED and not each.gap for each in self.boundaries)
        return Verdict.RECONCILED if whole else Verdict.INCOMPLETE

    @property
    def headline(self) -> str:
        if self.verdict == Verdict.RECONCILED:
            return f"All {len(self.boundaries)} boundaries are cleared."
        if self.first_break is None:
            return "No boundary is known to break, but the chain is not cleared."
        which = "first known" if self._doubts() else "first"
        return f"The {which} break is from {self.boundaries[self.first_break].name}."

    @property
    def reasons(self) -> list[str]:
        """What is, and what is not, cleared on the way to the first break."""
        before = self.boundaries[: self.first_break]
        cleared = [each.name for each in before if each.state == State.CLEARED]
        lead = "Cleared" if self.first_break is None else "Cleared before it"
        sentences = [f"{lead}: {wording.listed(cleared)}."] if cleared else []
        if doubts := self._doubts():
            sentences.append(f"Not cleared: {wording.listed(doubts)}.")
            if self.first_break is not None:
                sentences.append("The fault may start there.")
        return sentences

    def _doubts(self) -> list[str]:
        doubts = []
        for at, each in enumerate(self.boundaries):
            if each.gap and each.link:
                doubts.append(f"the step into {each.link.labels.source}, which no agreement compares")
            if at == self.first_break:
                break
            if each.state != State.CLEARED:
                doubts.append(f"{each.name} ({each.state})" if each.link else each.name)
        return doubts


class KeyStatus(StrEnum):
    DIFFERS = "differs"
    NO_DIFFERENCE = "no difference"
    UNKNOWN = "cannot tell"


@dataclass(frozen=True)
class KeyAtBoundary:
    """What one boundary's run shows for a key."""

    boundary: Boundary
    seen: KeyStatus
    text: str
    key: dict[str, str] = field(default_factory=dict)  # under this boundary's names
    differences: tuple[Difference, ...] = ()


def key_parts(boundaries: Sequence[Boundary]) -> tuple[KeyPart, ...]:
    """Follow each key column along the chain, from a column to its partner, until a term rewrites its values."""
    parts: list[KeyPart] = []
    carried: dict[str, KeyPart] = {}
    for at, boundary in enumerate(boundaries):
        if boundary.result is None:
            continue
        scope, onward = boundary.result.scope, {}
        agreement = scope.agreement
        for column in scope.layout.columns:
            terms = agreement.terms(column.name)
            rewritten = terms.source_sql or terms.map or terms.truncate or terms.round is not None
            part = None if rewritten else carried.get(fold_name(column.names.source or ""))
            if column.role == "key":
                if part is None:
                    part = KeyPart(column.name, scope.label("target" if rewritten else "source"))
                    parts.append(part)
                part.columns[at] = column.name
            if part and column.names.target and not terms.target_sql:
                onward[fold_name(column.names.target)] = part
        carried = onward
    return tuple(parts)
