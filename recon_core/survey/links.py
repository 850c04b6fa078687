"""Finds what links two sides that share no key: their dates, and the columns that may name a row or a party.

Anchors are the evidence. They are the pairs of rows that have an amount which no other row of either side has.
"""

import re
from itertools import product
from typing import Any

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.columns.types import NumberType, TimeType
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import LINE, MOMENT, in_scope_table, population_table
from recon_core.duck import Database, Sql, literal, one_row
from recon_core.result import Both
from recon_core.sources.table import FILE_COLUMN
from recon_core.survey.key_names import holds_measure, names_load_metadata, words

ANCHORS = "anchors"  # the LINE of each side's row, in the columns `source` and `target`
Changes = dict[str, Any]
Grouping = tuple[SideName, Field]  # a side, and the column by which its rows are added up
_MOST_COLUMNS = 10  # of one kind on one side
_MOST_LABELS = 12
_BALANCES = ("balance", "saldo", "solde", "kontostand")
_WRITTEN_AMOUNT = r"(?i)\D{0,4}[0-9][0-9,.' ]*[.,][0-9]{2}\D{0,4}"
_BOOKED = re.compile(r"post|book|buchung|boek|compta|contab|ecriture|écriture")
_AS_CLOSE = 3  # days of mean lag, within which the names of two dates decide


def usable(plan: ComparisonPlan, side: SideName, *kinds: str, most: int = _MOST_COLUMNS) -> list[Field]:
    own = (each for each in plan.shown if each.on(side) and each.types[side] in kinds and each.name != FILE_COLUMN)
    return [each for each in own if not each.terms.sensitive][:most]


def quoted(field: Field, side: SideName) -> Sql:
    """The column as an expression over a file names it."""
    return '"' + (field.names[side] or "").replace('"', '""') + '"'


def names_a_balance(name: str) -> bool:
    return any(word in words(name) for word in _BALANCES)


def moves_a_balance(db: Database, plan: ComparisonPlan, side: SideName, money: Field) -> bool:
    """Whether the side has a running balance that rises by this amount, down its rows or up them."""
    for each in usable(plan, side, "number") if isinstance(money.form, NumberType) else ():
        if isinstance(each.form, NumberType) and names_a_balance(each.names[side] or ""):
            own, amount = (column.number.approximate(column.column_sql) for column in (each, money))
            gaps = ", ".join(f"abs({own} - {way}({own}) OVER () - {amount})" for way in ("lag", "lead"))
            rows = f"SELECT least({gaps}) < 0.001 AS fits FROM (FROM {population_table(side)} LIMIT 200)"
            if one_row(db, f"SELECT count(*) FILTER (fits) >= greatest(0.8 * (count(*) - 1), 2) FROM ({rows})")[0]:
                return True
    return False


def labels(db: Database, plan: ComparisonPlan, side: SideName, money: Field) -> list[Field]:
    """The columns that may name a row or a party. One that repeats the amount, or is a running balance, names none."""
    found = [
        each
        for each in usable(plan, side, "text", "number", "uuid", most=3 * _MOST_COLUMNS)
        if not (each is money or holds_measure(each) or names_a_balance(each.names[side] or ""))
    ]
    amount, tests = f"abs({money.number.approximate(money.column_sql)})", []
    for each in found:
        if isinstance(each.form, NumberType):
            own = f"nullif({each.form.approximate(each.column_sql)}, 0)"
            step = f"abs({own} - lag({own}) OVER rows)"
            moves = f"coalesce({step} IN ({amount}, lag({amount}) OVER rows), false)"
            tests.append(f"if({own} IS NULL, NULL, abs({own}) = {amount} OR {moves})")
        else:
            text = f"nullif({each.form.text(each.column_sql, side)}, '')"
            tests.append(f"regexp_full_match({text}, {literal(_WRITTEN_AMOUNT)})")
    if not found:
        return []
    cells = ", ".join(f"({test})::INTEGER AS c{at}" for at, test in enumerate(tests))
    rows = f"SELECT {cells} FROM {in_scope_table(side)} WINDOW rows AS (ORDER BY {LINE})"
    shares = one_row(db, f"SELECT avg(COLUMNS(*)) FROM ({rows})")
    named = (each for each, share in zip(found, shares, strict=True) if share is not None and share < 0.5)
    return list(named)[:_MOST_LABELS]


