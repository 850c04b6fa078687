"""Proposes the terms that give two sides one shape: an unpivot, a lookup, an amount with its sign, or a month.

Each proposal changes the columns that the next one sees, so only the first that applies is made.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from recon_core.agreement import SIDES, SideName, fold_name, other
from recon_core.comparison.columns.types import NumberType, TimeType
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import population_table
from recon_core.duck import Database, Sql, literals, one_row
from recon_core.result import Reshaping
from recon_core.shaping.unpivoting import names_a_total, periods_among
from recon_core.sources.spelling import dates
from recon_core.sources.sql.formulas import Formula, Operation
from recon_core.sources.table import FILE_COLUMN, Table
from recon_core.survey.key_names import holds_measure, names_load_metadata, words
from recon_core.survey.lookups import propose_lookups
from recon_core.survey.pairs import free_fields, halves
from recon_core.text import listed

MONEY_OUT = re.compile(r"(?i)d|dr|db|dbit|debit|s|soll|-|out|withdrawal")
_MONEY_IN = re.compile(r"(?i)c|cr|crdt|credit|h|haben|\+|in|deposit")
_CLEARLY_BETTER = 0.2  # of a score from 0 to 3


def propose_reshaping(db: Database, plan: ComparisonPlan, lookups: Mapping[str, Table]) -> Iterator[Reshaping | str]:
    """Proposals in the order in which they apply. A sentence says what could not be settled."""
    for side in SIDES:
        yield from _unpivot(db, plan, side)
    yield from propose_lookups(db, plan, lookups)
    yield from _amounts(db, plan)
    for side in SIDES:
        yield from _months(db, plan, side)


def _unpivot(db: Database, plan: ComparisonPlan, side: SideName) -> Iterator[Reshaping]:
    free = {each.names[side] or "": each for each in free_fields(plan, side) if not each.terms.sql(side)}
    amounts = [name for name, each in free.items() if each.types[side] in ("number", "empty")]
    periods = periods_among(db, amounts) if amounts[1:] and not plan.agreement.side(side).is_shaped else []
    theirs = [each.names[other(side)] or "" for each in free_fields(plan, other(side))]
    if not periods[1:] or (theirs and periods_among(db, theirs)[1:]):
        return
    keep = [name for name in plan.tables[side].names if name not in (*periods, FILE_COLUMN) and not names_a_total(name)]
    period = "year" if all(map(str.isdigit, periods)) else "month" if _are_months(db, periods) else "period"
    names_to, values_to = (_unused(name, keep) for name in (period, "amount"))
    label = f"Turn the columns `{periods[0]}` to `{periods[-1]}` of {plan.agreement.label(side)} into rows"
    yield Reshaping(label, {side: {"unpivot": {"keep": keep, "names_to": names_to, "values_to": values_to}}})


def _are_months(db: Database, names: list[str]) -> bool:
    first = f"coalesce({dates.month('name')}, TRY_CAST(name AS DATE))"
    query = f"SELECT count(DISTINCT date_trunc('month', {first})) FROM unnest([{literals(names)}]) t(name)"
    return bool(one_row(db, query)[0] == len(names))


def _unused(name: str, taken: list[str]) -> str:
    return _unused(f"{name}_2", taken) if name in map(fold_name, taken) else name


@dataclass(frozen=True)
class _Amount:
    """A way to work out, on one side, what a column of the other side holds."""

    side: SideName
    formula: Formula
    value: Sql  # as a float, over the side's population
    operands: tuple[Field, ...]
    counterpart: Field
    usual: bool = False  # the way that books are kept, for when nothing shows the sign


def _amounts(db: Database, plan: ComparisonPlan) -> Iterator[Reshaping | str]:
    ways = [each for side in SIDES for find in (_differences, _signed, _converted) for each in find(db, plan, side)]
    ranked = sorted(
        ((_score(db, each) + _like_sums(db, plan, each), each) for each in ways[:24]), key=lambda each: -each[0]
    )
    if not ranked:
        return
    (score, best), rival = ranked[0], ranked[1][0] if ranked[1:] else 0
    if score - rival >= _CLEARLY_BETTER and score >= 0.5:
        yield _worked_out(plan, best.side, best.formula, best.operands, best.counterpart)
        return
    usual = [each for _, each in ranked if each.usual]
    if len(usual) == 1:
        (way,) = usual
        guess = f"Nothing showed the sign of `{way.counterpart.name}`. Check that it is {way.formula.text}."
        yield replace(_worked_out(plan, way.side, way.formula, way.operands, way.counterpart), guess=guess)
    elif usual:
        choices = listed((f"`{each.counterpart.name}`" for each in usual), "or", most=4)
        yield f"{usual[0].formula.text.partition(',')[0]} could be {choices}. Work out the right one as a column."


def _score(db: Database, way: _Amount) -> float:
    """The share of the other side's values that it gives, plus how near the totals come."""
    theirs = f"SELECT {_float(way.counterpart)} AS value FROM {population_table(other(way.side))}"
    ours = f"SELECT round({way.value}, 2) AS value FROM {population_table(way.side)}"
    shared, total, size, own = one_row(
        db,
        f"SELECT avg((round(value, 2) IN ({ours} WHERE value NOTNULL))::INTEGER), sum(value), sum(abs(value)), "
        f"(SELECT sum(value) FROM ({ours})) FROM ({theirs}) WHERE value <> 0",
    )
    # Books that balance add up to zero with either sign.
    is_telling = total and own is not None and abs(total) > size * 1e-6
    return float(shared or 0) + (max(1 - 5 * abs(own - total) / abs(total), 0) if is_telling else 0)


