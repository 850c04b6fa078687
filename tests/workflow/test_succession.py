"""After a hand-over, all that can still change names the successor, and no version has changed."""

import pytest

from recon_core import workflow
from recon_core.workflow import Stale, connections, groups
from recon_core.workflow.admin import leaving
from recon_core.workflow.verifying import verify
from tests.support import homes
from tests.support.connections import insiders
from tests.support.groups import agreed_and_run, created, execute

LEAVER, HEIR = "billing@example.com", "viewer@example.com"


def grant_to_heir(team):
    for name in ("old", "new"):
        connections.grant(team.admin, name, everyone=False, people=[*insiders(team), HEIR])


def source_owner(team, group_id):
    return groups.group(team.admin, group_id).plan.source.owner


def test_a_version_stays_as_it_was_and_is_shown_with_its_holder(team, orders):
    before = workflow.reconciliation(team.admin, orders).current
    workflow.hand_over(team.admin, orders, "source", HEIR)
    after = workflow.reconciliation(team.admin, orders).current
    assert (after.digest, after.agreement) == (before.digest, before.agreement)
    assert before.held == before.agreement
    assert after.held == before.agreement.amended({"source": {"owner": HEIR}})


def test_an_open_draft_follows_and_its_editor_is_told(team, orders):
    draft = workflow.edit(team.steward, orders)
    draft = workflow.save_draft(team.steward, draft.id, draft.revision, terms=draft.terms | {"grain": "Other"})
    workflow.hand_over(team.admin, orders, "source", HEIR)
    with pytest.raises(Stale, match="Admin changed it"):
        workflow.save_draft(team.steward, draft.id, draft.revision, terms=draft.terms)
    draft = workflow.draft(team.steward, draft.id)
    version = workflow.propose_draft(team.steward, draft.id, draft.revision)
    assert (version.agreement.source.owner, version.agreement.grain) == (HEIR, "Other")
    assert verify(team.home).faults == ()


def test_a_draft_that_holds_no_work_is_not_revived(team, orders):
    workflow.edit(team.steward, orders)
    workflow.hand_over(team.admin, orders, "source", HEIR)
    assert workflow.reconciliation(team.steward, orders).draft_id is None


def test_drafts_of_new_reconciliations_follow_a_leaver_whatever_their_shape(team):
    named = workflow.new_draft(team.steward, {"source": {"owner": "Billing@Example.com"}, "target": {"owner": 7}})
    odd = workflow.new_draft(team.steward, {"source": LEAVER})
    assert leaving.hand_over_all(team.admin, LEAVER, HEIR) == ()
    assert workflow.draft(team.steward, named.id).terms == {"source": {"owner": HEIR}, "target": {"owner": 7}}
    assert workflow.draft(team.steward, odd.id) == odd


def test_a_group_follows_once_the_last_of_its_tables_has(team, tmp_path):
    it = agreed_and_run(team, tmp_path)
    grant_to_heir(team)
    *first, last = (each.reconciliation_id for each in groups.group(team.admin, it).members if each.reconciliation_id)
    for each in first:
        workflow.hand_over(team.admin, each, "source", HEIR)
    assert source_owner(team, it) == LEAVER
    workflow.hand_over(team.admin, last, "source", HEIR)
    assert source_owner(team, it) == HEIR


def test_a_table_that_joins_a_group_later_is_the_successors(team, tmp_path):
    it = agreed_and_run(team, tmp_path)
    (left,) = leaving.hand_over_all(team.admin, LEAVER, HEIR)
    assert "old of The move: orders" in left and "old of the group The move were not handed over" in left
    assert "Viewer may not use `new`" in left
    assert (source_owner(team, it), workflow.events(team.admin)[0].details["sides"]) == (LEAVER, [])

    grant_to_heir(team)
    assert leaving.hand_over_all(team.admin, LEAVER, HEIR) == ()
    execute(tmp_path / "old.db", "CREATE TABLE late (id INTEGER PRIMARY KEY)")
    execute(tmp_path / "new.db", "CREATE TABLE stg_late (id INTEGER)")
    groups.look_again(team.steward, it)
    groups.prepare(team.steward, it)
    assert [each.title for each in groups.group(team.viewer, it).members if each.to_approve] == ["late"]
    assert verify(team.home).faults == ()


def test_a_group_with_no_agreement_yet_is_among_what_a_leaver_holds(team, tmp_path):
    it = created(team, tmp_path)
    grant_to_heir(team)
    assert list(map(str, leaving.holdings(team.admin, LEAVER).group_sides)) == ["old of the group The move"]
    assert leaving.hand_over_all(team.admin, LEAVER, HEIR) == ()
    assert source_owner(team, it) == HEIR


def test_a_draft_that_is_opened_later_names_the_successor(team, orders):
    workflow.hand_over(team.admin, orders, "source", HEIR)
    assert workflow.edit(team.steward, orders).terms["source"]["owner"] == HEIR
    workflow.hand_over(team.admin, orders, "source", team.outsider.email)
    assert workflow.reconciliation(team.steward, orders).draft_id is None


def test_old_terms_that_name_the_leaver_never_give_the_side_back(team, orders):
    first = workflow.reconciliation(team.admin, orders).current.agreement
    workflow.hand_over(team.admin, orders, "source", HEIR)
    workflow.save_agreement(team.steward, first.amended({"source": {"owner": HEIR}}), orders)
    for owner in (team.viewer, team.target_owner):
        workflow.approve(owner, orders, 2)
    assert workflow.save_agreement(team.steward, first.amended({"tags": ["x"]}), orders).owners.source.email == HEIR
    assert verify(team.home).faults == ()


def test_a_finding_on_a_signed_run_goes_to_the_successor_and_the_signatures_stand(team, orders, run_id):
    finding = workflow.run(team.steward, run_id).result.findings[0].id
    workflow.assign_finding(team.steward, run_id, finding, team.steward.email)
    homes.signed_off(team, run_id)
    before = workflow.run(team.admin, run_id)
    assert leaving.hand_over_all(team.admin, team.steward.email, team.outsider.email) == ()
    assert [(task.run_id, task.finding) for task in workflow.waiting_for(team.outsider)] == [(run_id, finding)]
    after = workflow.run(team.admin, run_id)
    assert (after.digest, after.sign_off.state) == (before.digest, "signed")
