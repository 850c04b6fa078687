"""Connections for tests of the workflow and the pages, and a month end to reconcile through one."""

import io
import sqlite3
from contextlib import closing
from datetime import date, timedelta
from decimal import Decimal

import openpyxl

from recon_core import workflow
from recon_core.agreement import Agreement
from recon_core.sources.databases.bigquery import login
from recon_core.sources.databases.engines import ENGINES
from recon_core.sources.databases.fields import FIELDS
from recon_core.sources.databases.snowflake.login import method
from recon_core.workflow import connections
from recon_core.workflow.connections import Entry
from tests.support import homes

ORDER_COLUMNS = {"order_ref": "text", "ordered_on": "date", "total": "decimal(12,2)", "loaded_at": "timestamp"}


def to_fields(connection):
    """The value of every field that has one, the secret ones included."""
    address, engine, options = connection.address, connection.engine, connection.options
    values = {"user": address.username, "password": address.password, "port": address.port}
    values |= {**options, "database": address.database, "url": address._replace(password=None).render_as_string()}
    values[ENGINES[engine].host_field] = address.host or options.get("host") or options.get("unix_socket")
    if engine == "snowflake":
        values["database"], _, values["schema"] = (address.database or "").partition("/")
        values["auth"] = method(connection)
        place = ":".join(options[part] for part in ("host", "port") if part in options)
        values["endpoint"] = "host" in options and f"{options.get('protocol', 'https')}://{place}"
    elif engine == "bigquery":
        values["auth"] = login.method(connection)
    return {field.name: str(values[field.name]) for field in FIELDS[engine] if values.get(field.name)}


def entry_for(database):
    return Entry(database.connection.engine, to_fields(database.connection))


def sqlite_entry(path, rows=homes.TARGET):
    """A database whose table `orders` holds the rows of a CSV text."""
    header, *lines = (line.split(",") for line in rows.splitlines())
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"CREATE TABLE orders ({', '.join(f'{name} TEXT' for name in header)})")
        db.executemany(f"INSERT INTO orders VALUES ({', '.join('?' * len(header))})", lines)
    return Entry("sqlite", {"database": str(path)})


def insiders(team):
    return [person.email for person in (team.steward, team.source_owner, team.target_owner)]


def add(team, name, entry):
    """Granted to the steward and both owners."""
    return connections.add(team.admin, name, entry, people=insiders(team))


def table(connection, name="orders"):
    return {"file": None, "connection": connection, "table": name}


def agreed(team, files=None, **changes):
    """The id of a new reconciliation whose version 1 is agreed. `changes` give it its sides in databases."""
    version = workflow.save_agreement(team.steward, Agreement.from_dict(homes.terms(**changes)), files=files)
    homes.approve_latest(team, version.reconciliation_id)
    return version.reconciliation_id


def ran(team, reconciliation_id, files=None):
    """The summary of a run that was carried out in this process, however it ended."""
    run_id = workflow.start_run(team.steward, reconciliation_id, files).id
    workflow.run_queued(team.home)
    return workflow.run_summary(team.admin, run_id)


def orders():
    """Two a day, from January to October 2024."""
    days = [date(2024, 1, 1) + timedelta(days=at // 2) for at in range(610)]
    return [
        (f"K{1000 + at}", day, Decimal(2000 + 7 * at) + Decimal("0.30"), f"{day} 23:10:00")
        for at, day in enumerate(days)
    ]


def order_lines(month, *, from_day=1):
    """An Excel export of one month's orders, two lines each, with a title, decimal commas and a total."""
    lines = [
        [ref, line, day, amount]
        for ref, day, total, _ in orders()
        if day.month == month and day.day >= from_day
        for line, amount in ((1, Decimal("1000.10")), (2, total - Decimal("1000.10")))
    ]
    foot = ["Total", None, None, sum(line[-1] for line in lines)]
    book = openpyxl.Workbook()
    for row in (["Order lines"], [], ["Order No", "Line", "Order Date", "Net"]):
        book.active.append(row)
    for *cells, amount in (*lines, foot):
        book.active.append([*cells, f"{amount:,}".translate(str.maketrans(",.", ".,"))])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
