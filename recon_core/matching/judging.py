"""Hands the matches to the judge of `comparison`, and the rows that are left to the tables of differences."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from recon_core.agreement import SIDES, SideName
from recon_core.comparison.ambiguous import find_ambiguous
from recon_core.comparison.columns.types import NumberType
from recon_core.comparison.match import MatchSummary, cell_state, is_unlike, summarise
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.prepare import same_row
from recon_core.comparison.tables import (
    AMBIGUOUS_KEYS,
    CHANGED_ROWS,
    FINDING,
    LINE,
    MATCH,
    MATCHED_ROWS,
    MOMENT,
    PENDING,
    SIDE,
    STATE,
    UNMATCHED_ROWS,
    in_scope_table,
)
from recon_core.duck import Database, Sql, any_of, has_rows, one_row
from recon_core.matching.candidates import combined, is_alike
from recon_core.matching.tables import PAIRS, SEVERAL, sums_table
from recon_core.result import Both, NotChecked, Remedy
from recon_core.result.matching import MatchState

_LONGEST_LIST = 200


def judge(db: Database, plan: ComparisonPlan, added: Sequence[Field]) -> MatchSummary:
    """Create the four tables of differences. A suggestion's rows are unmatched."""
    db.execute(f"""
        CREATE TABLE {SEVERAL} AS SELECT {MATCH}, min({SIDE}) <> max({SIDE}) AS two_sided FROM {MATCHED_ROWS}
        WHERE {STATE} <> '{MatchState.SUGGESTED}' GROUP BY 1 HAVING count(*) > 2 OR min({SIDE}) = max({SIDE})""")
    for side in SIDES:
        _add_up(db, plan, side, added)
    _judge_matches(db, plan, added)
    _list_unmatched(db, plan)
    matched = Both(*(one_row(db, f"SELECT count(*) FROM {_matched(side)}")[0] for side in SIDES))
    rows = Both(*(one_row(db, f"SELECT count(*) FROM {in_scope_table(side)}")[0] for side in SIDES))
    ((matches,),) = db.execute(f"SELECT count(DISTINCT {MATCH}) FROM {_matched('source')}").fetchall()
    one_sided, in_source = one_row(
        db,
        f"SELECT count(*), count(*) FILTER ({MATCH} IN (SELECT {MATCH} FROM {sums_table('source')})) "
        f"FROM {SEVERAL} WHERE NOT two_sided",
    )
    found = summarise(db, plan, Both(*(rows[side] - matched[side] + matches - in_source for side in SIDES)))
    counts = replace(
        found.counts,
        source_rows=rows.source,
        target_rows=rows.target,
        matched=found.counts.matched + one_sided,
        equal=found.counts.equal + one_sided,
        matched_source_rows=matched.source,
        matched_target_rows=matched.target,
    )
    return replace(found, counts=counts)


def count_each_match_once(db: Database, plan: ComparisonPlan) -> None:
    """Put one row in place of each match's several in `in_scope_table`, as the cause rules expect of matched rows."""
    for side in SIDES:
        several = f"SELECT {LINE} FROM {_matched(side)} JOIN {SEVERAL} USING ({MATCH})"
        db.execute(f"""
            DELETE FROM {in_scope_table(side)} WHERE {LINE} IN ({several});
            INSERT INTO {in_scope_table(side)} BY NAME
            SELECT * EXCLUDE ({MATCH}) FROM {sums_table(side)}
            SEMI JOIN (FROM {SEVERAL} WHERE two_sided) USING ({MATCH})""")


