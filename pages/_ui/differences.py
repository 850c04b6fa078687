"""Differences with both sides' values side by side, their gaps, and the characters that differ marked."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import groupby
from typing import get_args

import streamlit as st

from pages._ui import address, text, theme
from recon_core.agreement import SIDES, SideName
from recon_core.report.marks import GOOD, NEUTRAL, UNSURE, Mark
from recon_core.result import ColumnLayout, Difference, Scope
from recon_core.result.ordering import Order, SortedBy, gap, has_gap
from recon_core.result.values import ReviewState, Settled
from recon_core.text import counted, grouped, harmless

PAGE = 50
STATES = {
    ReviewState.UNSETTLED: Mark("Unsettled", "○", NEUTRAL),
    ReviewState.ASSIGNED: Mark("Assigned", "→", UNSURE),
    ReviewState.ACCEPTED: Mark("Accepted", "✓", GOOD),
}
_MOST_COLUMNS = 30
_MOST_COPIES = 5
_LONGEST_IN_A_LIST, _LONGEST_ALONE = 60, 5000
_LONGEST_ALIGNED = 300  # aligning two texts takes the square of their length
_LEAD = 15  # characters that are kept before the first difference in a long value


@dataclass(frozen=True)
class Controls:
    """What lets a reader work on a table: its order, the review's state, and whether rows can be ticked."""

    order: Order
    settled: Settled
    ticks: bool
    changed: Sequence[str]  # the columns to show first, in this order
    of_one_finding: bool = False

    def sort_link(self, by: SortedBy, column: str | None = None) -> str:
        """The address that sorts by this, or the other way round if it already is."""
        descending = not self.order.descending if self.sorts(by, column) else by in ("gap", "age")
        sort = f"{'-' if descending else ''}{by}{'' if column is None else f'.{column}'}"
        return address.link(sort=sort, page=None, row=None, ticked=None)

    def sorts(self, by: SortedBy, column: str | None = None) -> bool:
        return replace(self.order, descending=False) == Order(by, column)

    def row_link(self, difference: Difference) -> str:
        return address.link(row=difference.id, ticked=None)

    def state(self, difference: Difference) -> Mark:
        return STATES[self.settled.state_of(difference.id, difference.findings)]


def order_in_address(scope: Scope) -> Order | None:
    sort = st.query_params.get("sort", "")
    by, _, column = sort.removeprefix("-").partition(".")
    named = (Order(each, column or None, sort.startswith("-")) for each in get_args(SortedBy) if each == by)
    return next((order for order in named if order.fits(scope.layout)), None)


def difference_table(
    scope: Scope,
    page: Sequence[Difference],
    *,
    whole: bool = False,
    ages: Mapping[int, str] | None = None,
    controls: Controls | None = None,
) -> None:
    """Draw a page of differences. `whole` shows a single one with every column. `ages` are by difference id."""
    changed = {name for difference in page for name in difference.cell_causes}
    sorted_by = controls and controls.order.column
    columns = [column for column in scope.layout.columns if column.role not in ("key", "ignore")]
    repeats = whole and any(page[0].rows_of(side)[1:] for side in SIDES)
    if repeats:
        changed = {column.name for column in columns if _varies(page[0], column)}
    # Where it can be sorted, not by what this page holds, or the columns would change places under the pointer.
    first = {name: at for at, name in enumerate(controls.changed)} if controls else dict.fromkeys(changed, 0)
    columns.sort(key=lambda column: (first.get(column.name, len(first)), not column.totalled, column.role != "compare"))
    kept = {column.name for column in columns[:_MOST_COLUMNS]} | changed | {sorted_by}
    shown = [column for column in columns if whole or column.name in kept]
    theme.draw(
        "differences.html",
        scope=scope,
        differences=page,
        keys=scope.layout.named("key"),
        columns=shown,
        gaps={
            column.name
            for column in shown
            if has_gap(column) and (column.totalled or column.name in {*first, sorted_by})
        },
        sides=SIDES,
        rolled_up=[side for side in SIDES if scope.agreement.side(side).roll_up is not None],
        whole=whole,
        repeats=repeats,
        ages=ages,
        controls=controls,
        copies=PAGE if whole else _MOST_COPIES,
        pieces=lambda value, other=None: pieces(value, other, _LONGEST_ALONE if whole else _LONGEST_IN_A_LIST),
        counterpart=_counterpart,
        gap=_gap_text,
    )
    if scope.token_salt and any(each.rows for each in page) and any(each.sensitive for each in shown):
        why = "Where a key repeats or is empty, the same value is masked differently on each side"
        text.plain(f"{why}, so compare masks only within one difference and one side.", quiet=True)
    if len(shown) < len(columns):
        text.plain(f"{counted(len(columns) - len(shown), 'more column')}: open one difference to see all.", quiet=True)


