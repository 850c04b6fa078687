"""Change, drop or add one row, under any terms and in any shape of file, and the sides never reconcile."""

import csv
import json
import tempfile
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import cycle
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from recon_core import Agreement, ReconError, reconcile

AGREED = {"agreed_by": "owner@example.com", "reason": "Rounding"}
NAMES = ["id", "day", "amount", "code", "refunded"]
# Small sets, so that keys look like totals or headers, amounts like sums, and dates and codes read two ways.
KEYS = ["Ash", "Elm", "Oak", "Total", "Grand total", "Sum", "amount", "7", "A1", "zz"]
DAYS = [date(2025, 4, 9), date(2025, 9, 4), date(2025, 5, 6), date(2025, 6, 5), date(2025, 5, 23)]
AMOUNTS = [Decimal(each) for each in ("1", "2", "3", "6", "25", "25000", "1.105", "1105", "-3", "0")]
CODES = ["12E3", "1.20E+04", "12000", "4000.10", "4000.1", "007", "7"]
MARKED_CODE = "AB7"
FORMS = [",", ";", "\t", "xlsx", "parts", "jsonl"]
ROW = st.fixed_dictionaries(
    {"day": st.sampled_from(DAYS), "amount": st.sampled_from(AMOUNTS), "code": st.sampled_from(CODES)}
)
TERMS = [
    {},
    {"key": []},
    {"columns": {"amount": {"round": 2}}},
    {"columns": {"amount": {"tolerance": {"absolute": "0.01", **AGREED}}}},
    {"columns": {"amount": dict.fromkeys(("source_sql", "target_sql"), "if(year(refunded) = 2025, 0, amount)")}},
    {"columns": {"amount": dict.fromkeys(("source_sql", "target_sql"), "amount - refunded")}},
    {"columns": {"code": {"trim": True, "ignore_case": True, "sensitive": True}}},
    {"window": {"column": "day", "start": "2025-01-01", "end": "2026-01-01"}},
    {"source": {"population": "refunded IS NULL OR year(refunded) < 2025"}},
    {"source": {"roll_up": {"amount": "sum"}}},
    {"updated_at": "stamp", "settle": "1h"},
    {"total_by": ["code"], "allow_empty": True},
]


@dataclass(frozen=True)
class Shape:
    form: str
    dates: str
    numbers: str
    title: bool
    total: bool
    extra: str  # what becomes of one row in the file that has it

    def text(self, value):
        if isinstance(value, Decimal):
            written = f"{value:f}" if self.numbers == "plain" else f"{value:,f}"
            return written.translate(str.maketrans(",.", ".,")) if self.numbers == "comma" else written
        return value.strftime(self.dates) if type(value) is date else "" if value is None else str(value)

    def lines(self, names, rows):
        total = {"id": "Total", "amount": sum(row["amount"] for row in rows)}
        body = [[row.get(name) for name in names] for row in (*rows, *([total] if self.total and rows else []))]
        if self.extra == "above the header" and len(body) > 1:
            return [body[0], names, *body[1:]]
        return [*([["Open items"], []] if self.title else []), names, *body]

    def save(self, path, names, rows):
        path = path.with_suffix({"xlsx": ".xlsx", "parts": "", "jsonl": ".jsonl"}.get(self.form, ".csv"))
        if self.form == "xlsx":
            book, moved = openpyxl.Workbook(), 1 if self.extra == "on a second sheet" and len(rows) > 1 else 0
            for line in self.lines(names, rows[moved:]):
                book.active.append(line)
            if moved:
                more = book.create_sheet("Sheet (2)")
                more.append(names)
                more.append([rows[0][name] for name in names])
            book.save(path)
        elif self.form == "parts":  # each with the least scale that its own amounts need
            path.mkdir()
            for at, row in enumerate(rows):
                amount = pa.array([row["amount"]], pa.decimal128(38, -row["amount"].as_tuple().exponent))
                pq.write_table(
                    pa.table({name: [row[name]] for name in names} | {"amount": amount}), path / f"{at}.parquet"
                )
        elif self.form == "jsonl":
            path.write_text("".join(json.dumps({n: self.text(row[n]) for n in names}) + "\n" for row in rows))
        else:
            with path.open("w", newline="") as file:
                lines = ([self.text(cell) for cell in line] for line in self.lines(names, rows))
                csv.writer(file, delimiter=self.form).writerows(lines)
        return str(path)


