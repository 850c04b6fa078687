"""Chooses a column's form from both sides' readings, and writes each side's values in it under the agreed rules."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from recon_core.agreement import SIDES, Agreement, ColumnTerms, SideName
from recon_core.comparison.columns.parsing import WHITE_SPACE, ParsedColumn, from_utc, to_utc, wall_clock
from recon_core.comparison.columns.profile import UUID
from recon_core.comparison.columns.types import MAX_PRECISION, CommonType, Exact, NumberType, TimeType
from recon_core.duck import Sql
from recon_core.result import Both
from recon_core.sources.spelling.dates import TIME_OF_DAY
from recon_core.sources.spelling.numbers import matches
from recon_core.sources.table import Kind

_BIGINTS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER")
_ROLL_UP_DIGITS = 10
Writer = Callable[[SideName, ParsedColumn], Sql]


def text_rules(text: Sql, terms: ColumnTerms) -> Sql:
    trimmed = f"trim({text}, {WHITE_SPACE})" if terms.trim else text
    return f"lower({trimmed})" if terms.ignore_case else trimmed


@dataclass(frozen=True)
class Normaliser:
    agreement: Agreement
    blank_is_null: bool
    exact: Exact

    def column(
        self, both: Both[ParsedColumn | None], terms: ColumnTerms, *, summed: bool
    ) -> tuple[CommonType, Both[Sql]]:
        """The form, and each side's values in it before any roll-up or rounding."""
        readings = {side: each for side in SIDES if (each := both[side]) and each.kind != "empty"}
        kinds = {reading.kind for reading in readings.values()}
        boxed = any(reading.stray for reading in readings.values())
        form: CommonType
        if "number" in kinds or (not kinds and (terms.total or summed)):
            form, write = self._number(readings, terms, boxed, summed)
        elif kinds & {"date", "timestamp"}:
            form, write = self._time(readings, terms, boxed)
        else:
            form, write = self._other(min(kinds, default="text"), terms, boxed)

        def held(side: SideName) -> Sql:
            reading = readings.get(side)
            if reading is None and form.kind == "text" and (blank := both[side]):
                reading = as_written(blank)
            if reading is None:
                return form.null
            return form.box(write(side, reading), reading.stray and text_rules(reading.stray, terms))

        return form, Both(held("source"), held("target"))

    def _number(
        self, readings: dict[SideName, ParsedColumn], terms: ColumnTerms, boxed: bool, summed: bool
    ) -> tuple[CommonType, Writer]:
        scale = max((reading.scale for reading in readings.values()), default=0)
        digits = max((reading.digits or 1 for reading in readings.values()), default=1)
        precision = digits + scale
        if summed:
            precision += _ROLL_UP_DIGITS
        if terms.round is not None:
            precision += 1  # rounding up can carry into another digit
        fits = precision <= 18 or all(reading.storage in _BIGINTS for reading in readings.values())
        if fits and not scale and not summed and terms.round is None:
            held_as = "BIGINT"
        else:
            held_as = f"DECIMAL({precision},{scale})" if precision <= MAX_PRECISION else "VARCHAR"

        def shown(side: SideName) -> int:
            written = readings[side].least_scale if side in readings else 0
            return written if terms.round is None else min(max(terms.round, 0), scale)

        form = NumberType("number", held_as, boxed, precision, scale, Both(shown("source"), shown("target")))
        return form, lambda _, each: form.cast(f"{each.value}::INTEGER" if each.kind == "boolean" else each.value)

    def _time(
        self, readings: dict[SideName, ParsedColumn], terms: ColumnTerms, boxed: bool
    ) -> tuple[CommonType, Writer]:
        zone, own_zone = self.agreement.timezone, self.agreement.zone
        stamps = {side: reading for side, reading in readings.items() if reading.kind == "timestamp"}
        if not stamps or terms.truncate == "day" or terms.type == "date":
            return (
                TimeType("date", "DATE", boxed, zone),
                lambda side, each: (
                    each.value if each.kind == "date" else f"{wall_clock(each, own_zone(side), zone)}::DATE"
                ),
            )
        frames = {None if reading.zoned else own_zone(side) for side, reading in stamps.items()}
        frame = frames.pop() if len(frames) == 1 else None
        nanos = terms.truncate is None and any(reading.nanos for reading in stamps.values())

        def write(side: SideName, reading: ParsedColumn) -> Sql:
            value = f"{reading.value}::TIMESTAMP"
            if frame is None and not reading.zoned:
                value = to_utc(value, own_zone(side))
            if terms.truncate == "hour" and frame is None:
                # Some zones are not a whole number of hours from UTC.
                local = from_utc(value, zone)
                value = f"({value} - ({local} - date_trunc('hour', {local})))"
            elif terms.truncate:
                value = f"date_trunc('{terms.truncate}', {value})"
            if nanos:
                return f"strftime({value}, '%Y-%m-%d %H:%M:%S.%f') || lpad(({reading.nanos or 0})::VARCHAR, 3, '0')"
            return value

        return TimeType("timestamp", "TIMESTAMP", boxed or nanos, frame or "UTC", frame is None, nanos), write

    def _other(self, kind: Kind, terms: ColumnTerms, boxed: bool) -> tuple[CommonType, Writer]:
        def write(_: SideName, reading: ParsedColumn) -> Sql:
            if kind in ("boolean", "bytes"):
                return reading.value
            text = text_rules(reading.value, terms)
            text = f"nullif({text}, '')" if self.blank_is_null and (terms.trim or not reading.never_empty) else text
            if kind == "uuid":
                return f"if({matches(text, UUID)}, lower({text}), {text})"
            if kind == "time":
                clock = matches(text, TIME_OF_DAY)
                return f"coalesce(if({clock}, TRY_CAST({text} AS TIME_NS)::VARCHAR, NULL), {text})"
            return self.exact.json(text) if kind == "json" else text

        return CommonType(kind, {"boolean": "BOOLEAN", "bytes": "BLOB"}.get(kind, "VARCHAR"), boxed), write


def as_written(reading: ParsedColumn) -> ParsedColumn:
    return ParsedColumn("text", reading.written, reading.written)


def counted_rows(reading: ParsedColumn) -> ParsedColumn:
    """One for each filled cell, so that a roll-up's `count` is a sum like any other."""
    return replace(
        ParsedColumn("number", f"({reading.written} IS NOT NULL)::INTEGER", reading.written, "INTEGER"), digits=1
    )
