"""What the `join` strategy costs a PostgreSQL server, beside a hand-written full outer join. Linux only.

python -m tests.benchmarks.join_cost [ROWS]. Times are the processor seconds of the server's own processes.
"""

import os
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median

from recon_core.engine.api import run_unstored
from tests.strategies.test_pushdown import between, orders
from tests.support.databases import PostgreSQL
from tests.support.servers import running_postgresql

COMPARED = ("customer", "status", "amount", "day", "clerk", "remark")


def status(process):
    return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()


def cost(work):
    """The server counts a connection's time once that has ended."""
    before = sum(map(int, status(postmaster)[13:15]))
    answer = work()
    time.sleep(0.5)
    return (sum(map(int, status(postmaster)[13:15])) - before) / os.sysconf("SC_CLK_TCK"), answer


def alone(sql):
    with db.connection.open() as session:
        return session.fetch(sql, "Benchmark")


rows = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
with running_postgresql() as server:
    db = PostgreSQL(server.url)
    postmaster = status(db.execute("SELECT pg_backend_pid()")[0][0])[1]
    (_, source), (_, same) = orders(db, rows), orders(db, rows)
    _, changed = orders(db, rows, lost="n % 2000 = 1", changed="n % 2000 = 7")
    for key in ("no index", "primary keys"):
        for table in (source, same, changed):
            if key == "primary keys":
                db.execute(f"ALTER TABLE {table} ADD PRIMARY KEY (id)")
            db.execute(f"VACUUM ANALYZE {table}")
        for name, target in (("equal", same), ("0.1% differing", changed)):
            unlike = " OR ".join(f"s.{column} IS DISTINCT FROM t.{column}" for column in ("id", *COMPARED))
            by_hand = f"SELECT s.id, t.id FROM {source} s FULL JOIN {target} t ON s.id = t.id WHERE {unlike}"
            terms = between(db.connection, source, target, key=["id"])
            rounds = [(cost(lambda: alone(by_hand)), cost(lambda: run_unstored(*terms))) for _ in range(9)]  # noqa: B023
            (_, found), (_, result) = rounds[0]
            assert (result.strategy, result.counts.differences) == ("join", len(found))
            theirs, ours = (median(each[at][0] for each in rounds) for at in (0, 1))
            print(f"{key}, {name}: by hand {theirs:.2f} s, Recon's whole run {ours:.2f} s ({ours / theirs:.2f} times)")
            parts = Counter()
            for each in (each for each in result.transfer.statements if source in each.sql or target in each.sql):
                parts[each.purpose] += cost(lambda: alone(each.sql))[0] if "Learn" not in each.purpose else 0  # noqa: B023
            print(
                "".join(f"    {purpose}: {seconds:.2f} s\n" for purpose, seconds in parts.items() if seconds > 0.1),
                end="",
            )