SHAPE = st.builds(
    Shape,
    form=st.sampled_from(FORMS),
    dates=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y"]),
    numbers=st.sampled_from(["plain", "point", "comma"]),
    title=st.booleans(),
    total=st.booleans(),
    extra=st.sampled_from(["", "", "above the header", "on a second sheet"]),
).filter(lambda shape: (shape.form, shape.numbers) != (",", "comma"))  # such a file needs `decimal` to be set


@st.composite
def altered_tables(draw):
    keys = draw(st.lists(st.sampled_from(KEYS), min_size=2, max_size=6, unique=True))
    rows = [{"id": key, **draw(ROW), "refunded": None} for key in keys]
    at = draw(st.sampled_from([0, len(rows) - 1]) | st.integers(0, len(rows) - 1))
    rows[(at + 1) % len(rows)]["code"] = MARKED_CODE
    change = draw(st.sampled_from(["drop", "repeat", "day", "amount", "code"]))
    if change in ("drop", "repeat"):
        return rows, [*rows[:at], *([rows[at]] * 2 if change == "repeat" else []), *rows[at + 1 :]]
    values = {"day": DAYS, "amount": AMOUNTS, "code": CODES}[change]
    value = draw(st.sampled_from([each for each in values if each != rows[at][change]]))
    return rows, [*rows[:at], rows[at] | {change: value}, *rows[at + 1 :]]


def read_alike(tables, shapes):
    """Whether the altered column says the same to any reader, as 04/09 does that is day first in one file only."""
    name = next((name for name in NAMES if len({tuple(row[name] for row in rows) for rows in tables}) > 1), "id")
    source, target = ([shape.text(row[name]) for row in rows] for rows, shape in zip(tables, shapes, strict=True))
    return source == target


@settings(max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(altered_tables(), st.booleans(), st.tuples(SHAPE, SHAPE), st.sampled_from(TERMS))
def test_one_altered_row_never_reconciles(tables, reverse, shapes, terms):
    tables = tables[::-1] if reverse else tables
    assume(not read_alike(tables, shapes))
    assume(not ("roll_up" in terms.get("source", {}) and rolls_up_alike(*tables)))
    assert verdict(tables, shapes, terms) != "reconciled"


@pytest.mark.parametrize(
    ("form", "terms"), list(zip(cycle(FORMS), (each for each in TERMS if "amount - refunded" not in str(each))))
)
def test_without_the_alteration_they_do(form, terms):
    """So that the property above cannot hold just because nothing is ever read."""
    rows = [{"id": "Ash", "day": DAYS[-1], "amount": Decimal("0.5"), "code": MARKED_CODE, "refunded": None}]
    rows += [rows[0] | {"id": key, "amount": amount} for key, amount in zip(KEYS[1:3], AMOUNTS[5:], strict=False)]
    shapes = Shape(form, "%d/%m/%Y", "point", True, True, ""), Shape(";", "%Y-%m-%d", "comma", False, False, "")
    assert verdict((rows, rows), shapes, terms) == "reconciled"


def verdict(tables, shapes, terms):
    stamp = {"stamp": f"{datetime.now(UTC) - timedelta(minutes=1):%Y-%m-%d %H:%M}"} if "settle" in terms else {}
    with tempfile.TemporaryDirectory() as folder:
        files = {
            side: {"file": shape.save(Path(folder, side), [*NAMES, *stamp], [row | stamp for row in rows])}
            for side, shape, rows in zip(("source", "target"), shapes, tables, strict=True)
        }
        try:
            return reconcile(Agreement.from_dict({"name": "One row", "key": ["id"], **files}).amended(terms)).verdict
        except ReconError as refusal:
            return str(refusal)


def rolls_up_alike(source, target):
    """A second line of zero adds nothing."""
    return len(source) > len(target) and sum(row["amount"] for row in source) == sum(row["amount"] for row in target)
