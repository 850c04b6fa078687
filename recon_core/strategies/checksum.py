"""`checksum`: each side sums its rows' hashes in buckets chosen by the key. Only rows of unequal buckets leave."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from recon_core.agreement import SIDES
from recon_core.duck import Sql, one_row
from recon_core.result import Both
from recon_core.strategies.canonical import Unfit
from recon_core.strategies.prints import INTEGER, TEXT, Prints

_ROWS_PER_BUCKET = 16
_FEWEST_BUCKETS, _MOST_BUCKETS = 4096, 2**20
FEW_ROWS = 1000  # below this, fetching the suspects is never dearer than starting again
WHOLE_HASH = 2**60


@dataclass(frozen=True)
class Suspects:
    """The rows whose key's hash leaves one of these remainders."""

    modulus: int
    remainders: list[int]


def unequal_buckets(prints: Both[Prints], rows: int) -> Suspects:
    db = prints.source.db
    buckets = min(max(rows // _ROWS_PER_BUCKET, _FEWEST_BUCKETS), _MOST_BUCKETS)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda side: _sum_buckets(prints[side].on_own_cursor(), buckets), SIDES))
    # A bucket with a repeated or empty key has no sum, so it equals nothing.
    both = "source_buckets s FULL JOIN target_buckets t USING (r0)"
    unequal = db.execute(f"SELECT r0 FROM {both} WHERE NOT coalesce(s.r1 = t.r1, false) ORDER BY 1").fetchall()
    if rows > FEW_ROWS and 2 * len(unequal) > one_row(db, f"SELECT count(*) FROM {both}")[0]:
        raise Unfit("most buckets differ, so nearly every row would have been fetched anyway")
    return Suspects(buckets, [row[0] for row in unequal])


def _sum_buckets(prints: Prints, buckets: int) -> None:
    plan, dialect = prints.plan, prints.dialect
    cells = plan.key + plan.compared
    whole, rows = prints.hash(cells), prints.rows(cells)
    hashed = f"SELECT {prints.hash(plan.identity)} AS k, {whole} AS h, {prints.odd()} AS odd FROM ({rows}) in_scope"
    placed = f"SELECT MOD(k, {buckets}) AS bucket, k, h, odd FROM ({hashed}) hashed"
    sound: Sql = "SUM(odd) = 0" + " AND COUNT(*) = COUNT(DISTINCT k)" * bool(plan.key)
    checksum = dialect.concat([dialect.integer_text("COUNT(*)"), "':'", dialect.sum_text("h")])
    sums = f"SELECT bucket, CASE WHEN {sound} THEN {checksum} END AS total FROM ({placed}) placed GROUP BY bucket"
    prints.land(
        f"{prints.side}_buckets", [("bucket", INTEGER), ("total", TEXT)], f"FROM ({sums}) sums", "Sum checksums"
    )
