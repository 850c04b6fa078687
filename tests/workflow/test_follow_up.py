import os
from dataclasses import replace
from datetime import date, timedelta
from unittest import mock

import duckdb
import pytest

from recon_core import workflow
from recon_core.agreement import Agreement
from recon_core.engine import reconciling
from recon_core.result import Cause, Filter, Kind
from recon_core.result.differences import Differences
from recon_core.store import files
from recon_core.store.canonical import file_sha256
from recon_core.store.tables import now
from recon_core.workflow import Fate, NoteAction, Refused
from recon_core.workflow.base import stored_runs
from recon_core.workflow.review import outcome
from recon_core.workflow.runs import follow_up
from tests.support import homes
from tests.support.homes import SOURCE, TARGET
from tests.support.stores import on_both_stores

WITHOUT_ELM = TARGET.replace("A-1005,2024-09-09,Elm,50.50\n", "")
BIRCH_LOADED = TARGET + "A-1002,2024-09-03,Birch,20.20\n"
TICKET = "https://tickets.example.com/DATA-1"


def fates(team, first, second):
    """The keys of each fate that any difference has."""
    counts = workflow.compare_runs(team.steward, first, second).changes.counts
    found = {
        fate: [
            each.difference.key.get("order_id")
            for each in workflow.compared_differences(team.steward, first, second, fate)
        ]
        for fate in Fate
        if counts[fate]
    }
    assert {fate: len(keys) for fate, keys in found.items()} == {fate: n for fate, n in counts.items() if n}
    return found


def findings(team, run_id):
    """The ids of the findings of the missing orders and of the changed amounts."""
    by_column = {each.column: each.id for each in workflow.run(team.steward, run_id).result.findings}
    return by_column.get(None), by_column.get("amount")


def agree_anew(team, orders, **changes):
    agreement = Agreement.from_dict(homes.terms(**changes))
    workflow.save_agreement(team.steward, agreement, orders, homes.files(team.steward))
    homes.approve_latest(team, orders)


def work_of(person):
    return sorted((task.run_id, task.finding) for task in workflow.waiting_for(person) if task.kind == "finding")


def test_differences_are_new_still_open_or_resolved_and_keep_their_age(team, orders):
    first = homes.finished_run(team, orders, as_of=date(2024, 10, 1))
    second = homes.finished_run(team, orders, target=WITHOUT_ELM, as_of=date(2024, 10, 4))
    third = homes.finished_run(
        team, orders, target=WITHOUT_ELM + "A-1002,2024-09-03,Birch,20.20\n", as_of=date(2024, 10, 11)
    )
    assert workflow.run(team.steward, first).follow_up.changes is None
    assert fates(team, first, second) == {Fate.NEW: ["A-1005"], Fate.OPEN: ["A-1002", "A-1003"]}
    assert fates(team, third, first) == {Fate.NEW: ["A-1005"], Fate.OPEN: ["A-1003"], Fate.RESOLVED: ["A-1002"]}
    run = workflow.run(team.steward, third)
    changes, since = run.follow_up.changes, workflow.open_since(team.steward, third, [1, 2])
    assert {each.key["order_id"]: changes.days(since[each.id]) for each in run.result.rows.page()} == {
        "A-1003": 10,
        "A-1005": 7,
    }
    assert [changes.days(changes.findings[each].since) for each in findings(team, third)] == [7, 10]
    with pytest.raises(Refused, match="two different runs"):
        workflow.compare_runs(team.steward, first, first)


def test_one_that_left_the_window_is_not_resolved_and_stays_somebodys_work(team):
    orders = homes.agreed(team, window={"column": "ordered_at", "period": "last_7_days"}, assignee=team.steward.email)
    first = homes.finished_run(team, orders, as_of=date(2024, 9, 10))
    second = homes.finished_run(team, orders, target=homes.MATCHING, as_of=date(2024, 9, 11))
    assert fates(team, first, second) == {Fate.RESOLVED: ["A-1003"], Fate.LEFT_WINDOW: ["A-1002"]}
    assert work_of(team.steward) == [(first, findings(team, first)[0])]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"columns": {"amount": {"role": "ignore"}}}, {Fate.RESOLVED: ["A-1002"], Fate.NOT_COMPARED: ["A-1003"]}),
        (
            {"columns": {"amount": {"tolerance": {"absolute": 2, "agreed_by": "billing", "reason": "Fees"}}}},
            {Fate.RESOLVED: ["A-1002"], Fate.NOT_COMPARED: ["A-1003"]},
        ),
        (
            {side: {"population": "customer <> 'Birch'"} for side in ("source", "target")},
            {Fate.OPEN: ["A-1003"], Fate.NOT_COMPARED: ["A-1002"]},
        ),
        ({"compare": "totals"}, {Fate.NOT_COMPARED: ["A-1002", "A-1003"]}),
        ({"key": ["customer"]}, {Fate.NEW: [None], Fate.NOT_COMPARED: ["A-1002", "A-1003"]}),
    ],
    ids=["ignored", "tolerated", "population", "totals", "key"],
)
def test_one_that_new_terms_take_out_of_sight_is_not_resolved(team, orders, run_id, changes, expected):
    agree_anew(team, orders, **changes)
    later = homes.finished_run(team, orders, target=BIRCH_LOADED)
    assert fates(team, run_id, later) == expected
    assert workflow.run(team.steward, later).follow_up.changes.reasons


