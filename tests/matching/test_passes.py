"""What each term of a pass does, and what the judge makes of its matches."""

import json
import sqlite3
from contextlib import closing

import duckdb
import pytest

from recon_core import Agreement
from recon_core.engine import Inputs
from recon_core.engine.api import run_unstored
from recon_core.errors import AgreementError
from recon_core.matching import candidates
from recon_core.report.export import write_matches
from recon_core.report.matching import statements
from recon_core.result.matching import MatchState
from tests.support.tables import AGREED, blocking, run_tables

LEDGER = """entry,day,reference,slip,amount
L1,2025-03-03,INV-411,,100.00
L2,2025-03-04,INV-412,,250.00
L3,2025-03-05,,D7,10.00
L4,2025-03-05,,D7,15.50
L5,2025-03-30,CHQ 9,,-40.00
"""
BANK = """line,day,text,amount
B1,2025-03-04,paid inv 411 thanks,100.00
B2,2025-03-05,INV412 less fee,247.50
B3,2025-03-06,deposit D7,25.50
B4,2025-03-31,bank charge,-3.00
"""
BY_REFERENCE = "{name: Reference, mentions: {source: reference, in: text}}"
IDS = "ids: {source: entry, target: line}"
BY_SLIP = "{name: Deposit, group: {source: [slip]}, same: [amount], near: {day: [0d, 3d]}}"


def terms(*passes, more="key: []", amount="{}", ids="ids: {source: entry, target: line},"):
    columns = f"columns: {{amount: {amount}, day: {{role: context}}}}"
    return f"{more}\ncompare: listed\n{columns}\nmatch: {{{ids} passes: [{', '.join(passes)}]}}"


def pairs(result, *states):
    every = result.matches
    found = every.matches(every.numbers(states or [MatchState.MATCHED]))
    return sorted("+".join(sorted(row.id for row in (*each.rows.source, *each.rows.target))) for each in found)


def test_passes_choose_partners_and_the_judge_still_compares_them(tmp_path):
    result = run_tables(tmp_path, LEDGER, BANK, terms(BY_REFERENCE, BY_SLIP))
    assert pairs(result) == ["B1+L1", "B2+L2", "B3+L3+L4"]
    counts = result.counts
    assert (counts.matched, counts.matched_source_rows, counts.matched_target_rows, counts.changed) == (3, 4, 3, 1)
    assert {each.title: each.cause for each in result.findings}["In transit to Target"] == "timing"
    assert [list(row) for row in statements(result)[0].rows] == [
        ["Total in Target", "", "370.00"],
        ["Add what only Source has, up to 7 days old", "1", "-40.00"],
        ["Take out what only Target has, up to 7 days old", "1", "+3.00"],
        ["Differences in matched rows", "", "+2.50"],
        ["Total in Source", "", "335.50"],
    ]
    lenient = terms(BY_REFERENCE, BY_SLIP, amount=f"{{tolerance: {{absolute: 2.50, {AGREED}}}}}")
    assert run_tables(tmp_path, LEDGER, BANK, lenient).counts.changed == 0


def test_matches_are_written_with_their_rows_and_ids(tmp_path):
    write_matches(run_tables(tmp_path, LEDGER, BANK, terms(BY_SLIP)), tmp_path / "matches.jsonl")
    assert json.loads((tmp_path / "matches.jsonl").read_text()) == {
        "pass": "Deposit",
        "state": "matched",
        "source": [{"row": 3, "id": "L3"}, {"row": 4, "id": "L4"}],
        "target": [{"row": 3, "id": "B3"}],
    }


@pytest.mark.parametrize(
    ("value", "text", "found"),
    [
        ("INV-411", "ref inv 411.", True),
        ("INV-411", "INV-4112", False),
        ("411", "paid 411.50", False),
        ("Ann", "Annual fee", False),
        ("Müller & Söhne", "SEPA MULLER SOHNE GMBH", True),
        ("東京商事", "振込東京商事株式会社", True),
        ("-", "a - b", False),
    ],
)
def test_a_value_is_mentioned_only_as_a_whole(tmp_path, value, text, found):
    source = f"entry,day,reference,amount\nL1,2025-03-03,{value},1.00\nL2,2025-03-03,Q,2.00"
    target = f"line,day,text,amount\nB1,2025-03-03,{text},1.00"
    assert pairs(run_tables(tmp_path, source, target, terms(BY_REFERENCE))) == (["B1+L1"] if found else [])


