"""Weighs a relation by minimum description length: the bits that it saves on its cells, against those that it takes."""

from collections.abc import Collection
from math import log2

from recon_core.explain.patterns.cells import Cells, Relation

_BITS_OF_A_TIME = 8


def saved_bits(cells: Cells, relation: Relation, rows: Collection[int]) -> float:
    """The bits that it would take to write down the changes in the sample's `rows`, which the relation predicts.

    Cells that repeat one pair of values are one piece of evidence. The cells that say most about the relation's
    constants are taken to have fitted them, so only the others confirm it.
    """
    if relation.lists_values:
        return 0
    if not cells.numeric:
        return (len({cells.pairs[row] for row in rows}) - relation.constants) * _BITS_OF_A_TIME
    numbers = cells.numbers()
    pairs = {(pair.start, pair.end) for pair in numbers.pairs if pair.row in rows}
    starts, ends = {start for start, _ in pairs}, {end for _, end in pairs}
    # Many relations turn values into one constant, and a default that took their place is a shorter story.
    if len(starts) < 2 or len(ends) < 2:
        return 0
    width = max(relation.width, numbers.unit)
    # Any small factor gives a result near zero, so a cell says no more than its result does.
    saved = (log2(1 + 2 * min(abs(end - start), abs(end)) / width) for start, end in pairs)
    return sum(sorted(saved, reverse=True)[relation.constants :])
