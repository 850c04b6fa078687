"""Accepting, assigning and re-causing single differences: what is settled, the amounts, and the next run."""

from decimal import Decimal

import pytest

from recon_core import workflow
from recon_core.result import Cause, Filter
from recon_core.result.ordering import Order, gap, sorted_page
from recon_core.result.values import ReviewState
from recon_core.web import states
from recon_core.workflow import NotAllowed, NoteAction, NotFound, Refused
from tests.support import homes

HEADER = "order_id,customer,currency,amount\n"
SOURCE = (
    HEADER
    + "a,Alder,EUR,10.10\nb,Birch,EUR,20.20\nc,Cedar,USD,30.30\nd,Dogwood,EUR,40.40\ne,Elm,EUR,50.50\nf,Fir,USD,6.00\n"
)
# a, b and c are missing. d differs in two columns, e changes its currency, and f repeats.
TARGET = HEADER + "d,Maple,EUR,41.45\ne,Elm,USD,50.50\nf,Fir,USD,6.00\nf,Fir,USD,7.00\n"


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    team = homes.new_team(tmp_path_factory.mktemp("template"))
    orders = homes.agreed(team, SOURCE, TARGET, total_by=["currency"])
    workflow.set_visibility(team.steward, orders, everyone=True)
    run_id = homes.finished_run(team, orders, SOURCE, TARGET)
    team.home.close()
    return team, run_id


@pytest.fixture
def team(template, tmp_path):
    copy = homes.copied(template[0], tmp_path / "home")
    yield copy
    copy.home.close()


@pytest.fixture
def first(team, template):
    return workflow.run(team.steward, template[1])


def rows(run, keys):
    by_key = {each.key["order_id"]: each.id for each in run.result.rows.stream()}
    return [by_key[key] for key in keys]


def missing(run):
    return run.result.rows.with_ids(rows(run, "b"))[0].finding


def nets(tally):
    return {each.group: str(each.net) for each in tally.amounts}


def in_state(run, state):
    return "".join(sorted(each.key["order_id"] for each in run.result.rows.stream(Filter(review=state))))


def tasks(me):
    return [each for each in workflow.waiting_for(me) if each.kind == "finding"]


def next_run(team, run, source=SOURCE, target=TARGET):
    return workflow.run(team.steward, homes.finished_run(team, run.summary.reconciliation_id, source, target))


def test_rows_move_their_amounts_and_settle_their_findings_under_the_digest(team, first):
    me = team.steward
    workflow.accept_differences(me, first.id, rows(first, "ac"), "Test orders")
    run = workflow.run(me, first.id)
    assert run.digest != first.digest
    assert nets(run.review.accepted) == {"EUR": "-10.10", "USD": "-30.30"}
    assert nets(run.review.open) == {"EUR": "-69.65", "USD": "57.50"}
    assert (run.review.accepted.differences, run.review.open.differences, run.review.accepted.shared) == (2, 4, 0)
    assert "2 differences, in part of 1 finding" in dict(states.sign_off_facts(run, "UTC"))["Accepted"]
    assert run.review.findings_to_settle == first.review.findings_to_settle
    assert workflow.run(me, first.id, rows=False).review == run.review

    workflow.accept_differences(me, first.id, rows(first, "def"), "Known")
    with pytest.raises(Refused, match="accept or assign 1 finding"):
        homes.sign(team.source_owner, first.id)
    workflow.assign_differences(me, first.id, rows(first, "b"), team.viewer.email)
    homes.sign(team.source_owner, first.id)
    run = workflow.run(me, first.id)
    assert (run.review.open.findings, run.review.open.differences) == (1, 1)
    assert [(each.net, each.gross) for each in run.review.open.amounts] == [(Decimal("-20.20"), Decimal("20.20"))]
    assert run.result.verdict == first.result.verdict
    with pytest.raises(Refused, match="frozen"):
        workflow.reopen_differences(me, first.id, rows(first, "a"))

    linked = workflow.preview_share(me, first.id)
    assert not any(finding.id in repr(linked) for finding in first.result.findings)
    assert "Test orders" not in repr(linked)
    workflow.purge(team.admin, first.id, "Asked for")
    purged = workflow.run(me, first.id)
    assert (purged.digest, purged.review.findings_to_settle) == (run.digest, ())
    assert nets(purged.review.open) == nets(linked.review.open) == {"Group 1": "-20.20"}
    assert not workflow.verify_home(team.admin).faults