def test_a_tie_is_shown_with_its_candidates_and_alike_rows_match_as_a_group(tmp_path):
    source = "entry,day,amount\nL1,2025-03-03,5.00\nL2,2025-03-04,5.00\nL3,2025-03-03,7.00\nL4,2025-03-03,7.00"
    target = "line,day,amount\nB1,2025-03-04,5.00\nB2,2025-03-04,7.00\nB3,2025-03-04,7.00"
    result = run_tables(tmp_path, source, target, terms("{name: Amount, same: [amount]}"))
    assert (pairs(result), pairs(result, MatchState.CANDIDATE)) == (["B2+B3+L3+L4"], ["B1+L1", "B1+L2"])
    assert (result.verdict, result.counts.differences) == ("different", 3)


def test_a_suggestion_fails_the_run_until_it_is_confirmed(tmp_path):
    source, target = "id,name,postcode\n1,Elm Tools Ltd,N1\n", 'ref,name,postcode\n9,"TOOLS, ELM LTD.",N1\n'
    rule = "key: []\ncolumns: {name: {role: context}}\nmatch: {ids: {source: id, target: ref}, passes: [%s]}"
    similar = "{name: Name, same: [postcode], similar: {name: 0.9}%s}"
    result = run_tables(tmp_path, source, target, rule % (similar % ""))
    assert (result.verdict, pairs(result, MatchState.SUGGESTED)) == ("different", ["1+9"])
    assert run_tables(tmp_path, source, target, rule % (similar % ", suggest: false")).verdict == "reconciled"


def test_passes_take_the_rows_that_a_key_leaves(tmp_path):
    source = "id,day,amount\nA,2025-03-03,1.00\nB,2025-03-03,2.00\nB,2025-03-04,3.00\nC,2025-03-04,4.00"
    target = "id,day,amount\nA,2025-03-03,1.00\nB,2025-03-04,3.00\nB,2025-03-03,2.00\nX,2025-03-04,4.00"
    by_key = terms("{name: Amount, same: [amount, day]}", more="key: [id]", ids="")
    result = run_tables(tmp_path, source, target, by_key)
    assert [(each.name, each.matched) for each in result.matching.passes] == [("Key", 1), ("Amount", 3)]
    assert (result.verdict, result.counts.ambiguous_keys) == ("reconciled", 0)


def test_amounts_of_two_currencies_are_never_added_into_a_match(tmp_path):
    source = "entry,day,slip,currency,amount\nL1,2025-03-03,D1,EUR,10.00\nL2,2025-03-03,D1,USD,5.00"
    target = "line,day,currency,amount\nB1,2025-03-03,EUR,15.00"
    result = run_tables(tmp_path, source, target, terms(BY_SLIP, more="key: []\ntotal_by: [currency]"))
    assert (result.verdict, pairs(result)) == ("different", [])


def test_a_pass_with_too_many_candidates_stops_and_the_run_is_not_reconciled(tmp_path, monkeypatch):
    monkeypatch.setattr(candidates, "MOST_PAIRS", 100)
    monkeypatch.setattr(candidates, "FEW_PAIRS_PER_CLASS", 2)
    rows = "".join(f"\nR{at},2025-03-03,{at}.00" for at in range(60))
    wide, exact = "{name: Wide, near: {amount: [-100, 100], day: 3d}}", "{name: Exact, same: [amount]}"
    result = run_tables(tmp_path, f"entry,day,amount{rows}", f"line,day,amount{rows}", terms(wide, exact))
    assert (result.verdict != "reconciled", blocking(result), pairs(result)) == (
        True,
        {"pass_stopped", "nothing_matched"},
        [],
    )


def test_a_database_side_is_matched_within_its_window_and_population(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "books.db")) as db, db:
        db.execute("CREATE TABLE cash (entry TEXT, day DATE, reference TEXT, slip TEXT, amount DECIMAL(9, 2))")
        rows = [[each or None for each in line.split(",")] for line in LEDGER.splitlines()[1:]]
        db.executemany("INSERT INTO cash VALUES (?, ?, ?, ?, ?)", [*rows, ["L0", "2025-02-03", "INV-411", None, "100"]])
    monkeypatch.setenv("RECON_CONNECTION_BOOKS", f"sqlite:///{tmp_path / 'books.db'}")
    (tmp_path / "bank.csv").write_text(BANK)
    sides = f"source: {{connection: books, table: cash, population: amount > 0}}\ntarget: {{file: {tmp_path}/bank.csv}}"
    more = f"name: Cash\n{sides}\nwindow: {{column: day, start: 2025-03-01, end: 2025-04-01}}"
    result = run_unstored(Agreement.from_yaml(terms(BY_REFERENCE, BY_SLIP, more=more)), Inputs())
    assert (pairs(result), result.counts.differences) == (["B1+L1", "B2+L2", "B3+L3+L4"], 2)
    assert result.matches.matches([1])[0].rows.source[0].row is None


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("{name: A}", "any rows would fit"),
        ("{name: A, same: [amuont]}", "amount"),
        ("{name: A, near: {day: [3d, 0d]}}", "lower bound first"),
        ("{name: A, near: {day: [0, 3]}}", "0d, 3d"),
        ("{name: A, mentions: {source: reference}}", "`in`"),
    ],
)
def test_a_pass_that_cannot_work_is_refused_with_the_remedy(tmp_path, rule, words):
    with pytest.raises(AgreementError, match=words):
        run_tables(tmp_path, LEDGER, BANK, terms(rule))


