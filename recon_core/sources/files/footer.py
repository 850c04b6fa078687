"""Recognises a grand total at the foot of a file, and checks the rows that were read against it."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal

from recon_core.duck import Database, Sql, all_of, any_of, has_rows, literal, one_row
from recon_core.result import Caveat, NotChecked, Remedy
from recon_core.result.numbers import EXACT, MOST_DIGITS, add
from recon_core.sources.files.header import looks_like_value
from recon_core.sources.files.lines import Lines
from recon_core.sources.spelling import numbers
from recon_core.sources.table import Table
from recon_core.text import counted

TOTAL_LABEL = re.compile(
    r"(?i)\W*(?:(?:grand|overall|report|control) )?"
    r"(?:totals?|sum|summe|gesamt(?:summe|betrag|ergebnis)?|insgesamt|(?:eind)?totaal|totale|totalt|summa|suma|razem|合計|合计)"
    r"(?: (?:général|general|generale|geral|amount|all|[a-z]{3}|\(?[0-9,.]+ [a-z]+\)?))?\W*"
)
_IS_DATA = Remedy("The last row is data", {"read": {"total_row": False}})
_IS_TOTAL = Remedy("The last row is a total", {"read": {"total_row": True}})
# A real row equals the sum of very few others by chance, so a row with no label must be the sum of more.
_FEWEST_TERMS_LABELLED, _FEWEST_TERMS_UNLABELLED = 2, 3


@dataclass(frozen=True)
class _Figure:
    """How a number in the last row compares with the column above it."""

    agrees: bool  # it is the column's sum, mean or count
    terms: int = 0  # where it is a nonzero sum, of how many nonzero numbers


def take_total_row(lines: Lines, key: Collection[str], *, stated: bool) -> bool:
    """Take the last row off if it is a total. Where it disagrees with the rows, the run cannot be reconciled.

    `stated` says that the agreement expects a total. Less evidence is then enough, but not none, since the same terms
    also read later exports, which may have no total.
    """
    db, table, last = lines.db, lines.table, lines.last(1)
    if not last:
        return False
    rowid, cells, written = last[0].at, last[0].cells, last[0].written
    first = min(written, default=0)
    label = written.pop(first) if TOTAL_LABEL.fullmatch(written.get(first, "")) else None
    if not (stated or label or first > 0):
        return False
    others = f"{table.relation} WHERE rowid <> {rowid}"
    figures = {at: figure for at, cell in written.items() if (figure := _figure(db, others, at, cell))}
    if label and (count := re.sub("[^0-9]", "", label)):
        figures[first] = _Figure(int(count) == one_row(db, f"SELECT count(*) FROM {others}")[0])
    wrong = [f"`{table.columns[at].name}`" for at, figure in figures.items() if not figure.agrees]
    terms = max((figure.terms for figure in figures.values()), default=0)
    words = {at: cell for at, cell in written.items() if at not in figures}

    if stated:
        is_total = bool(label) or terms >= _FEWEST_TERMS_UNLABELLED or _alone_lacks_key(db, table, others, key, written)
        if not is_total:
            text = (
                f"The terms say that {table.name} ends in a total, but its last row looks like data, and is read as "
                "data. The file may be cut short. Export it again, or confirm that it has no total."
            )
            table.not_checked.append(NotChecked(f"last_row:{table.side}", text, blocking=True, remedies=(_IS_DATA,)))
    elif not label:
        # Only figures that add up tell a total from a row that lacks its key.
        adds_up = terms >= _FEWEST_TERMS_UNLABELLED and not wrong and not words
        bare = all(looks_like_value(cell) for cell in cells if cell and cell.strip())
        is_total = adds_up and bare and _always_filled(db, others, [0])
    elif has_rows(db, f"{others} AND trim(r{first}) = {literal(label)}"):
        is_total = False  # where other rows say the same, "Total" is somebody's name
    else:
        blank = [at for at in range(len(cells)) if at != first and at not in written]
        plausible = not words or (terms > 0 and (_constant(db, others, words) or _always_filled(db, others, blank)))
        is_total = plausible and (terms >= _FEWEST_TERMS_LABELLED or bool(wrong))
        if plausible and not is_total:
            text = f"The last row of {table.name} is labelled as a total, but no sum shows it, so it is read as data."
            table.not_checked.append(
                NotChecked(f"last_row:{table.side}", text, blocking=False, remedies=(_IS_TOTAL, _IS_DATA))
            )
    if not is_total:
        return False

    lines.set_aside("total", last)
    if wrong:
        text = (
            f"The total at the foot of {table.name} disagrees with its rows in {', '.join(wrong)}, so rows may be "
            "missing from the file, or the total was rounded. Export it again in full, or correct or remove that row."
        )
        remedies = () if stated and label else (_IS_DATA,)
        table.not_checked.append(NotChecked(f"control_total:{table.side}", text, blocking=True, remedies=remedies))
    else:
        agreed = f", and its rows add up to it in {counted(len(figures), 'column')}" if figures else ""
        table.caveats.append(Caveat("control_total", f"The last row of {table.name} is a total{agreed}."))
    return True


def _alone_lacks_key(db: Database, table: Table, others: Sql, key: Collection[str], written: Collection[int]) -> bool:
    """Whether the last row, whose `written` columns are filled, is the only one with an empty key.

    The first column stands in for a key that is not known.
    """
    columns = [at for at in map(table.find, key) if at is not None] or [0]
    empty = all_of(f"coalesce(trim(r{at}), '') = ''" for at in columns)
    return not any(at in written for at in columns) and not has_rows(db, f"{others} AND {empty}")


def _constant(db: Database, others: Sql, words: dict[int, str]) -> bool:
    """Whether each word only repeats what its column says in every row. A total may also give percentages."""
    same = all_of(
        f"trim(r{at}) IS NOT DISTINCT FROM {literal(cell)}"
        for at, cell in words.items()
        if not ("%" in cell and looks_like_value(cell))
    )
    return not has_rows(db, f"{others} AND NOT {same}")


def _always_filled(db: Database, others: Sql, columns: Collection[int]) -> bool:
    """Whether any of these columns has a value in every other row."""
    filled = any_of(f"bool_and(coalesce(trim(r{at}), '') <> '')" for at in columns)
    return bool(columns) and bool(one_row(db, f"SELECT {filled} FROM {others}")[0])


def _figure(db: Database, others: Sql, at: int, cell: str) -> _Figure | None:
    """Compare the cell with its column. None if it is not a number that a column could add up to."""
    cells = f"SELECT r{at} AS cell, count(*) AS copies FROM {others} GROUP BY ALL"
    readings = []
    for mark in ".,":
        if (stated := one_row(db, f"SELECT {Lines.amount(literal(cell), mark)}")[0]) is not None:
            value = f"if(strlen(cell) <= {MOST_DIGITS}, {numbers.parse('cell', mark, numbers.LETTERED)}, NULL)"
            values = db.execute(f"SELECT {value} AS v, copies FROM ({cells}) WHERE v IS NOT NULL")
            readings.append((Decimal(stated), [(Decimal(value), copies) for value, copies in values.fetchall()]))
    # Under the wrong decimal mark, the cells that cannot be read would drop out of the sum.
    most = max((len(values) for _, values in readings), default=0)
    figures = (_compare(*each) for each in readings if len(each[1]) == most)
    return max(figures, key=lambda figure: (figure.agrees, figure.terms), default=None)


def _compare(control: Decimal, values: list[tuple[Decimal, int]]) -> _Figure:
    """Compare a figure with the sum, mean and count of `values`, to the decimals that the figure shows."""
    rounding = Context(prec=EXACT.prec, rounding=ROUND_HALF_UP)
    total, count = add(EXACT.multiply(value, copies) for value, copies in values), sum(copies for _, copies in values)
    mean = rounding.divide(total, count or 1)
    whole = int(control.as_tuple().exponent) >= 0
    if not whole:
        total, mean = rounding.quantize(total, control), rounding.quantize(mean, control)
    if control == total:
        terms = sorted(each for each in values if each[0])
        counting = whole and terms == [(Decimal(1), 1), (Decimal(2), 1)]  # 1, 2, 3 numbers the rows
        return _Figure(True, sum(copies for _, copies in terms) if control and not counting else 0)
    identifiers = count == len(values) and all(value == value.to_integral_value() for value, _ in values)
    return _Figure(control == mean or (whole and identifiers and control == count))