def test_a_rows_own_entry_comes_before_its_findings(team, first):
    me = team.steward
    workflow.accept_finding(me, first.id, first.review.findings_to_settle, "Known")
    workflow.assign_differences(me, first.id, rows(first, "d"), team.viewer.email)
    run = workflow.run(me, first.id)
    assert (nets(run.review.open), run.review.open.findings, run.review.open.differences) == ({"EUR": "1.05"}, 1, 1)
    assert (in_state(run, ReviewState.ASSIGNED), in_state(run, ReviewState.ACCEPTED)) == ("d", "abcef")
    workflow.reopen_differences(me, first.id, rows(first, "d"))
    assert not workflow.run(me, first.id).review.open.amounts
    assert not tasks(team.viewer)


def test_a_batch_is_saved_whole_or_not_at_all(team, first):
    for numbers, refusal in (
        ([*rows(first, "a"), 99], NotFound),
        ([10**30], NotFound),
        ([], Refused),
        (range(501), Refused),
    ):
        with pytest.raises(refusal):
            workflow.accept_differences(team.steward, first.id, numbers, "Known")
    assert workflow.run(team.steward, first.id).digest == first.digest
    workflow.change_cause(team.steward, first.id, Cause.TIMING, "Late", difference=rows(first, "ab"))
    run = workflow.run(team.steward, first.id)
    assert (run.result.causes[Cause.TIMING], run.result.bridge["amount"]["timing"]) == (2, Decimal("-30.30"))
    ((_, subject),) = states.with_subjects(run.review.notes, run.result)
    assert subject == "Differences number {} and {}".format(*rows(first, "ab"))


def test_the_next_run_keeps_an_acceptance_only_for_the_same_row_with_the_same_values(team, first):
    workflow.accept_differences(team.steward, first.id, rows(first, "abd"), "Known")
    workflow.assign_differences(team.steward, first.id, rows(first, "ce"), team.viewer.email)
    # New rows take the old numbers, a has another amount, and e is corrected.
    source = SOURCE.replace("a,Alder,EUR,10.10", "0,Ash,EUR,10.10\n1,Bay,EUR,20.20\na,Alder,EUR,10.11")
    later = next_run(team, first, source, TARGET.replace("Elm,USD", "Elm,EUR"))
    assert rows(later, "b") != rows(first, "b")
    assert [in_state(later, state) for state in ReviewState] == ["01af", "c", "bd"]
    (lapsed,) = (each for each in later.review.notes if each.action == NoteAction.LAPSED)
    assert ([int(lapsed.subject)], lapsed.carried_from) == (rows(later, "a"), first.id)
    assert nets(later.review.accepted) == {"EUR": "-19.15"}
    assert [(each.run_id, list(each.differences)) for each in tasks(team.viewer)] == [(later.id, rows(later, "c"))]
    by_age = sorted_page(later.result.rows, Filter(), Order("age", descending=True))
    assert [each.key["order_id"] for each in by_age[-2:]] == ["0", "1"]
    assert not workflow.verify_home(team.admin).faults


