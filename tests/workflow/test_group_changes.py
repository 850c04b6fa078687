"""Editing a group, making it again, and tables that are empty or were dropped."""

from dataclasses import replace

import pytest

from recon_core import workflow
from recon_core.report.batch import Item
from recon_core.workflow import NotAllowed, Refused, Role, Stale, connections, groups
from recon_core.workflow.agreements import reconciliations
from recon_core.workflow.groups.grid import tagged
from recon_core.workflow.verifying import verify
from tests.support.groups import PLAN, agreed_and_run, execute
from tests.support.stores import on_both_stores

TOLERANT = {"columns": {"amount": {"tolerance": {"absolute": "2", "agreed_by": "Finance", "reason": "Fees"}}}}


@pytest.fixture
def it(team, tmp_path):
    return agreed_and_run(team, tmp_path)


@pytest.fixture
def whole(team, it, tmp_path):
    """The group, reconciled."""
    execute(tmp_path / "new.db", "INSERT INTO STG_ORDERS VALUES (3, 30)")
    for title in ("staff", "people"):
        groups.leave_out(team.steward, it, members(team, it)[title].id, "Not moved")
    assert ran(team, it).verdict == "reconciled"
    return it


def members(team, it):
    return {member.title: member for member in groups.group(team.admin, it).members}


def reconciliation(team, it, title):
    return workflow.reconciliation(team.admin, members(team, it)[title].reconciliation_id)


def versions(team, it):
    return {title: reconciliation(team, it, title).latest.number for title in ("hits", "items", "orders")}


def approve_all(team, it):
    for owner in (team.source_owner, team.target_owner):
        waiting = (each.to_approve for each in groups.group(owner, it).members if each.to_approve)
        assert groups.approve(owner, it, {each.reconciliation_id: each.number for each in waiting}) == []


def ran(team, it):
    groups.run(team.steward, it)
    workflow.run_queued(team.home)
    return groups.group(team.steward, it)


def test_an_edit_changes_only_what_was_edited_and_needs_approval(team, it):
    orders = reconciliation(team, it, "orders")
    own = orders.current.agreement.amended(TOLERANT | {"grain": "One row per sale"})
    workflow.save_agreement(team.steward, own, orders.id)
    approve_all(team, it)
    plan = replace(PLAN, source=replace(PLAN.source, label="Shop"), timezone="Europe/Berlin")
    assert groups.edit(team.steward, it, plan, name="Cutover").asked == ("hits", "items", "orders")

    orders, changes = reconciliation(team, it, "orders"), {"timezone": "Europe/Berlin", "source": {"label": "Shop"}}
    assert orders.latest.agreement == own.amended({**changes, "name": "Cutover: orders"})
    assert (orders.latest.state, orders.current.agreement) == ("awaiting approval", own)
    assert orders.latest.layout == orders.current.layout
    approve_all(team, it)
    group = ran(team, it)
    assert (group.name, group.tag, group.plan, group.counts["reconciled"]) == ("Cutover", "the-move", plan, 2)
    assert members(team, it)["orders"].key_origin == "the declared primary key"
    assert groups.edit(team.steward, it, plan) == groups.Edited(False, (), ())
    assert verify(team.home).faults == ()


def test_load_columns_are_ignored_and_compared_again_but_never_the_key(team, it, tmp_path):
    execute(tmp_path / "new.db", "ALTER TABLE stg_hits ADD COLUMN synced_at TEXT")
    assert members(team, ran(team, it).id)["hits"].status == "incomplete"
    assert groups.edit(team.steward, it, replace(PLAN, ignore=("synced_*", "id"))).asked == ("hits", "items")
    approve_all(team, it)
    ran(team, it)
    assert [members(team, it)[title].status for title in ("hits", "items")] == ["reconciled", "incomplete"]


def test_a_trial_is_not_slipped_before_the_owners_with_an_edit(team, it):
    draft = workflow.edit(team.steward, members(team, it)["orders"].reconciliation_id)
    draft = workflow.save_draft(team.steward, draft.id, draft.revision, terms=draft.terms | TOLERANT)
    workflow.try_draft(team.steward, draft.id, draft.revision)
    groups.edit(team.steward, it, replace(PLAN, allow_empty=True))
    orders = reconciliation(team, it, "orders")
    assert orders.latest.agreement == orders.current.agreement.amended({"allow_empty": True})


