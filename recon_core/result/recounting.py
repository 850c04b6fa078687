"""Recomputes a run's counts and amounts after a steward changes causes, or settles single differences."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeVar

from recon_core.agreement import SIDES
from recon_core.result.differences import EMPTY_GROUP, GROUP_SEPARATOR, Difference, Differences, Filter
from recon_core.result.numbers import ZERO, add
from recon_core.result.values import Amount, Cause, CauseChanges, DayCount, Kind, ReviewState, summed


@dataclass(frozen=True)
class Recount:
    causes: dict[Cause, int]
    days: tuple[DayCount, ...]
    unexplained: dict[Cause, int]
    moved: dict[Cause, tuple[Amount, ...]]
    moved_unexplained: dict[Cause, tuple[Amount, ...]]


T = TypeVar("T")
_MOST_KEPT = 128
_kept: dict[object, Recount] = {}
_keeping = threading.Lock()
SettledAmounts = dict[ReviewState, dict[str, tuple[Amount, ...]]]
_kept_amounts: dict[object, SettledAmounts] = {}


def recount(rows: Differences) -> Recount:
    """The counts and the bridge after changes of cause.

    It reads the whole file, so the answer is cached for each set of changes.
    """
    key = (rows.stamp, frozenset(rows.changes.findings.items()), frozenset(rows.changes.differences.items()))
    if (found := _kept.get(key)) is None:
        found = Recount(rows.by_cause(), rows.by_day(), rows.unexplained_by_cause(), *_moved_amounts(rows))
        _keep(_kept, key, found)
    return found


def settled_amounts(rows: Differences) -> SettledAmounts:
    """The part of each finding's amounts that lies in differences which were accepted, or assigned, singly."""
    states = rows.settled.differences
    key = (rows.stamp, frozenset(states.items()))
    if (found := _kept_amounts.get(key)) is None:
        parts: dict[ReviewState, dict[str, list[Amount]]] = defaultdict(lambda: defaultdict(list))
        for difference in rows.with_ids(list(states)):
            for finding, amount in _contributions(rows, difference):
                parts[states[difference.id]][finding].append(amount)
        found = {state: {finding: summed(own[finding]) for finding in own} for state, own in parts.items()}
        _keep(_kept_amounts, key, found)
    return found


def _keep(kept: dict[object, T], key: object, value: T) -> None:
    with _keeping:
        kept[key] = value
        if len(kept) > _MOST_KEPT:
            del kept[next(iter(kept))]


def _contributions(rows: Differences, difference: Difference) -> Iterator[tuple[str, Amount]]:
    """What a difference adds to each total, with the id of the finding that counts it."""
    grouping = [rows.layout.columns[at].name for at in rows.grouping]
    regrouped = any(name in difference.cell_causes for name in grouping)
    for column in (column.name for column in rows.layout.columns if column.totalled):
        if difference.kind != Kind.CHANGED or column in difference.cell_causes or regrouped:
            for group, net in _net_by_group(difference, column, grouping).items():
                yield (
                    difference.cell_findings.get(column, difference.finding),
                    Amount(column, group, net, net.copy_abs()),
                )


def _moved_amounts(rows: Differences) -> tuple[dict[Cause, tuple[Amount, ...]], dict[Cause, tuple[Amount, ...]]]:
    """What the single differences that were given another cause take from, and add to, each step of the bridge.

    Second comes the part of it that they take from unexplained findings.
    """
    if not rows.changes.differences:
        return {}, {}
    before = rows.with_causes(CauseChanges(findings=rows.changes.findings))
    findings = {each.id: rows.changes.applied(each) for each in rows.findings}
    moved: dict[Cause, list[Amount]] = defaultdict(list)
    explained: dict[Cause, list[Amount]] = defaultdict(list)
    for difference in before.stream(Filter(ids=list(rows.changes.differences))):
        for finding, amount in _contributions(rows, difference):
            old, taken = (
                findings[finding],
                Amount(amount.column, amount.group, amount.net.copy_negate(), amount.gross.copy_negate()),
            )
            moved[old.cause].append(taken)
            moved[rows.changes.differences[difference.id]].append(amount)
            if old.unexplained:
                explained[old.cause].append(taken)
    return (
        {cause: tuple(amounts) for cause, amounts in moved.items()},
        {cause: tuple(amounts) for cause, amounts in explained.items()},
    )


def _net_by_group(difference: Difference, column: str, grouping: list[str]) -> dict[str | None, Decimal]:
    nets: dict[str | None, Decimal] = {}
    for side in SIDES:
        for values in difference.rows_of(side):
            row = difference.key | values
            group = GROUP_SEPARATOR.join(row[name] or EMPTY_GROUP for name in grouping) if grouping else None
            text = row[column] or ""
            amount = Decimal(text) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text) else ZERO
            nets[group] = add([nets.get(group, ZERO), amount if side == "target" else amount.copy_negate()])
    return nets
