"""One side's extra rows are inside the other's amounts, as when fees are folded into their payments."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.columns.types import NumberType
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import CHANGED_ROWS, FOUND_ROWS, UNMATCHED_ROWS, unexplained_on
from recon_core.duck import Sql
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.money import money_rank
from recon_core.explain.patterns.chance import bits, earns_its_length, log_choose
from recon_core.explain.patterns.moves import found_in, next_search
from recon_core.explain.patterns.samples import is_code, open_rows
from recon_core.explain.wording import named
from recon_core.result import Basis, Cause

_MOST_AMOUNTS = 2
_MOST_LINKS = 6

Link = tuple[
    tuple[Field, Field], ...
]  # columns of the unmatched rows, each with the changed rows' column that it equals


@dataclass(frozen=True)
class _Fold:
    side: SideName  # that has the extra rows
    link: Link
    number: int  # of the extra rows in FOUND_ROWS


def folded_rows(context: RuleContext, side: SideName) -> Iterator[Claim]:
    if fold := _find(context, side):
        _folds(context).append(fold)
        yield _claim(context, fold, found_in(fold.number, UNMATCHED_ROWS))


def folded_amounts(context: RuleContext, field: Field) -> Iterator[Claim]:
    for fold in _folds(context) if _may_hold_amounts(field) else ():
        groups = _groups(field, fold.side, fold.link, found_in(fold.number, UNMATCHED_ROWS))
        own = _linked([theirs for _, theirs in fold.link], fold.side)
        yield _claim(context, fold, f"{own} IN (SELECT link FROM {groups} WHERE fits)")


def _folds(context: RuleContext) -> list[_Fold]:
    return context.once("folds", list)


def _find(context: RuleContext, side: SideName) -> _Fold | None:
    amounts = sorted(filter(_may_hold_amounts, context.changed), key=lambda each: -money_rank(each))[:_MOST_AMOUNTS]
    links = _links(context, side) if amounts else []
    best, most = None, 0
    for field, link in product(amounts, links):
        groups = _groups(field, side, link, unexplained_on(side))
        size = f"log2(1 + abs(total::VARCHAR::DOUBLE) * {1 if field.number.wide else 10**field.number.scale})"
        ((tested, fitting, rows, saved),) = context.rows(
            f"SELECT count(*), count(*) FILTER (fits), sum(copies) FILTER (fits), "
            f"sum(DISTINCT {size}) FILTER (fits) FROM {groups}"
        )
        length = 4 + bits(log_choose(tested, fitting))
        if fitting and rows > most and fitting * 2 > tested and earns_its_length(saved, length):
            best, most = (groups, link), rows
    if best is None:
        return None
    (groups, link), number = best, next_search(context)
    context.db.execute(
        f"INSERT INTO {FOUND_ROWS} SELECT {number}, '{UNMATCHED_ROWS}', rowid FROM {UNMATCHED_ROWS} "
        f"WHERE {unexplained_on(side)} AND {_linked([ours for ours, _ in link])} "
        f"IN (SELECT link FROM {groups} WHERE fits)"
    )
    return _Fold(side, link, number)


def _may_hold_amounts(field: Field) -> bool:
    return isinstance(field.form, NumberType) and not (is_code(field) or field.terms.sensitive)


def _links(context: RuleContext, side: SideName) -> list[Link]:
    """What the extra rows may share with those that took them in: most of the key, a column, or nothing."""
    plan, sample = context.plan, open_rows(context, side)
    columns = [
        each
        for each in plan.shown
        if each.on(side) and each not in context.changed and not each.totalled and [each] != plan.key
    ]
    values = {each: len(set(own) - {None}) for each, own in sample.labels(columns, "c").items()}
    varied = sorted((each for each in columns if values[each]), key=lambda each: -values[each])
    links: list[Link] = [tuple((each, each) for each in plan.key if each is not part) for part in plan.key[:3]]
    for column in varied[:2]:
        links.append(((column, column),))
        if len(plan.key) == 1 and column.form.kind == plan.key[0].form.kind:
            links.append(((column, plan.key[0]),))
    return sorted(list(dict.fromkeys(links))[:_MOST_LINKS], key=lambda link: not link)


def _linked(fields: list[Field], side: SideName | None = None) -> Sql:
    """SQL for a row's values in these columns: among the changed rows if a side is given."""
    texts = (each.form.text(each.cell(side) if side else each.column_sql) for each in fields)
    return f"[{', '.join(texts)}]::VARCHAR[]"


def _groups(field: Field, side: SideName, link: Link, rows: Sql) -> Sql:
    """A relation of the links that both kinds of row have, and whether the extra rows add up to the changes."""
    ours, theirs = (field.number.summable(field.cell(each)) for each in (side, other(side)))
    return f"""(
        SELECT link, copies, total, total = gap AND total <> 0 AS fits FROM (
            SELECT {_linked([each for each, _ in link])} AS link, count(*) AS copies,
                sum({field.number.summable(field.column_sql)}) AS total
            FROM {UNMATCHED_ROWS} WHERE {rows} GROUP BY 1
        ) JOIN (
            SELECT {_linked([each for _, each in link], side)} AS link, sum({theirs} - {ours}) AS gap
            FROM {CHANGED_ROWS} WHERE {field.finding_column} = 0 GROUP BY 1
        ) USING (link))"""


def _claim(context: RuleContext, fold: _Fold, where: Sql) -> Claim:
    ours, theirs = context.label(fold.side), context.label(other(fold.side))
    sharing = f"the rows that have the same {named([each for each, _ in fold.link])}" if fold.link else "other rows"
    return Claim(
        "folded_rows",
        Cause.DEFINITION,
        Basis.INFERRED,
        where,
        f"Rows of {ours} are folded into others",
        f"The two add up exactly: {theirs} has the amounts of these rows inside {sharing}.",
        "Agree whether such amounts stand on rows of their own, or add up both sides to the same level.",
        marks=(SIDES.index(fold.side), *(each.name for each, _ in fold.link)),
        story=f"fold {fold.number}",
    )
