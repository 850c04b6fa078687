"""Every call that takes a person, tried by those who may not make it."""

import inspect
from datetime import date
from types import SimpleNamespace

import pytest

from recon_core import workflow
from recon_core.agreement import Agreement
from recon_core.workflow import LoginError, NotAllowed, NotFound, Policies, Role
from tests.support import homes

EMAIL = "viewer@example.com"
FOR_ADMINS = {
    "notice_status": lambda it: (),
    "remove_channel": lambda it: ("email",),
    "retry_notices": lambda it: (),
    "send_test_notice": lambda it: ("email",),
    "set_mail_server": lambda it: (workflow.MailServer("127.0.0.1", 25, EMAIL),),
    "set_webhook": lambda it: ("http://127.0.0.1/hook",),
    "end_logins": lambda it: (EMAIL,),
    "events": lambda it: (),
    "hand_over": lambda it: (it.orders, "source", EMAIL),
    "invite": lambda it: ("new@example.com", "New", Role.ADMIN),
    "reset_password": lambda it: (EMAIL,),
    "set_active": lambda it: (EMAIL, False),
    "set_policies": lambda it: (Policies(forbid_one_owner=True),),
    "set_role": lambda it: (EMAIL, Role.ADMIN),
}
FOR_STEWARDS = {"new_draft": lambda it: (), "upload": lambda it: ("a.csv", b"id\n1\n")}
FOR_THOSE_WHO_WORK_ON_IT = {
    "backfill": lambda it: (it.orders, date(2024, 9, 1), date(2024, 9, 2)),
    "link_ticket": lambda it: (it.run, it.finding, "https://example.com/1"),
    "pause_schedule": lambda it: (it.orders,),
    "remove_schedule": lambda it: (it.orders,),
    "set_schedule": lambda it: (it.orders, "0 2 * * *", "UTC"),
    "accept_finding": lambda it: (it.run, it.finding, "why"),
    "accept_not_checked": lambda it: (it.run, "id", "why"),
    "add_note": lambda it: (it.run, "text"),
    "answer_finding": lambda it: (it.run, it.finding, "text"),
    "close_finding": lambda it: (it.run, it.finding, "why"),
    "reassign_finding": lambda it: (it.run, it.finding, EMAIL),
    "approve": lambda it: (it.orders, 1),
    "assign_finding": lambda it: (it.run, it.finding, EMAIL),
    "cancel_run": lambda it: (it.run,),
    "change_cause": lambda it: (it.run, "timing", "why", {"finding": it.finding}),
    "decline": lambda it: (it.run, {"seen": it.digest, "reason": "why"}),
    "discard_draft": lambda it: (it.draft, 1),
    "draft": lambda it: (it.draft,),
    "edit": lambda it: (it.orders,),
    "find_keys": lambda it: (it.draft,),
    "preview_share": lambda it: (it.run,),
    "propose_draft": lambda it: (it.draft, 1),
    "reject": lambda it: (it.orders, 1, "why"),
    "reopen_finding": lambda it: (it.run, it.finding),
    "reopen_not_checked": lambda it: (it.run, "id"),
    "request_approval": lambda it: (it.orders, 1),
    "revoke_share": lambda it: (it.share,),
    "run_again": lambda it: (it.run,),
    "save_agreement": lambda it: (Agreement.from_dict(homes.terms(grain="Other")), it.orders),
    "save_draft": lambda it: (it.draft, 1, {"terms": {}}),
    "set_visibility": lambda it: (it.orders, {"everyone": True}),
    "share": lambda it: (it.run,),
    "sign_off": lambda it: (it.run, {"seen": it.digest}),
    "start_run": lambda it: (it.orders,),
    "survey": lambda it: (it.draft,),
    "try_draft": lambda it: (it.draft, 1),
    "try_remedy": lambda it: (it.run, it.finding),
    "withdraw": lambda it: (it.run, {"seen": it.digest, "reason": "why"}),
}
FOR_THOSE_WHO_SEE_IT = {
    "compare_runs": lambda it: (it.run, it.later),
    "compared_differences": lambda it: (it.run, it.later, "open"),
    "open_since": lambda it: (it.later, [1]),
    "audience": lambda it: (it.orders,),
    "reconciliation": lambda it: (it.orders,),
    "run": lambda it: (it.run,),
    "run_summary": lambda it: (it.run,),
}
FOR_ALL = {
    **dict.fromkeys(["list_schedules", "trends", "undelivered_notices"], lambda it: ()),
    "change_password": lambda it: (homes.PASSWORD, homes.PASSWORD),
    **dict.fromkeys(["history", "my_drafts", "overview", "people", "policies", "waiting_for"], lambda it: ()),
}
CALLS = FOR_ADMINS | FOR_STEWARDS | FOR_THOSE_WHO_WORK_ON_IT | FOR_THOSE_WHO_SEE_IT | FOR_ALL


