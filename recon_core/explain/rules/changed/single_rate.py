"""One side converts each currency at a single rate for the month, and the other at the rate of each day.

The ratio of the two sides shows that only where days have several rows. A column with the amount before conversion,
or with the daily rate, shows it in every row, and tells which side does what.
"""

from collections.abc import Iterator
from itertools import product

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.columns.types import NumberType, TimeType
from recon_core.comparison.plan import Field
from recon_core.comparison.tables import CHANGED_ROWS, prefix_of
from recon_core.duck import Sql
from recon_core.explain.context import Claim, RuleContext
from recon_core.explain.money import name_words, names_a_currency
from recon_core.explain.patterns.cells import Cells, open_cells
from recon_core.explain.patterns.chance import MIN_INFERRED
from recon_core.explain.patterns.segments import label
from recon_core.explain.rules.changed.grouped_ratio import whole_groups
from recon_core.result import Basis, Cause

_FEWEST_CELLS = 2 * MIN_INFERRED
_MOST_COLUMNS = 3
_WIDEST_SWING = 0.25  # of a rate within a month
_RATE_WORDS = frozenset(["rate", "fx", "kurs", "taux", "wechselkurs"])
_BESIDE_A_RATE = frozenset(["exchange", "conversion", "currency", "daily", "spot", "to", "eur", "usd", "gbp", "chf"])


def single_rate(context: RuleContext, field: Field) -> Iterator[Claim]:
    usable = [each for each in context.plan.shown if not each.terms.sensitive and each not in context.changed]
    currency = next((each for each in usable if each.form.kind == "text" and names_a_currency(each)), None)
    if not (currency and field.totalled) or field.terms.sensitive or context.left[field] < _FEWEST_CELLS:
        return
    cells, code = open_cells(context, field), _cell(currency)
    days = [each for each in usable if isinstance(each.form, TimeType)][:_MOST_COLUMNS]
    numbers = [each for each in usable if isinstance(each.form, NumberType) and (each.totalled or _is_rate(each))]
    numbers = sorted(numbers, key=lambda each: (not _is_rate(each), abs(each.at - field.at)))[:_MOST_COLUMNS]
    for dated, column, side in product(days, numbers, SIDES):
        day, value = label(context.plan, dated, prefix_of(_side_of(dated))), column.number.approximate(_cell(column))
        local = f"({cells.number(other(side))} / {value})" if _is_rate(column) else value
        by_month, by_day = f"{code}, left({day}, 7)", f"{code}, {day}"
        if not _keeps_one_rate(cells, side, local, by_month) or _keeps_one_rate(cells, other(side), local, by_month):
            continue
        # A fee on top would make the other side's rate vary too, though not by the day.
        if not (_is_rate(column) or _keeps_one_rate(cells, other(side), local, by_day)):
            continue
        if currency.on("source") and not whole_groups(cells, (currency,)):
            return
        ours, theirs = context.label(side), context.label(other(side))
        rates = f"the rate of each row, in `{column.name}`" if _is_rate(column) else "the rate of each day"
        yield Claim(
            "grouped_ratio",
            Cause.DEFINITION,
            Basis.INFERRED,
            f"rowid IN (SELECT place FROM ({_rates(cells, side, local, by_month)}) WHERE usual AND peers > 1)",
            "Other exchange rates",
            f"{ours} converts each `{currency.name}` at a single rate for the month (by `{dated.name}`), such as the "
            f"month-end rate, and {theirs} at {rates}.",
            "Agree which rate applies, and have both sides use it.",
            marks=(field.name, dated.name, currency.name),
            story=repr(("grouped ratio", [dated.name, currency.name], False, "")),
        )
        return


def _is_rate(column: Field) -> bool:
    """`fx_rate` is one, and `tax_rate` is not."""
    words = set(name_words(column.name)) - _BESIDE_A_RATE
    return bool(words) and words <= _RATE_WORDS


def _side_of(column: Field) -> SideName:
    return "source" if column.on("source") else "target"


def _cell(column: Field) -> Sql:
    return column.cell(_side_of(column))


def _rates(cells: Cells, side: SideName, local: Sql, group: Sql) -> Sql:
    """A query for whether each open cell has its group's usual rate, as far as its rounding lets one tell."""
    own, theirs = cells.number(side), cells.number(other(side))
    rate, room = f"({own} / {local})", f"abs({cells.numbers().unit!r} / {local})"
    usual = f"abs({rate} - median({rate}) OVER own) <= {room} + 2 * median({room}) OVER own"
    rows = f"{CHANGED_ROWS} WHERE {cells.where} AND isfinite({rate}) AND abs({theirs} / {own} - 1) < {_WIDEST_SWING}"
    return (
        f"SELECT rowid AS place, {usual} AS usual, count(*) OVER own AS peers, row_number() OVER own = 1 AS first "
        f"FROM {rows} WINDOW own AS (PARTITION BY {group})"
    )


def _keeps_one_rate(cells: Cells, side: SideName, local: Sql, group: Sql) -> bool:
    """Whether nearly all cells do. One cell of each group only sets the rate, and so confirms nothing."""
    counts = "count(*), count(*) FILTER (usual), count(*) FILTER (first)"
    ((rows, usual, groups),) = cells.context.rows(f"SELECT {counts} FROM ({_rates(cells, side, local, group)})")
    enough = rows * 2 > cells.context.left[cells.field] and usual - groups >= _FEWEST_CELLS
    return bool(enough and (usual - groups) * 10 >= (rows - groups) * 9)
