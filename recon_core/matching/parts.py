"""Searches for several rows of one side that add up to one of the other.

Every limit is decided from counts before the search, so the order of the rows never matters.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from math import comb
from typing import NamedTuple

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.tables import LINE, MATCH, PASS, SIDE
from recon_core.duck import Sql
from recon_core.matching.candidates import Candidates, TooManyCandidates, is_addable
from recon_core.matching.passes import in_last_decimals
from recon_core.matching.tables import (
    CLASS,
    EDGES,
    FOUND,
    TIE_MEMBERS,
    TIES,
    UNIT,
    as_relation,
    members_table,
    units_table,
)

MOST_STEPS_PER_ROW = 50_000
MOST_STEPS = 20_000_000
MOST_EDGES = 5_000_000
_MOST_SUMS = 200  # of one row. With more, any sum would be chance
_SHOWN_PER_ROW = 5


class _Unit(NamedTuple):
    amounts: tuple[int, ...]
    number: int
    group: str | None  # of `total_by`


@dataclass(frozen=True)
class _Whole:
    """The units of one class, and the classes of the other side from which their parts may come."""

    side: SideName  # of the parts
    units: Sequence[_Unit]
    classes: Sequence[int]
    steps: int  # for each unit


Proposal = tuple[frozenset[int], frozenset[int]]  # the units of each side
Rows = list[tuple[int, SideName, int]]  # a proposal's number, and one of its units


def match_parts(search: Candidates, number: int) -> int:
    """Create FOUND, and add to the ties. Returns for how many rows the search was cut short."""
    if (pairs := search.db.execute(f"SELECT count(*) FROM {EDGES}").fetchall()[0][0]) > MOST_EDGES:
        raise TooManyCandidates(pairs)
    members = {side: _members(search, side) for side in SIDES}
    wholes = [each for side, most in search.rule.parts.items() for each in _wholes(search, side, most, members)]
    allowed, cut = _steps_allowed(wholes), 0
    proposals: dict[Proposal, bool] = {}  # and whether it is among the first few of its row
    unsure: set[tuple[SideName, int]] = set()  # units that a search which was cut short might have used
    unsure_classes: set[tuple[SideName, int]] = set()
    for whole in wholes:
        within = whole.steps <= allowed
        pool = sorted(unit for each in whole.classes for unit in members[whole.side][each]) if within else []
        for unit in whole.units:
            sums = list(islice(_sums(search, whole.side, pool, unit), _MOST_SUMS + 1))
            if not within or len(sums) > _MOST_SUMS:
                cut += 1
                unsure.add((other(whole.side), unit.number))
                unsure_classes.update((whole.side, each) for each in whole.classes)
                continue
            for at, parts in enumerate(sums):
                own = frozenset([unit.number])
                proposals[(parts, own) if whole.side == "source" else (own, parts)] = at < _SHOWN_PER_ROW
    unsure.update((side, unit.number) for side, each in unsure_classes for unit in members[side][each])
    uses = Counter(each for proposal in proposals for each in _units_of(proposal))
    alone: Rows = []
    tied: Rows = []
    for at, (proposal, shown) in enumerate(proposals.items()):
        rows = [(at, *each) for each in _units_of(proposal)]
        if all(uses[each] == 1 and each not in unsure for each in _units_of(proposal)):
            alone += rows
        elif shown:
            tied += rows
    _store(search, number, alone, tied)
    return cut


def _units_of(proposal: Proposal) -> Iterator[tuple[SideName, int]]:
    return ((side, unit) for side, units in zip(SIDES, proposal, strict=True) for unit in units)


def _members(search: Candidates, side: SideName) -> dict[int, list[_Unit]]:
    """The units of each class. One with no amount is neither a part nor a whole."""
    amounts = "".join(f", {in_last_decimals(each, each.column_sql)}" for each in search.rule.amounts)
    found = search.db.execute(f"""
        SELECT {CLASS}, {UNIT}, {search.plan.group()}{amounts}
        FROM {members_table(side)} JOIN {units_table(side)} USING ({UNIT})
        WHERE {CLASS} IN (SELECT {side} FROM {EDGES}) AND {is_addable(search.added)}""").fetchall()
    members: dict[int, list[_Unit]] = defaultdict(list)
    for own_class, unit, group, *values in found:
        if None not in values and any(values):
            members[own_class].append(_Unit(tuple(values), unit, group))
    return members


def _wholes(
    search: Candidates, side: SideName, most: int, members: dict[SideName, dict[int, list[_Unit]]]
) -> Iterator[_Whole]:
    for own, classes in search.db.execute(f"SELECT {other(side)}, list({side}) FROM {EDGES} GROUP BY 1").fetchall():
        size = sum(len(members[side][each]) for each in classes)
        # The last part is looked up, and not tried.
        yield _Whole(side, members[other(side)][own], classes, sum(comb(size, count) for count in range(most)))


def _steps_allowed(wholes: Sequence[_Whole]) -> int:
    """The most steps that one row may take, so that all rows which need no more stay within the pass's budget."""
    rows: Counter[int] = Counter()
    for each in wholes:
        rows[each.steps] += len(each.units)
    spent = 0
    for steps in sorted(rows):
        if (spent := spent + steps * rows[steps]) > MOST_STEPS:
            return min(steps - 1, MOST_STEPS_PER_ROW)
    return MOST_STEPS_PER_ROW


