"""Matches rows, and decides whether values are equal, within tolerance or changed. Every strategy ends here.

It creates the four tables that hold every difference, which `comparison.tables` describes.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from recon_core.agreement import SIDES
from recon_core.comparison.ambiguous import find_ambiguous
from recon_core.comparison.columns.types import NumberType, UnparsedJson
from recon_core.comparison.parts import key_parts
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.prepare import same_row
from recon_core.comparison.tables import (
    ABSORBED,
    AMBIGUOUS_KEYS,
    CHANGED_ROWS,
    FINDING,
    MOMENT,
    NULL_KEY,
    PENDING,
    SIDE,
    UNMATCHED_ROWS,
    ZERO_ROWS,
    row_count_column,
)
from recon_core.duck import Database, Sql, all_of, any_of, at_once, has_rows, one_row
from recon_core.errors import AgreementError, UnequalSums
from recon_core.result import Both, Counts
from recon_core.result.differences import MOST_IN_ORDER
from recon_core.sources.spelling.numbers import matches

_NAMES_AN_AMOUNT = re.compile(
    r"(?i)amount|betrag|montant|(?:^|[\W_])(?:amt|balance|saldo|debit|credit|total|value|net|gross|fees?|tax|vat|price"
    r"|cost|qty|quantity)(?:[\W_]+(?:usd|eur|gbp|chf))?\W*$"
)
_LIKE_AN_AMOUNT = r"\s*(?:#N/A|#[\pL/0]+[!?]|#{2,}|\D{0,4}[0-9][0-9.,' ]*[.,][0-9]{2}\D{0,4})\s*"  # or an error


@dataclass(frozen=True)
class MatchSummary:
    """How many rows and cells were found to differ, and in which way."""

    counts: Counts
    changed_by_column: dict[Field, int]
    absorbed_fields: list[Field]  # columns with cells that the terms let pass
    settled: dict[str, int]  # differences that are not pending, by kind
    zeros: Both[int] = Both(0, 0)  # noqa: RUF009  # one-sided keys that `absent_is_zero` took out of scope


def match_rows(
    db: Database,
    plan: ComparisonPlan,
    suspects: Both[Sql],
    sizes: Both[int],
    rows: Both[int],
    step: Callable[[float], None],
) -> MatchSummary:
    """Create the tables of differences from `suspects`, and count them. `step` is told the share that is done.

    `rows` counts all rows in scope, and `sizes` those in `suspects`. A strategy has shown the others to be unique and
    equal on both sides.
    """
    if not plan.identity:
        raise AgreementError("With no key, at least one column must be compared. Pair a column, or name a key.")
    find_ambiguous(db, plan, suspects, sizes, by_key=bool(plan.key))
    if plan.key:
        _match(db, plan, suspects, key_parts(db, plan, suspects, sizes), step)
    else:
        _match_whole_rows(db, plan, suspects)
    return summarise(db, plan, rows)


def summarise(db: Database, plan: ComparisonPlan, rows: Both[int]) -> MatchSummary:
    """Put the tables of differences in order, and count them. `rows` counts the rows in scope, a match's as one."""
    orders = {
        UNMATCHED_ROWS: [SIDE, *(field.column_sql for field in plan.identity)],
        CHANGED_ROWS: [field.cell("source") for field in plan.identity],
    }
    for table, order in orders.items():
        if 1 < one_row(db, f"SELECT count(*) FROM {table}")[0] <= MOST_IN_ORDER:
            db.execute(f"CREATE OR REPLACE TABLE {table} AS FROM {table} ORDER BY {', '.join(order)}")
    zeros = _set_zeros_aside(db, plan)
    return replace(_count(db, plan, Both(*(rows[side] - zeros[side] for side in SIDES))), zeros=zeros)


