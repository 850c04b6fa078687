"""Finding the reconciliations that an earlier group of the same name left behind."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import func, select

from recon_core.agreement import fold_name
from recon_core.store.tables import MemberRow, ReconciliationRow, VersionRow
from recon_core.workflow.access import Visit, visible_to
from recon_core.workflow.groups import rows
from recon_core.workflow.groups.terms import Template
from recon_core.workflow.groups.values import Pair, Plan, Schema


def left_behind(visit: Visit, template: Template, pair: Pair) -> ReconciliationRow | None:
    """The one that compares exactly this pair of tables."""
    found = (each for each in _of_source(visit, template, pair) if each.terms["target"].get("table") == pair.target)
    return next((each.reconciliation for each in found), None)


def paired_as_before(visit: Visit, template: Template, pairs: Sequence[Pair]) -> list[Pair]:
    """With the tables joined again that were paired by hand."""
    alone = {each.target: each for each in pairs if not each.source}
    found = []
    for pair in (each for each in pairs if each.source):
        earlier = [] if pair.target else _of_source(visit, template, pair)
        named = (each.terms["target"].get("table") for each in earlier)
        if partner := next((name for name in named if name in alone), None):
            del alone[partner]
            found.append(replace(pair, target=partner, left_out=None))
        else:
            found.append(pair)
    return [*found, *alone.values()]


def unstated(template: Template) -> Template:
    """The template with nothing filled in. What differs from it was said for the new group, and holds for all."""
    source, target = (Schema(own.connection, own.schema) for own in (template.plan.source, template.plan.target))
    return replace(template, plan=Plan(source, target, ignore=()))


def _of_source(visit: Visit, template: Template, pair: Pair) -> list[VersionRow]:
    """The versions in force that bear the group's name or tag and read this source table, and are in no group."""
    taken = select(MemberRow.reconciliation_id).where(MemberRow.reconciliation_id.is_not(None))
    query = (
        select(VersionRow)
        .join(ReconciliationRow)
        .where(
            VersionRow.number == func.coalesce(ReconciliationRow.agreed, ReconciliationRow.latest),
            VersionRow.terms["source", "table"].as_string() == pair.source,
            ReconciliationRow.id.not_in(taken),
            visible_to(visit.person),
        )
        .order_by(ReconciliationRow.archived_at.is_not(None), ReconciliationRow.created_at)
    )

    def is_ours(version: VersionRow) -> bool:
        named = version.reconciliation.folded_name == fold_name(template.name_of(pair))
        tagged = template.tag in map(fold_name, version.terms.get("tags", ()))
        return (named or tagged) and rows.on_its_connections(template.plan, version)

    return [version for version in visit.db.scalars(query).all() if is_ours(version)]
