"""`join`: one database holds both sides, so it matches them itself. Only suspect rows leave it."""

from recon_core.agreement import SIDES
from recon_core.duck import Sql
from recon_core.result import Both
from recon_core.strategies.canonical import Unfit
from recon_core.strategies.checksum import FEW_ROWS, WHOLE_HASH, Suspects
from recon_core.strategies.prints import INTEGER, Prints


def suspect_keys(prints: Both[Prints]) -> Sql:
    """A query for `k`, the hashes of the suspect keys. The hash only brings rows together; their text is compared."""
    plan = prints.source.plan
    cells = plan.key + plan.compared
    stacked = " UNION ALL ".join(
        f"SELECT {prints[side].hash(plan.identity)} AS k, {prints[side].text(cells)} AS whole, "
        f"{weight} AS weight, {prints[side].odd()} AS odd FROM ({prints[side].rows(cells)}) {side}_in_scope"
        for side, weight in zip(SIDES, (1, -1), strict=True)
    )
    once = " OR COUNT(*) <> 2" * bool(plan.key)
    unlike = f"SUM(weight) <> 0 OR SUM(odd) > 0 OR MIN(whole) <> MAX(whole){once}"
    return f"SELECT k FROM ({stacked}) both_sides GROUP BY k HAVING {unlike}"


def unmatched_keys(prints: Both[Prints], rows: int) -> Suspects:
    most = max(rows // 2, FEW_ROWS)
    query = prints.source.dialect.limit(suspect_keys(prints), most + 1)
    prints.source.land("suspect_keys", [("k", INTEGER)], f"FROM ({query}) suspects", "Match the sides")
    found = prints.source.db.execute("SELECT r0 FROM suspect_keys ORDER BY 1").fetchall()
    if len(found) > most:
        raise Unfit("most rows differ, so nearly all of them would have been fetched anyway")
    return Suspects(WHOLE_HASH, [row[0] for row in found])
