"""Random lines, lookups and reports: shaping them in plain Python first must give what the engine gives."""

import csv
import random
from datetime import date, timedelta
from decimal import Decimal

import pytest

from recon_core import Agreement, reconcile
from tests.support.plain import Case, assert_agrees

MONTHS = [date(2026, month, 1) for month in (1, 2, 3)]
STEPS = [
    {"table": "accounts", "by": {"code": "local"}, "take": {"account": "account"}, "when_absent": "empty"},
    {"table": "rates", "by": {"ccy": "ccy"}, "as_of": {"day": "from"}, "within": "9d", "take": {"rate": "rate"}},
]


def write(r, path, rows):
    names = r.sample(list(rows[0]), len(rows[0]))
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, names, delimiter=r.choice(",;"))
        writer.writeheader()
        writer.writerows(r.sample(rows, len(rows)))
    return str(path)


def rate_for(line, rates):
    fitting = [each for each in rates if each["ccy"] == line["ccy"] and 0 <= (line["day"] - each["from"]).days <= 9]
    return max(fitting, key=lambda each: each["from"])["rate"] if fitting else None


@pytest.mark.parametrize("seed", range(24))
def test_agrees_with_plain_python(seed, tmp_path):
    r = random.Random(seed)
    accounts = {f"0{at}": f"A{r.randint(1, 4)}" for at in range(8)}
    days = [MONTHS[0] + timedelta(days=at) for at in range(0, 90, r.choice([1, 7, 12]))]
    rates = [
        {"ccy": ccy, "from": day, "rate": Decimal(r.randint(500, 1500)).scaleb(-4)} for ccy in "XY" for day in days
    ]
    lines = [
        {
            "code": f"0{r.randint(0, 7 + seed % 2)}",
            "ccy": r.choice("XY"),
            "day": MONTHS[0] + timedelta(days=r.randrange(90)),
            "net": Decimal(r.randint(-9000, 9000)).scaleb(-2),
        }
        for _ in range(r.randint(4, 40))
    ]
    shaped = [
        {
            "account": accounts.get(each["code"]),
            "month": each["day"].replace(day=1),
            "amount": None if (rate := rate_for(each, rates)) is None else each["net"] * rate,
        }
        for each in lines
    ]
    cells = {}
    for each in (each for each in shaped if each["account"] and each["amount"] is not None):
        cells[each["account"], each["month"]] = cells.get((each["account"], each["month"]), 0) + each["amount"]
    cells = {key: value + (r.random() < 0.1) for key, value in cells.items() if r.random() < 0.9}
    cells["A9", MONTHS[1]] = Decimal("1.5")
    form = r.choice(["%b %Y", "%b-%y", "%Y-%m"])
    wide = [
        {"account": name} | {f"{m:{form}}": cells.get((name, m)) for m in MONTHS}
        for name in sorted({n for n, _ in cells})
    ]

    (tmp_path / "in").mkdir()
    for at in range(parts := r.randint(1, 3)):
        write(r, tmp_path / "in" / f"{at}.csv", lines[at::parts])
    mapping = [{"local": code, "account": account} for code, account in accounts.items()]
    plain = {"total_row": False, "keep_lines": True}
    agreement = {
        "name": "Random",
        "lookups": {
            "accounts": {"file": write(r, tmp_path / "accounts.csv", mapping + r.sample(mapping, 2))},
            "rates": {"file": write(r, tmp_path / "rates.csv", rates)},
        },
        "source": {
            "file": str(tmp_path / "in" / "*.csv"),
            "read": plain,
            "look_up": STEPS,
            "roll_up": {"amount": "sum"},
        },
        "target": {
            "file": write(r, tmp_path / "report.csv", wide),
            "read": plain,
            "unpivot": {"keep": ["account"], "names_to": "month", "values_to": "amount"},
        },
        "key": ["account", "month"],
        "compare": "listed",
        "columns": {"month": {"source_sql": "date_trunc('month', day)::DATE"}, "amount": {"source_sql": "net * rate"}},
    }
    result = reconcile(Agreement.from_dict(agreement))
    target = [{"account": name, "month": month, "amount": value} for (name, month), value in cells.items()]
    case = Case(shaped, target, {"key": ["account", "month"]}, {"source": {"roll_up": {"amount": "sum"}}, "target": {}})
    assert_agrees(result, case, ["account", "month", "amount"])
    lacking = {"no_entry:source:1": "account", "no_entry:source:2": "amount"}
    expected = {doubt for doubt, name in lacking.items() if any(each[name] is None for each in shaped)}
    assert {each.id for each in result.not_checked if each.id in lacking} == expected
