"""The last rule of two lists. Its findings say that nothing explains the differences, and where they cluster."""

from collections.abc import Iterator

from recon_core.agreement import SideName, other
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import CHANGED_ROWS, ONE_SIDE, UNMATCHED_ROWS, prefix_of, unexplained_on
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.clusters import cluster
from recon_core.explain.patterns.samples import Sample, descriptive_columns
from recon_core.result import Basis, Cause


def unexplained_key(context: RuleContext, side: SideName) -> Iterator[Claim]:
    theirs = context.label(other(side))
    sample = Sample(context, UNMATCHED_ROWS, unexplained_on(side))
    gathered = cluster(sample, side, ONE_SIDE, descriptive_columns(context, side)) if context.counts.matched else ""
    yield Claim(
        "unexplained_key",
        Cause.MISSING,
        Basis.DEFAULT,
        "true",
        f"Missing from {theirs}",
        f"Nothing in the data explains why {theirs} lacks them.{gathered}",
        f"Ask the owner of {theirs} to trace the examples.",
        because_of_one=f"Nothing in the data explains why {theirs} lacks it.",
    )


def unexplained_change(context: RuleContext, field: Field) -> Iterator[Claim]:
    sample = Sample(context, CHANGED_ROWS, f"{field.finding_column} = 0")
    own = [field] if field.form.kind in ("text", "number", "boolean") else []
    gathered = cluster(sample, "source", prefix_of("source"), [*descriptive_columns(context, "source", field), *own])
    yield Claim(
        "unexplained_change",
        Cause.TRANSFORMATION,
        Basis.DEFAULT,
        "true",
        "Changed with no known cause",
        f"Nothing in the data explains the change.{gathered}",
        f"Ask the owner of {context.label('target')} to trace the examples.",
    )
