"""Rewrites a steward's checked SQL where DuckDB would lose decimals without a word."""

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from recon_core.sources.sql.guard import CheckedSql

ScaleOf = Callable[[CheckedSql], int | None]  # the decimals of an expression's type, or None if it has none


def keeping_decimals(checked: CheckedSql, scale_of: ScaleOf) -> CheckedSql:
    return _with_common_scale(_with_decimal_quotients(checked), scale_of)


def _with_decimal_quotients(checked: CheckedSql) -> CheckedSql:
    """DuckDB divides in floating point. Cast a quotient to DECIMAL before ROUND, so that exact halves round right."""
    tree = checked.tree.copy()
    for each in list(tree.find_all(exp.Round)):
        if each.this.find(exp.Div):
            text = exp.Anonymous(
                this="printf", expressions=[exp.Literal.string("%.15g"), exp.cast(each.this, "double")]
            )
            each.set("this", exp.cast(text, "decimal(38, 15)"))
    return replace(checked, tree=tree)


def _with_common_scale(checked: CheckedSql, scale_of: ScaleOf) -> CheckedSql:
    """Cast each branch of a CASE, COALESCE or the like to the largest scale, or DuckDB may round to the smallest."""
    tree = checked.tree.copy()
    for choice in reversed(list(tree.find_all(exp.Case, exp.If, exp.Coalesce, exp.Greatest, exp.Least, exp.In))):
        if isinstance(choice, exp.Case | exp.If):
            tests = choice.args.get("ifs") or [choice]
            values = [
                *(each.args.get(name) for each in tests for name in ("true", "false")),
                choice.args.get("default"),
            ]
        else:
            values = [choice.this, *choice.expressions]
        branches = [(each, scale_of(replace(checked, tree=each))) for each in values if each]
        finest = max((scale or 0 for _, scale in branches), default=0)
        for branch, scale in branches:
            if scale is not None and scale < finest:
                branch.replace(exp.cast(branch.copy(), f"decimal(38, {finest})"))
    return replace(checked, tree=tree)
