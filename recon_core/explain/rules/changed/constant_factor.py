"""One side's values are the other's times a factor, rounded: other units, a tax or a rate."""

from collections.abc import Iterator
from decimal import Decimal

from recon_core.agreement import SideName
from recon_core.comparison.aggregates import Between
from recon_core.comparison.tables import CHANGED_ROWS
from recon_core.duck import Sql, literal
from recon_core.explain.patterns.cells import Cells, Relation
from recon_core.explain.patterns.fitting import MOST_PLACES, Factor, Interval, densest, simplest, slack
from recon_core.explain.patterns.samples import SIZE
from recon_core.explain.remedies import rounded
from recon_core.result.numbers import plain

_MOST_FACTORS = 3
_UNITS = {
    "100": "as between a currency and its cents, or a fraction and a percentage",
    "1000": "as between units and thousands",
    "1000000": "as between units and millions",
    "12": "as between dozens and pieces, or years and months",
    "60": "as between hours and minutes, or minutes and seconds",
    "3600": "as between hours and seconds",
    "1024": "as between kibibytes and bytes",
    "2.54": "as between inches and centimetres",
    "0.3048": "as between feet and metres",
    "1.609344": "as between miles and kilometres",
    "1.60934": "as between miles and kilometres",
    "0.45359237": "as between pounds and kilograms",
    "0.453592": "as between pounds and kilograms",
    "2.20462": "as between kilograms and pounds",
}


def constant_factor(cells: Cells) -> Iterator[Relation]:
    if not cells.numeric:
        return
    taken: frozenset[int] = frozenset()
    for _ in range(_MOST_FACTORS):
        forward, backward = (_best(cells, start, taken) for start in ("source", "target"))
        fit = backward if backward and (not forward or _rounded_in_source(cells, forward, backward)) else forward
        if fit is None:
            return
        taken |= fit.rows
        starts = {pair.start for pair in cells.numbers(fit.start).pairs if pair.row in fit.rows}
        if fit.figure.value not in (1, -1) and (len(starts) > 1 or plain(fit.figure.number) in _UNITS):
            yield _relation(cells, fit)


class _Fit:
    def __init__(self, start: SideName, places: int, spans: dict[int, Interval], figure: Factor) -> None:
        self.start, self.places, self.figure = start, places, figure
        value = figure.value
        self.rows = frozenset(row for row, (low, high) in spans.items() if low <= value <= high)


def _spans(cells: Cells, start: SideName, places: int) -> dict[int, Interval]:
    """For each row, the range of factors that give its other value.

    Rows with a zero are skipped, since any small factor gives one.
    """
    spans = {}
    for pair in cells.numbers(start).pairs:
        if pair.start and pair.end:
            ratio, room = pair.end / pair.start, slack(pair, places) / abs(pair.start)
            spans[pair.row] = ratio - room, ratio + room
    return spans


def _best(cells: Cells, start: SideName, taken: frozenset[int]) -> _Fit | None:
    best, most = None, cells.enough - 1
    for places in cells.numbers(start).roundings:
        spans = {row: span for row, span in _spans(cells, start, places).items() if row not in taken}
        stretch, depth = densest(spans.values())
        if depth > most and (figure := simplest(list(spans.values()), stretch)):
            best, most = _Fit(start, places, spans, figure), depth
    return best


def _rounded_in_source(cells: Cells, forward: _Fit, backward: _Fit) -> bool:
    """Whether the source was worked out from the target. The way forward then fits only by the luck of rounding."""
    chance = 10.0 ** (backward.places - forward.places) * abs(backward.figure.value)
    ours, theirs = len(forward.rows), len(backward.rows)
    close = abs(forward.figure.value * backward.figure.value - 1) < 0.05
    return close and ours < theirs * 0.98 - 1 and ours <= theirs * (chance * 1.15 + 0.1) + 2 and chance < 1


def _refitted(cells: Cells, fit: _Fit, within: Sql) -> Relation:
    """Fit the factor again to the segment's cells alone.

    If they are more than a sample, the cells that can tell nearby factors apart are fetched too.
    """
    cells = Cells(cells.context, cells.field, within)
    spans = _spans(cells, fit.start, fit.places)
    near = [span for span in spans.values() if abs(sum(span) / 2 / fit.figure.value - 1) < 0.05 + span[1] - span[0]]
    numbers, figure = cells.numbers(fit.start), fit.figure
    ratio, room = f"{numbers.end} / {numbers.start}", f"{numbers.slack(fit.places)} / abs({numbers.start})"
    for _ in range(3 if near else 0):
        stretch, _depth = densest(near)
        figure = simplest(near, stretch) or figure
        if cells.complete:
            break
        low, high = min(stretch[0], figure.value), max(stretch[1], figure.value)
        between = f"BETWEEN {literal(low)} AND {literal(high)}"
        edges = f"SELECT {ratio} - {room} AS low, {ratio} + {room} AS high FROM {CHANGED_ROWS} WHERE {cells.where}"
        query = f"FROM ({edges}) WHERE low {between} OR high {between} ORDER BY hash(low, high) LIMIT {SIZE}"
        undecided = cells.context.rows(query)
        if all(first <= figure.value <= last for first, last in undecided):
            break
        near = list({*near, *undecided})
        figure = simplest(near, densest(near)[0]) or figure
    return _relation(cells, _Fit(fit.start, fit.places, spans, fit.figure if abs(figure.value) == 1 else figure))


def _relation(cells: Cells, fit: _Fit) -> Relation:
    plan, figure, numbers = cells.context.plan, fit.figure, cells.numbers(fit.start)
    # Values this small come out of the rounding as they went in.
    small = Decimal(f"{0.5 * 10.0**-fit.places / abs(figure.value - 1) * 0.999999:.9g}")
    small = small if small >= Decimal(10) ** -fit.places else Decimal(0)

    def formula(own: str) -> str:
        return rounded(plan, fit.start, f"{own} {figure.sql}", min(fit.places, MOST_PLACES))

    return Relation(
        "constant_factor",
        numbers.gives(f"{numbers.start} * {literal(figure.value)}", fit.places),
        fit.rows,
        "A constant factor",
        cells.opening(fit.start),
        "Agree which unit, tax or rate the column is in.",
        figure=figure.words,
        gloss=_gloss(figure),
        idle=(Between(cells.field, -small, small),),
        remedy=f"Convert `{cells.field.name}` in {cells.context.label(fit.start)}",
        formula=(fit.start, formula),
        factor=figure if fit.start == "source" else None,
        refit=lambda within: _refitted(cells, fit, within),
        marks=(fit.start, figure.sql),
    )


def _gloss(figure: Factor) -> str:
    if units := _UNITS.get(plain(figure.number)):
        return f", {units}"
    percent = (figure.number - 1) * 100
    if abs(percent) > 50 or percent * 2 % 1:
        return ""
    size = f"{plain(abs(percent).normalize())}%"
    if figure.divides:
        return f", as when a surcharge or tax of {size} is taken out" if percent > 0 else ""
    return f", which is {size} {'more' if percent > 0 else 'less'}"
