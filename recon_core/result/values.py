"""The parts of a result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from enum import StrEnum
from typing import Any, Generic, TypeVar

from recon_core.agreement import SideName
from recon_core.result.numbers import add

T = TypeVar("T")


class Verdict(StrEnum):
    RECONCILED = "reconciled"
    DIFFERENT = "different"
    INCOMPLETE = "incomplete"


class Cause(StrEnum):
    DEFINITION = "definition"
    SCOPE = "scope"
    TIMING = "timing"
    TRANSFORMATION = "transformation"
    MISSING = "missing"


# A changed row takes the first of these among its cells. Only a steward gives a cell one of the last two.
ROW_PRECEDENCE = (Cause.TRANSFORMATION, Cause.DEFINITION, Cause.TIMING, Cause.SCOPE, Cause.MISSING)
TOLERANCE = "tolerance"
BROUGHT_FORWARD = "brought_forward"  # a further step, the first, of a run that carries open items forward
BRIDGE_STEPS = (*map(str, Cause), TOLERANCE)


class Basis(StrEnum):
    PROVEN = "proven"
    INFERRED = "inferred"
    DEFAULT = "default"


class Kind(StrEnum):
    ONLY_IN_SOURCE = "only_in_source"
    ONLY_IN_TARGET = "only_in_target"
    CHANGED = "changed"
    DUPLICATE_KEY = "duplicate_key"
    NULL_KEY = "null_key"


@dataclass(frozen=True)
class Both(Generic[T]):
    """One value for each side."""

    source: T
    target: T

    def __getitem__(self, side: SideName) -> T:
        return self.source if side == "source" else self.target


@dataclass(frozen=True)
class Counts:
    source_rows: int = 0
    target_rows: int = 0
    ambiguous_keys: int = 0
    source_set_aside: int = 0
    target_set_aside: int = 0
    only_in_source: int = 0
    only_in_target: int = 0
    matched: int = 0
    changed: int = 0
    equal: int = 0
    within_tolerance: int = 0
    null_keys: int = 0  # of the ambiguous keys, those with a NULL part
    pending: int = 0
    # `matched` counts matches, and these their rows. They differ from it only under `match`.
    matched_source_rows: int = -1
    matched_target_rows: int = -1

    def __post_init__(self) -> None:
        for name in ("matched_source_rows", "matched_target_rows"):
            if getattr(self, name) < 0:  # not given, as in a result of release 0.1.0
                object.__setattr__(self, name, self.matched)

    @property
    def differences(self) -> int:
        return self.ambiguous_keys + self.only_in_source + self.only_in_target + self.changed


@dataclass(frozen=True)
class Totals:
    """One column's sum over all rows in scope, over unambiguous keys, and over matched keys."""

    in_scope: Both[Decimal]
    unambiguous: Both[Decimal]
    matched: Both[Decimal]


@dataclass(frozen=True)
class Group:
    """The totals of the rows that share their `total_by` values."""

    name: str  # such as "EUR"
    rows: Both[int]
    totals: dict[str, Totals]


@dataclass(frozen=True)
class Partition:
    """Each side's row count and totals for one value of `partition_by`."""

    value: str | None
    group: str | None
    rows: Both[int]
    totals: dict[str, Both[Decimal]]

    @property
    def agrees(self) -> bool:
        return self.rows.source == self.rows.target and all(t.source == t.target for t in self.totals.values())


@dataclass(frozen=True)
class Amount:
    """What some differences add to one total on the way from source to target. `gross` ignores their signs."""

    column: str
    group: str | None
    net: Decimal
    gross: Decimal


def summed(amounts: Iterable[Amount]) -> tuple[Amount, ...]:
    """One amount for each column and group, in the order in which they first occur."""
    parts: dict[tuple[str, str | None], list[Amount]] = {}
    for each in amounts:
        parts.setdefault((each.column, each.group), []).append(each)
    return tuple(Amount(*at, add(a.net for a in own), add(a.gross for a in own)) for at, own in parts.items())


