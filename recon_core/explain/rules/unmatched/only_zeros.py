"""In a table of balances, one side lists a key with nothing but zeros, and the other leaves it out."""

from collections.abc import Iterator

from recon_core.agreement import SideName, other
from recon_core.comparison.match import has_only_zeros
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.absence import sides_never_meet
from recon_core.result import Basis, Cause, Remedy


def only_zeros(context: RuleContext, side: SideName) -> Iterator[Claim]:
    plan = context.plan
    if sides_never_meet(context):
        return
    if plan.key and plan.totalled and all(each.form.kind == "number" for each in plan.compared):
        own, theirs = context.label(side), context.label(other(side))
        yield Claim(
            "only_zeros",
            Cause.SCOPE,
            Basis.INFERRED,
            has_only_zeros(plan),
            f"Nothing but zeros, which {theirs} does not list",
            f"{own} lists them with nothing but zeros, so they change no total.",
            "Agree whether a key that is absent means the same as a zero.",
            remedy=Remedy("Count an absent key as zero", {"absent_is_zero": True}),
            because_of_one=f"{own} lists it with nothing but zeros, so it changes no total.",
        )
