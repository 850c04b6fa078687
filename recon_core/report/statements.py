"""The SQL of a run as one text: what its terms hold, and every statement that was sent to a database."""

from collections.abc import Iterator

from recon_core.agreement import SIDES
from recon_core.result import Result
from recon_core.text import counted


def sql_text(result: Result, *, purged: bool) -> str:
    written, sent = list(_written(result)), result.transfer.statements
    parts = [_comment(f"Strategy: {result.strategy}. {result.transfer.reason}")]
    parts += written or [_comment("The terms hold no SQL.")]
    for number, each in enumerate(sent, start=1):
        about = f"Statement {number}, to {result.scope.label(each.side)}: {each.purpose} ({counted(each.rows, 'row')})"
        parts.append(f"{_comment(about)}\n{each.sql}\n;")
    if purged:
        parts.append(_comment("Any statements sent to a database were purged, because they can quote keys."))
    elif not sent:
        parts.append(_comment("No statement was sent to a database."))
    return "\n\n".join(parts) + "\n"


def _written(result: Result) -> Iterator[str]:
    agreement = result.scope.agreement
    for name in SIDES:
        side, label = agreement.side(name), result.scope.label(name)
        found = {"query": side.query, "population": side.population}
        found |= {f"column {column}": terms.sql(name) for column, terms in agreement.columns.items()}
        yield from (f"{_comment(f'From the terms, for {label}: {what}')}\n{sql}" for what, sql in found.items() if sql)


def _comment(text: str) -> str:
    return "\n".join(f"-- {line}" for line in text.splitlines())
