"""Recomputes a run's counts and bridge after a steward changes causes."""

import re
import threading
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

from recon_core.agreement import SIDES
from recon_core.result.differences import EMPTY_GROUP, GROUP_SEPARATOR, Difference, Differences, Filter
from recon_core.result.numbers import ZERO, add
from recon_core.result.values import Amount, Cause, CauseChanges, DayCount, Kind


@dataclass(frozen=True)
class Recount:
    causes: dict[Cause, int]
    days: tuple[DayCount, ...]
    unexplained: dict[Cause, int]
    moved: dict[Cause, tuple[Amount, ...]]
    moved_unexplained: dict[Cause, tuple[Amount, ...]]


_MOST_KEPT = 128
_kept: dict[object, Recount] = {}
_keeping = threading.Lock()


def recount(rows: Differences) -> Recount:
    """The counts and the bridge after changes of cause.

    It reads the whole file, so the answer is cached for each set of changes.
    """
    key = (rows.stamp, frozenset(rows.changes.findings.items()), frozenset(rows.changes.differences.items()))
    if (found := _kept.get(key)) is None:
        found = Recount(rows.by_cause(), rows.by_day(), rows.unexplained_by_cause(), *_moved_amounts(rows))
        with _keeping:
            _kept[key] = found
            if len(_kept) > _MOST_KEPT:
                del _kept[next(iter(_kept))]
    return found


def _moved_amounts(rows: Differences) -> tuple[dict[Cause, tuple[Amount, ...]], dict[Cause, tuple[Amount, ...]]]:
    """What the single differences that were given another cause take from, and add to, each step of the bridge.

    Second comes the part of it that they take from unexplained findings.
    """
    if not rows.changes.differences:
        return {}, {}
    grouping = [rows.layout.columns[at].name for at in rows.grouping]
    before = rows.with_causes(CauseChanges(findings=rows.changes.findings))
    findings = {each.id: rows.changes.applied(each) for each in rows.findings}
    moved: dict[Cause, list[Amount]] = defaultdict(list)
    explained: dict[Cause, list[Amount]] = defaultdict(list)
    for difference in before.stream(Filter(ids=list(rows.changes.differences))):
        regrouped = any(name in difference.cell_causes for name in grouping)
        for column in (column.name for column in rows.layout.columns if column.totalled):
            if difference.kind == Kind.CHANGED and column not in difference.cell_causes and not regrouped:
                continue
            old = findings[difference.cell_findings.get(column, difference.finding)]
            for group, net in _net_by_group(difference, column, grouping).items():
                taken = Amount(column, group, net.copy_negate(), net.copy_abs().copy_negate())
                moved[old.cause].append(taken)
                moved[rows.changes.differences[difference.id]].append(Amount(column, group, net, net.copy_abs()))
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
