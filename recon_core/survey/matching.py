"""Decides whether two sides are better matched by passes than by any key, and proposes the terms for it."""

from collections.abc import Sequence
from datetime import date
from itertools import product

from recon_core.agreement import SIDES, fold_name
from recon_core.comparison.columns.types import TimeType
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.prepare import rounded, same_row
from recon_core.comparison.tables import LINE, MOMENT, PENDING, in_scope_table, population_table
from recon_core.duck import Database, has_rows, literal, one_row
from recon_core.matching import summary
from recon_core.matching.matcher import Matcher
from recon_core.matching.open_items import load_open_items
from recon_core.matching.pairs import paired_fields
from recon_core.result import Both, PassReport
from recon_core.survey import links
from recon_core.survey.amounts import shared_amount
from recon_core.survey.key_names import holds_load_metadata, holds_measure
from recon_core.survey.links import Changes
from recon_core.survey.mentioned import find_mentions
from recon_core.survey.pairs import PHONE
from recon_core.survey.passes import PassProposer
from recon_core.text import listed

MOST_ROWS = 30_000  # of each side
_CLEARLY_MORE = 1.1
_CARRY_FORWARD = "90d"


def take_rows(db: Database, plan: ComparisonPlan) -> bool:
    """Create each side's `in_scope_table`, of a large side from its latest days. Returns whether they are whole."""
    values = ", ".join(f"{rounded(plan, each, each.column_sql)} AS {each.column_sql}" for each in plan.fields)
    ends = [
        db.execute(
            f"SELECT {MOMENT} FROM {population_table(side)} ORDER BY 1 DESC LIMIT 1 OFFSET {MOST_ROWS}"
        ).fetchall()
        for side in SIDES
    ]
    first = max((end[0][0] for end in ends if end and end[0][0]), default=None)
    for side in SIDES:
        rows = (
            f"{population_table(side)} WHERE {f'{MOMENT} >= {literal(first)}' if first else 'true'} LIMIT {MOST_ROWS}"
        )
        db.execute(f"""CREATE TABLE {in_scope_table(side)} AS
            SELECT *, row_number() OVER () AS {LINE} FROM (SELECT {values}, {MOMENT}, {PENDING} FROM {rows})""")
    load_open_items(db, plan.pairing, None, "")
    return not any(ends)


def count_passes(db: Database, plan: ComparisonPlan, *, whole: bool) -> PassReport:
    matcher = Matcher(db, plan, date.today())
    matcher.run((), "", lambda step, done: None)
    return PassReport(
        summary.passes_alone(matcher),
        matcher.rows_left(),
        whole,
        notes=tuple(each.text for each in summary.doubts(matcher)),
    )


def propose_matching(db: Database, plan: ComparisonPlan, key: Sequence[str]) -> tuple[Changes, bool, tuple[str, ...]]:
    """Terms, whether they are the last, and what to check. Earlier ones change the columns that the next look sees.

    There are none if `key`, or with none a comparison of whole rows, does about as well.
    """
    money, grouping = shared_amount(db, plan)
    if isinstance(money, dict):
        return money, False, ()
    proposer = PassProposer(Matcher(db, plan, date.today()))
    ids = {side: found for side in SIDES if (found := links.id_column(db, plan, side))}
    dated, margin = None, 1 if _is_shared_day(db, plan, key) else _CLEARLY_MORE
    if money:
        links.find_anchors(db, money, grouping)
        if isinstance(dated := links.shared_date(db, plan), dict):
            return dated, False, ()
        if _matched_without(db, plan, key, money) * margin >= _rows(db):
            return {}, True, ()
        labels = Both(*(links.labels(db, plan, side, money) for side in SIDES))
        mentions, changes = find_mentions(db, plan, labels)
        if changes:
            return changes, False, ()
        proposer.for_amounts(money, dated, mentions, labels, in_totals=grouping is not None)
    elif changes := _phone_digits(db, plan):
        return changes, False, ()
    elif identifiers := _identifiers(db, plan):
        ids = {side: each for side, each in ids.items() if each not in identifiers}
        proposer.for_names(identifiers)
    if not proposer.passes or proposer.sure < margin * _matched_without(db, plan, key, money) + bool(key):
        return {}, True, ()
    match: Changes = {"ids": {side: each.names[side] for side, each in ids.items()}, "passes": proposer.passes}
    terms = _only_amounts(plan, money) if money else _as_context(plan, list(ids.values()))
    notes = [
        f"On this data, {listed(f'“{name}”' for name in proposer.unsafe)} could pair the wrong rows, so a person has "
        "to confirm what it finds."
    ]
    match |= {"carry_forward": _CARRY_FORWARD} if dated else {}
    return {**terms, "match": match}, True, tuple(notes if proposer.unsafe else ())


def _rows(db: Database) -> int:
    return min(int(one_row(db, f"SELECT count(*) FROM {in_scope_table(side)}")[0]) for side in SIDES)


