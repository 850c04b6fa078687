"""A ledger's lines, a mapping of their codes to accounts, and the trial balance that they add up to."""

import io
import random
from collections import defaultdict
from datetime import date
from decimal import Decimal

import xlsxwriter

GROUPS = {"Assets": range(1000, 1100, 10), "Revenue": range(4000, 4100, 10), "Costs": range(6000, 6100, 10)}
ACCOUNTS = [account for group in GROUPS.values() for account in group]
DORMANT = 4090


def books(months=3, codes=400):
    """Each file's name and content. A later month adds lines, and with more codes, uses the new ones."""
    used = [each for each in ACCOUNTS if each != DORMANT]
    mapping = {f"L{at:04}": used[at % len(used)] for at in range(codes)}
    lines, balances = ["Entry,Date,Code,Text,Debit,Credit"], defaultdict(Decimal)
    for month in range(1, months + 1):
        r, known = random.Random(month), list(mapping)[: 400 if month <= 3 else codes]
        for entry in range(300):
            amount, day = Decimal(r.randint(100, 900_000)).scaleb(-2), date(2026, month, r.randint(1, 28))
            for code, sign in zip(r.sample(known, 2), (1, -1), strict=True):
                cells = f"{amount}," if sign > 0 else f",{amount}"
                lines.append(f"J{month}{entry:03},{day:%d/%m/%Y},{code},Posting {r.randint(1, 50)},{cells}")
                balances[mapping[code], month] += sign * amount
    entries = "".join(f"{code},{account},Account {account}\n" for code, account in mapping.items())
    return {
        "source": ("ledger.csv", "\n".join(lines).encode()),
        "target": ("trial_balance.xlsx", _report(months, balances)),
        "lookup:mapping": ("mapping.csv", f"Local code,Group account,Group name\n{entries}".encode()),
    }


def _report(months, balances):
    def figures(accounts):
        own = [sum(balances[account, month] for account in accounts) for month in range(1, months + 1)]
        return [*own, sum(own)]

    headers = [f"{date(2026, month, 1):%b %Y}" for month in range(1, months + 1)]
    rows = [["Trial balance"], ["Amounts in EUR"], [], ["Account", "Description", *headers, "Total"]]
    for title, group in GROUPS.items():
        rows += [[title], *([account, f"Account {account}", *figures([account])] for account in group)]
        rows += [[f"Total {title}", None, *figures(group)], []]
    rows += [["Grand total", None, *figures(ACCOUNTS)], [], ["Printed on 3 May 2026"]]
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
    return content.getvalue()
