"""Each fault ends in a plain error, with no secret in it and no partial table behind it."""

import socket
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress

import pytest

from recon_core import duck
from recon_core.errors import Cancelled, SourceError
from recon_core.sources.databases import Connection
from recon_core.sources.databases.bigquery.session import BigQuerySession
from recon_core.sources.databases.errors import Fault
from recon_core.sources.databases.snowflake.session import SnowflakeSession
from tests.support.programs import free_port, until
from tests.support.servers import HOST, PASSWORD, USER

REAL = ["postgresql", "mysql", "mariadb"]
SERVERS = [*REAL, "snowflake", "bigquery"]
# The warehouses' clients would go on trying for minutes.
IMPATIENT = {"snowflake": "&attempts=1", "bigquery": "&retry_seconds=1"}


@pytest.fixture
def served(request, database):
    """A database on a server that the tests started, and its port."""
    db = database(request.param)
    if db.engine in IMPATIENT and not db.emulated:
        pytest.skip("needs the emulator")
    return db, request.getfixturevalue(f"{db.engine}_server").port


def at_port(served, port):
    db, own = served
    return Connection("billing", db.connection.url.replace(str(own), str(port)) + IMPATIENT.get(db.engine, ""))


def with_option(db, option):
    return Connection("billing", f"{db.connection.url}{'&' if '?' in db.url else '?'}{option}")


def endless(db):
    table, column = db.table_sql(db.load("thousand", {"id": "int"}, [(at,) for at in range(1000)])), db.quote("id")
    return f"FROM {table} a, {table} b, {table} c, {table} d WHERE a.{column} + b.{column} <> c.{column} + d.{column}"


