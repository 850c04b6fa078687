"""Decisions by hand, and open items from one stored run to the next."""

import zipfile
from datetime import date

import duckdb
import pytest

from recon_core import workflow
from recon_core.report.matching import statements
from recon_core.report.pack import check_pack
from recon_core.result.matching import MatchState, rows_in
from recon_core.web.share import share_html
from recon_core.workflow import NotAllowed, Policies, Refused, StoreError, verifying
from tests.support import homes
from tests.support.stores import on_both_stores, tamper
from tests.support.tables import blocking

BOOK, BANK = "entry,day,party,amount\n", "line,day,text,amount\n"
SEPTEMBER = (
    BOOK + "L1,2024-09-03,Alder,100.00\nL2,2024-09-10,Birch,30.00\nL3,2024-09-11,Birch,12.00\n"
    "L4,2024-09-15,Loan,-75.00\nL5,2024-09-27,Cheque,-40.00\n",
    BANK + "B1,2024-09-04,ALDER,100.00\nB2,2024-09-13,BIRCH,42.00\nB3,2024-09-15,PRINCIPAL,-70.00\n"
    "B4,2024-09-15,INTEREST,-5.00\n",
)
OCTOBER = (
    BOOK + "L6,2024-10-10,Cedar,55.00\nL7,2024-10-20,Cedar,56.00\n",
    BANK + "B5,2024-10-03,CHEQUE,-40.00\nB6,2024-10-11,CEDAR,55.00\nB7,2024-10-21,CEDAR,56.00\n",
)
QUIET = (BOOK + "L8,2024-%s-10,Elm,9.00\n", BANK + "B8,2024-%s-11,ELM,9.00\n")
MENTIONED = {"same": ["amount"], "mentions": {"source": "party", "in": "text"}}
WINDOW = {"window": {"column": "day", "period": "previous_month"}}


def bank(team, days="90d", **changes):
    passes = [{"name": "Party", **MENTIONED}, {"name": "Several", "parts": {"source": 3}, **MENTIONED}]
    match = {"ids": {"source": "entry", "target": "line"}, "passes": passes, "carry_forward": days}
    columns = {"amount": {"total": True}, "day": {"role": "context"}, **changes.pop("columns", {})}
    return homes.agreed(team, *SEPTEMBER, key=None, compare="listed", columns=columns, match=match, **changes)


def month(team, known, files, number, **options):
    """`number` is the month after that of the files."""
    return workflow.run(team.steward, homes.finished_run(team, known, *files, as_of=date(2024, number, 2), **options))


def quiet(number):
    return [each % f"{number:02}" for each in QUIET]


def repeated(team, run):
    again = workflow.repeat_with_decisions(team.steward, run.id)
    workflow.run_queued(team.home)
    return workflow.run(team.steward, again.id)


def lines(run, side, *ids):
    return [row.line for row in run.result.matches.unmatched(side) if row.id in ids]


def open_ids(run):
    return sorted(row.id for side in ("source", "target") for row in run.result.matches.unmatched(side))


def settled(team, run):
    workflow.confirm_matches(team.steward, run.id, run.result.matches.numbers([MatchState.SUGGESTED]), "Remittance")
    workflow.match_rows(team.steward, run.id, [4], [3, 4], "Interest")
    return repeated(team, run)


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
        assert all(words in held.read("report.html").decode() for words in ("Remittance", "Plus only in Billing"))
    link = share_html(workflow.preview_share(team.steward, second.id), "file")
    assert ("Plus only in Billing" in link, "Matched 2 rows" in link, "Remittance" in link) == (True, True, False)
    assert not verifying.verify(team.home).faults

    tamper(team.home, "UPDATE match_decisions SET text = 'Another reason'")
    assert any("was altered" in each for each in verifying.verify(team.home).faults)
    with pytest.raises(StoreError):
        workflow.run(team.steward, second.id)