def _like_sums(db: Database, plan: ComparisonPlan, way: _Amount) -> float:
    """The share of a paired column's values, such as accounts, for which it adds up to what the other side has."""
    shares = [0.0]
    for by in [each for each in plan.shown if all(map(each.on, SIDES)) and not holds_measure(each)][:4]:
        ours, theirs = (
            f"(SELECT {by.column_sql} AS label, sum({value}) AS total FROM {population_table(side)} GROUP BY 1)"
            for side, value in ((way.side, way.value), (other(way.side), _float(way.counterpart)))
        )
        alike = "avg((abs(ours.total - theirs.total) <= abs(theirs.total) / 100)::INTEGER)"
        query = f"SELECT {alike} FROM {ours} ours JOIN {theirs} theirs USING (label) WHERE abs(theirs.total) > 0.001"
        shares.append(one_row(db, query)[0] or 0)
    return max(shares)


def _numbers(fields: list[Field], side: SideName) -> list[Field]:
    return [
        each
        for each in fields
        if isinstance(each.form, NumberType) and not (each.terms.sql(side) or each.terms.sensitive)
    ]


def _float(field: Field) -> Sql:
    return field.form.approximate(field.column_sql) if isinstance(field.form, NumberType) else "NULL::DOUBLE"


def _counterparts(plan: ComparisonPlan, side: SideName, own: Field | None = None) -> list[Field]:
    """The other side's columns that may hold the amount: the one that is paired with `own`, or any that is free."""
    if own and own.on(other(side)):
        return [own]
    free = [each for each in free_fields(plan, other(side)) if each.role == "unpaired"]
    measures = list(filter(holds_measure, _numbers(free, other(side))))
    return [each for each in measures if "balance" not in words(each.name)] or measures


def _differences(db: Database, plan: ComparisonPlan, side: SideName) -> Iterator[_Amount]:
    split = halves([each for each in free_fields(plan, side) if each.role == "unpaired"], side)
    if not split or any(each.terms.sensitive for each in split) or halves(free_fields(plan, other(side)), other(side)):
        return
    for first, second in (split, split[::-1]):
        formula = Formula(Operation.DIFFERENCE, (first.names[side] or "", second.names[side] or ""))
        value = f"coalesce({_float(first)}, 0) - coalesce({_float(second)}, 0)"
        for each in _counterparts(plan, side):
            yield _Amount(side, formula, value, (first, second), each, usual=first is split[0])


