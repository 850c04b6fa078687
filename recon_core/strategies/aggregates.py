"""A database side's counts and sums, in scope and out of it, each from one aggregate query."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

from recon_core.agreement import other
from recon_core.agreement.window import instant
from recon_core.comparison import aggregates
from recon_core.comparison.aggregates import (
    LAST_MOMENTS,
    AtMostDecimals,
    Between,
    Bucket,
    Extremes,
    GroupCounts,
    LocalAggregates,
    RowCondition,
    WholeUnits,
    read_extremes,
    record_keys_out_of_scope,
)
from recon_core.comparison.columns.types import TimeType
from recon_core.comparison.plan import Field
from recon_core.comparison.prepare import YoungerThanSettle, moment_of
from recon_core.comparison.tables import (
    FETCHED_OUT_OF_SCOPE,
    KEYS_ELSEWHERE,
    MOMENT,
    ROW_ID,
    SCOPE_STATUS,
    SIDE,
    UNMATCHED_ROWS,
    ScopeStatus,
    raw_column,
)
from recon_core.duck import Sql, all_of, one_row
from recon_core.errors import AgreementError
from recon_core.result.differences import EMPTY_GROUP, GROUP_SEPARATOR
from recon_core.result.numbers import add
from recon_core.sources.databases import OutOfRange
from recon_core.strategies.fingerprints import (
    DAY,
    INTEGER,
    MICROS,
    RemoteFingerprints,
    key_hashes,
    micros_alias,
    number_alias,
    text_alias,
)

FIND_OUT_OF_SCOPE = "Look for one-sided keys outside the scope"
MOST_KEYS_SENT = 500_000
# Every zone's midnight falls on a quarter of an hour, so rows grouped by those can be put into days here.
_QUARTER_HOUR = DAY // 96
_MOST_ROWS = 500_000


@dataclass(frozen=True)
class OutOfScopeRows:
    """Queries about the rows of a database side that its population or the window leaves out."""

    fingerprints: RemoteFingerprints

    @cached_property
    def left_out(self) -> dict[ScopeStatus, Bucket]:
        """Count those within the window's reach, and sum the amounts that the database can add up exactly."""
        fingerprints, remote = self.fingerprints, self.fingerprints.remote
        if not remote.has_scope_filter:
            return {}
        summed = {
            field: number
            for field in fingerprints.plan.totalled
            if (fingerprints.combined or {}).get(field.at) != "count"
            and (number := fingerprints.dialect.exact_number(*remote.values[field.at][::-1]))
        }
        try:
            return self._count(summed)
        except OutOfRange:
            return self._count({})

    def _count(self, summed: dict[Field, str]) -> dict[ScopeStatus, Bucket]:
        fingerprints, remote, dialect = self.fingerprints, self.fingerprints.remote, self.fingerprints.dialect
        values = "".join(f", {number} AS {number_alias(field)}" for field, number in summed.items())
        sums = "".join(f", {dialect.sum_text(number_alias(field))}" for field in summed)
        rows = f"SELECT {remote.scope_status()} AS place{values} {remote.rows_where(remote.within_reach())}"
        found = fingerprints.fetch(
            f"SELECT place, COUNT(*){sums} FROM ({rows}) placed WHERE place <> {ScopeStatus.IN_SCOPE} GROUP BY place",
            "Count what the population and the window leave out",
        )
        summary = {}
        for place, count, *totals in found:
            amounts = {f.name: f.number.written(Decimal(each or 0)) for f, each in zip(summed, totals, strict=True)}
            summary[ScopeStatus(int(place))] = Bucket(None, None, int(count), amounts)
        return summary

    def latest(self) -> list[tuple[datetime, int]]:
        fingerprints, remote = self.fingerprints, self.fingerprints.remote
        dated = fingerprints.plan.dated_by(fingerprints.side)
        if not (dated and (micros := fingerprints.dialect.micros(*remote.values[dated.at][::-1]))):
            return []
        rows = f"SELECT {micros} AS m {remote.rows_where(remote.within_reach(), remote.population)}"
        query = f"SELECT m, COUNT(*) FROM ({rows}) dated WHERE m IS NOT NULL GROUP BY m ORDER BY m DESC"
        found = fingerprints.fetch(fingerprints.dialect.limit(query, LAST_MOMENTS), "Find where the rows end")
        return [(in_agreed_zone(fingerprints, dated, moment), int(count)) for moment, count in found]

    def find_keys_out_of_scope(self) -> None:
        if not self.left_out:
            return
        fingerprints, remote, plan = self.fingerprints, self.fingerprints.remote, self.fingerprints.plan
        outside = [remote.within_reach(), f"{remote.scope_status()} <> {ScopeStatus.IN_SCOPE}"]
        unmatched = f"{UNMATCHED_ROWS} WHERE {SIDE} = '{other(fingerprints.side)}'"
        parts = [remote.rows_where(*outside)]
        known = searchable(fingerprints)
        if known and one_row(fingerprints.db, f"SELECT count(*) FROM {unmatched}")[0] <= MOST_KEYS_SENT:
            wanted = fingerprints.in_lists(
                fingerprints.table_row_hash(known), key_hashes(fingerprints.db, known, unmatched)
            )
            parts = [remote.rows_where(*outside, each) for each in wanted]
        dated = plan.dated_by(fingerprints.side)
        fetched = list(dict.fromkeys(field.at for field in [*plan.identity, dated] if field))
        selected = [*(remote.values[at] for at in fetched), (remote.scope_status(), INTEGER)]
        remote.fetch_parts_into(fingerprints.db, FETCHED_OUT_OF_SCOPE, selected, parts, FIND_OUT_OF_SCOPE)
        positions = plan.tables[fingerprints.side].computed or {}
        raw = ", ".join(f"{raw_column(position)} AS {raw_column(positions[at])}" for position, at in enumerate(fetched))
        # The common types were sized for the rows in scope, so a value that does not fit is not a wanted key.
        keys = ", ".join(
            f"{_tried(field, field.values[fingerprints.side])} AS {field.column_sql}" for field in plan.identity
        )
        rows = f"(SELECT {raw}, {raw_column(len(fetched))} AS {SCOPE_STATUS} FROM {FETCHED_OUT_OF_SCOPE})"
        moment = f"TRY({moment_of(plan, fingerprints.side)})"
        record_keys_out_of_scope(
            fingerprints.db,
            plan,
            fingerprints.side,
            f"(SELECT {keys}, {SCOPE_STATUS}, {moment} AS {MOMENT} FROM {rows})",
        )