def test_an_edit_that_one_table_cannot_take_changes_nothing(team, it, tmp_path):
    execute(tmp_path / "new.db", "DROP TABLE STG_ORDERS")
    before = workflow.events(team.admin, limit=1)
    for plan, reason in (
        (replace(PLAN, ignore=("name",)), "Nothing was saved, because of the table orders"),
        (replace(PLAN, ignore=("*",)), "would ignore every column"),
        (replace(PLAN, source=replace(PLAN.source, schema="other")), "keeps its connections and schemas"),
        (replace(PLAN, source=replace(PLAN.source, owner=team.viewer.email)), "Viewer may not use"),
        (replace(PLAN, source=replace(PLAN.source, pattern="a*b*")), "needs one"),
    ):
        with pytest.raises(Refused, match=reason):
            groups.edit(team.steward, it, plan)
    with pytest.raises(Stale):
        groups.edit(team.steward, it, PLAN, seen=replace(PLAN, grain="Other"))
    assert (workflow.events(team.admin, limit=1), groups.group(team.admin, it).plan) == (before, PLAN)


def test_only_those_in_charge_edit_a_group_and_a_new_owner_must_approve(team, it):
    for name in ("old", "new"):
        connections.grant(team.admin, name, everyone=True)
    plan = replace(PLAN, source=replace(PLAN.source, owner=team.viewer.email))
    for person in (team.outsider, team.viewer, team.source_owner):
        with pytest.raises(NotAllowed):
            groups.edit(person, it, plan)
    workflow.set_role(team.admin, team.target_owner.email, Role.STEWARD)
    assert len(groups.edit(team.target_owner, it, plan).asked) == 3
    assert [len(ids) for _, ids in groups.awaiting(team.viewer)] == [3]
    assert reconciliation(team, it, "orders").current.owners.source.email == team.source_owner.email


def test_an_edit_names_the_successor_and_cannot_quietly_undo_a_hand_over(team, it):
    for name in ("old", "new"):
        connections.grant(team.admin, name, everyone=True)
    for title in versions(team, it):
        workflow.hand_over(team.admin, members(team, it)[title].reconciliation_id, "source", team.viewer.email)
    with pytest.raises(Refused, match="hand it back"):
        groups.edit(team.steward, it, PLAN)
    groups.edit(team.steward, it, replace(groups.group(team.steward, it).plan, allow_empty=True))
    assert reconciliation(team, it, "orders").latest.agreement.source.owner == team.viewer.email


def test_an_edit_says_which_tables_keep_rejected_or_archived_terms(team, it):
    plan, found = replace(PLAN, allow_empty=True), members(team, it)
    groups.edit(team.steward, it, plan)
    workflow.reject(team.source_owner, found["orders"].reconciliation_id, 2, "Never empty")
    reconciliations.archive(team.steward, found["hits"].reconciliation_id)
    archived, rejected = groups.edit(team.steward, it, plan).passed_over
    assert archived == "hits: Its reconciliation is archived."
    assert rejected.startswith("orders: Billing rejected its terms (“Never empty”)") and "nobody was asked" in rejected


def test_a_new_pattern_pairs_lone_tables_anew_and_drops_no_pair(team, it, tmp_path):
    groups.leave_out(team.steward, it, members(team, it)["staff"].id, "Not moved")
    groups.edit(team.steward, it, replace(PLAN, target=replace(PLAN.target, pattern="scr*")))
    assert {title: member.status for title, member in members(team, it).items()} == {
        "orders": "different",
        "items": "reconciled",
        "hits": "reconciled",
        "atch": "no partner",
        "staff": "left out",
        "stg_people": "left out",
    }


@on_both_stores
def test_a_group_made_again_gets_its_reconciliations_back(team, it):
    groups.pair_by_hand(team.steward, it, members(team, it)["staff"].id, members(team, it)["people"].id)
    groups.prepare(team.steward, it)
    before = {title: (each.reconciliation_id, each.status, each.key) for title, each in members(team, it).items()}
    groups.remove(team.steward, it)
    again = groups.create(team.steward, "The move", PLAN)
    groups.prepare(team.steward, again)
    assert {t: (each.reconciliation_id, each.status, each.key) for t, each in members(team, again).items()} == before
    assert set(versions(team, again).values()) == {1}

    groups.remove(team.steward, again)
    third = groups.create(team.steward, "the  move!", replace(PLAN, allow_empty=True))
    groups.prepare(team.steward, third)
    orders = reconciliation(team, third, "orders")
    assert (orders.id, orders.current.number, orders.latest.agreement.allow_empty) == (before["orders"][0], 1, True)


