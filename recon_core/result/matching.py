"""What a run under `match` found: what each pass took, the decisions by hand, and the items that are still open."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from enum import StrEnum
from typing import Self

from recon_core.agreement import SideName
from recon_core.result.numbers import add
from recon_core.result.values import Amount, Both


class MatchState(StrEnum):
    MATCHED = "matched"
    BY_HAND = "by_hand"
    SUGGESTED = "suggested"  # its rows are still differences
    CANDIDATE = "candidate"  # one of the ways to settle a tie
    OPEN = "open"  # a row with no partner
    REPEATED = "repeated"  # a row whose key is repeated or empty, where there are no passes


class HandAction(StrEnum):
    MATCH = "match"
    KEEP_APART = "keep_apart"


@dataclass(frozen=True)
class Tally:
    """Some rows of one side and one `total_by` group, and their totals."""

    side: SideName
    group: str | None
    rows: int
    totals: dict[str, Decimal]


Tallies = tuple[Tally, ...]


def rows_in(tallies: Iterable[Tally], side: SideName | None = None, group: str | None = None) -> int:
    return sum(each.rows for each in tallies if side in (None, each.side) and group in (None, each.group))


def total_of(tallies: Iterable[Tally], column: str, side: SideName, group: str | None = None) -> Decimal:
    return add(each.totals[column] for each in tallies if each.side == side and group in (None, each.group))


@dataclass(frozen=True)
class PassOutcome:
    name: str
    matched: int = 0
    suggested: int = 0
    taken: Tallies = ()  # the rows of both
    stopped: bool = False  # it had too many candidates, or came after a pass that had
    cut: int = 0  # rows for which the search for parts was cut short


@dataclass(frozen=True)
class DecisionOutcome:
    """A decision by hand, some of whose rows are in this run. The store keeps its reason."""

    id: str
    digest: str
    action: HandAction
    by: str
    at: datetime
    rows: Both[int]
    lapsed: str | None = None  # why it was not applied
    match: int | None = None  # the number of the match that it made


@dataclass(frozen=True)
class AgeBand:
    """The open items that are from `least` to `most` days old. The last band has no `most`."""

    least: int
    most: int | None
    items: Tallies


@dataclass(frozen=True)
class OpenItems:
    """Brought forward and new, less cleared, are carried forward."""

    aged_at: date
    earlier_run: str | None
    brought: Tallies
    new: Tallies
    cleared: Tallies
    ages: tuple[AgeBand, ...]
    over_age: int = 0  # rows older than `carry_forward` allows

    @property
    def carried(self) -> Tallies:
        return tuple(each for band in self.ages for each in band.items)

    @property
    def bridged(self) -> tuple[Amount, ...]:
        """What the items that were brought forward add to the source's totals, and take off the target's."""
        return tuple(
            Amount(column, each.group, total if each.side == "source" else total.copy_negate(), total.copy_abs())
            for each in self.brought
            for column, total in each.totals.items()
        )


@dataclass(frozen=True)
class Balance:
    """What a side's file states, where its rows in scope lead from the one to the other."""

    opening: Decimal
    closing: Decimal


@dataclass(frozen=True)
class Matching:
    passes: tuple[PassOutcome, ...]  # in the order in which they ran, with those by hand and by key first
    decisions: tuple[DecisionOutcome, ...]
    absent_decisions: int  # standing ones with none of their rows in this run
    tied: Both[int]  # unmatched rows that have possible partners
    open_items: OpenItems
    repeated: Tallies  # the run's own rows whose keys are ambiguous
    money: str | None  # the column that the statement is about
    balances: Both[Balance | None]
    # The days between which the middle half of its own rows lie. They place a run that has no window.
    middle_days: tuple[date, date] | None

    @property
    def suggested(self) -> int:
        return sum(each.suggested for each in self.passes)

    def with_group_names(self, name: Callable[[str], str]) -> Self:
        def renamed(tallies: Tallies) -> Tallies:
            return tuple(replace(each, group=each.group and name(each.group)) for each in tallies)

        old = self.open_items
        ages = tuple(replace(each, items=renamed(each.items)) for each in old.ages)
        items = replace(
            old, brought=renamed(old.brought), new=renamed(old.new), cleared=renamed(old.cleared), ages=ages
        )
        passes = tuple(replace(each, taken=renamed(each.taken)) for each in self.passes)
        return replace(self, passes=passes, open_items=items, repeated=renamed(self.repeated))
