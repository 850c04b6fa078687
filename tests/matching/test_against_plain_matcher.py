from collections import Counter
from datetime import date, timedelta
from decimal import Decimal
from random import Random

import pytest
import yaml

from recon_core.result.matching import MatchState
from tests.support.plain_matcher import match_plainly
from tests.support.tables import run_tables

PASSES = [
    {"same": ["amount"]},
    {"same": ["amount", "party"]},
    {"same": ["amount"], "near": {"day": ["0d", "2d"]}},
    {"same": ["party"], "near": {"day": ["-1d", "1d"], "amount": ["-0.50", "0"]}},
    {"near": {"amount": ["-0.01", "0.01"]}, "suggest": True},
    {"same": ["amount"], "mentions": {"source": "reference", "in": "text"}},
    {"mentions": {"source": "reference", "in": "text"}},
    {"group": {"source": ["slip"]}, "same": ["amount"]},
    {"group": {"source": ["slip"]}, "mentions": {"source": "slip", "in": "text"}},
    {"group": {"source": ["slip"]}, "same": ["amount"], "near": {"day": ["0d", "3d"]}},
    {"group": {"source": ["party"], "target": ["party"]}, "same": ["party"]},
    {"parts": {"source": 3}, "same": ["amount", "party"], "near": {"day": ["0d", "4d"]}},
    {"parts": {"source": 2}, "same": ["amount"], "suggest": False},
]
TERMS = "key: []\ncompare: listed\ncolumns: {amount: {total: true}, day: {role: context}, party: {role: context}}\n"


def tables(random):
    """Few distinct values, so that ties, alike rows and chance sums are common."""
    amounts = [Decimal(random.randint(-300, 3000)).scaleb(-2) for _ in range(random.choice([4, 12, 60]))]

    def sometimes(value):
        return value if random.random() > 0.06 else None

    def row():
        day = date(2025, 3, 1) + timedelta(days=random.randrange(random.choice([2, 14])))
        return {
            "amount": sometimes(random.choice(amounts)),
            "day": sometimes(day),
            "party": sometimes(random.choice("ABC")),
        }

    source, target = [], []
    for _ in range(random.randint(4, 22)):
        shared, reference = row(), f"INV-{random.choice([41, 411, 4112, random.randrange(9999)])}"
        slip = f"D{random.randrange(30)}" if random.random() < 0.25 else None
        ours = [shared | {"amount": random.choice(amounts)} for _ in range(random.choice([0, 0, 0, 1, 2]))] + [shared]
        copies = random.choice([1, 1, 1, 2])
        source += [each | {"reference": sometimes(reference), "slip": slip} for each in ours] * copies
        total = sum(each["amount"] or 0 for each in ours) - random.choice([0, 0, 0, Decimal("0.01"), Decimal("0.50")])
        day = shared["day"] and shared["day"] + timedelta(days=random.randrange(4))
        text = random.choice([f"paid {reference.lower().replace('-', ' ')}", f"{reference}7/{slip}", f"{slip}", None])
        target += [shared | {"amount": total, "day": day, "text": text}] * random.choice([0, copies, copies, copies, 2])
    target.append(row() | {"text": "bank fee", "day": date(2025, 3, 2), "amount": Decimal("-0.07"), "party": "Z"})
    source.append(target[-1] | {"reference": "X-1", "slip": "D99"})
    del source[-1]["text"]
    return [
        [{"id": f"{mark}{at}", **each} for at, each in enumerate(own)] for mark, own in (("S", source), ("T", target))
    ]


def as_csv(rows, random):
    lines = [",".join("" if row[name] is None else str(row[name]) for name in rows[0]) for row in rows]
    return "\n".join([",".join(rows[0]), *random.sample(lines, len(lines))])


def found_in(result):
    every = result.matches
    return {
        (each.by, each.state, *(frozenset(row.id for row in own) for own in (each.rows.source, each.rows.target)))
        for each in every.matches(every.numbers())
    }


@pytest.mark.parametrize("seed", range(40))
def test_the_plain_matcher_agrees_in_any_row_order(tmp_path, seed):
    random = Random(seed)
    source, target = tables(random)
    passes = [{"name": f"P{at}", **each} for at, each in enumerate(random.sample(PASSES, random.randint(1, 4)))]
    terms = TERMS + yaml.safe_dump({"match": {"ids": {"source": "id", "target": "id"}, "passes": passes}})
    result = run_tables(tmp_path, as_csv(source, random), as_csv(target, random), terms)

    expected = match_plainly(source, target, passes)
    assert found_in(result) == expected
    settled = [(ours, theirs) for _, state, ours, theirs in expected if state == MatchState.MATCHED]
    amounts = {row["id"]: row["amount"] for row in (*source, *target)}
    alone = [(each.source or each.target)["id"] for each in result.rows.stream() if each.kind.startswith("only_in")]
    assert Counter([*alone, *(each for own in settled for ids in own for each in ids)]) == Counter(list(amounts))

    def total(ids):
        known = [amounts[each] for each in ids if amounts[each] is not None]
        return sum(known) if known else None

    assert result.counts.matched == len(settled)
    assert result.counts.changed == sum(total(ours) != total(theirs) for ours, theirs in settled)
    ends = [total(row["id"] for row in own) for own in (source, target)]
    assert ends[0] + sum(result.bridge["amount"].values()) == ends[1]
    assert (result.verdict == "reconciled") == (not alone and not result.counts.changed)