def _tried(field: Field, value: str) -> str:
    return value if field.form.kind == "json" else f"TRY({value})"


def searchable(fingerprints: RemoteFingerprints) -> list[Field]:
    """The key's fields by whose hash the database finds every row that DuckDB would."""
    exact = (field for field in fingerprints.plan.identity if fingerprints.has(field))
    return [
        field
        for field in exact
        if field.form.kind not in ("text", "uuid") or not fingerprints.canonical[field].unsafe_when
    ]


def in_agreed_zone(fingerprints: RemoteFingerprints, field: Field, micros: int) -> datetime:
    """Convert a side's stored microseconds to a date and time in the agreement's time zone."""
    column, agreement = fingerprints.remote.values[field.at][1], fingerprints.plan.agreement
    try:
        clock = datetime(1970, 1, 1) + timedelta(microseconds=int(micros))
        if column.kind == "date" or (not column.zoned and agreement.zone(fingerprints.side) == agreement.timezone):
            return clock
        moment = clock.replace(tzinfo=UTC) if column.zoned else instant(clock, agreement.zone(fingerprints.side))
        return moment.astimezone(ZoneInfo(agreement.timezone)).replace(tzinfo=None)
    except (OverflowError, AgreementError):
        return datetime.max if micros > 0 else datetime.min


@dataclass(frozen=True)
class CopiedAggregates(LocalAggregates):
    """For a side whose rows in scope were copied, while those outside it stayed in the database."""

    outside: OutOfScopeRows

    def left_out(self) -> dict[ScopeStatus, Bucket]:
        return super().left_out() | self.outside.left_out

    def latest(self) -> list[tuple[datetime, int]]:
        return self.outside.latest() if self.outside.fingerprints.remote.window else super().latest()

    def find_keys_out_of_scope(self) -> None:
        self.outside.find_keys_out_of_scope()
        super().find_keys_out_of_scope()
        self.db.execute(
            f"CREATE OR REPLACE TABLE {KEYS_ELSEWHERE} AS SELECT {ROW_ID}, min({SCOPE_STATUS}) AS {SCOPE_STATUS}, "
            f"min({MOMENT}) AS {MOMENT} FROM {KEYS_ELSEWHERE} GROUP BY {ROW_ID}"
        )


