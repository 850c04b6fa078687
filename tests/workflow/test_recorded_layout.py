"""What a version records of its files, and how runs on other files are held to that."""

import pytest

from recon_core import Agreement, workflow
from recon_core.report.terms import describe_terms
from tests.support import homes
from tests.support.tables import blocking

NO_AMOUNT = "".join(line.rpartition(",")[0] + "\n" for line in homes.SOURCE.splitlines())
AMBIGUOUS, APRIL = "order_id,day\nA,04/09/2025\nB,05/09/2025\n", "order_id,day\nA,2025-04-09\nB,2025-05-09\n"


def result(team, run_id):
    return workflow.run(team.steward, run_id).result


def ended(team, run):
    workflow.run_queued(team.home)
    return workflow.run_summary(team.steward, run.id)


def edited(team, orders, files=None, **changes):
    return workflow.save_agreement(team.steward, Agreement.from_dict(homes.terms(**changes)), orders, files)


@pytest.mark.parametrize("target", [NO_AMOUNT, homes.SOURCE, NO_AMOUNT.replace("A-1001", "A-9")])
def test_an_edit_after_a_run_on_poor_files_keeps_the_agreed_columns(team, orders, target):
    homes.finished_run(team, orders, NO_AMOUNT, target)
    assert "amount" in edited(team, orders, tags=["close"]).layout.named("compare")
    homes.approve_latest(team, orders)
    assert blocking(result(team, homes.finished_run(team, orders, NO_AMOUNT, NO_AMOUNT))) == {"vanished:amount"}


def test_a_draft_on_poor_files_keeps_them_too_and_warns_the_owners(team, orders):
    homes.finished_run(team, orders, NO_AMOUNT, NO_AMOUNT)
    draft = workflow.edit(team.steward, orders)
    draft = workflow.save_draft(team.steward, draft.id, draft.revision, terms=draft.terms | {"tags": ["close"]})
    version = workflow.propose_draft(team.steward, draft.id, draft.revision)
    assert "amount" in version.layout.named("compare")
    assert "`amount` was agreed, but neither side has it" in version.warnings[0]


def test_only_a_change_of_terms_drops_a_column(team, orders):
    run_id = homes.finished_run(team, orders, NO_AMOUNT, NO_AMOUNT)
    trial = ended(team, workflow.try_remedy(team.steward, run_id, "vanished:amount"))
    version = workflow.reconciliation(team.steward, orders).latest
    assert (trial.verdict, version.agreement.terms("amount").role, version.warnings) == ("reconciled", "ignore", ())


def test_terms_written_for_the_last_files_are_recorded_from_those(team, orders):
    renamed = homes.SOURCE.replace("amount", "net")
    homes.finished_run(team, orders, renamed, homes.SOURCE)
    version = edited(team, orders, columns={"net": {"target": "amount"}})
    assert (version.layout.named("compare"), version.warnings) == (["ordered_at", "customer", "net"], ())


def test_terms_that_fit_no_file_warn_and_still_hold_runs_to_the_agreed_columns(team, orders):
    version = edited(team, orders, key=["reference"])
    assert (version.state, version.layout) == ("awaiting approval", None)
    assert "did not fit" in version.warnings[0]
    assert "`reference`, which is not a column of Billing" in version.warnings[0]
    homes.approve_latest(team, orders)
    rows = NO_AMOUNT.replace("order_id", "reference")
    for _ in range(2):
        assert blocking(result(team, homes.finished_run(team, orders, rows, rows))) == {"vanished:amount"}


def test_a_guessed_reading_is_shown_to_the_owners_and_counts_once_they_agree(team):
    orders = homes.proposed(team, AMBIGUOUS, APRIL)
    version = workflow.reconciliation(team.steward, orders).latest
    assert "04/09 is read with the month first. That is a guess" in version.warnings[0]
    assert ("Sides", version.warnings[0]) in describe_terms(version.agreement, version.layout)
    assert result(team, homes.finished_run(team, orders, AMBIGUOUS, APRIL)).verdict == "incomplete"
    homes.approve_latest(team, orders)
    assert result(team, homes.finished_run(team, orders, AMBIGUOUS, APRIL)).verdict == "reconciled"
    september = "order_id,day\nA,2025-09-04\nB,2025-09-05\n"
    assert result(team, homes.finished_run(team, orders, AMBIGUOUS, september)).verdict == "different"
    assert edited(team, orders, tags=["close"]).layout.readings.source.day_first is False


def start(team, orders, **files):
    ids = {side: workflow.upload(team.steward, name, rows.encode()).id for side, (name, rows) in files.items()}
    return ended(team, workflow.start_run(team.steward, orders, ids))


SHORT = homes.SOURCE.replace("A-1002,2024-09-03,Birch,20.20\n", "")


@pytest.mark.parametrize(
    ("names", "run_before"),
    [(("Warehouse Oct.csv", "billing_2024-10.csv"), False), (("export (1).csv", "export (2).csv"), True)],
)
def test_swapped_files_do_not_pass_a_one_sided_check(team, names, run_before):
    orders = homes.agreed(team, fail_on=["only_in_source", "changed"])
    if run_before:
        homes.finished_run(team, orders, homes.SOURCE, SHORT)
    for _ in range(2):
        run = start(team, orders, source=(names[0], SHORT), target=(names[1], homes.SOURCE))
        assert (run.verdict, blocking(result(team, run.id))) == ("incomplete", {"swapped"})
    swapped = ended(team, workflow.run_again(team.steward, run.id, swapped=True))
    assert (swapped.verdict, blocking(result(team, swapped.id))) == ("different", set())
    assert ended(team, workflow.run_again(team.steward, run.id, swapped=False)).verdict == "reconciled"


def test_swapped_files_with_other_columns_do_not_blame_the_terms(team):
    target = homes.SOURCE.replace("order_id", "ref")
    orders = homes.agreed(team, homes.SOURCE, target, columns={"order_id": {"target": "ref"}})
    run = start(team, orders, source=("a.csv", target), target=("b.csv", homes.SOURCE))
    assert (run.state, run.error_code) == ("failed", "swapped")
    assert "in each other's places, going by their columns" in run.error
    assert ended(team, workflow.run_again(team.steward, run.id, swapped=True)).verdict == "reconciled"


def test_yesterdays_target_may_be_todays_source(team):
    orders = homes.agreed(team, source={"file": "stock 1.csv", "label": "Before"}, target={"file": "stock 2.csv"})
    start(team, orders, source=("stock 1.csv", homes.SOURCE), target=("stock 2.csv", homes.MATCHING))
    run = start(team, orders, source=("stock 2.csv", homes.MATCHING), target=("stock 3.csv", homes.SOURCE + "\n"))
    assert run.verdict == "reconciled"
