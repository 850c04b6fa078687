"""Proposes how a lookup table that no term uses yet fits the sides: which columns find its rows, and what to take."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from difflib import SequenceMatcher
from itertools import pairwise
from statistics import median
from typing import Any

from recon_core.agreement import SIDES, SideName, fold_name, other
from recon_core.comparison.columns.parsing import as_text
from recon_core.comparison.columns.profile import profile_columns
from recon_core.comparison.plan import ComparisonPlan
from recon_core.comparison.tables import raw_column
from recon_core.duck import Database
from recon_core.result import Reshaping
from recon_core.sources.spelling import dates
from recon_core.sources.table import Table
from recon_core.survey.key_names import holds_measure, names_load_metadata, words
from recon_core.survey.pairs import free_fields
from recon_core.text import listed

_MOST_COLUMNS = 40
_MOST_ROWS = 50_000
_LEAST_SHARE = 0.6  # of a side's values, that the lookup must hold


@dataclass(frozen=True)
class _Link:
    side: SideName
    own: str
    theirs: str
    score: float


def propose_lookups(db: Database, plan: ComparisonPlan, lookups: Mapping[str, Table]) -> Iterator[Reshaping | str]:
    used = {step.table for side in SIDES for step in plan.agreement.side(side).look_up}
    for name in (name for name in lookups if name not in used):
        yield _propose(db, plan, name, lookups[name])


def _propose(db: Database, plan: ComparisonPlan, name: str, table: Table) -> Reshaping | str:
    entries = _values(db, table)
    kinds = column_kinds(db, table)
    dated = [column for column, kind in kinds.items() if kind in ("date", "timestamp") and column in entries]
    sides = {side: _side_values(db, plan, side) for side in SIDES}

    def identifies(column: str, *more: str) -> bool:
        """Nearly, since a key that stands twice is for the run to report."""
        rows = set(zip(*entries.values(), strict=True))
        return len(set(zip(*(entries[each] for each in (column, *more)), strict=True))) >= 0.95 * len(rows)

    keys = [
        each
        for each in entries
        if each not in dated and (identifies(each) or any(identifies(each, day) for day in dated))
    ]
    links = sorted(
        (
            _Link(side, own, key, share + _likeness(own, key) / 5 + (side == "source") / 3)
            for side in SIDES
            for own, values in sides[side].items()
            for key in keys
            if (share := _share(values, entries[key])) >= _LEAST_SHARE
        ),
        key=lambda each: -each.score,
    )
    if not links:
        return f"No column of either side has the values of a column of the lookup `{name}`. Say how it is used."
    link = links[0]
    if equals := [each for each in links[1:] if link.score - each.score < 0.02]:
        choices = listed((f"`{each.own}`" for each in (link, *equals)), "or", most=4)
        return f"The lookup `{name}` could be searched by {choices}. Say which."
    step: dict[str, Any] = {"table": name, "by": {link.own: link.theirs}}
    if not identifies(link.theirs):
        own = [
            each.names[link.side] or ""
            for each in plan.shown
            if each.types[link.side] in ("date", "timestamp") and not each.terms.sql(link.side)
        ]
        own = [each for each in own if not names_load_metadata(each)]
        if len(own) != 1 or len(dated) != 1:
            return (
                f"The lookup `{name}` goes by date. Say which date of {plan.agreement.label(link.side)} finds its row."
            )
        step |= {"as_of": {own[0]: dated[0]}} | _age(db, table, dated[0])
    spare = [each for each in entries if each != link.theirs and each not in dated]
    take, columns = _mapped(plan, link, {each: entries[each] for each in spare}, sides[other(link.side)])
    if not take:
        numbers = [each for each in spare if kinds[each] == "number"]
        if len(numbers or spare) != 1:
            return f"The lookup `{name}` can be searched by `{link.own}`. Say which of its columns to take."
        take = {_new_name(plan, link.side, (numbers or spare)[0]): (numbers or spare)[0]}
    searched = (
        each for each in free_fields(plan, link.side) if each.names[link.side] in (link.own, *step.get("as_of", ()))
    )
    columns = {each.name: {"role": "context"} for each in searched} | columns
    steps = [each.model_dump(mode="json", exclude_defaults=True) for each in plan.agreement.side(link.side).look_up]
    label = (
        f"In {plan.agreement.label(link.side)}, take {listed(f'`{each}`' for each in take)} from the lookup `{name}`"
    )
    return Reshaping(
        f"{label}, by `{link.own}`", {link.side: {"look_up": [*steps, step | {"take": take}]}, "columns": columns}
    )


def _mapped(
    plan: ComparisonPlan, link: _Link, spare: Mapping[str, list[str]], theirs: Mapping[str, list[str]]
) -> tuple[dict[str, str], dict[str, Any]]:
    """The lookup's column that holds the other side's values, and the terms that pair it with that side's column."""
    side, fields = link.side, {each.names[other(link.side)]: each for each in plan.fields}
    searched = next(each for each in plan.fields if each.names[side] == link.own)
    open_ones = (name for name in theirs if not fields[name].on(side) or fields[name] is searched)
    # Where a mapping has both an account's number and its name, the number is the key.
    found = [
        (
            _share(theirs[name], values) + _likeness(name, column) / 5 - any(" " in each for each in values) / 2,
            name,
            column,
        )
        for name in open_ones
        for column, values in spare.items()
        if _share(theirs[name], values) >= _LEAST_SHARE
    ]
    if not found:
        return {}, {}
    _, name, column = max(found)
    new = _new_name(plan, side, name)
    columns: dict[str, Any] = {}
    if new != name and side == "source":
        columns = {new: {"target": name}, link.own: {"role": "context"}}
    elif new != name:
        columns = {name: {"target": new}, f"{link.own} ({plan.agreement.label(side)})": {"role": "context"}}
    return {new: column}, columns


