"""The target's numbers are the source's plus one constant."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from recon_core.duck import Sql, literal
from recon_core.explain.patterns.cells import Cells, Relation
from recon_core.explain.patterns.fitting import MOST_PLACES, NumberPair, number_bits, places_of
from recon_core.result.numbers import plain
from recon_core.text import grouped

_MOST_OFFSETS = 3


def constant_offset(cells: Cells) -> Iterator[Relation]:
    if not cells.numeric:
        return
    numbers = cells.numbers()
    places = numbers.roundings[0]

    def gap(pair: NumberPair) -> str:
        # A float's last digits are noise, and a coarser target has lost the source's.
        digits = MOST_PLACES - 1 - len(str(int(max(abs(pair.start), abs(pair.end)))))
        return f"{pair.end - pair.start:.{max(min(max(places, pair.places), digits), 0)}f}"

    gaps: dict[Decimal, set[int]] = defaultdict(set)
    for pair in numbers.pairs:
        gaps[Decimal(gap(pair))].add(pair.row)
    for offset in sorted(filter(None, gaps), key=lambda each: (-len(gaps[each]), each))[:_MOST_OFFSETS]:
        kept = max(places, places_of(plain(offset)))
        yield _relation(cells, numbers.gives(f"{numbers.start} + {literal(float(offset))}", kept), gaps[offset], offset)


def _relation(cells: Cells, holds: Sql, fitting: set[int], offset: Decimal) -> Relation:
    adds = offset > 0
    return Relation(
        "constant_offset",
        holds,
        frozenset(fitting),
        "A constant offset",
        cells.opening(),
        "Find out what was added or taken off, and agree whether the figure is meant to include it.",
        figure=f"{'plus' if adds else 'minus'} {grouped(abs(offset))}",
        remedy=f"Apply the offset to `{cells.field.name}` in {cells.context.label('source')}",
        formula=("source", lambda own: f"{own} {'+' if adds else '-'} {plain(abs(offset))}"),
        marks=(plain(offset.normalize()),),
        length=2 + number_bits(offset),
        constants=1,
        width=10.0 ** -cells.numbers().roundings[0],
    )
