"""Every call that takes a user is exported by the workflow, and is tried here as every role."""

import inspect
import pkgutil
import shutil
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from importlib import import_module
from operator import attrgetter
from types import SimpleNamespace

import pytest

from recon_core import workflow
from recon_core.agreement import Agreement
from recon_core.errors import ReconError
from recon_core.workflow import LoginError, NotAllowed, NotFound, Policies, Role, close, connections, groups, traces
from recon_core.workflow.base import access
from tests.support import groups as example_group
from tests.support import homes

EMAIL = "viewer@example.com"
MONTH = datetime.now(UTC).date().replace(day=1)
SUBPACKAGES = ("close", "connections", "groups", "traces", "verifying")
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
    **dict.fromkeys(["audit_trail", "key_fingerprint", "reconciliation_names", "verify_home"], lambda it: ()),
    "all_tokens": lambda it: (),
    "sso_users": lambda it: (),
    "unlink_sso": lambda it: (EMAIL,),
    "holdings": lambda it: (EMAIL,),
    "hand_over_all": lambda it: (EMAIL, "steward@example.com"),
    "purge": lambda it: (it.run, "why"),
    "connections.add": lambda it: ("another", it.form),
    "connections.change": lambda it: ("new", it.form),
    "connections.check": lambda it: ("old",),
    "connections.examine": lambda it: ("old",),
    "connections.grant": lambda it: ("old", {"everyone": True}),
    "connections.listed": lambda it: (),
    "connections.remove": lambda it: ("old",),
}
FOR_STEWARDS = {
    "new_draft": lambda it: (),
    "upload": lambda it: ("a.csv", b"id\n1\n"),
    "own_upload": lambda it: (it.upload,),
    "upload_several": lambda it: ([("a.csv", b"id\n1\n"), ("b.csv", b"id\n2\n")],),
    "connections.usable": lambda it: (),
}
FOR_STEWARDS_WITH_A_GRANT = {
    "connections.entries": lambda it: ("old",),
    "connections.fitting": lambda it: ("old", "*.csv"),
    "connections.take_example": lambda it: ("old", "*.csv"),
    "connections.preview": lambda it: ("old", {"table": "orders"}),
    "connections.schemas": lambda it: ("old",),
    "connections.tables": lambda it: ("old",),
    "groups.create": lambda it: ("Another move", example_group.PLAN),
    "groups.pair": lambda it: (example_group.PLAN,),
}
FOR_THOSE_WHO_WORK_ON_IT = {
    "backfill": lambda it: (it.orders, date(2024, 9, 1), date(2024, 9, 2)),
    "link_ticket": lambda it: (it.run, it.finding, "https://example.com/1"),
    "pause_schedule": lambda it: (it.orders,),
    "remove_schedule": lambda it: (it.orders,),
    "set_schedule": lambda it: (it.orders, "0 2 * * *", "UTC"),
    "accept_differences": lambda it: (it.run, [1], "why"),
    "assign_differences": lambda it: (it.run, [1], EMAIL),
    "reopen_differences": lambda it: (it.run, [1]),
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
    "name_is_taken": lambda it: (it.draft, "Orders"),
    "edit": lambda it: (it.orders,),
    "find_keys": lambda it: (it.draft,),
    **dict.fromkeys(["propose_passes", "try_passes"], lambda it: (it.draft,)),
    **dict.fromkeys(["confirm_matches", "reject_matches"], lambda it: (it.run, [1], "why")),
    "match_rows": lambda it: (it.run, [1], [1], "why"),
    "repeat_with_decisions": lambda it: (it.run,),
    "withdraw_decisions": lambda it: (it.run, ["id"], "why"),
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
    "prepare_trial": lambda it: (it.draft, 1),
    "try_remedy": lambda it: (it.run, it.finding),
    "withdraw": lambda it: (it.run, {"seen": it.digest, "reason": "why"}),
    "archive": lambda it: (it.orders,),
    "unarchive": lambda it: (it.orders,),
    "connections.estimate_draft": lambda it: (it.draft, workflow.RunRequest()),
    "connections.estimate_run": lambda it: (it.orders, 1, workflow.RunRequest()),
    "connections.period_of_files": lambda it: (it.orders, 1, {}),
    "connections.renew_version": lambda it: (it.orders, 1),
    "groups.approve": lambda it: (it.group.id, {it.table.reconciliation_id: 1}),
    "groups.edit": lambda it: (it.group.id, example_group.PLAN),
    "groups.leave_out": lambda it: (it.group.id, it.table.id, "why"),
    "groups.pair_by_hand": lambda it: (it.group.id, it.table.id, it.table.id),
    "groups.reject": lambda it: (it.group.id, {it.table.reconciliation_id: 1}, "why"),
    "groups.schedule": lambda it: (it.group.id, "0 3 * * *", "UTC"),
    "groups.set_key": lambda it: (it.group.id, it.table.id, []),
    "groups.shared_columns": lambda it: (it.group.id, it.table.id),
    "groups.sign": lambda it: (it.group.id, {it.table.run.id: "digest"}),
    **dict.fromkeys(["groups.look_again", "groups.prepare", "groups.remove"], lambda it: (it.group.id,)),
    **dict.fromkeys(["groups.pause", "groups.run", "groups.unschedule"], lambda it: (it.group.id,)),
    "attach": lambda it: (it.run, "proof.txt", b"Proof"),
    "detach": lambda it: (it.run, it.attached),
    "close.approve": lambda it: (it.group.tag, {it.table.reconciliation_id: 1}),
    "close.reject": lambda it: (it.group.tag, {it.table.reconciliation_id: 1}, "why"),
    "close.sign": lambda it: (it.group.tag, MONTH, {it.table.run.id: "digest"}),
    "close.schedule": lambda it: (it.group.tag, "0 3 * * *", "UTC"),
    "close.revoke": lambda it: (it.index,),
    **dict.fromkeys(["close.pause", "close.unschedule"], lambda it: (it.group.tag,)),
    **dict.fromkeys(["close.run", "close.share", "close.links"], lambda it: (it.group.tag, MONTH)),
    "traces.remove": lambda it: (it.trace.id,),
    "traces.save": lambda it: ("Another", [it.orders, it.table.reconciliation_id]),
}
FOR_THOSE_WHO_SEE_IT = {
    "changed_lookups": lambda it: (it.run,),
    "compare_runs": lambda it: (it.run, it.later),
    "compared_differences": lambda it: (it.run, it.later, "open"),
    "open_since": lambda it: (it.later, [1]),
    "find_reconciliation": lambda it: ("Monthly orders",),
    "audience": lambda it: (it.orders,),
    "reconciliation": lambda it: (it.orders,),
    "run": lambda it: (it.run,),
    "run_summary": lambda it: (it.run,),
    "archive_status": lambda it: (it.orders,),
    "purge_of": lambda it: (it.run,),
    "write_evidence_pack": lambda it: (it.later, it.pack, str),
    "attachment": lambda it: (it.run, it.attached),
    **dict.fromkeys(["close.to_approve", "close.schedules"], lambda it: (it.group.tag,)),
    "close.to_sign": lambda it: (it.group.tag, MONTH),
    "close.write_pack": lambda it: (it.group.tag, MONTH, it.pack, str, str),
    "groups.group": lambda it: (it.group.id,),
    "groups.to_sign": lambda it: (it.group,),
    "traces.follow": lambda it: (it.trace.id, ["1" for _ in it.trace.key_parts]),
    "traces.trace": lambda it: (it.trace.id,),
}
FOR_ALL = {
    **dict.fromkeys(["list_schedules", "trends", "undelivered_notices"], lambda it: ()),
    "make_token": lambda it: ("Another",),
    "my_tokens": lambda it: (),
    "change_password": lambda it: (homes.PASSWORD, homes.PASSWORD),
    **dict.fromkeys(["history", "my_drafts", "overview", "people", "policies", "waiting_for"], lambda it: ()),
    **dict.fromkeys(["overdue_runs", "visible_names"], lambda it: ()),
    **dict.fromkeys(["archived_reconciliations", "groups.awaiting", "groups.listed"], lambda it: ()),
    **dict.fromkeys(["traces.links", "traces.listed", "traces.suggested"], lambda it: ()),
    "close.board": lambda it: (),
    "groups.gathered": lambda it: ((),),
    "groups.group_of": lambda it: (it.orders,),
    "groups.schedules": lambda it: (it.group,),
}
FOR_ITS_HOLDER = {"revoke_token": lambda it: (it.token,)}  # the viewer, and admins
NOT_FOR_VIEWERS = FOR_ADMINS | FOR_STEWARDS | FOR_STEWARDS_WITH_A_GRANT | FOR_THOSE_WHO_WORK_ON_IT
CALLS = NOT_FOR_VIEWERS | FOR_THOSE_WHO_SEE_IT | FOR_ALL | FOR_ITS_HOLDER
FOR_OWNERS = {"approve", "reject", "sign_off", "decline", "withdraw", "groups.approve", "groups.reject", "groups.sign"}
FOR_OWNERS |= {"close.approve", "close.reject", "close.sign"}
# The run has nothing that was not checked, and its finding has no remedy.
WITH_UNKNOWN_IDS = {"accept_not_checked", "reopen_not_checked", "try_remedy"}


