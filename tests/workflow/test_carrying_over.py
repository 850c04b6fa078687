"""Work on findings goes on from run to run, though their ids and the tokens of sensitive values may not."""

import shutil
from pathlib import Path

import pytest

from recon_core import workflow
from recon_core.workflow import Fate, NotAllowed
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
