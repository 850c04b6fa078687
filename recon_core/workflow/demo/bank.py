"""The demo's cash book and bank statements, which share no key, and whose cheques may clear a month later."""

from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from itertools import count
from random import Random

from recon_core.workflow.demo.data import FINANCE, WAREHOUSE, ExportRow, Tables, cents, month_after

BANK = f"""
name: Bank account
description: The cash book against the bank's statement. Cheques that are not paid yet are carried into the next month.
grain: One row per payment
timezone: Europe/Berlin
source: {{label: Cash book, owner: {FINANCE}, file: cash_book.csv}}
target: {{label: Bank, owner: {WAREHOUSE}, file: bank_statement.csv}}
window: {{column: posted, period: previous_month}}
compare: listed
columns:
  amount: {{target_sql: 'COALESCE("Paid in", 0) - COALESCE("Paid out", 0)'}}
  posted: {{target: Date, role: context}}
match:
  ids: {{source: entry}}
  passes:
    - {{name: Reference, same: [amount], mentions: {{source: reference, in: Description}}}}
    - {{name: Deposit, group: {{source: [slip]}}, same: [amount], mentions: {{source: slip, in: Description}}}}
    - {{name: Amount and day, same: [amount], near: {{posted: [0d, 3d]}}}}
    - name: Several invoices
      parts: {{source: 3}}
      same: [amount]
      near: {{posted: [0d, 10d]}}
      mentions: {{source: party, in: Description}}
  carry_forward: 90d
currency: EUR
tags: [finance]
"""
LOAN = "Loan repayment"  # one entry in the cash book, and two lines at the bank, which no pass can join
_CUSTOMERS = ("Alder Foods", "Birch Textiles", "Cedar Labs", "Dogwood Freight", "Elm Tools", "Fir Printing")
_SUPPLIERS = ("Gorse Paper", "Hazel Energy", "Ivy Cleaning", "Juniper Steel")


def statements(months: Sequence[date]) -> dict[date, Tables]:
    """Each month's cash book and statement."""
    books = _Books(Random(f"bank {months[0]}"))
    for month in months:
        books.fill(month)
    entries = sorted(books.entries, key=lambda row: row["posted"])
    entries = [{"entry": f"CB{at}", **row} for at, row in enumerate(entries, 1001)]
    lines = sorted(books.lines, key=lambda row: row["Date"])
    return {
        month: (
            [row for row in entries if month <= row["posted"] < month_after(month)],
            [row | {"Date": f"{row['Date']:%d/%m/%Y}"} for row in lines if month <= row["Date"] < month_after(month)],
        )
        for month in months
    }


class _Books:
    def __init__(self, random: Random) -> None:
        self.random, self._numbers = random, count(4100, 7)
        self.entries: list[ExportRow] = []
        self.lines: list[ExportRow] = []

    def fill(self, month: date) -> None:
        random = self.random

        def day(last: int = 24) -> date:
            return month + timedelta(days=random.randrange(last))

        for _ in range(60):
            posted, party, number = day(), random.choice(_CUSTOMERS), next(self._numbers)
            amount = self._book(posted, party, reference=f"INV-{number}")
            self._bank(posted, 2, f"TRANSFER {party.upper()} inv {number}", amount)
        for _ in range(4):
            posted, slip = day(), f"D{next(self._numbers)}"
            total = sum(self._book(posted, "Shop till", slip=slip) for _ in range(random.randint(3, 6)))
            self._bank(posted, 1, f"COUNTER DEPOSIT {slip}", Decimal(total))
        for _ in range(14):
            posted = day()
            self._bank(posted, 3, "CARD PAYMENT", self._book(posted, random.choice(_SUPPLIERS), sign=-1))
        for at in range(14):
            posted, number = day(10) if at > 3 else month + timedelta(days=24 + at), next(self._numbers)
            amount = self._book(posted, random.choice(_SUPPLIERS), sign=-1, reference=f"CHQ {number}")
            self._bank(posted + timedelta(days=8), 8, f"CHQ{number} PAID", amount)
        for party in random.sample(_CUSTOMERS, 2):
            posted = day(18)
            total = sum(self._book(posted + timedelta(days=at), party) for at in (0, 2))
            self._bank(posted + timedelta(days=4), 2, f"TRANSFER {party.upper()}", Decimal(total))
        posted, interest = day(), cents(-random.randint(4_000, 9_000))
        self._bank(posted, 0, "LOAN 2210 PRINCIPAL", self._book(posted, LOAN, sign=-1) - interest)
        self._bank(posted, 0, "LOAN 2210 INTEREST", interest)

    def _book(self, posted: date, party: str, *, sign: int = 1, reference: str = "", slip: str = "") -> Decimal:
        amount = cents(sign * self.random.randint(12_000, 480_000))
        self.entries.append({"posted": posted, "reference": reference, "party": party, "slip": slip, "amount": amount})
        return amount

    def _bank(self, earliest: date, within: int, description: str, amount: Decimal) -> None:
        paid = {"Paid out": -amount if amount < 0 else "", "Paid in": amount if amount > 0 else ""}
        day = earliest + timedelta(days=self.random.randint(0, within))
        self.lines.append({"Date": day, "Description": description, **paid})