@pytest.fixture
def it(team, orders, run_id):
    workflow.set_visibility(team.steward, orders, everyone=False, people=[EMAIL])
    run, share, draft = (
        workflow.run(team.viewer, run_id),
        workflow.share(team.steward, run_id),
        workflow.edit(team.steward, orders),
    )
    finding = run.result.findings[0].id
    return SimpleNamespace(
        later=homes.finished_run(team, orders),
        orders=orders,
        run=run_id,
        digest=run.digest,
        finding=finding,
        share=share.id,
        draft=draft.id,
    )


def not_refused(person, calls, it, refusal):
    allowed = []
    for name, arguments in calls.items():
        given = list(arguments(it))
        named = given.pop() if given and isinstance(given[-1], dict) else {}
        try:
            getattr(workflow, name)(person, *given, **named)
            allowed.append(name)
        except refusal:
            pass
    return allowed


def test_every_call_is_listed_here():
    functions = inspect.getmembers(workflow, inspect.isfunction)
    assert {name for name, function in functions if "me" in inspect.signature(function).parameters} == set(CALLS)


def test_each_person_is_refused_what_is_not_theirs(team, it):
    gone = workflow.log_in(team.home, team.admin.email, homes.PASSWORD)
    workflow.log_out(team.home, gone.token)
    before = workflow.events(team.admin)
    assert not_refused(gone.user, CALLS, it, LoginError) == []
    assert not_refused(team.steward, FOR_ADMINS, it, NotAllowed) == []
    assert not_refused(team.viewer, FOR_ADMINS | FOR_STEWARDS | FOR_THOSE_WHO_WORK_ON_IT, it, NotAllowed) == []
    assert not_refused(team.outsider, FOR_THOSE_WHO_WORK_ON_IT | FOR_THOSE_WHO_SEE_IT, it, NotFound) == []
    assert not_refused(team.viewer, FOR_THOSE_WHO_SEE_IT, it, NotFound) == list(FOR_THOSE_WHO_SEE_IT)
    assert workflow.events(team.admin) == before


def test_lists_hold_only_what_the_person_may_see(team, orders, run_id):
    def sees(person):
        seen = {len(each(person)) for each in (workflow.overview, workflow.list_schedules, workflow.trends)}
        assert seen == {workflow.history(person).total}
        return seen == {1}

    assert all(map(sees, (team.admin, team.steward, team.source_owner, team.target_owner)))
    assert not sees(team.viewer) and not sees(team.outsider)
    workflow.set_visibility(team.source_owner, orders, everyone=False, people=[EMAIL])
    assert sees(team.viewer) and not sees(team.outsider)
    workflow.set_visibility(team.steward, orders, everyone=True)
    assert sees(team.outsider)
    workflow.set_visibility(team.admin, orders, everyone=False)
    assert not sees(team.viewer)


def test_someone_elses_upload_cannot_be_read_through_a_draft(team):
    with pytest.raises(NotFound, match="not one that you uploaded"):
        workflow.new_draft(team.outsider, files=homes.files(team.steward))


def test_a_steward_who_only_sees_it_cannot_take_it_over(team, orders):
    workflow.set_visibility(team.steward, orders, everyone=True)
    mine = {"owner": team.outsider.email}
    with pytest.raises(NotAllowed, match="name other owners"):
        workflow.save_agreement(team.outsider, Agreement.from_dict(homes.terms(source=mine, target=mine)), orders)
    assert workflow.save_agreement(team.outsider, Agreement.from_dict(homes.terms(grain="Other")), orders).number == 2


def test_an_owner_named_by_mistake_loses_sight_of_it(team):
    orders = homes.proposed(team, source={"owner": EMAIL})
    assert len(workflow.overview(team.viewer)) == 1
    workflow.save_agreement(team.steward, Agreement.from_dict(homes.terms()), orders)
    assert workflow.overview(team.viewer) == ()
