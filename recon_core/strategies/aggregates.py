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
    Condition,
    LocalAggregates,
    Tally,
    WholeUnits,
    record_elsewhere,
)
from recon_core.comparison.columns.types import TimeType
from recon_core.comparison.plan import Field
from recon_core.comparison.prepare import Young, moment_of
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

SECOND_LOOK = "Look for one-sided keys outside the scope"
MOST_KEYS_SENT = 500_000
# Every zone's midnight falls on a quarter of an hour, so rows grouped by those can be put into days here.
_QUARTER_HOUR = DAY // 96
_MOST_ROWS = 500_000


@dataclass(frozen=True)
class Outside:
    prints: RemoteFingerprints

    @cached_property
    def left_out(self) -> dict[ScopeStatus, Bucket]:
        """Within reach, and with the amounts that the database can add up exactly."""
        prints, remote = self.prints, self.prints.remote
        if not remote.leaves_rows_out:
            return {}
        summed = {
            field: number
            for field in prints.plan.totalled
            if (prints.combined or {}).get(field.at) != "count"
            and (number := prints.dialect.exact_number(*remote.values[field.at][::-1]))
        }
        try:
            return self._count(summed)
        except OutOfRange:
            return self._count({})

    def _count(self, summed: dict[Field, str]) -> dict[ScopeStatus, Bucket]:
        prints, remote, dialect = self.prints, self.prints.remote, self.prints.dialect
        values = "".join(f", {number} AS {number_alias(field)}" for field, number in summed.items())
        sums = "".join(f", {dialect.sum_text(number_alias(field))}" for field in summed)
        rows = f"SELECT {remote.place()} AS place{values} {remote.rows_where(remote.within_reach())}"
        found = prints.fetch(
            f"SELECT place, COUNT(*){sums} FROM ({rows}) placed WHERE place <> {ScopeStatus.IN_SCOPE} GROUP BY place",
            "Count what the population and the window leave out",
        )
        summary = {}
        for place, count, *totals in found:
            amounts = {f.name: f.number.written(Decimal(each or 0)) for f, each in zip(summed, totals, strict=True)}
            summary[ScopeStatus(int(place))] = Bucket(None, None, int(count), amounts)
        return summary

    def latest(self) -> list[tuple[datetime, int]]:
        prints, remote = self.prints, self.prints.remote
        dated = prints.plan.dated_by(prints.side)
        if not (dated and (micros := prints.dialect.micros(*remote.values[dated.at][::-1]))):
            return []
        rows = f"SELECT {micros} AS m {remote.rows_where(remote.within_reach(), remote.population)}"
        query = f"SELECT m, COUNT(*) FROM ({rows}) dated WHERE m IS NOT NULL GROUP BY m ORDER BY m DESC"
        found = prints.fetch(prints.dialect.limit(query, LAST_MOMENTS), "Find where the rows end")
        return [(agreed_clock(prints, dated, moment), int(count)) for moment, count in found]

    def look_again(self) -> None:
        if not self.left_out:
            return
        prints, remote, plan = self.prints, self.prints.remote, self.prints.plan
        outside = [remote.within_reach(), f"{remote.place()} <> {ScopeStatus.IN_SCOPE}"]
        lone = f"{UNMATCHED_ROWS} WHERE {SIDE} = '{other(prints.side)}'"
        parts = [remote.rows_where(*outside)]
        known = searchable(prints)
        if known and one_row(prints.db, f"SELECT count(*) FROM {lone}")[0] <= MOST_KEYS_SENT:
            wanted = prints.among(prints.line_hash(known), key_hashes(prints.db, known, lone))
            parts = [remote.rows_where(*outside, each) for each in wanted]
        dated = plan.dated_by(prints.side)
        fetched = list(dict.fromkeys(field.at for field in [*plan.identity, dated] if field))
        selected = [*(remote.values[at] for at in fetched), (remote.place(), INTEGER)]
        remote.land_parts(prints.db, FETCHED_OUT_OF_SCOPE, selected, parts, SECOND_LOOK)
        positions = plan.tables[prints.side].computed or {}
        raw = ", ".join(f"{raw_column(position)} AS {raw_column(positions[at])}" for position, at in enumerate(fetched))
        # The forms were sized for the rows in scope, and a value that does not fit one is no key that was sought.
        keys = ", ".join(f"{_tried(field, field.values[prints.side])} AS {field.held}" for field in plan.identity)
        rows = f"(SELECT {raw}, {raw_column(len(fetched))} AS {SCOPE_STATUS} FROM {FETCHED_OUT_OF_SCOPE})"
        moment = f"TRY({moment_of(plan, prints.side)})"
        record_elsewhere(
            prints.db, plan, prints.side, f"(SELECT {keys}, {SCOPE_STATUS}, {moment} AS {MOMENT} FROM {rows})"
        )


