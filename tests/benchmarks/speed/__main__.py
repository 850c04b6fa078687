"""Runs Recon and each baseline in turn, checks that their counts agree, and reports time and peak memory.

python -m tests.benchmarks.speed [WORK ...] [--repeat N]. Tables and the other tools are kept under build/bench.
"""

import argparse
import compileall
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import permutations
from statistics import median

import psycopg

from tests.benchmarks.speed import contenders as tools
from tests.benchmarks.speed import data
from tests.support.servers import running_postgresql

MILLION = 1_000_000
COLUMNS = """o_orderkey bigint PRIMARY KEY, o_custkey bigint, o_orderstatus text, o_totalprice numeric(15, 2),
    o_orderdate date, o_orderpriority text, o_clerk text, o_shippriority int, o_comment text"""


@contextmanager
def files(make, *rivals):
    pair = make()
    yield [tool(*pair) for tool in (tools.recon, *rivals)]


@contextmanager
def databases(table):
    ours, theirs = data.orders(MILLION, "csv")
    with running_postgresql() as server:
        urls = {"source": server.url, "target": f"{server.url}_target"}
        with psycopg.connect(server.url, autocommit=True) as link:
            link.execute(f"CREATE DATABASE {urls['target'].rpartition('/')[2]}")
        for url, name, path in (
            (urls["source"], "orders", ours),
            (urls["target"], table, ours if table == "same" else theirs),
        ):
            with psycopg.connect(url, autocommit=True) as link:
                link.execute(f"CREATE TABLE {name} ({COLUMNS})")
                with link.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv, HEADER)") as copy:
                    copy.write(path.read_bytes())
                link.execute(f"VACUUM ANALYZE {name}")
        agreement = data.FOLDER / "databases.yaml"
        agreement.write_text(
            f"name: Orders\nsource: {{connection: source, table: orders}}\n"
            f"target: {{connection: target, table: {table}}}"
        )
        yield [tools.recon_run(agreement, urls), tools.reladiff(urls, table)]


def few_differ(*_):
    return replace(tools.recon(*data.orders(10 * MILLION)), name="recon, 0.1% differing", counts=lambda output: None)


def beside_clean(ending):
    def clean(*_):
        return replace(tools.recon(*data.orders(2 * MILLION, ending)), name="recon, clean", counts=lambda output: None)

    return clean


@contextmanager
def demo():
    yield [tools.first_demo()]


@contextmanager
def matching(ending):
    (passes, keyed), (tenth, _) = data.bank(MILLION, ending), data.bank(MILLION // 10, ending)
    others = {"recon, by a key": keyed, "recon, 100,000 rows": tenth}
    yield [
        tools.recon_run(passes, {}),
        *(replace(tools.recon_run(path, {}), name=name, counts=lambda output: None) for name, path in others.items()),
    ]


@contextmanager
def excel():
    yield [tools.excel_download(*data.orders(100_050, every_row=True))]


def measured(contenders, turn):
    """The rounds go through every order, since a tool's time depends on what ran just before it."""
    orders = list(permutations(range(len(contenders))))
    runs = {at: contenders[at].measure() for at in orders[turn % len(orders)]}
    return [runs[at] for at in sorted(runs)]


WORK = {
    "parquet": partial(files, partial(data.orders, 10 * MILLION), tools.baseline),
    "rivals": partial(files, partial(data.orders, 10 * MILLION), tools.datadiffer, tools.datacompy),
    "all-differ": partial(files, partial(data.orders, 10 * MILLION, every_row=True), tools.baseline, few_differ),
    "csv": partial(files, partial(data.orders, MILLION, "csv"), tools.baseline),
    "written-csv": partial(files, data.as_people_write, beside_clean("csv")),
    "repeated-csv": partial(files, partial(data.half_the_keys_twice, "csv"), beside_clean("csv")),
    "repeated-parquet": partial(files, partial(data.half_the_keys_twice, "parquet"), beside_clean("parquet")),
    "demo": demo,
    "workbooks": partial(files, data.workbooks, tools.calamine),
    "wide": partial(files, data.wide, tools.baseline),
    "changed-columns": partial(files, data.all_columns_changed),
    "excel": excel,
    "matching": partial(matching, "csv"),
    "matching-parquet": partial(matching, "parquet"),
    "postgres": partial(databases, "changed"),
    "postgres-equal": partial(databases, "same"),
    "start": partial(files, partial(data.orders, 10, "csv"), lambda *_: tools.imports()),
    "parquet-100m": partial(files, partial(data.orders, 100 * MILLION), lambda *pair: tools.baseline(*pair, "4GB")),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("work", nargs="*", help=", ".join(WORK))
parser.add_argument("--repeat", type=int, default=3)
parser.add_argument("--earlier", metavar="FOLDER", help="also run the version of Recon whose source is there")
options = parser.parse_args()
# As installing does for the other tools, whatever PYTHONDONTWRITEBYTECODE says.
compileall.compile_dir("recon_core", quiet=1)
print("| Work | Tool | Seconds | CPU seconds | Peak GB | Recon's time over this one's |\n|---|---|---|---|---|---|")
for work in options.work or WORK:
    with WORK[work]() as contenders:
        contenders += [tools.earlier(contenders[0], options.earlier)] if options.earlier else []
        rounds = [measured(contenders, turn) for turn in range(options.repeat)]
    counts = {run.counts for runs in rounds for run in runs if run.counts}
    assert len(counts) <= 1, f"The tools disagree on {work}: {counts}"
    ours = median(runs[0].seconds for runs in rounds)
    for contender, runs in zip(contenders, zip(*rounds, strict=True), strict=True):
        seconds, cpu = median(run.seconds for run in runs), median(run.cpu for run in runs)
        peak = max(run.gigabytes for run in runs)
        print(
            f"| {work} | {contender.name} | {seconds:.2f} | {cpu:.2f} | {peak:.2f} | {ours / seconds:.2f} |", flush=True
        )
