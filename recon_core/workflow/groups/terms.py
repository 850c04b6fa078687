"""Derives one table's terms from a group's plan: when its agreement is first made, and when the plan changes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from recon_core import engine
from recon_core.agreement import SIDES, Agreement, fold_name
from recon_core.engine.databases import find_connection
from recon_core.result import Both
from recon_core.sources.databases import RemoteTable
from recon_core.text import listed
from recon_core.workflow.groups.values import GroupPlan, TablePair


@dataclass(frozen=True)
class Template:
    """The settings that a group applies to each of its agreements."""

    name: str
    tag: str
    plan: GroupPlan

    def agreement(self, pair: TablePair, key: Sequence[str] | None) -> Agreement:
        """The agreement for one pair. It ignores no load columns yet, since that takes the tables' own columns."""
        plan = self.plan
        alike = plan.source.name == plan.target.name
        places = {
            str(side): {
                "label": f"{own.name} ({side})" if alike else own.name,
                "owner": own.owner or None,
                "connection": own.connection,
                "table": table,
            }
            for side, own, table in zip(SIDES, (plan.source, plan.target), (pair.source, pair.target), strict=True)
        }
        terms = {
            "name": self.name_of(pair),
            "grain": plan.grain.replace("{key}", listed(key or ["record"])).replace("{table}", pair.title),
            "timezone": plan.timezone,
            "key": key,
            "allow_empty": plan.allow_empty,
            "tags": [self.tag],
        }
        return Agreement.from_dict(terms | places)

    def name_of(self, pair: TablePair) -> str:
        return f"{self.name}: {pair.title}"

    def ignores(self, column: str) -> bool:
        return any(fnmatchcase(fold_name(column), pattern.casefold()) for pattern in self.plan.ignore)


def describe_tables(plan: GroupPlan, pair: TablePair, inputs: engine.Inputs) -> Both[RemoteTable]:
    found = []
    for side, table in zip(SIDES, (pair.source, pair.target), strict=True):
        with find_connection(plan.side(side).connection, inputs).open("recon browsing") as session:
            found.append(session.table(table or ""))
    return Both(*found)


def column_names(tables: Both[RemoteTable]) -> list[str]:
    """The names of the columns of both sides. Where both have a column, the source's spelling is used."""
    names = {fold_name(column.name): column.name for side in SIDES[::-1] for column in tables[side].columns}
    return [name for _, name in sorted(names.items())]


def with_roles(terms: Agreement, ignore: Iterable[str], compare: Collection[str] = ()) -> Agreement:
    """The terms with some columns ignored, and others no longer.

    The key is never ignored, nor a renamed column's partner.
    """
    columns = terms.to_dict().get("columns", {})
    spelled = {fold_name(name): name for name in columns}
    partners = (own.target for own in terms.columns.values() if own.target)
    kept = set(map(fold_name, [*(terms.key or ()), *partners]))
    for name in ignore:
        if fold_name(name) not in kept:
            columns.setdefault(spelled.get(fold_name(name), name), {})["role"] = "ignore"
    for name in compare:
        del columns[name]["role"]
        if not columns[name]:
            del columns[name]
    return Agreement.from_dict(terms.to_dict() | {"columns": columns})


def revised(terms: Agreement, pair: TablePair, old: Template, new: Template, columns: Iterable[str]) -> Agreement:
    """Apply what differs between two templates to a table's terms. All else stays, such as its key and tolerances."""
    before, after = (each.agreement(pair, terms.key).model_dump(mode="json") for each in (old, new))
    ignore = [name for name in columns if new.ignores(name) and not old.ignores(name)]
    ignored = (name for name, own in terms.columns.items() if own.role == "ignore")
    compare = [name for name in ignored if old.ignores(name) and not new.ignores(name)]
    return with_roles(terms.amended(_changes(before, after)), ignore, compare)


def _changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _changes(before[name], value) if isinstance(value, Mapping) else value
        for name, value in after.items()
        if value != before[name]
    }