def _matched_without(db: Database, plan: ComparisonPlan, key: Sequence[str], money: Field | None) -> int:
    """How many rows the key matches with equal amounts, or with no key how many are equal as a whole."""
    if not key and any(each.role == "unpaired" for each in plan.fields):
        return 0
    fields = [*map(plan.field, key), *filter(None, [money])] if key else plan.compared
    if not key or not fields:
        columns = ", ".join(each.column_sql for each in fields) or "1"
        both = " INTERSECT ALL ".join(f"SELECT {columns} FROM {in_scope_table(side)}" for side in SIDES)
        return int(one_row(db, f"SELECT count(*) FROM ({both})")[0])
    if money is None and all(_numbers_the_rows(db, each) for each in fields) and not _others_agree(db, plan, fields[0]):
        return 0
    source, target = map(in_scope_table, SIDES)
    if _is_shared_day(db, plan, key):
        source = f"(FROM {source} QUALIFY count(*) OVER (PARTITION BY {_columns(plan, key)}) = 1)"
    return int(one_row(db, f"SELECT count(*) FROM {source} s SEMI JOIN {target} t ON {same_row(fields, 's', 't')}")[0])


def _columns(plan: ComparisonPlan, key: Sequence[str]) -> str:
    return ", ".join(plan.field(each).column_sql for each in key)


def _is_shared_day(db: Database, plan: ComparisonPlan, key: Sequence[str]) -> bool:
    """Whether the key is only dates and amounts, and repeats on both sides. Then it names no row."""
    if not key or not all(isinstance(each.form, TimeType) or holds_measure(each) for each in map(plan.field, key)):
        return False
    return all(
        has_rows(db, f"(SELECT 1 FROM {in_scope_table(side)} GROUP BY {_columns(plan, key)} HAVING count(*) > 1)")
        for side in SIDES
    )


def _numbers_the_rows(db: Database, column: Field) -> bool:
    number = f"TRY_CAST({column.form.text(column.column_sql)} AS BIGINT)"
    dense = (f"SELECT max({number}) - min({number}) < 2 * count(*) FROM {in_scope_table(side)}" for side in SIDES)
    return all(one_row(db, each)[0] for each in dense)


def _others_agree(db: Database, plan: ComparisonPlan, column: Field) -> bool:
    """Whether rows that share a value of this column also agree in some other, in which most rows differ."""
    links.find_anchors(db, column)
    others = [each for each in paired_fields(plan) if each is not column]
    telling = (each.column_sql for each in others if links.distinct_share(db, "source", each) >= 0.5)
    equal = [f"avg(coalesce(s.{each} = t.{each}, false)::INTEGER)" for each in telling]
    return not equal or (one_row(db, f"SELECT greatest({', '.join(equal)}) FROM {links.anchored()}")[0] or 0) >= 0.2


def _phone_digits(db: Database, plan: ComparisonPlan) -> Changes:
    """The terms that take the brackets, spaces and dashes out of paired telephone numbers."""
    columns: Changes = {}
    for each, side in product(paired_fields(plan), SIDES):
        if each.types[side] == "text" and plan.tables[side].dialect == "duckdb" and not each.terms.sql(side):
            fits = f"regexp_full_match(nullif({each.form.text(each.column_sql, side)}, ''), {literal(PHONE)})"
            if one_row(db, f"SELECT avg({fits}::INTEGER) > 0.8 FROM {in_scope_table(side)}")[0]:
                digits = f"regexp_replace({links.quoted(each, side)}, '[^0-9]', '', 'g')"
                columns.setdefault(each.name, {})[f"{side}_sql"] = digits
    return {"columns": columns} if columns else {}


def _identifiers(db: Database, plan: ComparisonPlan) -> list[Field]:
    """The paired columns in which nearly every row has a value of its own and many values are on both sides."""
    found = []
    for each in paired_fields(plan):
        is_label = each.form.kind in ("text", "number", "uuid") and not (
            holds_measure(each) or holds_load_metadata(each)
        )
        if is_label and not each.terms.sensitive and all(links.distinct_share(db, side, each) >= 0.8 for side in SIDES):
            anchors = links.find_anchors(db, each)
            if anchors >= _rows(db) / 5 and (not _numbers_the_rows(db, each) or _others_agree(db, plan, each)):
                found.append((anchors, each))
    return [each for _, each in sorted(found, key=lambda each: -each[0])][:3]


def _only_amounts(plan: ComparisonPlan, money: Field) -> Changes:
    """Dates lag and texts differ between such sides, so the amount is what has to agree."""
    kept = {fold_name(each.name) for each in (money, *plan.total_by)}
    others = (
        name for name, own in plan.agreement.columns.items() if own.role == "compare" and fold_name(name) not in kept
    )
    return {
        "compare": "listed",
        "columns": {money.name: {"total": True}, **{name: {"role": "context"} for name in others}},
    }


def _as_context(plan: ComparisonPlan, ids: Sequence[Field]) -> Changes:
    own = (each for each in plan.fields if each.role == "unpaired" or (each in ids and each.role == "compare"))
    return {"columns": {each.name: {"role": "context"} for each in own}}
