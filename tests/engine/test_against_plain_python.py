"""Random tables, types and terms: the engine must agree with the plain comparer on every one."""

import csv
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recon_core import Agreement, reconcile
from recon_core.comparison import ambiguous, parts
from recon_core.comparison.columns import profile
from tests.support.plain import SIDES, Case, assert_agrees

AGREED = {"agreed_by": "owner@example.com", "reason": "Noise"}
CLOCK_CHANGE = datetime(2025, 10, 25, 20)
WORDS = ["a", "A", " a", "b ", "é", "É", "", "x,y", 'q"', "NA", "null", "line\nbreak", "!a", "P", "paid"]
FLOATS = [0.1, 0.1 + 0.2, 0.3, 19.99, 1e-7, 1e22, -0.0, 0.0, 2.5, 1e300, 5e-324, float("nan"), float("inf")]
TYPES = {
    "int": (pa.int64(), lambda r: r.choice([0, 1, -1, 7, 2**63 - 1, -(2**63)])),
    "money": (pa.decimal128(12, 4), lambda r: Decimal(r.randint(-40, 40) * 25).scaleb(-4) + r.choice([0, 100])),
    "wide": (pa.decimal256(60, 20), lambda r: Decimal(f"{r.choice(['-', ''])}{'9' * 39}.{r.randint(0, 9)}{'0' * 18}5")),
    "float": (pa.float64(), lambda r: r.choice(FLOATS)),
    "cents": (pa.float64(), lambda r: r.randint(-300, 300) / 100),
    "text": (pa.string(), lambda r: r.choice(WORDS)),
    "bool": (pa.bool_(), lambda r: r.random() < 0.5),
    "date": (pa.date32(), lambda r: date(2025, 10, 24) + timedelta(days=r.randint(0, 4))),
    "naive": (
        pa.timestamp("us"),
        lambda r: CLOCK_CHANGE + timedelta(minutes=r.randint(0, 20) * 30, seconds=r.choice([0, 0.25, 3])),
    ),
    "zoned": (pa.timestamp("ns", "UTC"), lambda r: TYPES["naive"][1](r).replace(tzinfo=UTC)),
}
NUMBERS = ("money", "wide", "float", "cents")
AS_OF = datetime(2025, 11, 1, 12, tzinfo=UTC)
EXPRESSIONS = [
    ("{} - coalesce(fee, 0)", lambda amount, fee, _: None if amount is None else amount - (fee or 0)),
    ("{} * 2 + fee", lambda amount, fee, _: None if None in (amount, fee) else amount * 2 + fee),
    (
        "CASE WHEN day(refunded + 1) > 26 THEN 0 ELSE {} END",
        lambda amount, _, day: Decimal(0) if day and (day + timedelta(days=1)).day > 26 else amount,
    ),
    (
        "if(year(refunded) IS NULL, abs({}), fee)",
        lambda amount, fee, day: fee if day else None if amount is None else abs(amount),
    ),
]


def random_rules(r, kind):
    options = {
        "text": [{"trim": True}, {"ignore_case": True}, {"trim": True, "ignore_case": True, "map": {"P": "paid"}}],
        "naive": [{"truncate": "second"}, {"truncate": "minute"}, {"tolerance": {"seconds": "3", **AGREED}}],
        "number": [
            {"round": r.choice([-1, 0, 2])},
            {"tolerance": {"absolute": r.choice(["0.005", "0.2", "100"]), **AGREED}},
            {"tolerance": {"relative": r.choice(["0.5", "0.0001"]), "absolute": "0.0025", **AGREED}},
        ],
        "int": [{"total": True}, {"tolerance": {"absolute": "1", **AGREED}}],
    }
    return r.choice([{}, *options.get("number" if kind in NUMBERS else "naive" if kind == "zoned" else kind, [])])


