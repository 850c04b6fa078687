"""Counts and sums over a whole side, agreeing rows included. Every strategy must give the same answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any, Protocol

from recon_core.agreement import SideName, other
from recon_core.comparison.columns.types import TimeType
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.prepare import YoungerThanSettle, rounded, same_row
from recon_core.comparison.tables import (
    KEYS_ELSEWHERE,
    MOMENT,
    ONE_SIDE,
    ROW_ID,
    SCOPE_STATUS,
    SIDE,
    UNMATCHED_ROWS,
    Prefix,
    ScopeStatus,
    in_scope_table,
    normalised_table,
    value_column,
)
from recon_core.duck import Database, Sql, all_of, as_datetime, literal, one_row
from recon_core.errors import AgreementError

MOST_GROUPS = 20_000
MOST_PARTITIONS = 50_000
LAST_MOMENTS = 500
GroupCounts = dict[tuple[str | None, ...], int]
Extremes = dict[Field, tuple[float, float]]


@dataclass(frozen=True)
class Between:
    """A number from `low` to `high`, both included."""

    field: Field
    low: Decimal
    high: Decimal


@dataclass(frozen=True)
class AtMostDecimals:
    """A number that does not change when it is rounded to `places`."""

    field: Field
    places: int


@dataclass(frozen=True)
class WholeUnits:
    """A timestamp that does not change when it is truncated to `unit` (millisecond, second, minute, hour or day)."""

    field: Field
    unit: str


@dataclass(frozen=True)
class NotNull:
    """Any value but NULL."""

    field: Field


RowCondition = Between | AtMostDecimals | WholeUnits | NotNull | YoungerThanSettle


@dataclass(frozen=True)
class Bucket:
    """The row count and the sums of one partition and one `total_by` group."""

    partition: str | None
    group: str | None
    rows: int
    sums: dict[str, Decimal]
    first_day: str | None = None
    last_day: str | None = None


class OutOfQueries(Exception):
    """A warehouse has been asked as much about causes as one run may ask. The message is the side's label."""


class SideAggregates(Protocol):
    """The aggregate queries that one side answers, whether its rows are in DuckDB or in a database.

    `count_up_to`, `extremes`, `latest` and a `tally` that is not `for_verdict` may raise `OutOfQueries`.
    """

    @property
    def bills_scans(self) -> bool:
        """Whether a query costs as much when it stops early."""

    def buckets(self) -> list[Bucket]:
        """Count and sum the rows in scope, by partition and group."""

    def left_out(self) -> dict[ScopeStatus, Bucket]:
        """Count and sum the rows that are out of scope, by the reason for it."""

    def tally(
        self, by: Sequence[Field], where: Sequence[RowCondition] = (), *, for_verdict: bool = False
    ) -> GroupCounts | None:
        """Count the rows in scope by `Field.label` of each field. None if that gives over MOST_GROUPS groups."""

    def count_up_to(self, most: int, where: Sequence[RowCondition]) -> int | None:
        """Count the rows in scope that meet the conditions, and stop reading at `most`. None where `tally` is."""

    def extremes(self, fields: Sequence[Field]) -> Extremes:
        """The least and the greatest number in scope, for each of these columns that has one."""

    def latest(self) -> list[tuple[datetime, int]]:
        """The last LAST_MOMENTS distinct dates and times in the population, in the window or not, latest first.

        Each comes with its number of rows, before any roll-up, so that a few outliers can be told from the real end.
        """

    def find_keys_out_of_scope(self) -> None:
        """Add to KEYS_ELSEWHERE each unmatched key of the other side that this side has outside its scope."""


