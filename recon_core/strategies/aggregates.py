"""A database side's counts and sums in scope, each from one aggregate query."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import cached_property
from itertools import compress
from typing import Any

from recon_core.comparison import aggregates
from recon_core.comparison.aggregates import (
    AtMostDecimals,
    Between,
    Bucket,
    Extremes,
    GroupCounts,
    NotNull,
    RowCondition,
    WholeUnits,
    read_extremes,
)
from recon_core.comparison.columns.types import TimeType
from recon_core.comparison.plan import Field
from recon_core.comparison.prepare import YoungerThanSettle
from recon_core.comparison.tables import (
    ScopeStatus,
)
from recon_core.duck import Sql, all_of
from recon_core.result.differences import EMPTY_GROUP, GROUP_SEPARATOR
from recon_core.result.numbers import ZERO, add
from recon_core.sources.databases.relation import SINGLE_BITS
from recon_core.sources.structure import canonical_json
from recon_core.strategies.canonical import DAY, MICROS, CannotPushDown, small_letters
from recon_core.strategies.fingerprints import (
    RemoteFingerprints,
    date_alias,
    double_alias,
    doubt_alias,
    micros_alias,
    number_alias,
    text_alias,
)
from recon_core.strategies.float_sums import float_text, sums_of_floats
from recon_core.strategies.floats import DOUBLE
from recon_core.strategies.out_of_scope import OutOfScopeRows, in_agreed_zone

# Every zone's midnight falls on a quarter of an hour, so rows grouped by those can be put into days here.
_QUARTER_HOUR = DAY // 96
_MOST_ROWS = 500_000
_CHECK_A_PATTERN = "Check a pattern against all rows"


@dataclass(frozen=True)
class _Group:
    """What rows are grouped by. The values become text once for their group, which is quicker than for each row."""

    values: Sequence[Sql]
    text: Callable[..., Sql] = lambda value: value  # given the SQL of the values


@dataclass(frozen=True)
class _Totals:
    buckets: list[Bucket]
    never_empty: frozenset[int]  # the positions of the totalled fields that have a number in every row


@dataclass(frozen=True)
class RemoteAggregates:
    """The aggregates of a side whose rows stay in its database."""

    fingerprints: RemoteFingerprints
    outside: OutOfScopeRows
    known: _Totals | None = None

    @property
    def bills_scans(self) -> bool:
        return self.fingerprints.dialect.bills_scans

    def under(self, fingerprints: RemoteFingerprints) -> "RemoteAggregates":
        """The same aggregates under a later plan, without querying the totals again."""
        written = {field.name: field.number.written for field in fingerprints.plan.totalled}
        buckets = [
            replace(each, sums={name: write(each.sums[name]) for name, write in written.items()})
            for each in self.buckets()
        ]
        return RemoteAggregates(fingerprints, OutOfScopeRows(fingerprints), replace(self._totals, buckets=buckets))

    def left_out(self) -> dict[ScopeStatus, Bucket]:
        return self.outside.left_out

    def latest(self) -> list[tuple[datetime, int]]:
        return self.outside.latest

    def find_keys_out_of_scope(self) -> None:
        self.outside.find_keys_out_of_scope()

    def buckets(self) -> list[Bucket]:
        return self._totals.buckets

    @cached_property
    def _totals(self) -> _Totals:
        return self.known or self._add_up()

    @property
    def _partition(self) -> Field | None:
        plan = self.fingerprints.plan
        by_day = plan.period and plan.dated_by("source") and plan.dated_by("target")
        return plan.partition_by or (plan.dated_by(self.fingerprints.side) if by_day else None)

    def _add_up(self) -> _Totals:
        fingerprints, plan = self.fingerprints, self.fingerprints.plan
        dated = plan.dated_by(fingerprints.side)
        partition = self._partition
        certain, floating = fingerprints.must_be_certain, [each for each in plan.totalled if self._is_partial(each)]
        checks = [f"SUM({doubt_alias(field)})" for field in certain]
        checks += [f"COUNT({double_alias(field)}) - COUNT({number_alias(field)})" for field in floating]
        checks += [f"COUNT(*) - COUNT({number_alias(field)})" for field in plan.totalled]
        measures = [f"{end}({micros_alias(dated)})" if dated else "0" for end in ("MIN", "MAX")]
        measures += [fingerprints.dialect.sum_text(number_alias(field)) for field in plan.totalled]
        groups = [self._coarse(partition)] if partition else []
        groups += [_Group([text_alias(field)]) for field in plan.total_by]
        used = [field for field in (partition, dated, *plan.total_by) if field]
        query = self._grouped(fingerprints.rows(used, plan.totalled, certain), groups, [*measures, *checks], _MOST_ROWS)
        found = [row for row in fingerprints.fetch(query, "Add up the totals") if row[len(groups)]]
        end = len(groups) + 1 + len(measures)
        flagged = [any(row[end + at] for row in found) for at in range(len(checks))]
        for field in compress(certain, flagged):
            raise CannotPushDown(
                f"`{field.name}` in {fingerprints.remote.label} holds {fingerprints.canonical[field].trouble}"
            )
        gaps = flagged[len(certain) + len(floating) :]
        never_empty = frozenset(field.at for field, has_gaps in zip(plan.totalled, gaps, strict=True) if not has_gaps)
        rest = {}
        if unwritten := list(compress(floating, flagged[len(certain) :])):
            texts = [each.text(*each.values) for each in groups]
            rest = sums_of_floats(fingerprints, unwritten, texts, fingerprints.rows(used, unwritten))
        merged: dict[tuple[str | None, str | None], list[Sequence[Any]]] = defaultdict(list)
        for row in found:
            values, names = row[: len(groups)], row[bool(partition) : len(groups)]
            group = (self._text(field, text) or EMPTY_GROUP for field, text in zip(plan.total_by, names, strict=True))
            label = self._label(partition, values[0]) if partition else None
            count, first, last, *totals = row[len(groups) : end]
            sums = (
                add([Decimal(own or 0), rest.get((field, tuple(values)), ZERO)])
                for field, own in zip(plan.totalled, totals, strict=True)
            )
            merged[label, GROUP_SEPARATOR.join(group) or None].append((count, first, last, *sums))
        aggregates.check_partitions(len(merged) if len(found) <= _MOST_ROWS else len(found))
        return _Totals([self._bucket(*names, rows, dated) for names, rows in merged.items()], never_empty)

    def _is_partial(self, field: Field) -> bool:
        """Whether it holds floats of which the database can add up only some."""
        own = self.fingerprints
        return bool(own.canonical[field].double) and not own.dialect.exact_number(*own.remote.values[field.at][::-1])

    def _bucket(
        self, partition: str | None, group: str | None, rows: list[Sequence[Any]], dated: Field | None
    ) -> Bucket:
        counts, firsts, lasts, *totals = zip(*rows, strict=True)
        sums = {
            field.name: field.number.written(add(own))
            for field, own in zip(self.fingerprints.plan.totalled, totals, strict=True)
        }
        bucket = Bucket(partition, group, sum(map(int, counts)), sums)
        if dated and (ends := [each for each in (*firsts, *lasts) if each is not None]):
            return replace(bucket, first_day=self._day(dated, min(ends)), last_day=self._day(dated, max(ends)))
        return bucket

    def tally(
        self, by: Sequence[Field], where: Sequence[RowCondition] = (), *, for_verdict: bool = False
    ) -> GroupCounts | None:
        fingerprints, never_empty = self.fingerprints, self._totals.never_empty
        where = [each for each in where if not (isinstance(each, NotNull) and each.field.at in never_empty)]
        is_by_day = list(by) == [self._partition] and self._unit(by[0]) is not None
        if not (where or for_verdict) and (is_by_day or not by):
            return self._tally_of_totals(by_day=is_by_day)
        present = [field for field in by if field.on(fingerprints.side)]
        if not all(map(fingerprints.has, present)) or not (rows := self._rows(present, where)):
            return None
        # Labels merge groups: quarters of an hour into days, and spellings of one value.
        merging = any(
            self._unit(each) == _QUARTER_HOUR
            or each.terms.ignore_case
            or each.form.kind == "json"
            or (self._is_float(each) and each.terms.round is not None)
            for each in present
        )
        most = _MOST_ROWS if merging else aggregates.MOST_GROUPS
        floating = list(filter(self._is_float, present))
        groups = [_Group([double_alias(field)]) if field in floating else self._coarse(field) for field in present]
        fetch = fingerprints.fetch if for_verdict else fingerprints.remote.allowance.fetch
        found = fetch(self._grouped(rows, groups, [], most), _CHECK_A_PATTERN)
        tally: Counter[tuple[str | None, ...]] = Counter()
        for *values, count in found:
            labels = {
                field: float_text(fingerprints.remote.values[field.at][1], value, field.terms.round)
                if field in floating
                else self._label(field, value)
                for field, value in zip(present, values, strict=True)
            }
            tally[tuple(map(labels.get, by))] += int(count)
        return None if len(found) > most or len(tally) > aggregates.MOST_GROUPS else dict(+tally)

    def _tally_of_totals(self, *, by_day: bool) -> GroupCounts | None:
        tally: Counter[tuple[str | None, ...]] = Counter()
        for each in self.buckets():
            tally[(each.partition,) if by_day else ()] += each.rows
        return None if len(tally) > aggregates.MOST_GROUPS else dict(+tally)

    def count_up_to(self, most: int, where: Sequence[RowCondition]) -> int | None:
        if not (rows := self._rows([], where)):
            return None
        first = self.fingerprints.dialect.limit(f"SELECT 1 AS one FROM ({rows}) passing", most)
        query = f"SELECT COUNT(*) FROM ({first}) first_rows"
        return int(self.fingerprints.remote.allowance.fetch(query, _CHECK_A_PATTERN)[0][0])

    def _rows(self, fields: Sequence[Field], where: Sequence[RowCondition]) -> Sql | None:
        """A query for the rows that meet the conditions, or None if the database cannot test one."""
        conditions = [self._holds(each) for each in where]
        if None in conditions:
            return None
        tested = [each.field for each in where]
        exact = [each for each in (*fields, *tested) if not self._is_float(each)]
        rows = self.fingerprints.rows(exact, [*filter(self._is_float, fields), *tested])
        return f"SELECT * FROM ({rows}) tested WHERE {all_of(filter(None, conditions))}" if where else rows

    def extremes(self, fields: Sequence[Field]) -> Extremes:
        fingerprints = self.fingerprints
        known = [each for each in fields if (own := fingerprints.canonical.get(each)) and own.number]
        if not known:
            return {}
        numbers = (self._approximate(each) if self._is_float(each) else number_alias(each) for each in known)
        ends = [f"{end}({number})" for number in numbers for end in ("MIN", "MAX")]
        query = self._grouped(fingerprints.rows([], known), [], ends, 1)
        return read_extremes(known, fingerprints.remote.allowance.fetch(query, "Find each column's range")[0][1:])

    def _grouped(self, rows: Sql, groups: Sequence[_Group], measures: list[Sql], most: int) -> Sql:
        """A query for the groups' values, their count and the measures. Past `most` rows, some are left off."""
        keys: dict[str, Sql] = {}
        labels = []
        for group in groups:
            named = {f"g{at}": value for at, value in enumerate(group.values, len(keys))}
            keys |= named
            labels.append(group.text(*named))
        rows = f"SELECT in_scope.*{''.join(f', {sql} AS {name}' for name, sql in keys.items())} FROM ({rows}) in_scope"
        query = f"SELECT {', '.join([*labels, 'COUNT(*)', *measures])} FROM ({rows}) grouped_rows"
        return self.fingerprints.dialect.limit(f"{query} GROUP BY {', '.join(keys)}", most + 1) if keys else query

    def _is_float(self, field: Field) -> bool:
        """Whether it holds floats, which are grouped and tested as they are, since some have no known decimal."""
        return bool(self.fingerprints.canonical[field].double)

    def _approximate(self, field: Field) -> Sql:
        """Of such floats: the 64-bit float nearest to the decimal, and NULL for NaN and the infinities."""
        dialect, double = self.fingerprints.dialect, double_alias(field)
        stray = dialect.not_finite(DOUBLE, double)
        finite = f"CASE WHEN NOT ({stray}) THEN {double} END" if stray else double
        single = self.fingerprints.remote.values[field.at][1].precision == SINGLE_BITS
        return (
            f"COALESCE({dialect.double(number_alias(field))}, {finite})"
            if single or field.terms.round is not None
            else finite
        )

    def _unit(self, field: Field) -> int | None:
        """The microseconds by which its times are grouped."""
        if not isinstance(field.form, TimeType):
            return None
        column, agreement = self.fingerprints.remote.values[field.at][1], self.fingerprints.plan.agreement
        zone = "UTC" if column.zoned else agreement.zone(self.fingerprints.side)
        if column.kind != "timestamp":
            return 1  # it holds whole days already
        return DAY if zone == agreement.timezone else _QUARTER_HOUR

    def _coarse(self, field: Field) -> _Group:
        """A group with few values, from whose text `_label` follows."""
        fingerprints, text, micros = self.fingerprints, text_alias(field), micros_alias(field)
        dialect, has_strays = fingerprints.dialect, fingerprints.canonical[field].stray

        def written(units: Sql, stray: Sql | None = None) -> Sql:
            whole = dialect.exact_text(dialect.integer_text(units))
            return f"COALESCE({whole}, {stray})" if stray else whole

        def of_day(day: Sql) -> Sql:
            own = fingerprints.write(field, (day, fingerprints.remote.values[field.at][1]))
            assert own.micros
            return written(own.micros, own.text if has_strays else None)

        if not (unit := self._unit(field)):
            return _Group([text])
        if fingerprints.gives_stored_date(field):
            return _Group([date_alias(field)], of_day)
        units = micros if unit == 1 else dialect.floor_div(micros, unit)
        return _Group([units, f"CASE WHEN {micros} IS NULL THEN {text} END"] if has_strays else [units], written)

    def _label(self, field: Field, text: str | None) -> str | None:
        """A fetched value as `Field.label` gives it."""
        if not (unit := self._unit(field)):
            return self._text(field, text)
        return self._day(field, int(text) * unit) if text and text.removeprefix("-").isdecimal() else text

    def _day(self, field: Field, micros: int) -> str:
        return in_agreed_zone(self.fingerprints, field, micros).date().isoformat()

    def _text(self, field: Field, text: str | None) -> str | None:
        """Canonical text as `CommonType.text` gives it."""
        if text is None:
            return None
        if field.form.kind == "date":  # which is the agreed day already
            return (date(1970, 1, 1) + timedelta(days=int(text) // DAY)).isoformat()
        if field.form.kind == "boolean":
            return "true" if text == "1" else "false"
        text = text.translate(str.maketrans(small_letters())) if field.terms.ignore_case else text
        return (
            f"0x{text}" if field.form.kind == "bytes" else canonical_json(text) if field.form.kind == "json" else text
        )

    def _holds(self, condition: RowCondition) -> Sql | None:
        field, dialect = condition.field, self.fingerprints.dialect
        if (canonical := self.fingerprints.canonical.get(field)) is None:
            return None
        number = number_alias(field)
        match condition:
            case Between(low=low, high=high) if self._is_float(field):
                least, most = (dialect.double(dialect.text_literal(_float_text(each))) for each in (low, high))
                return f"{self._approximate(field)} BETWEEN {least} AND {most}"
            case AtMostDecimals(places=places) if self._is_float(field):
                whole = f"{self._approximate(field)} = FLOOR({double_alias(field)})" if places >= 0 else "1 = 0"
                if field.terms.round is not None and field.terms.round <= places:
                    return f"{self._approximate(field)} IS NOT NULL"
                return f"COALESCE({dialect.round(number, places)} = {number}, {whole})"
            case NotNull() if canonical.double:
                return f"{double_alias(field)} IS NOT NULL"
            case NotNull() if canonical.number:  # which spares writing most of them as text
                return f"{number} IS NOT NULL OR {text_alias(field)} IS NOT NULL"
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


def _float_text(bound: Decimal) -> str:
    return repr(max(min(float(bound), sys.float_info.max), -sys.float_info.max))


def _shortened(bound: Decimal, inward: str) -> Decimal:
    """Round a bound inward, to a number that every engine takes as an exact literal."""
    fixed = bound.quantize(Decimal("1e-18"), inward, Context(prec=400))
    return Context(prec=17, rounding=inward).plus(fixed).normalize()
