"""Splits the keys into parts that are joined apart, so that the join fits in memory and uses more than one core."""

from itertools import pairwise

from recon_core.agreement import SIDES
from recon_core.comparison.plan import Field, Plan
from recon_core.duck import Database, Sql, literal, one_row
from recon_core.result import Both

_CELLS_PER_PART = 56_000_000
# Each part may read both sides again. Beyond this many it is quicker to let the parts grow, and spill to disk.
_MOST_PARTS = 12
_SAMPLED_KEYS = 10_000
# DuckDB gives each core a group of this many rows, so one core would join a short, wide table alone.
_ROW_GROUP = 122_880
_CELLS_FOR_TWO_CORES = 5_000_000


def key_parts(db: Database, plan: Plan, rows: Both[Sql], sizes: Both[int]) -> list[list[Sql]]:
    """Conditions of which each key without a NULL passes exactly one, in rounds whose parts are joined at once.

    Both sides hold the key in one type, so equal keys share a part.
    """
    size = max(sizes.source, sizes.target)
    cells = size * len(plan.shown)
    rounds = min(cells // _CELLS_PER_PART + 1, _MOST_PARTS)
    if rounds == 1 and size <= _ROW_GROUP and cells >= _CELLS_FOR_TWO_CORES:
        return [_split(db, plan, rows, sizes, 2)]
    return [[part] for part in _split(db, plan, rows, sizes, rounds)]


def _split(db: Database, plan: Plan, rows: Both[Sql], sizes: Both[int], count: int) -> list[Sql]:
    if count == 1:
        return ["true"]
    hashed = f"(hash({', '.join(field.held for field in plan.key)}) >> 8)"
    shares = [part / count for part in range(1, count)]
    quantiles = ", ".join(f"quantile_disc({field.held}, {shares})::VARCHAR[]" for field in plan.key)
    larger = max(SIDES, key=lambda side: sizes[side])
    sampled = f"{rows[larger]} WHERE {hashed} % {sizes[larger] // _SAMPLED_KEYS + 1} = 0"
    found = one_row(db, f"SELECT {quantiles} FROM {sampled}")
    for field, bounds in zip(plan.key, found, strict=True):
        if bounds and len(set(bounds)) == len(shares):
            # A side that is stored in the order of its key is then read only once in all.
            ranges = _ranges(field, bounds)
            if all(plan.tables[side].in_memory or _skips_soundly(db, rows[side], ranges) for side in SIDES):
                return ranges
    return [f"{hashed} % {count} = {part}" for part in range(count)]


def _ranges(field: Field, bounds: list[str]) -> list[Sql]:
    held, ends = field.held, [f"CAST({literal(bound)} AS {field.form.held_as})" for bound in bounds]
    between = (f"{held} >= {low} AND {held} < {high}" for low, high in pairwise(ends))
    return [f"{held} < {ends[0]}", *between, f"{held} >= {ends[-1]}"]


def _skips_soundly(db: Database, rows: Sql, ranges: list[Sql]) -> bool:
    """A range in WHERE skips a Parquet file's row groups by their statistics. Wrong ones would hide rows."""
    held = one_row(db, f"SELECT {', '.join(f'count(if({each}, 1, NULL))' for each in ranges)} FROM {rows}")
    return held == tuple(one_row(db, f"SELECT count(*) FROM {rows} WHERE {each}")[0] for each in ranges)