def _new_name(plan: ComparisonPlan, side: SideName, name: str) -> str:
    return name if plan.tables[side].find(name) is None else _new_name(plan, side, f"mapped_{name}")


def _values(db: Database, table: Table) -> dict[str, list[str]]:
    columns = table.columns[:_MOST_COLUMNS]
    texts = ", ".join(f"coalesce(trim({as_text(each, raw_column(at))}), '')" for at, each in enumerate(columns))
    rows = db.execute(f"SELECT {texts} FROM {table.relation} LIMIT {_MOST_ROWS}").fetchall()
    return {each.name: [row[at] for row in rows] for at, each in enumerate(columns)}


def _side_values(db: Database, plan: ComparisonPlan, side: SideName) -> dict[str, list[str]]:
    """The side's own columns that may hold codes."""
    fields = (each for each in plan.shown if each.types[side] in ("text", "number") and not holds_measure(each))
    names = {fold_name(each.names[side] or "") for each in fields if not each.terms.sql(side)}
    table = plan.tables[side]
    fetched = len(table.columns) if table.computed is None else len(table.computed)
    found = _values(db, Table(table.relation, table.columns[:fetched], table.name))
    return {name: values for name, values in found.items() if fold_name(name) in names}


def column_kinds(db: Database, table: Table) -> dict[str, str]:
    """What each column's values look like, by its name."""
    texts = [as_text(each, raw_column(at)) for at, each in enumerate(table.columns)]
    return {name: each.kind for name, each in zip(table.names, profile_columns(db, table.relation, texts), strict=True)}


def _share(own: list[str], held: list[str]) -> float:
    values = set(own) - {""}
    return len(values & set(held)) / len(values) if values else 0


def _likeness(first: str, second: str) -> float:
    return SequenceMatcher(None, words(first), words(second)).ratio()


def _age(db: Database, table: Table, column: str) -> dict[str, str]:
    """How old an entry may be: a long weekend for daily rates, and a month for monthly ones."""
    at = table.find(column) or 0
    day = dates.day(as_text(table.columns[at], raw_column(at)), day_first=True)
    days: list[date] = sorted(
        each for (each,) in db.execute(f"SELECT DISTINCT {day} FROM {table.relation}").fetchall() if each
    )
    gap = median([(later - earlier).days for earlier, later in pairwise(days)] or [999])
    return {"within": "5d"} if gap <= 3 else {"within": "31d"} if gap <= 31 else {}
