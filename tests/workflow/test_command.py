"""An agreement file that is run from the command line, and the stored reconciliation that has its name."""

import pytest
import yaml

from recon_core import workflow
from recon_core.workflow import NotFound, Refused
from tests.support import homes

OTHERS = {side: {"owner": "viewer@example.com"} for side in ("source", "target")}
OTHER_FILES = {"source": {"file": "a.csv"}, "target": {"file": "b.csv"}}
NOBODY = {side: {"owner": None} for side in ("source", "target")}


def run_file(team, folder, *changes, **options):
    terms = homes.terms()
    for each in changes:
        terms = homes.Agreement.from_dict(terms).amended(each).to_dict()
    folder.mkdir(exist_ok=True)
    for side in ("source", "target"):
        (folder / terms[side]["file"]).write_text(homes.SOURCE if side == "source" else homes.MATCHING)
    (folder / "terms.yaml").write_text(yaml.safe_dump(terms))
    return workflow.run_from_command(team.home, folder / "terms.yaml", **options)


@pytest.mark.parametrize(
    ("folder", "changes"),
    [("first", [OTHERS, OTHER_FILES]), ("second", [OTHERS]), ("second", [NOBODY, OTHER_FILES])],
)
def test_an_unrelated_file_cannot_join_by_its_name(team, tmp_path, folder, changes):
    first = run_file(team, tmp_path / "first")
    with pytest.raises(Refused, match="Give this one another `name`"):
        run_file(team, tmp_path / folder, *changes)
    with pytest.raises(NotFound):
        workflow.run(team.viewer, first.run_id)
    assert len(workflow.history(team.admin).runs) == 1


@pytest.mark.parametrize(("folder", "changes"), [("first", OTHERS), ("second", OTHER_FILES)])
def test_the_same_file_may_change_its_owners_or_its_sides(team, tmp_path, folder, changes):
    run_file(team, tmp_path / "first")
    assert run_file(team, tmp_path / folder, changes).result.scope.version == 2


def test_replaced_terms_still_count_as_agreed_but_warn(team, tmp_path):
    warnings = []
    for changes in ({}, {"tags": ["close"]}):
        run = workflow.run_summary(team.admin, run_file(team, tmp_path, changes).run_id)
        workflow.request_approval(team.admin, run.reconciliation_id, run.version)
        homes.approve_latest(team, run.reconciliation_id)
        run_file(team, tmp_path, changes, require_agreed=True, warn=warnings.append)
    assert warnings == []
    assert run_file(team, tmp_path, require_agreed=True, warn=warnings.append).result.verdict == "reconciled"
    assert "version 1, which version 2 has replaced" in warnings[0]


def test_a_file_with_other_owners_cannot_join_what_was_made_in_the_dashboard(team, tmp_path, run_id):
    with pytest.raises(Refused, match="Give this one another `name`"):
        run_file(team, tmp_path / "elsewhere", OTHERS)
    with pytest.raises(NotFound):
        workflow.run(team.viewer, run_id)
    assert run_file(team, tmp_path / "downloaded", {"tags": ["close"]}).result.scope.version == 2


def test_a_file_may_change_its_owners_after_an_edit_in_the_dashboard(team, tmp_path):
    orders = workflow.run_summary(team.admin, run_file(team, tmp_path).run_id).reconciliation_id
    workflow.save_agreement(team.admin, homes.Agreement.from_dict(homes.terms(grain="Other")), orders)
    assert run_file(team, tmp_path, OTHERS).result.scope.version == 3
