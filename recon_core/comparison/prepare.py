"""Applies the plan to each side, in the agreed order: population, normalising, window, roll-up, rounding."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.columns.parsing import ParsedColumn, wall_clock
from recon_core.comparison.columns.types import NumberType
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import (
    LINE,
    MOMENT,
    PENDING,
    SCOPE_STATUS,
    ScopeStatus,
    in_scope_table,
    lacking_column,
    loss_column,
    normalised_table,
    spelling_column,
)
from recon_core.duck import Database, Sql, all_of, literal
from recon_core.errors import AgreementError

_COSTLY = re.compile(r"regexp_|timezone\(|strftime\(|recon_|EXISTS ")
_CLOCK_SKEW = timedelta(hours=1)


@dataclass(frozen=True)
class YoungerThanSettle:
    """A date or timestamp later than `after` and no later than `until`, in the time zone that its side stores."""

    field: Field
    after: datetime
    until: datetime
    zone: str  # of that clock


def prepare(db: Database, plan: ComparisonPlan) -> None:
    """Create each side's `normalised_table` and `in_scope_table`."""
    window = plan.agreement.window
    for side in reversed(SIDES) if window and window.applies_to == "target" else SIDES:
        table = plan.tables[side]
        rows = normalised(plan, side, table.relation)
        if searched_only(plan, side):
            keys = ((rounded(plan, field, f"own.{field.column_sql}"), field.column_sql) for field in plan.key)
            wanted = all_of(f"{own} IS NOT DISTINCT FROM wanted.{stored}" for own, stored in keys)
            found = f"EXISTS (FROM {in_scope_table(other(side))} wanted WHERE {wanted})"
            status = (
                f"if({SCOPE_STATUS} = {ScopeStatus.IN_SCOPE} AND NOT {found}, {ScopeStatus.WINDOW}, {SCOPE_STATUS})"
            )
            rows = f"SELECT * REPLACE ({status} AS {SCOPE_STATUS}) FROM ({rows}) own"
        # Casts are cheaper to repeat than to store. Parsing, zones and searches are not.
        materialised = table.in_memory and _COSTLY.search(rows) is not None
        db.execute(f"CREATE {'TABLE' if materialised else 'VIEW'} {normalised_table(side)} AS {rows}")
        if materialised:
            db.execute(f"DROP TABLE {table.relation}")
        stored = plan.pairing.roll_up(side) is not None or plan.agreement.match is not None
        db.execute(
            f"CREATE {'TABLE' if stored else 'VIEW'} {in_scope_table(side)} AS "
            f"{in_scope_rows(plan, side, normalised_table(side))}"
        )


def searched_only(plan: ComparisonPlan, side: SideName) -> bool:
    """Whether the window is the other side's alone, so that this one is only searched by key."""
    return plan.agreement.window is not None and plan.agreement.window.applies_to == other(side)


def same_row(identity: list[Field], first: str, second: str) -> Sql:
    """A join condition for two aliases of working tables, under which NULL equals NULL."""
    return all_of(f"{first}.{field.column_sql} IS NOT DISTINCT FROM {second}.{field.column_sql}" for field in identity)


def normalised(plan: ComparisonPlan, side: SideName, raw: Sql) -> Sql:
    """A query for the rows of a raw table, with the columns of `normalised_table`."""
    values = ", ".join(f"{field.values[side]} AS {field.column_sql}" for field in plan.fields)
    values += "".join(
        f", hash({each.spellings[side]}) AS {spelling_column(each.at)}" for each in plan.fields if each.spellings
    )
    values += "".join(f", {lost} AS {loss_column(each.at)}" for each in plan.fields if (lost := each.losses[side]))
    for at, step in enumerate(plan.tables[side].looked_up):
        needed = plan.populations_before_lookups[side] or "true"
        values += f", if({needed}, {step.lacking}, NULL) AS {lacking_column(at)}"
    values += f", row_number() OVER () AS {LINE}" if plan.agreement.match else ""
    moment = moment_of(plan, side)
    return (
        f"SELECT {values}, {moment} AS {MOMENT}, {_pending(plan, side)} AS {PENDING}, {scope_status(plan, side)} AS "
        f"{SCOPE_STATUS} FROM {raw}"
    )


def moment_of(plan: ComparisonPlan, side: SideName) -> Sql:
    dated = plan.dated_by(side)
    parsed = dated.parsed[side] if dated else None
    return wall_clock(parsed, plan.agreement.zone(side), plan.agreement.timezone) if parsed else "NULL::TIMESTAMP"


def in_scope_rows(plan: ComparisonPlan, side: SideName, rows: Sql) -> Sql:
    """A query for the rows in scope, rolled up and rounded. It turns a `normalised_table` into an `in_scope_table`."""
    rows = f"{rows} WHERE {SCOPE_STATUS} = {ScopeStatus.IN_SCOPE}"
    if (combined := plan.pairing.roll_up(side)) is not None:
        rows = f"({_rolled_up(plan, combined, rows)})"
    values = (f"{rounded(plan, field, field.column_sql)} AS {field.column_sql}" for field in plan.fields)
    line = f", {LINE}" if plan.agreement.match else ""
    return f"SELECT {', '.join(values)}, {MOMENT}, {PENDING}{line} FROM {rows}"


