"""Decisions by hand on stored runs."""

import zipfile

import duckdb
import pytest

from recon_core import workflow
from recon_core.report.pack import check_pack
from recon_core.result.matching import MatchState, rows_in
from recon_core.web.share import share_html
from recon_core.workflow import NotAllowed, Policies, Refused, StoreError, verifying
from tests.support import homes
from tests.support.bank import (
    OCTOBER,
    SEPTEMBER,
    WINDOW,
    bank,
    lines,
    month,
    open_ids,
    quiet,
    repeated,
    settled,
)
from tests.support.stores import on_both_stores, tamper
from tests.support.tables import blocking


@on_both_stores
def test_decisions_reach_the_next_run_its_signers_and_its_pack(team, tmp_path):
    known = bank(team, **WINDOW)
    first = month(team, known, SEPTEMBER, 10)
    second = settled(team, first)
    before = workflow.run(team.steward, first.id)
    assert (before.digest, len(before.waiting_decisions), len(open_ids(before))) == (first.digest, 2, 7)
    assert open_ids(second) == ["L5"]
    assert [(each.by.name, each.reason) for each in second.by_hand] == [
        ("Steward", "Remittance"),
        ("Steward", "Interest"),
    ]
    assert {each.code for each in second.warnings} == {"matched_by_hand"}

    homes.signed_off(team, second.id)
    pack = tmp_path / "pack.zip"
    workflow.write_evidence_pack(team.steward, second.id, pack, lambda run: share_html(run, "evidence"))
    assert check_pack(pack, workflow.key_fingerprint_of(team.home)).faults == ()
    with zipfile.ZipFile(pack) as held:
        assert "matches.parquet" in held.namelist()
        assert all(words in held.read("report.html").decode() for words in ("Remittance", "Add what only Billing has"))
    link = share_html(workflow.preview_share(team.steward, second.id), "file")
    assert ("Add what only Billing has" in link, "Matched 2 rows" in link, "Remittance" in link) == (True, True, False)
    assert not verifying.verify(team.home).faults

    tamper(team.home, "UPDATE match_decisions SET text = 'Another reason'")
    assert any("was altered" in each for each in verifying.verify(team.home).faults)
    with pytest.raises(StoreError):
        workflow.run(team.steward, second.id)


def test_a_decision_lapses_when_one_of_its_rows_changes_and_a_short_match_is_changed(team):
    known = bank(team, **WINDOW)
    first = month(team, known, SEPTEMBER, 10)
    workflow.match_rows(team.steward, first.id, lines(first, "source", "L4"), lines(first, "target", "B3"), "Near")
    assert repeated(team, first).result.counts.changed == 1
    altered = month(team, known, (SEPTEMBER[0], SEPTEMBER[1].replace("-70.00", "-75.00")), 10)
    assert {"L4", "B3"} <= set(open_ids(altered))
    assert "has changed" in altered.by_hand[0].lapsed


def test_matches_are_undone_and_decisions_taken_back(team):
    run = settled(team, month(team, bank(team, **WINDOW), SEPTEMBER, 10))
    matches = run.result.matches
    workflow.reject_matches(team.steward, run.id, matches.numbers(text="alder") + matches.numbers(text="loan"), "No")
    run = repeated(team, run)
    assert open_ids(run) == ["B1", "B3", "B4", "L1", "L4", "L5"]
    workflow.withdraw_decisions(team.steward, run.id, [each.id for each in run.by_hand], "Start again")
    run = repeated(team, run)
    assert (run.by_hand, run.result.counts.matched, run.result.matching.suggested) == ((), 1, 1)