def test_passes_survive_a_round_trip_through_yaml(tmp_path):
    agreement = run_tables(tmp_path, LEDGER, BANK, terms(BY_REFERENCE, BY_SLIP)).scope.agreement
    assert Agreement.from_yaml(agreement.to_yaml()).digest == agreement.digest
    assert "\n  - name: Reference\n" in agreement.to_yaml()


def test_a_pass_that_only_suggests_puts_no_row_in_transit(tmp_path):
    weeks = "{name: Weeks, same: [amount], near: {day: [-7d, 35d]}, suggest: true}"
    result = run_tables(tmp_path, LEDGER, BANK, terms(BY_SLIP, weeks))
    assert [each.source["entry"] for each in result.rows.stream() if each.cause == "timing" and each.source] == ["L5"]


def test_two_whole_amounts_do_not_equal_one_of_them(tmp_path):
    source, target = "entry,slip,amount\nL1,D7,5000\nL2,D7,5000\n", "line,slip,amount\nB1,D7,5000\n"
    terms = f"key: []\nmatch: {{{IDS}, passes: [{{name: Slip, group: {{source: [slip]}}, same: [slip]}}]}}"
    assert run_tables(tmp_path, source, target, terms).verdict != "reconciled"


def test_a_pass_does_not_equate_two_currencies_that_are_part_of_the_key(tmp_path):
    source, target = "id,currency,amount\nA,EUR,10.00\nB,EUR,2.00\n", "id,currency,amount\nA,USD,10.00\nB,EUR,2.00\n"
    terms = "key: [id, currency]\ntotal_by: [currency]\nmatch: {passes: [{name: Amount, same: [amount]}]}"
    assert run_tables(tmp_path, source, target, terms).verdict != "reconciled"


def test_the_total_of_a_tolerance_counts_every_row_of_alike_rows(tmp_path):
    source = "entry,ref,amount\n" + "".join(f"L{at},R,100\n" for at in range(10))
    target = "line,ref,amount\n" + "".join(f"B{at},R,99\n" for at in range(10))
    columns = f"columns: {{amount: {{tolerance: {{absolute: 1, total: 2, {AGREED}}}}}}}"
    terms = f"key: []\n{columns}\nmatch: {{{IDS}, passes: [{{name: Ref, same: [ref]}}]}}"
    assert run_tables(tmp_path, source, target, terms).verdict == "different"


def test_a_repeated_key_that_no_pass_resolves_still_fails(tmp_path):
    source, target = "id,amount\nA,10.00\nB,2.00\n", "id,amount\nA,99.00\nA,98.00\nB,2.00\n"
    assert run_tables(tmp_path, source, target, "fail_on: [changed]").verdict == "different"
    terms = "fail_on: [changed]\nmatch: {passes: [{name: Amount, same: [amount]}]}"
    assert run_tables(tmp_path, source, target, terms).verdict == "different"


def test_a_row_with_no_amount_does_not_vanish_in_a_group(tmp_path):
    source, target = "entry,slip,amount\nL1,D7,10.00\nL2,D7,\n", "line,slip,amount\nB1,D7,10.00\n"
    terms = f"key: []\nmatch: {{{IDS}, passes: [{{name: Slip, group: {{source: [slip]}}, same: [slip, amount]}}]}}"
    assert run_tables(tmp_path, source, target, terms).verdict != "reconciled"


def test_the_text_that_mentions_a_sensitive_value_is_masked(tmp_path):
    source = "entry,iban,text,amount\nL1,DE4450010517,Rent,1.00\n"
    target = "line,text,amount\nB1,from DE4450010517,1.00\n"
    columns = "compare: listed\ncolumns: {amount: {}, iban: {sensitive: true, role: context}}"
    terms = f"key: []\n{columns}\nmatch: {{{IDS}, passes: [{{name: Iban, mentions: {{source: iban, in: text}}}}]}}"
    result = run_tables(tmp_path, source, target, terms)
    assert "DE4450010517" not in str(duckdb.read_parquet(str(result.matches.path)).fetchall())
