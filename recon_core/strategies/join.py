"""The `join` strategy's usual form: one full outer join, which compares values as they are stored.

A cell becomes canonical text only where its two values differ and a term might still make them equal.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import JOINED_ROWS, raw_column
from recon_core.duck import Sql, all_of, any_of, one_row
from recon_core.result import Both
from recon_core.sources.databases import RemoteColumn, Value
from recon_core.sources.table import Column, Table
from recon_core.strategies.canonical import CanonicalSql
from recon_core.strategies.fingerprints import RemoteFingerprints
from recon_core.strategies.floats import INTEGER

MATCH_SIDES = "Match the sides"
_MOST_COLUMNS = 700  # of a side. PostgreSQL selects at most 1,664
_MOST_DIGITS = 38


@dataclass(frozen=True)
class Join:
    sides: Both[RemoteFingerprints]

    @property
    def is_possible(self) -> bool:
        plan, own = self.sides.source.plan, (self.sides.source, self.sides.target)
        plain = all(each.combined is None and len(each.remote.values) <= _MOST_COLUMNS for each in own)
        return plain and bool(plan.key) and plan.agreement.nulls.in_key != "value" and own[0].dialect.has_full_join

    def fetch_suspects(self, rows: Both[int], most: int) -> Both[Table]:
        """Fetch each side's rows that have no equal partner, or whose key repeats. `rows` counts those in scope."""
        source = self.sides.source
        # Asking first is quicker, but it is one more scan.
        if source.dialect.bills_scans:
            columns = self._fetch(SIDES, most)
        elif self._repeats("source"):
            columns = self._fetch(SIDES if self._repeats("target") else ["source"], most)
        else:
            columns = self._fetch([], most)
            if not self._is_one_to_one(rows):
                columns = self._fetch(["target"], most)
        tables, first = [], 0
        for remote in (self.sides[side].remote for side in SIDES):
            own = range(first + 1, first + 1 + len(remote.values))
            raw = ", ".join(f"{raw_column(at)} AS {raw_column(place)}" for place, at in enumerate(own))
            source.db.execute(
                f"CREATE OR REPLACE TABLE {remote.raw} AS SELECT {raw} FROM {JOINED_ROWS} WHERE {raw_column(first)} = 1"
            )
            tables.append(remote.table(source.db, [columns[at] for at in own]))
            first = own.stop
        source.db.execute(f"DROP TABLE {JOINED_ROWS}")
        return Both(*tables)

    def _fetch(self, repeating: Sequence[SideName], most: int) -> Sequence[Column]:
        """Create JOINED_ROWS."""
        source = self.sides.source
        selected: list[Value] = []
        for side in SIDES:
            values = self.sides[side].remote.values
            selected += [(f"CASE WHEN {self._mark(side, repeating)} IS NOT NULL THEN 1 END", INTEGER)]
            selected += [self._cell(side, at) for at in values]
        query = source.dialect.limit(self._suspects(repeating), most + 1)
        columns = source.remote.session.fetch_into(source.db, JOINED_ROWS, selected, query, MATCH_SIDES)
        if one_row(source.db, f"SELECT count(*) FROM {JOINED_ROWS}")[0] > most:
            source.db.execute(f"DROP TABLE {JOINED_ROWS}")
            raise source.too_many_suspects()
        return columns

    def _is_one_to_one(self, rows: Both[int]) -> bool:
        """Whether JOINED_ROWS shows no empty key, and none that the target repeats, where the source's are unique.

        A repeated key leaves the target with more rows that have a partner than the source.
        """
        source = self.sides.source
        ours, theirs = (f"{raw_column(at)} IS NULL" for at in (0, len(source.remote.values) + 1))
        counts = ", ".join(f"count(*) FILTER ({each})" for each in (theirs, ours, f"{ours} AND {theirs}"))
        only_source, only_target, empty = one_row(source.db, f"SELECT {counts} FROM {JOINED_ROWS}")
        return not empty and rows.source - only_source == rows.target - only_target

    def _mark(self, side: SideName, repeating: Sequence[SideName]) -> Sql:
        """What is NULL where a side has no row. The key will do for a first try, and saves a sixth of the time."""
        return f"{side}_row.{'present' if repeating else self._key[0]}"

    def _suspects(self, repeating: Sequence[SideName]) -> Sql:
        """What follows SELECT's list. A repeated key joins nothing, so each of its rows comes once, by itself."""
        ours, theirs = self._key, self._key
        source, target = (self._rows(side, list(self.sides[side].remote.values)) for side in SIDES)
        if repeating:
            repeated = " UNION DISTINCT ".join(self._repeated(self._rows(side, ())) for side in repeating)
            is_repeated = all_of(f"own.{name} = repeated.{name}" for name in ours)
            source = (
                f"SELECT own.*, CASE WHEN repeated.{ours[0]} IS NULL THEN own.{ours[0]} END AS unique_key "
                f"FROM ({source}) own LEFT JOIN ({repeated}) repeated ON {is_repeated}"
            )
            ours = ["unique_key", *ours[1:]]
        on = all_of(f"source_row.{first} = target_row.{second}" for first, second in zip(ours, theirs, strict=True))
        unlike = [f"{self._mark(side, repeating)} IS NULL" for side in SIDES]
        unlike += map(self._may_differ, self.sides.source.plan.compared)
        return f"FROM ({source}) source_row FULL JOIN ({target}) target_row ON {on} WHERE {any_of(unlike)}"

    @property
    def _key(self) -> list[Sql]:
        return [f"k{field.at}" for field in self.sides.source.plan.key]

    def _repeated(self, rows: Sql) -> Sql:
        key = ", ".join(self._key)
        return f"SELECT {key} FROM ({rows}) keyed GROUP BY {key} HAVING COUNT(*) > 1"

    def _repeats(self, side: SideName) -> bool:
        """A declared key is not taken for proof: inherited tables and damaged indexes hold duplicates all the same."""
        own, rows, (first, *others) = self.sides[side], self._rows(side, ()), self._key
        # Both forms make PostgreSQL sort, which is quicker than a hash table that spills to disk.
        query = f"SELECT 1 FROM ({rows}) keyed HAVING COUNT({first}) > COUNT(DISTINCT {first})"
        if others:
            query = own.dialect.limit(self._repeated(f"{rows} ORDER BY {', '.join(self._key)}"), 1)
        return bool(own.fetch(query, "Look for repeated keys"))

    def _rows(self, side: SideName, wanted: Sequence[int]) -> Sql:
        own = self.sides[side]
        values = ["1 AS present", *(f"{own.remote.values[at][0]} AS v{at}" for at in wanted)]
        for field in own.plan.key:
            as_stored = self._comparable(field) and not _has_rules(field) and not self._columns(field).source.floating
            values.append(
                f"{own.remote.values[field.at][0] if as_stored else own.canonical[field].text} AS k{field.at}"
            )
        return f"SELECT {', '.join(values)} {own.remote.rows_where(own.remote.in_scope())}"

    def _may_differ(self, field: Field) -> Sql:
        written: Both[CanonicalSql] = Both(
            *(self.sides[side].write(field, self._cell(side, field.at)) for side in SIDES)
        )
        doubts = [each for side in SIDES if (each := written[side].unwritten)]
        unequal = any_of([f"{written.source.text} IS DISTINCT FROM {written.target.text}", *doubts])
        strays = [each for side in SIDES if (each := written[side].stray)]
        if self._comparable(field):
            strays = strays[:1]  # the other side's is the same, or else differs
            stored = " IS DISTINCT FROM ".join(self._cell(side, field.at)[0] for side in SIDES)
            unequal = all_of([stored, unequal]) if _has_rules(field) else stored
        tests = [unequal, *strays]
        if self.sides.source.plan.agreement.nulls.both == "different":
            tests.append(f"{written.source.text} IS NULL")
        return any_of(tests)

    def _cell(self, side: SideName, at: int) -> Value:
        return f"{side}_row.v{at}", self.sides[side].remote.values[at][1]

    def _columns(self, field: Field) -> Both[RemoteColumn]:
        return Both(*(self.sides[side].remote.values[field.at][1] for side in SIDES))

    def _comparable(self, field: Field) -> bool:
        """Whether two stored values that the engine calls equal are equal under the terms too.

        Text is not, because of collations, and its canonical form costs nothing.
        """
        columns, agreement = self._columns(field), self.sides.source.plan.agreement
        ours, theirs = columns.source, columns.target
        if ours.integer and theirs.integer:
            return True
        if (ours.kind, ours.native) != (theirs.kind, theirs.native):
            return False
        if ours.kind == "number" and not ours.floating:
            # Engines compare decimals in one type, which must hold both.
            scale = max(ours.scale or 0, theirs.scale or 0)
            digits = max((each.precision or 0) - (each.scale or 0) for each in (ours, theirs))
            return ours.scale == theirs.scale or digits + scale <= _MOST_DIGITS
        if ours.kind in ("date", "timestamp"):
            return ours.zoned or ours.kind == "date" or agreement.zone("source") == agreement.zone("target")
        return ours.kind in ("number", "boolean", "bytes", "uuid") or ours.native == "jsonb"


def _has_rules(field: Field) -> bool:
    terms = field.terms
    return bool(terms.trim or terms.ignore_case or terms.truncate) or terms.round is not None
