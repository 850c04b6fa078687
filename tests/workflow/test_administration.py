"""The trail's filters, leavers, and who may make the calls of operation."""

import inspect
from datetime import timedelta

import pytest

from recon_core import workflow
from recon_core.workflow import LoginError, NotAllowed, NotFound, Policies, Refused, connections, traces
from recon_core.workflow.accounts import sso
from recon_core.workflow.admin import audit, evidence, leaving, purging
from recon_core.workflow.admin.audit import EventFilter
from recon_core.workflow.agreements import reconciliations
from recon_core.workflow.verifying import verify
from tests.support import homes, schedules
from tests.support.stores import on_both_stores

EMAIL = "viewer@example.com"


def test_every_call_is_refused_to_those_who_may_not_make_it(team, orders, run_id, tmp_path):
    homes.signed_off(team, run_id)
    workflow.set_visibility(team.steward, orders, everyone=False, people=[EMAIL])
    gone = workflow.log_in(team.home, team.admin.email, homes.PASSWORD)
    workflow.log_out(team.home, gone.token)
    # What happens to a viewer who was added, a steward who was not, an owner, the author and an admin.
    people = (team.viewer, team.outsider, team.source_owner, team.steward, team.admin)
    admins, readers = [NotAllowed] * 4 + [None], [None, NotFound, None, None, None]
    in_charge = [NotAllowed, NotFound, None, None, None]
    calls = {
        reconciliations.archive: ((orders,), in_charge),
        reconciliations.unarchive: ((orders,), in_charge),
        reconciliations.archive_status: ((orders,), readers),
        reconciliations.archived_reconciliations: ((), [None] * 5),
        audit.audit_trail: ((), admins),
        audit.reconciliation_names: ((), admins),
        audit.verify_home: ((), admins),
        audit.key_fingerprint: ((), admins),
        evidence.write_evidence_pack: ((run_id, tmp_path / "pack.zip", str), readers),
        purging.purge_of: ((run_id,), readers),
        purging.purge: ((run_id, "Why"), admins),
        sso.sso_users: ((), admins),
        sso.unlink_sso: ((EMAIL,), admins),
        leaving.holdings: ((EMAIL,), admins),
        leaving.hand_over_all: ((EMAIL, team.steward.email), admins),
    }
    assert {call for call in calls if call.__module__ != reconciliations.__name__} == {
        call
        for module in (audit, evidence, leaving, purging, sso)
        for name, call in inspect.getmembers(module, inspect.isfunction)
        if call.__module__ == module.__name__ and name[0] != "_" and "me" in inspect.signature(call).parameters
    }
    for call, (arguments, refusals) in calls.items():
        for person, refusal in zip((gone.user, *people), (LoginError, *refusals), strict=True):
            if refusal is None:
                call(person, *arguments)
                continue
            before = workflow.events(team.admin, limit=1)
            with pytest.raises(refusal):
                call(person, *arguments)
            assert workflow.events(team.admin, limit=1) == before


@on_both_stores
def test_the_trail_is_filtered_and_paged(team, orders, run_id):
    def actions(**where):
        return [each.action for each in audit.audit_trail(team.admin, EventFilter(**where), limit=500).entries]

    upload = workflow.upload(team.steward, "März_100%.csv", b"id\n1\n")
    page = audit.audit_trail(team.admin, offset=1, limit=2)
    assert [each.number for each in page.entries] == [page.total - 1, page.total - 2]
    assert actions(actors=["billing@example.com"], reconciliations=[orders]) == ["version.approved"]
    assert actions(reconciliations=[orders], actions=["run."]) == ["run.finished", "run.started"]
    assert actions(text="märz_100%") == actions(since=upload.at) == ["file.uploaded"]
    assert actions(text="M_rz") == actions(before=upload.at - timedelta(days=1)) == []
    entry = audit.audit_trail(team.admin, EventFilter(text=run_id)).entries[0]
    assert (entry.name, entry.run_id) == ("Monthly orders", run_id)


def test_a_leavers_holdings_go_to_a_successor_and_what_cannot_is_named(team, orders, run_id):
    homes.settle(team, run_id)
    homes.sign(team.source_owner, run_id)
    workflow.set_policies(team.admin, Policies(forbid_one_owner=True))
    (left,) = leaving.hand_over_all(team.admin, "billing@example.com", "warehouse@example.com")
    assert "Billing of Monthly orders was not handed over" in left
    assert workflow.user_for(team.home, team.tokens["billing@example.com"]) is None
    assert leaving.hand_over_all(team.admin, "billing@example.com", EMAIL) == ()
    assert workflow.run(team.viewer, run_id).my_sides == ("source",)
    assert homes.sign(team.target_owner, run_id).state == "signed"

    draft = workflow.new_draft(team.steward)
    later = workflow.run(team.steward, homes.finished_run(team, orders))
    workflow.assign_finding(team.steward, later.id, later.result.findings[0].id, team.steward.email)
    held = leaving.holdings(team.admin, team.steward.email)
    assert (held.authored, held.drafts, len(held.findings)) == (("Monthly orders",), 1, 1)
    assert leaving.hand_over_all(team.admin, team.steward.email, team.outsider.email) == ()
    assert [task.run_id for task in workflow.waiting_for(team.outsider)] == [later.id]
    assert workflow.reconciliation(team.outsider, orders).may_set_visibility
    assert workflow.draft(team.outsider, draft.id).id == draft.id
    assert verify(team.home).faults == ()
    with pytest.raises(Refused, match="Ask another admin"):
        leaving.hand_over_all(team.admin, team.admin.email, EMAIL)


def test_a_schedule_goes_only_to_a_successor_who_can_look_after_it(team, database, monkeypatch):
    schedules.nightly(team, database("sqlite"), monkeypatch)
    leaver, heir = team.steward.email, team.outsider.email
    connections.grant(team.admin, "shop", everyone=False, people=[EMAIL])
    author, schedule = leaving.hand_over_all(team.admin, leaver, heir)
    assert "still the author of Daily orders. Outsider may not use `shop`" in author
    assert "schedule of Daily orders was not handed over. Outsider may not use `shop`" in schedule
    (schedule,) = leaving.hand_over_all(team.admin, leaver, EMAIL)
    assert "is a viewer" in schedule and leaving.holdings(team.admin, leaver).scheduled == ("Daily orders",)
    connections.grant(team.admin, "shop", everyone=True)
    assert leaving.hand_over_all(team.admin, leaver, heir) == ()
    assert workflow.list_schedules(team.outsider)[0].schedule.set_by.email == heir


def test_a_leavers_traces_go_to_the_successor(team, orders):
    trace = traces.save(team.steward, "Orders", [orders, homes.proposed(team, name="Report")])
    assert leaving.hand_over_all(team.admin, team.steward.email, team.outsider.email) == ()
    assert traces.trace(team.outsider, trace).may_change
