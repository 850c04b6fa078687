"""The row's `updated_at` differs between the sides, so one of them holds an older version.

That shows that the row changed, and not that the change accounts for each cell. So the claim is an inference, and it
first passes over the cells that look like slips: a flipped sign or a moved decimal point.
"""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from recon_core.agreement import SIDES, other
from recon_core.comparison.columns.types import NumberType, TimeType
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import CHANGED_ROWS
from recon_core.duck import Sql, any_of
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.wording import duration
from recon_core.result import Basis, Cause


def stale(context: RuleContext, field: Field) -> Iterator[Claim]:
    slip = "false"
    if isinstance(field.form, NumberType):
        start, end = (field.form.approximate(field.cell(side)) for side in SIDES)
        ratio = f"({end} / nullif({start}, 0))"
        slip = f"coalesce(round({ratio}, 9) IN (-1, 10, 100, 1000, 0.1, 0.01, 0.001), false)"
    yield from _claims(context, field, f"NOT {slip}")


def stale_after_all(context: RuleContext, field: Field) -> Iterator[Claim]:
    """The cells that `stale` passed over, if no rule has taken them since."""
    yield from _claims(context, field, "true")


def _claims(context: RuleContext, field: Field, where: Sql) -> Iterator[Claim]:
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
        gaps = f"SELECT max(abs(epoch({source}) - epoch({target}))) FROM {CHANGED_ROWS} WHERE {older} AND {changed}"
        ((seconds,),) = context.once(gaps, partial(context.rows, gaps))
        lag = (
            ""
            if stamp.terms.sensitive or not seconds
            else f", which is up to {duration(timedelta(seconds=seconds))} older"
        )
        yield Claim(
            "older_version",
            Cause.TIMING,
            Basis.INFERRED,
            f"{older} AND {where}",
            f"{behind} holds an older version",
            f"By `{stamp.name}`, these rows changed in {ahead} after the version that {behind} holds{lag}.",
            f"Run again once {behind} has been refreshed. If they stay behind, its updates are being lost.",
            marks=(side,),
            because_of_one=f"By `{stamp.name}`, the row changed in {ahead} after the version that {behind} holds{lag}.",
            group=side,
            story=f"older version in {side}",
        )