def test_assigned_rows_are_a_task_take_replies_and_never_become_accepted_by_default(team, first):
    workflow.accept_finding(team.steward, first.id, first.review.findings_to_settle, "Known")
    workflow.assign_differences(team.steward, first.id, rows(first, "ab"), team.viewer.email)
    (task,) = tasks(team.viewer)
    assert (task.finding, "Look into 2 rows of" in task.text) == (missing(first), True)
    homes.sign(team.source_owner, first.id)
    a, b = map(workflow.difference_subject, rows(first, "ab"))
    with pytest.raises(NotAllowed):
        workflow.close_finding(team.viewer, first.id, [a, missing(first)], "Done")
    workflow.close_finding(team.viewer, first.id, a, "Done")
    workflow.hand_over_all(team.admin, team.viewer.email, team.outsider.email)
    workflow.answer_finding(team.outsider, first.id, b, "It is a refund")
    assert not tasks(team.outsider)
    assert "Read the answer to 1 row" in tasks(team.admin)[0].text
    later = next_run(team, first)
    assert [in_state(later, state) for state in ReviewState] == ["ac", "b", "def"]
    assert later.review.differences[rows(later, "b")[0]].assignee.email == team.admin.email


def test_a_finding_whose_rows_are_all_carried_is_not_given_to_the_assignee(team):
    orders = homes.agreed(team, name="Assigned", assignee=team.steward.email)
    run = workflow.run(team.steward, homes.finished_run(team, orders))
    workflow.reopen_finding(team.steward, run.id, list(run.review.findings))
    workflow.accept_differences(team.steward, run.id, [each.id for each in run.result.rows.stream()], "Known")
    later = workflow.run(team.steward, homes.finished_run(team, orders)).review
    assert (later.findings, later.findings_to_settle, later.accepted.findings) == ({}, (), 2)


PLAIN = "order_id,customer,amount\n"
AWKWARD = {
    "many_copies": (PLAIN + "a,x,1.50\n" * 1200 + "b,x,2\nc,x,3\n", PLAIN + "a,x,1.50\nb,x,2\nd,y,4\n", {}),
    "no_keys": (PLAIN + ",x,1.50\n" * 3 + "b,x,2\nc,x,3\n", PLAIN + ",y,7\nb,x,2\nc,y,4\n", {}),
    "keyless": (PLAIN + "a,x,1.50\n" * 3 + "b,x,2\n", PLAIN + "a,x,1.50\nb,x,2\nc,y,4\n", {"key": []}),
    "exponents": (
        PLAIN + "a,x,1e3\nb,x,2.5E-7\nc,x,3\nd,x,1e21\n",
        PLAIN + "a,x,1200\nc,x,3\n",
        {"columns": {"amount": {"total": True}}},
    ),
    "groups": (
        PLAIN + "a,x,11.5\nb,,22\nc,x,3\ne,x,5\n",
        PLAIN + "a,y,11.51\nc,x,3\ne,,9\n",
        {
            "total_by": ["customer"],
            "columns": {
                "amount": {"tolerance": {"absolute": "0.05", "reason": "Rounding", "agreed_by": "billing@example.com"}}
            },
        },
    ),
    "wide": (PLAIN + "a,x,90071992547409931.01\nb,x,90071992547409931.02\nb,x,0.01\nc,x,3\n", PLAIN + "c,x,3\n", {}),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_rows_accepted_one_by_one_add_up(team, case):
    source, target, changes = AWKWARD[case]
    found = homes.agreed(team, source, target, name=case, **changes)
    run = workflow.run(team.steward, homes.finished_run(team, found, source, target))
    column = next(each for each in run.result.scope.layout.columns if each.name == "amount")
    if Order("gap", "amount").fits(run.result.scope.layout):
        gaps = [
            abs(gap(each, column) or 0) for each in sorted_page(run.result.rows, Filter(), Order("gap", "amount", True))
        ]
        assert gaps == sorted(gaps, reverse=True)
    *most, last = [each.id for each in run.result.rows.stream()]
    workflow.accept_differences(team.steward, run.id, most, "Known")
    assert workflow.run(team.steward, run.id).review.findings_to_settle
    workflow.accept_differences(team.steward, run.id, [last], "Known")
    review = workflow.run(team.steward, run.id).review
    assert (review.findings_to_settle, review.open.amounts, review.open.differences) == ((), (), 0)
    assert set(review.accepted.amounts) == set(run.review.open.amounts)
