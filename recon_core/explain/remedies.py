"""Builds the changes of terms that remedies offer. Their SQL is in the side's dialect, over its own column names."""

from collections.abc import Callable, Sequence
from datetime import datetime, time, timedelta
from typing import Any

from recon_core.agreement import SideName, fold_name
from recon_core.agreement.fields import LAST_DAYS, parse_duration
from recon_core.agreement.window import instant
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.explain.patterns.segments import Beyond, Negative, Part, Segment, Stretch
from recon_core.result.numbers import plain

TermChanges = dict[str, Any]
Formula = Callable[[str], str]  # from a side's SQL for a value to the SQL that gives the other side's value
_SETTLE_TIMES = ("1h", "2h", "6h", "12h", "1d", "2d", "3d")  # any longer is a load that has halted, not a slow one


def for_column(plan: ComparisonPlan, field: Field, terms: TermChanges) -> TermChanges:
    listed = (name for name in plan.agreement.columns if fold_name(name) == fold_name(field.name))
    return {"columns": {next(listed, field.name): terms}}


def own_value(plan: ComparisonPlan, field: Field, side: SideName) -> str | None:
    """The side's SQL for the value that was compared.

    None if the column is sensitive, mapped or rolled up, since an expression is applied before a map or a roll-up.
    """
    from sqlglot import exp

    if (
        field.terms.sensitive
        or (side == "source" and field.terms.map)
        or field.at in (plan.pairing.roll_up(side) or ())
    ):
        return None
    if stated := field.terms.sql(side):
        return f"({stated})"
    return exp.column(field.names[side] or "", quoted=True).sql(plan.tables[side].dialect or None)


def expression(
    plan: ComparisonPlan, field: Field, side: SideName, cases: Sequence[tuple[Segment, Formula]]
) -> TermChanges | None:
    """Terms for an expression that applies each formula within its segment. Other rows keep their value."""
    if (own := own_value(plan, field, side)) is None:
        return None
    results = [formula(own) for _, formula in cases]
    # DuckDB gives a CASE the fewest decimals among its branches, and would round the others without a word.
    if plan.tables[side].dialect == "duckdb" and field.form.kind == "number" and any(at.parts for at, _ in cases):
        divides = any(" / " in each for each in results)
        own, *results = (each if divides else f"CAST({each} AS DECIMAL(38, 18))" for each in (own, *results))
    branches, otherwise = [], own
    for (segment, _), result in zip(cases, results, strict=True):
        tests = [_test(plan, side, part, inside=True) for part in segment.parts]
        if None in tests:
            return None
        if tests:
            branches.append(f"WHEN {' AND '.join(filter(None, tests))} THEN {result}")
        else:
            otherwise = result
    sql = f"CASE {' '.join(branches)} ELSE {otherwise} END" if branches else otherwise
    return for_column(plan, field, {f"{side}_sql": sql})


def population_without(plan: ComparisonPlan, side: SideName, segment: Segment) -> TermChanges | None:
    """Terms for a population that also leaves out the segment."""
    tests = [_test(plan, side, part, inside=False) for part in segment.parts]
    if None in tests:
        return None
    kept = " OR ".join(filter(None, tests))
    if existing := plan.agreement.side(side).population:
        # A line comment at the end of the steward's text would swallow the bracket.
        end = "\n" if "--" in existing or "#" in existing else ""
        kept = f"({existing}{end}) AND {f'({kept})' if tests[1:] else kept}"
    return {side: {"population": kept}}


def window_ending(plan: ComparisonPlan, last: datetime, first_absent: datetime) -> TermChanges | None:
    """Terms for a window that ends between two times.

    Only for a window with a fixed end: any other would lose all later rows.
    """
    window = plan.agreement.window
    if window is None or window.end is None:
        return None
    midnight = datetime.combine(first_absent.date(), time())
    end = next(each for each in (midnight, first_absent.replace(microsecond=0), first_absent) if each > last)
    return {"window": {"end": str(end.date() if end == midnight else end)}}


