import re
from pathlib import Path

from recon_core.explain import rules


def test_the_rule_in_the_docs_works_as_it_stands(explain, monkeypatch):
    page, defined = (Path(__file__).parents[2] / "docs" / "causes.md").read_text("utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], defined)
    monkeypatch.setattr(rules, "CHANGED", (*rules.CHANGED[:-1], defined["reversed_text"], rules.CHANGED[-1]))
    run = explain("* REPLACE (if(id < 3, reverse(status), status) AS status) FROM orders")
    assert run.rules == {"reversed_text": 3}