def _sums(search: Candidates, side: SideName, pool: Sequence[_Unit], whole: _Unit) -> Iterator[frozenset[int]]:
    """Each choice of parts from the sorted pool whose amounts add up to the whole's."""
    gaps = {each.field: (each.low, each.high) for each in search.rule.near}
    bounds = [gaps.get(field, (0, 0)) for field in search.rule.amounts]
    bounds = [(-high, -low) if side == "source" else (low, high) for low, high in bounds]
    ranges = [(amount + low, amount + high) for amount, (low, high) in zip(whole.amounts, bounds, strict=True)]
    firsts, (least, most) = [each.amounts[0] for each in pool], ranges[0]
    for count in range(search.rule.parts[side]):
        for places in combinations(range(len(pool)), count):
            so_far, after = sum(map(firsts.__getitem__, places)), places[-1] + 1 if places else 0
            for last in range(bisect_left(firsts, least - so_far, after), bisect_right(firsts, most - so_far, after)):
                parts = [pool[at] for at in (*places, last)]
                totals = map(sum, zip(*(each.amounts for each in parts), strict=True))
                fits = all(low <= total <= high for total, (low, high) in zip(totals, ranges, strict=True))
                if fits and len({each.group for each in parts}) == 1:
                    yield frozenset(each.number for each in parts)


def _store(search: Candidates, number: int, alone: Rows, tied: Rows) -> None:
    """Among the ties, each side of a proposal is a class of one unit."""

    def lines(rows: Rows) -> Sql:
        own = (as_relation((MATCH, SIDE, UNIT), [each for each in rows if each[1] == side]) for side in SIDES)
        return f"({' UNION ALL '.join(f'FROM {each}' for each in map(search.lines, SIDES, own))})"

    first = f"min({LINE}) FILTER ({SIDE} = 'source') OVER (PARTITION BY {MATCH})"
    search.db.execute(f"""
        CREATE OR REPLACE TABLE {FOUND} AS SELECT {first} AS {MATCH}, {SIDE}, {LINE} FROM {lines(alone)};
        INSERT INTO {TIE_MEMBERS} SELECT {number}, {SIDE}, {MATCH}, {MATCH}, {LINE} FROM {lines(tied)};
        INSERT INTO {TIES} SELECT DISTINCT {PASS}, {CLASS}, {CLASS} FROM {TIE_MEMBERS} WHERE {PASS} = {number}""")