@dataclass(frozen=True)
class Remedy:
    """A change of terms that would remove a finding, or settle a doubt. `Agreement.amended` takes `changes`."""

    label: str
    changes: dict[str, Any]


@dataclass(frozen=True)
class Finding:
    """The differences that have one explanation. They may lie in several columns, and on both sides.

    `id` is the same from run to run while the evidence is. `title` holds nothing drawn from rows; `text` may.
    """

    id: str
    cause: Cause
    basis: Basis
    rule: str
    differences: int
    title: str
    text: str
    next_step: str
    column: str | None = None  # the first of `columns`
    amounts: tuple[Amount, ...] = ()
    examples: tuple[dict[str, str | None], ...] = ()
    remedy: Remedy | None = None
    computed_cause: Cause | None = None  # set when a steward gave it another cause
    shared: int = 0  # of its differences, the rows that are in another finding too, for another of their cells
    columns: tuple[str, ...] = ()  # those whose changed cells it explains

    def __post_init__(self) -> None:
        if self.column and not self.columns:  # as stored by release 0.1.0
            object.__setattr__(self, "columns", (self.column,))

    @property
    def unexplained(self) -> bool:
        """Whether it has only a default cause, which no steward has changed or confirmed."""
        return self.basis == Basis.DEFAULT and self.computed_cause is None


@dataclass(frozen=True)
class Unexplained:
    """The differences that neither a rule nor a steward has given a cause, and what they add to each total."""

    differences: int
    amounts: tuple[Amount, ...]
    causes: dict[Cause, int]  # by the default cause, under which the result's own `causes` counts them too


@dataclass(frozen=True)
class CauseChanges:
    """Causes that a steward gave to whole findings, by id, and to single differences, which take precedence."""

    findings: Mapping[str, Cause] = field(default_factory=dict)
    differences: Mapping[int, Cause] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.findings or self.differences)

    def applied(self, finding: Finding) -> Finding:
        """A computed finding as it reads now. A steward who chooses an unexplained one's default cause confirms it."""
        cause = self.findings.get(finding.id)
        if cause is None or (cause == finding.cause and finding.basis != Basis.DEFAULT):
            return finding
        return replace(finding, cause=cause, computed_cause=finding.cause)


class ReviewState(StrEnum):
    UNSETTLED = "unsettled"
    ASSIGNED = "assigned"
    ACCEPTED = "accepted"


@dataclass(frozen=True)
class Settled:
    """The findings that are accepted or assigned, by id, and the single differences, which take precedence."""

    findings: Mapping[str, ReviewState] = field(default_factory=dict)
    differences: Mapping[int, ReviewState] = field(default_factory=dict)

    def state_of(self, number: int, findings: Iterable[str]) -> ReviewState:
        """A difference's own state, else that of the least settled of its findings."""
        states = {self.findings.get(each, ReviewState.UNSETTLED) for each in findings}
        return self.differences.get(number) or next(state for state in ReviewState if state in states)


@dataclass(frozen=True)
class DayCount:
    day: str
    cause: Cause
    differences: int
    unexplained: int = 0  # of them


@dataclass(frozen=True)
class Caveat:
    """Something to know when reading the result. It holds no row values."""

    code: str
    text: str


@dataclass(frozen=True)
class NotChecked:
    """Something that the verdict does not cover. Only its `details` hold row values.

    If `blocking`, the terms required the check, so the run cannot be reconciled. Otherwise the terms let it pass.
    """

    id: str
    text: str
    blocking: bool
    remedies: tuple[Remedy, ...] = ()  # the possible answers, where it is a question that a change of terms settles
    details: str = ""

    @property
    def in_full(self) -> str:
        return f"{self.text} {self.details}".rstrip()


@dataclass(frozen=True)
class SchemaNote:
    """A difference between the sides' columns, or between them and those the version recorded."""

    code: str
    column: str
    text: str