def has_only_zeros(plan: ComparisonPlan) -> Sql:
    """A condition on one side's row. An empty cell beside a zero is no amount, and one that is no number may be any."""
    numbers = [each for each in dict.fromkeys((*plan.compared, *plan.totalled)) if isinstance(each.form, NumberType)]
    zeros = {each: f"{each.number.typed(each.column_sql)} = {each.number.cast('0')}" for each in numbers}
    nothing = all_of(f"{each.column_sql} IS NULL OR {zero}" for each, zero in zeros.items())
    no_amount = all_of(_is_no_amount(each) for each in plan.compared if each.form.kind == "text")
    return f"coalesce({any_of(zeros.values())} AND {nothing} AND {no_amount}, false)"


def _is_no_amount(field: Field) -> Sql:
    """A column of amounts is taken for text where too few of its cells can be read, so text may hide an amount too."""
    cell, names = f"coalesce({field.column_sql}, '')", (field.names[side] or "" for side in SIDES)
    is_zero = matches(cell, r"\s*(?:[-+]?0+(?:[.,]0*)?)?\s*")
    if any(field.types[side] in ("number", "empty") for side in SIDES) or any(map(_NAMES_AN_AMOUNT.search, names)):
        return is_zero
    return f"{is_zero} OR NOT {matches(cell, _LIKE_AN_AMOUNT)}"


def _set_zeros_aside(db: Database, plan: ComparisonPlan) -> Both[int]:
    """Create ZERO_ROWS."""
    is_zero = has_only_zeros(plan) if plan.agreement.absent_is_zero else "false"
    db.execute(f"CREATE TABLE {ZERO_ROWS} AS FROM {UNMATCHED_ROWS} WHERE {is_zero}")
    counts = dict(db.execute(f"SELECT {SIDE}, count(*) FROM {ZERO_ROWS} GROUP BY 1").fetchall())
    if counts:
        db.execute(f"DELETE FROM {UNMATCHED_ROWS} WHERE {is_zero}")
    return Both(*(counts.get(side, 0) for side in SIDES))


def _match(
    db: Database,
    plan: ComparisonPlan,
    suspects: Both[Sql],
    rounds: Sequence[Sequence[Sql]],
    step: Callable[[float], None],
) -> None:
    """Join the sides on the key, and create CHANGED_ROWS and UNMATCHED_ROWS."""
    has_ambiguous = has_rows(db, AMBIGUOUS_KEYS)

    def unlike_rows(part: Sql) -> Sql:
        sides = [f"(FROM {suspects[side]} WHERE {part})" for side in SIDES]
        clear = f"own ANTI JOIN {AMBIGUOUS_KEYS} ON {same_row(plan.key, 'own', AMBIGUOUS_KEYS)}"
        return _joined(plan, *(f"(SELECT own.* FROM {rows} {clear})" if has_ambiguous else rows for rows in sides))

    for done, (part, *beside) in enumerate(rounds):
        others = {f"{CHANGED_ROWS}_{at}": each for at, each in enumerate(beside)}
        into = f"INSERT INTO {CHANGED_ROWS}" if done else f"CREATE TABLE {CHANGED_ROWS} AS"
        statements = [f"{into} {unlike_rows(part)}"]
        statements += [f"CREATE TABLE {table} AS {unlike_rows(each)}" for table, each in others.items()]
        at_once(db, statements, lambda cursor, statement: cursor.execute(statement))
        for table in others:
            db.execute(f"INSERT INTO {CHANGED_ROWS} FROM {table}; DROP TABLE {table}")
        step((done + 1) / len(rounds))
    values = ", ".join(
        f"coalesce({field.cell('source')}, {field.cell('target')}) AS {field.column_sql}" for field in plan.shown
    )
    db.execute(
        f"CREATE TABLE {UNMATCHED_ROWS} AS SELECT {SIDE}, {values}, {MOMENT}, {PENDING}, 0 AS {FINDING} "
        f"FROM {CHANGED_ROWS} WHERE {SIDE} IS NOT NULL"
    )
    db.execute(f"DELETE FROM {CHANGED_ROWS} WHERE {SIDE} IS NOT NULL")