def _tried(field: Field, value: str) -> str:
    return value if field.form.kind == "json" else f"TRY({value})"


def searchable(prints: RemoteFingerprints) -> list[Field]:
    """The parts of the key by which the database finds every row that DuckDB would."""
    exact = (field for field in prints.plan.identity if prints.has(field))
    return [field for field in exact if field.form.kind not in ("text", "uuid") or not prints.written[field].hazard]


def agreed_clock(prints: RemoteFingerprints, field: Field, micros: int) -> datetime:
    """A side's stored microseconds as the agreement's clock showed them."""
    column, agreement = prints.remote.values[field.at][1], prints.plan.agreement
    try:
        clock = datetime(1970, 1, 1) + timedelta(microseconds=int(micros))
        if column.kind == "date" or (not column.zoned and agreement.zone(prints.side) == agreement.timezone):
            return clock
        moment = clock.replace(tzinfo=UTC) if column.zoned else instant(clock, agreement.zone(prints.side))
        return moment.astimezone(ZoneInfo(agreement.timezone)).replace(tzinfo=None)
    except (OverflowError, AgreementError):
        return datetime.max if micros > 0 else datetime.min


@dataclass(frozen=True)
class CopiedAggregates(LocalAggregates):
    """For a side whose rows in scope were copied, while those outside it stayed in the database."""

    outside: Outside

    def left_out(self) -> dict[ScopeStatus, Bucket]:
        return super().left_out() | self.outside.left_out

    def latest(self) -> list[tuple[datetime, int]]:
        return self.outside.latest() if self.outside.prints.remote.window else super().latest()

    def look_again(self) -> None:
        self.outside.look_again()
        super().look_again()
        self.db.execute(
            f"CREATE OR REPLACE TABLE {KEYS_ELSEWHERE} AS SELECT {ROW_ID}, min({SCOPE_STATUS}) AS {SCOPE_STATUS}, "
            f"min({MOMENT}) AS {MOMENT} FROM {KEYS_ELSEWHERE} GROUP BY {ROW_ID}"
        )


