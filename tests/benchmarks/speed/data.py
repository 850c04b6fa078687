"""The benchmark's tables: TPC-H orders, and a target in another row order with planted differences."""

import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path("build/bench").resolve()
KEY = "o_orderkey"
# One key in 2,000 is lost and one is changed.
LOST, CHANGED = f"hash({KEY}) % 2000 = 0", f"hash({KEY}) % 2000 = 1"


def rival(program):
    """The other tools have an environment of their own, since they pin other versions of DuckDB."""
    home = FOLDER / "rivals"
    if not (home / "bin" / "tpchgen-cli").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        requirements = Path(__file__).with_name("rivals.txt")
        subprocess.run([home / "bin" / "pip", "install", "--quiet", "-r", requirements], check=True)
    return home / "bin" / program


def _made(name, query):
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        part = path.with_stem("part")
        settings = f"SET enable_progress_bar = false; SET temp_directory = '{FOLDER}/spill'; SET memory_limit = '8GB'"
        # In a process of its own, since a child's peak memory starts at its parent's.
        script = "import duckdb, sys; duckdb.execute(sys.argv[1])"
        subprocess.run([sys.executable, "-c", script, f"{settings}; COPY ({query()}) TO '{part}'"], check=True)
        part.rename(path)
    return path


def source(rows, ending="parquet"):
    raw = FOLDER / "tpch"

    def query():
        scale = str(max(rows / 1_500_000, 0.01) * 1.001)
        subprocess.run([rival("tpchgen-cli"), "parquet", "-q", "-s", scale, "-T", "orders", "-o", raw], check=True)
        return f"FROM '{raw}/orders.parquet' LIMIT {rows}"

    path = _made(f"source_{rows}.{ending}", query)
    shutil.rmtree(raw, ignore_errors=True)
    return path


def orders(rows, ending="parquet", *, every_row=False):
    ours = source(rows)
    change = f"o_totalprice + if({every_row} OR {CHANGED}, (1 + hash(o_comment) % 97)::INTEGER, 0)"
    query = f"""
        SELECT * REPLACE (({change})::DECIMAL(15, 2) AS o_totalprice) FROM '{ours}'
        WHERE NOT {LOST} ORDER BY hash({KEY} + 1)"""
    return source(rows, ending), _made(f"target_{rows}{'_all' * every_row}.{ending}", lambda: query)


def workbooks(rows=200_000):
    paths = [FOLDER / f"{side}_{rows}.xlsx" for side in ("source", "target")]
    for table, path in zip(orders(rows), paths, strict=True):
        if not path.exists():
            subprocess.run([sys.executable, Path(__file__).with_name("as_workbook.py"), table, path], check=True)
    return paths


def wide(rows=100_000, columns=500):
    kinds = (
        "(hash(i, {0}) % 100000)::BIGINT",
        "((hash(i, {0}) % 1000000) * 0.01)::DECIMAL(12, 2)",
        "'v' || hash(i, {0}) % 5000",
    )
    values = ", ".join(f"{kinds[at % 3].format(at)} AS v{at}" for at in range(columns - 1))
    ours = _made("source_wide.parquet", lambda: f"SELECT i AS {KEY}, {values} FROM range({rows}) t(i)")
    changed = f"SELECT * REPLACE (if({CHANGED}, v1 + 1, v1)::DECIMAL(12, 2) AS v1) FROM '{ours}' WHERE NOT {LOST}"
    return ours, _made("target_wide.parquet", lambda: f"{changed} ORDER BY hash({KEY} + 1)")