@dataclass(frozen=True)
class RemoteAggregates:
    """The aggregates of a side whose rows stay in its database."""

    fingerprints: RemoteFingerprints
    outside: OutOfScopeRows
    known: list[Bucket] | None = None

    def under(self, fingerprints: RemoteFingerprints) -> "RemoteAggregates":
        """The same aggregates under a later plan, without querying the totals again."""
        written = {field.name: field.number.written for field in fingerprints.plan.totalled}
        known = [replace(b, sums={name: write(b.sums[name]) for name, write in written.items()}) for b in self._buckets]
        return RemoteAggregates(fingerprints, OutOfScopeRows(fingerprints), known)

    def left_out(self) -> dict[ScopeStatus, Bucket]:
        return self.outside.left_out

    def latest(self) -> list[tuple[datetime, int]]:
        return self.outside.latest()

    def find_keys_out_of_scope(self) -> None:
        self.outside.find_keys_out_of_scope()

    def buckets(self) -> list[Bucket]:
        return self._buckets if self.known is None else self.known

    @cached_property
    def _buckets(self) -> list[Bucket]:
        fingerprints, plan = self.fingerprints, self.fingerprints.plan
        dated = plan.dated_by(fingerprints.side)
        by_day = dated if plan.period and plan.dated_by("source") and plan.dated_by("target") else None
        partition = plan.partition_by or by_day
        measures = [f"{end}({micros_alias(dated)})" if dated else f"{end}(0)" for end in ("MIN", "MAX")]
        measures += [fingerprints.dialect.sum_text(number_alias(field)) for field in plan.totalled]
        groups = [self._coarse(partition)] if partition else []
        groups += [text_alias(field) for field in plan.total_by]
        used = [field for field in (partition, dated, *plan.total_by, *plan.totalled) if field]
        found = self._grouped(fingerprints.rows(used), groups, measures, _MOST_ROWS, "Add up the totals")
        merged: dict[tuple[str | None, str | None], list[Sequence[Any]]] = defaultdict(list)
        for row in found:
            values, names = row[: len(groups)], row[bool(partition) : len(groups)]
            group = (self._text(field, text) or EMPTY_GROUP for field, text in zip(plan.total_by, names, strict=True))
            label = self._label(partition, values[0]) if partition else None
            merged[label, GROUP_SEPARATOR.join(group) or None].append(row[len(groups) :])
        aggregates.check_partitions(len(merged) if len(found) <= _MOST_ROWS else len(found))
        return [self._bucket(*names, rows, dated) for names, rows in merged.items()]

    def _bucket(
        self, partition: str | None, group: str | None, rows: list[Sequence[Any]], dated: Field | None
    ) -> Bucket:
        counts, firsts, lasts, *totals = zip(*rows, strict=True)
        sums = {
            field.name: field.number.written(add(Decimal(each or 0) for each in own))
            for field, own in zip(self.fingerprints.plan.totalled, totals, strict=True)
        }
        bucket = Bucket(partition, group, sum(map(int, counts)), sums)
        if dated and (ends := [each for each in (*firsts, *lasts) if each is not None]):
            return replace(bucket, first_day=self._day(dated, min(ends)), last_day=self._day(dated, max(ends)))
        return bucket

    def tally(self, by: Sequence[Field], where: Sequence[RowCondition] = ()) -> GroupCounts | None:
        present = [field for field in by if field.on(self.fingerprints.side)]
        conditions = [self._holds(each) for each in where]
        if None in conditions or not all(map(self.fingerprints.has, present)):
            return None
        # Labels merge groups: quarters of an hour into days, and spellings that differ only in case.
        merging = any(self._unit(each) == _QUARTER_HOUR or each.terms.ignore_case for each in present)
        most = _MOST_ROWS if merging else aggregates.MOST_GROUPS
        groups = [self._coarse(field) for field in present]
        rows = self.fingerprints.rows([*present, *(each.field for each in where)])
        rows = f"SELECT * FROM ({rows}) tested WHERE {all_of(filter(None, conditions))}" if where else rows
        found = self._grouped(rows, groups, [], most, "Check a pattern against all rows")
        tally: Counter[tuple[str | None, ...]] = Counter()
        for *values, count in found:
            labels = {field: self._label(field, value) for field, value in zip(present, values, strict=True)}
            tally[tuple(map(labels.get, by))] += int(count)
        return None if len(found) > most or len(tally) > aggregates.MOST_GROUPS else dict(tally)

    def extremes(self, fields: Sequence[Field]) -> Extremes:
        known = [each for each in fields if (own := self.fingerprints.canonical.get(each)) and own.number]
        ends = [f"{end}({number_alias(field)})" for field in known for end in ("MIN", "MAX")]
        found = self._grouped(self.fingerprints.rows(known), [], ends, 1, "Find each column's range") if known else []
        return read_extremes(known, found[0][1:]) if found else {}

    def _grouped(self, rows: Sql, groups: list[Sql], measures: list[Sql], most: int, purpose: str) -> list[Any]:
        """Fetch the groups' values, their count and the measures.

        More than `most` rows means that some are left off.
        """
        names = [f"g{at}" for at in range(len(groups))]
        values = "".join(f", {sql} AS {name}" for sql, name in zip(groups, names, strict=True))
        rows = f"SELECT in_scope.*{values} FROM ({rows}) in_scope"
        query = f"SELECT {', '.join([*names, 'COUNT(*)', *measures])} FROM ({rows}) grouped_rows"
        query = self.fingerprints.dialect.limit(f"{query} GROUP BY {', '.join(names)}", most + 1) if names else query
        return [row for row in self.fingerprints.fetch(query, purpose) if row[len(names)]]

    def _unit(self, field: Field) -> int | None:
        if not isinstance(field.form, TimeType):
            return None
        column, agreement = self.fingerprints.remote.values[field.at][1], self.fingerprints.plan.agreement
        zone = "UTC" if column.zoned else agreement.zone(self.fingerprints.side)
        return DAY if column.kind == "date" or zone == agreement.timezone else _QUARTER_HOUR

    def _coarse(self, field: Field) -> Sql:
        unit = self._unit(field)
        return self.fingerprints.dialect.floor_div(micros_alias(field), unit) if unit else text_alias(field)

    def _label(self, field: Field, value: Any) -> str | None:
        """A fetched value as `Field.label` gives it."""
        unit = self._unit(field)
        return self._day(field, int(value) * unit) if unit and value is not None else self._text(field, value)

    def _day(self, field: Field, micros: int) -> str:
        return in_agreed_zone(self.fingerprints, field, micros).date().isoformat()

    def _text(self, field: Field, text: str | None) -> str | None:
        """Canonical text as `CommonType.text` gives it."""
        if text is None:
            return None
        if field.form.kind == "date":
            return self._day(field, int(text))
        if field.form.kind == "boolean":
            return "true" if text == "1" else "false"
        return f"0x{text}" if field.form.kind == "bytes" else text.lower() if field.terms.ignore_case else text

    def _holds(self, condition: RowCondition) -> Sql | None:
        field, dialect = condition.field, self.fingerprints.dialect
        if (canonical := self.fingerprints.canonical.get(field)) is None:
            return None
        number = number_alias(field)
        match condition:
            case Between(low=low, high=high):
                low, high = _shortened(low, ROUND_CEILING), _shortened(high, ROUND_FLOOR)
                # BETWEEN may give all three one type, which cannot hold both a huge bound and a tiny one.
                between = f"{number} >= {dialect.number_literal(low)} AND {number} <= {dialect.number_literal(high)}"
                return between if canonical.number else None
            case AtMostDecimals(places=places):
                return f"{dialect.round(number, places)} = {number}" if canonical.number else None
            case WholeUnits(unit=unit):
                return f"{dialect.mod(micros_alias(field), MICROS[unit])} = 0"
            case YoungerThanSettle(after=after, until=until):
                first, last = ((bound - datetime(1970, 1, 1)) // timedelta(microseconds=1) for bound in (after, until))
                return (
                    f"{micros_alias(field)} > {first} AND {micros_alias(field)} <= {last}" if canonical.micros else None
                )
        return f"{text_alias(field)} IS NOT NULL"


def _shortened(bound: Decimal, inward: str) -> Decimal:
    """Round a bound inward, to a number that every engine takes as an exact literal."""
    fixed = bound.quantize(Decimal("1e-18"), inward, Context(prec=400))
    return Context(prec=17, rounding=inward).plus(fixed).normalize()
