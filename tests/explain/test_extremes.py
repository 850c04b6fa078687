"""No value is so large, small or odd that explaining it fails."""

import random
from datetime import date, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recon_core import compare

NUMBERS = [0, 1, -1, 0.01, 12.5, 1e-20, 1e-59, 1e-300, 5e-324, 1e18, 1e20, 1e59, -1e59, 1e300, 1e308]
NUMBERS += [float("nan"), float("inf"), -float("inf")]
DAYS = [date(1, 1, 2), date(999, 5, 1), date(1900, 1, 1), date(2026, 2, 28), date(2098, 12, 31), date(9999, 11, 1)]
TEXTS = ["", " ", "'", "\\", "%", "a.b", "1e5", "0000", "2026-13", "9999-12", "ß", "😀", "x" * 300]
COLUMNS = {"amount": NUMBERS, "hour": NUMBERS, "year": NUMBERS, "day": DAYS, "seen": DAYS, "period": TEXTS}
TYPES = {"day": pa.date32(), "seen": pa.timestamp("us"), "period": pa.string()}


def near(name, value, step):
    if name in ("day", "seen"):
        day = value + timedelta(days=step)
        return datetime(day.year, day.month, day.day) if name == "seen" else day
    return value + "z" * step if name == "period" else float(value) * (1 + step)


@pytest.mark.parametrize("seed", range(15))
def test_every_difference_gets_a_finding(tmp_path, seed):
    rng = random.Random(seed)
    pools = {name: rng.sample(COLUMNS[name], rng.randint(1, 4)) for name in rng.sample(sorted(COLUMNS), 3)}
    rows = [
        (at, {name: (rng.choice(pool), rng.randint(0, 8)) for name, pool in pools.items()})
        for at in range(rng.choice([6, 60]))
    ]
    keys, stuck = ["id", *rng.choice([[], [*pools][:1]])], rng.random() < 0.5

    def edited(name, value, step):
        if rng.random() < 0.4 or name in keys:
            return value, step
        return (pools[name][0], 0) if stuck else rng.choice([(value, step + 1), (rng.choice(pools[name]), step)])

    target = [
        (at if rng.random() < 0.8 else at + 10**15, {name: edited(name, *cell) for name, cell in cells.items()})
        for at, cells in rows
        if cells[min(pools)][0] != pools[min(pools)][-1] or seed % 3
    ]
    for side, own in (("source", rows), ("target", [*target, (-1, rows[0][1])])):
        columns = {
            name: pa.array([near(name, *cells[name]) for _, cells in own], TYPES.get(name, pa.float64()))
            for name in pools
        }
        pq.write_table(pa.table({"id": [at for at, _ in own], **columns}), tmp_path / f"{side}.parquet")
    result = compare(tmp_path / "source.parquet", tmp_path / "target.parquet", key=keys)
    assert result.verdict != "reconciled"
    assert sum(each.differences for each in result.findings) >= result.counts.differences > 0
