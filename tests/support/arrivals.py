"""Terms whose files arrive in a folder, and runs of them."""

from datetime import date, timedelta

import pytest

from recon_core import workflow
from recon_core.agreement import Agreement
from recon_core.workflow import RunRequest
from recon_core.workflow.schedules import waiting
from recon_core.workflow.schedules.starting import start_due
from tests.support import homes
from tests.support.schedules import due_at, utc

TICK, OCTOBER = "2024-10-01 02:00", RunRequest(as_of=date(2024, 10, 1))


def rows(month, amount=10):
    return f"order_id,ordered_at,amount\nA-{month},2024-{month:02}-05,{amount}\nB-{month},2024-{month:02}-25,20\n"


def terms(bank="bank_{start:%Y-%m}.csv", **changes):
    sides = {
        "source": {"connection": "drop", "file": bank},
        "target": {"connection": "drop", "file": "{start:%m}/b.csv"},
    }
    window = {"column": "ordered_at", "period": "previous_month"}
    return Agreement.from_dict(homes.terms(window=window, **sides)).amended(changes)


def ended(team, run):
    workflow.run_queued(team.home)
    return workflow.run_summary(team.steward, run.id)


def by_hand(team, reconciliation_id, month, files=None):
    request = RunRequest(as_of=date(2024, month + 1, 1))
    return ended(team, workflow.start_run(team.steward, reconciliation_id, files, request))


@pytest.fixture
def scheduled(team, monkeypatch):
    """Starts September's run. Gives a function that lets a worker work so many minutes after its tick."""

    def start(reconciliation_id):
        workflow.set_schedule(team.steward, reconciliation_id, "0 2 1 * *", "UTC", wait=timedelta(hours=1))
        due_at(team, TICK)
        (run_id,) = start_due(team.home, utc(TICK))

        def after(minutes, meanwhile=lambda: None):
            monkeypatch.setattr(waiting, "now", lambda: utc(TICK) + timedelta(minutes=minutes))
            waiting.look_for_files(team.home)
            meanwhile()
            return ended(team, workflow.run_summary(team.steward, run_id))

        return after

    return start
