"""The docs' examples run, their links lead somewhere, and they leave no command or field out."""

import re
from pathlib import Path

import pytest
import typer

from recon_core import compare
from recon_core.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


@pytest.mark.parametrize(
    "code", re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/reference/python.md").read_text())
)
def test_the_python_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, names := {})
    assert "result" in names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if str(page.relative_to(ROOT)) not in PAGES[0].read_text()] == []


def test_every_command_and_option_is_documented():
    commands = typer.main.get_command(app).commands
    words = [f"recon {name}" for name in commands]
    words += [flag for each in commands.values() for option in each.params for flag in option.opts if "--" in flag]
    assert [word for word in words if word not in MANUAL] == []


def test_every_field_of_the_result_is_documented(tmp_path):
    (path := tmp_path / "a.csv").write_text("id\n1\n")
    result, page = compare(path, path, "id").to_dict(), (ROOT / "docs/reference/commands.md").read_text()
    assert [name for name in [*result, *result["counts"]] if f"`{name}`" not in page] == []
