"""A cell holds a spreadsheet's error, such as #DIV/0!, in place of a value. The side that has it is at fault."""

from collections.abc import Iterator

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.plan import Field
from recon_core.comparison.prepare import same_row
from recon_core.comparison.tables import (
    AMBIGUOUS_KEYS,
    AMBIGUOUS_ROWS,
    CHANGED_ROWS,
    FINDING,
    KEY_ID,
    SIDE,
    UNMATCHED_ROWS,
)
from recon_core.duck import Sql, literals
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.wording import some
from recon_core.result import Basis, Cause

_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#N/A", "#SPILL!", "#CALC!", "#ERROR!")
_MOST_COLUMNS = 48


def cells_with_errors(context: RuleContext, field: Field) -> Iterator[Claim]:
    for side in SIDES if _may_hold_errors(field) else ():
        where = _is_error(field, field.cell(side))
        if side == "target" and field.form.kind == "text":  # where `turned_default` says the same of it
            where += f" AND {field.cell(side)} <> '#N/A'"
        rows = f"{CHANGED_ROWS} WHERE {field.finding_column} = 0 AND {where}"
        if errors := _errors(context, field, field.cell(side), rows):
            yield _claim(context, side, field, errors, where)


def rows_with_errors(context: RuleContext, side: SideName) -> Iterator[Claim]:
    """The error is in what identifies a row, so neither that row nor its counterpart is matched."""
    plan = context.plan
    for field in list(filter(_may_hold_errors, plan.key or plan.compared))[:_MOST_COLUMNS]:
        is_error = _is_error(field, field.column_sql)
        rows = f"{UNMATCHED_ROWS} WHERE {SIDE} = '{side}' AND {is_error}"
        if errors := _errors(context, field, field.column_sql, rows):
            yield _claim(context, side, field, errors, is_error)
        theirs = f"{SIDE} = '{other(side)}' AND {is_error}"
        rest = [each for each in (*plan.key, *plan.compared) if each is not field and not each.terms.sensitive]
        columns = ", ".join(each.column_sql for each in (field, *rest))
        spoilt = " UNION ALL ".join(
            f"SELECT {columns} FROM {table} WHERE {theirs}" for table in (UNMATCHED_ROWS, AMBIGUOUS_ROWS)
        )
        if rest and (errors := _errors(context, field, field.column_sql, f"({spoilt})")):
            alike = ", ".join(each.column_sql for each in rest)
            own = f"SELECT rowid AS place, * FROM {UNMATCHED_ROWS} WHERE {SIDE} = '{side}'"
            alone = f"({own} QUALIFY count(*) OVER (PARTITION BY {alike}) = 1) own"
            rows = f"SELECT place FROM {alone} SEMI JOIN ({spoilt}) spoilt ON {same_row(rest, 'own', 'spoilt')}"
            yield _claim(context, other(side), field, errors, f"rowid IN ({rows})", Basis.INFERRED)


def keys_with_errors(context: RuleContext) -> Iterator[Claim]:
    still_open = f"{KEY_ID} IN (SELECT {KEY_ID} FROM {AMBIGUOUS_KEYS} WHERE {FINDING} = 0)"
    for field in filter(_may_hold_errors, context.plan.key):
        for side in SIDES:
            rows = f"{AMBIGUOUS_ROWS} WHERE {SIDE} = '{side}' AND {_is_error(field, field.column_sql)}"
            if errors := _errors(context, field, field.column_sql, f"{rows} AND {still_open}"):
                yield _claim(context, side, field, errors, f"{KEY_ID} IN (SELECT {KEY_ID} FROM {rows})")


def _may_hold_errors(field: Field) -> bool:
    return field.form.kind == "text" or field.form.has_unparsed_cells


def _is_error(field: Field, stored: Sql) -> Sql:
    return f"upper({field.form.text(stored)}) IN ({literals(_ERRORS)})"


def _errors(context: RuleContext, field: Field, stored: Sql, rows: Sql) -> list[str]:
    query = f"SELECT DISTINCT upper({field.form.text(stored)}) FROM {rows} ORDER BY 1"
    return [each for (each,) in context.rows(query)]


def _claim(
    context: RuleContext, side: SideName, field: Field, errors: list[str], where: Sql, basis: Basis = Basis.PROVEN
) -> Claim:
    ours, which = context.label(side), "" if field.terms.sensitive else f" ({some(errors, 'or')})"
    return Claim(
        "error_cell",
        Cause.TRANSFORMATION,
        basis,
        where,
        f"{ours} has spreadsheet errors",
        f"In {ours}, `{field.name}` holds a spreadsheet's error{which} in place of a value.",
        f"Have the formula corrected in {ours}, and run again.",
        marks=(side, field.name),
        story=f"error cells {side} {field.name}",
    )
