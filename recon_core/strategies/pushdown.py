"""What `join` and `checksum` share: check that the sides are fit, find the suspect rows, and fetch only those."""

from functools import cache

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.census import Census, LocalCensus
from recon_core.comparison.plan import Plan
from recon_core.comparison.prepare import prepare
from recon_core.duck import Sql, one_row
from recon_core.result import Both
from recon_core.strategies import checksum, join
from recon_core.strategies.canonical import Unfit
from recon_core.strategies.census import RemoteCensus
from recon_core.strategies.checksum import WHOLE_HASH, Suspects
from recon_core.strategies.narrowed import Narrowed, Strategy, count_restamped
from recon_core.strategies.outside import Outside
from recon_core.strategies.prints import INTEGER, LocalPrints, Prints, RemotePrints
from recon_core.strategies.sides import Sides

FETCH_SUSPECTS = "Fetch the suspect rows"
_STAMPS_SAMPLED = 20_000


def pushed_down(sides: Sides, strategy: Strategy, reason: str) -> Narrowed:
    """Raises `Unfit` before anything is prepared, so that `copy` can start afresh."""
    db = sides.db
    # With no rows yet, the databases' declared types already settle each column's form.
    outline = sides.plan({side: [remote.no_rows()] for side, remote in sides.remotes.items()}, "Learn types")
    if outline.ambiguities:
        raise Unfit("how a file's numbers or dates are read depends on the other side's values")
    remote = {side: RemotePrints(db, outline, each) for side, each in sides.remotes.items()}
    for each in remote.values():
        _check_fit(each)
    prints: Both[Prints] = Both(*(remote.get(side) or LocalPrints(db, outline, side) for side in SIDES))
    sides.progress("Adding up totals in the database", 0.15)
    counted = {side: RemoteCensus(each, Outside(each)) for side, each in remote.items()}
    rows = max(sum(bucket.rows for bucket in census.buckets()) for census in counted.values())

    sides.progress("Looking for unequal rows in the database", 0.2)
    suspects = Suspects(WHOLE_HASH, [])
    if outline.agreement.compare != "totals":
        suspects = (join.unmatched_keys if strategy == "join" else checksum.unequal_buckets)(prints, rows)
    sides.progress("Fetching the rows that may differ", 0.3)
    plan = outline
    if suspects.remainders:
        plan = sides.plan({side: _fetching(each, suspects) for side, each in remote.items()}, FETCH_SUSPECTS)
    for before, after in zip(outline.fields, plan.fields, strict=True):
        if before.form.kind != after.form.kind:
            raise Unfit(f"what `{after.name}` holds depends on its values")
    prepare(db, plan)

    final = {side: RemotePrints(db, plan, each) for side, each in sides.remotes.items()}
    census: dict[SideName, Census] = {side: LocalCensus(db, plan, side) for side in SIDES}
    census |= {side: counted[side].under(each) for side, each in final.items()}
    relations = Both(
        *(f"{side}_rows" if side in remote else _local_suspects(sides, plan, side, suspects) for side in SIDES)
    )
    whole: Both[Prints] = Both(*(final.get(side) or LocalPrints(db, plan, side, f"{side}_rows") for side in SIDES))
    restamped = cache(lambda: _restamped(whole, relations, rows))
    return Narrowed(strategy, plan, relations, Both(**census), restamped, lambda: sides.close(reason))


def _check_fit(prints: RemotePrints) -> None:
    plan, remote = prints.plan, prints.remote
    if plan.window(prints.side) and not remote.window:
        raise Unfit(f"{remote.label} holds the window's column as text")
    used = [*plan.key, *plan.compared, plan.dated_by(prints.side), plan.partition_by, plan.updated_at]
    for field, unfit in prints.unfit.items():
        # A column that is only shown is evidence for causes too, unless it is JSON, by which no rule groups.
        if field in used or field.form.kind != "json":
            raise unfit
    if any(field.form.kind == "timestamp" for field in plan.total_by):
        raise Unfit("the totals are split by a timestamp")
    if prints.combined is not None and plan.partition_by and plan.partition_by.role not in ("key", "compare"):
        raise Unfit("the rolled-up totals are split by a column that may vary within a key")
    hazards = {field: written.hazard for field, written in prints.written.items() if written.hazard}
    if hazards:
        counts = ", ".join(f"COUNT(CASE WHEN {hazard} THEN 1 END)" for hazard in hazards.values())
        found = prints.fetch(f"SELECT {counts} {remote.rows_where(remote.in_scope())}", "Check for unusual values")[0]
        for field, count in zip(hazards, found, strict=True):
            if count:
                odd = (
                    "letters whose case each engine folds its own way"
                    if field.form.kind in ("text", "uuid")
                    else "values that are no number or date"
                )
                raise Unfit(f"`{field.name}` in {remote.label} holds {odd}")


def _fetching(prints: RemotePrints, suspects: Suspects) -> list[Sql]:
    hashed = prints.line_hash(prints.plan.identity)
    remainder = hashed if suspects.modulus == WHOLE_HASH else f"MOD({hashed}, {suspects.modulus})"
    remote = prints.remote
    return [remote.rows_where(remote.in_scope(), each) for each in prints.among(remainder, suspects.remainders)]


def _local_suspects(sides: Sides, plan: Plan, side: SideName, suspects: Suspects) -> Sql:
    prints = LocalPrints(sides.db, plan, side, f"{side}_rows")
    wanted = f"SELECT unnest({suspects.remainders}::BIGINT[])"
    values = ", ".join(field.held for field in plan.fields)
    sides.db.execute(
        f"CREATE TABLE {side}_suspects AS SELECT {values}, moment, fresh FROM ({prints.rows(plan.identity)}) "
        f"WHERE {prints.hash(plan.identity)} % {suspects.modulus} IN ({wanted})"
    )
    return f"{side}_suspects"


def _restamped(prints: Both[Prints], suspects: Both[Sql], rows: int) -> int:
    """Counted on small tables. On large ones, a sample of the keys tells whether `updated_at` is copied."""
    db, plan = prints.source.db, prints.source.plan
    assert plan.updated_at
    every = rows // _STAMPS_SAMPLED + 1
    for side in SIDES:
        own = prints[side]
        stamped = own.rows([*plan.key, plan.updated_at])
        hashed = f"SELECT {own.hash(plan.key)} AS k, {own.hash([plan.updated_at])} AS stamp FROM ({stamped}) in_scope"
        rest = f"FROM ({hashed}) hashed WHERE MOD(k, {every}) = 0"
        own.land(f"{side}_stamps", [("k", INTEGER), ("stamp", INTEGER)], rest, "Check whether `updated_at` is copied")
    source, target = (f"(SELECT r0, min(r1) AS r1 FROM {side}_stamps GROUP BY 1 HAVING count(*) = 1)" for side in SIDES)
    unlike = one_row(db, f"SELECT count(*) FROM {source} s JOIN {target} t USING (r0) WHERE s.r1 <> t.r1")[0]
    return max(int(unlike) * every, count_restamped(db, plan, suspects))
