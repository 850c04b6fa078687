"""A population as rows of column, operator and value: to SQL in a side's dialect, and back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from recon_core.agreement.fields import parse_moment
from recon_core.errors import AgreementError
from recon_core.sources.sql.guard import conjuncts


class Operator(StrEnum):
    IS = "is"
    IS_NOT = "is not"
    ONE_OF = "is one of"
    NONE_OF = "is none of"
    ABOVE = "is more than"
    AT_LEAST = "is at least"
    BELOW = "is less than"
    AT_MOST = "is at most"
    CONTAINS = "contains"
    LACKS = "does not contain"
    STARTS_WITH = "starts with"
    EMPTY = "is empty"
    FILLED = "is not empty"


WITHOUT_VALUE = (Operator.EMPTY, Operator.FILLED)
WITH_LIST = (Operator.ONE_OF, Operator.NONE_OF)
_FOR_TEXT = (Operator.CONTAINS, Operator.LACKS, Operator.STARTS_WITH)
_KEEP_EMPTY = (Operator.IS_NOT, Operator.NONE_OF, Operator.LACKS)
_COMPARISONS: dict[Operator, type[exp.Binary]] = {
    Operator.IS: exp.EQ,
    Operator.IS_NOT: exp.NEQ,
    Operator.ABOVE: exp.GT,
    Operator.AT_LEAST: exp.GTE,
    Operator.BELOW: exp.LT,
    Operator.AT_MOST: exp.LTE,
}


@dataclass(frozen=True)
class PopulationCondition:
    column: str
    operator: Operator
    values: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        values = ", ".join(f"“{value}”" for value in self.values)
        text = f"`{self.column}` {self.operator} {values}".rstrip()
        return f"{text} (or is empty)" if self.operator in _KEEP_EMPTY else text


def operators_for(column_type: str) -> list[Operator]:
    return [operator for operator in Operator if column_type == "text" or operator not in _FOR_TEXT]


def to_sql(conditions: Sequence[PopulationCondition], types: Mapping[str, str], dialect: str) -> str | None:
    """SQL that keeps the rows meeting every condition, or None for no condition. `types` are the side's columns."""
    tests = []
    for condition in conditions:
        if not _fits(condition.operator, len(condition.values)):
            raise AgreementError(f"`{condition.column}` {condition.operator} what? Give it a value.")
        kind = "text" if condition.operator in _FOR_TEXT else types.get(condition.column, "text")
        values = [_literal(condition.column, kind, value) for value in condition.values]
        tests.append(_test(exp.column(condition.column, quoted=True), condition.operator, values))
    return " AND ".join(_written(test, dialect) for test in tests) or None


def from_sql(sql: str | None, dialect: str) -> list[PopulationCondition] | None:
    """The conditions that mean exactly what `sql` does, or None where it has another form."""
    if not sql:
        return []
    try:
        (tree,) = sqlglot.parse(sql, read=dialect)
        found = [_recognised(part, dialect) for part in conjuncts(tree)] if tree else [None]
    except (SqlglotError, ValueError, RecursionError):
        return None
    conditions = [condition for condition in found if condition]
    return conditions if len(conditions) == len(found) else None


def _fits(operator: Operator, values: int) -> bool:
    return values >= 1 if operator in WITH_LIST else values == (operator not in WITHOUT_VALUE)


def _literal(column: str, column_type: str, text: str) -> exp.Expr:
    word = text.strip().lower()
    if column_type == "number":
        if not re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", word):
            raise AgreementError(f"`{column}` holds numbers, and `{text}` is not one. Write it like 1234.50.")
        size = exp.Literal(this=word.lstrip("-"), is_string=False)
        return exp.Neg(this=size) if word.startswith("-") else size
    if column_type == "boolean":
        if word not in ("true", "false"):
            raise AgreementError(f"`{column}` holds true or false, and `{text}` is neither.")
        return exp.Boolean(this=word == "true")
    if column_type in ("date", "timestamp"):
        try:
            return exp.Literal.string(str(parse_moment(text)))
        except ValueError as problem:
            raise AgreementError(f"`{column}` holds dates, and {problem}.") from None
    return exp.Literal.string(text)


def _test(column: exp.Expr, operator: Operator, values: Sequence[exp.Expr]) -> exp.Expr:
    column, values = column.copy(), [value.copy() for value in values]
    empty = exp.Is(this=column.copy(), expression=exp.Null())
    test: exp.Expr
    if operator in WITHOUT_VALUE:
        test = empty if operator is Operator.EMPTY else exp.Not(this=empty)
    elif operator in WITH_LIST:
        listed = exp.In(this=column, expressions=values)
        test = listed if operator is Operator.ONE_OF else exp.Not(this=listed)
    elif operator in _FOR_TEXT:
        # A position, because LIKE would read `%` and `_` in the steward's text as wildcards.
        position = exp.StrPosition(this=column, substr=values[0])
        comparison = exp.GT if operator is Operator.CONTAINS else exp.EQ
        test = comparison(this=position, expression=exp.Literal.number(int(operator is Operator.STARTS_WITH)))
    else:
        test = _COMPARISONS[operator](this=column, expression=values[0])
    # SQL's `<>` drops the rows whose value is NULL. A steward who leaves out test orders means to keep those.
    return exp.Paren(this=exp.Or(this=empty, expression=test)) if operator in _KEEP_EMPTY else test


def _written(test: exp.Expr, dialect: str) -> str:
    return test.sql(dialect=dialect, unsupported_level=ErrorLevel.RAISE, comments=False)


def _recognised(part: exp.Expr, dialect: str) -> PopulationCondition | None:
    """The condition that a piece of SQL stands for.

    Tries each operator on its column and values, and takes the one that gives the same SQL.
    """
    column = part.find(exp.Column)
    if column is None or column.table:
        return None
    position = part.find(exp.StrPosition)
    literals = (position or part).find_all(exp.Literal, exp.Boolean, bfs=False)
    values = [each.parent if isinstance(each.parent, exp.Neg) else each for each in literals]
    for operator in Operator:
        if _fits(operator, len(values)):
            rebuilt = sqlglot.parse_one(_written(_test(column, operator, values), dialect), read=dialect)
            if _written(rebuilt.unnest(), dialect) == _written(part, dialect):
                texts = (value.name if value.is_string else value.sql().lower() for value in values)
                return PopulationCondition(column.name, operator, tuple(texts))
    return None
