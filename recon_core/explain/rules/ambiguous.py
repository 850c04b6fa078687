"""A key repeats or is empty: one side is at a finer grain, or the key or the load is at fault."""

from collections.abc import Iterator
from functools import partial

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import (
    AMBIGUOUS_KEYS,
    AMBIGUOUS_ROWS,
    FINDING,
    FOUND_ROWS,
    KEY_ID,
    NULL_KEY,
    SIDE,
    row_count_column,
)
from recon_core.duck import Sql, all_of, any_of
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.money import names_a_unit
from recon_core.explain.patterns.chance import FEWEST, MIN_INFERRED
from recon_core.explain.patterns.damage import is_unparsed
from recon_core.explain.patterns.moves import found_in, next_search
from recon_core.explain.wording import named, shown, some
from recon_core.result import Basis, Cause, Remedy
from recon_core.text import listed

_MOST_KEYS = 20_000  # that are asked which columns differ
_MOST_COLUMNS = 48


def finer_grain(context: RuleContext) -> Iterator[Claim]:
    totalled = [field for field in context.plan.totalled if field.role != "key"]
    if not totalled:
        return
    values = (field.number.summable(field.column_sql) for field in totalled)
    sums = [[f"sum(if({SIDE} = '{side}', {value}, NULL))" for side in SIDES] for value in values]
    adds_up = all_of(f"{source} = {target}" for source, target in sums)
    # Copies of a row of zeros add up too, and prove nothing.
    not_zeros = any_of(f"bool_or({field.number.approximate(field.column_sql)} <> 0)" for field in totalled)
    # Nor does a sum that passes over a cell, or adds currencies together.
    units = [each for each in context.plan.compared if each in context.plan.total_by or names_a_unit(each)]
    sound = [f"NOT bool_or({is_unparsed(each)})" for each in totalled if each.form.has_unparsed_cells]
    for side in (side for side in SIDES if context.plan.pairing.roll_up(side) is None):
        several_to_one = f"NOT {NULL_KEY} AND {row_count_column(side)} > 1 AND {row_count_column(other(side))} = 1"
        if not _any_key(context, several_to_one):
            continue
        ours, theirs = context.label(side), context.label(other(side))
        one_unit = (f"count(DISTINCT {each.column_sql}) FILTER ({SIDE} = '{side}') <= 1" for each in units)
        yield Claim(
            "finer_grain",
            Cause.DEFINITION,
            Basis.PROVEN,
            f"{several_to_one} AND {KEY_ID} IN (SELECT {KEY_ID} FROM {_rows_of(several_to_one)} GROUP BY {KEY_ID} "
            f"HAVING {all_of([adds_up, not_zeros, *sound, *one_unit])})",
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


def split_by_roll_up(context: RuleContext) -> Iterator[Claim]:
    """A side is rolled up, and yet a key keeps several rows: a cell cannot be added, or a compared column varies."""
    for side in SIDES:
        if (combined := context.plan.pairing.roll_up(side)) is None:
            continue
        split = f"NOT {_no_key(context)} AND {row_count_column(side)} > 1"
        for field in (each for each in context.plan.shown if each.at in combined and each.form.has_unparsed_cells):
            yield from _unreadable_part(context, side, field, split)
        yield from _varying(context, side, [each for each in context.plan.compared if each.at not in combined], split)


def _unreadable_part(context: RuleContext, side: SideName, field: Field, split: Sql) -> Iterator[Claim]:
    ours, rows = context.label(side), f"{AMBIGUOUS_ROWS} WHERE {SIDE} = '{side}' AND {is_unparsed(field)}"
    still_open = f"{KEY_ID} IN (SELECT {KEY_ID} FROM {AMBIGUOUS_KEYS} WHERE {FINDING} = 0 AND {split})"
    ((example,),) = context.rows(f"SELECT min({field.form.text(field.column_sql)}) FROM {rows} AND {still_open}")
    if example is not None:
        such_as = "" if field.terms.sensitive else f", such as {shown(field, example)}"
        yield Claim(
            "unreadable_in_roll_up",
            Cause.TRANSFORMATION,
            Basis.PROVEN,
            f"{split} AND {KEY_ID} IN (SELECT {KEY_ID} FROM {rows})",
            f"Cells of {ours} cannot be added up",
            f"In {ours}, `{field.name}` holds text that cannot be read as a {field.form.kind}{such_as}, so the rows "
            "cannot be combined as agreed.",
            f"Have these cells corrected in {ours}, and run again.",
            marks=(side, field.name),
        )


def _varying(context: RuleContext, side: SideName, columns: list[Field], split: Sql) -> Iterator[Claim]:
    if not (columns := columns[:_MOST_COLUMNS]):
        return
    ours, unlike = context.label(side), [f"NOT {_alike(each)}" for each in columns]
    rows = f"{_rows_of(f'{FINDING} = 0 AND {split}')} AND {SIDE} = '{side}' GROUP BY {KEY_ID}"
    (found,) = context.rows(f"SELECT bool_or(COLUMNS(*)) FROM (SELECT {', '.join(unlike)} FROM {rows})")
    varying = [each for each, varies in zip(columns, found, strict=True) if varies]
    names = some([f"`{each.name}`" for each in varying], "or")
    # A unit that is not compared would let the roll-up add currencies together.
    or_else = "" if any(map(names_a_unit, varying)) else ", or agree not to compare it"
    yield Claim(
        "varies_within_key",
        Cause.DEFINITION,
        Basis.PROVEN,
        f"{KEY_ID} IN (SELECT {KEY_ID} FROM {rows} HAVING {any_of(unlike)})",
        f"Rows of one key disagree in {ours}",
        f"In {ours}, rows of one key differ in {names}, so they cannot be combined into one row as agreed.",
        f"Check {names} in these rows. If they are right, add it to the key{or_else}.",
        marks=(side,),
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


def copies_of_rows(context: RuleContext) -> Iterator[Claim]:
    """The source repeats a key, and yet the key is not at fault: the repeats are copies of one row."""
    source, target, keyed = context.label("source"), context.label("target"), f"NOT {_no_key(context)}"
    ours, theirs = (row_count_column(side) for side in SIDES)
    claim = partial(Claim, cause=Cause.TRANSFORMATION, basis=Basis.INFERRED)
    next_step = f"Find out whether the copies in {source} are real, or come from a load that ran twice."
    if not (context.plan.compared and _any_key(context, f"{ours} > 1 AND {theirs} > 0")):
        return
    yield claim(
        "copied_on_both_sides",
        where=f"{keyed} AND {ours} > 1 AND {theirs} > 1 AND {_identical(context, 'true')}",
        title="Identical copies on both sides",
        because="Both sides have identical copies of these rows.",
        next_step=next_step,
    )
    once = f"{keyed} AND {ours} > 1 AND {theirs} = 1"
    copied = f"{once} AND {_identical(context, 'true')}"
    identical, every = (context.count_once(f"{AMBIGUOUS_KEYS} WHERE {each}") for each in (copied, once))
    if identical >= FEWEST:
        # A few copies that differ among many that do not were most likely corrected after they were made.
        nearly = every > identical >= every * 0.9
        copies = "copies of these rows, nearly all of them identical" if nearly else "identical copies of these rows"
        yield claim(
            "copied_in_source",
            where=once if nearly else copied,
            title=f"Identical copies in {source}",
            because=f"{source} has {copies}, and {target} has each of them once.",
            next_step=next_step,
        )
    cells = ", ".join(each.column_sql for each in context.plan.compared if not each.terms.sensitive)
    kept = f"SELECT {KEY_ID} FROM {_rows_of(once)} GROUP BY {KEY_ID}, {cells} HAVING min({SIDE}) <> max({SIDE})"
    versions = f"{once} AND {_listed(context, kept)}" if cells and every else "false"
    ((keys,),) = context.rows(f"SELECT count(*) FROM {AMBIGUOUS_KEYS} WHERE {FINDING} = 0 AND {versions}")
    # Where most keys repeat, the source keeps each row's history, and the key does not identify a row there.
    if FEWEST <= keys < context.counts.matched:
        yield claim(
            "versions_in_source",
            where=versions,
            title=f"Several versions of some rows in {source}",
            because=f"{source} has several versions of these rows{_told_apart(context, versions)}, and {target} has "
            "one of them. Most other keys have one row.",
            next_step=f"Agree which version counts, and find out why {source} keeps the others.",
        )

    elif MIN_INFERRED <= every - identical <= context.counts.matched / 5 and identical < FEWEST and cells:
        yield claim(
            "merged_in_target",
            where=once,
            title=f"Several rows of {source} are one in {target}",
            because=f"{source} has several rows for these keys{_told_apart(context, once)}, and {target} has one. "
            "Most other keys have one row.",
            next_step=f"Find out why {source} has these keys more than once, and how {target} makes one row of them.",
        )


def _told_apart(context: RuleContext, keys: Sql) -> str:
    """Words for the columns in which the rows of most of these keys differ."""
    columns = [each for each in context.plan.compared if not each.terms.sensitive][:_MOST_COLUMNS]
    unlike = ", ".join(f"(NOT {_alike(each)})::INTEGER AS {each.column_sql}" for each in columns)
    sample = f"SELECT {KEY_ID} FROM {AMBIGUOUS_KEYS} WHERE {keys} ORDER BY hash({KEY_ID}) LIMIT {_MOST_KEYS}"
    rows = f"{AMBIGUOUS_ROWS} WHERE {KEY_ID} IN ({sample})"
    (shares,) = context.rows(f"SELECT avg(COLUMNS(*)) FROM (SELECT {unlike} FROM {rows} GROUP BY {KEY_ID})")
    telling = [each for each, share in zip(columns, shares, strict=True) if share > 0.5]
    return f", which differ in {named(telling)}" if telling else ""


def repeated_key(context: RuleContext) -> Iterator[Claim]:
    source, target, no_key = context.label("source"), context.label("target"), _no_key(context)
    ours = row_count_column("source")
    unusable = partial(
        Claim,
        cause=Cause.DEFINITION,
        basis=Basis.PROVEN,
        next_step=f"Agree on a key that identifies each row of {source}, or have these rows corrected.",
    )
    badly_loaded = partial(
        Claim,
        cause=Cause.TRANSFORMATION,
        basis=Basis.PROVEN,
        next_step=f"Check how {target} is loaded: whether a load ran twice, or a join repeats rows or loses keys.",
    )
    if context.counts.null_keys:
        empty = f"{no_key} AND {ours} > 0"
        theirs = f"SELECT min({row_count_column('target')}) FROM {AMBIGUOUS_KEYS} WHERE {FINDING} = 0 AND {empty}"
        sides = f"{source} and {target}" if context.rows(theirs)[0][0] else source
        yield unusable(
            "null_key_in_source",
            where=empty,
            title=f"The key is empty in {sides}",
            because=f"In {sides}, {_empty_parts(context, empty)} is empty, so the key does not identify these rows.",
        )
    yield unusable(
        "repeated_in_source",
        where=f"{ours} > 1",
        title=f"The key repeats in {source}",
        because=f"The key repeats in {source}, so it does not identify a row there."
        + _on_the_other_side(context, "source", f"{ours} > 1"),
    )
    if context.counts.null_keys:
        yield badly_loaded(
            "null_key_in_target",
            where=no_key,
            title=f"The key is empty in {target}",
            because=f"In {target} only, {_empty_parts(context, no_key)} is empty.",
        )
    identical = _identical(context, f"{SIDE} = 'target'")
    yield badly_loaded(
        "copied_in_target",
        where=identical,
        title=f"Identical copies in {target}",
        because=f"The key repeats in {target} only, and the copies are identical, as when a load runs twice."
        + _on_the_other_side(context, "target", identical),
    )
    yield badly_loaded(
        "repeated_in_target",
        where="true",
        title=f"Unlike copies in {target}",
        because=f"The key repeats in {target} only, and the copies differ from each other."
        + _on_the_other_side(context, "target", "true"),
    )


def _on_the_other_side(context: RuleContext, side: SideName, keys: Sql) -> str:
    """Sentences on these keys, among those with no finding yet, where the other side lacks or repeats them."""
    theirs, label = row_count_column(other(side)), context.label(other(side))
    counts = f"count(*), count(*) FILTER ({theirs} = 0), count(*) FILTER ({theirs} > 1)"
    ((every, lacking, repeated),) = context.rows(
        f"SELECT {counts} FROM {AMBIGUOUS_KEYS} WHERE {FINDING} = 0 AND {keys}"
    )

    def which(count: int) -> str:
        return "this key" if every == 1 else "these keys" if count == every else f"{count:,} of these keys"

    said = f" {label} also has several rows for {which(repeated)}." if repeated else ""
    return f"{said} The rows compared in {label} lack {which(lacking)}." if lacking else said


def _empty_parts(context: RuleContext, keys: Sql) -> str:
    """Words for the parts that are empty in some of these keys, among those with no finding yet."""
    key = context.plan.key
    tests = ", ".join(f"bool_or({each.column_sql} IS NULL)" for each in key)
    (empty,) = context.rows(f"SELECT {tests} FROM {AMBIGUOUS_KEYS} WHERE {FINDING} = 0 AND {keys}")
    return listed((f"`{each.name}`" for each, found in zip(key, empty, strict=True) if found), "or")


def _alike(field: Field) -> Sql:
    """An aggregate for whether all rows hold one value."""
    value = field.column_sql
    return f"(min({value}) IS NOT DISTINCT FROM max({value}) AND count({value}) IN (0, count(*)))"


def _identical(context: RuleContext, rows: Sql) -> Sql:
    """A condition for the keys of which those `rows` are alike in every compared column."""
    compared = context.plan.compared
    # Comparing hashes first spares the rows of most keys a comparison of every column.
    hashed = f"hash({', '.join(each.column_sql for each in compared) or 0})"
    likely = f"SELECT {KEY_ID} FROM {AMBIGUOUS_ROWS} WHERE {rows} GROUP BY 1 HAVING min({hashed}) = max({hashed})"
    among = f"{AMBIGUOUS_ROWS} WHERE {rows} AND {KEY_ID} IN ({likely})"
    distinct = f"SELECT DISTINCT {', '.join([KEY_ID, *(each.column_sql for each in compared)])} FROM {among}"
    return _listed(context, f"SELECT {KEY_ID} FROM ({distinct}) GROUP BY 1 HAVING count(*) = 1")


def _any_key(context: RuleContext, keys: Sql) -> bool:
    return bool(context.count_once(f"{AMBIGUOUS_KEYS} WHERE {keys}"))


def _rows_of(keys: Sql) -> Sql:
    """The rows of the keys that meet a condition, as a table and its WHERE."""
    return f"{AMBIGUOUS_ROWS} WHERE {KEY_ID} IN (SELECT {KEY_ID} FROM {AMBIGUOUS_KEYS} WHERE {keys})"


def _listed(context: RuleContext, keys: Sql) -> Sql:
    """A condition for the keys that a query gives, which is run only once."""

    def search() -> int:
        number = next_search(context)
        context.db.execute(f"INSERT INTO {FOUND_ROWS} SELECT {number}, '{AMBIGUOUS_KEYS}', {KEY_ID} FROM ({keys})")
        return number

    return found_in(context.once(("keys", keys), search), AMBIGUOUS_KEYS)
