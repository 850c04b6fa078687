import re

import pytest

from recon_core.engine import Inputs
from recon_core.engine.api import run_unstored
from tests.support.tables import Sql, agreement_for

# Row i of every table here. `pick(n, salt)` is a fixed number below n that looks random.
ORDERS = """
    SELECT i AS id, DATE '2026-05-01' + (i * 20 // {rows})::INT AS day,
        ['web', 'shop', 'phone'][1 + pick(3, 1)] AS channel, ['EUR', 'USD', 'GBP', 'SEK'][1 + pick(4, 2)] AS currency,
        ['paid', 'open', 'cancelled'][1 + pick(3, 3)] AS status, (1 + pick(90000, 4) * 0.01)::DECIMAL(18, 4) AS amount,
        (pick(900, 5) * 0.01)::DECIMAL(9, 2) AS tax, TIMESTAMP '2026-03-01' + to_seconds(pick(5000000, 6)) AS seen
    FROM range({rows}) t(i)"""


def _expanded(query):
    return Sql(re.sub(r"pick\((\d+), (\d+)\)", r"(md5_number(i || '/\2') % \1)::INT", query))


class Run:
    """A result, with ways to ask what was made of it."""

    def __init__(self, agreement, as_of=None):
        self.agreement, self.as_of = agreement, as_of
        self.result = run_unstored(agreement, Inputs(as_of=as_of))
        self.findings = self.result.findings

    @property
    def rules(self):
        """How many differences each rule took."""
        names = {each.rule for each in self.findings}
        return {name: sum(each.differences for each in self.findings if each.rule == name) for name in names}

    def one(self, rule):
        (finding,) = (each for each in self.findings if each.rule == rule)
        return finding

    def remedied(self, rule):
        return self.amended(self.one(rule))

    def amended(self, finding):
        return Run(self.agreement.amended(finding.remedy.changes), self.as_of)


@pytest.fixture
def explain(tmp_path):
    """Compares two selections from the orders. Each is what follows SELECT, with `orders` as its table."""

    def run(target, source="* FROM orders", terms="", *, more="", rows=400, as_of=None, **sides):
        orders = f"SELECT *, {more} FROM (SELECT *, id AS i FROM ({ORDERS}))" if more else ORDERS
        orders = f"SELECT * EXCLUDE (i) FROM ({orders})" if more else orders
        head = f"WITH orders AS ({orders.replace('{rows}', str(rows))}) SELECT "
        agreement = agreement_for(tmp_path, _expanded(head + source), _expanded(head + target), terms, **sides)
        return Run(agreement, as_of)

    return run
