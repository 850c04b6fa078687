"""Row fingerprints: normalised values as canonical text that every engine writes alike, and hashes of that text.

Two guarantees make it safe to drop rows by their fingerprints. Equal text always means equal values. For a key, equal
values also mean equal text, so that a key's rows meet. Where an engine cannot give them, `CannotPushDown` says why, and
the run falls back to `copy`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

from recon_core.agreement import SideName
from recon_core.comparison.columns.parsing import SPACES
from recon_core.comparison.columns.types import TimeType
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.prepare import in_scope_rows, normalised
from recon_core.comparison.tables import raw_column
from recon_core.duck import Database, Sql, any_of
from recon_core.sources.databases import Dialect, DuckDB, RemoteColumn, Value
from recon_core.strategies.remote import RemoteSide

DAY = 86400 * 10**6
MICROS = {"microsecond": 1, "millisecond": 10**3, "second": 10**6, "minute": DAY // 1440, "hour": DAY // 24, "day": DAY}
HASHES_FOLLOW = "/* by hash */"
INTEGER, TEXT = RemoteColumn.of_integers("number"), RemoteColumn("text", "text", "text")


class CannotPushDown(Exception):
    """The work cannot be left to a database. The message says why, as part of a sentence."""


@dataclass(frozen=True)
class CanonicalSql:
    """SQL for one column over a side's rows."""

    text: Sql
    number: Sql | None = None  # exact, for sums and comparisons
    micros: Sql | None = None  # of a date or timestamp, by the clock that the side stores
    unsafe_when: Sql | None = None  # true for a value on which `text` does not give the guarantees


def text_alias(field: Field) -> Sql:
    """The column of `RowFingerprints.rows` that holds a field's canonical text."""
    return f"t{field.at}"


def number_alias(field: Field) -> Sql:
    """The column of `RemoteFingerprints.rows` that holds a field's exact number, if it has one."""
    return f"n{field.at}"


def micros_alias(field: Field) -> Sql:
    """The column of `RemoteFingerprints.rows` that holds a date's or timestamp's microseconds."""
    return f"m{field.at}"


_ALIASES = (text_alias, number_alias, micros_alias)


def local_text(field: Field) -> Sql:
    """Canonical text of a field, over normalised rows in DuckDB. An unparsed cell equals nothing in a database."""
    form, stored = field.form, field.column_sql
    unparsed = f"'!' || hex({stored}::VARCHAR)"
    if isinstance(form, TimeType):
        text = f"epoch_us({form.typed(stored)}::TIMESTAMP)::VARCHAR"
        beyond = f" || if(right({stored}, 3) = '000', '', '.' || right({stored}, 3))" if form.nanos else ""
        return f"coalesce({text}{beyond}, {unparsed})"
    if form.kind == "bytes":
        return f"lower(hex({stored}))"
    text = f"{form.typed(stored)}::INTEGER::VARCHAR" if form.kind == "boolean" else form.text(stored)
    return f"if({stored}[1] = '!', {unparsed}, {text})" if form.has_unparsed_cells else text


def canonical_sql(plan: ComparisonPlan, remote: RemoteSide, field: Field, *, grouping: bool) -> CanonicalSql:
    """A field's SQL in its database, before any roll-up or rounding. With `grouping`, both guarantees are needed."""
    value, column = remote.values[field.at]
    dialect, form = remote.dialect, field.form
    refusal = CannotPushDown(f"{remote.label} cannot write `{field.name}` ({column.native}) exactly as it is compared")
    mapped = bool(field.terms.map) and remote.side == "source"
    if column.untyped or field.terms.type not in (None, column.kind) or (mapped and column.kind != "text"):
        raise refusal
    if (text := dialect.canonical(column, value)) is None:
        raise refusal
    parsed = field.parsed[remote.side]
    if column.kind == "text" and parsed and parsed.kind not in ("text", "uuid"):
        raise refusal  # its values decide what it holds, and they have not been seen
    if column.kind == "text" and form.kind in ("text", "uuid"):
        return _text(plan, dialect, field, text, mapped=mapped, grouping=grouping)
    if column.kind == "number" == form.kind:
        return CanonicalSql(text, dialect.exact_number(column, value), unsafe_when=dialect.not_finite(column, value))
    if isinstance(form, TimeType) and column.kind in ("date", "timestamp"):
        if canonical := _moment(plan, remote, field, column, text):
            return canonical
    elif column.kind == form.kind or (column.kind, form.kind) == ("boolean", "number"):
        return CanonicalSql(text)
    raise refusal


