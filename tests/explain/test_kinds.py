"""Each kind of difference makes one finding that tells its story, and what only looks like it does not."""

import json
import re

import pytest

from recon_core.result import Basis
from tests.support.kinds import ALL, KINDS, changed, scattered

_FIGURES = re.compile(r"“[^”]*”|\d{4}-\d\d-\d\d|(?:times|above|below|exactly|holds|at) [\d.,]+")


@pytest.mark.parametrize("name", KINDS)
def test_a_kind_is_told_in_one_finding(explain, name):
    kind = KINDS[name]
    run = explain(kind.target, kind.source, f"key: [{kind.key}]", more=kind.more)
    assert [(each.rule, each.cause) for each in run.findings] == [(kind.rule, kind.cause)], run.findings
    assert kind.says in run.findings[0].text
    assert run.findings[0].differences == run.result.counts.differences
    assert run.result.unexplained.differences == 0
    # No remedy may let a fault pass. Case and spaces at the ends are a matter of spelling.
    spelling = kind.rule in ("padded", "case_changed", "respelled_key")
    assert run.findings[0].remedy is None or kind.cause in ("definition", "scope") or spelling


@pytest.mark.parametrize("name", KINDS)
def test_what_is_said_of_a_sensitive_column_names_none_of_its_values(explain, name):
    kind = KINDS[name]
    columns = ", ".join(f"{each}: {{sensitive: true, total: false}}" for each in kind.secrets.split(", "))
    run = explain(kind.target, kind.source, f"key: [{kind.key}]\ncolumns: {{{columns}}}", more=kind.more)
    said = json.dumps(run.result.to_dict()["findings"], ensure_ascii=False)
    assert run.findings
    assert not [each for each in _FIGURES.findall(kind.says) if each in said], said
    assert {each.cause for each in run.findings if each.basis != Basis.DEFAULT} <= {kind.cause}, said


_LUCK = "pick(100, 9)"
_LAST_EVEN = "day = '2026-05-20' AND id % 2 = 0"
_DAYS = "i % 4 AS land, DATE '2026-01-01' + (i // 4)::INT AS on_day"


@pytest.mark.parametrize(
    ("target", "options"),
    [
        pytest.param(f"{ALL} WHERE {_LUCK} > 9", {}, id="losses at random are no filter and no early stop"),
        pytest.param(f"{ALL} WHERE amount < 500 OR {_LUCK} > 30", {}, id="a threshold that matched rows pass"),
        pytest.param(
            f"{ALL} WHERE land <> 1 OR {_LUCK} > 30",
            {"more": _DAYS, "terms": "key: [land, on_day]"},
            id="scattered losses in one series are no gap",
        ),
        pytest.param(scattered(amount=f"amount + 1 + {_LUCK} * 0.37"), {}, id="revisions at all dates are not late"),
        pytest.param(changed(amount=f"round(amount * (0.8 + {_LUCK} / 250), 2)"), {}, id="a ratio for no group"),
        pytest.param(
            changed(name="if(id = 7, 'Chris', name)"),
            {"more": "if(i = 7, 'Christopher', 'Anna ' || i) AS name"},
            id="a short form of a name was not cut off",
        ),
        pytest.param(
            changed(
                id="if(day = '2026-05-20' AND id % 2 = 0, -id, id)",
                amount="amount + (day = '2026-05-20' AND id % 2 = 0)::INT",
            ),
            {"terms": "key: [id]\ncompare: listed\ncolumns: {amount: {}, day: {}}"},
            id="each side lacks some of the other's newest rows",
        ),
        pytest.param(
            scattered(deaths="deaths - 1"), {"more": "5 + pick(300, 8) AS deaths"}, id="counts revised by one"
        ),
        pytest.param(
            changed(cases=f"cases + 1 + {_LUCK}", rate=f"round((cases + 1 + {_LUCK}) / people, 6)"),
            {"more": "500 + pick(900, 8) AS cases, 9000 + pick(9000, 11) AS people, round(cases / people, 6) AS rate"},
            id="a rate that follows its revised count",
        ),
        pytest.param(
            f"if(id % 9 = 0, 'North ', 'Old ') || id AS id, if(id % 9 = 0, {_LUCK}, id % 100) AS score FROM orders",
            {"source": "if(id % 9 = 0, 'South ', 'Old ') || id AS id, id % 100 AS score FROM orders"},
            id="keys that differ by a word, on rows that disagree",
        ),
        pytest.param(changed(amount="if(id IN (7, 150), -amount, amount)"), {}, id="two flipped signs"),
        pytest.param(
            scattered(4, units=f"greatest(units + {_LUCK} % 5 - 2, 0)"),
            {"more": "pick(6, 8) AS units"},
            id="small counts that double, or end at zero, by themselves",
        ),
        pytest.param(
            changed(total=f"total + 1 + {_LUCK}"),
            {"more": "pick(999, 11) AS a, pick(999, 12) AS b, pick(999, 13) AS total"},
            id="a total that is the sum on neither side",
        ),
        pytest.param(
            "id * 2 + (id % 20 = 0)::INT AS id, status FROM orders",
            {"source": "id * 2 AS id, status FROM orders"},
            id="rows that share only common values have not moved",
        ),
        pytest.param(
            "replace(id, '1-12', '11-2') AS id, amount + (id = '1-12')::INT AS amount FROM (SELECT '1-' || id AS id, "
            "amount FROM orders)",
            {"source": "'1-' || id AS id, amount FROM orders WHERE id < 100 OR id > 199 AND id <> 120"},
            id="punctuation that moves is no respelling",
        ),
    ],
)
def test_a_look_alike_stays_unexplained(explain, target, options):
    run = explain(target, **options)
    assert run.findings
    assert [each.text for each in run.findings if each.basis != Basis.DEFAULT] == []


