"""A column changed on the same rows as another whose change is explained, as if for the same reason."""

from collections.abc import Iterator
from dataclasses import replace

from recon_core.comparison.plan import Field
from recon_core.duck import literal
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.cells import open_cells
from recon_core.explain.patterns.chance import FEWEST, MIN_INFERRED, hypergeometric_tail, is_significant
from recon_core.explain.patterns.overlap import SAME_ROWS, overlap, row_sets
from recon_core.explain.patterns.relations import whole_column_factors
from recon_core.result import Basis

_MOST_COLUMNS = 12  # the nearest


def following(context: RuleContext, field: Field) -> Iterator[Claim]:
    left, matched = context.left[field], context.counts.matched
    together = int(left * SAME_ROWS)
    if left < FEWEST:
        return
    explained = [
        each for each, count in context.changed.items() if each is not field and count - context.left[each] >= together
    ]
    # Two columns that both change on nearly every row have that in common by themselves.
    if not (explained and is_significant(hypergeometric_tail(together, left, left, matched), len(explained))):
        return
    for column in sorted(explained, key=lambda each: abs(each.at - field.at))[:_MOST_COLUMNS]:
        for number, rows in row_sets(context, column).items():
            claim = context.given.get(number)
            leads = claim and claim.rule != "following" and claim.basis is not Basis.DEFAULT
            if claim and leads and overlap(rows, row_sets(context, field)[0]) >= SAME_ROWS:
                yield replace(
                    claim,
                    rule="following",
                    basis=Basis.INFERRED,
                    where=f"{column.finding_column} = {number}",
                    because="The other columns change on the same rows, most likely for the same reason.",
                    because_of_one=None,
                    marks=(column.name,),
                    remedy=None,
                    group=None,
                    story=claim.story or f"claim {number}",
                )
                return


def same_factor(context: RuleContext, field: Field) -> Iterator[Claim]:
    """A column has too few values to show a factor by itself, and all follow the one that holds in another."""
    factors = whole_column_factors(context)
    if not factors or field.terms.sensitive or context.left[field] >= MIN_INFERRED:
        return
    cells = open_cells(context, field)
    for factor, claim in factors.items() if cells.numeric else ():
        numbers = cells.numbers()
        holds = numbers.gives(f"{numbers.start} * {literal(factor.value)}", numbers.roundings[0])
        holds += f" AND {numbers.end} <> 0"
        if all(cells.columns([holds])[0]):
            yield replace(claim, where=holds, remedy=None, group=None)
