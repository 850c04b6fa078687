"""Surveys both sides before any run: how they parse, how their columns pair, their keys, and what a run would cost."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from statistics import median
from typing import TYPE_CHECKING

from recon_core.agreement import SIDES, Agreement, SideName, fold_name, other
from recon_core.comparison.columns.ambiguity import ambiguities_to_resolve
from recon_core.comparison.columns.pairing import pair_columns
from recon_core.comparison.columns.parsing import as_text
from recon_core.comparison.columns.types import TimeType
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.planning import make_plan
from recon_core.comparison.prepare import normalised
from recon_core.comparison.tables import SCOPE_STATUS, ScopeStatus, key_values_table, population_table, raw_column
from recon_core.duck import Database, Sql, in_batches, one_row
from recon_core.engine import verdict
from recon_core.engine.inputs import (
    Inputs,
    declared_key,
    placeholder_parameters,
    run_moment,
    run_period,
)
from recon_core.engine.reconciling import caveats_of, layout_of
from recon_core.engine.sides import OpenedSides, open_sides
from recon_core.engine.swapped import SwapCheck
from recon_core.explain.masking import MASK
from recon_core.result import Both, Caveat, KeyReport, NotChecked, SideSurvey, Survey
from recon_core.survey.pairs import propose_pairs

if TYPE_CHECKING:
    from recon_core.survey.remote import RemoteSample

PREVIEW_ROWS = 20
MOST_CHOICES = 30
_ROWS_FOR_CHOICES = 100_000
_WEEK, _LONG_WEEKEND = 7, 4  # days
DayRange = tuple[date, date]  # the first and the last


@dataclass(frozen=True)
class _Inspection:
    """Both sides, opened and planned, with a `population_table` and a `key_values_table` each."""

    opened: OpenedSides
    plan: ComparisonPlan
    samples: "dict[SideName, RemoteSample]"  # of the sides that are in a database
    swapped: tuple[NotChecked, ...]


def survey(agreement: Agreement, inputs: Inputs) -> Survey:
    """Read both sides under terms that need no key or period yet. A large database side is only sampled."""
    with _inspecting(agreement, inputs) as inspection:
        db, plan = inspection.opened.db, inspection.plan
        unchecked = (*plan.tables.source.not_checked, *plan.tables.target.not_checked, *plan.not_checked)
        caveats = (*caveats_of(plan), *(Caveat(each.id.partition(":")[0], each.text) for each in unchecked))
        sides = {side: _side(db, plan, side, set(inspection.opened.names()[side])) for side in SIDES}
        for side, sample in inspection.samples.items():
            rows, kept = sample.counts()
            columns = {
                each.name: sides[side].columns.get(each.name, each.kind) for each in sample.remote.relation.columns
            }
            sides[side] = replace(sides[side], rows=rows, kept=kept, columns=columns, days={}, usual_days={})
        layout, proposed = layout_of(plan, inspection.opened), tuple(propose_pairs(db, plan))
        return Survey(
            Both(**sides), layout, proposed, caveats, tuple(verdict.vanished_columns(plan)), inspection.swapped
        )


def find_keys(agreement: Agreement, inputs: Inputs, patterns: Sequence[str] | None = None) -> KeyReport:
    """Check candidate keys among the paired columns. `patterns` are names with `*`, such as `*_id`."""
    from recon_core.survey.keys import report_keys

    with _inspecting(agreement, inputs) as inspection:
        db, probe = inspection.opened.db, None
        if partial := {side: sample.remote for side, sample in inspection.samples.items() if not sample.whole}:
            from recon_core.survey.remote import RemoteProbe

            probe = RemoteProbe(db, inspection.plan, partial)
        return report_keys(db, inspection.plan, _declared_key(agreement, inspection.opened), patterns, probe)


def estimate(agreement: Agreement, inputs: Inputs) -> dict[SideName, int]:
    """For each side whose database bills by bytes, what one reading of its rows would be billed. It needs no file."""
    from recon_core.engine.databases import find_connection, open_databases, remote_sides

    billed = [s for s in SIDES if (name := agreement.side(s).connection) and find_connection(name, inputs).bills_bytes]
    if not billed:
        return {}
    period = run_period(agreement, inputs, run_moment(agreement, inputs))
    with open_databases(agreement, inputs) as databases:
        names = {side: [column.name for column in relation.columns] for side, (_, relation) in databases.items()}
        for side in (side for side in SIDES if side not in names):
            names[side] = _expected_names(agreement, inputs, side, names[other(side)])
        pairing = pair_columns(agreement, Both(**names), agreement.key or ())
        remotes = remote_sides(databases, pairing, period, placeholder_parameters(agreement, inputs.parameters))
        estimates = {}
        for side in billed:
            remote = remotes[side]
            values = ", ".join(f"{sql} AS v{at}" for at, (sql, _) in remote.values.items())
            estimates[side] = (
                remote.session.estimate(f"SELECT {values} {remote.rows_where(remote.within_reach())}") or 0
            )
        return estimates


@contextmanager
def _inspecting(agreement: Agreement, inputs: Inputs) -> Iterator[_Inspection]:
    swap = SwapCheck(agreement, inputs)
    with swap.reporting_a_swap(), open_sides(agreement, inputs, lambda step, done: None) as opened:
        swap.columns = opened.names()
        db, tables = opened.db, dict(opened.tables)
        key = _declared_key(agreement, opened) if agreement.key is None else agreement.key
        pairing = replace(pair_columns(agreement, opened.names(), key, inputs.recorded), reads_ignored=True)
        parameters, samples = placeholder_parameters(agreement, inputs.parameters), {}
        if opened.databases:
            from recon_core.engine.databases import remote_sides
            from recon_core.survey.remote import RemoteSample

            for side, remote in remote_sides(opened.databases, pairing, None, parameters).items():
                samples[side] = RemoteSample.take(db, remote)
                tables[side] = samples[side].table
        as_of = run_moment(agreement, inputs)
        plan = make_plan(
            db,
            pairing,
            Both(**tables),
            parameters=parameters,
            period=None,
            as_of=as_of,
            recorded=inputs.recorded,
            approved=inputs.layout_approved,
        )
        for side in SIDES:
            rows = (
                f"FROM ({normalised(plan, side, tables[side].relation)}) WHERE {SCOPE_STATUS} = {ScopeStatus.IN_SCOPE}"
            )
            db.execute(f"CREATE VIEW {population_table(side)} AS {rows}")
            db.execute(f"CREATE VIEW {key_values_table(side)} AS {_as_keys(plan, side)}")
        yield _Inspection(opened, plan, samples, swap.doubts())


def _declared_key(agreement: Agreement, opened: OpenedSides) -> tuple[str, ...]:
    """The declared primary key, once all its columns are paired."""
    declared = declared_key(agreement, opened.primary_keys())
    paired = {fold_name(p.name) for p in pair_columns(agreement, opened.names(), ()).pairs if all(map(p.on, SIDES))}
    return declared if paired.issuperset(map(fold_name, declared)) else ()


def _as_keys(plan: ComparisonPlan, side: SideName) -> Sql:
    """The query of `key_values_table`.

    Numbers that both sides hold as text stay text in a key, so 1.0 and 1 are two keys.
    """

    def spelled(field: Field) -> bool:
        columns = (
            plan.tables[s].columns[at] for s in SIDES if (at := plan.tables[s].find(field.names[s] or "")) is not None
        )
        return field.form.kind == "number" and not field.terms.type and all(each.kind == "text" for each in columns)

    parsed = ((field, field.parsed[side]) for field in plan.fields)
    values = (f"{own.written if own and spelled(f) else f.values[side]} AS {f.column_sql}" for f, own in parsed)
    return f"SELECT {', '.join(values)} FROM {plan.tables[side].relation} WHERE {plan.populations[side] or 'true'}"


def _side(db: Database, plan: ComparisonPlan, side: SideName, own: Collection[str]) -> SideSurvey:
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
    )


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
    return days[1] if is_outlier(days[0], days[1]) else days[0], days[-2] if is_outlier(days[-1], days[-2]) else days[
        -1
    ]


def _expected_names(agreement: Agreement, inputs: Inputs, side: SideName, theirs: list[str]) -> list[str]:
    """The columns of a file that is not here yet: those recorded, or else the other side's under the agreed names."""
    if inputs.recorded:
        return [name for column in inputs.recorded.columns if (name := column.names[side])]
    renamed = {name: terms.target for name, terms in agreement.columns.items() if terms.target}
    renamed = renamed if side == "target" else {target: name for name, target in renamed.items()}
    named = [*agreement.columns, *(agreement.side(side).roll_up or ())] if side == "source" else []
    return list(dict.fromkeys([*(renamed.get(name, name) for name in theirs), *named]))