def test_a_reconciliation_of_other_tables_is_never_adopted(team, it, tmp_path):
    groups.remove(team.steward, it)
    execute(tmp_path / "new.db", "CREATE TABLE new_items (sku TEXT, name TEXT); INSERT INTO new_items VALUES ('a','z')")
    again = groups.create(team.steward, "The move", replace(PLAN, target=replace(PLAN.target, pattern="new_*")))
    groups.prepare(team.steward, again)
    items = members(team, again)["items"]
    assert (items.status, items.reconciliation_id) == ("failed", None) and "already called" in items.why[0]
    groups.edit(team.steward, again, groups.group(team.steward, again).plan, name="The second move")
    groups.prepare(team.steward, again, again=True)
    assert members(team, again)["items"].status == "not run"


def test_an_empty_table_reconciles_only_once_the_owners_allow_it(team, whole, tmp_path):
    execute(tmp_path / "old.db", "CREATE TABLE late (id INTEGER PRIMARY KEY, at DATE); CREATE TABLE bare (a TEXT)")
    execute(tmp_path / "new.db", "CREATE TABLE stg_late (id INTEGER, at DATE); CREATE TABLE stg_bare (a TEXT)")
    groups.look_again(team.steward, whole)
    groups.prepare(team.steward, whole)
    groups.set_key(team.steward, whole, members(team, whole)["bare"].id, [])
    approve_all(team, whole)
    assert "edit the group" in ran(team, whole).having("incomplete")[0].why[-1]
    groups.edit(team.steward, whole, replace(PLAN, allow_empty=True))
    assert ran(team, whole).verdict == "incomplete"
    approve_all(team, whole)
    assert ran(team, whole).headline.startswith("5 of 5 tables reconcile.")
    execute(tmp_path / "new.db", "DELETE FROM stg_items; DROP TABLE stg_late")
    assert ran(team, whole).headline.startswith("3 of 5 tables reconcile. 1 failed and 1 differs.")


@pytest.mark.parametrize("sides", [["source"], ["target"], ["source", "target"]])
def test_a_dropped_table_counts_against_the_group_until_it_is_left_out(team, whole, tmp_path, sides):
    def rename(old, new):
        for side in sides:
            file, table = ("old.db", "items") if side == "source" else ("new.db", "stg_items")
            # Through a file of its own, so that no other table appears in the schema meanwhile.
            move = f"CREATE TABLE {new}.{table} AS SELECT * FROM {old}.{table}; DROP TABLE {old}.{table}"
            execute(tmp_path / file, f"ATTACH '{tmp_path / side}' AS kept; {move}")

    items = members(team, whole)["items"]
    with pytest.raises(Refused, match="both sides have the table"):
        groups.leave_out(team.steward, whole, items.id, "In the way")
    rename("main", "kept")
    groups.look_again(team.steward, whole)
    assert (groups.group(team.steward, whole).verdict, members(team, whole)["items"].status) == ("incomplete", "failed")
    assert ran(team, whole).verdict == "incomplete"

    groups.leave_out(team.steward, whole, items.id, "Retired")
    groups.look_again(team.steward, whole)
    assert groups.group(team.steward, whole).headline == "2 of 2 tables reconcile. 4 more are left out."
    event = workflow.events(team.admin, actions=("group.table_left_out",))[0]
    assert (event.actor, event.details["table"], event.details["dropped"]) == (team.steward.email, "items", sides)
    assert len([each for each in tagged(team.home, "the-move") if not isinstance(each, Item)]) == 2

    rename("kept", "main")
    groups.look_again(team.steward, whole)
    reconciliations.unarchive(team.steward, items.reconciliation_id)
    assert groups.group(team.steward, whole).verdict == "incomplete"
    assert ran(team, whole).headline.startswith("3 of 3 tables reconcile.")


def test_a_cancelled_run_does_not_bring_back_the_verdict_of_a_dropped_table(team, whole, tmp_path):
    execute(tmp_path / "new.db", "DROP TABLE stg_items")
    groups.look_again(team.steward, whole)
    groups.run(team.steward, whole, [members(team, whole)["items"].id])
    workflow.cancel_run(team.steward, members(team, whole)["items"].run.id)
    assert groups.group(team.steward, whole).verdict == "incomplete"


def test_an_edit_never_lets_go_of_an_agreed_column_that_both_sides_have_lost(team, whole, tmp_path):
    execute(tmp_path / "old.db", "ALTER TABLE orders DROP COLUMN amount; ALTER TABLE orders ADD COLUMN synced TEXT")
    execute(tmp_path / "new.db", "ALTER TABLE STG_ORDERS DROP COLUMN AMOUNT")
    groups.edit(team.steward, whole, replace(PLAN, ignore=(*PLAN.ignore, "synced")))
    approve_all(team, whole)
    (orders,) = ran(team, whole).having("incomplete")
    assert "`amount` was agreed, but neither side has it." in orders.why
