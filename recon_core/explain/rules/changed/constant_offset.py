"""The target's numbers or times are the source's plus one constant."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal

from recon_core.agreement import SIDES
from recon_core.comparison.columns.types import TimeType
from recon_core.duck import Sql, literal
from recon_core.explain.patterns.cells import Cells, Relation
from recon_core.explain.patterns.fitting import MOST_PLACES, NumberPair, places_of
from recon_core.result.numbers import plain
from recon_core.text import exact_duration, grouped

_MOST_OFFSETS = 3
_HOUR = 3_600_000_000  # microseconds


def constant_offset(cells: Cells) -> Iterator[Relation]:
    if cells.numeric:
        yield from _of_numbers(cells)
    elif isinstance(cells.field.form, TimeType):
        yield from _of_times(cells)


def _of_numbers(cells: Cells) -> Iterator[Relation]:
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
        holds = numbers.gives(f"{numbers.start} + {literal(float(offset))}", max(places, places_of(plain(offset))))
        yield _relation(cells, holds, gaps[offset], offset, grouped(abs(offset)), plain(abs(offset)))


def _of_times(cells: Cells) -> Iterator[Relation]:
    source, target = (f"epoch_us({cells.field.form.typed(cells.column_sql(side))}::TIMESTAMP)" for side in SIDES)
    gap = f"({target}::HUGEINT - {source})"
    gaps: dict[int, set[int]] = defaultdict(set)
    for row, microseconds in enumerate(cells.columns([gap])[0]):
        # Whole hours within a zone's reach are left to the rule for time zones.
        zone_like = microseconds and not microseconds % _HOUR and abs(microseconds) <= 14 * _HOUR
        if microseconds and not microseconds % 1_000_000 and not zone_like:
            gaps[microseconds // 1_000_000].add(row)
    for seconds in sorted(gaps, key=lambda each: (-len(gaps[each]), each))[:_MOST_OFFSETS]:
        # Where all those dates became one, the target holds a default, which an offset would only seem to give.
        if len({cells.columns([target])[0][row] for row in gaps[seconds]}) == 1 and abs(seconds) > 7 * 86400:
            continue
        size, unit = (abs(seconds), "SECOND") if seconds % 86400 else (abs(seconds) // 86400, "DAY")
        words, sql = exact_duration(timedelta(seconds=seconds)), _interval(cells, size, unit)
        yield _relation(cells, f"{gap} = {seconds * 1_000_000}", gaps[seconds], Decimal(seconds), words, sql)


def _relation(cells: Cells, holds: Sql, fitting: set[int], offset: Decimal, words: str, sql: Sql) -> Relation:
    """`words` and `sql` give the offset's size."""
    adds = offset > 0
    return Relation(
        "constant_offset",
        holds,
        frozenset(fitting),
        "A constant offset",
        cells.opening(),
        "Agree what the column includes, and where it counts from.",
        figure=f"{'plus' if adds else 'minus'} {words}",
        remedy=f"Apply the offset to `{cells.field.name}` in {cells.context.label('source')}",
        formula=("source", lambda own: f"{own} {'+' if adds else '-'} {sql}"),
        marks=(plain(offset.normalize()),),
    )


def _interval(cells: Cells, size: int, unit: str) -> str:
    from sqlglot import exp

    interval = exp.Interval(this=exp.Literal.string(size), unit=exp.var(unit))
    return interval.sql(cells.context.plan.tables.source.dialect or None)