def settle_time(plan: ComparisonPlan, dated: Field, first_absent: datetime) -> TermChanges | None:
    """Terms for a `settle` time under which the source's rows from `first_absent` on are pending.

    It is offered only where a later run compares the same rows again: under no window, an open end, `before_today`, or
    `last_N_days` of over twice the settle time.
    """
    window, agreement = plan.agreement.window, plan.agreement
    age = plan.as_of - instant(first_absent, agreement.timezone)
    settle = next((each for each in _SETTLE_TIMES if timedelta() <= age < parse_duration(each)), None)
    if settle is None or (plan.updated_at or plan.window("source")) is not dated:
        return None
    if window is None or window.period == "before_today" or not (window.period or window.end):
        return {"settle": settle}
    days = LAST_DAYS.fullmatch(window.period or "")
    return {"settle": settle} if days and timedelta(days=int(days[1])) > 2 * parse_duration(settle) else None


def rounded(plan: ComparisonPlan, side: SideName, number: str, places: int) -> str:
    # PostgreSQL rounds to a number of places only in its exact type.
    exact = f"CAST({number} AS NUMERIC)" if plan.tables[side].dialect == "postgres" else number
    return f"ROUND({exact}, {places})"


def _test(plan: ComparisonPlan, side: SideName, part: Part, *, inside: bool) -> str | None:
    """A condition for exactly the rows inside the part, or for exactly the others. None if it cannot be written."""
    from recon_core.sources.sql.conditions import Operator, PopulationCondition, to_sql

    field, terms = part.field, part.field.terms
    # Segments are found among normalised values, and a steward's SQL sees the original ones.
    normalised = terms.sql(side) or terms.trim or terms.ignore_case or terms.round is not None
    if normalised or field.form.has_unparsed_cells or own_value(plan, field, side) is None:
        return None
    name = field.names[side] or ""

    def written(operator: Operator, *values: str) -> str:
        kind = field.types[side] or "text"
        if kind == "boolean":
            values = tuple({"1": "true", "0": "false"}.get(each, each) for each in values)
        return to_sql([PopulationCondition(name, operator, values)], {name: kind}, plan.tables[side].dialect) or ""

    def within(*bounds: tuple[Operator, str]) -> str:
        if inside:
            return " AND ".join(written(*each) for each in bounds)
        signs = [Operator.BELOW, Operator.AT_MOST, Operator.ABOVE, Operator.AT_LEAST]
        opposite = dict(zip(signs, reversed(signs), strict=True))
        return f"({' OR '.join([written(Operator.EMPTY), *(written(opposite[sign], at) for sign, at in bounds)])})"

    if isinstance(part, Negative):
        return within((Operator.BELOW, "0"))
    if isinstance(part, Beyond):
        strict, inclusive = (Operator.ABOVE, Operator.AT_LEAST) if part.above else (Operator.BELOW, Operator.AT_MOST)
        return (
            within((inclusive if part.inclusive else strict, plain(part.bound)))
            if field.types[side] == "number"
            else None
        )
    if isinstance(part, Stretch):
        # A timestamp's day depends on the time zone.
        if (
            part.calendar.fields[1:]
            or part.calendar.names_months
            or field.types[side] not in ("date", "number", "text")
        ):
            return None
        return within(
            *((sign, end) for sign, end in ((Operator.AT_LEAST, part.first), (Operator.AT_MOST, part.last)) if end)
        )
    values = [each for each in part.labels if each is not None]
    one, many = (Operator.IS, Operator.ONE_OF) if inside else (Operator.IS_NOT, Operator.NONE_OF)
    tests = [written(many if values[1:] else one, *values)] if values else []
    if None in part.labels:
        tests.append(written(Operator.EMPTY if inside else Operator.FILLED))
    return f"({' OR '.join(tests)})" if inside and tests[1:] else " AND ".join(tests)
