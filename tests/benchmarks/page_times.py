"""CPU time of the result page with millions of differences, and of the lists with many runs, against the demo's.

    python -m tests.benchmarks.page_times FOLDER [DIFFERENCES] [RUNS]

The homes in FOLDER are built once and used again. Each figure is the median CPU time of a rerun that the page's own
caches of counts and rows have not seen, over all threads of the process.
"""

import logging
import os
import shutil
import statistics
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import duckdb
import streamlit as st
from sqlalchemy import insert
from streamlit.testing.v1 import AppTest

from pages._ui import session
from recon_core import workflow
from recon_core.agreement import SIDES, Agreement
from recon_core.result import Verdict, ordering
from recon_core.result.differences import _numbers
from recon_core.store.tables import RunRow, now
from recon_core.workflow.demo import data, open_demo
from recon_core.workflow.runs import matching
from tests.support.browser import ROOT
from tests.support.pages import labelled

REPEATS = 3
LAST = "999999999"  # a page beyond the last is the last


def build(folder, differences, runs):
    """The demo, and a copy of it with one large run and many copies of a small run's row."""
    demo, large = folder / "demo", folder / "large"
    if not large.exists():
        open_demo(demo).close()
        home = open_demo(shutil.copytree(demo, large))
        me = workflow.log_in_to_demo(home, data.STEWARD).user
        like = newest(me, "Monthly orders")
        with home.write() as db:
            row = db.get_one(RunRow, like)
            same = {each.key: getattr(row, each.key) for each in RunRow.__table__.columns if each.key != "id"}
            times = ("created_at", "window_start", "window_end")
            earlier = [{name: same[name] - timedelta(days=200 + n) for name in times} for n in range(runs)]
            db.execute(insert(RunRow), [same | each for each in earlier])
        large_run(me, folder, differences)
        home.close()
    return demo, large


def large_run(me, folder, differences):
    """Every row differs: one in ten is missing, and the others have another amount."""
    files = {}
    for side in SIDES:
        path, changed = folder / f"{side}.parquet", side == "target"
        duckdb.execute(f"""COPY (
            SELECT 'SO-' || lpad(n::VARCHAR, 9, '0') AS order_id, DATE '2024-09-01' + (n % 30)::INT AS ordered_at,
                'C' || hash(n) % 9000 AS customer_id, ['DE', 'FR', 'NL'][n % 3 + 1] AS country,
                ['web', 'app'][n % 2 + 1] AS channel, 'paid' AS status,
                (hash(n) % 90000 + {"hash(n, 1) % 900 + 1" if changed else 0})::DECIMAL(12, 0) * 0.01 AS amount
            FROM range({differences}) numbers(n) WHERE {"hash(n, 2) % 10 > 0" if changed else "true"}
        ) TO '{path}'""")
        with path.open("rb") as file:
            files[side] = workflow.upload(me, path.name, file).id
        path.unlink()
    terms = {side: {"file": f"{side}.parquet"} for side in SIDES} | {"name": "Large", "key": ["order_id"]}
    version = workflow.save_agreement(me, Agreement.from_dict(terms), files=files)
    run = workflow.start_run(me, version.reconciliation_id, files)
    workflow.run_queued(me.home)
    assert workflow.run_summary(me, run.id).differences == differences


def newest(me, name):
    return next(each.last_run.id for each in workflow.overview(me) if each.name == name)


def log_in(path, email):
    os.environ["RECON_HOME"] = str(path)
    login = workflow.log_in_to_demo(open_demo(path), email)
    session.tab_token = lambda: login.token
    return login.user


def opened(page, **query):
    app = AppTest.from_file(ROOT / "pages" / "_shell.py", default_timeout=600).run().switch_page(page)
    app.query_params.update(query)
    return app.run()


def rerun_time(app, **query):
    """With nothing kept from an earlier count, search or sort, unless only the page is turned."""
    spent, kept = [], {name: app.query_params[name] for name in ("run",) if name in app.query_params}
    for _ in range(REPEATS):
        st.cache_resource.clear()
        if query.get("page") != "2":
            _numbers.cache_clear()
            ordering._block.cache_clear()
            ordering._shape_of.cache_clear()
        if query:
            app.query_params = kept | query
            app.session_state[f"tab-{kept.get('run')}"] = query.get("tab")
        start = time.process_time()
        app.run()
        spent.append(time.process_time() - start)
        assert not app.exception and not app.error, (app.exception, app.error)
    return statistics.median(spent)


def result_times(path, name):
    me = log_in(path, data.STEWARD)
    run_id = newest(me, name)
    app = opened("result.py", run=run_id)
    for tab in ("Findings", "Totals and columns", "Scope", "Sign-off", "Share", "Differences"):
        yield f"Result: {tab}", rerun_time(app, tab=tab)
    result = workflow.run(me, run_id).result
    for label, query in {
        "no filter": {},
        "sorted by key": {"sort": "source.order_id"},
        "by cause": {"cause": "transformation"},
        "by kind": {"kind": "only_in_source"},
        "by column": {"column": "amount"},
        "by finding": {"in": next(each.id for each in result.findings if each.column)},
        "by cause and kind": {"cause": "missing", "kind": "only_in_source"},
        "by key": {"key": result.rows.page(offset=result.counts.differences - 1)[0].key["order_id"]},
    }.items():
        for which, page in (("", "1"), (", next page", "2"), (", last page", LAST)):
            yield f"Differences: {label}{which}", rerun_time(app, tab="Differences", page=page, **query)


def list_times(path):
    """As an owner, for whom every one of the runs waits to be signed."""
    log_in(path, data.FINANCE)
    yield "Overview", rerun_time(opened("overview.py"))
    app = opened("history.py")
    yield "History", rerun_time(app)
    yield "History: last page", rerun_time(app, page=LAST)
    labelled(app.multiselect, "Verdict").select(Verdict.DIFFERENT)
    yield "History: by verdict", rerun_time(app)
    labelled(app.multiselect, "Sign-off").select(workflow.SignOffState.UNSIGNED)
    yield "History: and by sign-off", rerun_time(app)


def main(folder, differences="5000000", runs="10000"):
    logging.disable(logging.WARNING)
    demo, large = build(Path(folder), int(differences), int(runs))
    small, big = (
        dict([*result_times(path, name), *list_times(path)])
        for path, name in ((demo, "Monthly orders"), (large, "Large"))
    )
    print(f"{'':45}{'demo':>9}{'large':>9}{'ratio':>7}")
    for label, spent in small.items():
        print(f"{label:45}{spent * 1000:6.0f} ms{big[label] * 1000:6.0f} ms{big[label] / spent:7.1f}")


def follow_up(folder):
    """Matches the large run with itself, as a run does with the one before it."""
    me = workflow.log_in_to_demo(open_demo(Path(folder) / "large"), data.STEWARD).user
    run = matching.RunDifferences(workflow.run(me, newest(me, "Large")).result, now())
    with tempfile.TemporaryDirectory(dir=folder) as work:
        start = time.process_time()
        counts = matching.match(run, run, Path(work)).counts
        print(f"Matching {counts[workflow.Fate.OPEN]:,} differences: {time.process_time() - start:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
    follow_up(sys.argv[1])
