import pytest

from recon_core import workflow
from recon_core.report.batch import Item
from recon_core.workflow import LoginError, NotAllowed, NotFound, groups
from recon_core.workflow.groups.grid import tagged
from tests.support.groups import PLAN, created, execute


def members(me, group_id):
    return {member.title: member for member in groups.group(me, group_id).members}


def statuses(me, group_id):
    return {title: member.status for title, member in members(me, group_id).items()}


def shown(me, group_id):
    return {m.reconciliation_id: m.to_approve.number for m in members(me, group_id).values() if m.to_approve}


def test_a_group_reconciles_only_once_every_table_does(team, tmp_path):
    me, it = team.steward, created(team, tmp_path)
    groups.prepare(me, it)
    found = members(me, it)
    assert (found["orders"].key, found["orders"].key_origin) == (("id",), "the declared primary key")
    assert (found["items"].key, found["hits"].status, found["staff"].status) == (("sku",), "no key", "no partner")
    gaps = {each.name: each.ending for each in tagged(team.home, "the-move") if isinstance(each, Item)}
    assert sorted(gaps.values()) == ["incomplete"] * 3 + ["left out"]

    groups.set_key(me, it, found["hits"].id, [])
    groups.pair_by_hand(me, it, found["staff"].id, found["people"].id)
    groups.prepare(me, it)
    execute(tmp_path / "new.db", "ALTER TABLE stg_hits RENAME TO gone")
    assert groups.run(me, it) == 4
    workflow.run_queued(team.home)
    assert groups.group(me, it).headline == (
        "0 of 4 tables reconcile. 1 failed, 1 differs and 2 reconcile only in a trial. 1 more is left out."
    )

    for owner in (team.source_owner, team.target_owner):
        assert groups.approve(owner, it, shown(owner, it)) == []
    execute(tmp_path / "new.db", "ALTER TABLE gone RENAME TO stg_hits; INSERT INTO STG_ORDERS VALUES (3, 30)")
    groups.run(me, it, [found["hits"].id, found["orders"].id])
    workflow.run_queued(team.home)
    assert groups.group(me, it).verdict == "reconciled"

    execute(tmp_path / "old.db", "CREATE TABLE late (id INTEGER)")
    groups.look_again(me, it)
    assert (groups.group(me, it).verdict, statuses(me, it)["late"]) == ("incomplete", "no partner")
    groups.leave_out(me, it, members(me, it)["late"].id, "Not moved")
    assert groups.group(me, it).headline == "4 of 4 tables reconcile. 2 more are left out."


def test_an_owner_approves_only_the_versions_shown_and_a_lost_table_stops_no_other(team, tmp_path):
    it = created(team, tmp_path)
    execute(tmp_path / "new.db", "DROP TABLE stg_hits")
    groups.prepare(team.steward, it)
    assert statuses(team.steward, it)["hits"] == "failed"
    seen, orders = shown(team.source_owner, it), members(team.source_owner, it)["orders"]
    looser = orders.to_approve.agreement.amended({"columns": {"amount": {"role": "ignore"}}})
    workflow.save_agreement(team.steward, looser, orders.reconciliation_id)
    with pytest.raises(NotAllowed):
        groups.approve(team.admin, it, shown(team.source_owner, it))
    assert groups.approve(team.source_owner, it, seen) == ["orders: Version 1 was replaced. Look at version 2."]
    assert shown(team.source_owner, it) == {orders.reconciliation_id: 2}


def test_each_call_checks_the_person(team, tmp_path):
    it = created(team, tmp_path)
    member = members(team.admin, it)["hits"].id
    changing = [
        (groups.pair, PLAN),
        (groups.create, "Another", PLAN),
        (groups.prepare, it),
        (groups.run, it),
        (groups.look_again, it),
        (groups.remove, it),
        (groups.edit, it, PLAN),
        (groups.leave_out, it, member, None),
        (groups.set_key, it, member, []),
        (groups.shared_columns, it, member),
        (groups.leave_out, it, member, "No"),
        (groups.pair_by_hand, it, member, member),
    ]
    seeing = [(groups.group, it), (groups.approve, it, {"x": 1}), (groups.reject, it, {"x": 1}, "No")]
    workflow.log_out(team.home, team.tokens[team.steward.email])
    for person, calls, refusal in (
        (team.source_owner, changing, NotAllowed),
        (team.outsider, changing + seeing, (NotAllowed, NotFound)),
        (team.viewer, changing + seeing, (NotAllowed, NotFound)),
        (team.steward, [*changing, *seeing, (groups.listed,), (groups.awaiting,)], LoginError),
    ):
        for call, *arguments in calls:
            with pytest.raises(refusal):
                call(person, *arguments)
    assert (len(groups.listed(team.source_owner)), groups.listed(team.outsider)) == (1, ())
