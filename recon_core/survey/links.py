"""Finds what links two sides that share no key: their amounts, their dates, and the values that one mentions.

Anchors are the evidence. They are the pairs of rows that have an amount which no other row of either side has.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

from recon_core.agreement import SIDES, SideName, other
from recon_core.comparison.columns.types import NumberType, TimeType
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import LINE, in_scope_table
from recon_core.duck import Database, Sql, literal, literals, one_row
from recon_core.matching import mentions
from recon_core.result import Both
from recon_core.sources.sql.formulas import Formula, Operation
from recon_core.sources.table import FILE_COLUMN
from recon_core.survey.key_names import holds_measure, names_load_metadata, words

ANCHORS = "anchors"  # the LINE of each side's row, in the columns `source` and `target`
Changes = dict[str, Any]
REFERENCE = 0.7  # the share of a column's values that differ, from which they name rows and not payers or kinds
_MOST_COLUMNS = 10  # of one kind on one side
_MOST_ANCHORS = 400
_LEAST_OVERLAP = 0.15
_DIGITS = "[0-9]{4,}"
_BALANCES = ("balance", "saldo", "solde", "kontostand")


@dataclass(frozen=True)
class _Amount:
    """A way to get a signed amount from one side's columns. `formulas` give it, and it with the other sign."""

    fields: tuple[Field, ...]
    value: Sql
    formulas: tuple[Formula | None, Formula | None] = (None, None)


@dataclass(frozen=True)
class Mention:
    side: SideName
    value: Field
    text: Field
    hits: int  # among the anchors
    is_reference: bool  # few rows share a value, as with invoice numbers and not with names

    @property
    def terms(self) -> dict[str, str]:
        return {self.side: self.value.names[self.side] or "", "in": self.text.names[other(self.side)] or ""}


def usable(plan: ComparisonPlan, side: SideName, *kinds: str) -> list[Field]:
    own = (each for each in plan.shown if each.on(side) and each.types[side] in kinds and each.name != FILE_COLUMN)
    return [each for each in own if not each.terms.sensitive][:_MOST_COLUMNS]


def shared_amount(db: Database, plan: ComparisonPlan) -> Field | Changes | None:
    """The paired column that holds the same amounts on both sides, or else the terms that would make one."""
    ways = Both(*(list(_amounts(db, plan, side)) for side in SIDES))
    values = Both(*([_values(db, side, each) for each in ways[side]] for side in SIDES))
    scores = []
    for (source, ours), (target, theirs) in product(*(zip(ways[side], values[side], strict=True) for side in SIDES)):
        is_paired = source.fields == target.fields and not source.fields[1:]
        for sign in (1, -1):
            shared = sum(sign * each in theirs for each in ours)
            if shared >= max(_LEAST_OVERLAP * min(len(ours), len(theirs)), 1):
                # The simplest way wins unless another is clearly better.
                plain = 1.1 if is_paired and sign > 0 else 1 - (len(source.fields + target.fields) - sign) / 1000
                scores.append((shared * plain, source, target, sign, is_paired and sign > 0))
    if not scores:
        return None
    _, source, target, sign, is_ready = max(scores, key=lambda each: each[0])
    return source.fields[0] if is_ready else _linked(plan, Both(source, target), sign)


