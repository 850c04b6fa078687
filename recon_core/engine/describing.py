"""Describes one surveyed table for a steward: its columns, first rows, values to choose from, and dates."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from statistics import median

from recon_core.agreement import SideName
from recon_core.comparison.columns.ambiguity import ambiguities_to_resolve
from recon_core.comparison.columns.parsing import as_text
from recon_core.comparison.columns.types import TimeType
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import population_table, raw_column
from recon_core.duck import Database, Sql, in_batches, one_row
from recon_core.engine import verdict
from recon_core.engine.shaping import OpenedLookup, unread_lookup_parts
from recon_core.explain.masking import MASK
from recon_core.result import SetAsideLine, SideSurvey
from recon_core.sources.table import Table
from recon_core.survey.lookups import column_kinds

PREVIEW_ROWS = 20
MOST_CHOICES = 30
_ROWS_FOR_CHOICES = 100_000
_MOST_SET_ASIDE = 500
_WEEK, _LONG_WEEKEND = 7, 4  # days
DayRange = tuple[date, date]  # the first and the last


def describe_side(db: Database, plan: ComparisonPlan, side: SideName, own: Collection[str]) -> SideSurvey:
    """Describe one side.

    `own` names its real columns, since a database side's expressions were fetched as columns too.
    """
    table = plan.tables[side]
    fields = {field.names[side]: field for field in plan.fields}
    types, shown, texts = {}, [], {}
    for at, column in enumerate(table.columns):
        if column.name not in own or table.find(column.name) != at:
            continue
        field, text = fields.get(column.name), as_text(column, raw_column(at))
        types[column.name] = (field and field.types[side]) or column.kind
        if field and field.terms.sensitive:
            shown.append(f"if({text} IS NULL, NULL, '{MASK}')")
            continue
        as_read = field and not (field.terms.sql(side) or field.terms.map) and field.form.kind != "text"
        shown.append(field.form.text(field.values[side], side) if field and as_read else text)
        if types[column.name] in ("text", "boolean"):
            texts[column.name] = text
    preview = db.execute(f"SELECT {', '.join(shown)} FROM (FROM {table.relation} LIMIT {PREVIEW_ROWS})").fetchall()
    rows, kept = one_row(
        db, f"SELECT (SELECT count(*) FROM {table.relation}), (SELECT count(*) FROM {population_table(side)})"
    )
    ambiguities = [each for each in plan.ambiguities if each.side == side]
    questions = tuple(dict.fromkeys(each.question(plan.agreement) for each in ambiguities))
    doubts = (*verdict.unread_parts(plan, side), *ambiguities_to_resolve(plan.agreement, ambiguities))
    choices, (days, usual_days) = _choices(db, table.relation, texts), _days(db, plan, side)
    return SideSurvey(
        table.name,
        table.dialect,
        table.reading,
        types,
        rows,
        kept,
        tuple(preview),
        choices,
        questions,
        days,
        doubts=doubts,
        usual_days=usual_days,
        set_aside=_set_aside(plan, table),
        steps=tuple(table.steps),
        columns_as_read=table.names_as_read,
        files=len(table.parts) or 1,
        worked_out={each.name: _first_values(db, table, each, side) for each in plan.shown if each.terms.sql(side)},
    )


def describe_lookup(db: Database, plan: ComparisonPlan, lookup: OpenedLookup) -> SideSurvey:
    """Where any column is sensitive, a lookup may hold its values, so none of its rows is shown."""
    table = lookup.table
    texts = ", ".join(as_text(column, raw_column(at)) for at, column in enumerate(table.columns))
    first = db.execute(f"SELECT {texts} FROM {table.relation} LIMIT {0 if _has_secrets(plan) else PREVIEW_ROWS}")
    preview, kinds = tuple(first.fetchall()), column_kinds(db, table)
    found = SideSurvey(table.name, table.dialect, table.reading, kinds, lookup.rows, lookup.rows, preview, {}, ())
    return replace(found, doubts=tuple(unread_lookup_parts(lookup)), set_aside=_set_aside(plan, table))


def _has_secrets(plan: ComparisonPlan) -> bool:
    return any(each.terms.sensitive for each in plan.fields)


def _set_aside(plan: ComparisonPlan, table: Table) -> tuple[SetAsideLine, ...]:
    lines = table.set_aside[:_MOST_SET_ASIDE]
    return tuple(replace(each, cells=()) for each in lines) if _has_secrets(plan) else tuple(lines)


def _first_values(db: Database, table: Table, field: Field, side: SideName) -> tuple[str | None, ...]:
    value = field.values[side]
    text = f"if({value} IS NULL, NULL, '{MASK}')" if field.terms.sensitive else field.form.text(value, side)
    return tuple(each for (each,) in db.execute(f"SELECT {text} FROM {table.relation} LIMIT {PREVIEW_ROWS}").fetchall())


def _choices(db: Database, relation: Sql, texts: dict[str, Sql]) -> dict[str, tuple[str, ...]]:
    """The distinct values of each text column that has only a few."""
    rows = f"(FROM {relation} LIMIT {_ROWS_FOR_CHOICES})"

    def least_values(batch: Sequence[Sql]) -> list[list[str]]:
        cells = f"SELECT DISTINCT unnest(range({len(batch)})) AS place, unnest([{', '.join(batch)}]) AS text"
        query = f"SELECT place, min(text, {MOST_CHOICES + 1}) FROM ({cells} FROM {rows}) GROUP BY 1"
        found = dict(db.execute(query).fetchall())
        return [found.get(at) or [] for at in range(len(batch))]

    found = in_batches(list(texts.values()), least_values)
    return {name: tuple(each) for name, each in zip(texts, found, strict=True) if 0 < len(each) <= MOST_CHOICES}


def _days(db: Database, plan: ComparisonPlan, side: SideName) -> tuple[dict[str, DayRange], dict[str, DayRange]]:
    """The first and last day of each date column, with and without a few outlying rows at its ends."""
    days = {
        name: f"{field.form.wall_clock(field.column_sql, plan.agreement.timezone)}::DATE"
        for field in plan.fields
        if isinstance(field.form, TimeType) and (name := field.names[side]) and not field.terms.sensitive
    }

    def rows_by_day(batch: Sequence[Sql]) -> list[dict[date, int]]:
        cells = (
            f"SELECT unnest(range({len(batch)})) AS place, unnest([{', '.join(batch)}]) AS day "
            f"FROM {population_table(side)}"
        )
        query = (
            f"SELECT place, day, count(*) FROM ({cells}) WHERE year(day) BETWEEN 1 AND 9999 GROUP BY ALL ORDER BY ALL"
        )
        found: list[dict[date, int]] = [{} for _ in batch]
        for place, day, rows in db.execute(query).fetchall():
            found[place][day] = rows
        return found

    counted = {
        name: each for name, each in zip(days, in_batches(list(days.values()), rows_by_day), strict=True) if each
    }
    spans = {name: (min(each), max(each)) for name, each in counted.items()}
    return spans, {name: _without_outliers(each) for name, each in counted.items()}


def _without_outliers(rows: dict[date, int]) -> DayRange:
    """The first and last day, skipping an end that has very few rows.

    An export that was cut just after midnight has a row or two of the next day, and does not cover that day.
    """
    days = list(rows)
    typical = median(rows.values())

    def is_outlier(end: date, neighbour: date) -> bool:
        few = rows[end] * 4 < max(typical, rows[neighbour]) or (rows[end] == 1 and len(days) > _WEEK)
        return few and abs((end - neighbour).days) <= _LONG_WEEKEND

    if len(days) < 2:
        return days[0], days[0]
    first, last = is_outlier(days[0], days[1]), is_outlier(days[-1], days[-2])
    return days[1 if first else 0], days[-2 if last else -1]