def random_case(r):
    key_kinds = r.choice([["serial"], ["serial"], ["serial", "text"], ["serial", "date"], []])
    kinds = {f"k{at}": kind for at, kind in enumerate(key_kinds)}
    kinds |= {f"v{at}": r.choice(list(TYPES)) for at in range(r.randint(1, 4))}
    key = list(kinds)[: len(key_kinds)]

    def cell(kind, number):
        return None if r.random() < 0.06 else number if kind == "serial" else TYPES[kind][1](r)

    source = [{name: cell(kind, n) for name, kind in kinds.items()} for n in range(r.choice([0, 1, 8, 30, 30, 30]))]
    target = [
        {name: cell(kinds[name], r.randint(0, 40)) if r.random() < 0.12 else value for name, value in row.items()}
        for row in source
        if r.random() < 0.9
    ]
    for rows in (source, target):
        rows += [dict(row) for row in rows if r.random() < 0.08]
        r.shuffle(rows)
    columns = {name: random_rules(r, kind) for name, kind in kinds.items()}
    for name in key or kinds:
        columns[name].pop("tolerance", None)
    case = Case(source, target, {"key": key, "columns": columns, "timezone": r.choice(["UTC", "Europe/Berlin"])})
    dated = [name for name, kind in kinds.items() if kind in ("date", "naive", "zoned")]
    if dated and r.random() < 0.6:
        case.terms["window"] = {"column": dated[0], "start": "2025-10-25", "end": "2025-10-26 04:00"}
    if "date" not in kinds.values() and r.random() < 0.4:
        case.sides["target"]["timezone"] = "Europe/Lisbon"
    if key and r.random() < 0.3:
        case.terms["nulls"] = r.choice([{"both": "different"}, {"one": "equal"}])
    if key and r.random() < 0.3:
        case.sides["target"]["population"] = "k0 % 5 <> 1"
        case.keeps["target"] = lambda row: row["k0"] is not None and row["k0"] % 5 != 1
    if key and r.random() < 0.35:
        summed = {name: "sum" for name, kind in kinds.items() if kind in ("money", "wide", "cents")}
        case.sides["source"]["roll_up"] = summed
    if key:
        add_verdict_terms(r, case, kinds)
    add_expression(r, case, kinds)
    if key and r.random() < 0.4:
        case.terms.setdefault("nulls", {})["in_key"] = "value"
    return case, kinds


def add_verdict_terms(r, case, kinds):
    if r.random() < 0.3:
        case.terms["fail_on"] = r.sample(["only_in_source", "only_in_target", "changed"], r.randint(1, 2))
    if r.random() < 0.4 and "roll_up" not in case.sides["source"]:
        ages = r.choice([[1], [1, 1, 1, 9], [1, 2, 3, 9, 9, 9], [1, 9, None, -10 * 8760]])
        for row in (*case.source, *case.target):
            row["stamp"] = (age := r.choice(ages)) and AS_OF - timedelta(hours=age)
        kinds["stamp"], case.as_of = "zoned", AS_OF
        case.terms |= {"updated_at": "stamp", "settle": "3h"}


def add_expression(r, case, kinds):
    """Over a column of money and two that are only shown, either of which may be empty all the way down."""
    money = next((name for name, kind in kinds.items() if kind == "money"), None)
    if money is None or "roll_up" in case.sides["source"]:
        return
    sql, compute = r.choice(EXPRESSIONS)
    for side in r.choice([SIDES, SIDES, SIDES[:1]]):
        case.terms["columns"][money][f"{side}_sql"] = sql.format(money)
        case.computes[side] = {money: lambda row: compute(row[money], row["fee"], row["refunded"])}
    for name, kind in (("fee", "money"), ("refunded", "date")):
        filled = r.choice([0, 0.5])
        for row in (*case.source, *case.target):
            row[name] = TYPES[kind][1](r) if r.random() < filled else None
        kinds[name] = kind
        case.terms["columns"][name] = {"role": "ignore"}


def save(r, case, kinds, side, folder):
    rows, names = getattr(case, side), r.sample(list(kinds), len(kinds))
    if r.random() < 0.5 or len(names) == 1 or any(all(v in (None, "") for v in row.values()) for row in rows):
        schema = pa.schema((name, pa.int32() if kinds[name] == "serial" else TYPES[kinds[name]][0]) for name in names)
        pq.write_table(pa.Table.from_pylist(rows, schema), folder / f"{side}.parquet")
        return f"{side}.parquet"
    case.blank_is_null = True
    with (folder / f"{side}.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, names, delimiter=r.choice(",;\t"), lineterminator=r.choice(["\n", "\r\n"]))
        writer.writeheader()
        writer.writerows(rows)
    case.sides[side]["read"] = {"total_row": False}
    return f"{side}.csv"


@pytest.mark.parametrize("seed", range(72))
def test_agrees_with_plain_python(seed, tmp_path, monkeypatch):
    r = random.Random(seed)
    case, kinds = random_case(r)
    if seed % 4 == 0:
        monkeypatch.setattr(parts, "_CELLS_PER_PART", 70)
        monkeypatch.setattr(ambiguous, "_MANY_ROWS", 0)
        monkeypatch.setattr(ambiguous, "_HASHES_AT_ONCE", 20)
    if seed % 4 == 1:
        monkeypatch.setattr(parts, "_CELLS_FOR_TWO_CORES", 0)
        monkeypatch.setattr(profile, "_LONG_TABLE", 0)
    files = {side: str(tmp_path / save(r, case, kinds, side, tmp_path)) for side in SIDES}
    sides = {side: {"file": files[side], **case.sides[side]} for side in SIDES}
    result = reconcile(Agreement.from_dict({"name": "Random", **case.terms, **sides}), as_of=case.as_of)
    assert_agrees(result, case, [name for name in kinds if name not in ("fee", "refunded")])
