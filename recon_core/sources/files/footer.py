"""Recognises a grand total at the foot of a file, and checks the rows that were read against it."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal

from recon_core.duck import Database, any_of, literal, one_row
from recon_core.result import Caveat, NotChecked
from recon_core.result.numbers import EXACT, add, counted
from recon_core.sources.files.header import looks_like_value
from recon_core.sources.spelling import numbers
from recon_core.sources.table import Table

_LABEL = re.compile(
    r"(?i)\W*(?:(?:grand|overall|report|control) )?"
    r"(?:totals?|sum|summe|gesamt(?:summe|betrag|ergebnis)?|insgesamt|(?:eind)?totaal|totale|totalt|summa|suma|razem|合計|合计)"
    r"(?: (?:général|general|generale|geral|amount|all|[a-z]{3}|\(?[0-9,.]+ [a-z]+\)?))?\W*"
)


def take_total_row(db: Database, table: Table, *, stated: bool) -> bool:
    """Take the last row off if it is a total. Where it disagrees with the rows, the run cannot be reconciled."""
    last = db.execute(
        f"SELECT rowid, * FROM {table.relation} WHERE rowid = (SELECT max(rowid) FROM {table.relation})"
    ).fetchall()
    if not last:
        return False
    rowid, *cells = last[0]
    written = {at: cell.strip() for at, cell in enumerate(cells) if cell and cell.strip()}
    first = min(written, default=0)
    labelled = _LABEL.fullmatch(written.get(first, "")) is not None
    figures = {at: cell for at, cell in written.items() if not (labelled and at == first)}
    if not stated and not (labelled or first > 0):
        return False
    others = f"{table.relation} WHERE rowid <> {rowid}"
    checks = {at: None if "%" in cell else _agrees(db, others, at, cell) for at, cell in figures.items()}
    checked = {at: agrees for at, agrees in checks.items() if agrees is not None}
    if not (stated or _is_total(db, others, written, first, labelled, checks)):
        return False
    if labelled and (count := re.sub("[^0-9]", "", written[first])):
        checked[first] = int(count) == one_row(db, f"SELECT count(*) FROM {others}")[0]

    db.execute(f"DELETE FROM {table.relation} WHERE rowid = {rowid}")
    if wrong := [f"`{table.columns[at].name}`" for at, agrees in checked.items() if not agrees]:
        text = (
            f"The total at the foot of {table.name} disagrees with its rows in {', '.join(wrong)}, so rows may be "
            "missing from the file. If that row is data, set `total_row: false` under `read`."
        )
        table.not_checked.append(NotChecked(f"control_total:{table.relation.partition('_')[0]}", text, blocking=True))
    else:
        agreed = f", and its rows add up to it in {counted(len(checked), 'column')}" if checked else ""
        table.caveats.append(Caveat("control_total", f"The last row of {table.name} is a total{agreed}."))
    return True


def _is_total(
    db: Database, others: str, written: dict[int, str], first: int, labelled: bool, checks: dict[int, bool | None]
) -> bool:
    if labelled:
        # Where other rows say the same, or the row has more words or a date, "Total" is somebody's name.
        repeated = one_row(db, f"SELECT count(*) FROM {others} AND trim(r{first}) = {literal(written[first])}")[0]
        return any(checks.values()) or not (repeated or None in checks.values())
    # With no label, only figures that add up tell a total from a row that lacks its key.
    if not checks or not all(checks.values()) or not all(map(looks_like_value, written.values())):
        return False
    nonzero = any_of(f"regexp_matches(r{at}, '[1-9]')" for at in checks)
    alike, adding = one_row(db, f"SELECT count(*) FILTER (r0 IS NULL), count(*) FILTER ({nonzero}) FROM {others}")
    return bool(not alike and adding >= 3)


def _agrees(db: Database, others: str, at: int, cell: str) -> bool | None:
    """Whether the cell is the column's sum or mean, to the decimals that it shows. None if it is no number."""
    cells = f"SELECT r{at} AS cell, count(*) AS copies FROM {others} GROUP BY ALL"
    readings = []
    for mark in ".,":
        if (stated := one_row(db, f"SELECT {numbers.parse(literal(cell), mark)}")[0]) is not None:
            values = db.execute(f"SELECT {numbers.parse('cell', mark)} AS v, copies FROM ({cells}) WHERE v IS NOT NULL")
            readings.append((Decimal(stated), [(Decimal(value), copies) for value, copies in values.fetchall()]))
    # Under the wrong decimal mark, the cells that cannot be read would drop out of the sum.
    most = max((len(values) for _, values in readings), default=None)
    return None if most is None else any(_is_summary(*each) for each in readings if len(each[1]) == most)


def _is_summary(control: Decimal, values: list[tuple[Decimal, int]]) -> bool:
    rounding = Context(prec=EXACT.prec, rounding=ROUND_HALF_UP)
    total, count = add(EXACT.multiply(value, copies) for value, copies in values), sum(copies for _, copies in values)
    if int(control.as_tuple().exponent) < 0:
        return control in (rounding.quantize(each, control) for each in (total, rounding.divide(total, count or 1)))
    identifiers = count == len(values) and all(value == value.to_integral_value() for value, _ in values)
    return control == total or (identifiers and control == count)