def _varies(difference: Difference, column: ColumnLayout) -> bool:
    """Whether a side's rows of one key differ in the column."""
    sides = (side for side in SIDES if column.names[side] is not None)
    return any(len({row[column.name] for row in difference.rows_of(side)}) > 1 for side in sides)


def pieces(value: str, other: str | None, most: int) -> list[tuple[str, bool]]:
    """Up to `most` characters of a value, in pieces, each with whether `other` lacks it.

    Whatever would be invisible is spelled out, since that is often the whole difference.
    """
    common = 0 if other is None else _common_start(value, other)
    start = common - _LEAD if len(value) > most and common > most - _LEAD else 0
    differing = set() if other is None else _differing(value, other)
    spaces = {at for found in re.finditer(r"^ +| +$| {2,}", value[: start + most + 2]) for at in range(*found.span())}

    def spelled(at: int) -> str:
        if value[at] == " " and (at in spaces or at in differing):
            return "␣"
        return harmless(value[at]).replace("\xa0", r"\xa0")

    runs = groupby(range(start, min(start + most, len(value))), differing.__contains__)
    found = [("".join(map(spelled, places)), differs) for differs, places in runs]
    return [*[("…", False)] * bool(start), *found, *[("…", False)] * (len(value) > start + most)]


def _differing(value: str, other: str) -> set[int]:
    """The places of the characters in `value` that `other` does not have there."""
    head = _common_start(value, other)
    tail = _common_start(value[head:][::-1], other[head:][::-1])
    own, others = value[head : len(value) - tail], other[head : len(other) - tail]
    places = set(range(head, head + min(len(own), _LONGEST_ALONE)))
    if len(own) == len(others) and not re.search(r"[^\d.:T -]", own + others):  # digits are compared by their place
        return {at for at in places if value[at] != other[at]}
    if max(len(own), len(others)) <= _LONGEST_ALIGNED:
        for at, _, size in SequenceMatcher(None, own, others, autojunk=False).get_matching_blocks():
            if size > 2:  # shorter ones are chance
                places -= set(range(head + at, head + at + size))
    return places


def _common_start(first: str, second: str) -> int:
    unequal = (at for at, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(unequal, min(len(first), len(second)))


def _counterpart(difference: Difference, column: ColumnLayout, side: SideName) -> str | None:
    """The other side's value of a changed cell. None for a sensitive one, whose token's characters mean nothing."""
    other = difference.target if side == "source" else difference.source
    if not other or column.name not in difference.cell_causes or column.sensitive:
        return None
    own, value = difference.source if side == "source" else difference.target, other[column.name]
    if own and value and all(column.types[each] == "number" for each in SIDES):
        return with_decimals_of(own[column.name] or "", value)
    return value


def with_decimals_of(model: str, number: str) -> str:
    """`number` with as many decimals as `model`, as far as zeros do that. A last zero is no difference to mark."""
    if not all(re.fullmatch(r"-?\d+(\.\d+)?", each) for each in (model, number)):
        return number
    whole, _, decimals = number.partition(".")
    return f"{whole}.{decimals.rstrip('0').ljust(len(model.partition('.')[2]), '0')}".rstrip(".")


def _gap_text(difference: Difference, column: ColumnLayout) -> str:
    return grouped(amount, signed=True) if (amount := gap(difference, column)) else ""
