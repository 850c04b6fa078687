"""Row fingerprints: queries for a side's rows as canonical text, and hashes of that text."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

from recon_core.agreement import SideName
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.prepare import in_scope_rows, normalised
from recon_core.comparison.tables import raw_column
from recon_core.duck import Database, Sql, any_of
from recon_core.sources.databases import Dialect, DuckDB, RemoteColumn, Value
from recon_core.sources.databases.dialect import WORD_BITS
from recon_core.strategies.canonical import (
    PLAINLY,
    CannotPushDown,
    CanonicalSql,
    CanonicalWriter,
    Spelling,
    local_text,
)
from recon_core.strategies.floats import INTEGER
from recon_core.strategies.remote import RemoteSide
from recon_core.text import listed

HASHES_FOLLOW = "/* by hash */"
TEXT = RemoteColumn("text", "text", "text")
# As many as a bitmap of 16,000 words has bits. That fits one statement, and one VALUES list, in every warehouse.
MOST_BUCKETS = 16_000 * WORD_BITS
_LONGEST_LIST = 200_000


def text_alias(field: Field) -> Sql:
    """The column of `RowFingerprints.rows` that holds a field's canonical text."""
    return f"t{field.at}"


def number_alias(field: Field) -> Sql:
    """The column of `RemoteFingerprints.rows` that holds a field's exact number, if it has one."""
    return f"n{field.at}"


def double_alias(field: Field) -> Sql:
    """The column of `RemoteFingerprints.rows` that holds a float as it is stored."""
    return f"f{field.at}"


def micros_alias(field: Field) -> Sql:
    """The column of `RemoteFingerprints.rows` that holds a date's or timestamp's microseconds."""
    return f"m{field.at}"


def date_alias(field: Field) -> Sql:
    """The column of `RemoteFingerprints.rows` that holds a date as it is stored, where `gives_stored_date`."""
    return f"s{field.at}"


def doubt_alias(field: Field) -> Sql:
    """The column of `RemoteFingerprints.rows` that is 1 for a doubtful value, if the field can have one, and else 0."""
    return f"d{field.at}"


def row_text(dialect: Dialect, cells: list[tuple[Field, Sql]]) -> Sql:
    """Join cells so that no two rows give the same text.

    Free text goes behind its length, and NULL has a marker of its own.
    """
    parts = []
    for field, text in cells:
        if field.form.kind in ("text", "uuid", "json", "time"):
            sized = dialect.concat([dialect.integer_text(dialect.length(text)), "':'", text])
            text = f"CASE WHEN {text} IS NOT NULL THEN {sized} END"
        parts += [f"COALESCE({text}, 'N')", "'|'"]
    return dialect.exact_text(dialect.concat(parts))


class RowFingerprints(ABC):
    """Builds and runs the queries that fingerprint one side's rows, in that side's dialect."""

    dialect: Dialect

    def __init__(self, db: Database, plan: ComparisonPlan, side: SideName, spelling: Spelling) -> None:
        self.db, self.plan, self.side, self.spelling = db, plan, side, spelling

    @abstractmethod
    def rows(self, fields: Sequence[Field]) -> Sql:
        """A query for the rows in scope, rolled up and rounded, with a `text_alias` column for each of the fields."""

    @abstractmethod
    def has(self, field: Field) -> bool:
        """Whether this side can write the field's canonical text."""

    @abstractmethod
    def fetch_into(self, into: str, selected: Sequence[Value], rest: Sql, purpose: str) -> None:
        """Create the DuckDB table `into`, with raw columns. `rest` is what follows SELECT's list in the query."""

    @abstractmethod
    def fetch(self, query: Sql, purpose: str) -> list[Any]: ...

    def on_own_cursor(self) -> Self:
        """A copy for use on another thread."""
        other = copy(self)
        other.db = self.db.cursor()
        return other

    def text(self, fields: Sequence[Field]) -> Sql:
        return row_text(self.dialect, [(field, text_alias(field)) for field in fields])

    def hash(self, fields: Sequence[Field]) -> Sql:
        return self.dialect.hash60(self.text(fields))

    def always_suspect(self) -> Sql:
        """1 for a row that is fetched even where both sides hold it, such as one with a NULL key, and else 0."""
        plan, tests = self.plan, self._doubts()
        if plan.key:
            tests.append(plan.is_empty_key(list(map(text_alias, plan.key))))
        if plan.agreement.nulls.both == "different":
            tests += [f"{text_alias(each)} IS NULL" for each in plan.compared]
        return f"CASE WHEN {any_of(tests)} THEN 1 ELSE 0 END" if tests else "0"

    def _doubts(self) -> list[Sql]:
        return []

    def too_many_suspects(self, what: str = "rows") -> CannotPushDown:
        reason = f"most {what} may differ, so nearly every row would have been fetched anyway"
        if json := [f"`{each.name}`" for each in self.plan.compared if each.form.kind == "json"]:
            reason += f". Equal JSON in {listed(json, 'or')} counts too, where the sides order its names differently"
        return CannotPushDown(reason)