@dataclass(frozen=True)
class RemoteAggregates:
    prints: RemoteFingerprints
    outside: Outside
    known: list[Bucket] | None = None

    def under(self, prints: RemoteFingerprints) -> "RemoteAggregates":
        """The same census under a later plan, without asking for the totals again."""
        written = {field.name: field.number.written for field in prints.plan.totalled}
        known = [replace(b, sums={name: write(b.sums[name]) for name, write in written.items()}) for b in self._buckets]
        return RemoteAggregates(prints, Outside(prints), known)

    def left_out(self) -> dict[ScopeStatus, Bucket]:
        return self.outside.left_out

    def latest(self) -> list[tuple[datetime, int]]:
        return self.outside.latest()

    def look_again(self) -> None:
        self.outside.look_again()

    def buckets(self) -> list[Bucket]:
        return self._buckets if self.known is None else self.known

    @cached_property
    def _buckets(self) -> list[Bucket]:
        prints, plan = self.prints, self.prints.plan
        dated = plan.dated_by(prints.side)
        by_day = dated if plan.period and plan.dated_by("source") and plan.dated_by("target") else None
        partition = plan.partition_by or by_day
        measures = [f"{end}({micros_alias(dated)})" if dated else f"{end}(0)" for end in ("MIN", "MAX")]
        measures += [prints.dialect.sum_text(number_alias(field)) for field in plan.totalled]
        groups = [self._coarse(partition)] if partition else []
        groups += [text_alias(field) for field in plan.total_by]
        used = [field for field in (partition, dated, *plan.total_by, *plan.totalled) if field]
        found = self._grouped(prints.rows(used), groups, measures, _MOST_ROWS, "Add up the totals")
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
            for field, own in zip(self.prints.plan.totalled, totals, strict=True)
        }
        bucket = Bucket(partition, group, sum(map(int, counts)), sums)
        if dated and (ends := [each for each in (*firsts, *lasts) if each is not None]):
            return replace(bucket, first_day=self._day(dated, min(ends)), last_day=self._day(dated, max(ends)))
        return bucket

    def tally(self, by: Sequence[Field], where: Sequence[Condition] = ()) -> Tally | None:
        present = [field for field in by if field.on(self.prints.side)]
        conditions = [self._holds(each) for each in where]
        if None in conditions or not all(map(self.prints.has, present)):
            return None
        # Labels merge groups: quarters of an hour into days, and spellings that differ only in case.
        merging = any(self._unit(each) == _QUARTER_HOUR or each.terms.ignore_case for each in present)
        most = _MOST_ROWS if merging else aggregates.MOST_GROUPS
        groups = [self._coarse(field) for field in present]
        rows = self.prints.rows([*present, *(each.field for each in where)])
        rows = f"SELECT * FROM ({rows}) tested WHERE {all_of(filter(None, conditions))}" if where else rows
        found = self._grouped(rows, groups, [], most, "Check a pattern against all rows")
        tally: Counter[tuple[str | None, ...]] = Counter()
        for *values, count in found:
            labels = {field: self._label(field, value) for field, value in zip(present, values, strict=True)}
            tally[tuple(map(labels.get, by))] += int(count)
        return None if len(found) > most or len(tally) > aggregates.MOST_GROUPS else dict(tally)

    def _grouped(self, rows: Sql, groups: list[Sql], measures: list[Sql], most: int, purpose: str) -> list[Any]:
        """Rows of the groups' values, their count and the measures. More than `most` means that some are left off."""
        names = [f"g{at}" for at in range(len(groups))]
        values = "".join(f", {sql} AS {name}" for sql, name in zip(groups, names, strict=True))
        rows = f"SELECT in_scope.*{values} FROM ({rows}) in_scope"
        query = f"SELECT {', '.join([*names, 'COUNT(*)', *measures])} FROM ({rows}) grouped_rows"
        query = self.prints.dialect.limit(f"{query} GROUP BY {', '.join(names)}", most + 1) if names else query
        return [row for row in self.prints.fetch(query, purpose) if row[len(names)]]

    def _unit(self, field: Field) -> int | None:
        if not isinstance(field.form, TimeType):
            return None
        column, agreement = self.prints.remote.values[field.at][1], self.prints.plan.agreement
        zone = "UTC" if column.zoned else agreement.zone(self.prints.side)
        return DAY if column.kind == "date" or zone == agreement.timezone else _QUARTER_HOUR

    def _coarse(self, field: Field) -> Sql:
        unit = self._unit(field)
        return self.prints.dialect.floor_div(micros_alias(field), unit) if unit else text_alias(field)

    def _label(self, field: Field, value: Any) -> str | None:
        """As `Field.label` gives it."""
        unit = self._unit(field)
        return self._day(field, int(value) * unit) if unit and value is not None else self._text(field, value)

    def _day(self, field: Field, micros: int) -> str:
        return agreed_clock(self.prints, field, micros).date().isoformat()

    def _text(self, field: Field, text: str | None) -> str | None:
        """Canonical text as `Form.text` gives it."""
        if text is None:
            return None
        if field.form.kind == "date":
            return self._day(field, int(text))
        if field.form.kind == "boolean":
            return "true" if text == "1" else "false"
        return f"0x{text}" if field.form.kind == "bytes" else text.lower() if field.terms.ignore_case else text

    def _holds(self, condition: Condition) -> Sql | None:
        field, dialect = condition.field, self.prints.dialect
        if (written := self.prints.written.get(field)) is None:
            return None
        number = number_alias(field)
        match condition:
            case Between(low=low, high=high):
                low, high = _shortened(low, ROUND_CEILING), _shortened(high, ROUND_FLOOR)
                # BETWEEN may give all three one type, which cannot hold both a huge bound and a tiny one.
                between = f"{number} >= {dialect.number_literal(low)} AND {number} <= {dialect.number_literal(high)}"
                return between if written.number else None
            case AtMostDecimals(places=places):
                return f"{dialect.round(number, places)} = {number}" if written.number else None
            case WholeUnits(unit=unit):
                return f"{dialect.mod(micros_alias(field), MICROS[unit])} = 0"
            case Young(after=after, until=until):
                first, last = ((bound - datetime(1970, 1, 1)) // timedelta(microseconds=1) for bound in (after, until))
                return (
                    f"{micros_alias(field)} > {first} AND {micros_alias(field)} <= {last}" if written.micros else None
                )
        return f"{text_alias(field)} IS NOT NULL"


def _shortened(bound: Decimal, inward: str) -> Decimal:
    """A bound that every engine takes as an exact literal, and that lets in nothing more."""
    fixed = bound.quantize(Decimal("1e-18"), inward, Context(prec=400))
    return Context(prec=17, rounding=inward).plus(fixed).normalize()
