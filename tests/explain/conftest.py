import pytest

from recon_core.engine import Inputs
from recon_core.engine.api import run_unstored
from tests.support.kinds import selection
from tests.support.tables import agreement_for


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
        tables = (selection(each, more, rows) for each in (source, target))
        agreement = agreement_for(tmp_path, *tables, terms, **sides)
        return Run(agreement, as_of)

    return run
