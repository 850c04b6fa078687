"""Applies the plan to each side, in the agreed order: population, normalising, window, roll-up, rounding.

    {side}_all    every row that was read: c0, c1, ..., `moment`, `fresh`, and its `place`;
                  and {spelling_column(at)}, a hash of the digits as written, for each field that has `spellings`;
                  and x{at}, whether the row is among the `losses` of a field that has them
    {side}_rows   the rows in scope, at the agreed grain: c0, c1, ..., `moment` and `fresh`

`moment` is the row's date by the agreement's clock. `fresh` says that it is younger than the `settle` time.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.columns.parsing import ParsedColumn, wall_clock
from recon_core.comparison.columns.types import NumberType
from recon_core.comparison.plan import Field, Plan
from recon_core.comparison.tables import (
    MOMENT,
    PENDING,
    SCOPE_STATUS,
    ScopeStatus,
    in_scope_table,
    loss_column,
    normalised_table,
    spelling_column,
)
from recon_core.duck import Database, Sql, all_of, literal
from recon_core.errors import AgreementError

_COSTLY = re.compile(r"regexp_|timezone\(|strftime\(|recon_|EXISTS ")
_CLOCK_SKEW = timedelta(hours=1)


@dataclass(frozen=True)
class Young:
    """A date or timestamp later than `after` and no later than `until`, by the clock that its side stores."""

    field: Field
    after: datetime
    until: datetime
    zone: str  # of that clock


def prepare(db: Database, plan: Plan) -> None:
    window = plan.agreement.window
    for side in reversed(SIDES) if window and window.applies_to == "target" else SIDES:
        table = plan.tables[side]
        rows = normalised(plan, side, table.relation)
        if searched_only(plan, side):
            keys = ((rounded(plan, field, f"own.{field.held}"), field.held) for field in plan.key)
            wanted = all_of(f"{own} IS NOT DISTINCT FROM wanted.{held}" for own, held in keys)
            found = f"EXISTS (FROM {in_scope_table(other(side))} wanted WHERE {wanted})"
            place = f"if({SCOPE_STATUS} = {ScopeStatus.IN_SCOPE} AND NOT {found}, {ScopeStatus.WINDOW}, {SCOPE_STATUS})"
            rows = f"SELECT * REPLACE ({place} AS {SCOPE_STATUS}) FROM ({rows}) own"
        # Casts are cheaper to repeat than to store. Parsing, zones and searches are not.
        stored = table.in_memory and _COSTLY.search(rows) is not None
        db.execute(f"CREATE {'TABLE' if stored else 'VIEW'} {normalised_table(side)} AS {rows}")
        if stored:
            db.execute(f"DROP TABLE {table.relation}")
        rolled_up = plan.pairing.roll_up(side) is not None
        db.execute(
            f"CREATE {'TABLE' if rolled_up else 'VIEW'} {in_scope_table(side)} AS "
            f"{at_grain(plan, side, normalised_table(side))}"
        )


def searched_only(plan: Plan, side: SideName) -> bool:
    """Whether the window is the other side's alone, so that this one is only searched by key."""
    return plan.agreement.window is not None and plan.agreement.window.applies_to == other(side)


def same_row(identity: list[Field], first: str, second: str) -> Sql:
    return all_of(f"{first}.{field.held} IS NOT DISTINCT FROM {second}.{field.held}" for field in identity)


def normalised(plan: Plan, side: SideName, raw: Sql) -> Sql:
    """A query for the rows of a raw relation in the shape of `{side}_all`."""
    values = ", ".join(f"{field.values[side]} AS {field.held}" for field in plan.fields)
    values += "".join(
        f", hash({each.spellings[side]}) AS {spelling_column(each.at)}" for each in plan.fields if each.spellings
    )
    values += "".join(f", {lost} AS {loss_column(each.at)}" for each in plan.fields if (lost := each.losses[side]))
    moment = moment_of(plan, side)
    return (
        f"SELECT {values}, {moment} AS {MOMENT}, {_fresh(plan, side)} AS {PENDING}, {_place(plan, side)} AS "
        f"{SCOPE_STATUS} FROM {raw}"
    )


def moment_of(plan: Plan, side: SideName) -> Sql:
    dated = plan.dated_by(side)
    reading = dated.readings[side] if dated else None
    return wall_clock(reading, plan.agreement.zone(side), plan.agreement.timezone) if reading else "NULL::TIMESTAMP"


def at_grain(plan: Plan, side: SideName, rows: Sql) -> Sql:
    """A query for the rows in scope of a relation like `{side}_all`, in the shape of `{side}_rows`."""
    rows = f"{rows} WHERE {SCOPE_STATUS} = {ScopeStatus.IN_SCOPE}"
    if (combined := plan.pairing.roll_up(side)) is not None:
        rows = f"({_rolled_up(plan, combined, rows)})"
    values = (f"{rounded(plan, field, field.held)} AS {field.held}" for field in plan.fields)
    return f"SELECT {', '.join(values)}, {MOMENT}, {PENDING} FROM {rows}"


