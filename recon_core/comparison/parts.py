"""Splits the keys into parts that are joined apart, so that the join fits in memory and uses more than one core."""

from itertools import pairwise

from recon_core.comparison.plan import Field, Plan
from recon_core.duck import Database, Sql, literal, one_row

_CELLS_PER_PART = 56_000_000
# Each part may read both sides again. Beyond this many it is quicker to let the parts grow, and spill to disk.
_MOST_PARTS = 12
_SAMPLED_KEYS = 10_000
# DuckDB gives each core a group of this many rows, so one core would join a short, wide table alone.
_ROW_GROUP = 122_880
_CELLS_FOR_TWO_CORES = 5_000_000


def key_parts(db: Database, plan: Plan, rows: Sql, size: int) -> list[list[Sql]]:
    """Conditions of which each key without a NULL passes exactly one, in rounds whose parts are joined at once.

    `rows` is the larger side, of `size` rows. Both sides hold the key in one type, so equal keys share a part.
    """
    cells = size * len(plan.shown)
    rounds = min(cells // _CELLS_PER_PART + 1, _MOST_PARTS)
    if rounds == 1 and size <= _ROW_GROUP and cells >= _CELLS_FOR_TWO_CORES:
        return [_split(db, plan, rows, size, 2)]
    return [[part] for part in _split(db, plan, rows, size, rounds)]


def _split(db: Database, plan: Plan, rows: Sql, size: int, count: int) -> list[Sql]:
    if count == 1:
        return ["true"]
    hashed = f"(hash({', '.join(field.held for field in plan.key)}) >> 8)"
    shares = [part / count for part in range(1, count)]
    quantiles = ", ".join(f"quantile_disc({field.held}, {shares})::VARCHAR[]" for field in plan.key)
    found = one_row(db, f"SELECT {quantiles} FROM {rows} WHERE {hashed} % {size // _SAMPLED_KEYS + 1} = 0")
    for field, bounds in zip(plan.key, found, strict=True):
        if bounds and len(set(bounds)) == len(shares):
            # A side that is stored in the order of its key is then read only once in all.
            return _ranges(field, bounds)
    return [f"{hashed} % {count} = {part}" for part in range(count)]


def _ranges(field: Field, bounds: list[str]) -> list[Sql]:
    held, ends = field.held, [f"CAST({literal(bound)} AS {field.form.held_as})" for bound in bounds]
    between = (f"{held} >= {low} AND {held} < {high}" for low, high in pairwise(ends))
    return [f"{held} < {ends[0]}", *between, f"{held} >= {ends[-1]}"]
