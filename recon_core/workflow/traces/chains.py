"""Which agreements form a chain, and who may see and change it."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES, Side
from recon_core.errors import SourceError
from recon_core.result import Both
from recon_core.sources.databases.names import split
from recon_core.store.tables import BoundaryRow, ReconciliationRow, TraceRow, VersionRow
from recon_core.workflow import grants
from recon_core.workflow.access import Visit, find_version, not_found, reading, sees, visible_to, writing
from recon_core.workflow.entries import MAX_NAME, storable, typed
from recon_core.workflow.errors import NotAllowed, Refused
from recon_core.workflow.traces.values import Link, TraceName
from recon_core.workflow.versions import agreement_of
from recon_core.workflow.views.people import User

_MOST_SUGGESTED = 20


def listed(me: User) -> tuple[TraceName, ...]:
    """The traces of which the person may see at least one boundary, by name."""
    with reading(me) as visit:
        seen = select(BoundaryRow.trace_id).join(ReconciliationRow).where(visible_to(visit.person))
        found = visit.db.scalars(select(TraceRow).where(TraceRow.id.in_(seen)).order_by(TraceRow.name))
        return tuple(TraceName(row.id, row.name) for row in found)


def links(me: User) -> tuple[Link, ...]:
    """The reconciliations that the person can put in a chain, by name."""
    with reading(me) as visit:
        return tuple(link_of(find_version(visit.db, row)) for row in visit.reconciliations())


def suggested(me: User) -> list[tuple[Link, ...]]:
    """The longest chains in which each target is the next source, without those that are saved already."""
    found = links(me)
    with reading(me) as visit:
        saved = [chain_of(visit.db, each) for each in visit.db.scalars(select(TraceRow.id)).all()]
    targets = {link.places.target for link in found}
    growing: list[tuple[Link, ...]] = [(link,) for link in reversed(found) if link.places.source not in targets]
    chains: list[tuple[Link, ...]] = []
    while growing and len(chains) < _MOST_SUGGESTED:
        chain = growing.pop()
        longer = [(*chain, link) for link in found if link not in chain and chain[-1].leads_to(link)]
        growing += longer
        if not longer and len(chain) > 1 and [link.id for link in chain] not in saved:
            chains.append(chain)
    return chains


def save(me: User, name: str, chain: Sequence[str], trace_id: str | None = None) -> str:
    """`chain` holds reconciliations' ids, from the source onwards. Returns the trace's id."""
    with writing(me) as visit:
        visit.need_steward("make a trace")
        row = _to_change(visit, trace_id) if trace_id else TraceRow(author_id=visit.person.id)
        ids = [visit.reconciliation(each).id for each in chain]
        if len(ids) < 2 or len(set(ids)) < len(ids):
            raise Refused("A trace needs two or more reconciliations, each once. Choose them in the data's order.")
        row.name = typed(name, "trace's name", limit=MAX_NAME)
        visit.db.add(row)
        visit.db.flush()
        visit.db.execute(delete(BoundaryRow).filter_by(trace_id=row.id))
        visit.db.add_all(BoundaryRow(trace_id=row.id, place=at, reconciliation_id=e) for at, e in enumerate(ids))
        visit.record("trace.saved", row.id, name=row.name, chain=ids)
        return row.id


def remove(me: User, trace_id: str) -> None:
    """Forget the chain. Its reconciliations stay."""
    with writing(me) as visit:
        row = _to_change(visit, trace_id)
        visit.db.execute(delete(BoundaryRow).filter_by(trace_id=row.id))
        visit.db.delete(row)
        visit.record("trace.removed", row.id, name=row.name)


def chain_of(db: Session, trace_id: str) -> list[str]:
    ordered = select(BoundaryRow.reconciliation_id).filter_by(trace_id=trace_id).order_by(BoundaryRow.place)
    return list(db.scalars(ordered))


def find_trace(visit: Visit, trace_id: str) -> TraceRow:
    row = visit.db.get(TraceRow, storable(trace_id))
    if row is None or not any(sees(visit.db, visit.person, each) for each in chain_of(visit.db, row.id)):
        raise not_found("trace")
    return row


def may_change(visit: Visit, row: TraceRow) -> bool:
    whole = all(sees(visit.db, visit.person, each) for each in chain_of(visit.db, row.id))
    return whole and visit.is_steward and (visit.is_admin or row.author_id == visit.person.id)


def link_of(version: VersionRow) -> Link:
    agreement = agreement_of(version)
    sides = [agreement.side(side) for side in SIDES]
    return Link(
        id=version.reconciliation_id,
        name=version.reconciliation.name,
        labels=Both(*map(agreement.label, SIDES)),
        tables=Both(*(own.file or f"{own.table or 'a query'} in {own.connection}" for own in sides)),
        places=Both(*map(_place, sides)),
    )


def _place(side: Side) -> tuple[str, str]:
    if side.file:
        return "", PurePosixPath(side.file).name
    connection = grants.folded(side.connection or "")
    try:
        return connection, side.query or ".".join(part.text.casefold() for part in split(side.table or ""))
    except SourceError:
        return connection, side.table or ""


def _to_change(visit: Visit, trace_id: str) -> TraceRow:
    row = find_trace(visit, trace_id)
    if not may_change(visit, row):
        raise NotAllowed("Only its author and admins can change a trace, and only if they see all of it.")
    return row