def rounded(plan: ComparisonPlan, field: Field, stored: Sql) -> Sql:
    if field.terms.round is None or not isinstance(field.form, NumberType):
        return stored
    return field.form.rounded(stored, field.terms.round, plan.exact)


def _rolled_up(plan: ComparisonPlan, combined: dict[int, str], rows: Sql) -> Sql:
    """Combine the rows of each key.

    It groups by the other compared columns too, so where one of them varies, the key keeps several rows and is
    ambiguous.
    """
    values, groups = [], []
    for field in plan.fields:
        stored, form, how = field.column_sql, field.form, combined.get(field.at)
        if how is None and field.role in ("key", "compare"):
            value = rounded(plan, field, stored)
            groups.append(value)
        elif how is None:
            value = f"if(min({stored}) = max({stored}) AND count({stored}) = count(*), min({stored}), NULL)"
        else:
            order = form.approximate(stored) if isinstance(form, NumberType) and form.wide else form.typed(stored)
            value = (
                form.with_unparsed(field.number.sum(stored))
                if how in ("sum", "count")
                else f"arg_{how}({stored}, {order})"
            )
            if form.has_unparsed_cells:
                # An unparsed cell cannot be combined with the others, so it stays a row of its own.
                groups.append(f"if({stored}[1] = '!', {stored}, NULL)")
                value = f"coalesce({groups[-1]}, {value})"
        values.append(f"{value} AS rolled{field.at}")
    renamed = ", ".join(f"rolled{field.at} AS {field.column_sql}" for field in plan.fields)
    if plan.agreement.match:
        values.append(f"min({LINE}) AS first_line")
        renamed += f", first_line AS {LINE}"
    grouped = f"SELECT {', '.join(values)}, min({MOMENT}) AS first, bool_or({PENDING}) AS young FROM {rows}"
    return f"SELECT {renamed}, first AS {MOMENT}, young AS {PENDING} FROM ({grouped} GROUP BY {', '.join(groups)})"


def scope_status(plan: ComparisonPlan, side: SideName) -> Sql:
    branches = []
    if population := plan.populations[side]:
        branches.append(f"WHEN NOT {population} THEN {ScopeStatus.POPULATION}")
    if (field := plan.window(side)) and (parsed := field.parsed[side]) and plan.period:
        value, (start, end) = f"{parsed.value}::TIMESTAMP", (plan.period.start, plan.period.end)
        branches.append(f"WHEN {value} IS NULL THEN {ScopeStatus.UNDATED}")
        if start:
            branches.append(f"WHEN {value} < {literal(_bound(plan, side, parsed, start))} THEN {ScopeStatus.WINDOW}")
        if end:
            branches.append(f"WHEN {value} >= {literal(_bound(plan, side, parsed, end))} THEN {ScopeStatus.WINDOW}")
    return f"CASE {' '.join(branches)} ELSE {ScopeStatus.IN_SCOPE} END" if branches else f"{ScopeStatus.IN_SCOPE}"


def young_rows(plan: ComparisonPlan) -> YoungerThanSettle | None:
    """The condition for source rows that are younger than the `settle` time, if the terms have one."""
    if (settle := plan.agreement.settle_time) is None:
        return None
    field = plan.updated_at or plan.dated_by("source")
    if field is None or (parsed := field.parsed.source) is None:
        label = plan.agreement.label("source")
        raise AgreementError(f"`settle` needs `updated_at` or the window's column in {label}.")
    since = plan.as_of.astimezone(UTC) - min(settle, timedelta(days=365 * 1000))
    # A date in the future, such as the placeholder 2099-12-31, would keep its row pending for years.
    until = max(plan.as_of, plan.made_at).astimezone(UTC) + _CLOCK_SKEW
    after, last = (_bound(plan, "source", parsed, instant) for instant in (since, until))
    return YoungerThanSettle(field, after, last, "UTC" if parsed.zoned else plan.agreement.zone("source"))


def _pending(plan: ComparisonPlan, side: SideName) -> Sql:
    young = young_rows(plan) if side == "source" else None
    if young is None or (parsed := young.field.parsed.source) is None:
        return "false"
    value = f"{parsed.value}::TIMESTAMP"
    return f"coalesce({value} > {literal(young.after)} AND {value} <= {literal(young.until)}, false)"


def _bound(plan: ComparisonPlan, side: SideName, parsed: ParsedColumn, instant: datetime) -> datetime:
    zone = "UTC" if parsed.zoned else plan.agreement.timezone if parsed.kind == "date" else plan.agreement.zone(side)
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
