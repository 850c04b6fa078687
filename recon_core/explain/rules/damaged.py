"""The value shows what happened to it on the way."""

from collections.abc import Iterator

from recon_core.comparison.plan import Field
from recon_core.explain.damage import signs
from recon_core.explain.evidence import Claim, Evidence
from recon_core.explain.remedies import for_column
from recon_core.result import Basis, Cause, Remedy
from recon_core.result.words import listed

_SET_ASIDE = {"ignore_case": "case", "trim": "spaces at the ends"}


def damaged(evidence: Evidence, field: Field) -> Iterator[Claim]:
    target = evidence.label("target")
    for sign in signs(field):
        remedy = None
        if sign.terms:
            label = f"Compare `{field.name}` without regard to {listed([_SET_ASIDE[each] for each in sign.terms])}"
            remedy = Remedy(label, for_column(evidence.plan, field, sign.terms))
        yield Claim(
            sign.rule,
            Cause.TRANSFORMATION,
            Basis.PROVEN,
            sign.shows,
            sign.title,
            f"In {target}, {sign.happened}.",
            f"Ask the owner of {target} to check how this column is loaded.",
            remedy=remedy,
        )