def find_anchors(db: Database, by: Field) -> int:
    """Create ANCHORS, and count them."""
    source, target = (
        f"(SELECT {by.column_sql}, min({LINE}) AS {side} FROM {in_scope_table(side)} GROUP BY 1 HAVING count(*) = 1)"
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
    """The two dates that lie closest together among the anchors: as a paired column, or as the terms that pair them."""
    dates = (
        [each for each in usable(plan, side, "date", "timestamp") if not names_load_metadata(each.names[side] or "")]
        for side in SIDES
    )
    found = []
    for source, target in product(*dates):
        if source is target or not (source.on("target") or target.on("source")):
            spread = f"avg(least(coalesce(abs({lag(plan, source, target)}), 60), 60))"
            found.append(
                (one_row(db, f"SELECT {spread} FROM {anchored()}")[0] or 0, source is not target, source, target)
            )
    if not found:
        return None
    _, is_new, source, target = min(found, key=lambda each: each[:2])
    return {"columns": {source.name: {"target": target.names.target}, target.name: None}} if is_new else source


def find_mentions(db: Database, plan: ComparisonPlan, but: Sequence[Field]) -> tuple[list[Mention], Changes]:
    """The columns whose values stand in a text of their partners far more often than in that of another row.

    Second come the terms that take a number out of a text, where that alone is mentioned, as in two memos.
    """
    best: dict[frozenset[tuple[SideName, Field]], Mention] = {}
    numbers = []
    for each, in_digits, anchors in _mentioned(db, plan, but):
        if each.hits >= max(anchors / 25, min(3, anchors / 4)) and in_digits:
            numbers.append((each.hits - anchors / 10, each))
        elif each.hits >= max(anchors / 25, min(3, anchors / 4)):
            best.setdefault(frozenset([(each.side, each.value), (other(each.side), each.text)]), each)
    by_references = max((each.hits for each in best.values() if each.is_reference), default=0)
    better = next((each for hits, each in numbers if hits > by_references), None)
    return list(best.values()), _number_from(plan, better.side, better.value) if better else {}


def _mentioned(db: Database, plan: ComparisonPlan, but: Sequence[Field]) -> Iterator[tuple[Mention, bool, int]]:
    """The commonest first, each with whether it is only the value's number, and how many anchors were looked at."""
    cells = []
    for side in SIDES:
        for each in (each for each in usable(plan, side, "text", "number", "uuid") if each not in but):
            text = f"left({each.form.text(f'{side[0]}.{each.column_sql}', side)}, {mentions.LONGEST})"
            cells.append(f"('{side}', {each.at}, false, {text})")
            if each.form.kind == "text" and plan.tables[side].dialect == "duckdb" and not each.terms.sql(side):
                cells.append(f"('{side}', {each.at}, true, regexp_extract({text}, '{_DIGITS}'))")
    if not cells:
        return
    found = db.execute(f"""
        WITH pairs AS (
            SELECT row_number() OVER (ORDER BY hash(source)) AS pair, [{", ".join(cells)}] AS cells
            FROM {anchored()} QUALIFY pair <= {_MOST_ANCHORS}
        ), cells AS MATERIALIZED (
            SELECT pair, cell[1] AS side, cell[2] AS field, cell[3] AS digits, {mentions.spelled("cell[4]")} AS letters
            FROM (SELECT pair, unnest(cells) AS cell FROM pairs))
        SELECT v.side, v.field, v.digits, x.field, count(*) FILTER (v.pair = x.pair) AS hits,
            (SELECT max(pair) FROM cells)
        FROM cells v JOIN (SELECT *, unnest([pair, pair - 1]) AS against FROM cells WHERE NOT digits) x
            ON v.pair = x.against AND v.side <> x.side
        WHERE length(v.letters) >= 3 AND contains(x.letters, v.letters)
        GROUP BY ALL HAVING hits >= 3 * count(*) FILTER (v.pair <> x.pair) ORDER BY hits DESC, 1, 2, 4""").fetchall()
    for side, at, in_digits, text_at, hits, anchors in found:
        is_reference = distinct_share(db, side, plan.fields[at]) >= REFERENCE
        yield Mention(side, plan.fields[at], plan.fields[text_at], hits, is_reference), in_digits, anchors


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


def _number_from(plan: ComparisonPlan, side: SideName, text: Field) -> Changes:
    name = f"number in {text.names[side]}"
    column = '"' + (text.names[side] or "").replace('"', '""') + '"'
    terms = {f"{side}_sql": f"regexp_extract({column}, {literal(_DIGITS)})", "role": "context"}
    return {} if name in plan.agreement.columns else {"columns": {name: terms}}


def _amounts(db: Database, plan: ComparisonPlan, side: SideName) -> Iterator[_Amount]:
    """Each column of amounts, each two that are never both filled, and each one with a column of two signs."""
    numbers = [each for each in usable(plan, side, "number") if isinstance(each.form, NumberType)]
    numbers = [each for each in numbers if not any(word in words(each.names[side] or "") for word in _BALANCES)]
    floats = {each: each.number.approximate(each.column_sql) for each in numbers}
    rows, names = in_scope_table(side), {each: each.names[side] or "" for each in plan.shown}
    own = [each for each in numbers if not each.terms.sql(side)]
    for each in filter(holds_measure, numbers):
        flipped = Formula(Operation.TIMES, (names[each],), ("-1",)) if each in own else None
        yield _Amount((each,), floats[each], (None, flipped))
    for first, second in combinations(own, 2):
        filled = [f"coalesce({floats[each]} <> 0, false)" for each in (first, second)]
        apart = f"bool_or({filled[0]}) AND bool_or({filled[1]}) AND avg(({filled[0]} = {filled[1]})::INTEGER) < 0.05"
        if one_row(db, f"SELECT {apart} AND min(least({floats[first]}, {floats[second]})) >= 0 FROM {rows}")[0]:
            one, two = (
                Formula(Operation.DIFFERENCE, (names[a], names[b])) for a, b in ((first, second), (second, first))
            )
            yield _Amount((first, second), f"coalesce({floats[first]}, 0) - coalesce({floats[second]}, 0)", (one, two))
    unsigned = [
        each for each in own if holds_measure(each) and one_row(db, f"SELECT min({floats[each]}) >= 0 FROM {rows}")[0]
    ]
    for sign in usable(plan, side, "text") if unsigned else ():
        marks = [
            mark
            for (mark,) in db.execute(f"SELECT DISTINCT {sign.column_sql} FROM {rows} ORDER BY 1 LIMIT 3").fetchall()
        ]
        for each in unsigned if len(marks) == 2 and all(marks) and not sign.terms.sql(side) else ():
            one, two = (Formula(Operation.SIGNED, (names[each], names[sign]), (mark,)) for mark in marks)
            yield _Amount(
                (each, sign), f"if({sign.column_sql} IN ({literals(marks[:1])}), -1, 1) * {floats[each]}", (one, two)
            )


def _values(db: Database, side: SideName, amount: _Amount) -> set[float]:
    query = f"SELECT DISTINCT round({amount.value}, 2) AS value FROM {in_scope_table(side)} WHERE value <> 0"
    return {value for (value,) in db.execute(query).fetchall()}


def _linked(plan: ComparisonPlan, amounts: Both[_Amount], sign: int) -> Changes | None:
    """The terms for one column that holds the amount on both sides. The target keeps its sign where it can."""
    formulas = Both(amounts.source.formulas[sign < 0], amounts.target.formulas[0])
    if sign < 0 and not formulas.source:
        formulas = Both(amounts.source.formulas[0], amounts.target.formulas[1])
        if not formulas.target:
            return None
    source, target = amounts.source.fields[0], amounts.target.fields[0]
    is_difference = bool(formulas.source and formulas.source.operation is Operation.DIFFERENCE)
    name = (
        next(each for each in ("amount", "net amount", "signed amount", "amount to match") if _is_free(plan, each))
        if is_difference
        else source.name
    )
    terms: Changes = {"role": None, "total": True}
    terms |= {f"{side}_sql": own.sql(plan.tables[side].dialect) for side in SIDES if (own := formulas[side])}
    columns: Changes = {name: terms}
    if not formulas.target and (is_difference or source is not target):
        # Through an expression where the column is spoken for, since a column can be paired only once.
        if target.on("source") or target.terms.sql("target"):
            times = Formula(Operation.TIMES, (target.names.target or "",), ("1",)).sql(plan.tables.target.dialect)
            terms["target_sql"] = target.terms.sql("target") or times.removesuffix(" * 1")
        else:
            terms["target"], columns[target.name] = target.names.target, None
    return {"columns": columns}


def _is_free(plan: ComparisonPlan, name: str) -> bool:
    return all(name != (each.names[side] or "").strip().casefold() for each in plan.fields for side in SIDES)
