"""Fixtures for homes on either store. RECON_TEST_STORE=postgresql puts every test's `home` on PostgreSQL."""

import os
import shutil
import subprocess
import tempfile
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import text

from recon_core.errors import ReconError
from recon_core.store import Home
from tests.support.programs import free_port, require


def on_both_stores(test):
    return pytest.mark.usefixtures("home")(
        pytest.mark.parametrize("home", ["sqlite", "postgresql"], indirect=True)(test)
    )


def store_of(request):
    return getattr(request, "param", os.environ.get("RECON_TEST_STORE"))


@pytest.fixture(scope="session")
def postgres_server():
    """The address of a PostgreSQL server that lives as long as the tests."""
    pg_ctl = require("pg_ctl", "postgresql", sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory(prefix="recon-postgres-") as folder:
        if user:
            shutil.chown(folder, user)

        def control(*words):
            command = [pg_ctl, "-D", f"{folder}/data", *words]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        control("init", "-o", "--auth=trust --username=recon --no-sync --encoding=UTF8 --no-locale")
        control("start", "-w", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        try:
            yield f"postgresql://recon@127.0.0.1:{port}"
        finally:
            control("stop", "-m", "immediate")


def new_store(request, kind):
    """The address of an empty store of this kind, which for the embedded one is no address."""
    if kind != "postgresql":
        return ""
    server, name = request.getfixturevalue("postgres_server"), f"home_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server}/{name}"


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


@pytest.fixture
def home(request, tmp_path):
    url = new_store(request, store_of(request))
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
