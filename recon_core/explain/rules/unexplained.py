"""The last rule of two lists. Its findings give no cause, and say what is plainly true of their rows."""

from collections.abc import Iterator

from recon_core.agreement import SideName, other
from recon_core.comparison.plan import Field
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.absence import sides_never_meet
from recon_core.explain.patterns.cells import open_cells
from recon_core.explain.patterns.descriptions import changes, whereabouts
from recon_core.explain.patterns.samples import descriptive_columns, open_rows
from recon_core.result import Basis, Cause


def unexplained_key(context: RuleContext, side: SideName) -> Iterator[Claim]:
    ours, theirs = context.label(side), context.label(other(side))
    where = whereabouts(open_rows(context, side), side, descriptive_columns(context, side))
    next_step = f"Look up the example rows in {ours}, and find out whether {theirs} should have them."
    if context.plan.key and not context.plan.agreement.match and sides_never_meet(context):
        where = f" No key at all is on both sides.{where}"
        next_step = "Check that both sides write the key in the same way, and that they cover the same period."
    if not (context.plan.key or context.plan.agreement.match):
        where = f" With no key, this includes any copy of a row beyond those that {theirs} has.{where}"
    yield Claim(
        "unexplained_key",
        Cause.MISSING,
        Basis.DEFAULT,
        "true",
        f"Missing from {theirs}",
        f"No pattern shows why {theirs} lacks them.{where}",
        next_step,
        because_of_one=f"No pattern shows why {theirs} lacks it.{where}",
    )


def unexplained_change(context: RuleContext, field: Field) -> Iterator[Claim]:
    cells = open_cells(context, field)
    # Where all had one value, the description has said so.
    own = [field] if field.form.kind in ("text", "number", "boolean") and len(set(cells.pairs)) > 1 else []
    where = whereabouts(cells, "source", [*descriptive_columns(context, "source", field), *own], field)
    yield Claim(
        "unexplained_change",
        Cause.TRANSFORMATION,
        Basis.DEFAULT,
        "true",
        "Changed with no known cause",
        "No pattern shows why.",
        "Take one of the example rows to both systems, and find out which value is right.",
        details=f"{changes(cells)}{where}".strip(),
    )
