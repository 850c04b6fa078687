import re
from pathlib import Path

import pytest

from recon_core.explain import rules
from recon_core.explain.evidence import Claim, Evidence
from recon_core.result import Basis, Cause

DOCS = Path(__file__).parents[2] / "docs"
REVERSED = "* REPLACE (if(id < 3, reverse(status), status) AS status) FROM orders"
# Rows 0 to 2 have a reversed status, 10 to 13 are lost, and 20 and 21 come twice.
FAULTY = f"{REVERSED} WHERE id NOT BETWEEN 10 AND 13 UNION ALL FROM orders WHERE id IN (20, 21)"

# As the manual of release 0.1.0 gave it.
RELEASED_RULE = """
from collections.abc import Iterator

from recon_core.comparison.plan import Field
from recon_core.explain.evidence import Claim, Evidence
from recon_core.result import Basis, Cause


def reversed_text(evidence: Evidence, field: Field) -> Iterator[Claim]:
    if field.form.kind == "text":
        yield Claim(
            "reversed_text",
            Cause.TRANSFORMATION,
            Basis.PROVEN,
            where=f"t{field.at} = reverse(s{field.at})",
            title="Text reversed",
            because=f"In {evidence.label('target')}, the text runs backwards.",
            next_step="Check how this column is loaded.",
        )
"""


def rule_in_the_docs():
    (page,) = (text for path in DOCS.rglob("*.md") if "def reversed_text" in (text := path.read_text("utf-8")))
    return re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]


def claim(where):
    return Claim("own", Cause.SCOPE, Basis.PROVEN, where, "Own", "Because.", "Look.")


@pytest.mark.parametrize("code", [rule_in_the_docs(), RELEASED_RULE], ids=["today", "0.1.0"])
def test_the_rule_in_the_docs_works_as_it_stands(explain, monkeypatch, code):
    defined = {}
    exec(code, defined)
    monkeypatch.setattr(rules, "CHANGED", (*rules.CHANGED[:-1], defined["reversed_text"], rules.CHANGED[-1]))
    assert explain(REVERSED).rules == {"reversed_text": 3}


@pytest.mark.parametrize(
    ("rule_list", "where", "taken"),
    [
        ("ONE_SIDED", "c0 < 13 AND side = 'source' AND NOT fresh AND moment IS NULL", 3),
        ("ONE_SIDED", "lone.c0 < 12", 2),
        ("ONE_SIDED", "unmatched_rows.c0 < 12", 2),
        ("ONE_SIDED", "rowid IN (SELECT rowid FROM lone WHERE finding = 0 AND c0 = 12)", 1),
        ("AMBIGUOUS", "NOT null_key AND source_rows = 1 AND target_rows = 2", 2),
        ("AMBIGUOUS", "EXISTS (FROM aside WHERE aside.id = ambiguous.id AND aside.c0 = 21)", 1),
        ("AMBIGUOUS", "EXISTS (FROM ambiguous_rows own WHERE own.id = ambiguous_keys.id AND own.c0 = 21)", 1),
        ("CHANGED", "paired.s0 < 2 AND paired.f4 = 0", 2),
        ("CHANGED", "changed_rows.t0 = (SELECT max(s0) FROM changed_rows)", 1),
        ("CHANGED", "t0 = (SELECT max(s0) FROM paired)", 1),
    ],
)
def test_a_claim_may_name_the_tables_as_released_or_as_today(explain, monkeypatch, rule_list, where, taken):
    monkeypatch.setattr(rules, rule_list, (lambda *_: [claim(where)], *getattr(rules, rule_list)))
    assert explain(FAULTY).rules["own"] == taken


def test_a_rule_asks_its_questions_as_released(explain, monkeypatch):
    answers = []

    def asking(evidence: Evidence, field):
        answers.extend(
            evidence.rows(f"SELECT count(*) FROM {table}")[0][0] for table in ("lone", "aside", "ambiguous", "paired")
        )
        answers.append(evidence.census["source"].tally([]))
        answers.append(evidence.tallies.total("source", []))
        answers.append(evidence.tallies.differing("paired", "s", [()], ["s0 > 0"]))
        return []

    monkeypatch.setattr(rules, "CHANGED", (asking, *rules.CHANGED))
    explain(FAULTY)
    assert answers == [4, 6, 2, 3, {(): 400}, 394, {(): {(): (2,)}}]
