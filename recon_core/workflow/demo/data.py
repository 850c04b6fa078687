"""The demo's agreements, and the exports that their systems would have made. Every row is generated."""

import csv
import io
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal
from random import Random
from typing import Any

STEWARD = "steward@example.com"
FINANCE = "finance-owner@example.com"
WAREHOUSE = "warehouse-owner@example.com"
ExportRow = dict[str, Any]
Tables = tuple[list[ExportRow], list[ExportRow]]  # the source's rows and the target's

ORDERS = f"""
name: Monthly orders
description: The orders that Billing invoiced, against the warehouse model behind the revenue report.
grain: One row per order
timezone: Europe/Berlin
source: {{label: Billing, owner: {FINANCE}, file: billing_orders.csv, population: "channel <> 'test'"}}
target: {{label: Warehouse, owner: {WAREHOUSE}, file: warehouse_orders.csv, population: "status <> 'cancelled'"}}
key: [order_id]
window: {{column: ordered_at, period: previous_month}}
columns:
  amount:
    tolerance: {{absolute: 0.01, agreed_by: {FINANCE}, reason: "Billing rounds each line, the warehouse each order"}}
  channel: {{role: context}}
  loaded_at: {{role: ignore}}
currency: EUR
tags: [finance]
"""
PAYOUTS = f"""
name: Card payouts
description: What the card processor paid out, against what was booked in the ledger.
grain: One row per payout
timezone: Europe/Berlin
source: {{label: Card processor, owner: {FINANCE}, file: processor_payouts.csv}}
target: {{label: Ledger, owner: {WAREHOUSE}, file: ledger_payouts.csv}}
key: [payout_id]
window: {{column: paid_on, period: previous_month}}
currency: EUR
tags: [finance]
"""
INVOICES = f"""
name: Supplier invoices
description: The invoices approved in Purchasing, against the spend report.
grain: One row per invoice
timezone: Europe/Berlin
source: {{label: Purchasing, owner: {FINANCE}, file: purchasing_invoices.csv}}
target: {{label: Spend report, owner: {WAREHOUSE}, file: spend_report.csv}}
key: [invoice_no]
window: {{column: invoiced_on, period: previous_month}}
"""
BALANCES = f"""
name: Customer balances
description: What each customer owes by the ledger, against the balances behind the dunning letters. Checked weekly.
grain: One row per customer
timezone: Europe/Berlin
source: {{label: Ledger, owner: {FINANCE}, file: ledger_balances.csv}}
target: {{label: Dunning, owner: {WAREHOUSE}, file: dunning_balances.csv}}
key: [customer_id]
assignee: {STEWARD}
currency: EUR
tags: [finance]
"""
# For each of three weeks, the customers whom Dunning lacks and those whose balance it has wrong.
BALANCE_FAULTS = (
    ((17, 58, 140, 203), (33, 91, 177)),
    ((17, 58, 140, 266), (33, 91, 177)),
    ((17, 140, 266, 301, 322), (33, 177)),
)


@dataclass(frozen=True)
class Faults:
    """How many orders of a month each thing went wrong for."""

    lost: int = 0  # never loaded
    late: int = 0  # placed in the month's last hour, and dated in the next month by the warehouse
    cancelled: int = 0  # in the warehouse, whose population leaves those out
    split: int = 0  # billed in two instalments, and so twice in Billing
    mispriced: int = 0
    doubled: int = 0  # loaded twice


def month_after(month: date) -> date:
    return (month.replace(day=28) + timedelta(days=4)).replace(day=1)


