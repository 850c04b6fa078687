"""Reads the Parquet file that holds every difference of a run.

The file has one row for each difference. Up to MOST_IN_ORDER rows, it is sorted by `id` and key. A larger file may
be unsorted.

    id, kind, pending      the difference's number (not consecutive), its `Kind`, and if it is younger than `settle`
    finding                the id of the finding that gave the row its cause
    day                    the row's date by the window's column, or NULL
    source_N, target_N     the value of the layout's Nth column as text, for every column that is not ignored
    finding_N              for a changed cell of the Nth column, the id of its finding
    source_rows, target_rows    for an ambiguous key, each side's rows as a JSON list of lists of text, in any order
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from recon_core import duck
from recon_core.agreement import SIDES, SideName, fold_name
from recon_core.duck import Sql, literal, literals
from recon_core.result.scope import Layout
from recon_core.result.values import (
    ROW_PRECEDENCE,
    Basis,
    Cause,
    CauseChanges,
    DayCount,
    Finding,
    Kind,
    ReviewState,
    Settled,
)

if TYPE_CHECKING:
    import pandas

Row = dict[str, str | None]
EMPTY_GROUP = "(empty)"
GROUP_SEPARATOR = " / "
# To keep their order, DuckDB holds rows back in memory, and writes them on one core.
MOST_IN_ORDER = 250_000
_MOST_SEARCHED = 20_000
AMBIGUOUS = f"kind IN ({literals([Kind.DUPLICATE_KEY, Kind.NULL_KEY])})"


@dataclass(frozen=True)
class Filter:
    """Which differences to take. An empty field lets all through."""

    causes: Sequence[Cause] = ()
    kinds: Sequence[Kind] = ()
    column: str | None = None  # changed in this column
    key: str | None = None  # a part of the key holds this text, in any case
    finding: str | None = None
    ids: Sequence[int] = ()
    day: str | None = None
    explained: Literal["yes", "no"] | None = None  # whether a rule or a steward gave the cause
    review: ReviewState | None = None
    # Those that move this column's total. `causes` and `explained` then go by that cell, as the bridge does.
    total: str | None = None
    group: str | None = None  # in this `total_by` group, on either side


@dataclass(frozen=True)
class Difference:
    id: int
    key: Row
    kind: Kind
    cause: Cause
    computed_cause: Cause
    basis: Basis
    rule: str
    finding: str
    pending: bool
    day: str | None
    cell_findings: dict[str, str]  # by changed column
    cell_causes: dict[str, Cause]
    source: Row | None
    target: Row | None
    rows: dict[SideName, list[Row]] | None  # of an ambiguous key
    unexplained: bool = False  # it, or one of its cells, has only a default cause
    unexplained_cells: frozenset[str] = frozenset()

    @property
    def columns(self) -> list[str]:
        return list(self.cell_causes)

    @property
    def findings(self) -> tuple[str, ...]:
        """The ids of the findings that it is part of, first the one that gave it its cause."""
        return tuple(dict.fromkeys((self.finding, *self.cell_findings.values())))

    def rows_of(self, side: SideName) -> list[Row]:
        if self.rows is not None:
            return self.rows[side]
        row = self.source if side == "source" else self.target
        return [] if row is None else [row]


@dataclass(frozen=True)
class Differences:
    path: Path
    layout: Layout
    findings: tuple[Finding, ...]  # as computed
    changes: CauseChanges = field(default_factory=CauseChanges)
    owner: object = None
    total_by: tuple[str, ...] = ()
    searched: Sequence[int] = ()  # the positions of the columns in which `Filter.key` looks, if not the usual ones
    settled: Settled = field(default_factory=Settled)
    ages: Path | None = None  # the follow-up file, with the `since` of each `id` whose `fate` is open

    @property
    def grouping(self) -> list[int]:
        """The positions of the `total_by` columns."""
        names = [fold_name(column.name) for column in self.layout.columns]
        return [at for name in self.total_by for at, own in enumerate(names) if own == fold_name(name)]

    def with_causes(self, changes: CauseChanges) -> Self:
        return replace(self, changes=changes)

    def count(self, where: Filter | None = None) -> int:
        if (found := self._searched(where)) is not None:
            return len(found)
        return int(self._fetch(f"SELECT count(*) FROM {self.relation()} WHERE {self._condition(where)}")[0][0])

    def count_in(self, findings: Iterable[str]) -> int:
        """How many differences are in any of these findings."""
        rows = f"read_parquet({literal(str(self.path))}) WHERE {duck.any_of(map(self.in_finding, findings))}"
        return _numbers(self.stamp, f"SELECT count(*) FROM {rows}")[0]

    def page(self, where: Filter | None = None, *, offset: int = 0, limit: int = 50) -> list[Difference]:
        if (searched := self._searched(where)) is not None:
            return self.with_ids(searched[offset : offset + limit])
        # The ids first, so that the wide rows are read only from the row groups that hold them.
        if (condition := self._condition(where)) == "true":
            places = f"file_row_number >= {offset:d} AND file_row_number < {offset + limit:d}"
            found = f"SELECT id FROM read_parquet({literal(str(self.path))}, file_row_number = true) WHERE {places}"
        else:
            found = f"SELECT id FROM {self.relation()} WHERE {condition} LIMIT {limit:d} OFFSET {offset:d}"
        return self.with_ids([row[0] for row in self._fetch(found)])

    def with_ids(self, ids: Sequence[int]) -> list[Difference]:
        return list(self.stream(Filter(ids=ids))) if ids else []

    def stream(self, where: Filter | None = None) -> Iterator[Difference]:
        findings = {finding.id: finding for finding in self.findings}
        with duck.reading(self.path) as db:
            cursor = db.execute(self.query(where))
            names = [column[0] for column in cursor.description]
            while batch := cursor.fetchmany(2048):
                for values in batch:
                    yield self._difference(dict(zip(names, values, strict=True)), findings)

    def query(self, where: Filter | None = None) -> Sql:
        """The rows of `relation` that pass the filter."""
        return f"SELECT * FROM {self.relation()} WHERE {self._condition(where)}"

    def by_cause(self, db: duck.Database | None = None) -> dict[Cause, int]:
        found = dict(self._fetch(f"SELECT cause, count(*) FROM {self.relation()} GROUP BY ALL", db))
        return {cause: found.get(cause, 0) for cause in Cause}

    def by_day(self, db: duck.Database | None = None) -> tuple[DayCount, ...]:
        counts = f"count(*), count(*) FILTER ({self.unexplained()})"
        query = f"SELECT day, cause, {counts} FROM {self.relation()} WHERE day IS NOT NULL GROUP BY ALL ORDER BY ALL"
        return tuple(DayCount(day, Cause(cause), *counts) for day, cause, *counts in self._fetch(query, db))

    def unexplained_by_cause(self) -> dict[Cause, int]:
        query = f"SELECT cause, count(*) FROM {self.relation()} WHERE {self.unexplained()} GROUP BY ALL"
        found = dict(self._fetch(query))
        return {cause: found[cause] for cause in Cause if cause in found}

    def unexplained(self) -> Sql:
        """The SQL condition for the rows that are in an unexplained finding, and were not given a cause singly."""
        held = duck.any_of(self.in_finding(each.id) for each in self.findings if self.changes.applied(each).unexplained)
        return f"{held} AND id NOT IN ({literals(self.changes.differences)})" if self.changes.differences else held

    def state(self) -> Sql:
        """SQL for a row's `ReviewState`, as its place among them."""
        own, by_finding = self.settled.differences, self.settled.findings
        branches = [(_among(n for n in own if own[n] == state), at) for at, state in enumerate(ReviewState)]
        for at, state in enumerate(ReviewState):
            ids = (each.id for each in self.findings if by_finding.get(each.id, ReviewState.UNSETTLED) == state)
            branches.append((duck.any_of(map(self.in_finding, ids)), at))
        return f"(CASE {' '.join(f'WHEN {condition} THEN {at}' for condition, at in branches)} END)"

    @staticmethod
    def copies(side: SideName) -> Sql:
        """SQL for one side's rows of an ambiguous key, each a list of cells."""
        return f"""from_json({side}_rows, '[["VARCHAR"]]')"""

    def place(self, at: int) -> int:
        """Where a column stands in a row of an ambiguous key, counting from 1."""
        return sum(each.role != "ignore" for each in self.layout.columns[: at + 1])

    @property
    def stamp(self) -> tuple[Path, int, int]:
        """A value that changes when the file is replaced, for use in cache keys."""
        stat = self.path.stat()
        return self.path, stat.st_mtime_ns, stat.st_size

    def in_finding(self, finding: str) -> Sql:
        """The SQL condition for the file's rows that are part of a finding."""
        columns = next((each.columns for each in self.findings if each.id == finding), ())
        holders = ["finding", *(f"finding_{at}" for at, name in self._compared() if name in columns)]
        return duck.any_of(f"{holder} = {literal(finding)}" for holder in holders)

    def frame(self) -> "pandas.DataFrame":
        with duck.reading(self.path) as db:
            return db.execute(self.table_query()).df()

    def table_query(self, where: Filter | None = None) -> Sql:
        """A query for the differences as one flat table under readable names, for DataFrames and downloads."""
        from recon_core.result.flat_table import flat_query

        return flat_query(self, where)

    def relation(self) -> Sql:
        """The file's rows with one more column, `cause`, which follows the steward's changes."""
        causes = {each.id: self.changes.findings.get(each.id, each.cause) for each in self.findings}
        cause = lookup("finding", causes)
        if self.changes.findings and self._compared():
            ranks = {finding: ROW_PRECEDENCE.index(cause) + 1 for finding, cause in causes.items()}
            cells = ", ".join(lookup(f"finding_{at}", ranks) for at, _ in self._compared())
            cause = f"coalesce([{literals(ROW_PRECEDENCE)}][least({cells})], {cause})"
        if self.changes.differences:
            cause = f"coalesce({lookup('id', dict(self.changes.differences))}, {cause})"
        return f"(SELECT *, {cause}::VARCHAR AS cause FROM read_parquet({literal(str(self.path))}))"

    def _compared(self) -> list[tuple[int, str]]:
        return [(at, column.name) for at, column in enumerate(self.layout.columns) if column.role == "compare"]

    def _condition(self, where: Filter | None) -> Sql:
        where = where or Filter()
        conditions = []
        if where.ids:
            conditions.append(f"id BETWEEN {min(where.ids):d} AND {max(where.ids):d} AND id IN ({literals(where.ids)})")
        if where.total is not None:
            conditions += self._in_step(where)
        else:
            conditions += [self._of_causes(where.causes)] if where.causes else []
            conditions += [_is(self.unexplained(), where.explained == "no")] if where.explained else []
        if where.group is not None:
            conditions.append(duck.any_of(self._in_group(side, where.group) for side in SIDES))
        if where.day is not None:
            conditions.append(f"day = {literal(where.day)}")
        if where.review:
            conditions.append(f"{self.state()} = {list(ReviewState).index(where.review)}")
        if where.kinds:
            conditions.append(f"kind IN ({literals(where.kinds)})")
        if where.column is not None:
            cells = (f"finding_{at} IS NOT NULL" for at, name in self._compared() if name == where.column)
            conditions.append(duck.any_of(cells))
        if where.finding is not None:
            conditions.append(self.in_finding(where.finding))
        if where.key:
            conditions.append(self._holds(where.key, "coalesce(source_{0}, target_{0})"))
        return duck.all_of(conditions)

    def _in_step(self, where: Filter) -> list[Sql]:
        """The conditions for the rows behind one step of a total's bridge."""
        cells = [f"finding_{at}" for at, name in self._compared() if name == where.total]
        regrouping = [f"finding_{at}" for at, _ in self._compared() if at in self.grouping]
        changed = (f"{cell} IS NOT NULL" for cell in (*cells, *regrouping))
        conditions = [duck.any_of([f"kind <> '{Kind.CHANGED}'", *changed])]
        holder, now = f"coalesce({', '.join([*cells, 'finding'])})", [*map(self.changes.applied, self.findings)]
        if where.causes:
            cause = lookup(holder, {each.id: each.cause for each in now})
            conditions.append(
                f"coalesce({lookup('id', self.changes.differences)}, {cause}) IN ({literals(where.causes)})"
            )
        if where.explained:
            held = duck.any_of(f"{holder} = {literal(each.id)}" for each in now if each.unexplained)
            conditions.append(_is(f"{held} AND NOT {_among(self.changes.differences)}", where.explained == "no"))
        return conditions

    def _in_group(self, side: SideName, group: str) -> Sql:
        def is_it(cells: Iterable[Sql]) -> Sql:
            parts = [f"coalesce(nullif({cell}, ''), {literal(EMPTY_GROUP)})" for cell in cells]
            return f"concat_ws({literal(GROUP_SEPARATOR)}, {', '.join(parts) or 'NULL'}) = {literal(group)}"

        copy = is_it(f"cells[{self.place(at)}]" for at in self.grouping)
        own = f"kind IN ('{Kind.CHANGED}', 'only_in_{side}') AND {is_it(f'{side}_{at}' for at in self.grouping)}"
        return f"if({AMBIGUOUS}, len(list_filter({self.copies(side)}, lambda cells: {copy})) > 0, {own})"

    def _holds(self, text: str, value: Sql) -> Sql:
        """SQL for whether a part of the key contains the text. `value` is a template that takes the part's number."""
        role, text = "key" if self.layout.named("key") else "compare", text.strip()
        usual = [at for at, column in enumerate(self.layout.columns) if column.role == role]
        parts = map(value.format, self.searched or usual)
        lower = "lower" if text.lower() != text.upper() else ""
        return duck.any_of(f"contains({lower}({part}), {lower}({literal(text)}))" for part in parts)

    def _searched(self, where: Filter | None) -> Sequence[int] | None:
        """The ids that a search by key finds, unless they are very many.

        One scan serves both its count and its pages.
        """
        if not (where and where.key):
            return None
        rest, only_target = self._condition(replace(where, key=None)), literal(Kind.ONLY_IN_TARGET)
        # In two parts, so that each row's key is read from one side only.
        parts = (
            f"SELECT id FROM {self.relation()} WHERE kind {sign} {only_target} AND {rest} "
            f"AND {self._holds(where.key, value)}"
            for sign, value in (("<>", "source_{0}"), ("=", "target_{0}"))
        )
        found = _numbers(self.stamp, f"FROM ({' UNION ALL '.join(parts)}) LIMIT {_MOST_SEARCHED + 1}")
        return found if len(found) <= _MOST_SEARCHED else None

    def _of_causes(self, causes: Sequence[Cause]) -> Sql:
        # Where a row's finding alone decides, the file's statistics let whole groups of rows be skipped.
        if self.changes.differences or any(each.column and each.id in self.changes.findings for each in self.findings):
            return f"cause IN ({literals(causes)})"
        ids = [each.id for each in self.findings if self.changes.findings.get(each.id, each.cause) in causes]
        return f"finding IN ({literals(ids)})" if ids else "false"

    def _fetch(self, query: Sql, db: duck.Database | None = None) -> list[Any]:
        """`db` is one that may read the file and is at hand, which saves starting another."""
        with nullcontext(db) if db else duck.reading(self.path) as reader:
            return reader.execute(query).fetchall()

    def _difference(self, row: dict[str, Any], findings: dict[str, Finding]) -> Difference:
        kind, finding = Kind(row["kind"]), findings[row["finding"]]
        shown = [(at, column) for at, column in enumerate(self.layout.columns) if column.role != "ignore"]
        cells = {name: row[f"finding_{at}"] for at, name in self._compared() if row[f"finding_{at}"]}
        own_cause = self.changes.differences.get(row["id"])

        def is_unexplained(found: str) -> bool:
            return own_cause is None and self.changes.applied(findings[found]).unexplained

        def values(side: SideName) -> Row | None:
            if kind not in (Kind.CHANGED, f"only_in_{side}"):
                return None
            return {c.name: row[f"{side}_{at}"] for at, c in shown if c.role != "key" and c.names[side] is not None}

        def copies(side: SideName) -> list[Row]:
            return [
                {c.name: value for (_, c), value in zip(shown, copy, strict=True) if c.names[side] is not None}
                for copy in json.loads(row[f"{side}_rows"] or "[]")
            ]

        key_side = "target" if kind == Kind.ONLY_IN_TARGET else "source"
        return Difference(
            id=row["id"],
            key={column.name: row[f"{key_side}_{at}"] for at, column in shown if column.role == "key"},
            kind=kind,
            cause=Cause(row["cause"]),
            computed_cause=finding.cause,
            basis=finding.basis,
            rule=finding.rule,
            finding=finding.id,
            pending=row["pending"],
            day=row["day"],
            cell_findings=cells,
            cell_causes={
                name: own_cause or self.changes.findings.get(found, findings[found].cause)
                for name, found in cells.items()
            },
            source=values("source"),
            target=values("target"),
            rows={side: copies(side) for side in SIDES} if kind in (Kind.DUPLICATE_KEY, Kind.NULL_KEY) else None,
            unexplained=any(map(is_unexplained, (finding.id, *cells.values()))),
            unexplained_cells=frozenset(name for name, found in cells.items() if is_unexplained(found)),
        )


def _among(ids: Iterable[int]) -> Sql:
    return f"(id IN ({listed}))" if (listed := literals(ids)) else "false"


def _is(condition: Sql, wanted: bool) -> Sql:
    return f"coalesce({condition}, false) = {wanted}"


def lookup(subject: Sql, values: Mapping[Any, Any]) -> Sql:
    branches = " ".join(f"WHEN {literal(name)} THEN {literal(value)}" for name, value in values.items())
    return f"(CASE {subject} {branches} END)" if values else "NULL::VARCHAR"


@lru_cache(maxsize=16)
def _numbers(stamp: tuple[Path, int, int], query: Sql) -> tuple[int, ...]:
    with duck.reading(stamp[0]) as db:
        return tuple(sorted(row[0] for row in db.execute(query).fetchall()))