def rounded(plan: Plan, field: Field, held: Sql) -> Sql:
    if field.terms.round is None or not isinstance(field.form, NumberType):
        return held
    return field.form.rounded(held, field.terms.round, plan.exact)


def _rolled_up(plan: Plan, combined: dict[int, str], rows: Sql) -> Sql:
    """Groups by the other compared columns too. Where one varies, the key keeps several rows, and is ambiguous."""
    values, groups = [], []
    for field in plan.fields:
        held, form, how = field.held, field.form, combined.get(field.at)
        if how is None and field.role in ("key", "compare"):
            value = rounded(plan, field, held)
            groups.append(value)
        elif how is None:
            value = f"if(min({held}) = max({held}) AND count({held}) = count(*), min({held}), NULL)"
        else:
            order = form.approximate(held) if isinstance(form, NumberType) and form.wide else form.typed(held)
            value = form.box(field.number.sum(held)) if how in ("sum", "count") else f"arg_{how}({held}, {order})"
            if form.boxed:
                # A stray cell cannot be combined with the others, so it stays a row of its own.
                groups.append(f"if({held}[1] = '!', {held}, NULL)")
                value = f"coalesce({groups[-1]}, {value})"
        values.append(f"{value} AS rolled{field.at}")
    renamed = ", ".join(f"rolled{field.at} AS {field.held}" for field in plan.fields)
    grouped = f"SELECT {', '.join(values)}, min({MOMENT}) AS first, bool_or({PENDING}) AS young FROM {rows}"
    return f"SELECT {renamed}, first AS {MOMENT}, young AS {PENDING} FROM ({grouped} GROUP BY {', '.join(groups)})"


def _place(plan: Plan, side: SideName) -> Sql:
    branches = []
    if population := plan.populations[side]:
        branches.append(f"WHEN NOT {population} THEN {ScopeStatus.POPULATION}")
    if (field := plan.window(side)) and (reading := field.readings[side]) and plan.period:
        value, (start, end) = f"{reading.value}::TIMESTAMP", (plan.period.start, plan.period.end)
        branches.append(f"WHEN {value} IS NULL THEN {ScopeStatus.UNDATED}")
        if start:
            branches.append(f"WHEN {value} < {literal(_bound(plan, side, reading, start))} THEN {ScopeStatus.WINDOW}")
        if end:
            branches.append(f"WHEN {value} >= {literal(_bound(plan, side, reading, end))} THEN {ScopeStatus.WINDOW}")
    return f"CASE {' '.join(branches)} ELSE {ScopeStatus.IN_SCOPE} END" if branches else f"{ScopeStatus.IN_SCOPE}"


def young_rows(plan: Plan) -> Young | None:
    """The source's rows that are younger than the `settle` time."""
    if (settle := plan.agreement.settle_time) is None:
        return None
    field = plan.updated_at or plan.dated_by("source")
    if field is None or (reading := field.readings.source) is None:
        label = plan.agreement.label("source")
        raise AgreementError(f"`settle` needs `updated_at` or the window's column in {label}.")
    since = plan.as_of.astimezone(UTC) - min(settle, timedelta(days=365 * 1000))
    # A date in the future, such as the placeholder 2099-12-31, would keep its row pending for years.
    until = max(plan.as_of, plan.made_at).astimezone(UTC) + _CLOCK_SKEW
    after, last = (_bound(plan, "source", reading, instant) for instant in (since, until))
    return Young(field, after, last, "UTC" if reading.zoned else plan.agreement.zone("source"))


def _fresh(plan: Plan, side: SideName) -> Sql:
    young = young_rows(plan) if side == "source" else None
    if young is None or (reading := young.field.readings.source) is None:
        return "false"
    value = f"{reading.value}::TIMESTAMP"
    return f"coalesce({value} > {literal(young.after)} AND {value} <= {literal(young.until)}, false)"


def _bound(plan: Plan, side: SideName, reading: ParsedColumn, instant: datetime) -> datetime:
    zone = "UTC" if reading.zoned else plan.agreement.timezone if reading.kind == "date" else plan.agreement.zone(side)
    return clock_bound(instant, zone)


def clock_bound(instant: datetime, zone: str) -> datetime:
    """The first clock time in `zone` that means `instant` or later, so that a column is tested as it is stored."""
    local = instant.astimezone(ZoneInfo(zone))
    # An hour that occurs twice means its later instant, so all of it lies after a bound in its first passing.
    while not local.fold and local.utcoffset() != local.replace(fold=1).utcoffset():
        earlier = local.replace(second=0, microsecond=0) - timedelta(minutes=1)
        if earlier.utcoffset() == earlier.replace(fold=1).utcoffset():
            return local.replace(second=0, microsecond=0, tzinfo=None)
        local = earlier
    return local.replace(tzinfo=None)
