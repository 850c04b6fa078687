import shutil
import sys

import pytest

from recon_core import workflow
from recon_core.result import Cause, Verdict
from recon_core.store.home import DEMO_DATABASES
from recon_core.workflow import Refused, VersionState, close, groups, traces
from recon_core.workflow.demo import open_demo
from recon_core.workflow.demo.story import Stories


def test_the_demo_tells_its_story_even_after_an_interrupted_start(tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        open_demo(tmp_path, interrupt)
    (tmp_path / DEMO_DATABASES).mkdir()  # as a later interruption leaves it
    home = open_demo(tmp_path)
    assert open_demo(tmp_path, interrupt) is home

    people = {person.name: workflow.log_in_to_demo(home, person.email).user for person in workflow.demo_people(home)}
    steward = people["Data steward"]
    states = {each.name: (each.version_state, each.last_run.verdict) for each in workflow.overview(people["Auditor"])}
    assert states == {
        "Bank account": (VersionState.AGREED, Verdict.DIFFERENT),
        "Card payouts": (VersionState.AGREED, Verdict.RECONCILED),
        "Customer balances": (VersionState.AGREED, Verdict.DIFFERENT),
        "Foreign sales": (VersionState.AGREED, Verdict.RECONCILED),
        "Trial balance": (VersionState.AGREED, Verdict.DIFFERENT),
        "Monthly orders": (VersionState.AGREED, Verdict.DIFFERENT),
        "Supplier invoices": (VersionState.AWAITING, Verdict.DIFFERENT),
        "Shop migration: customers": (VersionState.AGREED, Verdict.RECONCILED),
        "Shop migration: products": (VersionState.AGREED, Verdict.DIFFERENT),
        "Shop migration: sales": (VersionState.AGREED, Verdict.RECONCILED),
        "Sales model": (VersionState.AGREED, Verdict.DIFFERENT),
        "Revenue report": (VersionState.AGREED, Verdict.RECONCILED),
    }
    month = close.board(steward, tag="finance", timezone="Europe/Berlin")
    assert ([cell.name for cell in month.cells() if cell.late], month.counts["signed"]) == (["Trial balance"], 1)
    group = groups.group(people["Auditor"], groups.listed(steward)[0].id)
    assert group.headline == "2 of 4 tables reconcile. 1 differs and 1 has no partner. 2 more are left out."
    trace = traces.trace(people["Auditor"], traces.listed(steward)[0].id)
    assert trace.headline == "The first break is from Staging to Sales model."
    runs = [workflow.run(steward, each.id) for each in workflow.history(steward).runs]
    latest, signed, *earlier = (run for run in runs if run.summary.name == "Monthly orders")
    assert len({run.summary.day for run in (latest, signed, *earlier)}) == 5
    assert latest.result.causes == {
        Cause.DEFINITION: 5,
        Cause.SCOPE: 15,
        Cause.TIMING: 12,
        Cause.TRANSFORMATION: 9,
        Cause.MISSING: 9,
    }
    balances = next(run for run in runs if run.summary.name == "Customer balances")
    changes = balances.follow_up.changes
    assert ([changes.counts[fate] for fate in ("new", "open", "resolved")], changes.days(changes.since)) == (
        [2, 5, 2],
        14,
    )
    assert sorted(note.action for note in balances.review.findings.values()) == ["accepted", "assigned"]
    books = next(run for run in runs if run.summary.name == "Trial balance").result
    assert [(each.key["account"], each.kind) for each in books.rows.stream()] == [
        ("6300", "changed"),
        ("6600", "changed"),
    ]
    invoices = next(run for run in runs if run.summary.trial).result
    assert (invoices.causes[Cause.DEFINITION], invoices.causes[Cause.TRANSFORMATION]) == (237, 3)
    assert workflow.open_share(home, signed.shares[0].token).summary.sign_off_text == "Signed off with exceptions"
    assert {(run.summary.name, each.code) for run in runs for each in run.warnings} == {
        ("Customer balances", "later_run"),
        *(("Bank account", code) for code in ("matched_by_hand", "decided_since", "later_run")),
    }
    now, before, _ = (run for run in runs if run.summary.name == "Bank account")
    assert (before.summary.sign_off, before.result.counts.differences, len(before.by_hand)) == ("signed", 4, 3)
    assert [each.rows for each in now.result.matching.open_items.cleared] == [4]
    assert {task.kind for task in workflow.waiting_for(people["Warehouse owner"])} == {"approve", "sign", "finding"}


def test_a_demo_whose_second_process_fails_is_not_taken_for_filled(tmp_path, monkeypatch):
    monkeypatch.setattr(Stories, "listed", lambda *_: ())
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    for _ in range(2):
        with pytest.raises(Refused, match="one of its processes failed"):
            open_demo(tmp_path)


def test_a_home_that_holds_anything_else_is_refused(team, tmp_path):
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers" / "letter.txt").write_text("Keep me")
    for path in (team.home.path, tmp_path / "papers"):
        with pytest.raises(Refused, match="other than a demo"):
            open_demo(path)
    assert not workflow.is_demo(team.home)
    assert [path.name for path in (tmp_path / "papers").iterdir()] == ["letter.txt"]
