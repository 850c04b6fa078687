"""Finds the keys that repeat or have a NULL part."""

from recon_core.comparison.plan import Plan
from recon_core.duck import Database, Sql, any_of, literals

_MANY_ROWS = 2_000_000  # from here on, sorting hashes is quicker than grouping keys
_HASHES_AT_ONCE = 50_000_000
_MOST_CANDIDATES = 20_000


def repeated_keys(db: Database, plan: Plan, rows: Sql, size: int) -> Sql:
    """A query for them, over a relation of `size` normalised rows."""
    key = ", ".join(field.held for field in plan.key)
    null_key = any_of(f"{field.held} IS NULL" for field in plan.key)
    if size >= _MANY_ROWS and (hashes := _repeated_hashes(db, f"hash({key})", rows, size)) is not None:
        # Equal keys have equal hashes, so a hash that occurs once clears its key. The rest are grouped by value.
        rows = f"{rows} WHERE {null_key} OR hash({key}) IN (SELECT unnest([{literals(hashes)}]::UBIGINT[]))"
    return f"SELECT {key} FROM {rows} GROUP BY {key} HAVING count(*) > 1 OR {null_key}"


def _repeated_hashes(db: Database, hashed: Sql, rows: Sql, size: int) -> list[int] | None:
    """None where there are too many to list."""
    import numpy

    parts, found = size // _HASHES_AT_ONCE + 1, []
    for part in range(parts):
        hashes = db.execute(f"SELECT {hashed} AS h FROM {rows} WHERE h % {parts} = {part}").fetchnumpy()["h"]
        hashes = numpy.asarray(hashes)
        hashes.sort()
        found += numpy.unique(hashes[1:][hashes[1:] == hashes[:-1]])[: _MOST_CANDIDATES + 1].tolist()
    return found if len(found) <= _MOST_CANDIDATES else None
