"""A run is killed, or finds the disk full, at each of its steps in turn."""

from datetime import timedelta
from itertools import count
from random import Random

import pytest

from recon_core import workflow
from recon_core.workflow import Refused, RunState
from recon_core.workflow.runs import queue
from tests.support import faults, homes
from tests.support.stores import first_break


@pytest.fixture
def attempt(team, orders, run_id, monkeypatch):
    """Runs once with a fault, lets a worker clear up, and checks the home. Gives the fault's answer and the state."""
    homes.signed_off(team, run_id)
    signed, home, files = workflow.run(team.steward, run_id), team.home, homes.files(team.steward)
    whole = {run_id}
    for age in ("HEARTBEAT_TIMEOUT", "SCRATCH_MAX_AGE"):
        monkeypatch.setattr(queue, age, timedelta(seconds=-1))

    def attempted(fault, at):
        started = workflow.start_run(team.steward, orders, files).id
        struck = fault(home, at)
        workflow.Worker(home).look()
        summary = workflow.run_summary(team.steward, started)
        if summary.state == RunState.FINISHED:
            whole.add(started)
            run = workflow.run(team.steward, started)
            assert run.result.rows.page() == signed.result.rows.page()
            assert run.review.accepted.findings == 2
        else:
            assert (summary.state, summary.verdict) == (RunState.FAILED, None)
            assert "fault of its own" not in summary.error
            with pytest.raises(Refused, match="no result"):
                workflow.run(team.steward, started)
        assert {path.name for path in home.files.runs.iterdir()} == whole
        assert list(home.files.scratch.iterdir()) == []
        return struck, summary.state

    yield attempted
    after = workflow.run(team.steward, run_id)
    assert (after.digest, after.sign_off, after.result.rows.count()) == (signed.digest, signed.sign_off, 2)
    with home.read() as db:
        assert first_break(db) is None


@pytest.mark.parametrize("fault", [faults.kill, faults.fill_the_disk])
def test_a_run_is_whole_or_absent_whichever_step_goes_wrong(attempt, fault):
    ends = []
    for at in count(1):
        struck, state = attempt(fault, at)
        ends.append(state)
        if not struck:
            break
    assert ends.count(RunState.FAILED) >= 6 and ends[-1] == RunState.FINISHED


def test_a_write_that_the_system_cuts_short_fails_the_run_plainly(attempt):
    random = Random(7)
    for size in (random.randrange(1, 200), random.randrange(200, 1500)):
        assert attempt(faults.limit_files, size)[1] == RunState.FAILED


def test_a_failed_run_keeps_the_code_of_its_error(team, orders, run_id):
    failed = workflow.start_run(team.steward, orders, homes.files(team.steward)).id
    queue.fail(team.home, queue.claim(team.home), "The files are in each other's places.", code="swapped")
    assert [workflow.run_summary(team.steward, each).error_code for each in (run_id, failed)] == [None, "swapped"]