@dataclass(frozen=True)
class LocalAggregates:
    """The aggregates of a side whose rows are all in DuckDB."""

    db: Database
    plan: ComparisonPlan
    side: SideName
    bills_scans = False

    def buckets(self) -> list[Bucket]:
        return local_buckets(self.db, self.plan, self.side)

    def left_out(self) -> dict[ScopeStatus, Bucket]:
        if not (self.plan.populations[self.side] or self.plan.period):
            return {}
        rows = f"(FROM {normalised_table(self.side)} WHERE {SCOPE_STATUS} <> {ScopeStatus.IN_SCOPE})"
        buckets = read_buckets(self.db, self.plan, rows, SCOPE_STATUS, "NULL")
        return {ScopeStatus(int(bucket.partition or 0)): bucket for bucket in buckets}

    def tally(
        self, by: Sequence[Field], where: Sequence[RowCondition] = (), *, for_verdict: bool = False
    ) -> GroupCounts | None:
        return read_tally(self.db, self.plan, self._rows(where), by)

    def count_up_to(self, most: int, where: Sequence[RowCondition]) -> int | None:
        return int(one_row(self.db, f"SELECT count(*) FROM (SELECT 1 FROM {self._rows(where)} LIMIT {most})")[0])

    def _rows(self, where: Sequence[RowCondition]) -> Sql:
        return f"{in_scope_table(self.side)} WHERE {all_of(holds(self.plan, each) for each in where)}"

    def extremes(self, fields: Sequence[Field]) -> Extremes:
        numbers = [field.number.approximate(field.column_sql) for field in fields]
        ends = ", ".join(f"min({each}), max({each})" for each in numbers)
        return read_extremes(fields, one_row(self.db, f"SELECT {ends} FROM {in_scope_table(self.side)}"))

    def latest(self) -> list[tuple[datetime, int]]:
        rows = (
            f"{normalised_table(self.side)} WHERE {SCOPE_STATUS} <> {ScopeStatus.POPULATION} AND {MOMENT} IS NOT NULL"
        )
        # Grouping every timestamp is slow, and the last days that hold enough rows usually hold enough moments.
        days = f"SELECT {MOMENT}::DATE AS day, sum(count(*)) OVER (ORDER BY day DESC) AS later FROM {rows} GROUP BY day"
        first = f"(SELECT max(day) FROM ({days}) WHERE later >= {LAST_MOMENTS * 10})"
        for recent in (f"{MOMENT} >= {first}", "true"):
            query = (
                f"SELECT {MOMENT}, count(*) FROM {rows} AND {recent} GROUP BY 1 ORDER BY 1 DESC LIMIT {LAST_MOMENTS}"
            )
            if len(found := self.db.execute(query).fetchall()) == LAST_MOMENTS:
                break
        return [(as_datetime(moment), count) for moment, count in found]

    def find_keys_out_of_scope(self) -> None:
        if self.plan.populations[self.side] or self.plan.period:
            record_keys_out_of_scope(self.db, self.plan, self.side, normalised_table(self.side))


def read_extremes(fields: Sequence[Field], ends: Sequence[Any]) -> Extremes:
    """`ends` holds the least and then the greatest value of each field."""
    found = zip(fields, ends[::2], ends[1::2], strict=True)
    return {field: (float(least), float(greatest)) for field, least, greatest in found if least is not None}


def local_buckets(db: Database, plan: ComparisonPlan, side: SideName) -> list[Bucket]:
    return read_buckets(db, plan, in_scope_table(side), partition(plan), plan.group())


def partition(plan: ComparisonPlan) -> Sql:
    """SQL for a row's partition: its `partition_by` value, or else its day if the run has a window."""
    if field := plan.partition_by:
        return field.label(field.column_sql, plan.agreement.timezone)
    return f"{MOMENT}::DATE" if plan.period and plan.dated_by("source") and plan.dated_by("target") else "NULL"


def read_buckets(
    db: Database, plan: ComparisonPlan, rows: Sql, partition: Sql, group: Sql, weight: Sql = "1"
) -> list[Bucket]:
    """Count and sum `rows` by partition and group.

    `weight` is how many rows each one stands for, where a database has already summed them.
    """
    sums = "".join(f", sum({field.number.summable(field.column_sql)})::VARCHAR" for field in plan.totalled)
    found = db.execute(f"""
        SELECT part::VARCHAR, * EXCLUDE (part) FROM (
            SELECT {partition} AS part, {group} AS name, sum({weight}), min({MOMENT})::DATE::VARCHAR,
                max({MOMENT})::DATE::VARCHAR{sums}
            FROM {rows} GROUP BY 1, 2
        ) LIMIT {MOST_PARTITIONS + 1}""").fetchall()
    check_partitions(len(found))
    return [
        Bucket(part, name, count, amounts(plan, totals), first, last)
        for part, name, count, first, last, *totals in found
    ]


