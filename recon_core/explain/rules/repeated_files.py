"""A side is made of several files, and two of them hold the same rows: one export was supplied under two names."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.plan import Field
from recon_core.comparison.prepare import rounded, same_row
from recon_core.comparison.tables import (
    AMBIGUOUS_KEYS,
    CHANGED_ROWS,
    SCOPE_STATUS,
    SIDE,
    UNMATCHED_ROWS,
    ScopeStatus,
    normalised_table,
    row_count_column,
)
from recon_core.duck import Sql, all_of, literal, literals
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.patterns.samples import file_column
from recon_core.explain.wording import some
from recon_core.result import Basis, Cause
from recon_core.text import listed


@dataclass(frozen=True)
class _Repeats:
    side: SideName
    rows: Sql  # in scope, of every file but the first among those that are alike
    claim: Claim  # with no `where` yet


def surplus_rows(context: RuleContext, side: SideName) -> Iterator[Claim]:
    """With no key, each copy is a row that the other side lacks."""
    if not context.plan.key and context.plan.compared and (found := _repeats(context, side)):
        columns, same = _grouped(context, context.plan.compared), same_row(context.plan.compared, "own", "spare")
        copies = f"count(*) OVER (PARTITION BY {', '.join(each.column_sql for each in context.plan.compared)})"
        own = f"SELECT rowid AS place, *, {copies} AS copies FROM {UNMATCHED_ROWS} WHERE {SIDE} = '{side}'"
        spare = f"SELECT {columns}, count(*) AS copies FROM {found.rows} GROUP BY ALL"
        rows = f"SELECT place FROM ({own}) own JOIN ({spare}) spare ON {same} WHERE own.copies <= spare.copies"
        yield replace(found.claim, where=f"rowid IN ({rows})")


def keys_in_repeated_files(context: RuleContext) -> Iterator[Claim]:
    key = context.plan.key
    for found in filter(None, (_repeats(context, side) for side in SIDES)):
        spare = f"SELECT {_grouped(context, key)}, count(*) AS copies FROM {found.rows} GROUP BY ALL"
        alone = f"{row_count_column(found.side)} = copies + 1 AND {row_count_column(other(found.side))} <= 1"
        keys = f"{AMBIGUOUS_KEYS} own JOIN ({spare}) spare ON {same_row(key, 'own', 'spare')} WHERE {alone}"
        yield replace(found.claim, where=f"rowid IN (SELECT own.rowid FROM {keys})")


def sums_of_repeated_files(context: RuleContext, field: Field) -> Iterator[Claim]:
    """Under a roll-up, a sum is too large by just what the copies add."""
    plan = context.plan
    for side in SIDES:
        summed = (plan.pairing.roll_up(side) or {}).get(field.at) in ("sum", "count")
        if not (summed and plan.key and not field.number.wide and (found := _repeats(context, side))):
            continue
        amount = field.number.summable
        spare = f"SELECT {_grouped(context, plan.key)}, sum({amount(field.column_sql)}) AS added FROM {found.rows}"
        same = all_of(f"own.{each.cell(side)} IS NOT DISTINCT FROM spare.{each.column_sql}" for each in plan.key)
        room = Decimal(0) if field.terms.round is None else Decimal(1).scaleb(-field.terms.round)
        left = f"abs({amount(field.cell(side))} - added - {amount(field.cell(other(side)))})"
        rows = f"{CHANGED_ROWS} own JOIN ({spare} GROUP BY ALL) spare ON {same} WHERE {left} <= {literal(room)}"
        yield replace(found.claim, where=f"rowid IN (SELECT own.rowid FROM {rows})", title="Rows counted again")


def _grouped(context: RuleContext, fields: list[Field]) -> Sql:
    return ", ".join(f"{rounded(context.plan, each, each.column_sql)} AS {each.column_sql}" for each in fields)


def _repeats(context: RuleContext, side: SideName) -> _Repeats | None:
    return context.once(("repeated files", side), lambda: _find(context, side))


def _find(context: RuleContext, side: SideName) -> _Repeats | None:
    plan, ours = context.plan, context.label(side)
    sizes = Counter(each.rows for each in plan.tables[side].parts)
    names = [each.name for each in plan.tables[side].parts if each.rows and sizes[each.rows] > 1]
    if not names or (file := file_column(plan, side)) is None:
        return None
    name, rows = file.column_sql, f"{normalised_table(side)} WHERE {SCOPE_STATUS} = {ScopeStatus.IN_SCOPE}"
    cells = ", ".join(f"{each.column_sql}::VARCHAR" for each in plan.shown if each is not file)
    digests = (
        f"SELECT {name}, sum(md5_number_lower(to_json([{cells}])::VARCHAR)) AS digest FROM {rows} "
        f"AND {name} IN ({literals(names)}) GROUP BY 1"
    )
    query = f"SELECT list({name} ORDER BY {name}) FROM ({digests}) GROUP BY digest HAVING count(*) > 1 ORDER BY 1"
    if not (groups := [each for (each,) in context.rows(query)]):
        return None
    files = "some files" if file.terms.sensitive else some([f"“{each}”" for each in groups[0]])
    if groups[1:] and not file.terms.sensitive:
        files += f" (and likewise of {some([listed(f'“{each}”' for each in group) for group in groups[1:]], 'and of')})"
    claim = Claim(
        f"copied_in_{side}",
        Cause.TRANSFORMATION,
        Basis.PROVEN,
        "false",
        f"Files of {ours} repeat each other",
        f"In {ours}, the rows of {files} repeat each other, as when one file is supplied under two names.",
        "Keep only one of the files that are alike, and run again.",
        story=f"repeated files {side}",
    )
    return _Repeats(side, f"{rows} AND {name} IN ({literals(each for group in groups for each in group[1:])})", claim)
