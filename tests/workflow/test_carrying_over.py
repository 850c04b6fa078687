"""Work on findings goes on from run to run, though their ids and the tokens of sensitive values may not."""

import shutil
from pathlib import Path

import pytest

from recon_core import workflow
from recon_core.workflow import Fate, NotAllowed, NoteAction
from tests.released.make_findings_home import SOURCE, TARGET
from tests.support import homes

SECRET = {"columns": {name: {"sensitive": True} for name in ("order_id", "holder")}}


def run_again(me, orders, target=TARGET):
    run_id = workflow.start_run(me, orders, homes.files(me, SOURCE, target)).id
    workflow.run_queued(me.home)
    return workflow.run(me, run_id)


def work_on(run):
    return {
        each.rule: run.review.findings[each.id].action for each in run.result.findings if each.id in run.review.findings
    }


def test_work_is_carried_from_a_run_that_was_stored_under_the_released_ids(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "released/findings-0.1.0.zip", tmp_path)
    home = workflow.Home.open(tmp_path)
    me, owner = (workflow.log_in(home, f"{name}@example.com", homes.PASSWORD).user for name in ("steward", "warehouse"))
    old = workflow.run(me, workflow.history(me).runs[0].id)
    expected = {"constant_factor": "accepted", "absent_segment": "assigned", "repeated_in_source": "accepted"}
    assert work_on(old) == expected
    for _ in range(2):
        new = run_again(me, old.summary.reconciliation_id)
        assert work_on(new) == expected
        assert new.follow_up.changes.counts[Fate.OPEN] == old.result.counts.differences
    assert len({each.id for each in new.result.findings} - {each.id for each in old.result.findings}) == 2
    assigned = [task for task in workflow.waiting_for(owner) if task.finding]
    assert [task.run_id for task in assigned] == [new.id]


def test_an_acceptance_lapses_when_its_finding_goes_on_with_another_figure(team):
    orders = homes.agreed(team, SOURCE, TARGET, **SECRET)
    homes.settle(team, run_again(team.steward, orders).id)
    new = run_again(team.steward, orders, TARGET.replace("00\n", "000\n"))
    assert "constant_factor" not in work_on(new)
    assert [note.action for note in new.review.notes if "other values" in note.text] == ["lapsed", "lapsed"]


def tokens(run):
    found = []
    for each in run.result.rows.stream():
        rows = [each.key, *(row for side in ("source", "target") for row in each.rows_of(side))]
        found.append({value for row in rows for value in row.values() if value.startswith("•••")})
    return found


def test_a_token_matches_no_other_outside_its_own_difference(team):
    same_holder = [
        rows.replace(",H1,", ",H,").replace(",H3,", ",H,").replace(",H4,", ",K4,") for rows in (SOURCE, TARGET)
    ]
    orders = homes.agreed(team, *same_holder, **SECRET)
    runs = [workflow.run(team.steward, homes.finished_run(team, orders, *same_holder)) for _ in range(2)]
    everything = [*tokens(runs[0]), *tokens(runs[1])]
    assert len(set.union(*everything)) == sum(map(len, everything))
    # The key and the holder. The rows of the repeated key have one holder on each side.
    assert sorted({len(each) for each in everything}) == [2, 3]
    assert {value for each in runs[0].result.findings for key in each.examples for value in key.values()} == {"•••"}


def test_guesses_cannot_be_run_against_somebody_elses_sensitive_file(team):
    orders = homes.agreed(team, SOURCE, TARGET, **SECRET)
    workflow.set_visibility(team.steward, orders, everyone=True)
    theirs = {side: file.id for side, file in workflow.reconciliation(team.outsider, orders).last_files.items()}
    own = homes.files(team.outsider, SOURCE, TARGET)
    with pytest.raises(NotAllowed, match="compare it with a file of their own"):
        workflow.start_run(team.outsider, orders, theirs | {"source": own["source"]})
    for files in (theirs, own):
        assert workflow.start_run(team.outsider, orders, files).active


REAL = "ssn,amount\n111-22-0042,42.00\n111-22-0999,5.00\n", "ssn,amount\n111-22-0999,5.00\n"
GUESSES = (
    "ssn,amount\nx,1.00\n" + "".join(f"111-22-{number:04},{number}.00\n" for number in range(900)),
    "ssn,amount\nx,1.00\n",
)


@pytest.mark.parametrize("key", [["ssn"], []], ids=["key", "whole rows"])
def test_guesses_in_a_run_of_ones_own_are_not_matched_with_somebody_elses_run(team, key):
    orders = homes.agreed(team, *REAL, key=key, columns={"ssn": {"sensitive": True}})
    workflow.set_visibility(team.steward, orders, everyone=True)
    real = homes.finished_run(team, orders, *REAL)
    homes.settle(team, real)
    guessed = homes.finished_run(team, orders, *GUESSES, by=team.outsider)
    follow_up = workflow.run(team.outsider, guessed).follow_up
    assert follow_up.changes is None and "sensitive" in follow_up.remarks[0]
    assert workflow.open_since(team.outsider, guessed, range(1, 901)) == {}

    later = workflow.run(team.steward, homes.finished_run(team, orders, *REAL))
    assert (later.follow_up.earlier.id, later.review.findings_to_settle) == (real, ())
    for other in (real, later.id):
        assert workflow.compare_runs(team.steward, other, guessed).changes.counts[Fate.OPEN] == 1
        with pytest.raises(NotAllowed, match="Outsider supplied"):
            workflow.compared_differences(team.outsider, other, guessed, Fate.OPEN)
    again = homes.finished_run(team, orders, *GUESSES, by=team.outsider)
    assert workflow.compare_runs(team.outsider, guessed, again).changes.counts[Fate.OPEN] == 900
    assert workflow.compare_runs(team.outsider, real, later.id).changes.counts[Fate.OPEN] == 1


def test_whether_an_acceptance_carries_does_not_confirm_a_guess_at_a_sensitive_value(team):
    orders = homes.agreed(team, columns={"customer": {"sensitive": True}})
    workflow.set_visibility(team.steward, orders, everyone=True)
    homes.settle(team, homes.finished_run(team, orders))
    assert workflow.run(team.steward, homes.finished_run(team, orders)).review.accepted.findings == 2
    guessed = workflow.run(team.outsider, homes.finished_run(team, orders, by=team.outsider))
    assert (guessed.follow_up.changes.counts[Fate.OPEN], guessed.review.accepted.findings) == (2, 0)
    assert {(note.action, "sensitive" in note.text) for note in guessed.review.notes} == {(NoteAction.LAPSED, True)}


def test_an_acceptance_does_not_carry_to_a_finding_that_has_gained_a_column(team):
    def table(lost):
        return "order_id,ordered_at,customer,city,amount\n" + "".join(
            f"A-{n},2024-09-02,{'' if 'customer' in lost and n < 4 else f'C{n}'},"
            f"{'' if 'city' in lost and n < 4 else f'T{n}'},{n}.50\n"
            for n in range(40)
        )

    orders = homes.agreed(team, table([]), table(["customer"]))
    homes.settle(team, homes.finished_run(team, orders, table([]), table(["customer"])))
    wider = homes.finished_run(team, orders, table([]), table(["customer", "city"]))
    run = workflow.run(team.steward, wider)
    assert [each.columns for each in run.result.findings] == [("customer", "city")]
    assert work_on(run) == {}
    homes.settle(team, wider)
    narrower = homes.finished_run(team, orders, table([]), table(["customer", "city"]))
    assert work_on(workflow.run(team.steward, narrower)) == {"turned_null": "accepted"}
