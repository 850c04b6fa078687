"""Timestamps are shifted by a time zone's offset, daylight saving included."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.columns.parsing import from_utc, to_utc
from recon_core.comparison.columns.types import TimeType
from recon_core.duck import Sql
from recon_core.explain.patterns.cells import Cells, Relation
from recon_core.explain.patterns.chance import FEWEST
from recon_core.explain.patterns.segments import Among
from recon_core.explain.remedies import TermChanges
from recon_core.explain.wording import some
from recon_core.result import Cause
from recon_core.text import exact_duration

# One zone for each set of rules in wide use. Where several fit, the first is named.
_ZONES = (
    "Europe/Berlin", "America/New_York", "Europe/London", "America/Los_Angeles", "America/Chicago", "Asia/Kolkata",
    "Asia/Singapore", "Asia/Tokyo", "Australia/Sydney", "Europe/Athens", "America/Denver", "America/Sao_Paulo",
    "Asia/Dubai", "Europe/Istanbul", "Africa/Johannesburg", "Africa/Lagos", "Asia/Bangkok", "Asia/Karachi",
    "Asia/Dhaka", "Pacific/Auckland", "Australia/Brisbane", "Australia/Adelaide", "Australia/Darwin",
    "America/Phoenix", "America/Mexico_City", "America/Bogota", "America/Halifax", "America/Anchorage",
    "Pacific/Honolulu", "America/St_Johns", "America/Santiago", "Asia/Jerusalem", "Africa/Cairo", "Asia/Tehran",
    "Asia/Kathmandu", "Asia/Kabul", "Asia/Yangon", "Atlantic/Azores", "Africa/Casablanca", "Europe/Moscow",
    *(f"Etc/GMT{hours:+}" for hours in range(-14, 13) if hours),
)  # fmt: skip
_PAIRED = 12  # the first zones are also tried against each other
_HOUR, _QUARTER = timedelta(hours=1), timedelta(minutes=15)
_ROWS_SCREENED = 60
_MOST_SHIFTS = 4

Zones = tuple[str, str]  # of the source's clock and the target's
Clocks = dict[int, tuple[datetime, datetime]]


def time_zone(cells: Cells) -> Iterator[Relation]:
    if cells.field.form.kind != "timestamp":
        return
    sampled = zip(*cells.columns([_clock(cells, side) for side in SIDES]), strict=True)
    clocks: Clocks = {
        row: (source, target)
        for row, (source, target) in enumerate(sampled)
        if isinstance(source, datetime) and isinstance(target, datetime) and 1900 < source.year < 9000
        if not (target - source) % _QUARTER and _HOUR <= abs(target - source) < 24 * _HOUR
    }
    for _ in range(_MOST_SHIFTS):
        if len(clocks) < FEWEST or (zones := _best(cells, clocks)) is None:
            return
        zones = _or_summer_time(cells, clocks, zones)
        fitting = _fitting(clocks, zones)
        yield _relation(cells, zones, {row: clocks.pop(row) for row in fitting})


def _zoned(cells: Cells, side: SideName) -> bool:
    parsed = cells.field.parsed[side]
    return bool(parsed and parsed.zoned)


def _clock(cells: Cells, side: SideName) -> Sql:
    """The time as the side writes it."""
    assert isinstance(cells.field.form, TimeType)
    zone = "UTC" if _zoned(cells, side) else cells.context.plan.agreement.zone(side)
    return cells.field.form.wall_clock(cells.column_sql(side), zone)


def _shift(clock: datetime, zones: Zones) -> timedelta:
    return clock.replace(tzinfo=ZoneInfo(zones[0])).astimezone(ZoneInfo(zones[1])).replace(tzinfo=None) - clock


def _fitting(clocks: Clocks, zones: Zones) -> list[int]:
    return [
        row
        for row, (source, target) in clocks.items()
        if target - source in (_shift(source, zones), _shift(source.replace(fold=1), zones))
    ]


def _best(cells: Cells, clocks: Clocks) -> Zones | None:
    agreement = cells.context.plan.agreement
    own = [zone for zone in dict.fromkeys((agreement.timezone, *map(agreement.zone, SIDES))) if zone != "UTC"]
    choices = [pair for zone in (*own, *_ZONES) for pair in (("UTC", zone), (zone, "UTC"))]
    # A side that states its offset is taken at its word where that fits as well.
    choices.sort(
        key=lambda pair: any(_zoned(cells, side) and zone != "UTC" for side, zone in zip(SIDES, pair, strict=True))
    )
    common = [*own, *_ZONES[:_PAIRED]]
    choices += [(first, second) for first in common for second in common if first != second]
    # The first row of each shift is screened too, so that a few rows beyond a change of clocks are not missed.
    firsts = {target - source: row for row, (source, target) in reversed(clocks.items())}
    screened = {row: clocks[row] for row in [*list(clocks)[:_ROWS_SCREENED], *list(firsts.values())[:10]]}
    usual = Counter(target - source for source, target in clocks.values()).most_common(1)[0][0]
    probes = [source for source, target in clocks.values() if target - source == usual][:3]
    choices = [zones for zones in choices if any(_shift(each, zones) == usual for each in probes)]
    choices.sort(key=lambda zones: -len(_fitting(screened, zones)))
    return max(choices[:8], key=lambda zones: len(_fitting(clocks, zones)), default=None)


def _or_summer_time(cells: Cells, clocks: Clocks, zones: Zones) -> Zones:
    """Choose between an hour's shift all year and one in summer alone.

    Both fit the same changed rows, so it depends on whether winter's rows agree.
    """
    for summer in (("UTC", "Europe/London"), ("Europe/London", "UTC")):
        always, in_summer = set(_fitting(clocks, zones)), set(_fitting(clocks, summer))
        if zones != summer and len(in_summer) >= FEWEST and in_summer <= always:
            shifted = cells.context.tallies.total("source", _days_with_a_shift(cells, summer)) or 0
            winter = cells.context.counts.matched - shifted
            if len(always - in_summer) * shifted * 2 < len(in_summer) * winter:
                return summer
    return zones


def _relation(cells: Cells, zones: Zones, fitting: Clocks) -> Relation:
    source, target = (_clock(cells, side) for side in SIDES)
    first, second = zones
    # Both ways, because an hour that occurs twice can be converted only from the other clock.
    holds = (
        f"CASE WHEN {from_utc(to_utc(source, first), second)} = {target} THEN true "
        f"ELSE {from_utc(to_utc(target, second), first)} = {source} END"
    )
    shifts = sorted({end - start for start, end in fitting.values()}, key=abs)
    direction = "later" if shifts[0] > timedelta() else "earlier"
    ours, theirs = (cells.context.label(side) for side in SIDES)
    naive = (
        not any(_zoned(cells, side) for side in SIDES) and len(set(map(cells.context.plan.agreement.zone, SIDES))) == 1
    )
    return Relation(
        "time_zone",
        holds,
        frozenset(fitting),
        "A shift of time zone",
        f"{theirs} shows the time in {ours}",
        "Find out which time zone each side's times are in, and set it in the agreement.",
        figure=f"{some(list(map(exact_duration, shifts)), 'or')} {direction}",
        gloss=f", as when {ours} keeps {_named(first)} and {theirs} keeps {_named(second)}",
        cause=Cause.TIMING,
        needs=_days_with_a_shift(cells, zones),
        remedy=f"Read `{cells.field.name}` of {ours} in {_named(first)}, and of {theirs} in {_named(second)}",
        formula=("source", lambda own: _converted(cells, own, zones)) if naive else None,
        terms=_side_zones(cells, zones),
        marks=tuple(int(shift.total_seconds()) for shift in shifts),
        length=5,
    )


def _named(zone: str) -> str:
    if zone.startswith("Etc/GMT") and zone[7:]:
        return f"UTC{-int(zone[7:]):+}"
    return zone if zone == "UTC" else f"{zone} time"


def _days_with_a_shift(cells: Cells, zones: Zones) -> tuple[Among, ...]:
    """A test for the days on which the zones differ.

    London and UTC agree for half the year, and rows of those days test nothing.
    """
    year = cells.context.plan.as_of.year
    if all(_shift(datetime(year, month, 15), zones) for month in (1, 7)):
        return ()
    days = [day for (day,) in cells.context.tallies.matched("source", (cells.field,)) or () if day and _is_day(day)]
    shifted = tuple(day for day in sorted(days) if _shift(datetime.combine(date.fromisoformat(day), time(12)), zones))
    return (Among(cells.field, shifted),) if shifted else ()


def _is_day(label: str) -> bool:
    try:
        return 1900 < date.fromisoformat(label).year < 9000
    except ValueError:
        return False


def _side_zones(cells: Cells, zones: Zones) -> TermChanges | None:
    """Terms that set each side's time zone. That moves all its timestamps, so it is offered only if they all differ."""
    context, agreement = cells.context, cells.context.plan.agreement
    stamps = [each for each in (*context.plan.key, *context.plan.compared) if each.form.kind == "timestamp"]
    if any(context.changed.get(each, 0) * 4 < context.changed[cells.field] for each in stamps):
        return None
    changes: TermChanges = {}
    for side, zone in zip(SIDES, zones, strict=True):
        if _zoned(cells, side) and zone != "UTC":
            return None
        if not _zoned(cells, side) and zone != agreement.zone(side):
            changes[side] = {"timezone": zone}
    return changes


def _converted(cells: Cells, own: str, zones: Zones) -> str:
    from sqlglot import exp

    first, second = map(exp.Literal.string, zones)
    tree = exp.ConvertTimezone(source_tz=first, target_tz=second, timestamp=exp.Var(this=own))
    dialect = cells.context.plan.tables.source.dialect
    # sqlglot would make an instant of BigQuery's clock time.
    return f"DATETIME(TIMESTAMP({own}, {first}), {second})" if dialect == "bigquery" else tree.sql(dialect or None)