def unsure_sums(db: Database, fields: Sequence[Field]) -> Iterator[NotChecked]:
    """Where 5,000 and 5,000 are matched with 5,000, that is equal for a code and not for an amount."""
    for field in fields:
        filled = f"count(*) FILTER ({field.form.text(field.column_sql)} <> '0')"
        source, target = (f"(SELECT {MATCH}, {filled} AS n FROM {_several(side)} GROUP BY 1)" for side in SIDES)
        unequal = "coalesce(s.n, 0) <> coalesce(t.n, 0)"
        if has_rows(db, f"{source} s FULL JOIN {target} t USING ({MATCH}) WHERE {unequal}"):
            answers = {"is an amount: add it up": True, "is a code: every row must have the same": False}
            remedies = tuple(
                Remedy(f"`{field.name}` {words}", {"columns": {field.name: {"total": total}}})
                for words, total in answers.items()
                if not (total and field.terms.sensitive)
            )
            text = (
                f"Some matches have more rows on one side than on the other, and `{field.name}` holds whole numbers. "
                "The terms do not say whether to add those up."
            )
            yield NotChecked(f"sums:{field.name}", text, True, remedies)


def count_ambiguous_left(db: Database, plan: ComparisonPlan) -> int:
    """The unmatched rows whose key is empty, or is that of another unmatched row of their side."""
    key = ", ".join(each.column_sql for each in plan.key)
    keys = f"SELECT count(*) AS n FROM {UNMATCHED_ROWS} GROUP BY {SIDE}, {key} HAVING n > 1 OR {plan.null_key}"
    return int(one_row(db, f"SELECT coalesce(sum(n), 0) FROM ({keys})")[0])


def count_unlike(db: Database, field: Field) -> int:
    """How many matches of one row each differ in a column."""
    source, target = (f"(SELECT {MATCH}, {field.column_sql} FROM {_single(side)})" for side in SIDES)
    unlike = f"s.{field.column_sql} IS DISTINCT FROM t.{field.column_sql}"
    return int(one_row(db, f"SELECT count(*) FROM {source} s JOIN {target} t USING ({MATCH}) WHERE {unlike}")[0])


def _matched(side: SideName) -> Sql:
    return (
        f"(SELECT {MATCH}, {LINE} FROM {MATCHED_ROWS} WHERE {SIDE} = '{side}' AND {STATE} <> '{MatchState.SUGGESTED}')"
    )


def _single(side: SideName) -> Sql:
    return f"(FROM {_matched(side)} ANTI JOIN {SEVERAL} USING ({MATCH})) JOIN {in_scope_table(side)} USING ({LINE})"


def _several(side: SideName) -> Sql:
    return f"(FROM {_matched(side)} SEMI JOIN {SEVERAL} USING ({MATCH})) JOIN {in_scope_table(side)} USING ({LINE})"


def _add_up(db: Database, plan: ComparisonPlan, side: SideName, added: Sequence[Field]) -> None:
    def value(field: Field) -> Sql:
        stored = field.column_sql
        if not field.on(side):
            return f"any_value({stored})"
        if field.role == "compare" or field.form.kind != "text":
            return combined(field, added)
        every = f"list_sort(list_distinct(list({stored})))"
        return f"if(len({every}) < 2, {every}[1], left(array_to_string({every}, ', '), {_LONGEST_LIST}))"

    values = ", ".join(f"{value(each)} AS v{each.at}" for each in plan.shown)
    names = ", ".join(f"v{each.at} AS {each.column_sql}" for each in plan.shown)
    db.execute(f"""
        CREATE TABLE {sums_table(side)} AS SELECT {MATCH}, {names}, last AS {MOMENT}, young AS {PENDING} FROM (
            SELECT {MATCH}, {values}, max({MOMENT}) AS last, bool_and({PENDING}) AS young
            FROM {_several(side)} GROUP BY 1)""")