def check_partitions(count: int) -> None:
    if count > MOST_PARTITIONS:
        raise AgreementError(
            f"`partition_by` and `total_by` split the totals into more than {MOST_PARTITIONS:,} parts. "
            "Choose columns with fewer values, such as a day or a currency."
        )


def amounts(plan: ComparisonPlan, totals: Sequence[str | None]) -> dict[str, Decimal]:
    return {field.name: field.number.amount(total) for field, total in zip(plan.totalled, totals, strict=True)}


def read_tally(
    db: Database, plan: ComparisonPlan, rows: Sql, by: Sequence[Field], weight: Sql = "1"
) -> GroupCounts | None:
    columns = "".join(f"{_coarse(plan, field)} AS {field.column_sql}, " for field in dict.fromkeys(by))
    labels = "".join(f"{field.label(field.column_sql, plan.agreement.timezone)}, " for field in by)
    found = db.execute(
        f"SELECT {labels}sum(copies) FROM (SELECT {columns}sum({weight}) AS copies FROM {rows} GROUP BY ALL) "
        f"GROUP BY ALL LIMIT {MOST_GROUPS + 1}"
    ).fetchall()
    return None if len(found) > MOST_GROUPS else {tuple(row[:-1]): row[-1] for row in found if row[-1]}


def _coarse(plan: ComparisonPlan, field: Field) -> Sql:
    """A value with the same label but fewer distinct values.

    A timestamp's label is its day, so there is no need to group by all of it.
    """
    if not isinstance(field.form, TimeType) or field.form.kind != "timestamp" or field.form.has_unparsed_cells:
        return field.column_sql
    return f"date_trunc('{'day' if field.form.frame == plan.agreement.timezone else 'minute'}', {field.column_sql})"


def holds(plan: ComparisonPlan, condition: RowCondition, prefix: Prefix = ONE_SIDE) -> Sql:
    """A condition as SQL over the columns with this prefix."""
    field, stored = condition.field, value_column(condition.field.at, prefix)
    match condition:
        case Between(low=low, high=high):
            return f"{field.number.approximate(stored)} BETWEEN {literal(float(low))} AND {literal(float(high))}"
        case AtMostDecimals(places=places):
            return (
                f"{field.number.typed(stored)} IS NOT NULL "
                f"AND {field.number.rounded(stored, places, plan.exact)} = {stored}"
            )
        case WholeUnits(unit=unit):
            return f"date_trunc('{unit}', {field.form.typed(stored)}) = {field.form.typed(stored)}"
        case YoungerThanSettle(after=after, until=until, zone=zone) if isinstance(field.form, TimeType):
            clock = field.form.wall_clock(stored, zone)
            return f"{clock} > {literal(after)} AND {clock} <= {literal(until)}"
    return f"{stored} IS NOT NULL"


def record_keys_out_of_scope(db: Database, plan: ComparisonPlan, side: SideName, rows: Sql) -> None:
    """Add to KEYS_ELSEWHERE the other side's unmatched keys found in `rows`, which are like `normalised_table`."""
    identity = ", ".join(f"{rounded(plan, field, field.column_sql)} AS {field.column_sql}" for field in plan.identity)
    db.execute(f"""
        INSERT INTO {KEYS_ELSEWHERE}
        SELECT wanted.{ROW_ID}, min({SCOPE_STATUS}), min(here.{MOMENT})
        FROM (
            SELECT {identity}, {SCOPE_STATUS}, {MOMENT} FROM {rows} WHERE {SCOPE_STATUS} <> {ScopeStatus.IN_SCOPE}
        ) here
        JOIN (SELECT rowid AS {ROW_ID}, * FROM {UNMATCHED_ROWS} WHERE {SIDE} = '{other(side)}') wanted
            ON {same_row(plan.identity, "here", "wanted")}
        GROUP BY ALL""")
