"""Splits the keys into parts that are joined one after another, so that the join's table fits in memory."""

from itertools import pairwise

from recon_core.comparison.plan import Field, Plan
from recon_core.duck import Database, Sql, literal, one_row

_CELLS_PER_PART = 56_000_000
# Each part may read both sides again. Beyond this many it is quicker to let the parts grow, and spill to disk.
_MOST_PARTS = 12
_SAMPLED_KEYS = 10_000


def key_parts(db: Database, plan: Plan, rows: Sql, size: int) -> list[Sql]:
    """Conditions of which each key without a NULL passes exactly one. `rows` is the larger side, of `size` rows.

    Both sides hold the key in one type, so equal keys fall in the same part.
    """
    count = min(size * len(plan.shown) // _CELLS_PER_PART + 1, _MOST_PARTS)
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
