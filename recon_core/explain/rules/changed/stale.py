"""The row's `updated_at` differs between the sides, so one of them holds an older version."""

from collections.abc import Iterator

from recon_core.agreement import SIDES, other
from recon_core.comparison.columns.types import TimeType
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import CHANGED_ROWS
from recon_core.duck import any_of
from recon_core.explain.context import Claim, RuleContext
from recon_core.result import Basis, Cause


def stale(context: RuleContext, field: Field) -> Iterator[Claim]:
    stamp = context.plan.updated_at
    if stamp is None or stamp.role == "ignore" or not isinstance(stamp.form, TimeType) or not all(map(stamp.on, SIDES)):
        return
    source, target = stamp.form.typed(stamp.cell("source")), stamp.form.typed(stamp.cell("target"))
    changed = any_of(f"{each.finding_column} >= 0" for each in context.plan.compared if each is not stamp)
    with_changes = context.count_once(f"{CHANGED_ROWS} WHERE {source} IS DISTINCT FROM {target} AND {changed}")
    # Stamped at load, it would differ on the rows that agree as well, and say nothing of their age.
    alike, unlike = context.counts.matched - context.count_updated(), context.count_updated() - with_changes
    if not alike or unlike * 4 > alike:
        return
    # Where no row agrees, a few equal stamps may be those of the rows that were loaded on the day they changed.
    agreeing = alike - context.count_once(f"{CHANGED_ROWS} WHERE {source} IS NOT DISTINCT FROM {target} AND {changed}")
    if agreeing <= 0 and alike < with_changes:
        return
    for side, older in zip(SIDES, (f"{source} < {target}", f"{target} < {source}"), strict=True):
        behind, ahead = context.label(side), context.label(other(side))
        yield Claim(
            "older_version",
            Cause.TIMING,
            Basis.PROVEN,
            older,
            f"{behind} holds an older version",
            f"By `{stamp.name}`, these rows changed in {ahead} after the version that {behind} holds.",
            f"Run again once {behind} has been refreshed. If they stay behind, its updates are being lost.",
            marks=(side,),
            because_of_one=f"By `{stamp.name}`, the row changed in {ahead} after the version that {behind} holds.",
        )
