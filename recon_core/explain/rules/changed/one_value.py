"""One side holds one and the same value where the other holds many: a placeholder, or a value that got stuck."""

import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.aggregates import Between
from recon_core.comparison.plan import Field
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.cells import Cells, open_cells
from recon_core.explain.patterns.chance import MIN_INFERRED, binomial_tail, is_significant
from recon_core.explain.patterns.fitting import as_float
from recon_core.explain.wording import shown
from recon_core.result import Basis, Cause

_LEAST_SHARE = 0.02  # that a value is taken to have of its column
_PLACEHOLDER = re.compile(r"-1|-9+([.]9+)?|9{3,}([.]9+)?")


def other_placeholder(context: RuleContext, field: Field) -> Iterator[Claim]:
    """In a column of measures, one value nearly always becomes one other, and either is a mark such as -999."""
    cells = open_cells(context, field)
    for (old, new), count in Counter(cells.pairs).most_common(1) if cells.numeric else ():
        if not (old and new and count >= MIN_INFERRED and as_float(old) is not None):
            return
        mark = next(filter(_PLACEHOLDER.fullmatch, (old, new)), None)
        held = mark and context.tallies.total("source", [Between(field, Decimal(old), Decimal(old))])
        if not held or count * context.left[field] / len(cells) * 5 < held * 4 or field.terms.sensitive:
            return
        yield Claim(
            "other_placeholder",
            Cause.DEFINITION,
            Basis.INFERRED,
            f"{cells.is_text('source', old)} AND {cells.is_text('target', new)}",
            "Another mark for an unknown value",
            f"{context.label('target')} writes {old} as {new}, and {mark} is a usual mark for an unknown value.",
            "Agree how a value that is not known is to be written.",
            marks=(old, new),
            story=repr(("placeholder", old, new)),
        )


def one_value(context: RuleContext, field: Field) -> Iterator[Claim]:
    cells = open_cells(context, field)
    for at, side in enumerate(SIDES):
        filled = [pair for pair in cells.pairs if None not in pair]
        for value, count in Counter(pair[at] for pair in filled).most_common(1):
            others = {pair[1 - at] for pair in filled if pair[at] == value}
            if count * 5 < len(cells) * 4 or len(others) < MIN_INFERRED or not _is_unusual(cells, side, value, count):
                continue
            # A sum is zero when a charge and its refund cancel.
            if value == "0" and field.at in (context.plan.pairing.roll_up(side) or ()):
                continue
            words = "one fixed value" if field.terms.sensitive else shown(field, value)
            yield Claim(
                "one_value",
                Cause.TRANSFORMATION,
                Basis.INFERRED,
                cells.is_text(side, value),
                "One value in place of many",
                f"{context.label(side)} holds {words} in all of them, where {context.label(other(side))} has many "
                "different values.",
                f"Find out why {context.label(side)} lacks the real values: a default may stand in for them.",
                marks=(side,),
            )
            return


def _is_unusual(cells: Cells, side: SideName, value: str | None, count: int) -> bool:
    """Whether the value is too rare on the other side for so many cells to have it by chance."""
    context, field = cells.context, cells.field
    if cells.numeric and value and as_float(value) is not None:
        rows = context.tallies.total(other(side), [Between(field, Decimal(value), Decimal(value))]) or 0
    else:
        rows = (context.tallies.matched(other(side), (field,)) or Counter())[value,]
    share = max(rows / context.counts.matched, _LEAST_SHARE)
    return share < 0.2 and is_significant(binomial_tail(count, len(cells), share), 1 / share)