def _joined(plan: ComparisonPlan, source: Sql, target: Sql) -> Sql:
    """A query for the changed rows, and in the same shape for the unmatched ones, which alone have a SIDE."""
    # A row with an empty key is ambiguous, so it does not come here. Only the join can leave a side's key empty.
    parts = plan.key if plan.agreement.nulls.in_key == "value" else plan.key[:1]
    no_source, no_target = (all_of(f"{alias}.{field.column_sql} IS NULL" for field in parts) for alias in "st")
    cells = ", ".join(
        f"s.{field.column_sql} AS {field.cell('source')}, t.{field.column_sql} AS {field.cell('target')}"
        for field in plan.shown
    )
    states = "".join(f", {cell_state(plan, field)} AS {field.finding_column}" for field in plan.compared)
    unlike = any_of(is_unlike(plan, f"s.{field.column_sql}", f"t.{field.column_sql}") for field in plan.compared)
    equals = "IS NOT DISTINCT FROM" if plan.agreement.nulls.in_key == "value" else "="
    on = all_of(f"s.{field.column_sql} {equals} t.{field.column_sql}" for field in plan.key)
    # Spelled out where they are constant, since the join would carry them for every row.
    moment = f"coalesce(s.{MOMENT}, t.{MOMENT})" if any(map(plan.dated_by, SIDES)) else "NULL::TIMESTAMP"
    pending = f"coalesce(s.{PENDING}, false)" if plan.agreement.settle_time is not None else "false"
    rows = f"""
        SELECT CASE WHEN {no_target} THEN 'source' WHEN {no_source} THEN 'target' END AS {SIDE},
            {cells}, {moment} AS {MOMENT}, {pending} AS {PENDING}
        FROM {source} s FULL JOIN {target} t ON {on}
        WHERE {no_source} OR {no_target} OR {unlike}"""
    if unparsed := [field for field in plan.shown if isinstance(field.form, UnparsedJson)]:
        settled = (
            f"{field.form.settled(field.cell(side))} AS {field.cell(side)}" for field in unparsed for side in SIDES
        )
        still_unlike = any_of(is_unlike(plan, field.cell("source"), field.cell("target")) for field in plan.compared)
        # OFFSET keeps the filter from being moved down, where it would parse the texts a second time.
        rows = f"SELECT * REPLACE ({', '.join(settled)}) FROM ({rows}) OFFSET 0"
        rows = f"FROM ({rows}) WHERE {SIDE} IS NOT NULL OR {still_unlike}"
    return f"SELECT *{states} FROM ({rows})"


def is_unlike(plan: ComparisonPlan, source: Sql, target: Sql) -> Sql:
    if plan.agreement.nulls.both == "different":
        return f"coalesce({source} <> {target}, true)"
    return f"{source} IS DISTINCT FROM {target}"


def cell_state(plan: ComparisonPlan, field: Field) -> Sql:
    """SQL for the first value of a field's finding column: NULL, ABSORBED, or 0 for a changed cell."""
    source, target = field.cell("source"), field.cell("target")
    branches = [f"WHEN {SIDE} IS NOT NULL OR NOT ({is_unlike(plan, source, target)}) THEN NULL"]
    if plan.agreement.nulls.one == "equal":
        branches.append(f"WHEN ({source} IS NULL) <> ({target} IS NULL) THEN {ABSORBED}")
    if tolerance := field.terms.tolerance:
        branches.append(f"WHEN {field.form.within(source, target, tolerance, plan.exact)} THEN {ABSORBED}")
    return f"CASE {' '.join(branches)} ELSE 0 END"


