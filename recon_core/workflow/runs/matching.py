"""Matches two runs' differences in SQL: which are new, still open or resolved, and which were not compared again.

The outcome is a Parquet file with the columns `fate` (a `DifferenceStatus`), `id` (in the later run if it has the
difference, else in the earlier) and `since` (when it was first seen, in seconds; NULL if it is new). It holds no row
values.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import duckdb

from recon_core import duck
from recon_core.agreement import SIDES, fold_name
from recon_core.duck import Database, Sql, all_of, any_of, literal, literals
from recon_core.explain.masking import Mask
from recon_core.result import Kind, Result, Scope
from recon_core.store import StoreError
from recon_core.store.files import FOLLOW_UP
from recon_core.workflow.runs.coverage import coverage, has_sensitive_identity, identity, same_identity
from recon_core.workflow.views.runs import Changes, DifferenceStatus, FindingAge

_MEMORY = "1GB"
_SIDE = f"CASE kind WHEN '{Kind.ONLY_IN_SOURCE}' THEN 1 WHEN '{Kind.ONLY_IN_TARGET}' THEN 2 END"
_CLEARED = (DifferenceStatus.RESOLVED, DifferenceStatus.CLEARED, DifferenceStatus.UNSURE)


@dataclass(frozen=True)
class RunDifferences:
    """A run's differences, and when they were seen."""

    result: Result
    at: datetime
    follow_up: Path | None = None  # its own follow-up, which dates those that it took over
    mask_key: str = field(default="", repr=False)
    id: str | None = None

    @property
    def rows(self) -> Sql:
        scope = self.result.scope
        return Mask(self.mask_key, scope.token_salt).unscrambled(scope.layout, _parquet(self.result.rows.path))


def match(earlier: RunDifferences, later: RunDifferences, folder: Path) -> Changes:
    """Match the differences of two runs, write the follow-up file into `folder`, and return the counts."""
    covered, path = coverage(earlier.result, later.result), folder / FOLLOW_UP
    # Where the runs identify a row differently, the prefix keeps every difference from matching.
    prefix = "" if same_identity(earlier.result.scope, later.result.scope) else "old"
    since, dated = str(int(earlier.at.timestamp())), earlier.rows
    if earlier.follow_up:
        since = f"least(since, {since})"
        still_open = f"SELECT id, since FROM {_parquet(earlier.follow_up)} WHERE fate = '{DifferenceStatus.OPEN}'"
        dated += f" LEFT JOIN ({still_open}) USING (id)"
    gone, items = covered.status, later.result.matching and later.result.matching.open_items
    if items and items.brought and items.earlier_run == earlier.id and not prefix:
        gone = f"if({_SIDE} IS NULL, {gone}, '{DifferenceStatus.CLEARED}')"
    is_open = f"fate = '{DifferenceStatus.OPEN}'"
    with _connected(folder, earlier, later) as db:
        db.execute(f"""
            CREATE TYPE fate AS ENUM ({literals(DifferenceStatus)});
            CREATE TABLE pairs AS
            SELECT old.id AS earlier, new.id AS later, old.since::BIGINT AS since, (CASE
                WHEN old.id IS NULL THEN '{DifferenceStatus.NEW}'
                WHEN new.id IS NULL THEN old.gone
                WHEN old.side <> new.side AND old.amounts = new.amounts THEN '{DifferenceStatus.CLEARED}'
                ELSE '{DifferenceStatus.OPEN}'
            END)::fate AS fate
            FROM (
                SELECT id, {_match_key(earlier.result, prefix)} AS name, {since} AS since,
                    ({gone})::fate AS gone, {_one_sided(earlier.result, later.result)}
                FROM {dated}
            ) old FULL JOIN (
                SELECT id, {_match_key(later.result)} AS name, {_one_sided(later.result, earlier.result)}
                FROM {later.rows}
            ) new USING (name);
            COPY (
                SELECT fate::VARCHAR AS fate, since,
                    if(pairs.fate = '{DifferenceStatus.CLEARED}', earlier, coalesce(later, earlier)) AS id
                FROM pairs ORDER BY pairs.fate, id)
            TO {literal(str(path))} (FORMAT parquet, COMPRESSION zstd)""")
        counts = dict(db.execute("SELECT fate::VARCHAR, count(*) FROM pairs GROUP BY ALL").fetchall())
        ages = db.execute(f"""
            SELECT finding, count(*) FILTER (earlier IS NULL), count(*) FILTER ({is_open}),
                min(since) FILTER ({is_open}), count(earlier) FILTER (NOT {is_open})
            FROM ({_members(later)}) JOIN pairs ON later = id GROUP BY ALL""").fetchall()
        cleared = db.execute(f"""
            SELECT finding FROM ({_members(earlier)}) JOIN pairs ON earlier = id
            GROUP BY ALL HAVING bool_and(fate::VARCHAR IN ({literals(_CLEARED)}))""").fetchall()
        continued = _continued(db, earlier, later)
    return Changes(
        counts={fate: counts.get(fate, 0) for fate in DifferenceStatus},
        findings={finding: FindingAge(new, still, _moment(first), done) for finding, new, still, first, done in ages},
        cleared=tuple(sorted(finding for (finding,) in cleared)),
        at=later.at,
        reasons=tuple(reason for fate, reason in covered.reasons.items() if counts.get(fate)),
        continued=continued,
    )


