"""`recon run` over a folder or a tag, as whole processes."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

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
