"""A repeated key's rows add up to the other side's single row: that side is at a finer grain than agreed."""

from collections.abc import Iterator

from recon_core.agreement import SIDES, other
from recon_core.duck import all_of, any_of
from recon_core.explain.evidence import Claim, Evidence
from recon_core.result import Basis, Cause, Remedy


def finer_grain(evidence: Evidence) -> Iterator[Claim]:
    totalled = [field for field in evidence.plan.totalled if field.role != "key"]
    if not totalled:
        return
    values = (field.number.summable(field.held) for field in totalled)
    sums = [[f"sum(if(side = '{side}', {value}, NULL))" for side in SIDES] for value in values]
    adds_up = all_of(f"{source} = {target}" for source, target in sums)
    # Copies of a row of zeros add up too, and prove nothing.
    not_zeros = any_of(f"bool_or({field.number.approximate(field.held)} <> 0)" for field in totalled)
    for side in SIDES:
        ours, theirs = evidence.label(side), evidence.label(other(side))
        yield Claim(
            "finer_grain",
            Cause.DEFINITION,
            Basis.PROVEN,
            f"NOT null_key AND {side}_rows > 1 AND {other(side)}_rows = 1 "
            f"AND id IN (SELECT id FROM aside GROUP BY id HAVING {adds_up} AND {not_zeros})",
            f"{ours} is at a finer grain",
            f"Each has several rows in {ours} that add up to the single row in {theirs}.",
            f"Agree to add up the rows of {ours} for each key.",
            marks=(side,),
            because_of_one=f"It has several rows in {ours} that add up to the single row in {theirs}.",
            remedy=Remedy(
                f"Add up the rows of {ours} for each key",
                {side: {"roll_up": {field.name: "sum" for field in totalled}}},
            ),
        )