def _text(
    plan: ComparisonPlan, dialect: Dialect, field: Field, text: Sql, *, mapped: bool, grouping: bool
) -> CanonicalSql:
    terms = field.terms

    def ruled(each: Sql) -> Sql:
        trimmed = dialect.trim(each, SPACES) if terms.trim else each
        return dialect.exact_text(dialect.ascii_lower(trimmed) if terms.ignore_case else trimmed)

    def literal(word: str | None) -> Sql:
        word = word.strip(SPACES) if word and terms.trim else word
        return "NULL" if word is None else dialect.text_literal(word.lower() if terms.ignore_case else word)

    unsafe_when = None
    if terms.ignore_case and (grouping or mapped):
        unsafe_when = f"NOT {dialect.is_ascii(text)}"  # engines agree on the case of A to Z, and of nothing else
    elif field.form.kind == "uuid" and grouping:
        unsafe_when = f"{text} <> {dialect.exact_text(dialect.ascii_lower(text))}"
    text = ruled(text)
    if mapped:
        branches = " ".join(f"WHEN {literal(old)} THEN {literal(new)}" for old, new in terms.map.items())
        text = dialect.exact_text(f"CASE {text} {branches} ELSE {text} END")
    if plan.tables.source.blank_is_null or plan.tables.target.blank_is_null:
        text = f"CASE WHEN {dialect.length(text)} > 0 THEN {text} END"
    return CanonicalSql(text, unsafe_when=unsafe_when)


def _moment(
    plan: ComparisonPlan, remote: RemoteSide, field: Field, column: RemoteColumn, text: Sql
) -> CanonicalSql | None:
    """Canonical SQL for a date or timestamp.

    None where a time zone would have to be converted, since engines differ in their tables of zones.
    """
    assert isinstance(field.form, TimeType)
    dialect, value, truncate = remote.dialect, remote.values[field.at][0], field.terms.truncate
    zone = "UTC" if column.zoned else plan.agreement.zone(remote.side)
    micros = dialect.micros(column, value)
    if micros is None or (field.form.zoned and zone != "UTC"):
        return None
    if truncate and column.kind == "timestamp":
        by_agreed_clock = truncate == "day" or (truncate == "hour" and field.form.zoned)
        if by_agreed_clock and zone != plan.agreement.timezone:
            return None
        micros = f"({micros} - {dialect.mod(micros, MICROS[truncate])})"
        text = dialect.integer_text(micros)
    return CanonicalSql(
        dialect.exact_text(text), micros=micros, unsafe_when=f"{value} IS NOT NULL AND {micros} IS NULL"
    )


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

    def __init__(self, db: Database, plan: ComparisonPlan, side: SideName) -> None:
        self.db, self.plan, self.side = db, plan, side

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

    def always_differs(self) -> Sql:
        """1 for a row that is a difference even where both sides hold it, such as one with a NULL key, and else 0."""
        plan = self.plan
        tests = [plan.is_empty_key(list(map(text_alias, plan.key)))] if plan.key else []
        if plan.agreement.nulls.both == "different":
            tests += [f"{text_alias(each)} IS NULL" for each in plan.compared]
        return f"CASE WHEN {any_of(tests)} THEN 1 ELSE 0 END" if tests else "0"


class LocalFingerprints(RowFingerprints):
    dialect = DuckDB()

    def __init__(self, db: Database, plan: ComparisonPlan, side: SideName, rows: Sql | None = None) -> None:
        """`rows` are normalised ones. By default they are worked out from the side's raw relation."""
        super().__init__(db, plan, side)
        self._rows = rows or f"({in_scope_rows(plan, side, f'({normalised(plan, side, plan.tables[side].relation)})')})"

    def rows(self, fields: Sequence[Field]) -> Sql:
        texts = "".join(f", {local_text(field)} AS {text_alias(field)}" for field in dict.fromkeys(fields))
        return f"SELECT *{texts} FROM {self._rows}"

    def has(self, field: Field) -> bool:
        return True

    def fetch_into(self, into: str, selected: Sequence[Value], rest: Sql, purpose: str) -> None:
        values = ", ".join(f"{sql} AS {raw_column(at)}" for at, (sql, _) in enumerate(selected))
        self.db.execute(f"CREATE OR REPLACE TABLE {into} AS SELECT {values} {rest}")

    def fetch(self, query: Sql, purpose: str) -> list[Any]:
        return self.db.execute(query).fetchall()