@pytest.fixture
def it(team, orders, run_id, tmp_path):
    workflow.set_visibility(team.steward, orders, everyone=False, people=[EMAIL])
    workflow.attach(team.steward, run_id, "note.txt", b"Note")
    run, share, draft = (
        workflow.run(team.viewer, run_id),
        workflow.share(team.steward, run_id),
        workflow.edit(team.steward, orders),
    )
    finding = run.result.findings[0].id
    later, group_id = homes.finished_run(team, orders), example_group.agreed_and_run(team, tmp_path)
    homes.signed_off(team, later)
    groups.schedule(team.steward, group_id, "0 2 * * *", "UTC")
    for each in connections.listed(team.admin):
        connections.grant(team.admin, each.name, everyone=False, people=[EMAIL, *(p.email for p in each.people)])
    group = groups.group(team.steward, group_id)
    table = group.having(groups.Status.RECONCILED)[0]
    trace_id = traces.save(team.steward, "Chain", [orders, table.reconciliation_id])
    homes.signed_off(team, group.having(groups.Status.RECONCILED)[-1].run.id)
    return SimpleNamespace(
        index=close.share(team.steward, group.tag, MONTH).id,
        attached=run.review.attachments[0].file,
        later=later,
        token=workflow.make_token(team.viewer, "Reports").token.id,
        group=group,
        table=table,
        trace=traces.trace(team.steward, trace_id),
        form=connections.ConnectionForm("sqlite", {"database": str(tmp_path / "old.db")}),
        pack=tmp_path / "pack.zip",
        orders=orders,
        run=run_id,
        digest=run.digest,
        finding=finding,
        share=share.id,
        draft=draft.id,
        upload=draft.files["source"].id,
    )


