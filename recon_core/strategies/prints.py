"""A side's rows in scope as canonical text and hashes, whether the side is in a database or in DuckDB."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, Self

from recon_core.agreement import SideName
from recon_core.comparison.plan import Field, Plan
from recon_core.comparison.prepare import at_grain, normalised
from recon_core.duck import Database, Sql, any_of
from recon_core.sources.databases import Dialect, DuckDB, RemoteColumn, Value
from recon_core.strategies.canonical import Unfit, Written, local_text, remote_written, row_text
from recon_core.strategies.remote import RemoteSide

HASHES_FOLLOW = "/* by hash */"
INTEGER, TEXT = RemoteColumn.of_integers("number"), RemoteColumn("text", "text", "text")


class Prints(ABC):
    dialect: Dialect

    def __init__(self, db: Database, plan: Plan, side: SideName) -> None:
        self.db, self.plan, self.side = db, plan, side

    @abstractmethod
    def rows(self, fields: Sequence[Field]) -> Sql:
        """A query with t{at}, the canonical text of each of the fields, at the agreed grain."""

    @abstractmethod
    def has(self, field: Field) -> bool: ...

    @abstractmethod
    def land(self, into: str, selected: Sequence[Value], rest: Sql, purpose: str) -> None: ...

    @abstractmethod
    def fetch(self, query: Sql, purpose: str) -> list[Any]: ...

    def on_own_cursor(self) -> Self:
        """A copy for use on another thread."""
        other = copy(self)
        other.db = self.db.cursor()
        return other

    def text(self, fields: Sequence[Field]) -> Sql:
        return row_text(self.dialect, [(field, f"t{field.at}") for field in fields])

    def hash(self, fields: Sequence[Field]) -> Sql:
        return self.dialect.hash60(self.text(fields))

    def odd(self) -> Sql:
        """1 for a row that is a difference even where both sides hold it, and else 0."""
        fields = self.plan.key + (self.plan.compared if self.plan.agreement.nulls.both == "different" else [])
        return f"CASE WHEN {any_of(f't{field.at} IS NULL' for field in fields)} THEN 1 ELSE 0 END" if fields else "0"


class LocalPrints(Prints):
    dialect = DuckDB()

    def __init__(self, db: Database, plan: Plan, side: SideName, rows: Sql | None = None) -> None:
        """`rows` are normalised ones. By default they are worked out from the side's raw relation."""
        super().__init__(db, plan, side)
        self._rows = rows or f"({at_grain(plan, side, f'({normalised(plan, side, plan.tables[side].relation)})')})"

    def rows(self, fields: Sequence[Field]) -> Sql:
        texts = "".join(f", {local_text(field)} AS t{field.at}" for field in dict.fromkeys(fields))
        return f"SELECT *{texts} FROM {self._rows}"

    def has(self, field: Field) -> bool:
        return True

    def land(self, into: str, selected: Sequence[Value], rest: Sql, purpose: str) -> None:
        values = ", ".join(f"{sql} AS r{at}" for at, (sql, _) in enumerate(selected))
        self.db.execute(f"CREATE OR REPLACE TABLE {into} AS SELECT {values} {rest}")

    def fetch(self, query: Sql, purpose: str) -> list[Any]:
        return self.db.execute(query).fetchall()