@contextmanager
def relay(port):
    """Passes bytes on to the test's own server. Once `budget[0]` bytes have come back, it drops every connection."""
    budget, sockets = [float("inf")], []

    def pump(source, target, counted):
        with suppress(OSError):
            while data := source.recv(4096):
                budget[0] -= len(data) * counted
                if budget[0] < 0:
                    break
                target.sendall(data)
        for each in (source, target):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def accept():
        with suppress(OSError):
            while True:
                sockets.extend(pair := (listener.accept()[0], socket.create_connection((HOST, port))))
                for arguments in ((*pair, False), (*pair[::-1], True)):
                    threading.Thread(target=pump, args=arguments, daemon=True).start()

    with socket.create_server((HOST, 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1], budget
        listener.shutdown(socket.SHUT_RDWR)
    for each in sockets:
        each.close()


@pytest.mark.parametrize("served", [*REAL, "snowflake"], indirect=True)
def test_a_wrong_password(served, caplog):
    caplog.set_level("DEBUG")
    connection = Connection("billing", served[0].url.replace(PASSWORD, "not-the-password"))
    with pytest.raises(
        SourceError, match=r"The connection `billing` refused the login \(.+\)\. Ask an admin"
    ) as caught:
        connection.open()
    told = "".join(traceback.format_exception(caught.value, limit=0))
    assert "not-the-password" not in told + repr(connection) + connection.identity + caplog.text


@pytest.mark.parametrize("served", SERVERS, indirect=True)
def test_a_server_that_is_not_there(served):
    with pytest.raises(SourceError, match="could not be reached") as caught:
        at_port(served, free_port()).open()
    assert PASSWORD not in str(caught.value)


@pytest.mark.parametrize("db", REAL, indirect=True)
def test_needs_only_the_right_to_select(db):
    granted, hidden = (db.load(name, {"id": "int"}, [(1,)], ("id",)) for name in ("granted", "hidden"))
    user = db.new_name("reader")
    account, login = (user, "PASSWORD") if db.engine == "postgresql" else (f"{user}@'{HOST}'", "IDENTIFIED BY")
    db.execute(f"CREATE USER {account} {login} '{PASSWORD}'")
    db.execute(f"GRANT SELECT ON {granted} TO {account}")
    with Connection("billing", db.url.replace(f"//{USER}:", f"//{user}:")).open() as session:
        with pytest.raises(SourceError, match=r"does not allow this \(.+\)\. Ask the database's owner to grant"):
            session.fetch(f"SELECT id FROM {hidden}", "test")
        relation = session.table(granted)
        assert (relation.primary_key, session.fetch(f"SELECT id FROM {relation.sql}", "test")) == (("id",), [(1,)])


def test_a_busy_server_is_tried_again(database, monkeypatch):
    db = database("postgresql")
    db.execute(f"CREATE USER {(user := db.new_name('waiting'))} PASSWORD '{PASSWORD}' CONNECTION LIMIT 0")
    monkeypatch.setattr(time, "sleep", lambda _: db.execute(f"ALTER USER {user} CONNECTION LIMIT 1"))
    connection = Connection("billing", db.url.replace(f"//{USER}:", f"//{user}:"))
    with connection.open() as session:
        assert session.fetch("SELECT 1", "test") == [(1,)]
        with pytest.raises(SourceError, match="is too busy"):
            connection.open()


@pytest.mark.parametrize("served", [*REAL, "snowflake"], indirect=True)
def test_a_timeout(served):
    rest = endless(served[0])
    with with_option(served[0], "statement_timeout=1").open() as session:
        selected = [("COUNT(*)", session.query("SELECT 1 AS n").columns[0])]
        with pytest.raises(SourceError, match="took longer than its time limit"):
            session.fetch_into(duck.connect(), "t", selected, rest, "test")


@pytest.mark.parametrize("served", SERVERS, indirect=True)
def test_a_connection_cut_mid_stream_leaves_no_table(served):
    db, port = served
    name = db.load("long", {"v": "text"}, [(f"{at} " * 50,) for at in range(1500)])
    local = duck.connect()
    with relay(port) as (relayed, budget), at_port(served, relayed).open() as session:
        relation = session.table(name)
        budget[0] = 100_000
        with pytest.raises(SourceError, match="was cut off before it had answered in full"):
            session.fetch_into(local, "t", [(db.quote("v"), relation.columns[0])], f"FROM {relation.sql}", "test")
    assert local.execute("SHOW TABLES").fetchall() == []


@pytest.mark.parametrize("landing", [False, True], ids=["fetch", "land"])
def test_cancel_ends_the_wait_and_the_session(db, landing):
    rest = endless(db)
    with db.connection.open() as session, ThreadPoolExecutor(1) as pool:
        selected = [("COUNT(*)", session.query("SELECT 1 AS n").columns[0])]
        if landing:
            running = pool.submit(session.fetch_into, duck.connect(), "t", selected, rest, "endless")
        else:
            running = pool.submit(session.fetch, f"SELECT COUNT(*) {rest}", "endless")
        while session.statements[-1].purpose != "endless":
            time.sleep(0.01)
        assert wait([running], timeout=0.5).not_done
        session.cancel()
        assert isinstance(running.exception(timeout=60), Cancelled)
        with pytest.raises(Cancelled):
            session.fetch("SELECT 1", "test")


@pytest.mark.parametrize("db", REAL, indirect=True)
def test_a_cancelled_query_ends_on_the_server_too(db):
    rest = endless(db)
    listing = {
        "postgresql": "SELECT query FROM pg_stat_activity WHERE state = 'active'",
        "mysql": "SELECT info FROM information_schema.processlist",
    }[db.connection.engine]

    def is_running():
        return any(sql and rest in sql for (sql,) in db.execute(listing))

    with db.connection.open() as session, ThreadPoolExecutor(1) as pool:
        pool.submit(session.fetch, f"SELECT COUNT(*) {rest}", "endless")
        until(is_running)
        session.cancel()
        until(lambda: not is_running())  # while the session is still open, since closing it could end the query too


@pytest.mark.parametrize("db", REAL, indirect=True)
def test_a_local_fault_stops_the_stream_and_spares_the_session(db, monkeypatch):
    from recon_core.sources import arrow

    def full_disk(_db, _into, _schema, batches):
        next(iter(batches))
        raise OSError("No space left on device")

    monkeypatch.setattr(arrow, "store_batches", full_disk)
    # MySQL works out all but one table of a join before it sends a row, so this has only two.
    table = db.load("many", {"id": "int"}, [(at,) for at in range(100_000)])
    rest = f"FROM {table} a, {table} b"
    with db.connection.open() as session:
        with pytest.raises(OSError, match="No space"):
            session.fetch_into(duck.connect(), "t", [("a.id", session.query("SELECT 1 AS n").columns[0])], rest, "test")
        assert session.fetch("SELECT 1", "test") == [(1,)]


@pytest.mark.parametrize(
    ("engine", "problem", "fault"),
    [
        ("snowflake", {"errno": 606}, Fault.IDLE),
        ("snowflake", {"errno": 390186}, Fault.LOGIN),
        ("bigquery", {"errors": [{"reason": "responseTooLarge"}]}, Fault.SIZE),
        ("bigquery", {"errors": [{"reason": "jobBackendError"}]}, Fault.BUSY),
    ],
)
def test_a_fault_that_no_emulator_gives(engine, problem, fault):
    session = {"snowflake": SnowflakeSession, "bigquery": BigQuerySession}[engine](Connection("w", ""), "test", False)
    assert session._fault(type("Refusal", (Exception,), problem)()) is fault
