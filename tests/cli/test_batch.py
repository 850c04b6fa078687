"""`recon run` over a folder or a tag."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from recon_core.agreement import SIDES

RECON = Path(sys.executable).with_name("recon")


@pytest.fixture
def recon(tmp_path, monkeypatch):
    monkeypatch.setenv("RECON_HOME", str(tmp_path / "home"))
    (folder := tmp_path / "terms").mkdir()
    for name, value in {"a": "x", "b": "x", "c": "private"}.items():
        (folder / f"{name}.csv").write_text(f"id,v\n1,{value}\n2,y\n")
    for name, target, tag in (("Lost", "none", "other"), ("Same <&]]>", "b", "night"), ("Unlike", "c", "night")):
        terms = {"name": name, "source": {"file": "a.csv"}, "target": {"file": f"{target}.csv"}, "key": ["id"]}
        (folder / f"{name[:4]}.yaml").write_text(json.dumps(terms | {"tags": [tag]}))
    return lambda *words: subprocess.run([RECON, "run", *words], cwd=tmp_path, capture_output=True, text=True)


def test_a_folder_runs_past_an_error_without_the_store(recon, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = recon("terms", "--no-store", "--json", "--junit", "out.xml")
    assert done.returncode == 2
    assert [each["outcome"] for each in json.loads(done.stdout)] == ["error", "reconciled", "different"]
    assert "recon_core.engine" in done.stderr and "recon_core.store" not in done.stderr
    cases = [(case.get("name"), case[0].tag) for case in ElementTree.parse(tmp_path / "out.xml").iter("testcase")]
    assert cases == [("Lost", "error"), ("Same <&]]>", "system-out"), ("Unlike", "failure")]
    assert "private" not in (tmp_path / "out.xml").read_text()


def test_a_tag_picks_files_then_stored_agreements_and_nothing_run_is_an_error(recon, tmp_path):
    assert recon("terms", "--tag", "night").returncode == 1
    done = recon("--tag", "night")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "1 of 2 reconciled, 1 different.")
    assert recon("--tag", "nigth", "--junit", "out.xml").returncode == 2
    assert ElementTree.parse(tmp_path / "out.xml").getroot().get("errors") == "1"


def test_one_agreement_writes_junit_too(recon, tmp_path):
    assert recon("terms/Same.yaml", "--no-store", "--junit", "out.xml").returncode == 0
    root = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == ("1", "0")


@pytest.fixture
def here(recon, in_process, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "terms" / "Lost.yaml").unlink()
    return lambda *words: in_process("run", *words)


def test_a_period_and_a_parameter_go_only_to_the_agreements_that_take_them(here, tmp_path):
    for name, late in (("d", 1), ("e", 2)):
        (tmp_path / "terms" / f"{name}.csv").write_text(
            f"id,day,n\n1,2024-09-02,1\n2,2024-09-03,{late}\n3,2024-10-02,{late}\n"
        )
    sides = {side: {"file": f"{name}.csv", "population": "id <> :skip"} for side, name in zip(SIDES, "de", strict=True)}
    terms = {
        "name": "Dated",
        "key": ["id"],
        "window": {"column": "day", "period": "chosen"},
        "parameters": {"skip": "number"},
    }
    (tmp_path / "terms" / "Unli.yaml").write_text(json.dumps(terms | sides))
    september = ("--start", "2024-09-01", "--end", "2024-10-01")
    assert [here("terms", "--no-store", *september, "--param", f"skip={n}")[0] for n in (2, 1)] == [0, 1]
    code, said = here("terms", "--no-store", *september)
    assert code == 2 and "1 of 2 reconciled, 1 error." in said


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("terms --param rate=1", "has the parameter `rate`"),
        ("terms --start 2024-09-01 --end 2024-10-01", "`period: chosen`"),
        ("terms --differences out.csv", "one agreement"),
        ("terms --tag none", "nothing was run"),
        ("terms --junit terms/Same.yaml", "ends in .xml"),
        ("terms --as-of=", "--as-of"),
        ("terms --require-agreed", "0 of 2 reconciled, 2 errors."),
        ("--tag night --no-store", "Name a folder"),
    ],
)
def test_options_that_cannot_apply_to_a_batch_are_errors(here, words, message):
    code, said = here(*words.split())
    assert code == 2 and message in said


def test_two_files_of_one_name_are_not_stored_over_each_other(here, tmp_path):
    terms = json.loads((tmp_path / "terms" / "Same.yaml").read_text())
    (tmp_path / "terms" / "Unli.yaml").write_text(json.dumps(terms | {"grain": "Other"}))
    code, said = here("terms")
    assert code == 2 and "has the same name" in said and "1 of 2 reconciled" in said


def test_the_store_is_whole_in_its_own_file_when_a_command_has_ended(recon, tmp_path):
    assert recon("terms", "--tag", "night").returncode == 1
    assert [each.name for each in (tmp_path / "home").glob("recon.db*")] == ["recon.db"]


def test_a_stored_run_is_named_though_writing_its_rows_is_stopped(recon, in_process, monkeypatch, tmp_path):
    def stopped(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("recon_core.cli.output.write_differences", stopped)
    code, said = in_process("run", tmp_path / "terms/Unli.yaml", "--differences", tmp_path / "rows.csv")
    assert code == 2 and "Stored as http" in said and "Stopped." in said