class RemotePrints(Prints):
    """Its `rows` also have n{at}, a field's exact number, and m{at}, its microseconds, where `written` has them."""

    def __init__(self, db: Database, plan: Plan, remote: RemoteSide, *, where: Sql | None = None) -> None:
        super().__init__(db, plan, remote.side)
        self.remote, self.dialect = remote, remote.dialect
        self.combined = plan.pairing.roll_up(self.side) if where is None else None
        self.written: dict[Field, Written] = {}
        self.unfit: dict[Field, Unfit] = {}
        for field in (plan.fields[at] for at in remote.values):
            grouping = field in plan.identity or (field.role == "compare" and self.combined is not None)
            try:
                self.written[field] = self._written(field, grouping or field in plan.total_by)
            except Unfit as unfit:
                self.unfit[field] = unfit
        self._lines = remote.rows_where(where or remote.in_scope())

    def has(self, field: Field) -> bool:
        return field in self.written

    def land(self, into: str, selected: Sequence[Value], rest: Sql, purpose: str) -> None:
        self.remote.session.land(self.db, into, selected, rest, purpose)

    def fetch(self, query: Sql, purpose: str) -> list[Any]:
        return self.remote.session.fetch(query, purpose)

    def line_hash(self, fields: Sequence[Field]) -> Sql:
        """`hash`, over the table's own rows."""
        return self.dialect.hash60(row_text(self.dialect, [(field, self.written[field].text) for field in fields]))

    def among(self, value: Sql, numbers: Sequence[int]) -> Iterator[Sql]:
        """Conditions that together pick the numbers, each short enough for one statement."""
        room = max(self.dialect.max_statement_length - 3 * len(self.rows(list(self.written))), 100_000) * 3 // 4
        size = min(room // (len(str(max(numbers, default=0))) + 2), 200_000)
        for at in range(0, len(numbers), size):
            yield f"{HASHES_FOLLOW} {self.dialect.in_list(value, list(map(str, numbers[at : at + size])))}"

    def _written(self, field: Field, grouping: bool) -> Written:
        written = remote_written(self.plan, self.remote, field, grouping=grouping)
        how = (self.combined or {}).get(field.at)
        if how == "count" or (written.number is None and (how or field.terms.round is not None or field.totalled)):
            raise Unfit(f"{self.remote.label} cannot add up or round `{field.name}` exactly")
        return written if how else self._rounded(field, written)

    def _rounded(self, field: Field, written: Written) -> Written:
        if field.terms.round is None or written.number is None:
            return written
        number = self.dialect.round(written.number, field.terms.round)
        return Written(self.dialect.exact_text(self.dialect.number_text(number)), number, hazard=written.hazard)

    def rows(self, fields: Sequence[Field]) -> Sql:
        # A roll-up groups by every compared column, wanted or not.
        wanted = self.written if self.combined is not None else {field: self.written[field] for field in fields}
        columns = {
            f"{prefix}{field.at}": sql
            for field, written in wanted.items()
            for prefix, sql in (("t", written.text), ("n", written.number), ("m", written.micros))
            if sql
        }
        rows = f"SELECT {', '.join(f'{sql} AS {name}' for name, sql in columns.items()) or '1 AS one'} {self._lines}"
        return rows if self.combined is None else self._rolled_up(rows, self.combined)

    def _rolled_up(self, lines: Sql, combined: dict[int, str]) -> Sql:
        """As `comparison.prepare` rolls up."""
        values, groups = [], []
        for field, written in self.written.items():
            text, number, micros = (f"lines_read.{prefix}{field.at}" for prefix in "tnm")
            if how := combined.get(field.at):
                total = f"{how.upper()}({number})"
                rolled = self._rounded(field, Written(self.dialect.number_text(total), total))
                values += [f"{rolled.text} AS t{field.at}", f"{rolled.number} AS n{field.at}"]
                continue
            constant = f"MIN({text}) = MAX({text}) AND COUNT({text}) = COUNT(*)"
            if field.role in ("key", "compare"):
                groups.append(text)
                constant = "1 = 1"
            values.append(f"CASE WHEN {constant} THEN MIN({text}) END AS t{field.at}")
            values += [f"CASE WHEN {constant} THEN MIN({number}) END AS n{field.at}"] * bool(written.number)
            values += [f"MIN({micros}) AS m{field.at}"] * bool(written.micros)
        return f"SELECT {', '.join(values)} FROM ({lines}) lines_read GROUP BY {', '.join(groups)}"


def key_hashes(db: Database, fields: Sequence[Field], rows: Sql) -> list[int]:
    """The hashes that `RemotePrints.line_hash` gives for the keys of some normalised rows in DuckDB."""
    dialect = DuckDB()
    hashed = dialect.hash60(row_text(dialect, [(field, local_text(field)) for field in fields]))
    return [row[0] for row in db.execute(f"SELECT DISTINCT {hashed} FROM {rows} ORDER BY 1").fetchall()]
