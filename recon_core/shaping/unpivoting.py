"""Turns a report's columns, such as its months, into rows. A column of totals is checked, and then left out."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_HALF_UP, Context, Decimal

from recon_core.agreement import Agreement, SideName, Unpivot
from recon_core.comparison.columns.pairing import not_a_column
from recon_core.comparison.columns.parsing import as_text
from recon_core.comparison.tables import raw_column
from recon_core.duck import Database, literals, one_row
from recon_core.errors import AgreementError
from recon_core.result import Caveat, NotChecked, ShapingStep
from recon_core.result.numbers import EXACT, add
from recon_core.shaping.uniting import pieces, unite
from recon_core.sources.spelling import dates, numbers
from recon_core.sources.table import FILE_COLUMN, Column, Table, raw_names
from recon_core.text import counted, listed

_TOTAL = re.compile(
    r"(?i)\W*(?:(?:grand|row|year|annual|fy ?[0-9]*|[0-9]{4}) )?(?:totals?|sum|summe|gesamt\w*|totaal|totale|ytd|"
    r"year to date)(?: (?:ytd|year|(?:fy ?)?[0-9]{2,4}))?\W*"
)
_PERIOD = rf"{dates.MONTH}|(?i:{'|'.join(dates.MONTHS)})[.]?|(?:19|20)[0-9]{{2}}|(?:{dates.PATTERN})|.*\bQ[1-4]\b.*"
_ROUNDING = Context(prec=EXACT.prec, rounding=ROUND_HALF_UP)


def names_a_total(header: str) -> bool:
    return _TOTAL.fullmatch(header) is not None


def periods_among(db: Database, headers: Sequence[str]) -> list[str]:
    """The headers that name a day, a month, a quarter or a year."""
    query = (
        f"SELECT name FROM unnest([{literals(headers)}]::VARCHAR[]) t(name) WHERE {numbers.matches('name', _PERIOD)}"
    )
    return [name for (name,) in db.execute(query).fetchall()]


def unpivot(db: Database, agreement: Agreement, side: SideName, table: Table, terms: Unpivot) -> Table:
    """One row for each filled cell of the unpivoted columns."""

    def place(name: str) -> int:
        if (at := table.find(name)) is None:
            raise not_a_column(name, agreement, side, "`unpivot`", table.names)
        return at

    kept = list(dict.fromkeys(map(place, (*terms.keep, *([FILE_COLUMN] if table.parts else ())))))
    others = [at for at in range(len(table.columns)) if at not in kept]
    totals = [at for at in others if names_a_total(table.names[at]) and at not in map(place, terms.columns)]
    across = list(map(place, terms.columns)) or [at for at in others if at not in totals]
    if not across:
        raise AgreementError(
            f"`unpivot` keeps every column of {agreement.label(side)}. Keep only those that name a row."
        )
    own = pieces(db, table, agreement.side(side).read)
    column, cells = unite([own[at] for at in (*across, *totals)], terms.values_to)
    headers = _typed_headers(db, [table.names[at] for at in across], agreement.side(side).read.earliest_year)
    relation = f"{side}_unpivoted"
    columns = [
        *(table.columns[at] for at in kept),
        Column(terms.names_to, "text", untyped=True, never_empty=True),
        column,
    ]
    filled = "value IS NOT NULL" + (" AND trim(value) <> ''" if column.storage == "VARCHAR" else "")
    db.execute(f"""
        CREATE TABLE {relation}({raw_names(len(columns))}) AS FROM (
            SELECT {"".join(f"{raw_column(at)}, " for at in kept)}unnest([{literals(headers)}]) AS name,
                unnest([{", ".join(cells[: len(across)])}]) AS value
            FROM {table.relation}
        ) WHERE {filled}""")
    step = f"{counted(len(across), 'column')} turned into rows, one for each filled cell"
    shaped = replace(
        table,
        relation=relation,
        columns=columns,
        in_memory=True,
        primary_key=(),
        names_as_read=tuple(table.names),
        steps=[*table.steps, ShapingStep(step, one_row(db, f"SELECT count(*) FROM {relation}")[0])],
    )
    for at, total in zip(totals, cells[len(across) :], strict=True):
        _check_total(
            db, table, shaped, table.names[at], column, [total, *cells[: len(across)]], whole=not terms.columns
        )
    if left := [table.names[at] for at in others if at not in (*across, *totals)]:
        # Next month's report has one more month, and that must not go unread.
        new = periods_among(db, left) if periods_among(db, [table.names[at] for at in across]) else []
        text = f"`unpivot` leaves out {listed((f'`{each}`' for each in left), most=8)} of {agreement.label(side)}."
        advice = " Take out its list of `columns`, so that every period is read, or add them to it." if new else ""
        shaped.not_checked.append(NotChecked(f"unpivot:{side}", text + advice, blocking=bool(new)))
    return shaped


def _typed_headers(db: Database, headers: list[str], earliest_year: int | None) -> list[str]:
    """Headers that all name a month become its first day."""
    query = f"SELECT {dates.month('name', earliest_year)}::VARCHAR FROM unnest([{literals(headers)}]) t(name)"
    months = [month for (month,) in db.execute(query).fetchall()]
    return months if all(months) else headers


def _check_total(
    db: Database, table: Table, shaped: Table, name: str, column: Column, cells: list[str], *, whole: bool
) -> None:
    """`cells` is the SQL for the total, and then for its parts. `whole` says that no part was left out on purpose."""
    style = numbers.Style(lettered=True, dash_is_zero=True)
    texts = ", ".join(as_text(column, each) for each in cells)
    amounts = f"[{numbers.parse('cell', column.decimal or '.', style)} FOR cell IN [{texts}]]"
    wrong = 0
    for ((total, *parts),) in db.execute(f"SELECT {amounts} FROM {table.relation}").fetchall():
        if total is not None:
            found, stated = add(Decimal(each) for each in parts if each is not None), Decimal(total)
            wrong += stated != (_ROUNDING.quantize(found, stated) if "." in total else found)
    if not wrong:
        text = f"`{name}` in {table.name} is a total, and the other columns add up to it in every row."
        shaped.caveats.append(Caveat("control_total", text))
    else:
        text = (
            f"`{name}` in {table.name} is not the sum of the unpivoted columns in {counted(wrong, 'row')}, so a column "
            "may be missing. Export the report again in full, or keep that column if it is no total."
        )
        shaped.not_checked.append(NotChecked(f"total_column:{table.side}:{name}", text, blocking=whole))
