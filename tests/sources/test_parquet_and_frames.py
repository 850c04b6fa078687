"""Every row, column and digit of a Parquet folder or a data frame is read, or the side is refused."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recon_core import ReconError, compare
from tests.support.tables import Sql, blocking, changed_keys, run_tables


def part(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)
    return path


def parts(folder, *values):
    for at, array in enumerate(values, 1):
        part(folder / f"{at}.parquet", id=[at], v=array)
    return folder


def decimal(value, precision, scale):
    return pa.array([Decimal(value)], (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale))


@pytest.mark.parametrize("given", ["lake", "lake/orders", "lake/orders/data/month=1", "link"])
@pytest.mark.parametrize(
    ("log", "named"),
    [
        ("_delta_log/0.json", "Delta"),
        ("metadata/00001-5f2c.metadata.json", "Iceberg"),
        ("metadata/v2.gz.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_spark_metadata/0", "Spark stream"),
    ],
)
def test_a_table_that_only_its_log_describes_is_refused(log, named, given, tmp_path):
    file = part(tmp_path / "lake/orders/data/month=1/a.parquet", id=[1])
    (tmp_path / "lake/orders" / log).parent.mkdir()
    (tmp_path / "lake/orders" / log).write_text("{}")
    (tmp_path / "link").symlink_to(file.parent)
    with pytest.raises(ReconError, match=f"{named}.*Export a snapshot"):
        run_tables(tmp_path, tmp_path / given, "id\n1\n")


@pytest.mark.parametrize("v", [pa.array([5]), decimal("5", 76, 38)], ids=["scanned", "wide"])
def test_every_part_is_read_with_its_partition(v, tmp_path):
    folder = tmp_path / "v=9" / "orders"
    part(folder / "_site=a%2Fb/1.parquet", id=[1], v=v)
    part(folder / "_site=odd[1]/2.parquet", id=[2], v=v)
    part(folder / "_site=__HIVE_DEFAULT_PARTITION__/3.parquet", id=[3], v=v)
    (folder / "_site=linked").symlink_to(part(tmp_path / "elsewhere/4.parquet", id=[4], v=v).parent)
    (folder / "_site=a%2Fb/5.parquet").symlink_to(part(tmp_path / "_site=not/5.parquet", id=[5], v=v))
    part(folder / "_temporary/0/6.parquet", id=[6], v=v)
    (folder / ".1.parquet.crc").write_text("crc")
    result = run_tables(tmp_path, folder, "id,v,_site\n1,5,a/b\n2,5,odd[1]\n3,5,\n4,5,linked\n5,5,a/b\n")
    assert (result.verdict, result.counts.equal) == ("reconciled", 5)


def test_a_part_with_a_hidden_name_is_a_doubt(tmp_path):
    part(parts(tmp_path / "orders", [5]) / "_late/2.parquet", id=[2], v=[6])
    assert blocking(run_tables(tmp_path, tmp_path / "orders", "id,v\n1,5\n")) == {"hidden_files:source"}


@pytest.mark.parametrize(("to", "cause"), [("gone", "links to nothing"), (".", "leads back")])
def test_a_link_that_leads_nowhere_is_refused(to, cause, tmp_path):
    (parts(tmp_path / "orders", [5]) / "more").symlink_to(to)
    with pytest.raises(ReconError, match=cause):
        run_tables(tmp_path, tmp_path / "orders", "id,v\n1,5\n")


def test_a_folders_name_does_not_overwrite_a_column(tmp_path):
    part(tmp_path / "orders/month=01/a.parquet", id=[1], month=[1])
    assert run_tables(tmp_path, tmp_path / "orders", "id,month\n1,1\n").verdict == "reconciled"
    part(tmp_path / "orders/month=2/a.parquet", id=[2], month=[3])
    assert changed_keys(run_tables(tmp_path, tmp_path / "orders", "id,month\n1,1\n2,2\n")) == ["2"]


MOMENT = datetime(2026, 1, 2, 3, 4, 5)
UNITED = {
    "scales": (decimal("2", 9, 0), decimal("7.49", 9, 2), "2", "7.49"),
    "scales of 38 digits": (decimal("9" * 38, 38, 0), decimal("7.49", 38, 2), "9" * 38, "7.49"),
    "only a fraction": (decimal("2", 38, 0), decimal("-0.49", 2, 2), "2", "-0.49"),
    "a later wide part": (decimal("2", 9, 0), decimal("1e-38", 76, 38), "2", "1e-38"),
    "wide scales": (decimal("2", 76, 0), decimal("7.49", 76, 38), "2", "7.49"),
    "integer and decimal": ([2**63 - 1], decimal("1e-30", 38, 30), str(2**63 - 1), "1e-30"),
    "signs": (pa.array([-1], pa.int8()), pa.array([2**32 - 1], pa.uint32()), "-1", str(2**32 - 1)),
    "signs of 64 bits": ([-1], pa.array([2**64 - 1], pa.uint64()), "-1", str(2**64 - 1)),
    "integer and text": ([7], ["A7"], "7", "A7"),
    "no type": (pa.array([None]), [1.5], "", "1.5"),
    "an empty part's type": (pa.array([None], pa.float64()), [MOMENT], "", str(MOMENT)),
    "date and timestamp": ([date(2026, 1, 2)], [MOMENT], "2026-01-02 00:00:00", str(MOMENT)),
    "time units": ([MOMENT], pa.array([1], pa.timestamp("ns")), str(MOMENT), "1970-01-01 00:00:00.000000001"),
    "zones": (
        pa.array([0], pa.timestamp("ms", "Asia/Tokyo")),
        pa.array([1], pa.timestamp("ns", "UTC")),
        "1970-01-01 09:00:00+09:00",
        "1970-01-01 00:00:00.000000001Z",
    ),
    "times of day": ([time(1)], pa.array([1], pa.time64("ns")), "01:00:00", "00:00:00.000000001"),
    "duration units": (
        pa.array([10**10], pa.duration("s")),
        pa.array([-1], pa.duration("ns")),
        "2777777:46:40",
        "-00:00:00.000000001",
    ),
    "lists": ([[Decimal("2" * 38)]], [[Decimal("7.49")]], f"[{'2' * 38}]", "[7.49]"),
    "a later wide list": ([[2]], [[Decimal("7" * 50)]], "[2]", f"[{'7' * 50}]"),
    "an empty part's fields": (pa.array([None], pa.struct({"a": pa.int8()})), [{"b": 2}], "", '"{""b"":2}"'),
    "lists of durations": (
        pa.array([[5]], pa.list_(pa.duration("s"))),
        pa.array([[5]], pa.list_(pa.duration("ns"))),
        '"[""00:00:05""]"',
        '"[""00:00:00.000000005""]"',
    ),
}


@pytest.mark.parametrize("case", UNITED)
def test_parts_of_unlike_types_keep_every_digit(case, tmp_path):
    first, second, *texts = UNITED[case]
    for order in (1, -1):
        folder = parts(tmp_path / f"order{order}", *[first, second][::order])
        result = run_tables(tmp_path, folder, "id,v\n1,{}\n2,{}\n".format(*texts[::order]))
        assert (result.verdict, result.counts.equal) == ("reconciled", 2)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([2**53 + 1], [0.5]),
        (pa.array([0.1], pa.float32()), [0.1]),
        (decimal("1", 76, 38), [0.1]),
        ([MOMENT], [MOMENT.replace(tzinfo=UTC)]),
        ([datetime(9999, 12, 31)], pa.array([1], pa.timestamp("ns"))),
        ([5], [timedelta(seconds=5)]),
        ([True], [2]),
    ],
)
def test_parts_that_no_type_holds_exactly_are_refused(first, second, tmp_path):
    with pytest.raises(ReconError, match="`v` in unlike types"):
        run_tables(tmp_path, parts(tmp_path / "orders", first, second), "id,v\n")


@pytest.mark.parametrize("v", [pa.array([5]), decimal("5", 76, 38)], ids=["scanned", "wide"])
def test_a_column_that_only_a_later_part_has_is_read(v, tmp_path):
    part(parts(tmp_path / "orders", v) / "2.parquet", took=[timedelta(seconds=1.5)], V=v, id=[2])
    assert blocking(run_tables(tmp_path, tmp_path / "orders", "id,v\n1,5\n2,5\n")) == {"unpaired:took"}
    assert run_tables(tmp_path, tmp_path / "orders", "id,v,took\n1,5,\n2,5,00:00:01.5\n").verdict == "reconciled"


def frame(*values):
    return pd.DataFrame({"id": range(len(values)), "v": pd.Series(values, dtype=object)})


@pytest.mark.parametrize(
    ("first", "ours", "theirs"),
    [
        (date(2026, 1, 1), MOMENT, MOMENT.replace(hour=9)),
        (pd.Timestamp(0), pd.Timestamp(1), pd.Timestamp(2)),
        (pd.Timedelta(0), pd.Timedelta(1), pd.Timedelta(2)),
        (timedelta(0), timedelta(seconds=1.2), timedelta(seconds=-1.2)),
        (timedelta(0), timedelta(microseconds=5), 5),
        (time(1), time(2), time(2, tzinfo=UTC)),
    ],
)
def test_a_frames_objects_are_not_cut_to_the_type_of_the_first(first, ours, theirs):
    assert changed_keys(compare(frame(first, ours), frame(first, theirs), key="id")) == ["1"]
    assert compare(frame(first, ours), frame(first, ours), key="id").verdict == "reconciled"


def test_a_frames_durations_read_as_a_file_writes_them(tmp_path):
    spans = pd.DataFrame({"id": [1, 2, 3], "v": pd.to_timedelta(["36h", "-1.25s", None])})
    (tmp_path / "b.csv").write_text("id,v\n1,36:00:00\n2,-00:00:01.25\n3,\n")
    assert compare(spans, tmp_path / "b.csv", key="id").verdict == "reconciled"
    assert compare(spans.astype({"v": "category"}), tmp_path / "b.csv", key="id").verdict == "reconciled"


@pytest.mark.parametrize(("ours", "theirs", "changed"), [("ab", "ax", ["2"]), ((7, 3), (4, 9), [])])
def test_an_index_with_no_name_is_data_unless_it_counts_rows(ours, theirs, changed, tmp_path):
    source, target = (pd.DataFrame({"id": [1, 2]}, index=list(index)) for index in (ours, theirs))
    target.to_parquet(tmp_path / "b.parquet")
    for other in (target, tmp_path / "b.parquet"):
        result = compare(source, other, key="id")
        assert (changed_keys(result), blocking(result)) == (changed, set())


def test_a_padded_partition_equals_a_declared_number_but_no_other_code(tmp_path):
    for month in ("01", "11"):
        (folder := tmp_path / "parts" / f"month={month}").mkdir(parents=True)
        pq.write_table(pa.table({"id": [int(month)]}), folder / "a.parquet")
    numbers = Sql("FROM (VALUES (1, 1), (11, 11)) t(id, month)")
    assert run_tables(tmp_path, tmp_path / "parts", numbers).verdict == "reconciled"
    assert run_tables(tmp_path, tmp_path / "parts", "id,month\n1,001\n11,11\n").counts.changed == 1


def test_decimals_in_split_streams_are_read(tmp_path):
    table = pa.table({"id": [1], "v": pa.array([Decimal("1.50")], pa.decimal128(20, 2))})
    pq.write_table(table, tmp_path / "a.parquet", use_dictionary=False, column_encoding={"v": "BYTE_STREAM_SPLIT"})
    assert run_tables(tmp_path, tmp_path / "a.parquet", "id,v\n1,1.5\n").verdict == "reconciled"


@pytest.mark.parametrize("day", [2**31 - 1, 2**32 - 1, 200_000_000])
def test_an_int96_time_beyond_any_calendar_gets_a_plain_answer(day, tmp_path):
    table = pa.table({"id": [1], "at": pa.array([0], pa.timestamp("us"))})
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pq.write_table(table, path := tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, **plain)
    epoch = (2_440_588).to_bytes(4, "little")
    path.write_bytes(path.read_bytes().replace(epoch, day.to_bytes(4, "little")))
    with pytest.raises(ReconError, match="holds a time that no calendar has"):
        run_tables(tmp_path, path, "id,at\n1,1970-01-01 00:00:00\n")
