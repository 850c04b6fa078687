"""Finds the amount that two sides without a key share: row by row, or as the totals of one side's groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.columns.types import NumberType
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import in_scope_table
from recon_core.duck import Database, Sql, literals, one_row
from recon_core.result import Both
from recon_core.sources.sql.formulas import Formula, Operation
from recon_core.survey.key_names import holds_measure
from recon_core.survey.links import Changes, Grouping, names_a_balance, usable
from recon_core.survey.pairs import half_of, in_ledger_words

_LEAST_OVERLAP = 0.15
_FEWEST_TOTALS = 3


@dataclass(frozen=True)
class _Amount:
    """A way to get a signed amount from one side's columns. `formulas` give it, and it with the other sign."""

    fields: tuple[Field, ...]
    value: Sql
    formulas: tuple[Formula | None, Formula | None] = (None, None)


@dataclass(frozen=True)
class _Fit:
    score: float  # about how many amounts both sides have
    amounts: Both[_Amount]
    sign: int
    is_ready: bool  # they are one paired column already


def shared_amount(db: Database, plan: ComparisonPlan) -> tuple[Field | Changes | None, Grouping | None]:
    """The paired column that holds the same amounts on both sides, or else the terms that would make one.

    Second comes how one side's rows are added up, where only their totals are on the other side.
    """
    ways = Both(*(list(_amounts(db, plan, side)) for side in SIDES))
    values = Both(*([_values(db, side, each) for each in ways[side]] for side in SIDES))
    best, grouping = _best(ways, values, 1), None
    rows = Both(*(one_row(db, f"SELECT count(*) FROM {in_scope_table(side)}")[0] for side in SIDES))
    side: SideName = "source" if rows.source > rows.target else "target"
    # Among many small amounts, a few equal one of the other side's by chance.
    if rows[side] >= 2 * rows[other(side)] and (best is None or best.score < rows[other(side)] / 2):
        for by in _groupings(db, plan, side):
            totals = [_values(db, side, each, by) for each in ways[side]]
            found = _best(ways, Both(*(totals if own == side else values[own] for own in SIDES)), _FEWEST_TOTALS)
            if found and found.score > (best.score if best else 0) * (1 if grouping else 2):
                best, grouping = found, (side, by)
    if best is None:
        return None, None
    return best.amounts.source.fields[0] if best.is_ready else _linked(plan, best.amounts, best.sign), grouping


def _best(ways: Both[list[_Amount]], values: Both[list[set[float]]], fewest: int) -> _Fit | None:
    fits = []
    for (source, ours), (target, theirs) in product(*(zip(ways[side], values[side], strict=True) for side in SIDES)):
        is_paired = source.fields == target.fields and not source.fields[1:]
        for sign in (1, -1):
            shared = sum(sign * each in theirs for each in ours)
            if shared >= max(_LEAST_OVERLAP * min(len(ours), len(theirs)), fewest):
                # The simplest way wins unless another is clearly better.
                plain = 1.1 if is_paired and sign > 0 else 1 - (len(source.fields + target.fields) - sign) / 1000
                fits.append(_Fit(shared * plain, Both(source, target), sign, is_paired and sign > 0))
    return max(fits, key=lambda each: each.score, default=None)


def _groupings(db: Database, plan: ComparisonPlan, side: SideName) -> Iterator[Field]:
    for each in usable(plan, side, "text", "number", "uuid", "date"):
        counts = f"SELECT count(DISTINCT {each.column_sql}), count({each.column_sql}) FROM {in_scope_table(side)}"
        if not holds_measure(each):
            groups, rows = one_row(db, counts)
            yield from [each] if _FEWEST_TOTALS <= groups <= rows / 2 else []