def call(person, name, it):
    """A dictionary at the end of the arguments holds keywords, unless the function takes it as an argument."""
    function, given = attrgetter(name)(workflow), list(CALLS[name](it))
    last = given[-1] if given else None
    is_keywords = last and isinstance(last, dict) and last.keys() <= inspect.signature(function).parameters.keys()
    named = given.pop() if is_keywords else {}
    function(person, *given, **named)


def not_refused(person, calls, it, refusal):
    allowed = []
    for name in calls:
        try:
            call(person, name, it)
            allowed.append(name)
        except refusal:
            pass
    return allowed


def taking_a_user(module):
    """Its public functions, and the public methods of its classes, that have a parameter `me`."""
    found = dict(inspect.getmembers(module, inspect.isfunction))
    for _, kind in inspect.getmembers(module, inspect.isclass):
        found |= {f"{kind.__name__}.{name}": each for name, each in inspect.getmembers(kind, inspect.isfunction)}
    return {
        name: function
        for name, function in found.items()
        if not function.__name__.startswith("_") and "me" in inspect.signature(function).parameters
    }


def test_every_call_is_exported_and_listed_here():
    modules = [import_module(each.name) for each in pkgutil.walk_packages(workflow.__path__, "recon_core.workflow.")]
    defined = {function for module in modules for function in taking_a_user(module).values()}
    packages = {"": workflow} | {f"{name}.": getattr(workflow, name) for name in SUBPACKAGES}
    exported = {
        prefix + name: function
        for prefix, package in packages.items()
        for name, function in taking_a_user(package).items()
        if name in package.__all__
    }
    # These two open the transaction in which every other call checks its user.
    assert defined - set(exported.values()) == {access.read_as, access.write_as}
    assert set(exported) == set(CALLS)