def months_before(today: date, count: int) -> list[date]:
    """The first days of the last whole months, the oldest first."""
    this = today.year * 12 + today.month - 1
    return [date(month // 12, month % 12 + 1, 1) for month in range(this - count, this)]


def orders(month: date, faults: Faults) -> Tables:
    random = Random(f"orders {month}")
    billing: list[ExportRow] = [
        {
            "order_id": f"SO-{month:%y%m}-{number:04}",
            "ordered_at": at,
            "customer_id": f"C{random.randint(10_000, 10_900)}",
            "country": random.choices(["DE", "FR", "NL", "AT", "PL"], [9, 4, 3, 2, 2])[0],
            "channel": random.choices(["web", "app", "store", "partner"], [10, 6, 3, 1])[0],
            "status": random.choices(["paid", "shipped", "invoiced"], [7, 2, 1])[0],
            "amount": cents(random.randint(900, 9_000) * random.choice([1, 1, 1, 2, 3, 8])),
        }
        for number, at in enumerate(_moments(random, month, random.randint(1_700, 2_100)), start=1)
    ]
    end = datetime.combine(month_after(month), time())
    warehouse = [{**row, "loaded_at": end + timedelta(hours=27)} for row in billing]
    on_time = len(billing) - faults.late
    for at in range(on_time, len(billing)):
        billing[at]["ordered_at"] = end - timedelta(seconds=(len(billing) - at) * 3_500 // faults.late)
        warehouse[at]["ordered_at"] = billing[at]["ordered_at"] + timedelta(hours=1)
    unused = iter(random.sample(range(on_time), on_time))

    def some(count: int) -> list[int]:
        return [next(unused) for _ in range(count)]

    for at in some(random.randint(20, 40)):
        warehouse[at]["amount"] += cents(random.choice([-1, 1]))
    for at in some(faults.cancelled):
        warehouse[at]["status"] = "cancelled"
    for at in some(faults.mispriced):
        warehouse[at]["amount"] -= cents(random.randint(50, 850))
    for at in some(faults.split):
        deposit = rounded(billing[at]["amount"] * Decimal("0.3"))
        billing.append({**billing[at], "amount": deposit})
        billing[at]["amount"] -= deposit
    warehouse += [dict(warehouse[at]) for at in some(faults.doubled)]
    billing += [{**billing[at], "order_id": f"TEST-{at:04}", "channel": "test"} for at in some(12)]
    lost = set(some(faults.lost))
    return billing, [row for at, row in enumerate(warehouse) if at not in lost]


def payouts(month: date) -> Tables:
    random = Random(f"payouts {month}")
    rows = []
    for number, at in enumerate(_moments(random, month, random.randint(280, 320)), start=1):
        gross = cents(random.randint(20_000, 150_000))
        scheme = random.choice(["credit", "debit", "wallet"])
        fee = rounded(gross * Decimal("0.014"))
        rows.append(
            {
                "payout_id": f"PO-{month:%y%m}{number:03}",
                "paid_on": at.date(),
                "scheme": scheme,
                "gross": gross,
                "fee": fee,
            }
        )
    return rows, random.sample(rows, len(rows))


def invoices(month: date) -> Tables:
    """The report shows amounts with 19% tax and Purchasing without, which hides three that are really wrong."""
    random = Random(f"invoices {month}")
    purchasing: list[ExportRow] = [
        {
            "invoice_no": f"INV-{month:%y%m}-{number:03}",
            "invoiced_on": at.date(),
            "supplier_id": f"S{random.randint(200, 260)}",
            "cost_centre": random.choice(["Logistics", "Marketing", "Facilities", "IT"]),
            "amount": cents(random.randint(8_000, 600_000)),
        }
        for number, at in enumerate(_moments(random, month, 240), start=1)
    ]
    report = [{**row, "amount": rounded(row["amount"] * Decimal("1.19"))} for row in purchasing]
    for row in random.sample(report, 3):
        row["amount"] += cents(random.randint(2_000, 30_000))
    return purchasing, report


def balances(week: int) -> Tables:
    """The two tables for one week. Balances that agree change from week to week, and those that differ do not."""
    absent, wrong = BALANCE_FAULTS[week]
    ledger, dunning = [], []
    for number in range(1, 401):
        random = Random(f"balance {number} {0 if number in (*absent, *wrong) else week}")
        row = {"customer_id": f"C{10_000 + number}", "balance": cents(random.randint(0, 900_000))}
        ledger.append(row)
        if number not in absent:
            dunning.append(row | {"balance": cents(random.randint(0, 900_000))} if number in wrong else row)
    return ledger, dunning


def as_csv(rows: list[ExportRow]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def _moments(random: Random, month: date, count: int) -> list[datetime]:
    """Times in the month between 06:00 and 23:00, in order."""
    start, days = datetime.combine(month, time(6)), (month_after(month) - month).days
    return sorted(
        start + timedelta(days=random.randrange(days), seconds=random.randrange(61_200)) for _ in range(count)
    )


def cents(count: int) -> Decimal:
    return Decimal(count).scaleb(-2)


def rounded(amount: Decimal) -> Decimal:
    return amount.quantize(Decimal("0.01"), ROUND_HALF_UP)