def _amounts(db: Database, plan: ComparisonPlan, side: SideName) -> Iterator[_Amount]:
    """Each column of amounts, each two that are never both filled, and each one with a column of two signs."""
    numbers = [each for each in usable(plan, side, "number") if isinstance(each.form, NumberType)]
    numbers = [each for each in numbers if not names_a_balance(each.names[side] or "")]
    floats = {each: each.number.approximate(each.column_sql) for each in numbers}
    rows, names = in_scope_table(side), {each: each.names[side] or "" for each in plan.shown}
    own = [each for each in numbers if not each.terms.sql(side)]
    for each in filter(holds_measure, numbers):
        flipped = Formula(Operation.TIMES, (names[each],), ("-1",)) if each in own else None
        yield _Amount((each,), floats[each], (None, flipped))
    for first, second in combinations(own, 2):
        filled = [f"coalesce({floats[each]} <> 0, false)" for each in (first, second)]
        apart = f"bool_or({filled[0]}) AND bool_or({filled[1]}) AND avg(({filled[0]} = {filled[1]})::INTEGER) < 0.05"
        if one_row(db, f"SELECT {apart} AND min(least({floats[first]}, {floats[second]})) >= 0 FROM {rows}")[0]:
            one, two = (
                Formula(Operation.DIFFERENCE, (names[a], names[b])) for a, b in ((first, second), (second, first))
            )
            yield _Amount((first, second), f"coalesce({floats[first]}, 0) - coalesce({floats[second]}, 0)", (one, two))
    unsigned = [
        each for each in own if holds_measure(each) and one_row(db, f"SELECT min({floats[each]}) >= 0 FROM {rows}")[0]
    ]
    for sign in usable(plan, side, "text") if unsigned else ():
        marks = [
            mark
            for (mark,) in db.execute(f"SELECT DISTINCT {sign.column_sql} FROM {rows} ORDER BY 1 LIMIT 3").fetchall()
        ]
        for each in unsigned if len(marks) == 2 and all(marks) and not sign.terms.sql(side) else ():
            one, two = (Formula(Operation.SIGNED, (names[each], names[sign]), (mark,)) for mark in marks)
            yield _Amount(
                (each, sign), f"if({sign.column_sql} IN ({literals(marks[:1])}), -1, 1) * {floats[each]}", (one, two)
            )


def _values(db: Database, side: SideName, amount: _Amount, by: Field | None = None) -> set[float]:
    value, groups = (f"sum({amount.value})", f"GROUP BY {by.column_sql}") if by else (amount.value, "")
    query = f"FROM (SELECT DISTINCT round({value}, 2) AS value FROM {in_scope_table(side)} {groups}) WHERE value <> 0"
    return {value for (value,) in db.execute(query).fetchall()}


def _linked(plan: ComparisonPlan, amounts: Both[_Amount], sign: int) -> Changes | None:
    """The terms for one column that holds the amount on both sides, with the more usual of its two signs."""
    choices = [
        Both(amounts.source.formulas[ours], amounts.target.formulas[theirs])
        for ours, theirs in ((sign < 0, False), (sign > 0, True))
        if (amounts.source.formulas[1] or not ours) and (amounts.target.formulas[1] or not theirs)
    ]
    if not choices:
        return None
    formulas = min(choices, key=lambda each: sum(_oddness(each[side], side) for side in SIDES))
    source, target = amounts.source.fields[0], amounts.target.fields[0]
    is_difference = bool(formulas.source and formulas.source.operation is Operation.DIFFERENCE)
    name = (
        next(each for each in ("amount", "net amount", "signed amount", "amount to match") if _is_free(plan, each))
        if is_difference
        else source.name
    )
    terms: Changes = {"role": None, "total": True}
    terms |= {f"{side}_sql": own.sql(plan.tables[side].dialect) for side in SIDES if (own := formulas[side])}
    columns: Changes = {name: terms}
    if not formulas.target and (is_difference or source is not target):
        # Through an expression where the column is spoken for, since a column can be paired only once.
        if target.on("source") or target.terms.sql("target"):
            times = Formula(Operation.TIMES, (target.names.target or "",), ("1",)).sql(plan.tables.target.dialect)
            terms["target_sql"] = target.terms.sql("target") or times.removesuffix(" * 1")
        else:
            terms["target"], columns[target.name] = target.names.target, None
    return {"columns": columns}


def _oddness(formula: Formula | None, side: SideName) -> int:
    """Money in is positive: a debit in the books and a credit at the bank, which is more often the target."""
    if formula and formula.operation is Operation.TIMES:
        return 8 if side == "source" else 12
    if not formula or formula.operation is not Operation.DIFFERENCE:
        return 0
    first = formula.columns[0]
    if not in_ledger_words(first):
        return 4 * (half_of(first) == "debit")
    return 2 * (half_of(first) == "credit") if side == "source" else int(half_of(first) == "debit")


def _is_free(plan: ComparisonPlan, name: str) -> bool:
    return all(name != (each.names[side] or "").strip().casefold() for each in plan.fields for side in SIDES)
