"""Splits the keys into parts, so that the join of each stays in memory."""

from itertools import pairwise

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import AMBIGUOUS_ROWS, SIDE
from recon_core.duck import Database, Sql, literal, one_row
from recon_core.result import Both

_CELLS_PER_PART = 56_000_000
# Each part may read both sides again. Beyond this many it is quicker to let the parts grow, and spill to disk.
_MOST_PARTS = 12
_SAMPLED_KEYS = 10_000
# DuckDB gives each core a group of this many rows, so one core would join a short, wide table alone.
_ROW_GROUP = 122_880
_CELLS_FOR_TWO_CORES = 5_000_000


def key_parts(db: Database, plan: ComparisonPlan, rows: Both[Sql], sizes: Both[int]) -> list[list[Sql]]:
    """Rounds of parts to join in parallel. AMBIGUOUS_ROWS must exist.

    A part is a condition, and each key that is not ambiguous meets exactly one. Both sides store the key in one type,
    so equal keys share a part. A side stored in key order is read once, and a shuffled one once a part.
    """
    size = max(sizes.source, sizes.target)
    cells = size * len(plan.shown)
    rounds = min(cells // _CELLS_PER_PART + 1, _MOST_PARTS)
    if rounds == 1 and size <= _ROW_GROUP and cells >= _CELLS_FOR_TWO_CORES:
        return [_split(db, plan, rows, sizes, 2)]
    return [[part] for part in _split(db, plan, rows, sizes, rounds)]


def _split(db: Database, plan: ComparisonPlan, rows: Both[Sql], sizes: Both[int], count: int) -> list[Sql]:
    if count == 1:
        return ["true"]
    hashed = f"(hash({', '.join(field.column_sql for field in plan.key)}) >> 8)"
    shares = [part / count for part in range(1, count)]
    quantiles = ", ".join(f"quantile_disc({field.column_sql}, {shares})::VARCHAR[]" for field in plan.key)
    larger = max(SIDES, key=lambda side: sizes[side])
    sampled = f"{rows[larger]} WHERE {hashed} % {sizes[larger] // _SAMPLED_KEYS + 1} = 0"
    found = one_row(db, f"SELECT {quantiles} FROM {sampled}")
    for field, bounds in zip(plan.key, found, strict=True):
        # No range holds a NULL.
        if bounds and len(set(bounds)) == len(shares) and plan.agreement.nulls.in_key != "value":
            # A side that is stored in the order of its key is then read only once in all.
            ranges = _ranges(field, bounds)
            on_disk = (side for side in SIDES if not plan.tables[side].in_memory)
            if all(_skips_soundly(db, rows[side], ranges, sizes[side] - _empty(db, field, side)) for side in on_disk):
                return ranges
    return [f"{hashed} % {count} = {part}" for part in range(count)]


def _ranges(field: Field, bounds: list[str]) -> list[Sql]:
    stored, ends = field.column_sql, [f"CAST({literal(bound)} AS {field.form.storage_type})" for bound in bounds]
    between = (f"{stored} >= {low} AND {stored} < {high}" for low, high in pairwise(ends))
    return [f"{stored} < {ends[0]}", *between, f"{stored} >= {ends[-1]}"]


def _empty(db: Database, field: Field, side: SideName) -> int:
    """How many of a side's rows lack this part of the key."""
    rows = f"{AMBIGUOUS_ROWS} WHERE {SIDE} = '{side}' AND {field.column_sql} IS NULL"
    return int(one_row(db, f"SELECT count(*) FROM {rows}")[0])


def _skips_soundly(db: Database, rows: Sql, ranges: list[Sql], size: int) -> bool:
    """Whether filtering by the ranges finds `size` rows, each in its own range.

    A range in WHERE skips, or may take whole, a Parquet file's row groups by their statistics, which can be wrong.
    Each range is counted again, which the optimizers that `duck.connect` turns off would take for granted.
    """
    counts = [one_row(db, f"SELECT count(*), count(if({each}, 1, NULL)) FROM {rows} WHERE {each}") for each in ranges]
    return all(found == inside for found, inside in counts) and sum(found for found, _ in counts) == size
