"""Sets aside the rows whose key repeats or is empty, since no partner can be told for them."""

from recon_core.agreement import SIDES
from recon_core.comparison.plan import ComparisonPlan
from recon_core.comparison.prepare import same_row
from recon_core.comparison.tables import (
    AMBIGUOUS_KEYS,
    AMBIGUOUS_ROWS,
    FINDING,
    KEY_ID,
    MOMENT,
    NULL_KEY,
    REPEATED_KEYS,
    SIDE,
    row_count_column,
)
from recon_core.duck import Database, Sql, at_once, has_rows, literals, one_row
from recon_core.result import Both

_MANY_ROWS = 2_000_000  # from here on, a bitmap or sorted hashes are quicker than grouping keys
_BITS_PER_KEY, _MOST_BITS = 16, 500_000_000
_HASHES_AT_ONCE = 50_000_000
_MOST_CANDIDATES = 20_000


def find_ambiguous(db: Database, plan: ComparisonPlan, suspects: Both[Sql], sizes: Both[int], *, by_key: bool) -> None:
    """Create AMBIGUOUS_KEYS and AMBIGUOUS_ROWS, which stay empty unless rows are matched `by_key` alone."""
    key = ", ".join(field.column_sql for field in plan.identity)
    db.execute(f"CREATE TABLE {REPEATED_KEYS} AS SELECT {key} FROM {suspects.source} LIMIT 0")
    if by_key:
        for found in at_once(db, SIDES, lambda cursor, side: _repeated_keys(cursor, plan, suspects[side], sizes[side])):
            db.execute(f"INSERT INTO {REPEATED_KEYS} {found}")
    db.execute(
        f"CREATE OR REPLACE TABLE {REPEATED_KEYS} AS SELECT row_number() OVER (ORDER BY {key}) AS {KEY_ID}, * "
        f"FROM (SELECT DISTINCT * FROM {REPEATED_KEYS})"
    )
    values = ", ".join(f"{field.form.settled(f'own.{field.column_sql}')} AS {field.column_sql}" for field in plan.shown)
    any_found = has_rows(db, REPEATED_KEYS)
    copies = (
        f"SELECT {KEY_ID}, '{side}' AS {SIDE}, {values}, {MOMENT} FROM {suspects[side]} own "
        f"JOIN {REPEATED_KEYS} ON {same_row(plan.identity, 'own', REPEATED_KEYS)} WHERE {any_found}"
        for side in SIDES
    )
    db.execute(f"CREATE TABLE {AMBIGUOUS_ROWS} AS {' UNION ALL '.join(copies)}")
    db.execute(f"""
        CREATE TABLE {AMBIGUOUS_KEYS} AS
        SELECT {KEY_ID}, {key}, {plan.null_key} AS {NULL_KEY},
            count(*) FILTER ({SIDE} = 'source') AS {row_count_column("source")},
            count(*) FILTER ({SIDE} = 'target') AS {row_count_column("target")},
            min({MOMENT}) AS {MOMENT}, 0 AS {FINDING}
        FROM {AMBIGUOUS_ROWS} GROUP BY ALL ORDER BY {KEY_ID}""")


def _repeated_keys(db: Database, plan: ComparisonPlan, rows: Sql, size: int) -> Sql:
    """A query for the keys that repeat or have a NULL, over a relation of `size` normalised rows."""
    key = ", ".join(field.column_sql for field in plan.key)
    null_key = plan.null_key
    hashed = f"if({null_key}, 0, hash({key}))"
    hashes = None
    if size >= _MANY_ROWS:
        hashes = [] if _are_distinct_integers(db, plan, rows, size) else _suspect_hashes(db, hashed, rows, size)
    if hashes is not None:
        # Equal keys have equal hashes, so a hash that occurs once clears its key. The rest are grouped by value.
        rows += f" WHERE {hashed} IN (SELECT unnest([{literals(hashes)}]::UBIGINT[]))" if hashes else " WHERE false"
    return f"SELECT {key} FROM {rows} GROUP BY {key} HAVING count(*) > 1 OR {null_key}"


def _are_distinct_integers(db: Database, plan: ComparisonPlan, rows: Sql, size: int) -> bool:
    """Whether a bitmap of the keys has a bit for each row. False too where no small bitmap can hold them."""
    field, *others = plan.key
    if others or field.form.storage_type != "BIGINT":
        return False
    least, greatest = one_row(db, f"SELECT min({field.column_sql}), max({field.column_sql}) FROM {rows}")
    if least is None or not size <= greatest - least + 1 <= min(size * _BITS_PER_KEY, _MOST_BITS):
        return False
    bitmap = f"bitstring_agg({field.column_sql}, ({least})::BIGINT, ({greatest})::BIGINT)"
    return bool(one_row(db, f"SELECT bit_count({bitmap}) = count(*) FROM {rows}")[0])


def _suspect_hashes(db: Database, hashed: Sql, rows: Sql, size: int) -> list[int] | None:
    """The hashes that are 0 or occur more than once, or None if there are too many to list."""
    import numpy

    parts, found = size // _HASHES_AT_ONCE + 1, []
    for part in range(parts):
        in_part = f"h % {parts} = {part}" if parts > 1 else "true"
        hashes = numpy.asarray(db.execute(f"SELECT {hashed} AS h FROM {rows} WHERE {in_part}").fetchnumpy()["h"])
        hashes.sort()
        found += [0] if len(hashes) and not hashes[0] else []
        found += numpy.unique(hashes[1:][hashes[1:] == hashes[:-1]])[: _MOST_CANDIDATES + 1].tolist()
    return found if len(found) <= _MOST_CANDIDATES else None