def find_anchors(db: Database, by: Field, grouping: Grouping | None = None) -> int:
    """Create ANCHORS, and count them. A group's latest row stands for it."""

    def rows(side: SideName) -> Sql:
        if not grouping or grouping[0] != side:
            return in_scope_table(side)
        total = by.form.with_unparsed(by.number.sum(by.column_sql))
        return f"""(SELECT {total} AS {by.column_sql}, last({LINE} ORDER BY {MOMENT}, {LINE}) AS {LINE}
            FROM {in_scope_table(side)} GROUP BY {grouping[1].column_sql})"""

    source, target = (
        f"(SELECT {by.column_sql}, min({LINE}) AS {side} FROM {rows(side)} GROUP BY 1 HAVING count(*) = 1)"
        for side in SIDES
    )
    pairs = f"SELECT source, target FROM {source} JOIN {target} USING ({by.column_sql})"
    db.execute(f"CREATE OR REPLACE TABLE {ANCHORS} AS {pairs}")
    return int(one_row(db, f"SELECT count(*) FROM {ANCHORS}")[0])


def anchored(rows: Both[Sql] | None = None) -> Sql:
    """The anchors with their rows, under the aliases `s` and `t`."""
    source, target = (rows[side] if rows else in_scope_table(side) for side in SIDES)
    return f"{ANCHORS} JOIN {source} s ON s.{LINE} = source JOIN {target} t ON t.{LINE} = target"


def lag(plan: ComparisonPlan, source: Field, target: Field) -> Sql:
    """How many days an anchor's target comes after its source."""
    days = (
        f"{each.form.wall_clock(f'{alias}.{each.column_sql}', plan.agreement.timezone)}::DATE"
        for alias, each in (("s", source), ("t", target))
        if isinstance(each.form, TimeType)
    )
    return f"date_diff('day', {', '.join(days)})"


def shared_date(db: Database, plan: ComparisonPlan) -> Field | Changes | None:
    """The two dates that lie closest together among the anchors: as a paired column, or as the terms that pair them.

    Of those that lie about as close, the days of posting come first, since they decide a row's period.
    """
    dates = [
        [each for each in usable(plan, side, "date", "timestamp") if not names_load_metadata(each.names[side] or "")]
        for side in SIDES
    ]
    if not all(dates):
        compact = [own or _compact_dates(db, plan, side) for side, own in zip(SIDES, dates, strict=True)]
        typed = {each.name: {"type": "date"} for own in compact for each in own if each.form.kind == "number"}
        return {"columns": typed} if all(compact) else None
    found = []
    for source, target in product(*dates):
        if source is target or not (source.on("target") or target.on("source")):
            spread = f"avg(least(coalesce(abs({lag(plan, source, target)}), 60), 60))"
            found.append((one_row(db, f"SELECT {spread} FROM {anchored()}")[0] or 0, source, target))
    if not found:
        return None

    def rank(spread: float, source: Field, target: Field) -> tuple[int, float, bool]:
        booked = (_BOOKED.search(words(name or "")) for name in (source.names.source, target.names.target))
        return -sum(map(bool, booked)), spread, source is not target

    closest = min(each[0] for each in found)
    _, source, target = min((each for each in found if each[0] <= closest + _AS_CLOSE), key=lambda each: rank(*each))
    if source is target:
        return source
    terms = {"target": target.names.target} | ({"type": target.terms.type} if target.terms.type else {})
    return {"columns": {source.name: terms, target.name: None}}


def _compact_dates(db: Database, plan: ComparisonPlan, side: SideName) -> list[Field]:
    """The columns of numbers that are all days, as 20250304 is."""
    found = []
    for each in (each for each in usable(plan, side, "number") if not (each.terms.type or each.totalled)):
        text = each.form.text(each.column_sql, side)
        is_day = f"regexp_full_match({text}, '(19|20)[0-9]{{6}}') AND try_strptime({text}, '%Y%m%d') IS NOT NULL"
        query = f"SELECT bool_and({is_day}) FROM {in_scope_table(side)} WHERE {each.column_sql} IS NOT NULL"
        found += [each] if not names_load_metadata(each.names[side] or "") and one_row(db, query)[0] else []
    return found


def id_column(db: Database, plan: ComparisonPlan, side: SideName) -> Field | None:
    """A column that names each row of a side: its first, or one that is called an id."""
    first = plan.tables[side].names[0]
    for each in usable(plan, side, "text", "number", "uuid"):
        name = each.names[side] or ""
        is_named = name == first or words(name).rpartition("_")[2] in ("id", "line", "entry", "no", "nr", "number")
        unique = f"SELECT count(DISTINCT {each.column_sql}) = count(*) FROM {in_scope_table(side)}"
        if is_named and not (holds_measure(each) or each.terms.sql(side)) and one_row(db, unique)[0]:
            return each
    return None


def distinct_share(db: Database, side: SideName, field: Field) -> float:
    share = f"count(DISTINCT {field.column_sql}) / greatest(count({field.column_sql}), 1)"
    return float(one_row(db, f"SELECT {share} FROM {in_scope_table(side)}")[0])
