import pytest

from recon_core import workflow
from recon_core.workflow import NotAllowed, NotFound, Policies, Stale, groups
from tests.support.groups import agreed_and_run, execute


@pytest.fixture
def group_id(team, tmp_path):
    return agreed_and_run(team, tmp_path)


def shown(me, group_id):
    return {run.id: run.digest for _, run in groups.to_sign(me, groups.group(me, group_id))}


def runs(team, group_id):
    return {member.title: member.run for member in groups.group(team.admin, group_id).members if member.run}


def test_owners_sign_the_reconciled_runs_together_and_no_other(team, group_id):
    together, alone = groups.gathered(team.source_owner, workflow.waiting_for(team.source_owner))
    assert [(each.group.name, each.kind, len(each.tasks)) for each in together] == [("The move", "sign", 2)]
    assert [task.name for task in alone] == ["The move: orders"]
    assert not shown(team.steward, group_id)
    with pytest.raises(NotAllowed):
        groups.sign(team.steward, group_id, shown(team.source_owner, group_id))

    differing = workflow.run(team.source_owner, runs(team, group_id)["orders"].id)
    workflow.accept_finding(team.steward, differing.id, differing.review.findings_to_settle, "Known")
    with pytest.raises(Stale):
        groups.sign(team.source_owner, group_id, {differing.id: workflow.run(team.admin, differing.id).digest})

    for owner in (team.source_owner, team.target_owner):
        assert groups.sign(owner, group_id, shown(owner, group_id), "Cutover") == []
        assert not shown(owner, group_id)
    signed = {title for title, run in runs(team, group_id).items() if run.sign_off == workflow.SignOffState.SIGNED}
    assert signed == {"items", "hits"}
    signatures = workflow.run(team.admin, runs(team, group_id)["items"].id).sign_off.signatures
    assert [each.comment for each in signatures] == ["Cutover"] * 2


def test_only_what_was_shown_and_still_stands_is_signed(team, group_id, tmp_path):
    me = team.source_owner
    seen = shown(me, group_id)
    workflow.add_note(team.steward, runs(team, group_id)["items"].id, "Added after the page was drawn")
    assert [each.split(":")[0] for each in groups.sign(me, group_id, seen)] == ["items"]

    seen = shown(me, group_id)
    execute(tmp_path / "new.db", "DELETE FROM stg_items WHERE sku = 'a'")
    groups.run(team.steward, group_id)
    workflow.run_queued(team.home)
    with pytest.raises(Stale):
        groups.sign(me, group_id, seen)
    assert not workflow.run(me, *seen).sign_off.signatures


def test_a_policy_or_a_refusal_keeps_a_run_out(team, group_id):
    items = workflow.run(team.target_owner, runs(team, group_id)["items"].id)
    workflow.decline(team.target_owner, items.id, seen=items.digest, reason="Too early")
    assert list(shown(team.source_owner, group_id)) == [runs(team, group_id)["hits"].id]

    workflow.set_policies(team.admin, Policies(forbid_preparer_signing=True))
    workflow.set_role(team.admin, team.source_owner.email, workflow.Role.STEWARD)
    groups.run(team.source_owner, group_id)
    workflow.run_queued(team.home)
    assert not shown(team.source_owner, group_id)
    assert len(groups.sign(team.source_owner, group_id, shown(team.target_owner, group_id))) == 2


def test_a_group_is_scheduled_and_unscheduled_at_once(team, group_id):
    group = groups.group(team.steward, group_id)
    with pytest.raises(NotAllowed):
        groups.schedule(team.source_owner, group_id, "0 2 * * *", "UTC")
    assert groups.schedule(team.steward, group_id, "0 2 * * *", "Europe/Berlin", ask_owners=False) == []
    found = groups.schedules(team.steward, group)
    assert [(each.cron, each.ask_owners) for each in found.values()] == [("0 2 * * *", False)] * 3
    assert {groups.group_of(team.steward, each).id for each in found} == {group_id}
    assert groups.group_of(team.outsider, next(iter(found))) is None
    assert groups.unschedule(team.steward, group_id) == []
    assert not groups.schedules(team.steward, group)


def test_a_groups_paused_schedules_stay_paused_until_they_are_resumed(team, group_id):
    def running():
        found = groups.schedules(team.steward, groups.group(team.steward, group_id))
        return [each for each, schedule in found.items() if schedule.next_at]

    groups.schedule(team.steward, group_id, "0 2 * * *", "UTC")
    first, *others = running()
    workflow.pause_schedule(team.steward, first)
    assert groups.schedule(team.steward, group_id, "0 3 * * *", "UTC") == []
    assert running() == others
    for person, refusal in ((team.source_owner, NotAllowed), (team.viewer, NotFound), (team.outsider, NotFound)):
        with pytest.raises(refusal):
            groups.pause(person, group_id)
    assert (groups.pause(team.steward, group_id), running()) == ([], [])
    assert (groups.pause(team.admin, group_id, False), running()) == ([], [first, *others])


def test_one_altered_table_does_not_keep_the_others_from_being_signed(team, tmp_path):
    group_id = agreed_and_run(team, tmp_path)
    owner = team.source_owner
    (title, altered), (_, whole) = groups.to_sign(owner, groups.group(owner, group_id))
    with (team.home.files.runs / altered.id / "differences.parquet").open("ab") as file:
        file.write(b" ")
    shown = {run.id: run.digest for _, run in groups.to_sign(owner, groups.group(owner, group_id))}
    (refusal,) = groups.sign(owner, group_id, shown)
    assert refusal.startswith(title) and "was altered" in refusal
    assert [workflow.run_summary(owner, run.id).sign_off for run in (altered, whole)] == ["unsigned", "partly"]