def test_a_history_of_every_row_is_no_stray_version(explain):
    run = explain(ALL, f"{ALL} UNION ALL SELECT {changed(tax='tax + 1')}")
    assert run.rules == {"repeated_in_source": 400}


def test_text_among_numbers_does_not_count_against_a_rounding(explain):
    def scores(value):
        return f"id, if(id % 3 > 0, 'NA', ({value})::VARCHAR) AS score FROM orders"

    run = explain(scores("round(tax)"), scores("tax"), "columns: {score: {type: number}}")
    assert run.one("coarser_rounding").text.endswith("rows. Target holds the value in Source rounded to whole numbers.")


@pytest.mark.parametrize(
    "name",
    [
        "a name changed in the key",
        "a name changed in two parts of the key",
        "an empty part of the key",
        "a shorter history",
        "a filter on the amount",
    ],
)
def test_a_remedy_for_a_definition_or_a_scope_removes_the_finding(explain, name):
    kind = KINDS[name]
    run = explain(kind.target, kind.source, f"key: [{kind.key}]", more=kind.more)
    assert run.remedied(kind.rule).result.verdict == "reconciled"


def test_a_running_total_that_is_a_little_lower_was_not_multiplied(explain):
    lower = changed(running="running - if(id >= 100, 1 + id // 250, 0)")
    run = explain(lower, more="i * 6 + pick(5, 8) AS running")
    assert run.findings
    assert not [each.text for each in run.findings if " times " in each.text]


def test_one_edit_in_two_columns_is_one_finding(explain):
    target = changed(name="name || if(id % 7 = 0, ' Ltd', '')", parent="parent || if(id % 9 = 1, ' Ltd', '')")
    (finding,) = explain(target, more="'Firm ' || i AS name, 'Group ' || i AS parent").findings
    assert (finding.rule, finding.columns) == ("same_edit", ("name", "parent"))


@pytest.mark.parametrize(
    ("new", "says"),
    [
        ("if(id = 7, -amount, amount)", "in Target, so only the sign is turned round."),
        ("if(id IN (7, 150), -amount, amount)", "In all of them, only the sign is turned round."),
        ("if(id IN (7, 150), -amount, amount + (id = 9)::INT)", "In 2 of them, only the sign is turned round."),
        ("if(id IN (7, 150), -2 * amount, amount)", "2 times the value in Source, with the opposite sign."),
    ],
)
def test_a_sign_that_is_turned_round_on_too_few_rows_is_described_in_words(explain, new, says):
    text = explain(changed(amount=new)).one("unexplained_change").text
    assert says in text
    assert not re.search(r"-[\d.]+ times", text)
