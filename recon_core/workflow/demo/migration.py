"""The demo's group of tables and its trace, over two SQLite files of generated rows."""

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from recon_core import workflow
from recon_core.agreement import Agreement
from recon_core.store.home import DEMO_DATABASES
from recon_core.workflow import connections, groups, traces
from recon_core.workflow.demo.data import FINANCE, WAREHOUSE

RUNS = 5
SqliteTables = Mapping[str, tuple[str, Sequence[tuple[object, ...]]]]  # by name, the columns and the rows


def build(admin: workflow.User, steward: workflow.User, owners: Sequence[workflow.User]) -> None:
    for name, tables in _databases().items():
        path = _written(admin.home.path / DEMO_DATABASES / f"{name}.sqlite", tables)
        connections.add(admin, name, connections.ConnectionForm("sqlite", {"database": str(path)}), everyone=True)
    shop = groups.Schema("shop", "main", "*", "Shop", FINANCE)
    staging = groups.Schema("lake", "main", "stg_*", "Staging", WAREHOUSE)
    group_id = groups.create(steward, "Shop migration", groups.Plan(shop, staging))
    groups.prepare(steward, group_id)
    made = {m.title: m.reconciliation_id for m in groups.group(steward, group_id).members if m.reconciliation_id}
    stops = [("Staging", "stg_sales"), ("Sales model", "fct_sales"), ("Revenue report", "rpt_revenue")]
    source, model, report = ({"label": a, "table": b, "connection": "lake", "owner": WAREHOUSE} for a, b in stops)
    renamed = {"sale_id": {"target": "sale_key"}, "loaded_at": {"role": "ignore"}}
    steps = (
        {"name": "Sales model", "source": source | {"owner": FINANCE}, "target": model, "columns": renamed},
        {"name": "Revenue report", "source": model, "target": report | {"owner": FINANCE}},
    )
    agreements = (
        Agreement.from_dict({**terms, "key": [key], "grain": "One row per sale"})
        for terms, key in zip(steps, ("sale_id", "sale_key"), strict=True)
    )
    onward = [workflow.save_agreement(steward, each).reconciliation_id for each in agreements]
    for owner in owners:
        groups.approve(owner, group_id, dict.fromkeys(made.values(), 1))
        for each in onward:
            workflow.approve(owner, each, 1)
    groups.run(steward, group_id)
    for each in onward:
        workflow.start_run(steward, each)
    workflow.run_queued(steward.home)
    traces.save(steward, "Shop to revenue report", [made["sales"], *onward])


def _databases() -> dict[str, SqliteTables]:
    customers = [(at, f"Customer {at}", ("DE", "FR", "NL")[at % 3]) for at in range(1, 121)]
    products = [(f"P-{at:03}", f"Product {at}", 5 + at * 7 % 90) for at in range(1, 61)]
    sales = [(f"S-{1000 + at}", "store" if at % 10 else "partner", 20 + at * 37 % 400) for at in range(1, 301)]
    shop: SqliteTables = {
        "customers": ("customer_id INTEGER PRIMARY KEY, name TEXT, country TEXT", customers),
        "products": ("sku TEXT PRIMARY KEY, name TEXT, price INTEGER", products),
        "sales": ("sale_id TEXT PRIMARY KEY, channel TEXT, amount INTEGER", sales),
        "vouchers": ("code TEXT PRIMARY KEY, percent INTEGER", [("SPRING", 10)]),
    }
    in_cents = [(sku, name, price * 100) for sku, name, price in products]
    staged: SqliteTables = {"customers": ("", customers), "products": ("", in_cents), "sales": ("", sales)}
    lake: SqliteTables = {
        f"stg_{name}": (f"{shop[name][0]}, loaded_at TEXT", [(*row, "2026-01-05 02:00:00") for row in rows])
        for name, (_, rows) in staged.items()
    }
    modelled = ("sale_key TEXT, channel TEXT, amount INTEGER", [row for row in sales if row[1] != "partner"])
    return {"shop": shop, "lake": {**lake, "fct_sales": modelled, "rpt_revenue": modelled}}


def _written(path: Path, tables: SqliteTables) -> Path:
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as db, db:
        for name, (columns, rows) in tables.items():
            db.execute(f"CREATE TABLE {name} ({columns})")
            db.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(rows[0]))})", rows)
    return path