@pytest.mark.parametrize("window", [WINDOW, {}], ids=["window", "none"])
def test_last_months_cheque_clears(team, window):
    known = bank(team, **window)
    september = settled(team, month(team, known, SEPTEMBER, 10))
    homes.signed_off(team, september.id)
    october = month(team, known, OCTOBER, 11)
    items = october.result.matching.open_items
    assert (october.result.verdict, items.earlier_run, rows_in(items.cleared)) == ("reconciled", september.id, 1)
    assert october.result.bridge["amount"]["brought_forward"] == -40
    assert october.follow_up.changes.counts["cleared"] == 1
    assert [row[0] for row in statements(october.result)[0].rows][1] == "Less brought forward in Billing"
    # Neither a repeat nor an older period takes items from a run of its own period or a later one.
    assert repeated(team, october).result.matching.open_items.earlier_run == september.id
    assert month(team, known, SEPTEMBER, 10).result.matching.open_items.earlier_run is None


def test_the_signed_run_of_the_period_before_comes_before_a_newer_one(team):
    known = bank(team, **WINDOW)
    signed = month(team, known, SEPTEMBER, 10)
    homes.signed_off(team, signed.id)
    month(team, known, quiet(9), 10)
    assert month(team, known, OCTOBER, 11).result.matching.open_items.earlier_run == signed.id


def test_an_item_over_the_limit_never_drops_out_and_a_missing_period_is_told(team):
    known = bank(team, "30d", **WINDOW)
    settled(team, month(team, known, SEPTEMBER, 10))
    late = (quiet(11)[0], quiet(11)[1] + "B9,2024-11-20,CHEQUE,-40.00\n")
    november = month(team, known, late, 12)
    assert (open_ids(november), november.result.matching.suggested) == (["B9", "L5"], 1)
    assert november.result.matching.open_items.over_age == 1
    assert "open_items:gap" in {each.id for each in november.result.not_checked}


def test_open_items_that_are_lost_keep_later_runs_from_reconciling(team):
    known = bank(team, **WINDOW)
    workflow.purge(team.admin, month(team, known, SEPTEMBER, 10).id, "Asked for")
    october, november = month(team, known, quiet(10), 11), month(team, known, quiet(11), 12)
    assert (october.result.verdict, blocking(october.result)) == ("incomplete", {"open_items:lost"})
    assert (november.result.verdict, blocking(november.result)) == ("incomplete", {"open_items:earlier"})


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


HEADER = "order_id,ordered_at,amount\n"
KEYED = [
    (HEADER + "A,2024-09-02,1.00\nB,2024-09-29,2.50\nC,2024-09-29,3.00\n", HEADER + "A,2024-09-02,1.00\n"),
    (HEADER + "D,2024-10-09,4.00\n", HEADER + "B,2024-10-01,2.5\nC,2024-10-01,3.10\nD,2024-10-09,4.00\n"),
]
BY_ORDER = {
    "window": {"column": "ordered_at", "period": "previous_month"},
    "columns": {"ordered_at": {"role": "context"}},
}


def test_a_key_that_changes_sides_with_its_amount_is_cleared(team):
    known = homes.agreed(team, *KEYED[0], **BY_ORDER)
    earlier, later = month(team, known, KEYED[0], 10), month(team, known, KEYED[1], 11)
    assert {name: count for name, count in later.follow_up.changes.counts.items() if count} == {"cleared": 1, "open": 1}
    (cleared,) = workflow.compared_differences(team.steward, earlier.id, later.id, "cleared")
    assert cleared.difference.key == {"order_id": "B"}


def test_open_items_are_carried_under_a_key_and_from_a_run_that_had_no_match(team):
    known = homes.agreed(team, *KEYED[0], **BY_ORDER)
    month(team, known, KEYED[0], 10)
    terms = workflow.reconciliation(team.steward, known).latest.agreement.amended({"match": {"carry_forward": "60d"}})
    workflow.save_agreement(team.steward, terms, known, files=homes.files(team.steward, *KEYED[0]))
    homes.approve_latest(team, known)
    counts = month(team, known, KEYED[1], 11).result.counts
    assert (counts.matched, counts.changed, counts.differences) == (3, 1, 1)
