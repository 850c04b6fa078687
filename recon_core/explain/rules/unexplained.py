"""What is left when no rule fits. These findings say that they explain nothing."""

from collections.abc import Iterator

from recon_core.agreement import SideName, other
from recon_core.comparison.plan import Field
from recon_core.explain.evidence import Claim, Evidence
from recon_core.result import Basis, Cause


def unexplained_key(evidence: Evidence, side: SideName) -> Iterator[Claim]:
    theirs = evidence.label(other(side))
    yield Claim(
        "unexplained_key",
        Cause.MISSING,
        Basis.DEFAULT,
        "true",
        f"Missing from {theirs}",
        f"Nothing in the data explains why {theirs} lacks them.",
        f"Ask the owner of {theirs} to trace the examples.",
    )


def unexplained_change(evidence: Evidence, field: Field) -> Iterator[Claim]:
    yield Claim(
        "unexplained_change",
        Cause.TRANSFORMATION,
        Basis.DEFAULT,
        "true",
        "Changed with no pattern",
        "Nothing in the data explains the change.",
        f"Ask the owner of {evidence.label('target')} to trace the examples.",
    )
