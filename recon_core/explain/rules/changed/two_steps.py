"""Two relations act on the same cells, such as a conversion and then a fee, so that neither shows alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import ceil, floor

from recon_core.comparison.columns.types import NumberType
from recon_core.comparison.plan import Field
from recon_core.explain.patterns.cells import Cells, Relation
from recon_core.explain.patterns.chance import MIN_INFERRED
from recon_core.explain.patterns.fitting import (
    Factor,
    Interval,
    NumberPair,
    densest,
    densest_line,
    number_bits,
    simplest,
    slack,
)
from recon_core.explain.patterns.samples import descriptive_columns
from recon_core.explain.remedies import own_value, rounded
from recon_core.result.numbers import plain
from recon_core.text import grouped

_FEWEST_CELLS = 8  # two free figures fit a few by themselves
_ROWS_SCREENED = 80
_MOST_COLUMNS = 5
_MOST_PROPOSED = 4
_NUDGE = 1 + 1e-13  # keeps a half from falling to the wrong side as a float


@dataclass(frozen=True)
class _Step:
    """What happens besides the factor that is looked for: a sum, or another factor and its rounding."""

    first: bool
    column: Field | None = None
    sign: int = 1
    constant: Decimal = Decimal(0)
    factor: Factor | None = None

    @property
    def marks(self) -> tuple[object, ...]:
        added = (self.column and self.column.name, self.sign, plain(self.constant.normalize()))
        return self.first, *added, self.factor and self.factor.sql


def two_steps(cells: Cells) -> Iterator[Relation]:
    if not cells.numeric or len(cells.numbers().pairs) < _FEWEST_CELLS:
        return
    pairs, places = cells.numbers().pairs, cells.numbers().roundings[0]
    steps = list(dict.fromkeys(_steps(cells, pairs[:_ROWS_SCREENED], places)))
    for _ in range(_MOST_PROPOSED if steps else 0):
        depths = {step: densest(_spans(cells, step, pairs[:_ROWS_SCREENED], places).values())[1] for step in steps}
        step = max(depths, key=depths.__getitem__)
        spans = _spans(cells, step, pairs, places) if depths[step] >= MIN_INFERRED else {}
        stretch, depth = densest(spans.values())
        if depth < _FEWEST_CELLS or (figure := simplest(list(spans.values()), stretch)) is None:
            return
        fitting = frozenset(row for row, (low, high) in spans.items() if low <= figure.value <= high)
        if figure.value != 1 or (step.column and step.constant):
            yield _relation(cells, step, figure, places, fitting)
        # Many pairs of steps give the same rows, and would crowd out those that give others.
        pairs = [pair for pair in pairs if pair.row not in fitting]


def _steps(cells: Cells, pairs: Sequence[NumberPair], places: int) -> Iterator[_Step]:
    """The steps to try beside the factor, the simpler ones first."""
    for known in [each.factor for each in cells.confirmed if each.factor][-_MOST_COLUMNS * 2 :]:
        yield from (_Step(first, factor=known) for first in (True, False))
    columns = [
        each for each in descriptive_columns(cells.context, "source", cells.field) if isinstance(each.form, NumberType)
    ]
    columns = sorted(columns, key=lambda each: (not each.totalled, abs(each.at - cells.field.at)))[:_MOST_COLUMNS]
    sums = [_Step(False, column, sign) for column in columns for sign in (1, -1)]
    yield from (*sums, *(_Step(True, each.column, each.sign) for each in sums))
    unit = Decimal(1).scaleb(-places)
    for step in (_Step(False), *(each for each in sums if each.column and each.column.totalled)):
        added = _added(cells, step)
        if line := densest_line([(pair.start, pair.end - added[pair.row]) for pair in pairs], float(unit)):
            slope, height = line
            for first, near in ((False, height), (True, height / slope))[: 1 if step.column else 2]:
                nearest = round(near / float(unit))
                constants = ((nearest + away) * unit for away in (0, 1, -1))
                yield from (_Step(first, step.column, step.sign, each) for each in constants if abs(each) > unit)


def _added(cells: Cells, step: _Step) -> list[float]:
    constant = float(step.constant)
    if step.column is None:
        return [constant] * len(cells)
    return [constant + step.sign * (each or 0) for each in cells.floats(step.column, "source")]


def _spans(cells: Cells, step: _Step, pairs: Sequence[NumberPair], places: int) -> dict[int, Interval]:
    """For each row, the factors that give the target's value together with the step."""
    added, unit, spans = _added(cells, step), 10.0**-places, {}
    for pair in pairs:
        start, room = pair.start, slack(pair, places)
        low, high = pair.end - room, pair.end + room
        if step.factor and step.first:
            start = round(start * step.factor.value * _NUDGE, places)
        elif step.factor:
            low, high = sorted(each / step.factor.value / unit for each in (low, high))
            low, high = (ceil(low) - 0.5) * unit, (floor(high) + 0.5) * unit
        elif step.first:
            start += added[pair.row]
        else:
            low, high = low - added[pair.row], high - added[pair.row]
        if abs(start) >= unit / 2 and low < high and not low < 0 < high:
            spans[pair.row] = min(low / start, high / start), max(low / start, high / start)
    return spans


def _relation(cells: Cells, step: _Step, figure: Factor, places: int, fitting: frozenset[int]) -> Relation:
    plan, numbers, column = cells.context.plan, cells.numbers(), step.column
    words = [f"{'plus' if step.sign > 0 else 'minus'} `{column.name}`"] if column else []
    if step.constant:
        words.append(f"{'plus' if step.constant > 0 else 'minus'} {grouped(abs(step.constant))}")
    steps = [step.factor.words if step.factor else " ".join(words), figure.words][: 1 if figure.value == 1 else 2]

    def result(own: str, other: str | None, *, in_floats: bool) -> str:
        if step.factor:
            inner, outer = (step.factor, figure) if step.first else (figure, step.factor)
            if in_floats:
                return f"round({own} {inner.sql} * {_NUDGE!r}, {places}) {outer.sql}"
            return f"{rounded(plan, 'source', f'{own} {inner.sql}', places)} {outer.sql}"
        added = f" {'+' if step.sign > 0 else '-'} COALESCE({other}, 0)" if column else ""
        if step.constant:
            added += f" + ({plain(step.constant)})"
        return f"({own}{added}) {figure.sql}" if step.first else f"{own} {figure.sql}{added}"

    theirs = own_value(plan, column, "source") if column else ""

    def formula(own: str) -> str:
        return rounded(plan, "source", result(own, theirs, in_floats=False), places)

    by = column.number.approximate(column.cell("source")) if column else None
    return Relation(
        "two_steps",
        numbers.gives(result(numbers.start, by, in_floats=True), places),
        fitting,
        "Two steps of arithmetic",
        cells.opening(),
        "Find out what the two steps stand for, and agree which side's figure is meant.",
        figure=" and then ".join(steps if step.first else reversed(steps)),
        remedy=f"Convert `{cells.field.name}` in {cells.context.label('source')}",
        formula=None if theirs is None else ("source", formula),
        marks=(figure.sql, *step.marks),
        length=8 + figure.bits + (number_bits(step.constant) if step.constant else 0) + (4 if column else 0),
        constants=2 + bool(step.constant),  # the choice among the steps uses up a cell too
        width=10.0**-places,
    )
