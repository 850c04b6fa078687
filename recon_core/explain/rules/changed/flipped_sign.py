"""One side holds the other's value with the opposite sign, or with no sign at all."""

from collections.abc import Iterator

from recon_core.explain.patterns.cells import Cells, Relation
from recon_core.explain.patterns.segments import below_zero, zero

_NEXT_STEP = "Agree which sign the column carries."


def flipped_sign(cells: Cells) -> Iterator[Relation]:
    if not cells.numeric:
        return
    flipped = [pair for pair in cells.numbers().pairs if pair.end == -pair.start]
    fitting = frozenset(pair.row for pair in flipped)
    source, target = cells.text("source"), cells.text("target")
    holds = f"({cells.number('source')} = -{cells.number('target')} AND ltrim({source}, '-') = ltrim({target}, '-'))"
    yield Relation(
        "flipped_sign",
        holds,
        fitting,
        "A flipped sign",
        f"{cells.opening()} with the opposite sign",
        _NEXT_STEP,
        idle=(zero(cells.field),),
        remedy=f"Flip the sign in {cells.context.label('source')}",
        formula=("source", lambda own: f"-{own}"),
    )
    # Not the other way round: a few accidental minus signs in the target would be all the negative values that it has.
    yield Relation(
        "dropped_sign",
        f"({holds} AND {cells.number('source')} < 0)",
        frozenset(pair.row for pair in flipped if pair.start < 0),
        "A dropped sign",
        f"{cells.opening()} without its minus sign",
        _NEXT_STEP,
        needs=(below_zero(cells.field),),
        remedy=f"Drop the sign in {cells.context.label('source')}",
        formula=("source", lambda own: f"ABS({own})"),
    )
