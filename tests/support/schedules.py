"""A scheduled reconciliation of two tables in a test database."""

from datetime import UTC, date, datetime
from decimal import Decimal

from sqlalchemy import update

from recon_core import workflow
from recon_core.agreement import Agreement
from recon_core.store.tables import ScheduleRow
from recon_core.workflow import connections
from tests.support import homes

COLUMNS = {"order_id": "int", "ordered_at": "date", "amount": "decimal(10,2)"}
ROWS = [(day, date(2024, 9, day), Decimal(10 * day)) for day in (2, 3, 4)]


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def connected(team, database, monkeypatch, **changes):
    """The id of an agreed reconciliation of the previous day. The target lacks the order of 3 September 2024."""
    monkeypatch.setenv("RECON_CONNECTION_SHOP", database.url)
    connections.grant(team.admin, "shop", everyone=True)
    sides = {
        side: {"file": None, "connection": "shop", "table": database.load(side, COLUMNS, rows)}
        for side, rows in (("source", ROWS), ("target", ROWS[::2]))
    }
    window = {"column": "ordered_at", "period": "previous_day"}
    terms = homes.terms(name="Daily orders", timezone="Europe/Berlin", window=window, **sides, **changes)
    reconciliation_id = workflow.save_agreement(team.steward, Agreement.from_dict(terms)).reconciliation_id
    homes.approve_latest(team, reconciliation_id)
    return reconciliation_id


def nightly(team, database, monkeypatch, **changes):
    reconciliation_id = connected(team, database, monkeypatch, **changes)
    workflow.set_schedule(team.steward, reconciliation_id, "0 2 * * *", "Europe/Berlin")
    return reconciliation_id


def due_at(team, moment):
    """As if no worker had run since just before that tick, which is given in UTC."""
    with team.home.write() as db:
        db.execute(update(ScheduleRow).values(next_at=utc(moment)))
