"""A key repeats or is empty: one side is at a finer grain, or the key or the load is at fault."""

from collections.abc import Iterator

from recon_core.agreement import SIDES, other
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import AMBIGUOUS_KEYS, AMBIGUOUS_ROWS, KEY_ID, NULL_KEY, SIDE, row_count_column
from recon_core.duck import Sql, all_of, any_of
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.chance import FEWEST
from recon_core.result import Basis, Cause, Remedy
from recon_core.text import listed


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


def empty_key_parts(context: RuleContext) -> Iterator[Claim]:
    """Many keys lack a part, as a total's row lacks its district, and yet each has at most one row on a side."""
    if parts := _optional_parts(context):
        unique = all_of(f"{row_count_column(side)} <= 1" for side in SIDES)
        yield Claim(
            "empty_key_part",
            Cause.DEFINITION,
            Basis.INFERRED,
            f"{NULL_KEY} AND NOT {_no_key(context)} AND {unique}",
            "A part of the key is empty",
            f"In each, {listed((f'`{each.name}`' for each in parts), 'or')} is empty, though the rest of the key "
            "tells them apart.",
            "Agree that an empty part of the key is a value like any other.",
            remedy=Remedy("Match keys that have an empty part", {"nulls": {"in_key": "value"}}),
        )


def _optional_parts(context: RuleContext) -> list[Field]:
    """The parts of the key that both sides leave empty in several rows, while they fill in the others."""
    key = context.plan.key
    counts = ", ".join(
        f"count(*) FILTER ({each.column_sql} IS NULL AND {row_count_column(side)} > 0)"
        for each in key
        for side in SIDES
    )
    partly = any_of(f"{each.column_sql} IS NOT NULL" for each in key)
    query = f"SELECT {counts} FROM {AMBIGUOUS_KEYS} WHERE {NULL_KEY} AND {partly}"
    (found,) = context.once(query, lambda: context.rows(query))
    return [each for each, *keys in zip(key, found[::2], found[1::2], strict=True) if min(keys) >= FEWEST]


def _no_key(context: RuleContext) -> Sql:
    """A condition for a key that lacks a part which rows usually have, or lacks them all."""
    key, optional = context.plan.key, _optional_parts(context)
    tests = [f"{each.column_sql} IS NULL" for each in key if each not in optional]
    return f"({NULL_KEY} AND {any_of([*tests, all_of(f'{each.column_sql} IS NULL' for each in key)])})"


def repeated_key(context: RuleContext) -> Iterator[Claim]:
    source, target, no_key = context.label("source"), context.label("target"), _no_key(context)
    ours, theirs = (row_count_column(side) for side in SIDES)
    copied = f"NOT {no_key} AND {ours} > 1 AND {theirs} = 1 AND {_identical(context, 'true')}"
    if context.count_once(f"{AMBIGUOUS_KEYS} WHERE {copied}") >= FEWEST:
        yield Claim(
            "copied_in_source",
            Cause.TRANSFORMATION,
            Basis.INFERRED,
            copied,
            f"Identical copies in {source}",
            f"{source} has identical copies of these rows, and {target} has each of them once.",
            f"Find out whether the copies in {source} are real, or come from a load that ran twice.",
        )
    for rule, where, fault in (
        ("null_key_in_source", f"{no_key} AND {ours} > 0", "is empty"),
        ("repeated_in_source", f"{ours} > 1", "repeats"),
    ):
        yield Claim(
            rule,
            Cause.DEFINITION,
            Basis.PROVEN,
            where,
            f"The key {fault} in {source}",
            f"The key {fault} in {source}, so it does not identify a row there.",
            f"Agree on a key that identifies each row of {source}, or have these rows corrected.",
        )
    for rule, where, title, because in (
        ("null_key_in_target", no_key, "The key is empty", f"The key is empty in {target} only."),
        (
            "copied_in_target",
            _identical(context, f"{SIDE} = 'target'"),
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
        next_step = f"Check how {target} is loaded: whether a load ran twice, or a join repeats rows or loses keys."
        yield Claim(rule, Cause.TRANSFORMATION, Basis.PROVEN, where, f"{title} in {target}", because, next_step)


def _identical(context: RuleContext, rows: Sql) -> Sql:
    """A condition for the keys of which those `rows` are alike in every compared column."""
    alike = all_of(
        f"min({field.column_sql}) IS NOT DISTINCT FROM max({field.column_sql}) "
        f"AND count({field.column_sql}) IN (0, count(*))"
        for field in context.plan.compared
    )
    return f"{KEY_ID} IN (SELECT {KEY_ID} FROM {AMBIGUOUS_ROWS} WHERE {rows} GROUP BY {KEY_ID} HAVING {alike})"