class RemoteFingerprints(RowFingerprints):
    """Fingerprints inside a database.

    Its `rows` also have `number_alias` and `micros_alias` columns, where `canonical` has them.
    """

    def __init__(self, db: Database, plan: ComparisonPlan, remote: RemoteSide, *, where: Sql | None = None) -> None:
        super().__init__(db, plan, remote.side)
        self.remote, self.dialect = remote, remote.dialect
        self.combined = plan.pairing.roll_up(self.side) if where is None else None
        self.canonical: dict[Field, CanonicalSql] = {}
        self.refusals: dict[Field, CannotPushDown] = {}
        for field in (plan.fields[at] for at in remote.values):
            grouping = field in plan.identity or (field.role == "compare" and self.combined is not None)
            try:
                self.canonical[field] = self._canonical(field, grouping or field in plan.total_by)
            except CannotPushDown as refusal:
                self.refusals[field] = refusal
        self._table_rows = remote.rows_where(where or remote.in_scope())

    def has(self, field: Field) -> bool:
        return field in self.canonical

    def fetch_into(self, into: str, selected: Sequence[Value], rest: Sql, purpose: str) -> None:
        self.remote.session.fetch_into(self.db, into, selected, rest, purpose)

    def fetch(self, query: Sql, purpose: str) -> list[Any]:
        return self.remote.session.fetch(query, purpose)

    def table_row_hash(self, fields: Sequence[Field]) -> Sql:
        """The same value as `hash`, over the table's own columns and not over `rows`."""
        return self.dialect.hash60(row_text(self.dialect, [(field, self.canonical[field].text) for field in fields]))

    def in_lists(self, value: Sql, numbers: Sequence[int]) -> Iterator[Sql]:
        """Conditions that together test whether `value` is among the numbers, each short enough for one statement."""
        room = max(self.dialect.max_statement_length - 3 * len(self.rows(list(self.canonical))), 100_000) * 3 // 4
        size = min(room // (len(str(max(numbers, default=0))) + 2), 200_000)
        for at in range(0, len(numbers), size):
            yield f"{HASHES_FOLLOW} {self.dialect.in_list(value, list(map(str, numbers[at : at + size])))}"

    def _canonical(self, field: Field, grouping: bool) -> CanonicalSql:
        canonical = canonical_sql(self.plan, self.remote, field, grouping=grouping)
        how = (self.combined or {}).get(field.at)
        if how == "count" or (canonical.number is None and (how or field.terms.round is not None or field.totalled)):
            raise CannotPushDown(f"{self.remote.label} cannot add up or round `{field.name}` exactly")
        return canonical if how else self._rounded(field, canonical)

    def _rounded(self, field: Field, canonical: CanonicalSql) -> CanonicalSql:
        if field.terms.round is None or canonical.number is None:
            return canonical
        number = self.dialect.round(canonical.number, field.terms.round)
        return CanonicalSql(
            self.dialect.exact_text(self.dialect.number_text(number)), number, unsafe_when=canonical.unsafe_when
        )

    def rows(self, fields: Sequence[Field]) -> Sql:
        # A roll-up groups by every compared column, wanted or not.
        wanted = self.canonical if self.combined is not None else {field: self.canonical[field] for field in fields}
        columns = {
            alias(field): sql
            for field, canonical in wanted.items()
            for alias, sql in zip(_ALIASES, (canonical.text, canonical.number, canonical.micros), strict=True)
            if sql
        }
        rows = (
            f"SELECT {', '.join(f'{sql} AS {name}' for name, sql in columns.items()) or '1 AS one'} {self._table_rows}"
        )
        return rows if self.combined is None else self._rolled_up(rows, self.combined)

    def _rolled_up(self, lines: Sql, combined: dict[int, str]) -> Sql:
        """Roll the rows up in the database, as `comparison.prepare` does in DuckDB."""
        values, groups = [], []
        for field, canonical in self.canonical.items():
            text, number, micros = (f"lines_read.{alias(field)}" for alias in _ALIASES)
            if how := combined.get(field.at):
                total = f"{how.upper()}({number})"
                rolled = self._rounded(field, CanonicalSql(self.dialect.number_text(total), total))
                values += [f"{rolled.text} AS {text_alias(field)}", f"{rolled.number} AS {number_alias(field)}"]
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
