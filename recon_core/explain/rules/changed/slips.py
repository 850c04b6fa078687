"""Scattered rows show the same slip, while the rows around them agree: a sign, a decimal point, a gap or a multiple.

No definition says which rows, so the claim must also pay for picking them out from the column's other changed cells.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from math import log2

from recon_core.agreement import SIDES, other
from recon_core.comparison.columns.types import TimeType
from recon_core.comparison.plan import Field
from recon_core.duck import Sql, literal, literals
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.money import names_a_unit
from recon_core.explain.patterns.cells import Cells, open_cells
from recon_core.explain.patterns.chance import FEWEST, bits, earns_its_length, log_choose
from recon_core.explain.patterns.evidence import saved_bits
from recon_core.explain.patterns.fitting import NumberPair
from recon_core.explain.rules.changed.constant_factor import constant_factor
from recon_core.explain.rules.changed.shifted_times import by_seconds
from recon_core.explain.wording import figure, for_instance, some
from recon_core.result import Basis, Cause

_MOST_SLIPS = 4
_GREATEST_MULTIPLE = 9
_POWERS_OF_TEN = (10, 100, 1000, 1_000_000)
_LARGEST_COUNT = 10_000
_BITS_OF_A_GAP = 12  # at most, since round sums recur by themselves
_TRACE = "Take one of the example rows to both systems, and find the step that changes it."


@dataclass(frozen=True)
class _Slip:
    rule: str
    holds: Sql
    cells: int  # of the sample
    saved: float  # bits
    title: str
    because: str
    next_step: str = _TRACE
    marks: tuple[object, ...] = ()
    cause: Cause = Cause.TRANSFORMATION


def striking_slips(context: RuleContext, field: Field) -> Iterator[Claim]:
    """Slips that no revision would bring about."""
    yield from _claims(context, field, _signs, _decimal_points, _multiples, _transposed_digits)


def repeated_ratios(context: RuleContext, field: Field) -> Iterator[Claim]:
    yield from _claims(context, field, _ratios)


def repeated_gaps(context: RuleContext, field: Field) -> Iterator[Claim]:
    yield from _claims(context, field, _last_decimal, _gaps, _time_gaps)


def _claims(context: RuleContext, field: Field, *kinds: Callable[[Cells], Iterable[_Slip]]) -> Iterator[Claim]:
    for _ in range(_MOST_SLIPS):
        if context.left[field] < FEWEST:
            return
        cells = open_cells(context, field)
        found = [
            each
            for kind in kinds
            for each in kind(cells)
            if each.cells >= FEWEST and earns_its_length(each.saved, bits(log_choose(len(cells), each.cells)))
        ]
        if not found:
            return
        slip, hidden = max(found, key=lambda each: (each.cells, each.saved)), field.terms.sensitive
        marks = () if hidden else slip.marks
        others = " Most other rows agree." if context.changed[field] * 2 < context.counts.matched else ""
        yield Claim(
            slip.rule,
            slip.cause,
            Basis.INFERRED,
            slip.holds,
            slip.title,
            f"{slip.title} accounts for it." if hidden else slip.because + others,
            slip.next_step,
            marks=marks,
            group=repr(marks),
            story=None if hidden else repr((slip.rule, marks)),
        )


def _pairs(cells: Cells) -> list[NumberPair]:
    return cells.numbers().pairs if cells.numeric else []


def _saved(cells: Cells, pairs: Iterable[NumberPair], choices: int = 1) -> float:
    """The bits of the gaps that a slip with so many variants predicts. Cells with one pair of values count once."""
    values = {(pair.start, pair.end) for pair in pairs}
    unit = cells.numbers().unit
    return sum(log2(1 + min(abs(start), abs(end)) / unit) - log2(choices) for start, end in values)


def _is_times(start: float, end: float, factor: float) -> bool:
    return bool(start) and abs(end - start * factor) <= abs(end) * 1e-12


def _times_sql(start: Sql, end: Sql, factors: Iterable[int]) -> Sql:
    return f"round({end} / nullif({start}, 0), 10) IN ({literals(factors)})"


def _signs(cells: Cells) -> Iterator[_Slip]:
    if flipped := [pair for pair in _pairs(cells) if pair.start == -pair.end]:
        yield _Slip(
            "scattered_sign",
            f"{cells.number('source')} = -{cells.number('target')}",
            len(flipped),
            _saved(cells, flipped) + len({pair.start for pair in flipped}),
            "A flipped sign on some rows",
            "Each has the opposite sign.",
            "Find out which sign is right for these rows, and the step that flips it.",
        )


def _decimal_points(cells: Cells) -> Iterator[_Slip]:
    source, target = cells.context.label("source"), cells.context.label("target")
    for larger in SIDES if cells.numeric else ():
        numbers = cells.numbers(larger)
        half = 0.5 * 10.0**-numbers.of_end.places
        for power in _POWERS_OF_TEN:
            # The smaller value may have been rounded after the point had moved.
            moved = [
                pair for pair in numbers.pairs if pair.end and abs(pair.start / power - pair.end) <= half * 1.000001
            ]
            slip = _Slip(
                "scattered_factor",
                f"({numbers.end} <> 0 AND abs({numbers.start} / {power} - {numbers.end}) <= {half * 1.000001!r})",
                len(moved),
                sum(log2(1 + abs(end) / half / 2) for end in {pair.end for pair in moved}) - 3,
                "A moved decimal point on some rows",
                f"{target} holds the value in {source} {'times' if larger == 'target' else 'divided by'} {power:,}.",
                "Find out which unit these rows were entered in, and the step that converts them.",
                (larger, power),
            )
            if len(moved) >= FEWEST and _others_follow(cells, moved, power if larger == "target" else 1 / power):
                slip = replace(slip, title="Another unit on some rows", cause=Cause.DEFINITION)
            yield slip


def _others_follow(cells: Cells, pairs: list[NumberPair], factor: float) -> bool:
    """Whether two more columns have the factor in these rows. Then they are in another unit, which is no slip."""

    def follows(column: Field) -> bool:
        starts, ends = (cells.floats(column, side) for side in SIDES)
        own = ((starts[pair.row], ends[pair.row]) for pair in pairs)
        return sum(bool(start and end and abs(end / start / factor - 1) < 0.01) for start, end in own) * 2 > len(pairs)

    others = [each for each in cells.context.changed if each is not cells.field and each.form.kind == "number"]
    return sum(map(follows, sorted(others, key=lambda each: abs(each.at - cells.field.at))[:4])) >= 2


def _multiples(cells: Cells) -> Iterator[_Slip]:
    for smaller in SIDES if cells.numeric else ():
        numbers, larger = cells.numbers(smaller), other(smaller)
        times = {pair: round(pair.end / pair.start) for pair in numbers.pairs if pair.start}
        times = {
            pair: each
            for pair, each in times.items()
            if 2 <= each <= _GREATEST_MULTIPLE and _is_times(pair.start, pair.end, each)
        }
        factors = sorted(set(times.values()))
        if factors:
            ours, theirs = (cells.context.label(side) for side in (smaller, larger))
            yield _Slip(
                "whole_multiple",
                _times_sql(numbers.start, numbers.end, range(2, _GREATEST_MULTIPLE + 1)),
                len(times),
                _saved(cells, times, len(factors)) - 3,
                "Whole multiples",
                f"{theirs} holds exactly {some(list(map(str, factors)), 'or')} times the value in {ours}: a whole "
                "multiple, as when a join repeats rows before they are added up.",
                f"Look for a join in {theirs} that matches more than one row, or for a load that ran twice.",
                (larger,),
            )


def _ratios(cells: Cells) -> Iterator[_Slip]:
    """Any one factor. It is a definition where the column that names the unit changes on the same rows."""
    context = cells.context
    units = [each for each in context.changed if each.form.kind == "text" and names_a_unit(each)]
    for factor in constant_factor(cells):
        # Among many rates, such as discounts, naming one or two tells nothing.
        if factor.slight or len(factor.fitting) * 5 < len(cells):
            continue
        slip = _Slip(
            "same_ratio",
            factor.holds,
            len(factor.fitting),
            saved_bits(cells, factor, factor.fitting) - factor.length,
            "The same factor on some rows",
            f"{factor.opening} {factor.figure}{factor.gloss if factor.cause == Cause.DEFINITION else ''}.",
            "Find out what these rows have in common, and whether the factor is meant for them.",
            factor.marks,
        )
        for unit in units:
            changes = cells.columns([f"{unit.finding_column} >= 0"])[0]
            if all(changes[row] for row in factor.fitting):
                because = f"{slip.because} `{unit.name}` changes with it, so the sides count in other units."
                slip = replace(slip, because=because, next_step="Agree on one unit.", cause=Cause.DEFINITION)
                break
        yield slip


def _transposed_digits(cells: Cells) -> Iterator[_Slip]:
    if cells.field.form.kind not in ("number", "text"):
        return
    texts = [f"CAST({cells.field.form.typed(cells.column_sql(side))} AS VARCHAR)" for side in ("source", "target")]
    source, target = texts
    swapped = f"left({source}, place - 1) || {source}[place + 1] || {source}[place] || substr({source}, place + 2)"
    is_digits = f"regexp_full_match(substr({source}, place, 2), '[0-9]{{2}}')"
    holds = (
        f"CASE WHEN length({source}) = length({target}) AND length({source}) <= 40 THEN "
        f"list_contains([{swapped} FOR place IN range(1, length({source})) IF {is_digits}], {target}) END"
    )
    digits = ([sorted(re.sub("[^1-9]", "", each or "")) for each in pair] for pair in cells.pairs)
    rows = [row for row, (old, new) in enumerate(digits) if old and old == new]
    if len(rows) >= FEWEST and (rows := [row for row, fit in enumerate(cells.columns([holds])[0]) if fit]):
        # One gap in nine is a multiple of nine, and few of those swap two digits.
        saved = sum(
            4 + min(len(old or ""), 6) // 2 for old, _ in {cells.pairs[row] for row in rows} if len(old or "") > 2
        )
        example = for_instance(cells.field, *cells.pairs[rows[0]])
        because = f"Two neighbouring digits are transposed{example}, as when a figure is typed in by hand."
        yield _Slip("transposed_digits", holds, len(rows), saved, "Transposed digits", because)


def _steps(cells: Cells) -> Counter[int]:
    """How many different pairs of values have each gap, in units of the last decimal."""
    unit = cells.numbers().unit
    return Counter(round((end - start) / unit) for start, end in {(pair.start, pair.end) for pair in _pairs(cells)})


def _gap_sql(cells: Cells) -> Sql:
    return f"round(({cells.number('target')} - {cells.number('source')}) / {literal(cells.numbers().unit)})"


def _last_decimal(cells: Cells) -> Iterator[_Slip]:
    """Off by one in the last place, both up and down."""
    if not _pairs(cells):
        return
    steps, numbers = _steps(cells), cells.numbers()
    usual = sorted(abs(pair.start) for pair in numbers.pairs)[len(numbers.pairs) // 2] / numbers.unit
    count = steps[1] + steps[-1]
    if min(steps[1], steps[-1]) * 10 >= count and count * 5 >= steps.total() * 4 and (usual >= 100 or numbers.unit < 1):
        yield _Slip(
            "last_decimal",
            f"abs({_gap_sql(cells)}) = 1",
            len(cells),
            count * 3,
            "Rounded in another way",
            f"Each differs by exactly {figure(Decimal(repr(numbers.unit)).normalize())}, up or down, as when "
            "the two sides round at different steps.",
            "Agree where the figure is rounded, or whether so small a difference matters.",
            cause=Cause.DEFINITION,
        )


def _gaps(cells: Cells) -> Iterator[_Slip]:
    if not _pairs(cells):
        return
    steps, numbers = _steps(cells), cells.numbers()
    # A count that is revised mostly moves by one.
    of_a_count = numbers.unit == 1 and max(abs(pair.start) for pair in numbers.pairs) < _LARGEST_COUNT
    for step, count in sorted(steps.items(), key=lambda each: (-each[1], each[0]))[:2]:
        # Small revisions share their gaps by themselves, and then the neighbouring gaps are common too.
        near = sum(own for each, own in steps.items() if each != step and abs(step) / 4 <= abs(each) <= abs(step) * 4)
        if abs(step) <= of_a_count or count < FEWEST or near / min(abs(step), 100) ** 0.5 * 5 > count:
            continue
        each_cell = min(1 + 2 * log2(1 + abs(step)) + 2 * (numbers.unit < 1), _BITS_OF_A_GAP)
        gap = figure(abs(step) * Decimal(f"{numbers.unit:.0e}"))
        yield _Slip(
            "same_gap",
            f"{_gap_sql(cells)} = {step}",
            count,
            (count - 1) * each_cell,
            "The same gap on some rows",
            f"Each is exactly {gap} {'higher' if step > 0 else 'lower'} in {cells.context.label('target')}.",
            marks=(gap, step > 0),
        )


def _time_gaps(cells: Cells) -> Iterator[_Slip]:
    found = list(by_seconds(cells)) if isinstance(cells.field.form, TimeType) else []
    for seconds, shift in found[:1]:
        # Dates that were revised often move by one day.
        if len(shift.fitting) * 2 > len(cells):
            yield _Slip(
                "same_gap",
                shift.holds,
                len(shift.fitting),
                saved_bits(cells, shift, shift.fitting) - shift.length,
                "The same shift on some rows",
                f"Each is exactly {shift.figure} in {cells.context.label('target')}.",
                marks=(seconds,),
                cause=Cause.TIMING,
            )