def test_a_decision_that_cannot_hold_is_refused(team):
    run = month(team, bank(team, **WINDOW), SEPTEMBER, 10)
    loan, cheque, principal = lines(run, "source", "L4"), lines(run, "source", "L5"), lines(run, "target", "B3")
    workflow.match_rows(team.steward, run.id, loan, principal, "Near")
    for source, target, words in ((cheque, principal, "just been matched"), ([*cheque, 2], [], "add up to nothing")):
        with pytest.raises(Refused, match=words):
            workflow.match_rows(team.steward, run.id, source, target, "Why")
    with pytest.raises(workflow.NotFound, match="matched already"):
        workflow.match_rows(team.steward, run.id, [1], lines(run, "target", "B4"), "Why")
    with pytest.raises(NotAllowed):
        workflow.match_rows(team.source_owner, run.id, cheque, lines(run, "target", "B4"), "Why")


def test_whoever_matched_by_hand_has_prepared_the_run(team):
    workflow.set_policies(team.admin, Policies(forbid_preparer_signing=True))
    workflow.set_role(team.admin, team.source_owner.email, workflow.Role.STEWARD)
    run = month(team, bank(team, **WINDOW), SEPTEMBER, 10)
    workflow.confirm_matches(team.source_owner, run.id, run.result.matches.numbers([MatchState.SUGGESTED]), "Mine")
    assert "by hand" in workflow.run(team.source_owner, repeated(team, run).id).cannot_sign


def test_a_purge_erases_the_reasons_and_pruning_keeps_the_decisions(team):
    first = month(team, bank(team, **WINDOW), SEPTEMBER, 10)
    second = settled(team, first)
    assert workflow.prune(team.home, runs=0, uploads=None).runs == 0
    assert second.id in workflow.purge(team.admin, first.id, "Asked for").other_runs
    assert [each.reason for each in workflow.run(team.steward, second.id).by_hand] == ["", ""]
    assert not (team.home.files.runs / first.id / "matches.parquet").exists()
    assert not verifying.verify(team.home).faults


def test_sensitive_values_are_matched_and_carried_but_stored_nowhere(team):
    known = bank(team, columns={"party": {"sensitive": True, "role": "context"}}, **WINDOW)
    september = settled(team, month(team, known, SEPTEMBER, 10))
    assert (september.result.counts.differences, month(team, known, OCTOBER, 11).result.verdict) == (1, "reconciled")
    for path in team.home.files.runs.rglob("*.*"):
        held = str(duckdb.read_parquet(str(path)).fetchall()) if path.suffix == ".parquet" else path.read_text()
        assert not any(name in held for name in ("Alder", "Birch", "Cheque", "Loan", "CHEQUE")), path

    workflow.set_visibility(team.steward, known, everyone=True)
    guessed = month(team, known, OCTOBER, 11, by=team.outsider)
    assert (blocking(guessed.result), rows_in(guessed.result.matching.open_items.brought)) == ({"open_items:lost"}, 0)
    assert all("sensitive" in each.lapsed for each in guessed.by_hand)


def test_two_whole_amounts_matched_by_hand_do_not_equal_one_of_them(team):
    files = "entry,amount\nL1,5000\nL2,5000\nL3,70\n", "line,amount\nB1,5000\nB2,70\n"
    match = {"ids": {"source": "entry", "target": "line"}, "passes": [{"name": "Amount", "same": ["amount"]}]}
    run = month(team, homes.agreed(team, *files, key=None, match=match), files, 10)
    workflow.match_rows(team.steward, run.id, [1, 2], [1], "Together")
    assert repeated(team, run).result.verdict != "reconciled"


def test_an_undone_match_does_not_return_unannounced_when_the_files_gain_a_column(team):
    known = bank(team, **WINDOW)
    run = month(team, known, quiet(9), 10)
    workflow.reject_matches(team.steward, run.id, run.result.matches.numbers(), "Another customer")
    assert repeated(team, run).result.verdict == "different"
    wider = [each.replace("amount\n", "amount,branch\n").replace("9.00\n", "9.00,N\n") for each in quiet(9)]
    again = month(team, known, wider, 10)
    assert again.result.verdict != "reconciled" or again.by_hand, [each.id for each in again.result.not_checked]
