"""Fixtures for homes on either store. RECON_TEST_STORE=postgresql puts every test's `home` on PostgreSQL."""

import os
import shutil
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from sqlalchemy import text

from recon_core.errors import ReconError
from recon_core.store import Home, trail
from recon_core.store.home import STORE_FILE


def on_both_stores(test):
    return pytest.mark.usefixtures("home")(
        pytest.mark.parametrize("home", ["sqlite", "postgresql"], indirect=True)(test)
    )


def store_of(request):
    return getattr(request, "param", os.environ.get("RECON_TEST_STORE"))


def new_store(request, kind, template="template1"):
    """The address of an empty store of this kind, which for the embedded one is no address."""
    if kind != "postgresql":
        return ""
    url, name = request.getfixturevalue("postgresql_server").url, f"home_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    return f"{url.rpartition('/')[0]}/{name}"


def tamper(home, *statements):
    """Change the store as someone could who may drop its triggers."""
    with home.write() as db:
        if home.store_url:
            db.execute(text("SET LOCAL session_replication_role = replica"))
        else:
            for name in db.scalars(text("SELECT name FROM sqlite_master WHERE type = 'trigger'")).all():
                db.execute(text(f"DROP TRIGGER {name}"))
        for statement in statements:
            assert db.connection().exec_driver_sql(statement).rowcount, statement


_MIGRATED = {}  # for each kind of store, a closed home that holds nothing: copying its store is quicker than migrating


@pytest.fixture
def home(request, tmp_path, tmp_path_factory):
    kind = store_of(request) or "sqlite"
    if kind not in _MIGRATED:
        _MIGRATED[kind] = Home.open(tmp_path_factory.mktemp("migrated"), store_url=new_store(request, kind))
        _MIGRATED[kind].close()
    migrated = _MIGRATED[kind]
    url = new_store(request, kind, migrated.store_url.rpartition("/")[2]) if migrated.store_url else ""
    if not url:
        (tmp_path / "home").mkdir(mode=0o700)
        shutil.copy(migrated.path / STORE_FILE, tmp_path / "home")
    opened = Home.open(tmp_path / "home", store_url=url)
    yield opened
    opened.close()


def at_once(home, call, count=8):
    """The answers, and the refusals, of `count` calls that start together.

    Each gets its number and connections of its own to the store, as a separate process would.
    """
    gate = threading.Barrier(count)

    def attempt(number):
        own = Home(home.path, home.store_url)
        gate.wait(timeout=60)
        try:
            return call(own, number)
        except ReconError as refusal:
            return refusal
        finally:
            own.close()

    with ThreadPoolExecutor(count) as pool:
        ends = list(pool.map(attempt, range(count)))
    return [end for end in ends if not isinstance(end, ReconError)], [
        end for end in ends if isinstance(end, ReconError)
    ]


def first_break(db):
    """The number of the first event that is missing, altered or out of place."""
    return next((link.number for link in trail.walk(db) if link.fault), None)