def _match_whole_rows(db: Database, plan: ComparisonPlan, suspects: Both[Sql]) -> None:
    """With no key, compare the sides as multisets: each surplus copy of a row is one unmatched row."""
    identity = ", ".join(field.column_sql for field in plan.compared)
    stacked = " UNION ALL ".join(
        f"SELECT *, {weight} AS weight FROM {suspects[side]}" for side, weight in zip(SIDES, (1, -1), strict=True)
    )

    def of_surplus_side(value: Sql) -> Sql:
        return f"if(sum(weight) > 0, min(if(weight > 0, {value}, NULL)), min(if(weight < 0, {value}, NULL)))"

    values = (
        f"{each.column_sql if each.role == 'compare' else of_surplus_side(each.column_sql)} AS v{each.at}"
        for each in plan.shown
    )
    renamed = ", ".join(f"v{field.at} AS {field.column_sql}" for field in plan.shown)
    db.execute(f"""
        CREATE TABLE {UNMATCHED_ROWS} AS
        SELECT if(surplus > 0, 'source', 'target') AS {SIDE}, {renamed},
            first AS {MOMENT}, young AS {PENDING}, 0 AS {FINDING}
        FROM (
            SELECT *, unnest(range(abs(surplus))) FROM (
                SELECT {", ".join(values)}, sum(weight)::BIGINT AS surplus, {of_surplus_side(MOMENT)} AS first,
                    {of_surplus_side(PENDING)} AS young
                FROM ({stacked}) GROUP BY {identity} HAVING sum(weight) <> 0
            )
        )""")
    cells = ", ".join(
        f"{field.column_sql} AS {field.cell('source')}, {field.column_sql} AS {field.cell('target')}"
        for field in plan.shown
    )
    states = "".join(f", 0 AS {field.finding_column}" for field in plan.compared)
    db.execute(
        f"CREATE TABLE {CHANGED_ROWS} AS SELECT {SIDE}, {cells}, {MOMENT}, {PENDING}{states} "
        f"FROM {UNMATCHED_ROWS} LIMIT 0"
    )


def _count(db: Database, plan: ComparisonPlan, rows: Both[int]) -> MatchSummary:
    ambiguous_rows = ", ".join(f"coalesce(sum({row_count_column(side)}), 0)" for side in SIDES)
    keys, null_keys, source_ambiguous, target_ambiguous = one_row(
        db, f"SELECT count(*), count(*) FILTER ({NULL_KEY}), {ambiguous_rows} FROM {AMBIGUOUS_KEYS}"
    )
    only_source, only_target, unmatched_pending = one_row(
        db,
        f"SELECT count(*) FILTER ({SIDE} = 'source'), count(*) FILTER ({SIDE} = 'target'), count(*) FILTER ({PENDING}) "
        f"FROM {UNMATCHED_ROWS}",
    )
    unlike_cells = _count_cells(db, {field: field.finding_column for field in plan.compared})
    changed_cells = _count_cells(db, {field: f"nullif({field.finding_column}, {ABSORBED})" for field in unlike_cells})
    is_changed = any_of(f"{field.finding_column} >= 0" for field in changed_cells)
    unlike, changed, changed_pending = one_row(
        db,
        f"SELECT count(*), count(*) FILTER ({is_changed}), count(*) FILTER ({PENDING} AND {is_changed}) "
        f"FROM {CHANGED_ROWS}",
    )
    matched = rows.source - source_ambiguous - only_source
    if matched != rows.target - target_ambiguous - only_target or matched < unlike:
        raise UnequalSums
    counts = Counts(
        source_rows=rows.source,
        target_rows=rows.target,
        ambiguous_keys=keys,
        source_set_aside=source_ambiguous,
        target_set_aside=target_ambiguous,
        only_in_source=only_source,
        only_in_target=only_target,
        matched=matched,
        changed=changed,
        equal=matched - changed,
        within_tolerance=unlike - changed,
        null_keys=null_keys,
        pending=unmatched_pending + changed_pending,
    )
    return MatchSummary(
        counts,
        changed_cells,
        [field for field, count in unlike_cells.items() if count > changed_cells.get(field, 0)],
        {
            "only_in_source": only_source - unmatched_pending,
            "only_in_target": only_target,
            "changed": changed - changed_pending,
        },
    )


def _count_cells(db: Database, values: dict[Field, Sql]) -> dict[Field, int]:
    """For each field whose value is not always NULL among the changed rows, how often it is filled."""
    counts = ", ".join(f"count({value})" for value in values.values())
    found = one_row(db, f"SELECT {counts} FROM {CHANGED_ROWS}") if values else ()
    return {field: count for field, count in zip(values, found, strict=True) if count}
