"""`join` and `checksum`: the databases find the rows that may differ, and only those are fetched."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.aggregates import LocalAggregates, SideAggregates
from recon_core.comparison.prepare import prepare
from recon_core.comparison.tables import (
    MOMENT,
    PENDING,
    SUSPECT_KEYS,
    checksums_table,
    in_scope_table,
    raw_column,
    suspects_table,
    update_times_table,
)
from recon_core.duck import Sql, one_row
from recon_core.result import Both
from recon_core.strategies.aggregates import RemoteAggregates
from recon_core.strategies.candidates import Candidates, Strategy, count_updated_locally
from recon_core.strategies.canonical import CannotPushDown, Spelling
from recon_core.strategies.fingerprints import (
    MOST_BUCKETS,
    TEXT,
    LocalFingerprints,
    RemoteFingerprints,
    RowFingerprints,
)
from recon_core.strategies.floats import INTEGER
from recon_core.strategies.join import MATCH_SIDES, Join
from recon_core.strategies.out_of_scope import OutOfScopeRows
from recon_core.strategies.sides import Sides

_ROWS_PER_BUCKET = 16
_FEWEST_BUCKETS = 4096
FEW_ROWS = 1000  # below this, fetching the suspects is never dearer than starting again
WHOLE_HASH = 2**60
FETCH_SUSPECTS = "Fetch the suspect rows"
_STAMPS_SAMPLED = 20_000


@dataclass(frozen=True)
class Suspects:
    """The rows whose key's hash leaves one of these remainders."""

    modulus: int
    remainders: list[int]
    query: Sql | None = None  # that gives the remainders, where the database itself found them


