"""Real processes, each held at one step of its work and then sent a real signal."""

import os
import signal
import subprocess
import sys
import time

import psycopg
import pytest
from sqlalchemy import select

from recon_core.store import Home
from recon_core.store.tables import RunRow

HELD = """
import sys, threading, time, {module} as module
from recon_core.cli import main

def in_python(*_):
    print("held", flush=True)
    time.sleep(600)

def in_duckdb(context, *_):
    threading.Timer(0.3, lambda: print("held", flush=True)).start()
    context.db.execute("SELECT sum(hash(range)) FROM range(1000000000000000)").fetchall()

module.{step} = {hold}
main()
"""
IN_A_QUERY = {"module": "recon_core.engine.reconciling", "step": "assign", "hold": "in_duckdb"}
TERMS = "name: {}\nkey: [id]\nsource: {{file: ../a.csv}}\ntarget: {}"


@pytest.fixture
def place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, folder in (("RECON_HOME", "home"), ("TMPDIR", "tmp")):
        monkeypatch.setenv(name, str(tmp_path / folder))
    for folder in ("tmp", "out", "terms"):
        (tmp_path / folder).mkdir()
    (tmp_path / "a.csv").write_text("id,v\n1,1\n")
    (tmp_path / "b.csv").write_text("id,v\n1,2\n")
    for name in ("first", "second"):
        (tmp_path / "terms" / f"{name}.yaml").write_text(TERMS.format(name, "{file: ../b.csv}"))
    return tmp_path


def stop(script, words, number=signal.SIGTERM, wait=lambda process: process.stdout.readline()):
    how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell's background job would inherit an ignored SIGINT.
    script = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{script}"
    with subprocess.Popen([sys.executable, "-c", script, *words.split()], **how) as process:
        try:
            wait(process)
            process.send_signal(number)
            said = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert (process.returncode, said) == (2, "Error: Stopped.\n")


def left(place):
    return [path for folder in ("tmp", "out", "home/scratch", "home/runs") for path in (place / folder).glob("*")]


def states():
    with Home.open().read() as db:
        return db.scalars(select(RunRow.state)).all()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda each: each.name)
def test_a_batch_cancels_its_run_and_starts_no_other(place, number):
    stop(HELD.format(**IN_A_QUERY), "run terms --junit report.xml", number)
    assert (states(), left(place)) == (["cancelled"], [])
    assert "Stopped." in (place / "report.xml").read_text()


def test_a_run_stops_the_query_that_it_waits_for(place, postgresql_server, monkeypatch):
    monkeypatch.setenv("RECON_CONNECTION_SLOW", postgresql_server.url)
    view = f"slow_{os.getpid()}"
    (place / "terms" / "first.yaml").write_text(TERMS.format("first", f"{{connection: slow, table: {view}}}"))
    sleeping = f"SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query LIKE '%{view}%'"
    with psycopg.connect(postgresql_server.url, autocommit=True) as link:

        def until_it_sleeps(process):
            while process.poll() is None and not link.execute(sleeping).fetchall():
                time.sleep(0.05)

        link.execute(f"CREATE VIEW {view} AS SELECT 1 AS id, 1 AS v FROM pg_sleep(600)")
        stop("from recon_core.cli import main; main()", "run terms/first.yaml --no-store", wait=until_it_sleeps)
        assert (link.execute(sleeping).fetchall(), left(place)) == ([], [])
        link.execute(f"DROP VIEW {view}")


def test_compare_leaves_no_part_of_its_file(place):
    held = HELD.format(module="recon_core.report.workbook", step="insert_rows", hold="in_python")
    stop(held, "compare a.csv b.csv --key id --differences out/found.xlsx")
    assert left(place) == []


def test_backup_and_restore_leave_nothing_and_can_be_repeated(place, in_process, monkeypatch):
    Home.open()
    stop(HELD.format(module="recon_core.store.backup", step="sync", hold="in_python"), "backup out/home.zip")
    assert left(place) == []
    assert in_process("backup", "home.zip")[0] == 0
    monkeypatch.setenv("RECON_HOME", str(place / "out"))
    stop(HELD.format(module="recon_core.store.backup", step="_load", hold="in_python"), "restore home.zip")
    assert left(place) == []
    assert in_process("restore", "home.zip")[0] == 0


SIGNALLED = """
import duckdb, os, signal, threading, time, recon_core.cli as cli
from recon_core import duck

class SignalledWhileFreed:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

def in_a_clean_up(**_):
    SignalledWhileFreed()
    time.sleep(60)

def in_a_query(**_):
    db = duckdb.connect(config=dict(threads=1))  # in a run, its watcher stops the other threads
    db.execute("SET enable_progress_bar = false")
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGTERM)).start()
    try:
        with duck.raising_signals():
            db.execute("SELECT max(hash(range)) FROM range(1000000000000)")
    except Exception:
        print("taken for a crash")

cli.app = {}
cli.main()
"""


@pytest.mark.parametrize("moment", ["in_a_clean_up", "in_a_query"])
def test_a_signal_is_neither_lost_nor_taken_for_a_crash(moment):
    command = [sys.executable, "-c", SIGNALLED.format(moment)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (2, "", "Error: Stopped.\n")
