"""The docs' examples run, their links and source paths exist, and they leave no command or field out."""

import re
from pathlib import Path

import pytest
import typer

from recon_core import compare
from recon_core.cli.app import app
from tests.support.kinds import KINDS

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "docs" / "reference"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
SOURCES = [ROOT / "app.py", *(path for top in ("recon_core", "pages", "tests") for path in (ROOT / top).rglob("*"))]
# Folders of a home, or ones that a make target creates.
NOT_SOURCE = {"uploads/", "runs/", "scratch/", ".emulators/"}

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def missing_sources(text):
    """The source paths and modules that a text names and the tree lacks.

    A path may leave out its first folders, as `sources/files/` does. Capitals mark a placeholder, as in `NAME/`.
    """
    # A folder that holds only compiled files is left over from a move.
    files = [path for path in SOURCES if path.is_file() and "__pycache__" not in path.parts]
    tree = "".join(f"/{path.relative_to(ROOT)}\n" for path in files)
    paths = re.findall(r"(?<=`)[a-z_.][a-z0-9_./]*(?:\.py|/)(?=`)", text)
    paths += re.findall(r"(?<= )(?:recon_core|pages|tests)/[a-z0-9_/]+(?:\.py)?(?=\s)", text)
    modules = re.findall(r"(?:from |-m )((?:recon_core|tests)\.[\w.]+)", text)
    return [
        name
        for name in (*paths, *modules)
        if name not in NOT_SOURCE and not re.search(rf"/{name.rstrip('/')}(\.py\n|/|\n)", tree)
    ]


@pytest.mark.parametrize("code", re.findall(r"(?s)```python\n(.*?)```", (REFERENCE / "python.md").read_text()))
def test_the_python_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, names := {})
    assert "result" in names


@every_page
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@every_page
def test_source_paths_exist(page):
    assert missing_sources(page.read_text()) == []


def test_a_source_path_that_is_gone_is_noticed():
    there = "`app.py`, `sources/files/`, `databases/NAME/`, pytest tests/cli\nfrom recon_core.result import Cause"
    gone = "`comparison/gone.py`, `pages/_gone/`, pytest tests/gone\npython -m tests.benchmarks.gone"
    assert missing_sources(there) == []
    assert missing_sources(gone) == ["comparison/gone.py", "pages/_gone/", "tests/gone", "tests.benchmarks.gone"]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if str(page.relative_to(ROOT)) not in PAGES[0].read_text()] == []


def test_every_command_and_option_is_documented():
    commands = typer.main.get_command(app).commands
    words = [f"recon {name}" for name in commands]
    words += [flag for each in commands.values() for option in each.params for flag in option.opts if "--" in flag]
    assert [word for word in words if word not in MANUAL] == []


def test_the_rule_for_each_kind_of_difference_is_documented():
    page = (REFERENCE / "causes.md").read_text()
    assert [kind.rule for kind in KINDS.values() if f"`{kind.rule}`" not in page] == []


def test_every_field_of_the_result_is_documented(tmp_path):
    (path := tmp_path / "a.csv").write_text("id\n1\n")
    result, page = compare(path, path, "id").to_dict(), (REFERENCE / "result.md").read_text()
    assert [name for name in [*result, *result["counts"]] if f"`{name}`" not in page] == []


@pytest.mark.parametrize(("folder", "heading"), [("recon_core", "Layers"), ("recon_core/workflow", "The workflow")])
def test_the_architecture_page_lists_the_folders(folder, heading):
    section = (ROOT / "docs/maintaining/architecture.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    listed = {name for cell in re.findall(r"(?m)^\| (`.*?) \|", section) for name in re.findall(r"`(\w+)`", cell)}
    assert listed == {path.stem for path in (ROOT / folder).iterdir() if not path.name.startswith("_")}
