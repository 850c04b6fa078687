from datetime import date, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from recon_core import compare
from recon_core.comparison import ambiguous, match, parts
from recon_core.explain import differences_writer
from recon_core.result.differences import Filter

KEYS = {
    "integers": lambda n: n - 100,
    "decimals": lambda n: Decimal(n - 100) / 8,
    "long numbers": lambda n: Decimal(n - 100) * 10**33,
    "text": lambda n: ["it's, ", "NULL", "é\\", "['"][n % 4] + str(n),
    "dates": lambda n: date(2026, 1, 1) + timedelta(n),
    "bytes": lambda n: bytes([n, 0, 92]),
}


def sides(key):
    """Of 200 keys, 7 is lost, 150 is changed, 200 is new, and one row has no key."""
    source = [{"shop": 1, "id": key(n), "v": n} for n in range(200)]
    target = [{"shop": 1, "id": key(n), "v": n + (n == 150)} for n in range(200, -1, -1) if n != 7]
    return pa.Table.from_pylist([*source, {"shop": 1, "id": None, "v": 0}]), pa.Table.from_pylist(target)


@pytest.fixture
def used(monkeypatch):
    conditions, key_parts = [], parts.key_parts
    monkeypatch.setattr(parts, "_CELLS_PER_PART", 130)

    def recorded(*given):
        rounds = key_parts(*given)
        conditions.extend(part for each in rounds for part in each)
        return rounds

    monkeypatch.setattr(match, "key_parts", recorded)
    return conditions


@pytest.mark.parametrize("kind", KEYS)
def test_ranges_of_the_key_hold_every_row_once(kind, used):
    counts = compare(*sides(KEYS[kind]), key=["shop", "id"]).counts
    assert len(used) == 5
    assert not any("hash" in each for each in used)
    found = counts.only_in_source, counts.only_in_target, counts.changed, counts.equal, counts.null_keys
    assert found == (1, 1, 1, 198, 1)


def test_a_short_wide_table_is_joined_in_two_parts_at_once(used, monkeypatch):
    monkeypatch.setattr(parts, "_CELLS_PER_PART", 1000)
    monkeypatch.setattr(parts, "_CELLS_FOR_TWO_CORES", 500)
    counts = compare(*sides(KEYS["integers"]), key="id").counts
    assert len(used) == 2
    assert (counts.only_in_source, counts.only_in_target, counts.changed, counts.equal) == (1, 1, 1, 198)


def test_a_key_whose_columns_have_few_values_is_split_by_its_hash(used):
    rows = [{**{f"k{at}": n >> at & 1 for at in range(7)}, "v": n} for n in range(128)]
    changed = [{**row, "v": row["v"] + (row["v"] % 10 == 0)} for row in rows[1:]]
    counts = compare(pa.Table.from_pylist(rows), pa.Table.from_pylist(changed), key=list(rows[0])[:7]).counts
    assert len(used) > 2
    assert all("hash" in each for each in used)
    assert (counts.only_in_source, counts.changed, counts.equal) == (1, 12, 115)


def test_differences_too_many_to_sort_are_each_on_one_page(monkeypatch):
    monkeypatch.setattr(match, "MOST_IN_ORDER", 10)
    monkeypatch.setattr(differences_writer, "MOST_IN_ORDER", 10)
    source = pa.table({"id": range(300), "v": range(300)})
    rows = compare(source, pa.table({"id": range(50, 350), "v": [-1] * 300}), key="id").rows
    for where, expected in ((None, range(350)), (Filter(column="v"), range(50, 300))):
        pages = [each for offset in range(0, 350, 100) for each in rows.page(where, offset=offset, limit=100)]
        assert sorted(int(each.key["id"]) for each in pages) == list(expected)


@pytest.mark.parametrize("first", [0, -20, -(2**63), 2**63 - 99])
@pytest.mark.parametrize("extra", [[], [0], [98], [None], [None, None]])
def test_a_bitmap_of_integer_keys_misses_none_that_repeats_or_is_empty(first, extra, monkeypatch):
    monkeypatch.setattr(ambiguous, "_MANY_ROWS", 0)
    keys = [None if each is None else first + each for each in (*range(0, 100, 2), *extra)]
    table = pa.table({"id": pa.array(keys, pa.int64()), "v": [1] * len(keys)})
    counts = compare(table, table, key="id").counts
    assert (counts.ambiguous_keys, counts.equal) == (len(set(extra)), 50 - len(set(extra) - {None}))
