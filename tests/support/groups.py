"""Two SQLite databases whose tables pair, differ, lack a key and lack a partner."""

import sqlite3
from contextlib import closing

from recon_core import workflow
from recon_core.workflow import groups
from recon_core.workflow.connections import Entry
from tests.support import connections

OLD = """
CREATE TABLE orders (id INTEGER PRIMARY KEY, amount INTEGER); INSERT INTO orders VALUES (1, 10), (2, 20), (3, 30);
CREATE TABLE items (sku TEXT, name TEXT); INSERT INTO items VALUES ('a', 'x'), ('b', 'x');
CREATE TABLE hits (page TEXT); INSERT INTO hits VALUES ('home'), ('home');
CREATE TABLE staff (id INTEGER PRIMARY KEY); INSERT INTO staff VALUES (1);
"""
NEW = """
CREATE TABLE STG_ORDERS (ID INTEGER, AMOUNT INTEGER); INSERT INTO STG_ORDERS VALUES (1, 10), (2, 20);
CREATE TABLE stg_items (sku TEXT, name TEXT, etl_run TEXT); INSERT INTO stg_items VALUES ('a','x','1'), ('b','x','1');
CREATE TABLE stg_hits (page TEXT); INSERT INTO stg_hits VALUES ('home'), ('home');
CREATE TABLE stg_people (id INTEGER); INSERT INTO stg_people VALUES (1);
CREATE TABLE scratch (id INTEGER);
"""
PLAN = groups.Plan(
    groups.Schema("old", "main", owner="billing@example.com"),
    groups.Schema("new", "main", "stg_*", owner="warehouse@example.com"),
)


def execute(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def created(team, folder):
    """The id of a group that has no agreements yet."""
    for name, script in {"old": OLD, "new": NEW}.items():
        execute(folder / f"{name}.db", script)
        connections.add(team, name, Entry("sqlite", {"database": str(folder / f"{name}.db")}))
    return groups.create(team.steward, "The move", PLAN)


def agreed_and_run(team, folder):
    """The id of a group in which `items` and `hits` are reconciled, and `orders` differs."""
    group_id = created(team, folder)
    groups.prepare(team.steward, group_id)
    (keyless,) = groups.group(team.steward, group_id).having(groups.Status.NO_KEY)
    groups.set_key(team.steward, group_id, keyless.id, [])
    shown = {m.reconciliation_id: 1 for m in groups.group(team.steward, group_id).members if m.reconciliation_id}
    for owner in (team.source_owner, team.target_owner):
        groups.approve(owner, group_id, shown)
    groups.run(team.steward, group_id)
    workflow.run_queued(team.home)
    return group_id
