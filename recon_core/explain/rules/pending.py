"""The row is younger than the agreed `settle` time."""

from collections.abc import Iterator

from recon_core.agreement import SideName, other
from recon_core.explain.evidence import Claim, Evidence
from recon_core.explain.wording import duration
from recon_core.result import Basis, Cause


def pending(evidence: Evidence, side: SideName) -> Iterator[Claim]:
    if settle := evidence.plan.agreement.settle_time:
        younger = f"younger than the {duration(settle)} that a row may take to reach {evidence.label(other(side))}."
        yield Claim(
            "pending",
            Cause.TIMING,
            Basis.INFERRED,
            "fresh",
            "Still on the way",
            f"Each is {younger}",
            "They do not fail this run. Compare the same period again once that time has passed.",
            because_of_one=f"It is {younger}",
        )
