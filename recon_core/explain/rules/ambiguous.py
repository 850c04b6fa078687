"""A key repeats or is empty: one side is at a finer grain, or the key or the load is at fault."""

from collections.abc import Iterator

from recon_core.agreement import SIDES, other
from recon_core.comparison.tables import AMBIGUOUS_ROWS, KEY_ID, NULL_KEY, SIDE, row_count_column
from recon_core.duck import all_of, any_of
from recon_core.explain.context import Claim, RuleContext
from recon_core.result import Basis, Cause, Remedy


def finer_grain(context: RuleContext) -> Iterator[Claim]:
    totalled = [field for field in context.plan.totalled if field.role != "key"]
    if not totalled:
        return
    values = (field.number.summable(field.column_sql) for field in totalled)
    sums = [[f"sum(if({SIDE} = '{side}', {value}, NULL))" for side in SIDES] for value in values]
    adds_up = all_of(f"{source} = {target}" for source, target in sums)
    # Copies of a row of zeros add up too, and prove nothing.
    not_zeros = any_of(f"bool_or({field.number.approximate(field.column_sql)} <> 0)" for field in totalled)
    for side in SIDES:
        ours, theirs = context.label(side), context.label(other(side))
        yield Claim(
            "finer_grain",
            Cause.DEFINITION,
            Basis.PROVEN,
            f"NOT {NULL_KEY} AND {row_count_column(side)} > 1 AND {row_count_column(other(side))} = 1 "
            f"AND {KEY_ID} IN (SELECT {KEY_ID} FROM {AMBIGUOUS_ROWS} GROUP BY {KEY_ID} HAVING {adds_up} "
            f"AND {not_zeros})",
            f"{ours} is at a finer grain",
            f"Each has several rows in {ours} that add up to the single row in {theirs}.",
            f"Agree to add up the rows of {ours} for each key.",
            marks=(side,),
            because_of_one=f"It has several rows in {ours} that add up to the single row in {theirs}.",
            remedy=Remedy(
                f"Add up the rows of {ours} for each key",
                {side: {"roll_up": {field.name: "sum" for field in totalled}}},
            ),
        )


def repeated_key(context: RuleContext) -> Iterator[Claim]:
    source, target = context.label("source"), context.label("target")
    for rule, where, fault in (
        ("null_key_in_source", f"{NULL_KEY} AND {row_count_column('source')} > 0", "is empty"),
        ("repeated_in_source", f"{row_count_column('source')} > 1", "repeats"),
    ):
        yield Claim(
            rule,
            Cause.DEFINITION,
            Basis.PROVEN,
            where,
            f"The key {fault} in {source}",
            f"The key {fault} in {source}, so it does not identify a row there.",
            f"Agree on a key that identifies each row of {source}, or have its owner mend these rows.",
        )
    identical = all_of(
        f"min({field.column_sql}) IS NOT DISTINCT FROM max({field.column_sql}) "
        f"AND count({field.column_sql}) IN (0, count(*))"
        for field in context.plan.compared
    )
    for rule, where, title, because in (
        ("null_key_in_target", NULL_KEY, "The key is empty", f"The key is empty in {target} only."),
        (
            "copied_in_target",
            f"{KEY_ID} IN (SELECT {KEY_ID} FROM {AMBIGUOUS_ROWS} WHERE {SIDE} = 'target' GROUP BY {KEY_ID} "
            f"HAVING {identical})",
            "Identical copies",
            f"The key repeats in {target} only, and the copies are identical, as when a load runs twice.",
        ),
        (
            "repeated_in_target",
            "true",
            "Unlike copies",
            f"The key repeats in {target} only, and the copies differ from each other.",
        ),
    ):
        next_step = f"Ask the owner of {target} to check the load and its joins."
        yield Claim(rule, Cause.TRANSFORMATION, Basis.PROVEN, where, f"{title} in {target}", because, next_step)
