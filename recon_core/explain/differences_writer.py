"""Writes every difference to one Parquet file. `result.differences` describes and reads it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import (
    AMBIGUOUS_KEYS,
    AMBIGUOUS_ROWS,
    CHANGED_ROWS,
    EXPLAINED_ROWS,
    FINDING,
    KEY_ID,
    MOMENT,
    NULL_KEY,
    PENDING,
    ROW_ID,
    SIDE,
    UNMATCHED_ROWS,
)
from recon_core.duck import Database, Sql, literal, literals, one_row
from recon_core.explain.masking import Mask
from recon_core.explain.stories import Story
from recon_core.result.differences import MOST_IN_ORDER

_NO_TEXT = "NULL::VARCHAR"
_TABLES = (AMBIGUOUS_KEYS, UNMATCHED_ROWS, CHANGED_ROWS)
WRITING = (
    "FORMAT parquet, PARQUET_VERSION v2, COMPRESSION zstd, COMPRESSION_LEVEL 1, DICTIONARY_SIZE_LIMIT 4096, "
    "WRITE_BLOOM_FILTER false"
)


def write_differences(db: Database, plan: ComparisonPlan, stories: Sequence[Story], mask: Mask, path: Path) -> None:
    by_number = {part.number: story.id for story in stories for part in story.parts}
    ids = f"[{literals(by_number[number] for number in sorted(by_number))}]::VARCHAR[]"
    # For each column only its own findings, or the SQL would grow with the square of the changed columns.
    branches: dict[Field, list[Sql]] = {}
    for part in (part for story in stories for part in story.parts):
        if part.field:
            branches.setdefault(part.field, []).append(f"WHEN {part.number} THEN {literal(by_number[part.number])}")

    def cells(value: Callable[[Field, SideName], Sql], *, with_findings: bool = False) -> Sql:
        values = [f"{value(field, side)} AS {side}_{field.at}" for field in plan.shown for side in SIDES]
        for field in plan.compared:
            own = (
                f"CASE {field.finding_column} {' '.join(branches[field])} END"
                if with_findings and field in branches
                else _NO_TEXT
            )
            values.append(f"{own} AS finding_{field.at}")
        return ", ".join(values)

    def facts(number: Sql, kind: Sql, pending: Sql) -> Sql:
        day = f"{MOMENT}::DATE::VARCHAR"
        return f"{number} AS id, {kind} AS kind, {pending} AS pending, ({ids})[{FINDING}] AS finding, {day} AS day"

    def copy(side: SideName) -> Sql:
        row = ", ".join(mask.shown(field, field.column_sql, KEY_ID, side, copy=True) for field in plan.shown)
        return f"WHEN '{side}' THEN to_json([{row}])::VARCHAR"

    def copies(side: SideName) -> Sql:
        # Lists of texts are gathered and sorted in half the time that lists of lists take.
        rows = f"list_sort(list(copy) FILTER ({SIDE} = '{side}'))"
        return f"'[' || array_to_string({rows}, ',') || ']' AS {side}_copies"

    keys, unmatched, changed = sizes = [one_row(db, f"SELECT count(*) FROM {table}")[0] for table in _TABLES]
    if not any(sizes):
        write_no_differences(db, plan, path)
        return
    no_copies = f"{_NO_TEXT} AS source_rows, {_NO_TEXT} AS target_rows"
    each_copy = f"SELECT {KEY_ID}, {SIDE}, CASE {SIDE} {' '.join(map(copy, SIDES))} END AS copy FROM {AMBIGUOUS_ROWS}"
    all_copies = f"SELECT {KEY_ID}, {', '.join(map(copies, SIDES))} FROM ({each_copy}) GROUP BY {KEY_ID}"
    unmatched_id, changed_id = f"rowid + {keys + 1}", f"{ROW_ID} + {keys + unmatched + 1}"

    def key_cell(field: Field, side: SideName) -> Sql:
        return mask.shown(field, field.column_sql, KEY_ID) if field.role == "key" else _NO_TEXT

    def unmatched_cell(field: Field, side: SideName) -> Sql:
        return f"if({SIDE} = '{side}', {mask.shown(field, field.column_sql, unmatched_id, side)}, NULL)"

    parts = (
        f"""SELECT {facts(KEY_ID, f"if({NULL_KEY}, 'null_key', 'duplicate_key')", "false")},
            {cells(key_cell)},
            source_copies AS source_rows, target_copies AS target_rows
        FROM (FROM {AMBIGUOUS_KEYS} JOIN ({all_copies}) USING ({KEY_ID}) ORDER BY {KEY_ID})""",
        f"""SELECT {facts(unmatched_id, f"'only_in_' || {SIDE}", PENDING)},
            {cells(unmatched_cell)},
            {no_copies}
        FROM {UNMATCHED_ROWS}""",
        f"""SELECT {facts(changed_id, "'changed'", PENDING)},
            {cells(lambda field, side: mask.shown(field, field.cell(side), changed_id, side), with_findings=True)},
            {no_copies}
        FROM {EXPLAINED_ROWS} WHERE {FINDING} IS NOT NULL""",
    )
    rows = " UNION ALL ".join(part for part, size in zip(parts, sizes, strict=True) if size)
    ordered = max(unmatched, changed) <= MOST_IN_ORDER
    db.execute(f"COPY ({rows}) TO {literal(str(path))} ({WRITING}, PRESERVE_ORDER {ordered})")


def write_no_differences(db: Database, plan: ComparisonPlan, path: Path) -> None:
    """The same file with no rows, for a run that found none or compares only totals."""
    texts = ["kind", "finding", "day", "source_rows", "target_rows", *(f"finding_{each.at}" for each in plan.compared)]
    texts += [f"{side}_{field.at}" for field in plan.shown for side in SIDES]
    columns = ", ".join(f"{_NO_TEXT} AS {name}" for name in texts)
    db.execute(
        f"COPY (SELECT 0::BIGINT AS id, false AS pending, {columns} LIMIT 0) TO {literal(str(path))} (FORMAT parquet)"
    )
