"""Rules reach agreeing rows only by asking a side, and a remote side makes each question costly."""

import pytest

from recon_core.comparison.aggregates import LocalAggregates


@pytest.fixture
def asked(monkeypatch):
    questions, tally = [], LocalAggregates.tally

    def noting(aggregates, by, where=()):
        questions.append([each.name for each in by])
        return tally(aggregates, by, where)

    monkeypatch.setattr(LocalAggregates, "tally", noting)
    return questions


def test_a_few_differences_ask_nothing(explain, asked):
    assert explain("* REPLACE (amount + (id < 2)::INT AS amount) FROM orders WHERE id < 398").findings
    assert asked == []


def test_a_wide_table_asks_little_and_never_about_unique_columns(explain, asked):
    more = ", ".join(f"pick(3, {100 + at}) AS c{at}" for at in range(120))
    run = explain("* REPLACE (if(c77 = 1, amount * 100, amount) AS amount) FROM orders WHERE c99 > 0", more=more)
    assert run.rules.keys() == {"absent_segment", "constant_factor"}
    assert len(asked) <= 3 * 9  # eight for each of three searches, and one for a day or a count
    assert not {"id", "amount", "tax"}.intersection(name for each in asked for name in each)
