"""Some writers leave a wrong least or greatest value in a Parquet file's footer. No row may go unseen for that."""

import struct
from datetime import date, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recon_core.comparison import ambiguous, parts
from tests.support.tables import run_tables

IDS = [10**9 + n for n in range(90)]
DAYS = [date(2026, 1, 1) + timedelta(n) for n in range(90)]


def packed(value):
    return struct.pack("<i", (value - date(1970, 1, 1)).days) if isinstance(value, date) else struct.pack("<q", value)


def run(folder, true, said, terms="", *, ids=IDS, changed=58, sides="st", **options):
    """Three groups of 30 rows on each side. The footers of `sides` give `said` in place of `true`."""
    paths = [folder / "s.parquet", folder / "t.parquet"]
    for path in paths:
        values = [path.stem if n == changed else "same" for n in range(90)]
        pq.write_table(pa.table({"id": ids, "day": DAYS, "v": values}), path, row_group_size=30)
    for path in (each for each in paths if each.stem in sides):
        content = path.read_bytes()
        start = len(content) - 8 - struct.unpack("<I", content[-8:-4])[0]
        assert packed(true) in content[start:]
        path.write_bytes(content[:start] + content[start:].replace(packed(true), packed(said)))
    return run_tables(folder, *paths, terms, **options).counts


@pytest.mark.parametrize(("true", "said"), [(59, 35), (59, 30), (30, 59), (89, 60), (0, 29)])
def test_a_join_in_parts_sees_every_row(tmp_path, monkeypatch, true, said):
    monkeypatch.setattr(parts, "_CELLS_PER_PART", 60)
    counts = run(tmp_path, IDS[true], IDS[said])
    assert (counts.changed, counts.equal) == (1, 89)


def test_a_group_taken_for_the_wrong_part_on_one_side_still_meets_its_partners(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "_CELLS_PER_PART", 200)
    counts = run(tmp_path, IDS[59], IDS[35], sides="s")
    assert (counts.changed, counts.equal) == (1, 89)


def test_sound_statistics_are_used_though_a_key_is_empty(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "_CELLS_PER_PART", 60)
    verdicts, check = [], parts._skips_soundly
    monkeypatch.setattr(parts, "_skips_soundly", lambda *given: verdicts.append(check(*given)) or verdicts[-1])
    counts = run(tmp_path, IDS[59], IDS[59], ids=[None, *IDS[1:]])
    assert (verdicts, counts.null_keys, counts.changed, counts.equal) == ([True, True], 1, 1, 88)


@pytest.mark.parametrize("many", [0, 1000])
@pytest.mark.parametrize(("true", "said"), [(59, 31), (89, 60), (0, 29)])
def test_a_repeated_key_is_found(tmp_path, monkeypatch, many, true, said):
    monkeypatch.setattr(ambiguous, "_MANY_ROWS", many)
    counts = run(tmp_path, IDS[true], IDS[said], ids=[*IDS[:57], IDS[58], *IDS[58:]], changed=None)
    assert (counts.ambiguous_keys, counts.equal) == (1, 88)


def test_the_window_holds_its_own_rows(tmp_path):
    window = "window: {column: day, start: 2026-01-20, end: 2026-05-01}"
    assert run(tmp_path, DAYS[0], DAYS[29], window).source_rows == 71
    assert run(tmp_path, DAYS[59], DAYS[31], window.replace("01-20", "02-20")).source_rows == 40


def test_a_population_holds_its_own_rows(tmp_path):
    population = f"population: id > {IDS[50]}"
    counts = run(tmp_path, IDS[59], IDS[31], on_source=population, on_target=population)
    assert (counts.source_rows, counts.changed) == (39, 1)
