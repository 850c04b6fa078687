"""Measures the processor time that comparing and explaining take on large tables, a tenth of whose rows differ."""

import tempfile
import time
from collections import Counter
from pathlib import Path

from recon_core.engine import Inputs
from recon_core.engine.api import run_unstored
from tests.support.tables import Sql, agreement_for

EXPLAINING, WRITING = "Finding causes", "Writing the differences"
_ROWS = """
    SELECT i AS id, TIMESTAMP '2026-03-01' + to_seconds(i * 2592000 // {rows}) AS ordered_at,
        ['web', 'store', 'phone', 'partner'][1 + (hash(i, 1) % 4)::INT] AS channel,
        if(hash(i, 2) % 50 = 0, 'USD', 'EUR') AS currency, hash(i, 3) % 50 = 0 AS is_test,
        ['paid', 'open', 'void'][1 + (hash(i, 4) % 3)::INT] AS status, 'Customer ' || hash(i, 5) % 90000 AS customer,
        (hash(i, 6) % 90000 * 0.01 + 1)::DECIMAL(12, 2) AS amount, (hash(i, 7) % 900 * 0.01)::DECIMAL(12, 2) AS tax,
        (hash(md5(i::VARCHAR)) % 1000)::INT AS luck
    FROM range({rows}) t(i)"""
# A fiftieth each: an absent segment, a late end, a converted currency, damaged text, and noise.
_TARGET = """
    SELECT * EXCLUDE (luck) REPLACE (
        (round(amount * if(currency = 'USD', 0.9173, 1), 2)
            + if(luck < 12, hash(id) % 5000 * 0.01 + 1, 0))::DECIMAL(12, 2) AS amount,
        if(luck >= 980, upper(customer), customer) AS customer)
    FROM ({source}) WHERE NOT is_test AND id < {rows} * 0.98 AND luck NOT BETWEEN 100 AND 111"""


def measure(rows, repeats=3):
    """The result, and the least seconds of several runs for comparing, explaining and writing the differences."""
    source = _ROWS.format(rows=rows)
    tables = Sql(f"SELECT * EXCLUDE (luck) FROM ({source})"), Sql(_TARGET.format(source=source, rows=rows))
    with tempfile.TemporaryDirectory() as folder:
        terms = "window: {column: ordered_at, start: 2026-03-01, end: 2026-04-01}"
        agreement = agreement_for(Path(folder), *tables, terms)
        runs = [_timed(agreement) for _ in range(repeats)]
    return runs[0][0], {step: min(seconds[step] for _, seconds in runs) for step in runs[0][1]}


def _timed(agreement):
    marks = [("", time.process_time())]
    result = run_unstored(agreement, Inputs(), lambda step, done: marks.append((step, time.process_time())))
    seconds = Counter()
    for (step, start), end in zip(marks, [*(at for _, at in marks[1:]), time.process_time()], strict=True):
        seconds[{EXPLAINING: "explaining", WRITING: "writing"}.get(step, "comparing")] += end - start
    return result, seconds
