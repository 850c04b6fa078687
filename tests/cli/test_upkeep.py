import re
import subprocess
import sys
from pathlib import Path

import pytest

from recon_core import workflow
from recon_core.cli import app
from recon_core.workflow import Home
from recon_core.workflow.admin import evidence
from tests.support import homes


@pytest.fixture
def recon(in_process):
    return in_process


def test_a_home_is_backed_up_restored_checked_and_cleared(recon, tmp_path, monkeypatch):
    code, said = recon("verify")
    assert (code, "no whole home" in said, (tmp_path / "home").exists()) == (2, True, False)
    team = homes.new_team()
    run_id = homes.finished_run(team, homes.agreed(team))
    homes.signed_off(team, run_id)
    link, pack = workflow.share(team.steward, run_id), tmp_path / "pack.zip"
    evidence.write_evidence_pack(team.steward, run_id, pack, str)
    end, fingerprint = recon("verify")[1].split()[-1], recon("fingerprint")[1].strip()
    assert recon("backup", tmp_path / "backup")[0] == 0
    (team.home.files.runs / run_id / "differences.parquet").unlink()
    code, said = recon("verify")
    assert (code, f"differences.parquet of run {run_id} is missing" in said) == (1, True)

    monkeypatch.setenv("RECON_HOME", str(tmp_path / "new"))
    assert recon("restore", tmp_path / "backup")[0] == recon("verify", "--includes", end)[0] == 0
    assert (recon("verify", "--includes", "1:abc")[0], recon("verify", "--includes", "abc")[0]) == (1, 2)
    assert workflow.open_share(Home.open(), link.token).summary.sign_off == "signed"
    assert recon("prune", "--runs", "0", "--dry-run") == (0, "Would remove 0 runs and 0 uploads, 0 bytes in all.\n")
    assert (recon("prune", "--runs", "-1")[0], recon("purge", "abc", "--reason", "Asked")[0]) == (2, 2)
    assert recon("purge", run_id, "--reason", "Asked for")[0] == recon("verify")[0] == 0

    assert (recon("verify", pack)[0], recon("verify", pack, "--fingerprint", "0" * 64)[0]) == (2, 1)
    monkeypatch.setenv("RECON_HOME", str(tmp_path / "none"))
    script = "import sys; sys.modules['sqlalchemy'] = None; from recon_core.cli import main; main()"
    said = subprocess.check_output(
        [sys.executable, "-c", script, "verify", pack, "--fingerprint", fingerprint], text=True
    )
    assert "Verdict: different. Signed off with exceptions." in said
    assert not (tmp_path / "none").exists()


def test_a_person_is_added_and_their_password_reset(recon):
    assert "must be an admin" in recon("add-person", "a@example.com", "--name", "A")[1]
    for words in (
        ("add-person", "a@example.com", "--name", "A", "--role", "admin"),
        ("reset-password", "A@example.com"),
    ):
        token = recon(*words)[1].strip().rpartition("/account/password/")[2]
        assert workflow.password_link_holder(Home.open(), token).is_admin
    assert not workflow.needs_first_admin(Home.open())
    assert (
        recon("reset-password", "b@example.com")[0] == recon("add-person", "b@c", "--name", "B", "--role", "x")[0] == 2
    )


def test_a_reset_ends_the_old_password_only_when_told_to(recon):
    login = workflow.create_first_admin(Home.open(), "a@example.com", "A", homes.PASSWORD)
    assert "keep working until they use it" in recon("reset-password", "a@example.com")[1]
    assert workflow.user_for(Home.open(), login.token)
    assert "no longer works" in recon("reset-password", "a@example.com", "--end-now")[1]
    assert workflow.user_for(Home.open(), login.token) is None


def test_the_commands_of_operation_are_in_its_docs():
    docs = (Path(__file__).parents[2] / "docs" / "reference" / "operation.md").read_text()
    calls = [each.callback for each in app.registered_commands]
    names = {call.__name__ for call in calls if call.__module__.endswith(("serve", "upkeep", "verifying"))}
    assert len(names) > 8
    assert {name.replace("_", "-") for name in names} <= set(re.findall(r"recon ([a-z-]+)", docs))