def unchanged(
    earlier: RunDifferences, later: RunDifferences, findings: Mapping[str, str], accepted: Collection[str], folder: Path
) -> frozenset[str]:
    """The later run's `findings` whose every difference was in the finding that they continue, with the same values.

    A finding that has gained a column continues several. Then each of its cells must have been in an `accepted` one.
    """
    old, new = _values(earlier.result), _values(later.result)
    if list(old) != list(new):
        return frozenset()
    same = set()
    with _connected(folder, earlier, later) as db:
        for finding, continued in findings.items():
            now, before = later.result.rows.in_finding(finding), earlier.result.rows.in_finding(continued)
            columns, then = (_columns_of(run, own) for run, own in ((later, finding), (earlier, continued)))
            if not columns <= then:
                places = (at for at, each in enumerate(earlier.result.scope.layout.columns) if each.name in columns)
                cells = (f"finding_{at} IS NULL OR finding_{at} IN ({literals(accepted)})" for at in places)
                before = f"{any_of(map(earlier.result.rows.in_finding, accepted))} AND {all_of(cells)}"
            now = f"SELECT {', '.join(new.values())} FROM {later.rows} WHERE {now}"
            before = f"SELECT {', '.join(old.values())} FROM {earlier.rows} WHERE {before}"
            if not db.execute(f"FROM ({now} EXCEPT ALL {before}) LIMIT 1").fetchall():
                same.add(finding)
    return frozenset(same)


def successors(
    earlier: RunDifferences, later: RunDifferences, numbers: Sequence[int], folder: Path
) -> tuple[dict[int, tuple[int, bool]], list[int]]:
    """What became of some earlier differences, once `match` has written to `folder`.

    For each that is still open, its later number and whether its values are the same. Then those that are resolved.
    """
    old, new, fates = _values(earlier.result), _values(later.result), _parquet(folder / FOLLOW_UP)
    alike = list(old) == list(new) and all_of(f"old.v{at} IS NOT DISTINCT FROM new.v{at}" for at in range(len(old)))

    def named(run: RunDifferences, values: dict[str, Sql]) -> Sql:
        cells = ", ".join(f"{value} AS v{at}" for at, value in enumerate(values.values()))
        return f"(SELECT id, {_match_key(run.result)} AS name, {cells} FROM {run.rows})"

    with _connected(folder, earlier, later) as db:
        gone = f"SELECT id FROM {fates} WHERE fate IN ({literals(_CLEARED)}) AND id IN ({literals(numbers)})"
        pairs = f"""
            SELECT old.id, new.id, {alike} FROM {named(earlier, old)} old JOIN {named(later, new)} new USING (name)
            WHERE old.id IN ({literals(numbers)})
                AND new.id IN (SELECT id FROM {fates} WHERE fate = '{DifferenceStatus.OPEN}')"""
        found = {before: (after, same) for before, after, same in db.execute(pairs).fetchall()}
        return found, [number for (number,) in db.execute(gone).fetchall()]


def _columns_of(run: RunDifferences, finding: str) -> set[str]:
    return {name for each in run.result.findings if each.id == finding for name in each.columns}


def page(path: Path, fate: DifferenceStatus, offset: int, limit: int) -> dict[int, datetime | None]:
    """One page of the differences with one status, as their ids, each with when it was first seen."""
    return _read(path, f"fate = {literal(fate)} LIMIT {limit:d} OFFSET {offset:d}")


def first_seen(path: Path, ids: Sequence[int]) -> dict[int, datetime | None]:
    """When each of these differences of the later run was first seen. New ones are left out."""
    among = f"id BETWEEN {min(ids):d} AND {max(ids):d} AND id IN ({literals(ids)})"
    return _read(path, f"fate = '{DifferenceStatus.OPEN}' AND {among}")


def _continued(db: Database, earlier: RunDifferences, later: RunDifferences) -> dict[str, str]:
    """Pairs findings whose ids differ by the differences that they share, if they are about the same columns.

    An id changes when a finding's figures do, when it gains a column, and when a later release explains it better.
    """
    before, after = ({each.id: set(each.columns) or {""} for each in run.result.findings} for run in (earlier, later))
    gone, come = before.keys() - after.keys(), after.keys() - before.keys()
    if not (gone and come):
        return {}
    shared = db.execute(f"""
        SELECT new.finding, old.finding FROM ({_members(later)}) new
        JOIN pairs ON later = new.id JOIN ({_members(earlier)}) old ON earlier = old.id
        WHERE new.finding IN ({literals(come)}) AND old.finding IN ({literals(gone)})
        GROUP BY 1, 2 ORDER BY count(*), 2""").fetchall()
    return {new: old for new, old in shared if after[new] & before[old]}  # the last, which shares most, stands


