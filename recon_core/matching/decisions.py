"""Applies what stewards have decided by hand. A decision knows its rows by their values, and not by their places."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from recon_core.agreement import SIDES, SideName, fold_name
from recon_core.comparison.columns.types import NumberType
from recon_core.comparison.plan import ComparisonPlan, Field
from recon_core.comparison.tables import LINE, MATCH, SIDE, in_scope_table
from recon_core.duck import Database, Sql, all_of, literal, literals, one_row
from recon_core.matching.candidates import is_addable
from recon_core.matching.passes import unjudged_groups
from recon_core.matching.tables import FOUND, KEPT_APART, as_relation
from recon_core.result import Both
from recon_core.result.matching import DecisionOutcome, HandAction
from recon_core.sources.table import FILE_COLUMN

ROW_CHANGED = "one of its rows has changed, or is not in this run"
ROW_TAKEN = "a later decision takes one of its rows"
NOT_ADDABLE = "its rows cannot be added up"
NOT_CANCELLING = "its rows are all on one side, and do not cancel"


@dataclass(frozen=True)
class HandDecision:
    id: str
    digest: str
    action: HandAction
    by: str
    at: datetime
    # Each row's fingerprint. One that is there twice stands for two rows with the same values.
    rows: Both[tuple[str, ...]]
    columns: Both[tuple[str, ...]]  # the names of those that went into the fingerprints
    withheld: str | None = None  # why it must not be applied to this run


def fingerprint(plan: ComparisonPlan, side: SideName, key: str, only: Collection[str] | None = None) -> Sql:
    """A keyed hash of a row's values, the same in every run that has the row, whatever that run's other rows hold."""

    def cell(field: Field) -> Sql:
        text = field.form.text(field.column_sql)
        if isinstance(field.form, NumberType):
            text = f"if(contains({text}, '.'), rtrim(rtrim({text}, '0'), '.'), {text})"
        return f"{literal(chr(30) + fold_name(field.name) + chr(31))} || nullif({text}, '')"

    own = (each for each in plan.shown if each.on(side) and each.name != FILE_COLUMN)
    wanted = (each for each in own if only is None or fold_name(each.name) in map(fold_name, only))
    cells = map(cell, sorted(wanted, key=lambda each: fold_name(each.name)))
    return f"md5_number_lower(concat({', '.join([literal(key + side), *cells])}))"


def apply_decisions(
    db: Database, plan: ComparisonPlan, decisions: Sequence[HandDecision], added: Sequence[Field], key: str, first: int
) -> list[DecisionOutcome]:
    """Create FOUND with the matches by hand, numbered in order from `first`, and KEPT_APART.

    Returns the outcome of each decision that has a row in this run.
    """
    lines = _lines(db, plan, decisions, key)
    taken: set[tuple[SideName, int]] = set()
    chosen: dict[int, list[tuple[SideName, int]]] = {}
    lapsed: dict[int, str | None] = {}
    for at, each in reversed(list(enumerate(decisions))):
        wanted = [(side, own) for side in SIDES for own in each.rows[side]]
        if each.withheld:  # told whatever its rows are, since even their presence would tell of their values
            lapsed[at] = each.withheld
        if each.withheld or not any(row in lines for row in wanted):
            continue
        rows: list[tuple[SideName, int]] = []
        for side, own in wanted:
            copies = [(side, line) for line in lines.get((side, own), ()) if (side, line) not in rows]
            rows += [row for row in copies if each.action != HandAction.MATCH or row not in taken][:1]
        is_there = all(wanted.count(row) <= len(lines.get(row, ())) for row in set(wanted))
        lapsed[at] = None if len(rows) == len(wanted) else ROW_TAKEN if is_there else ROW_CHANGED
        if not lapsed[at] and each.action == HandAction.MATCH:
            lapsed[at] = _why_no_match(db, plan, added, rows)
            taken.update([] if lapsed[at] else rows)
        if not lapsed[at]:
            chosen[at] = rows
    matches = sorted(at for at in chosen if decisions[at].action == HandAction.MATCH)
    numbers = {at: number for number, at in enumerate(matches, first)}
    _create(db, FOUND, [(numbers[at], *row) for at in matches for row in chosen[at]])
    _create(db, KEPT_APART, [(at, *row) for at, rows in chosen.items() if at not in numbers for row in rows])
    return [
        DecisionOutcome(
            *(each.id, each.digest, each.action, each.by, each.at),
            Both(*(len(each.rows[side]) for side in SIDES)),
            lapsed[at],
            numbers.get(at),
        )
        for at, each in enumerate(decisions)
        if at in lapsed
    ]


def _lines(
    db: Database, plan: ComparisonPlan, decisions: Sequence[HandDecision], key: str
) -> dict[tuple[SideName, str], list[int]]:
    """The lines of the rows that have each fingerprint which a decision names."""
    found: dict[tuple[SideName, str], list[int]] = {}
    for side, columns in {(side, each.columns[side]) for each in decisions for side in SIDES}:
        if wanted := {own for each in decisions if each.columns[side] == columns for own in each.rows[side]}:
            known = fingerprint(plan, side, key, columns)
            rows = f"SELECT ({known})::VARCHAR AS fingerprint, {LINE} FROM {in_scope_table(side)}"
            query = f"""SELECT fingerprint, list({LINE} ORDER BY {LINE}) FROM ({rows})
                WHERE fingerprint IN (SELECT unnest([{literals(wanted)}])) GROUP BY 1"""
            found |= {(side, own): lines for own, lines in db.execute(query).fetchall()}
    return found


def _why_no_match(
    db: Database, plan: ComparisonPlan, added: Sequence[Field], rows: Sequence[tuple[SideName, int]]
) -> str | None:
    """Several rows of one side must be in one `total_by` group. With none of the other, they must add up to nothing."""
    by_side = {side: lines for side in SIDES if (lines := [line for own, line in rows if own == side])}
    cancel = all_of(f"({each.number.sum(each.column_sql)})::VARCHAR ~ '-?0?[.]?0*'" for each in added)
    if unjudged_groups(plan):
        own = (
            f"SELECT {plan.group()} FROM {in_scope_table(side)} WHERE {LINE} IN ({literals(lines)})"
            for side, lines in by_side.items()
        )
        if one_row(db, f"SELECT count(*) FROM ({' UNION '.join(own)})")[0] > 1:
            return NOT_ADDABLE
    for side, lines in by_side.items():
        if len(lines) == 1 and len(by_side) == len(SIDES):
            continue
        checks = f"bool_and({is_addable(added)}) AND count(DISTINCT {plan.group()}) < 2, {cancel}"
        query = f"SELECT {checks} FROM {in_scope_table(side)} WHERE {LINE} IN ({literals(lines)})"
        ((addable, cancels),) = db.execute(query).fetchall()
        if not addable:
            return NOT_ADDABLE
        if len(by_side) == 1 and not (added and cancels and lines[1:]):
            return NOT_CANCELLING
    return None


def _create(db: Database, table: str, rows: Sequence[tuple[int, SideName, int]]) -> None:
    db.execute(f"CREATE OR REPLACE TABLE {table} AS FROM {as_relation((MATCH, SIDE, LINE), rows)}")
