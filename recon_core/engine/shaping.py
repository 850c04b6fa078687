"""Shapes the opened sides, and accounts for the lookup tables that they used."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from recon_core.agreement import SIDES, Agreement, InputName, SideName, fold_name, lookup_input
from recon_core.comparison.plan import ComparisonPlan
from recon_core.duck import Database, literal, one_row
from recon_core.result import Caveat, Layout, LookupLayout, NotChecked, Remedy, ShapingStep
from recon_core.shaping.lookups import LookupJoin, entries_digest, entries_query, used_columns
from recon_core.shaping.unpivoting import unpivot
from recon_core.sources.table import FILE_COLUMN, Table

ENTRIES_FILE = "lookups.parquet"


@dataclass(frozen=True)
class OpenedLookup:
    name: str
    table: Table
    rows: int
    entries: str  # their digest
    connection: str | None


def shaped(
    db: Database, agreement: Agreement, side: SideName, tables: Mapping[InputName, Table], approved: Layout | None
) -> Table:
    terms, table = agreement.side(side), tables[side]
    if terms.is_shaped and not table.steps:
        rows = one_row(db, f"SELECT count(*) FROM {table.relation}")[0]
        table = replace(table, steps=[ShapingStep("Read" if terms.file else "Copied from its database", rows)])
    if terms.unpivot:
        table = unpivot(db, agreement, side, table, terms.unpivot)
    for number, step in enumerate(terms.look_up):
        table = LookupJoin(db, agreement, side, number, table, tables[lookup_input(step.table)], approved).joined()
    return table


def opened_lookup(db: Database, agreement: Agreement, name: str, table: Table, connection: str | None) -> OpenedLookup:
    rows = one_row(db, f"SELECT count(*) FROM {table.relation}")[0]
    return OpenedLookup(name, table, rows, entries_digest(db, entries_query(agreement, name, table)), connection)


def lookup_layout(agreement: Agreement, lookup: OpenedLookup) -> LookupLayout:
    pinned = lookup.entries if agreement.lookups[lookup.name].pinned else None
    return LookupLayout(lookup.name, lookup.table.reading, lookup.connection, pinned)


def lookup_caveats(lookups: Mapping[str, OpenedLookup]) -> Iterator[Caveat]:
    return (each for lookup in lookups.values() for each in lookup.table.caveats)


def unread_lookup_parts(lookup: OpenedLookup) -> Iterator[NotChecked]:
    """What the lookup's reader could not be sure of, with remedies that change the lookup's terms."""
    for each in lookup.table.not_checked:
        remedies = tuple(Remedy(own.label, {"lookups": {lookup.name: own.changes}}) for own in each.remedies)
        yield replace(each, remedies=remedies)


def unapproved_lookups(
    agreement: Agreement, lookups: Mapping[str, OpenedLookup], recorded: Layout | None, *, seen: bool
) -> Iterator[NotChecked]:
    """`seen` says that the layout is one that the owners have, or will have, before them when they approve."""
    agreed = {each.name: each for each in recorded.lookups} if recorded else {}
    for name, lookup in lookups.items():
        yield from unread_lookup_parts(lookup)
        then = agreed.get(name)
        if agreement.lookups[name].pinned and (not seen or (then and then.pinned != lookup.entries)):
            text = (
                f"The lookup `{name}` is pinned, and {lookup.table.name} does not hold the entries that this version "
                "records. Use that table, or edit the terms with the new one and ask the owners to approve."
            )
            yield NotChecked(f"pinned:{name}", text, blocking=True)
        if then and lookup.connection and then.connection != lookup.connection:
            text = (
                f"The connection of the lookup `{name}` leads elsewhere than this version records. Make a new version."
            )
            yield NotChecked(f"repointed:{name}", text, blocking=True)


def write_entries(db: Database, plan: ComparisonPlan, lookups: Mapping[str, OpenedLookup], to: Path) -> None:
    """Keep each lookup's entries as evidence, unless a column is sensitive: a lookup may hold its values."""
    if any(field.terms.sensitive for field in plan.fields):
        return
    queries = [
        f"SELECT {literal(name)} AS lookup, * FROM ({entries_query(plan.agreement, name, lookup.table)})"
        for name, lookup in lookups.items()
        if used_columns(plan.agreement, name)[1]
    ]
    if queries:
        db.execute(f"COPY (FROM ({' UNION ALL '.join(queries)}) ORDER BY ALL) TO {literal(str(to))} (FORMAT parquet)")


def key_in_file(agreement: Agreement, name: InputName) -> list[str]:
    """The names that a file's header must hold, by which its sheet and its header are found."""
    side = next((each for each in SIDES if each == name), None)
    if side is None:
        return [
            column
            for each in agreement.lookups
            if lookup_input(each) == name
            for column in used_columns(agreement, each)[0]
        ]
    terms = agreement.side(side)
    if terms.unpivot:
        return list(terms.unpivot.keep)
    key = (each for each in agreement.key or () if not agreement.terms(each).sql(side))
    names = [(side == "target" and agreement.terms(each).target) or each for each in key]
    added = {fold_name(each) for each in (*terms.taken, FILE_COLUMN)}
    return [
        each for each in (*names, *(own for step in terms.look_up for own in step.by)) if fold_name(each) not in added
    ]