def _read(path: Path, rest: Sql) -> dict[int, datetime | None]:
    with _plain_errors(), duck.reading(path) as db:
        found = db.execute(f"SELECT id, since FROM {_parquet(path)} WHERE {rest}").fetchall()
    return {number: _moment(since) for number, since in found}


def _match_key(result: Result, prefix: str = "") -> Sql:
    """SQL for a text that is equal for the same difference in two runs, and unique within one run."""
    scope, places = result.scope, identity(result.scope).values()
    parts = [_as_in_any_run(scope, at, f"coalesce(source_{at}, target_{at})") for at in places]
    if not scope.key:
        parts.append("kind")
    name = f"to_json([{', '.join(parts) or 'NULL'}])::VARCHAR"
    # Rows with no key repeat, and two tokens of a sensitive key can coincide.
    if not scope.key or has_sensitive_identity(scope) or scope.agreement.passes:
        name += f" || row_number() OVER (PARTITION BY {', '.join(parts)} ORDER BY id)"
    return f"{literal(prefix)} || {name}" if prefix else name


def _as_in_any_run(scope: Scope, at: int, cell: Sql) -> Sql:
    """An open item takes the decimals of the file that it joins, so that 310 comes back as 310.00."""
    if not scope.terms.get("match") or "number" not in (scope.layout.columns[at].types[side] for side in SIDES):
        return cell
    return _without_last_zeros(cell)


def _without_last_zeros(cell: Sql) -> Sql:
    return rf"regexp_replace({cell}, '^(-?\d+)(?:\.0*|(\.\d*[1-9])0+)$', '\1\2')"


def _one_sided(own: Result, other: Result) -> Sql:
    """For a one-sided row, its `side`, and its `amounts` in a form that two runs share. With none, all its values."""
    compared = [{fold_name(name) for name in each.scope.layout.named("compare")} for each in (own, other)]
    totalled = [set(map(fold_name, each.totals)) for each in (own, other)]
    wanted = (totalled[0] & totalled[1]) or (compared[0] & compared[1])
    cells = []
    for at, column in sorted(enumerate(own.scope.layout.columns), key=lambda each: fold_name(each[1].name)):
        if fold_name(column.name) in wanted:
            cell = f"coalesce(source_{at}, target_{at})"
            cells.append(_without_last_zeros(cell) if column.types.source == "number" else cell)
    return f"{_SIDE} AS side, CASE WHEN {_SIDE} IS NOT NULL THEN [{', '.join(cells)}]::VARCHAR[] END AS amounts"


def _values(result: Result) -> dict[str, Sql]:
    """The columns that must be unchanged for an acceptance to carry, under names that two layouts share."""
    values = {name: name for name in ("kind", "pending")}
    # Releases differ in how they order a key's rows.
    values |= {f"{side}_rows": f"""list_sort(from_json({side}_rows, '["JSON"]')::VARCHAR[])""" for side in SIDES}
    for at, column in enumerate(result.scope.layout.columns):
        if column.role in ("key", "compare"):
            for side in SIDES:
                cell = _as_in_any_run(result.scope, at, f"{side}_{at}")
                values[f"{column.role} {side} {fold_name(column.name)}"] = cell
        if column.role == "compare":
            values[f"changed {fold_name(column.name)}"] = f"finding_{at} IS NULL"
    return dict(sorted(values.items()))


def _members(run: RunDifferences) -> Sql:
    """SQL that pairs each difference's id with each finding that it is part of."""
    with_findings = {name for finding in run.result.findings for name in finding.columns}
    cells = (
        f"SELECT id, finding_{at} FROM {run.rows} WHERE finding_{at} <> finding"
        for at, column in enumerate(run.result.scope.layout.columns)
        if column.role == "compare" and column.name in with_findings
    )
    return " UNION ALL ".join([f"SELECT id, finding FROM {run.rows}", *cells])


@contextmanager
def _connected(folder: Path, *runs: RunDifferences) -> Iterator[Database]:
    files = [path for run in runs for path in (run.result.rows.path, run.follow_up) if path]
    with _plain_errors(), closing(duck.connect(files=files, scratch=folder, memory_limit=_MEMORY)) as db:
        yield db


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as problem:
        raise StoreError(
            "The two runs' differences could not be matched. Check that the disk has room, and run `recon verify`."
        ) from problem


def _parquet(path: Path) -> Sql:
    return f"read_parquet({literal(str(path))})"


def _moment(seconds: int | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