def test_each_role_is_let_through_to_what_is_its_own(team, it, tmp_path):
    def is_let_through(person, name):
        """In a copy of the home, so that no call changes what the next one finds."""
        copy = shutil.copytree(team.home.path, tmp_path / "calls" / person.email / name)
        # Other errors come after the check of permissions, such as that the version is already agreed.
        with closing(workflow.Home.open(copy)) as home, suppress(ReconError):
            try:
                there = replace(person, home=home)
                if name == "own_upload":
                    it.upload = workflow.upload(there, "own.csv", b"id\n1\n").id
                call(there, name, it)
            except (LoginError, NotAllowed):
                return False
            except NotFound:
                return name in WITH_UNKNOWN_IDS
        return True

    for person, names in (
        (team.admin, CALLS.keys() - FOR_OWNERS),
        (team.steward, NOT_FOR_VIEWERS.keys() - FOR_ADMINS.keys() - FOR_OWNERS),
        (team.source_owner, FOR_OWNERS),
        (team.viewer, FOR_ALL | FOR_ITS_HOLDER),
    ):
        assert [name for name in names if not is_let_through(person, name)] == [], person.name


def test_each_person_is_refused_what_is_not_theirs(team, it):
    gone = workflow.log_in(team.home, team.admin.email, homes.PASSWORD)
    workflow.log_out(team.home, gone.token)
    before = workflow.events(team.admin)
    assert not_refused(gone.user, CALLS, it, LoginError) == []
    assert not_refused(team.steward, FOR_ADMINS, it, NotAllowed) == []
    assert not_refused(team.viewer, NOT_FOR_VIEWERS, it, NotAllowed) == []
    assert not_refused(team.steward, FOR_ITS_HOLDER, it, NotFound) == []
    assert not_refused(team.admin, FOR_OWNERS, it, NotAllowed) == []
    assert not_refused(team.steward, FOR_OWNERS, it, NotAllowed) == []
    assert not_refused(team.outsider, FOR_STEWARDS_WITH_A_GRANT, it, NotAllowed) == []
    assert not_refused(team.outsider, FOR_THOSE_WHO_WORK_ON_IT | FOR_THOSE_WHO_SEE_IT, it, NotFound) == []
    assert not_refused(team.viewer, FOR_THOSE_WHO_SEE_IT, it, NotFound) == list(FOR_THOSE_WHO_SEE_IT)
    events = workflow.events(team.admin, limit=len(before) + 3)
    assert [each.action for each in events[:3]] == ["index.downloaded", "evidence.downloaded", "evidence.downloaded"]
    assert events[3:] == before
    check_that_tokens_only_upload_propose_and_run(team, it)  # here, since `it` is slow to build


def check_that_tokens_only_upload_propose_and_run(team, it):
    admin, owner = (
        workflow.user_for_token(team.home, workflow.make_token(person, "Pipeline").secret)
        for person in (team.admin, team.source_owner)
    )
    (last,) = workflow.events(team.admin, limit=1)
    assert not_refused(owner, FOR_OWNERS, it, NotAllowed) == []
    assert not_refused(admin, ["make_token", "revoke_token", "change_password", "invite"], it, NotAllowed) == []
    for name in CALLS:
        with suppress(ReconError):
            call(admin, name, it)
    workflow.start_run(admin, it.orders, homes.files(admin))
    done = {each.action for each in workflow.events(team.admin) if each.number > last.number}
    assert done == {"file.uploaded", "version.added", "version.proposed", "run.started"}


def test_lists_hold_only_what_the_person_may_see(team, orders, run_id):
    def sees(person):
        seen = {
            len(each(person))
            for each in (workflow.overview, workflow.visible_names, workflow.list_schedules, workflow.trends)
        }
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
