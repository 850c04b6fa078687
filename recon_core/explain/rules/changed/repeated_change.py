"""Scattered rows changed from one and the same value to another, while most rows with that value kept it."""

from collections import Counter
from collections.abc import Iterator

from recon_core.comparison.plan import Field
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.cells import open_cells
from recon_core.explain.patterns.chance import FEWEST, binomial_tail, is_significant
from recon_core.explain.patterns.samples import FEW_VALUES, is_code
from recon_core.explain.wording import shown
from recon_core.result import Basis, Cause


def repeated_change(context: RuleContext, field: Field) -> Iterator[Claim]:
    cells = open_cells(context, field)
    changes = Counter(pair for pair in cells.pairs if None not in pair)
    for (old, new), count in changes.most_common(1) if field.form.kind in ("text", "number", "boolean") else ():
        matched = context.tallies.matched("source", (field,)) if count >= FEWEST and count * 2 > len(cells) else None
        if not matched or not matched[old,] or (cells.numeric and len(matched) > FEW_VALUES and not is_code(field)):
            return
        rows, share = count * context.left[field] / len(cells), matched[old,] / matched.total()
        # By chance, any row may change, and to any other value or to one as often as the column holds it.
        others = matched.total() - matched[old,]
        chance = share * max(1 / max(len(matched) - bool(matched[new,]), 1), matched[new,] / others if others else 0)
        # A change to more than a third of a value's rows is more likely a rule that the table does not show.
        if rows * 3 > matched[old,] or not is_significant(binomial_tail(count, len(cells), chance), len(matched) ** 2):
            return
        hidden = field.terms.sensitive
        change = "one value became one other" if hidden else f"{shown(field, old)} became {shown(field, new)}"
        yield Claim(
            "same_change",
            Cause.TRANSFORMATION,
            Basis.INFERRED,
            f"{cells.is_text('source', old)} AND {cells.is_text('target', new)}",
            "The same change on some rows",
            f"In each, {change} in {context.label('target')}, while most rows with that value kept it.",
            "Find out whether one side missed an update to these rows, or changed them by mistake.",
            marks=() if hidden else (old, new),
        )
