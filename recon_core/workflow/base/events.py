"""Reads the events of the audit trail."""

import json
from collections.abc import Sequence

from sqlalchemy import ColumnElement, or_, select

from recon_core.store.tables import EventRow
from recon_core.workflow.base.access import read_as
from recon_core.workflow.views.admin import Event, User


def events(me: User, *, actions: tuple[str, ...] = (), offset: int = 0, limit: int = 100) -> tuple[Event, ...]:
    """Events of the trail, newest first. Admins only. `actions` are prefixes, such as "person." or "password."."""
    with read_as(me) as tx:
        tx.require_admin("read the trail")
        query = select(EventRow).order_by(EventRow.number.desc()).offset(max(offset, 0)).limit(max(limit, 0))
        if actions:
            query = query.where(of_actions(actions))
        return tuple(map(event_view, tx.db.scalars(query)))


def event_view(row: EventRow) -> Event:
    try:
        details = dict(json.loads(row.record)["details"])
    except (ValueError, TypeError, KeyError):  # an altered trail must still be readable
        details = {}
    return Event(row.number, row.at, row.actor, row.action, row.subject, details, row.digest)


def of_actions(beginnings: Sequence[str]) -> ColumnElement[bool]:
    return or_(*(EventRow.action.startswith(each, autoescape=True) for each in beginnings))
