"""Which agreements form a chain, and who may see and change it."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from recon_core.agreement import SIDES, Side
from recon_core.errors import SourceError
from recon_core.result import Both
from recon_core.sources.databases.relation import split
from recon_core.store.tables import BoundaryRow, ReconciliationRow, TraceRow, VersionRow
from recon_core.workflow.base import access
from recon_core.workflow.base.access import (
    UserTransaction,
    can_see,
    find_version,
    not_found,
    read_as,
    visible_to,
    write_as,
)
from recon_core.workflow.base.errors import NotAllowed, Refused
from recon_core.workflow.base.validation import MAX_NAME, clean_text, storable
from recon_core.workflow.traces.values import ChainLink, TraceName
from recon_core.workflow.versions.saving import agreement_of
from recon_core.workflow.views.admin import User

_MOST_SUGGESTED = 20


def listed(me: User) -> tuple[TraceName, ...]:
    """The traces of which the person may see at least one boundary, by name."""
    with read_as(me) as tx:
        seen = select(BoundaryRow.trace_id).join(ReconciliationRow).where(visible_to(tx.person))
        found = tx.db.scalars(select(TraceRow).where(TraceRow.id.in_(seen)).order_by(TraceRow.name))
        return tuple(TraceName(row.id, row.name) for row in found)


def links(me: User) -> tuple[ChainLink, ...]:
    """The reconciliations that the person can put in a chain, by name."""
    with read_as(me) as tx:
        return tuple(link_of(find_version(tx.db, row)) for row in tx.reconciliations())


def suggested(me: User) -> list[tuple[ChainLink, ...]]:
    """The longest chains in which each target is the next source, without those that are saved already."""
    found = links(me)
    with read_as(me) as tx:
        saved = [chain_of(tx.db, each) for each in tx.db.scalars(select(TraceRow.id)).all()]
    targets = {link.places.target for link in found}
    growing: list[tuple[ChainLink, ...]] = [(link,) for link in reversed(found) if link.places.source not in targets]
    chains: list[tuple[ChainLink, ...]] = []
    while growing and len(chains) < _MOST_SUGGESTED:
        chain = growing.pop()
        longer = [(*chain, link) for link in found if link not in chain and chain[-1].leads_to(link)]
        growing += longer
        if not longer and len(chain) > 1 and [link.id for link in chain] not in saved:
            chains.append(chain)
    return chains


def save(me: User, name: str, chain: Sequence[str], trace_id: str | None = None) -> str:
    """`chain` holds reconciliations' ids, from the source onwards. Returns the trace's id."""
    with write_as(me) as tx:
        tx.require_steward("make a trace")
        row = _to_change(tx, trace_id) if trace_id else TraceRow(author_id=tx.person.id)
        ids = [tx.reconciliation(each).id for each in chain]
        if len(ids) < 2 or len(set(ids)) < len(ids):
            raise Refused("A trace needs two or more reconciliations, each once. Choose them in the data's order.")
        row.name = clean_text(name, "trace's name", limit=MAX_NAME)
        tx.db.add(row)
        tx.db.flush()
        tx.db.execute(delete(BoundaryRow).filter_by(trace_id=row.id))
        tx.db.add_all(BoundaryRow(trace_id=row.id, place=at, reconciliation_id=e) for at, e in enumerate(ids))
        tx.record("trace.saved", row.id, name=row.name, chain=ids)
        return row.id


def remove(me: User, trace_id: str) -> None:
    """Forget the chain. Its reconciliations stay."""
    with write_as(me) as tx:
        row = _to_change(tx, trace_id)
        tx.db.execute(delete(BoundaryRow).filter_by(trace_id=row.id))
        tx.db.delete(row)
        tx.record("trace.removed", row.id, name=row.name)


def chain_of(db: Session, trace_id: str) -> list[str]:
    ordered = select(BoundaryRow.reconciliation_id).filter_by(trace_id=trace_id).order_by(BoundaryRow.place)
    return list(db.scalars(ordered))


def find_trace(tx: UserTransaction, trace_id: str) -> TraceRow:
    row = tx.db.get(TraceRow, storable(trace_id))
    if row is None or not any(can_see(tx.db, tx.person, each) for each in chain_of(tx.db, row.id)):
        raise not_found("trace")
    return row


def may_change(tx: UserTransaction, row: TraceRow) -> bool:
    whole = all(can_see(tx.db, tx.person, each) for each in chain_of(tx.db, row.id))
    return whole and tx.is_steward and (tx.is_admin or row.author_id == tx.person.id)


def link_of(version: VersionRow) -> ChainLink:
    agreement = agreement_of(version)
    sides = [agreement.side(side) for side in SIDES]
    return ChainLink(
        id=version.reconciliation_id,
        name=version.reconciliation.name,
        labels=Both(*map(agreement.label, SIDES)),
        tables=Both(*(own.file or f"{own.table or 'a query'} in {own.connection}" for own in sides)),
        places=Both(*map(_place, sides)),
    )


def _place(side: Side) -> tuple[str, str]:
    if side.file:
        return "", PurePosixPath(side.file).name
    connection = access.normalise_name(side.connection or "")
    try:
        return connection, side.query or ".".join(part.text.casefold() for part in split(side.table or ""))
    except SourceError:
        return connection, side.table or ""


def _to_change(tx: UserTransaction, trace_id: str) -> TraceRow:
    row = find_trace(tx, trace_id)
    if not may_change(tx, row):
        raise NotAllowed("Only its author and admins can change a trace, and only if they see all of it.")
    return row
