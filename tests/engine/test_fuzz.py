"""Damaged input gives a result or a plain error: never a crash, and never a pass for rows that were altered."""

import io
import json
import os
import random
import re
import zipfile
from contextlib import suppress

import openpyxl
import pyarrow.parquet as pq
import pytest
import xlrd

from recon_core import Agreement, ReconError
from recon_core.sources.sql.guard import check_expression, check_query
from tests.sources.test_files import CLEAN, FORMS
from tests.support.tables import run_tables

AGREEMENT = """name: Orders
timezone: Europe/Berlin
source: &side {file: a.csv, read: {decimal: ",", nulls: [n/a], encoding: utf-8}, roll_up: {amount: sum}}
target: {connection: w, table: t, owner: a@example.com}
key: [id]
window: {column: day, start: 2026-09-01, end: 2026-10-01 06:00, reach: 3d}
parameters: {rate: number}
columns:
  amount: {round: 2, tolerance: {absolute: 0.01, agreed_by: a@example.com, reason: Rounding}}
  status: {map: {P: paid}, ignore_case: true}
metadata: {ticket: [1, {a: b}]}
"""
SQL = [
    "amount * :rate > 1.5 AND name LIKE 'Z%' OR day BETWEEN DATE '2025-01-01' AND '2026-01-01'",
    "CASE WHEN id IN (1, 2) THEN round(amount / 3, 2) ELSE coalesce(length(lpad(name, 9, '0')), -1) END = 4",
    "extract(year FROM day + INTERVAL 1 DAY) <> 2025 OR CAST(id AS VARCHAR) || 'x' IS NOT NULL",
]
PIECES = [
    *"{}[](),:;'\"\\\n\t\0*&!?|-#%$`.",
    "<<: *side",
    "!!binary ",
    "null",
    "1e999",
    "9" * 50,
    "\ud800",
    " SELECT ",
    "--",
]


def mutated(r, original, pieces):
    for _ in range(r.randint(1, 3)):
        at, span = r.randrange(len(original) + 1), r.choice([0, 1, 1, 5, 30])
        copied = original[(start := r.randrange(len(original) + 1)) : start + r.randint(1, 12)]
        original = original[:at] + r.choice([original[:0], copied, r.choice(pieces)]) + original[at + span :]
    return original


def test_the_agreement_loader():
    r, loaded = random.Random(1), 0
    for _ in range(1200):
        with suppress(ReconError):
            agreement = Agreement.from_yaml(mutated(r, AGREEMENT, PIECES))
            loaded += 1
            assert Agreement.from_dict(agreement.to_dict()).digest == agreement.digest
    assert 20 < loaded < 1100


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "mysql", "snowflake", "bigquery"])
def test_the_sql_guard(dialect):
    r, passed = random.Random(dialect), 0
    for _ in range(300):
        text = mutated(r, r.choice(SQL), PIECES)
        for check, whole in ((check_expression, text), (check_query, f"SELECT a FROM t WHERE {text}")):
            with suppress(ReconError):
                check(whole, dialect, "It").sql({"rate": "1"}).encode()
                passed += 1
    assert 10 < passed < 550


def test_sql_that_passes_the_guard(tmp_path):
    r, ran = random.Random(2), 0
    for _ in range(120):
        population = mutated(r, r.choice(SQL), PIECES[:-3]).replace(":rate", "2")
        with suppress(ReconError):
            check_expression(population, "duckdb", "It")
            ran += 1
            run_tables(tmp_path, CLEAN, CLEAN, on_source=f"population: {json.dumps(population)}")
    assert ran > 10


@pytest.mark.parametrize(
    "name", ["german.csv", "wide.tsv", "packed.zip", "lines.jsonl", "plain.xlsx", "old.xls", "odd [name]*.parquet"]
)
def test_the_file_readers(name, tmp_path):
    r, noticed = random.Random(name), 0
    for _ in range(int(os.environ.get("RECON_TEST_FUZZ", 12))):
        damaged = mutated(r, FORMS[name], [b"\0", b"\xff", b'"', b"\n", b";", b"\r", b"9" * 50])
        (tmp_path / name).write_bytes(damaged)
        try:
            passed = run_tables(tmp_path, tmp_path / name, CLEAN).verdict == "reconciled"
        except ReconError:
            passed = False
        noticed += not passed
        assert not passed or values_in(name, damaged) == values_in(name, FORMS[name])
    assert noticed


def values_in(name, content):
    """What a file holds, by another reader than Recon's. Damage that passes must have left this as it was."""
    if name.endswith(".zip"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return archive.read(archive.namelist()[0])
    if name.endswith(".xlsx"):
        return list(openpyxl.load_workbook(io.BytesIO(content)).active.values)
    if name.endswith(".xls"):
        sheet = xlrd.open_workbook(file_contents=content, logfile=io.StringIO()).sheet_by_index(0)
        return [sheet.row_values(at) for at in range(sheet.nrows)]
    if name.endswith(".parquet"):
        return pq.read_table(io.BytesIO(content)).to_pylist()
    return re.findall(rb"[0-9A-Za-z-]", content)
