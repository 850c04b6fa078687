"""The other side has the key, but its population leaves it out."""

from collections.abc import Iterator

from recon_core.agreement import SideName, other
from recon_core.comparison.prepare import Place
from recon_core.explain.evidence import Claim, Evidence
from recon_core.result import Basis, Cause


def left_out(evidence: Evidence, side: SideName) -> Iterator[Claim]:
    theirs = evidence.label(other(side))
    if evidence.plan.agreement.side(other(side)).population:
        yield Claim(
            "left_out_by_population",
            Cause.SCOPE,
            Basis.PROVEN,
            f"rowid IN (SELECT row FROM elsewhere WHERE place = {Place.POPULATION})",
            f"Left out by the population of {theirs}",
            f"{theirs} has the same keys, but its population leaves them out.",
            "Agree whether these rows count, and give both sides the same population.",
            because_of_one=f"{theirs} has the same key, but its population leaves it out.",
        )