def _judge_matches(db: Database, plan: ComparisonPlan, added: Sequence[Field]) -> None:
    cells = ", ".join(f"{side[0]}.{each.column_sql} AS {each.cell(side)}" for each in plan.shown for side in SIDES)
    facts = f"coalesce(s.{MOMENT}, t.{MOMENT}) AS {MOMENT}, s.{PENDING}"
    unlike = any_of(is_unlike(plan, each.cell("source"), each.cell("target")) for each in plan.compared)

    def pairs(source: Sql, target: Sql) -> Sql:
        return (
            f"SELECT NULL::VARCHAR AS {SIDE}, {cells}, {facts}, {MATCH} FROM {source} s JOIN {target} t USING ({MATCH})"
        )

    db.execute(f"CREATE TABLE {PAIRS} AS {pairs(*map(sums_table, SIDES))}")
    for field in plan.compared if has_rows(db, PAIRS) else ():
        if field not in added:
            _take_worst_cells(db, plan, field)
    # Only the compared columns are joined for all rows, and the others for the few that differ.
    narrow = ", ".join([MATCH, *(each.column_sql for each in plan.compared)])
    source, target = (f"(SELECT {narrow} FROM {_single(side)})" for side in SIDES)
    differs = any_of(is_unlike(plan, f"s.{each.column_sql}", f"t.{each.column_sql}") for each in plan.compared)
    db.execute(
        f"CREATE TABLE differing AS SELECT {MATCH} FROM {source} s JOIN {target} t USING ({MATCH}) WHERE {differs}"
    )
    singles = pairs(*(f"(FROM {_single(side)} WHERE {MATCH} IN (FROM differing))" for side in SIDES))
    states = "".join(f", {cell_state(plan, each)} AS {each.finding_column}" for each in plan.compared)
    db.execute(
        f"CREATE TABLE {CHANGED_ROWS} AS SELECT *{states} FROM ({singles} UNION ALL FROM {PAIRS}) WHERE {unlike}"
    )


def _take_worst_cells(db: Database, plan: ComparisonPlan, field: Field) -> None:
    """Where a column that is not added up varies within a match, judge the two values that are farthest apart."""
    stored, form = field.column_sql, field.form
    varying = " UNION ".join(
        f"SELECT {MATCH} FROM {_several(side)} GROUP BY 1 HAVING NOT {is_alike(field)}" for side in SIDES
    )
    order = form.approximate(stored) if isinstance(form, NumberType) and form.wide else form.typed(stored)
    ends = f"min({stored}), max({stored}), if(count({stored}) < count(*), NULL, min({stored}))"
    ends += "".join(f", coalesce(arg_{end}({stored}, {order}), min({stored}))" for end in ("min", "max"))
    source, target = (
        f"(SELECT {MATCH}, unnest([{ends}]) AS {field.cell(side)} "
        f"FROM {_several(side)} WHERE {MATCH} IN ({varying}) GROUP BY 1)"
        for side in SIDES
    )
    cells = [field.cell(side) for side in SIDES]
    db.execute(f"""
        UPDATE {PAIRS} SET {", ".join(f"{cell} = worst.{cell}" for cell in cells)} FROM (
            SELECT DISTINCT ON ({MATCH}) * FROM (SELECT *, NULL AS {SIDE} FROM {source} JOIN {target} USING ({MATCH}))
            ORDER BY {MATCH}, {cell_state(plan, field)} DESC NULLS LAST, {", ".join(cells)}
        ) worst WHERE worst.{MATCH} = {PAIRS}.{MATCH}""")


def _list_unmatched(db: Database, plan: ComparisonPlan) -> None:
    """With no passes, a key that repeats is ambiguous as it is without `match`."""
    left = Both(*(f"{side}_unmatched" for side in SIDES))
    for side in SIDES:
        db.execute(
            f"CREATE TABLE {left[side]} AS FROM {in_scope_table(side)} ANTI JOIN {_matched(side)} USING ({LINE})"
        )
    find_ambiguous(db, plan, left, Both(0, 0), by_key=not plan.agreement.passes)
    values = ", ".join(f"own.{each.column_sql}" for each in plan.shown)
    clear = f"ANTI JOIN {AMBIGUOUS_KEYS} ON {same_row(plan.key, 'own', AMBIGUOUS_KEYS)}" if plan.key else ""
    rows = (
        f"SELECT '{side}' AS {SIDE}, {values}, own.{MOMENT}, {PENDING}, 0 AS {FINDING}, {LINE} "
        f"FROM {left[side]} own {clear}"
        for side in SIDES
    )
    db.execute(f"CREATE TABLE {UNMATCHED_ROWS} AS {' UNION ALL '.join(rows)}")
