"""Runs of one window with different parameters compare different rows, so neither stands in for the other."""

from decimal import Decimal

import pytest

from recon_core import workflow
from recon_core.agreement import SIDES, Agreement
from recon_core.workflow.admin import pruning
from tests.support import homes
from tests.support.stores import on_both_stores


@pytest.fixture
def run_for(team):
    """Runs the orders of one customer. Those of Birch differ, and those of Alder agree."""
    sides = {side: {"population": "customer = :customer AND amount >= :least"} for side in SIDES}
    terms = homes.terms(parameters={"customer": "text", "least": "number"}, assignee=team.steward.email, **sides)
    orders = workflow.save_agreement(team.steward, Agreement.from_dict(terms)).reconciliation_id
    homes.approve_latest(team, orders)
    return lambda **parameters: homes.finished_run(team, orders, parameters=parameters)


def tasks(person, kind):
    return {task.run_id for task in workflow.waiting_for(person) if task.kind == kind}


@on_both_stores
def test_a_run_with_other_parameters_is_no_later_word_and_ends_no_work(team, run_for):
    birch = run_for(customer="Birch", least=0)
    link = workflow.share(team.steward, birch)
    alder = run_for(customer="Alder", least=0)
    assert workflow.open_share(team.home, link.token).later_runs == ()
    assert (tasks(team.steward, "finding"), tasks(team.source_owner, "sign")) == ({birch}, {birch, alder})

    again = run_for(least="0.00", customer="Birch")
    assert workflow.run(team.steward, again).follow_up.earlier.id == birch
    assert (tasks(team.steward, "finding"), tasks(team.source_owner, "sign")) == ({again}, {again, alder})
    run_for(customer="Alder", least=Decimal(0))
    pruning.prune(team.home, runs=0, uploads=None)
    assert [each.id for each in workflow.open_share(team.home, link.token).later_runs] == [again]