def test_one_whose_row_may_have_left_the_population_is_not_resolved(team):
    orders = homes.agreed(team, source={"population": "customer <> 'Test'"})
    first = homes.finished_run(team, orders)
    second = homes.finished_run(team, orders, source=SOURCE.replace("Birch", "Test"))
    assert fates(team, first, second) == {Fate.OPEN: ["A-1003"], Fate.UNSURE: ["A-1002"]}


def test_rows_with_no_key_are_followed_copy_by_copy(team):
    birch = "A-1002,2024-09-03,Birch,20.20\n"
    orders = homes.agreed(team, key=[])
    first = homes.finished_run(team, orders, source=SOURCE + 2 * birch, target=homes.MATCHING)
    second = homes.finished_run(team, orders, source=SOURCE + birch, target=homes.MATCHING)
    assert fates(team, first, second) == {Fate.OPEN: [None], Fate.RESOLVED: [None]}


@on_both_stores
def test_work_is_carried_into_the_signed_review_and_leaves_earlier_digests_alone(team, orders, run_id):
    missing, changed = findings(team, run_id)
    workflow.assign_finding(team.steward, run_id, missing, team.target_owner.email, "Please trace it")
    workflow.add_note(team.steward, run_id, "Asked the load team", finding=missing)
    workflow.link_ticket(team.steward, run_id, missing, TICKET)
    workflow.accept_finding(team.steward, run_id, changed, "A known fee")
    homes.signed_off(team, run_id)
    signed = workflow.run(team.steward, run_id)

    later = workflow.run(team.steward, homes.finished_run(team, orders))
    assert later.review.findings_to_settle == ()
    assert later.tickets == {missing: TICKET}
    assert [(n.action, n.text, n.by, n.at) for n in later.review.notes] == [
        (n.action, n.text, n.by, n.at) for n in signed.review.notes
    ]
    assert {note.carried_from for note in later.review.notes} == {run_id}
    assert work_of(team.target_owner) == [(later.id, missing)]
    with team.home.read() as db:
        row = db.get_one(outcome.RunRow, later.id)
        assert outcome.sha256(stored_runs.statement(row, [])) != later.digest
    assert homes.signed_off(team, later.id).signatures[0].digest == later.digest
    again = workflow.run(team.steward, run_id)
    assert (again.digest, again.review, again.sign_off) == (signed.digest, signed.review, signed.sign_off)
    assert TICKET not in repr(workflow.preview_share(team.steward, later.id))


def test_an_acceptance_lapses_when_a_value_changes_or_a_row_joins(team):
    orders = homes.agreed(team, assignee=team.steward.email)
    first = homes.finished_run(team, orders)
    assert len(work_of(team.steward)) == 2
    homes.settle(team, first)
    workflow.accept_finding(team.steward, first, findings(team, first), "Known")
    assert work_of(team.steward) == []
    later = workflow.run(team.steward, homes.finished_run(team, orders, target=WITHOUT_ELM.replace("31.35", "31.36")))
    assert [note.action for note in later.review.notes] == [NoteAction.LAPSED] * 2 + [NoteAction.ASSIGNED] * 2
    assert (later.review.accepted.findings, len(work_of(team.steward))) == (0, 2)


def test_an_acceptance_expires_but_not_under_a_signature(team, orders, run_id, monkeypatch):
    today = now().date()
    with pytest.raises(Refused, match="has passed"):
        workflow.accept_finding(team.steward, run_id, findings(team, run_id), "Known", until=today - timedelta(days=1))
    workflow.accept_finding(team.steward, run_id, findings(team, run_id), "Known", until=today + timedelta(days=1))
    homes.signed_off(team, run_id)
    carried = homes.finished_run(team, orders)
    assert workflow.run(team.steward, carried).review.accepted.findings == 2
    for module in (outcome, follow_up):
        monkeypatch.setattr(module, "now", lambda: now() + timedelta(days=3))
    assert workflow.run(team.steward, run_id).review.accepted.findings == 2
    assert len(workflow.run(team.steward, carried).review.findings_to_settle) == 2
    last = workflow.run(team.steward, homes.finished_run(team, orders))
    assert [(note.action, "lasted until" in note.text) for note in last.review.notes] == [(NoteAction.LAPSED, True)] * 2


@pytest.mark.parametrize("damage", ["unlink", "touch"])
def test_nothing_is_carried_from_evidence_that_is_gone_or_altered(team, orders, run_id, damage):
    homes.settle(team, run_id)
    path = workflow.run(team.steward, run_id).result.rows.path
    path.unlink()
    if damage == "touch":
        path.touch()
    later = workflow.run(team.steward, homes.finished_run(team, orders))
    assert (later.follow_up.changes, later.review.notes) == (None, ())
    assert "nothing was carried" in later.follow_up.remarks[0]
    assert "run the comparison again" not in later.follow_up.remarks[0]
    with pytest.raises(workflow.StoreError if damage == "touch" else Refused):
        workflow.compare_runs(team.steward, run_id, later.id)