def _signed(db: Database, plan: ComparisonPlan, side: SideName) -> Iterator[_Amount]:
    rows = population_table(side)
    texts = (each for each in free_fields(plan, side) if each.role == "unpaired" and each.form.kind == "text")
    for sign in [each for each in texts if not each.terms.sensitive][:30]:
        query = f"SELECT DISTINCT {sign.column_sql} FROM (FROM {rows} LIMIT 5000) ORDER BY 1 LIMIT 3"
        marks = [each for (each,) in db.execute(query).fetchall()]
        out, into = (
            [each for each in marks if each and name.fullmatch(each.strip())] for name in (MONEY_OUT, _MONEY_IN)
        )
        if not (len(marks) == 2 and out and into):
            continue
        for amount in (each for each in _numbers(list(plan.shown), side) if each.on(side) and holds_measure(each)):
            if one_row(db, f"SELECT min({_float(amount)}) < 0 FROM {rows}")[0]:
                continue
            for negative in (into, out):
                formula = Formula(Operation.SIGNED, (amount.names[side] or "", sign.names[side] or ""), tuple(negative))
                value = f"if({sign.column_sql} IN ({literals(negative)}), -1, 1) * {_float(amount)}"
                for each in _counterparts(plan, side, amount):
                    if one_row(db, f"SELECT min({_float(each)}) < 0 FROM {population_table(other(side))}")[0]:
                        yield _Amount(side, formula, value, (amount, sign), each, usual=negative is into)


def _converted(db: Database, plan: ComparisonPlan, side: SideName) -> Iterator[_Amount]:
    """An amount times, or divided by, a rate that was looked up and that no expression uses yet."""
    taken = set(map(fold_name, plan.agreement.side(side).taken))
    if not taken or any(terms.sql(side) for terms in plan.agreement.columns.values() if terms.round is not None):
        return
    numbers = [each for each in _numbers(list(plan.shown), side) if each.on(side) and holds_measure(each)]
    rates = [each for each in numbers if fold_name(each.names[side] or "") in taken and not each.on(other(side))]
    for rate, amount in ((rate, amount) for rate in rates for amount in numbers if amount not in rates):
        for operation, sign in ((Operation.TIMES, "*"), (Operation.DIVIDED, "/")):
            formula = Formula(operation, (amount.names[side] or "", rate.names[side] or ""))
            value = f"{_float(amount)} {sign} nullif({_float(rate)}, 0)"
            yield from (_Amount(side, formula, value, (amount,), each) for each in _counterparts(plan, side, amount))


def _months(db: Database, plan: ComparisonPlan, side: SideName) -> Iterator[Reshaping | str]:
    """The other side is by months, and this one by days."""
    own = [each for each in free_fields(plan, side) if each.role == "unpaired" and isinstance(each.form, TimeType)]
    own = [each for each in own if not names_load_metadata(each.name)]
    theirs = [each for each in free_fields(plan, other(side)) if each.role == "unpaired"] if own else []
    monthly = [(each, way) for each in theirs[:30] if (way := _by_months(db, each, other(side)))]
    dated = [each for each in theirs if isinstance(each.form, TimeType) and not names_load_metadata(each.name)]
    if any(each not in dict(monthly) for each in dated):
        return  # it has days too, which may pair with these
    daily = [each for each in own if monthly and not _by_months(db, each, side)]
    if len(monthly) == len(daily) == 1:
        ((counterpart, operation),) = monthly
        yield _worked_out(plan, side, Formula(operation, (daily[0].names[side] or "",)), (daily[0],), counterpart)
    elif daily:
        choices = listed((f"`{each.names[side]}`" for each in daily), "or", most=4)
        yield f"`{monthly[0][0].name}` could be the month of {choices}. Work out the right one as a column."


def _by_months(db: Database, field: Field, side: SideName) -> Operation | None:
    if isinstance(field.form, TimeType):
        day = field.form.typed(field.column_sql)
    elif field.form.kind == "text":
        day = dates.month(field.column_sql)
    else:
        return None
    values = f"SELECT DISTINCT {field.column_sql} FROM {population_table(side)} WHERE {field.column_sql} NOTNULL"
    ends = (f"bool_and(coalesce(day = {end}, false))" for end in ("date_trunc('month', day)", "last_day(day)"))
    first, last = one_row(db, f"SELECT {', '.join(ends)} FROM (SELECT {day} AS day FROM ({values} LIMIT 400))")
    return Operation.MONTH if first else Operation.MONTH_END if last else None


def _worked_out(
    plan: ComparisonPlan, side: SideName, formula: Formula, operands: tuple[Field, ...], counterpart: Field
) -> Reshaping:
    terms: dict[str, Any] = {f"{side}_sql": formula.sql(plan.tables[side].dialect)}
    if formula.rounds:
        terms["round"] = counterpart.number.scale
    used = {each.name: {"role": "context"} for each in operands if not each.on(other(side))}
    label = f"In {plan.agreement.label(side)}, work out `{counterpart.name}` as {formula.text}"
    return Reshaping(label, {"columns": used | {counterpart.name: terms}})