class LocalFingerprints(RowFingerprints):
    dialect = DuckDB()

    def __init__(
        self, db: Database, plan: ComparisonPlan, side: SideName, rows: Sql | None = None, spelling: Spelling = PLAINLY
    ) -> None:
        """`rows` are normalised ones. By default they are worked out from the side's raw relation."""
        super().__init__(db, plan, side, spelling)
        self._rows = rows or f"({in_scope_rows(plan, side, f'({normalised(plan, side, plan.tables[side].relation)})')})"

    def rows(self, fields: Sequence[Field]) -> Sql:
        texts = "".join(
            f", {local_text(field, self.spelling)} AS {text_alias(field)}" for field in dict.fromkeys(fields)
        )
        return f"SELECT *{texts} FROM {self._rows}"

    def has(self, field: Field) -> bool:
        return True

    def fetch_into(self, into: str, selected: Sequence[Value], rest: Sql, purpose: str) -> None:
        values = ", ".join(f"{sql} AS {raw_column(at)}" for at, (sql, _) in enumerate(selected))
        self.db.execute(f"CREATE OR REPLACE TABLE {into} AS SELECT {values} {rest}")

    def fetch(self, query: Sql, purpose: str) -> list[Any]:
        return self.db.execute(query).fetchall()


class RemoteFingerprints(RowFingerprints):
    """Fingerprints inside a database. Its `rows` have the other aliases too, where `canonical` has SQL for them."""

    def __init__(
        self,
        db: Database,
        plan: ComparisonPlan,
        remote: RemoteSide,
        spelling: Spelling = PLAINLY,
        *,
        where: Sql | None = None,
    ) -> None:
        super().__init__(db, plan, remote.side, spelling)
        self.remote, self.dialect = remote, remote.dialect
        self.combined = plan.pairing.roll_up(self.side) if where is None else None
        self.canonical: dict[Field, CanonicalSql] = {}
        self.refusals: dict[Field, CannotPushDown] = {}
        for field in (plan.fields[at] for at in remote.values):
            try:
                self.canonical[field] = self.write(field, remote.values[field.at])
            except CannotPushDown as refusal:
                self.refusals[field] = refusal
        self._table_rows = remote.rows_where(where or remote.in_scope())

    @property
    def must_be_certain(self) -> list[Field]:
        """The fields in which one doubtful value spoils more than its own row, of those that can have one."""
        plan = self.plan
        relied_on = {*plan.key, *plan.total_by, plan.partition_by, plan.dated_by(self.side)}
        if self.combined is not None:
            relied_on |= set(self.canonical)
        if plan.agreement.compare == "totals":  # which fetches no row to count them in
            relied_on |= {field for field in plan.compared if self.canonical[field].stray}
        return [
            field for field, sql in self.canonical.items() if sql.doubtful and (field in relied_on or sql.decides_kind)
        ]

    def _doubts(self) -> list[Sql]:
        return [f"{doubt_alias(field)} = 1" for field in self.plan.compared if self.canonical[field].doubtful]

    def has(self, field: Field) -> bool:
        return field in self.canonical

    def gives_stored_date(self, field: Field) -> bool:
        is_date = self.remote.values[field.at][1].kind == "date"
        return is_date and self.combined is None and self.canonical[field].micros is not None

    def fetch_into(self, into: str, selected: Sequence[Value], rest: Sql, purpose: str) -> None:
        self.remote.session.fetch_into(self.db, into, selected, rest, purpose)

    def fetch(self, query: Sql, purpose: str) -> list[Any]:
        return self.remote.session.fetch(query, purpose)

    def table_row_hash(self, fields: Sequence[Field]) -> Sql:
        """The same value as `hash`, over the table's own columns and not over `rows`."""
        return self.dialect.hash60(row_text(self.dialect, [(field, self.canonical[field].text) for field in fields]))

    def fits_one_list(self, numbers: Sequence[int]) -> bool:
        return len(numbers) <= self._list_length(numbers)

    def among(self, value: Sql, numbers: Sequence[int]) -> Iterator[Sql]:
        """Conditions, each for a statement of its own, that together find the rows whose `value` is among the numbers.

        Where scans are billed there is at most one, which finds other rows too if a number reaches MOST_BUCKETS.
        """
        dialect, size = self.dialect, self._list_length(numbers)
        if dialect.bills_scans and len(numbers) > size:
            words: dict[int, int] = {}
            for place, bit in (divmod(number % MOST_BUCKETS, WORD_BITS) for number in numbers):
                words[place] = words.get(place, 0) | 1 << bit
            yield f"{HASHES_FOLLOW} {dialect.in_bitmap(dialect.mod(value, MOST_BUCKETS), words)}"
            return
        for at in range(0, len(numbers), size):
            yield f"{HASHES_FOLLOW} {dialect.in_list(value, list(map(str, numbers[at : at + size])))}"

    def _list_length(self, numbers: Sequence[int]) -> int:
        if self.dialect.bills_scans:  # a warehouse plans a second list slowly, and works the hash out again for it
            return self.dialect.max_list_length
        room = max(self.dialect.max_statement_length - 3 * len(self.rows(list(self.canonical))), 100_000) * 3 // 4
        return min(room // (len(str(max(numbers, default=0))) + 2), _LONGEST_LIST)

    def write(self, field: Field, stored: Value) -> CanonicalSql:
        """A field's SQL over this value, rounded unless that must wait for the roll-up."""
        plan, how = self.plan, (self.combined or {}).get(field.at)
        if how == "count":
            filled = f"CASE WHEN {stored[0]} IS NULL THEN 0 ELSE 1 END"
            return CanonicalSql(self.dialect.integer_text(filled), self.dialect.exact_number(INTEGER, filled))
        grouping = field in (*plan.identity, *plan.total_by, plan.partition_by)
        grouping = grouping or (field.role == "compare" and self.combined is not None)
        sql = CanonicalWriter(plan, self.remote, field, stored, self.spelling, grouping or bool(how)).write(
            None if how else field.terms.round
        )
        if sql.number is None and (how or field.terms.round is not None or field.totalled):
            raise CannotPushDown(f"{self.remote.label} cannot add up or round `{field.name}` exactly")
        return sql if self.combined is None else replace(sql, double=None)

    def rows(self, fields: Sequence[Field], numbers: Sequence[Field] = (), doubts: Sequence[Field] = ()) -> Sql:
        """Only `numbers` get their number and double. `doubts` get only their doubt."""
        if self.combined is not None:  # a roll-up groups by every compared column, wanted or not
            fields = numbers = list(self.canonical)
        own = self.canonical
        columns: dict[Sql, Sql | None] = {}
        for field in fields:
            columns |= {text_alias(field): own[field].text, micros_alias(field): own[field].micros}
            columns[date_alias(field)] = self.remote.values[field.at][0] if self.gives_stored_date(field) else None
        for field in numbers:
            columns |= {number_alias(field): own[field].number, double_alias(field): own[field].double}
        for field in (*fields, *doubts):
            columns[doubt_alias(field)] = (test := own[field].doubtful) and f"CASE WHEN {test} THEN 1 ELSE 0 END"
        selected = ", ".join(f"{sql} AS {name}" for name, sql in columns.items() if sql)
        rows = f"SELECT {selected or '1 AS one'} {self._table_rows}"
        return rows if self.combined is None else self._rolled_up(rows, self.combined)

    def _rolled_up(self, lines: Sql, combined: dict[int, str]) -> Sql:
        """Roll the rows up in the database, as `comparison.prepare` does in DuckDB."""
        dialect, values, groups = self.dialect, [], []
        for field, canonical in self.canonical.items():
            text, number, micros = (f"lines_read.{alias(field)}" for alias in (text_alias, number_alias, micros_alias))
            if canonical.doubtful:
                values.append(f"MAX(lines_read.{doubt_alias(field)}) AS {doubt_alias(field)}")
            if how := combined.get(field.at):
                total = f"{'SUM' if how == 'count' else how.upper()}({number})"
                total = total if field.terms.round is None else dialect.round(total, field.terms.round)
                written = dialect.exact_text(dialect.number_text(total))
                values += [f"{written} AS {text_alias(field)}", f"{total} AS {number_alias(field)}"]
                continue
            constant = f"MIN({text}) = MAX({text}) AND COUNT({text}) = COUNT(*)"
            if field.role in ("key", "compare"):
                groups.append(text)
                constant = "1 = 1"
            values.append(f"CASE WHEN {constant} THEN MIN({text}) END AS {text_alias(field)}")
            if canonical.number:
                values.append(f"CASE WHEN {constant} THEN MIN({number}) END AS {number_alias(field)}")
            if canonical.micros:
                values.append(f"MIN({micros}) AS {micros_alias(field)}")
        return f"SELECT {', '.join(values)} FROM ({lines}) lines_read GROUP BY {', '.join(groups)}"


def key_hashes(db: Database, fields: Sequence[Field], rows: Sql) -> list[int]:
    """The hashes that `RemoteFingerprints.table_row_hash` gives for the keys of some normalised rows in DuckDB."""
    dialect = DuckDB()
    hashed = dialect.hash60(row_text(dialect, [(field, local_text(field)) for field in fields]))
    return [row[0] for row in db.execute(f"SELECT DISTINCT {hashed} FROM {rows} ORDER BY 1").fetchall()]
