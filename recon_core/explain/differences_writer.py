"""Writes every difference to one Parquet file. `result.differences` describes and reads it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.plan import Field, Plan
from recon_core.duck import Database, Sql, literal, literals, one_row
from recon_core.explain.assign import Assigned
from recon_core.explain.findings import finding_ids
from recon_core.explain.masking import Mask
from recon_core.result.differences import MOST_IN_ORDER

_NO_TEXT = "NULL::VARCHAR"
_TABLES = ("ambiguous", "lone", "paired")
_WRITING = (
    "FORMAT parquet, PARQUET_VERSION v2, COMPRESSION zstd, COMPRESSION_LEVEL 1, DICTIONARY_SIZE_LIMIT 4096, "
    "WRITE_BLOOM_FILTER false"
)


def write_differences(db: Database, plan: Plan, assigned: Sequence[Assigned], mask: Mask, path: Path) -> None:
    ids = f"[{literals(finding_ids(assigned))}]::VARCHAR[]"
    changed = {each.field for each in assigned}

    def cells(value: Callable[[Field, SideName], Sql], *, paired: bool = False) -> Sql:
        values = [f"{value(field, side)} AS {side}_{field.at}" for field in plan.shown for side in SIDES]
        for field in plan.compared:
            own = f"if(f{field.at} > 0, ({ids})[f{field.at}], NULL)" if paired and field in changed else _NO_TEXT
            values.append(f"{own} AS finding_{field.at}")
        return ", ".join(values)

    def facts(number: Sql, kind: Sql, pending: Sql) -> Sql:
        day = "moment::DATE::VARCHAR"
        return f"{number} AS id, {kind} AS kind, {pending} AS pending, ({ids})[finding] AS finding, {day} AS day"

    def copies(side: SideName) -> Sql:
        row = ", ".join(mask.shown(field, field.held, "id", side, copy=True) for field in plan.shown)
        return f"to_json(list_sort(list([{row}]) FILTER (side = '{side}')))::VARCHAR AS {side}_copies"

    keys, lone, paired = sizes = [one_row(db, f"SELECT count(*) FROM {table}")[0] for table in _TABLES]
    if not any(sizes):
        write_no_differences(db, plan, path)
        return
    no_copies = f"{_NO_TEXT} AS source_rows, {_NO_TEXT} AS target_rows"
    all_copies = f"SELECT id, {', '.join(map(copies, SIDES))} FROM aside GROUP BY id"
    lone_id, paired_id = f"rowid + {keys + 1}", f"row + {keys + lone + 1}"
    parts = (
        f"""SELECT {facts("id", "if(null_key, 'null_key', 'duplicate_key')", "false")},
            {cells(lambda field, side: mask.shown(field, field.held, "id") if field.role == "key" else _NO_TEXT)},
            source_copies AS source_rows, target_copies AS target_rows
        FROM (FROM ambiguous JOIN ({all_copies}) USING (id) ORDER BY id)""",
        f"""SELECT {facts(lone_id, "'only_in_' || side", "fresh")},
            {cells(lambda field, side: f"if(side = '{side}', {mask.shown(field, field.held, lone_id, side)}, NULL)")},
            {no_copies}
        FROM lone""",
        f"""SELECT {facts(paired_id, "'changed'", "fresh")},
            {cells(lambda field, side: mask.shown(field, f"{side[0]}{field.at}", paired_id, side), paired=True)},
            {no_copies}
        FROM judged WHERE finding IS NOT NULL""",
    )
    rows = " UNION ALL ".join(part for part, size in zip(parts, sizes, strict=True) if size)
    ordered = max(lone, paired) <= MOST_IN_ORDER
    db.execute(f"COPY ({rows}) TO {literal(str(path))} ({_WRITING}, PRESERVE_ORDER {ordered})")


def write_no_differences(db: Database, plan: Plan, path: Path) -> None:
    """The same file with no rows, for a run that found none or compares only totals."""
    texts = ["kind", "finding", "day", "source_rows", "target_rows", *(f"finding_{each.at}" for each in plan.compared)]
    texts += [f"{side}_{field.at}" for field in plan.shown for side in SIDES]
    columns = ", ".join(f"{_NO_TEXT} AS {name}" for name in texts)
    db.execute(
        f"COPY (SELECT 0::BIGINT AS id, false AS pending, {columns} LIMIT 0) TO {literal(str(path))} (FORMAT parquet)"
    )