def pushed_down(sides: Sides, strategy: Strategy, reason: str) -> Candidates:
    """Find and fetch the rows that may differ.

    `CannotPushDown` is raised before any table is prepared, so that `copy` can start afresh.
    """
    db = sides.db
    # With no rows yet, the databases' declared types already settle each column's common type.
    outline = sides.plan({side: [remote.no_rows()] for side, remote in sides.remotes.items()}, "Learn types")
    if outline.ambiguities:
        raise CannotPushDown("how a file's numbers or dates are read depends on the other side's values")
    spelling = Spelling.between(outline, sides.remotes)
    remote = {side: RemoteFingerprints(db, outline, each, spelling) for side, each in sides.remotes.items()}
    for each in remote.values():
        _check_can_push_down(each)
    fingerprints: Both[RowFingerprints] = Both(
        *(remote.get(side) or LocalFingerprints(db, outline, side, spelling=spelling) for side in SIDES)
    )
    sides.progress("Adding up totals in the database", 0.15)
    counted = {side: RemoteAggregates(each, OutOfScopeRows(each)) for side, each in remote.items()}
    sizes = {side: sum(bucket.rows for bucket in aggregates.buckets()) for side, aggregates in counted.items()}
    rows = max(sizes.values())

    sides.progress("Looking for unequal rows in the database", 0.2)
    suspects, plan, most = Suspects(WHOLE_HASH, []), outline, max(rows // 2, FEW_ROWS)
    if outline.agreement.compare != "totals":
        if strategy == "checksum":
            suspects = unequal_buckets(fingerprints, rows)
        elif (join := Join(Both(**remote))).is_possible:
            plan = sides.planner(join.fetch_suspects(Both(**sizes), most))
        else:
            suspects = unmatched_keys(fingerprints, most)
    if suspects.remainders:
        sides.progress("Fetching the rows that may differ", 0.3)
        plan = sides.plan({side: _fetching(each, suspects) for side, each in remote.items()}, FETCH_SUSPECTS)
    for before, after in zip(outline.fields, plan.fields, strict=True):
        if (before.form.kind, before.totalled) != (after.form.kind, after.totalled):
            raise CannotPushDown(f"what `{after.name}` holds depends on its values")
    prepare(db, plan)

    final = {side: RemoteFingerprints(db, plan, each, spelling) for side, each in sides.remotes.items()}
    aggregates: dict[SideName, SideAggregates] = {side: LocalAggregates(db, plan, side) for side in SIDES}
    aggregates |= {side: counted[side].under(each) for side, each in final.items()}
    whole: Both[RowFingerprints] = Both(
        *(final.get(side) or LocalFingerprints(db, plan, side, in_scope_table(side), spelling) for side in SIDES)
    )
    relations = Both(
        *(in_scope_table(side) if side in remote else _local_suspects(whole[side], suspects) for side in SIDES)
    )
    count_updated = cache(lambda: _estimate_updated(whole, relations, rows))
    return Candidates(strategy, plan, relations, Both(**aggregates), count_updated, lambda: sides.close(reason))


def unequal_buckets(fingerprints: Both[RowFingerprints], rows: int) -> Suspects:
    """For `checksum`: split the rows into buckets by their keys' hashes, and find those whose checksums differ."""
    db = fingerprints.source.db
    buckets = min(max(rows // _ROWS_PER_BUCKET, _FEWEST_BUCKETS), MOST_BUCKETS)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda side: _sum_buckets(fingerprints[side].on_own_cursor(), buckets), SIDES))
    # A bucket with a repeated or empty key has no sum, so it equals nothing.
    bucket, checksum = raw_column(0), raw_column(1)
    both = f"{checksums_table('source')} s FULL JOIN {checksums_table('target')} t USING ({bucket})"
    unequal = db.execute(
        f"SELECT {bucket} FROM {both} WHERE NOT coalesce(s.{checksum} = t.{checksum}, false) ORDER BY 1"
    ).fetchall()
    if rows > FEW_ROWS and 2 * len(unequal) > one_row(db, f"SELECT count(*) FROM {both}")[0]:
        raise fingerprints.source.too_many_suspects("buckets")
    return Suspects(buckets, [row[0] for row in unequal])


def _sum_buckets(fingerprints: RowFingerprints, buckets: int) -> None:
    plan, dialect = fingerprints.plan, fingerprints.dialect
    cells = plan.key + plan.compared
    whole, rows = fingerprints.hash(cells), fingerprints.rows(cells)
    hashed = (
        f"SELECT {fingerprints.hash(plan.identity)} AS k, {whole} AS h, {fingerprints.always_suspect()} AS odd "
        f"FROM ({rows}) in_scope"
    )
    placed = f"SELECT {dialect.mod('k', buckets)} AS bucket, k, h, odd FROM ({hashed}) hashed"
    sound: Sql = "SUM(odd) = 0 AND COUNT(*) = COUNT(DISTINCT k)" if plan.key else "SUM(odd) = 0"
    checksum = dialect.concat([dialect.integer_text("COUNT(*)"), "':'", dialect.sum_text("h")])
    sums = f"SELECT bucket, CASE WHEN {sound} THEN {checksum} END AS total FROM ({placed}) placed GROUP BY bucket"
    fingerprints.fetch_into(
        checksums_table(fingerprints.side),
        [("bucket", INTEGER), ("total", TEXT)],
        f"FROM ({sums}) sums",
        "Sum checksums",
    )


def suspect_keys(fingerprints: Both[RowFingerprints]) -> Sql:
    """A query for `k`, the hashes of the suspect keys. The hash only brings rows together; their text is compared."""
    plan = fingerprints.source.plan
    cells = plan.key + plan.compared
    stacked = " UNION ALL ".join(
        f"SELECT {fingerprints[side].hash(plan.identity)} AS k, {fingerprints[side].text(cells)} AS whole, "
        f"{weight} AS weight, {fingerprints[side].always_suspect()} AS odd "
        f"FROM ({fingerprints[side].rows(cells)}) {side}_in_scope"
        for side, weight in zip(SIDES, (1, -1), strict=True)
    )
    once = " OR COUNT(*) <> 2" if plan.key else ""
    unlike = f"SUM(weight) <> 0 OR SUM(odd) > 0 OR MIN(whole) <> MAX(whole){once}"
    return f"SELECT k FROM ({stacked}) both_sides GROUP BY k HAVING {unlike}"


def unmatched_keys(fingerprints: Both[RowFingerprints], most: int) -> Suspects:
    """For a `join` that `Join` cannot do: have the database list the keys whose rows are not unique and equal."""
    query = fingerprints.source.dialect.limit(suspect_keys(fingerprints), most + 1)
    fingerprints.source.fetch_into(SUSPECT_KEYS, [("k", INTEGER)], f"FROM ({query}) suspects", MATCH_SIDES)
    found = fingerprints.source.db.execute(f"SELECT {raw_column(0)} FROM {SUSPECT_KEYS} ORDER BY 1").fetchall()
    if len(found) > most:
        raise fingerprints.source.too_many_suspects()
    return Suspects(WHOLE_HASH, [row[0] for row in found], suspect_keys(fingerprints))


def _check_can_push_down(fingerprints: RemoteFingerprints) -> None:
    """Raise `CannotPushDown` unless the database can write every needed value exactly as it is compared."""
    plan, remote = fingerprints.plan, fingerprints.remote
    if plan.window(fingerprints.side) and not remote.window:
        raise CannotPushDown(f"{remote.label} holds the window's column as text")
    used = [*plan.key, *plan.compared, plan.dated_by(fingerprints.side), plan.partition_by, plan.updated_at]
    for field, refusal in fingerprints.refusals.items():
        # A column that is only shown is evidence for causes too, unless it is JSON, by which no rule groups.
        if field in used or field.form.kind != "json":
            raise refusal
    if any(field.form.kind == "timestamp" for field in plan.total_by):
        raise CannotPushDown("the totals are split by a timestamp")
    if fingerprints.combined is not None and plan.partition_by and plan.partition_by.role not in ("key", "compare"):
        raise CannotPushDown("the rolled-up totals are split by a column that may vary within a key")
    cells = [*plan.key, *plan.compared]
    if 3 * len(fingerprints.rows(cells, plan.totalled)) > remote.dialect.max_statement_length:
        raise CannotPushDown(f"the statements for so many columns would be too long for {remote.label}")


def _fetching(fingerprints: RemoteFingerprints, suspects: Suspects) -> list[Sql]:
    hashed = fingerprints.table_row_hash(fingerprints.plan.identity)
    remainder = hashed if suspects.modulus == WHOLE_HASH else fingerprints.dialect.mod(hashed, suspects.modulus)
    remote = fingerprints.remote
    if suspects.query and remote.dialect.bills_scans and not fingerprints.fits_one_list(suspects.remainders):
        return [remote.rows_where(remote.in_scope(), f"{remainder} IN ({suspects.query})")]
    return [remote.rows_where(remote.in_scope(), each) for each in fingerprints.among(remainder, suspects.remainders)]


def _local_suspects(fingerprints: RowFingerprints, suspects: Suspects) -> Sql:
    plan, side = fingerprints.plan, fingerprints.side
    wanted = f"SELECT unnest({suspects.remainders}::BIGINT[])"
    values = ", ".join(field.column_sql for field in plan.fields)
    fingerprints.db.execute(
        f"CREATE TABLE {suspects_table(side)} AS SELECT {values}, {MOMENT}, {PENDING} "
        f"FROM ({fingerprints.rows(plan.identity)}) "
        f"WHERE {fingerprints.dialect.mod(fingerprints.hash(plan.identity), suspects.modulus)} IN ({wanted})"
    )
    return suspects_table(side)


def _estimate_updated(fingerprints: Both[RowFingerprints], suspects: Both[Sql], rows: int) -> int:
    """How many matched rows differ in `updated_at`.

    For large tables it is estimated from a sample of the keys, which is enough to tell whether the column is copied.
    """
    db, plan = fingerprints.source.db, fingerprints.source.plan
    assert plan.updated_at
    every = rows // _STAMPS_SAMPLED + 1
    for side in SIDES:
        own = fingerprints[side]
        stamped = own.rows([*plan.key, plan.updated_at])
        hashed = f"SELECT {own.hash(plan.key)} AS k, {own.hash([plan.updated_at])} AS stamp FROM ({stamped}) in_scope"
        rest = f"FROM ({hashed}) hashed WHERE {own.dialect.mod('k', every)} = 0"
        paying = (
            own.remote.allowance.paying_for(f"SELECT * {rest}")
            if isinstance(own, RemoteFingerprints)
            else nullcontext()
        )
        with paying:
            own.fetch_into(
                update_times_table(side),
                [("k", INTEGER), ("stamp", INTEGER)],
                rest,
                "Check whether `updated_at` is copied",
            )
    key, stamp = raw_column(0), raw_column(1)
    source, target = (
        f"(SELECT {key} AS k, min({stamp}) AS stamp FROM {update_times_table(side)} GROUP BY 1 HAVING count(*) = 1)"
        for side in SIDES
    )
    unlike = one_row(db, f"SELECT count(*) FROM {source} s JOIN {target} t USING (k) WHERE s.stamp <> t.stamp")[0]
    return max(int(unlike) * every, count_updated_locally(db, plan, suspects))
