"""The demo's sides that need shaping: a ledger against a trial balance, and sales in several currencies."""

import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal
from random import Random

import xlsxwriter

from recon_core.agreement import InputName, lookup_input
from recon_core.workflow.demo.data import FINANCE, WAREHOUSE, ExportRow, as_csv, cents, month_after, rounded

Files = dict[InputName, tuple[str, bytes]]  # each one's name and content

TRIAL_BALANCE = f"""
name: Trial balance
description: The ledger's lines, mapped to the group's accounts, against the trial balance that goes to the group.
grain: One row per account and month
timezone: Europe/Berlin
lookups: {{accounts: {{file: accounts.csv}}}}
source:
  label: Ledger
  owner: {FINANCE}
  file: ledger_lines.csv
  look_up: [{{table: accounts, by: {{code: code}}, take: {{account: account}}}}]
  roll_up: {{amount: sum}}
target:
  label: Trial balance
  owner: {WAREHOUSE}
  file: trial_balance.xlsx
  unpivot: {{keep: [account, name], names_to: month, values_to: amount}}
key: [account, month]
compare: listed
columns:
  month: {{source_sql: "CAST(DATE_TRUNC('MONTH', \\"booked_on\\") AS DATE)"}}
  amount: {{source_sql: 'COALESCE("debit", 0) - COALESCE("credit", 0)'}}
absent_is_zero: true
currency: EUR
tags: [finance]
"""
FOREIGN_SALES = f"""
name: Foreign sales
description: The shop's sales in their own currencies, at each day's rate, against the euros that were booked.
grain: One row per sale
timezone: Europe/Berlin
lookups: {{rates: {{file: rates.csv}}}}
source:
  label: Shop
  owner: {FINANCE}
  file: shop_sales.csv
  look_up: [{{table: rates, by: {{currency: currency}}, as_of: {{sold_on: day}}, within: 5d, take: {{rate: rate}}}}]
target: {{label: Ledger, owner: {WAREHOUSE}, file: booked_sales.csv}}
key: [sale_id]
window: {{column: sold_on, period: previous_month}}
columns:
  amount_eur: {{source_sql: '"price" * "rate"', round: 2}}
  price: {{role: context}}
  currency: {{role: context}}
tags: [finance]
"""
_GROUPS = {
    "Assets": {1200: "Bank", 1400: "Receivables"},
    "Revenue": {4000: "Sales", 4100: "Services", 4900: "Other income"},
    "Costs": {5000: "Goods", 6000: "Wages", 6300: "Rent", 6600: "Marketing"},
}
_DORMANT = 4900


def trial_balance(months: Sequence[date]) -> Files:
    """The trial balance has one entry that was never posted, which moves an amount from Marketing to Rent."""
    random = Random(f"ledger {months[0]}")
    accounts = [account for group in _GROUPS.values() for account in group]
    codes = {f"L{account}-{at}": account for account in accounts if account != _DORMANT for at in range(1, 6)}
    lines: list[ExportRow] = []
    balances: dict[tuple[int, date], Decimal] = defaultdict(Decimal)
    for month in months:
        for _ in range(150):
            day, amount = month + timedelta(days=random.randrange(28)), cents(random.randint(2_000, 900_000))
            for code, sign in zip(random.sample(list(codes), 2), (1, -1), strict=True):
                sides = {"debit": amount if sign > 0 else "", "credit": amount if sign < 0 else ""}
                lines.append({"line": len(lines) + 1, "booked_on": day, "code": code, **sides})
                balances[codes[code], month] += sign * amount
    balances[6300, months[-1]] += 1_250
    balances[6600, months[-1]] -= 1_250
    return {
        "source": ("ledger_lines.csv", as_csv(lines)),
        "target": ("trial_balance.xlsx", _report(months, balances)),
        lookup_input("accounts"): ("accounts.csv", as_csv([{"code": c, "account": a} for c, a in codes.items()])),
    }


def _report(months: Sequence[date], balances: Mapping[tuple[int, date], Decimal]) -> bytes:
    """A workbook with a title, months across, and a subtotal under each group."""
    rows: list[list[object]] = [["Trial balance"], [], ["account", "name", *(f"{each:%b %Y}" for each in months)]]
    for title, group in _GROUPS.items():
        rows += ([account, name, *(balances[account, each] for each in months)] for account, name in group.items())
        rows.append([f"Total {title}", None, *(sum(balances[account, each] for account in group) for each in months)])
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Trial balance")
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
    return content.getvalue()


def foreign_sales(month: date) -> Files:
    """Rates are published on working days, so a weekend's sales take Friday's."""
    random, start = Random(f"sales {month}"), month - timedelta(days=3)
    latest = {"USD": Decimal("0.9200"), "GBP": Decimal("1.1700"), "CHF": Decimal("1.0500")}
    rates: list[ExportRow] = []
    shop: list[ExportRow] = []
    booked: list[ExportRow] = []
    for day in (start + timedelta(days=at) for at in range((month_after(month) - start).days)):
        if day.weekday() < 5:
            latest = {name: rate + Decimal(random.randint(-40, 40)).scaleb(-4) for name, rate in latest.items()}
            rates += ({"day": day, "currency": name, "rate": rate} for name, rate in latest.items())
        for _ in range(8 if day >= month else 0):
            sale = {"sale_id": f"FS-{month:%y%m}{len(shop) + 1:03}", "sold_on": day}
            currency, price = random.choice(list(latest)), cents(random.randint(1_500, 60_000))
            shop.append(sale | {"currency": currency, "price": price})
            booked.append(sale | {"amount_eur": rounded(price * latest[currency])})
    return {
        "source": ("shop_sales.csv", as_csv(shop)),
        "target": ("booked_sales.csv", as_csv(booked)),
        lookup_input("rates"): ("rates.csv", as_csv(rates)),
    }