def test_an_assignee_who_cannot_see_it_and_a_link_that_is_none_are_named(team):
    run_id = homes.finished_run(team, homes.agreed(team, assignee=team.outsider.email))
    assert "cannot see this reconciliation" in workflow.run(team.steward, run_id).follow_up.remarks[0]
    with pytest.raises(Refused, match="not a web address"):
        workflow.link_ticket(team.steward, run_id, findings(team, run_id), "javascript:alert(1)")


def test_pages_hold_every_difference_though_their_numbers_have_gaps(team, run_id, tmp_path):
    rows, path = workflow.run(team.steward, run_id).result.rows, tmp_path / "gaps.parquet"
    duckdb.execute(f"COPY (SELECT * REPLACE (id * 3 AS id) FROM '{rows.path}') TO '{path}'")
    pages = [replace(rows, path=path).page(offset=offset, limit=1) for offset in range(3)]
    assert [[each.id for each in page] for page in pages] == [[3], [6], []]


def test_changed_causes_are_counted_once_and_known_counts_match_the_file(team, run_id, monkeypatch):
    missing, changed = findings(team, run_id)
    workflow.change_cause(team.steward, run_id, Cause.TIMING, "Late", finding=missing)
    monkeypatch.delattr(Differences, "by_cause")
    result = workflow.run(team.steward, run_id).result
    assert (result.causes[Cause.TIMING], result.rows.page(Filter(causes=[Cause.TIMING]))[0].finding) == (1, missing)
    filters = [Filter(), Filter(column="amount"), Filter(finding=changed), Filter(key="1003")]
    filters += [Filter(causes=[cause]) for cause in Cause] + [Filter(kinds=[kind]) for kind in Kind]
    assert [result.count(where) for where in filters] == [result.rows.count(where) for where in filters]


def test_an_acceptance_of_a_repeated_key_lapses_when_one_of_its_rows_changes(team, orders):
    def repeated(amount):
        return f"{homes.MATCHING}A-1002,2024-09-03,Birch,{amount}\nA-1002,2024-09-03,Birch,99.00\n"

    homes.settle(team, homes.finished_run(team, orders, target=repeated("30.00")))
    same, changed = (homes.finished_run(team, orders, target=repeated(amount)) for amount in ("30.00", "80.00"))
    assert [workflow.run(team.steward, each).review.accepted.findings for each in (same, changed)] == [1, 0]


def test_an_acceptance_of_a_repeated_key_carries_from_a_run_that_stored_its_rows_in_another_order(
    team, orders, monkeypatch
):
    def reversing(db, *given):
        write(mock.Mock(execute=lambda sql: db.execute(sql.replace("list_sort(", "list_reverse_sort("))), *given)

    target, write = f"{homes.MATCHING}A-1002,2024-09-03,Birch & Co,30.00\n", reconciling.write_differences
    with monkeypatch.context() as patched:
        patched.setattr(reconciling, "write_differences", reversing)
        homes.settle(team, first := homes.finished_run(team, orders, target=target))
    earlier, later = (
        workflow.run(team.steward, each) for each in (first, homes.finished_run(team, orders, target=target))
    )
    assert earlier.result.rows.page() != later.result.rows.page()
    assert later.review.accepted.findings == 1


def test_trying_new_terms_before_they_are_agreed_loses_no_work(team, orders, run_id):
    missing, changed = findings(team, run_id)
    workflow.assign_finding(team.steward, run_id, missing, team.target_owner.email)
    workflow.link_ticket(team.steward, run_id, missing, TICKET)
    workflow.accept_finding(team.steward, run_id, changed, "A known fee")
    workflow.save_agreement(team.steward, Agreement.from_dict(homes.terms(grain="One row per sale")), orders)
    homes.finished_run(team, orders, number=2)
    homes.approve_latest(team, orders)
    later = workflow.run(team.steward, homes.finished_run(team, orders))
    assert (later.tickets, later.review.accepted.findings) == ({missing: TICKET}, 1)
    assert work_of(team.target_owner) == [(later.id, missing)]


def test_altered_differences_are_not_served_and_whole_ones_are_read_once(team, orders, run_id, monkeypatch):
    later, hashed = homes.finished_run(team, orders), []
    path = workflow.run(team.steward, run_id).result.rows.path
    link = workflow.share(team.steward, run_id, with_rows=True)
    monkeypatch.setattr(files, "file_sha256", lambda each: hashed.append(each) or file_sha256(each))
    calls = (
        lambda: workflow.run(team.steward, run_id),
        lambda: workflow.open_share(team.home, link.token),
        lambda: workflow.compare_runs(team.steward, run_id, later),
        lambda: workflow.compared_differences(team.steward, run_id, later, Fate.OPEN),
    )
    for call in calls:
        call()
    assert hashed and path not in hashed
    before = path.stat()
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    for call in calls:
        with pytest.raises(Refused if call is calls[1] else workflow.StoreError, match="was altered"):
            call()
