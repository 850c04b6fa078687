"""The commands as whole processes, and the Python API."""

import json
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from recon_core import compare
from tests.support.tables import agreement_for

RECON = Path(sys.executable).with_name("recon")


@pytest.fixture
def recon(tmp_path, monkeypatch):
    monkeypatch.setenv("RECON_HOME", str(tmp_path / "home"))
    for name, text in {
        "a": "id,v\n1,1.50\n2,2.00\n",
        "b": "id,v\n1,1.5\n2,2\n",
        "c": "id,v\n1,9\n",
        "d": "id\n1\n2\n",
    }.items():
        (tmp_path / f"{name}.csv").write_text(text)
    return lambda *words: subprocess.run([RECON, *words], cwd=tmp_path, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("other", "code", "word"), [("b", 0, "RECONCILED"), ("c", 1, "DIFFERENT"), ("d", 3, "INCOMPLETE")]
)
def test_the_exit_code_is_the_verdict(recon, other, code, word, tmp_path):
    done = recon("compare", "a.csv", f"{other}.csv", "--key", "id")
    assert (done.returncode, done.stdout.split(":")[0], done.stderr) == (code, word, "")
    assert not (tmp_path / "home").exists()


def test_json_stands_alone_and_every_difference_is_written(recon, tmp_path):
    done = recon("compare", "a.csv", "c.csv", "--key", "id", "--json", "--differences", "out.jsonl")
    assert json.loads(done.stdout)["bridge"]["v"]["missing"] == "-2.00"
    lines = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [(line["kind"], line["key"], line["source"]) for line in lines] == [
        ("only_in_source", {"id": "2"}, {"v": "2.00"}),
        ("changed", {"id": "1"}, {"v": "1.50"}),
    ]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("compare a.csv nope.csv --key id", "no file nope.csv"),
        ("compare a.csv b.csv", "--key"),
        ("compare a.csv b.csv --key id --differences b.csv", "one of the files"),
        ("compare a.csv --wrong", "--wrong"),
        ("run nope.yaml --no-store", "Cannot read the agreement"),
        ("run a.csv --no-store --as-of soon", "not a date"),
    ],
)
def test_an_error_is_a_few_plain_lines(recon, words, cause):
    done = recon(*words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_a_crash_does_not_exit_1():
    script = "import recon_core.cli as cli; cli.app = lambda **_: 1 / 0; cli.main()"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=False).returncode == 2


def test_run_fills_in_the_period_and_parameters_and_stores_the_run(recon, tmp_path):
    terms = "window: {column: at, period: chosen}\nparameters: {n: number}\ncolumns: {v: {source_sql: v * :n}}"
    agreement_for(tmp_path, "id,at,v\n1,2026-05-02,2\n2,2026-06-02,2\n", "id,at,v\n1,2026-05-02,6\n", terms)
    given = ["--start", "2026-05-01", "--end", "2026-06-01", "--param", "n=3"]
    done = recon("run", "agreement.yaml", *given)
    assert (done.returncode, "/result?run=" in done.stderr) == (0, True)
    assert recon("run", "Test", *given, "--require-agreed").returncode == 2


def test_keys_lists_candidates(recon):
    assert recon("keys", "a.csv").stdout.startswith("Best key: id\n")


def test_comparing_files_loads_neither_the_store_nor_pandas(recon, tmp_path):
    script = "import sys, recon_core.cli; recon_core.compare('a.csv', 'c.csv', 'id'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not {"sqlalchemy", "pandas", "streamlit", "sqlglot"} & set(loaded.stdout.split())


def test_the_api_takes_frames_and_arrow_tables():
    frame = pd.DataFrame({"v": [0.1, None, 3.0], "mixed": [1, "a", 2**70], "kind": pd.Categorical(["x", "y", "x"])})
    frame.index.name = "id"
    table = pa.table(
        {
            "id": [0, 1, 2],
            "v": [Decimal("0.10"), None, Decimal(4)],
            "mixed": ["1", "a", str(2**70)],
            "kind": list("xyx"),
        }
    )
    result = compare(frame, table, key=["id"])
    assert (result.verdict, result.counts.changed, result.findings[0].column) == ("different", 1, "v")
    assert result.differences()[["id", "kind", "source.v", "target.v"]].values.tolist() == [
        ["2", "changed", "3", "4.00"]
    ]


def test_a_doubt_about_a_reading_names_the_option_that_settles_it(recon, tmp_path):
    (tmp_path / "us.csv").write_text("id,day\n1,04/09/2025\n")
    (tmp_path / "iso.csv").write_text("id,day\n1,2025-04-09\n")
    words = ("compare", "us.csv", "iso.csv", "--key", "id")
    done = recon(*words)
    assert (done.returncode, "(source.read.day_first=false)" in done.stdout) == (3, True)
    assert recon(*words, "--read", "source.read.day_first=false").returncode == 0
    assert recon(*words, "--read", "source.day_first=true").returncode == 1
    assert "is not a side" in recon(*words, "--read", "left.day_first=true").stderr
    assert compare(tmp_path / "us.csv", tmp_path / "iso.csv", "id", read={"source": {"day_first": True}}).failing
