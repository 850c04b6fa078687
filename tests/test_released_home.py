"""A home made by each release opens whole and verifies. These files are never made again or edited."""

import json
import shutil
from pathlib import Path

import pytest

from recon_core import Agreement, workflow
from recon_core.workflow import verifying
from tests.support import homes

RELEASED = Path(__file__).with_name("released")


def holds(now, then):
    """Later releases may add fields, and change none."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("version", ["0.1.0"])
def test_a_released_home_opens_whole(version, tmp_path):
    facts = json.loads((RELEASED / f"{version}.json").read_text())
    shutil.unpack_archive(RELEASED / f"{version}.zip", tmp_path)
    home = workflow.Home.open(tmp_path)
    assert list(verifying.verify(home).faults) == []

    me = workflow.log_in(home, "steward@example.com", homes.PASSWORD).user
    run = workflow.run(me, facts["run"])
    assert (run.digest, run.summary.sign_off) == (facts["digest"], "signed")
    assert holds(run.result.to_dict(), facts["result"])
    assert [each.key for each in run.result.rows.stream()] == [{"order_id": "A-1002"}, {"order_id": "A-1003"}]
    assert workflow.open_share(home, facts["link"]).digest == facts["digest"]

    reconciliation = workflow.reconciliation(me, run.summary.reconciliation_id)
    assert reconciliation.latest.agreement.digest == Agreement.from_yaml(facts["terms"]).digest
    again = workflow.start_run(me, reconciliation.id, homes.files(me)).id
    workflow.run_queued(home)
    assert workflow.run(me, again).result.counts == run.result.counts
    assert list(verifying.verify(home).faults) == []
