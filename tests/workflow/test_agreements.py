from dataclasses import replace
from datetime import date
from decimal import Decimal

import pytest

from recon_core import workflow
from recon_core.agreement import Agreement
from recon_core.errors import AgreementError
from recon_core.result import Verdict
from recon_core.workflow import NotAllowed, NotFound, Policies, Refused, Stale, VersionState
from tests.support import homes
from tests.support.stores import at_once, on_both_stores


def save(team, orders=None, **changes):
    return workflow.save_agreement(team.steward, Agreement.from_dict(homes.terms(**changes)), orders)


def tasks(person):
    return [(task.kind, task.version) for task in workflow.waiting_for(person)]


def test_a_draft_keeps_unfinished_terms_exactly_and_its_files(team):
    terms = {"key": [], "nonsense": {"bound": Decimal("0.10000000000000000001"), "day": date(2024, 9, 1)}}
    draft = workflow.new_draft(team.steward, terms, homes.files(team.steward))
    (again,) = workflow.my_drafts(team.steward)
    assert again == draft
    assert again.terms == {"key": [], "nonsense": {"bound": "0.10000000000000000001", "day": "2024-09-01"}}
    with pytest.raises(AgreementError, match="nonsense"):
        workflow.try_draft(team.steward, draft.id, draft.revision)
    with pytest.raises(NotFound):
        workflow.draft(team.outsider, draft.id)
    changed = workflow.save_draft(team.steward, draft.id, draft.revision, files={"source": None})
    assert (changed.terms, list(changed.files)) == (draft.terms, ["target"])
    workflow.discard_draft(team.steward, draft.id, changed.revision)
    assert workflow.my_drafts(team.steward) == ()


@on_both_stores
def test_of_those_who_edit_one_draft_all_but_one_are_told(team):
    draft = workflow.new_draft(team.steward)
    saved, told = at_once(
        team.home,
        lambda own, n: workflow.save_draft(replace(team.admin, home=own), draft.id, 1, terms={"name": str(n)}),
    )
    assert [workflow.draft(team.steward, draft.id)] == saved
    assert {type(refusal) for refusal in told} == {Stale}
    with pytest.raises(Stale, match="Admin changed it"):
        workflow.try_draft(team.steward, draft.id, 1)


def test_a_draft_is_surveyed_before_it_has_any_terms(team):
    draft = workflow.new_draft(team.steward, files=homes.files(team.steward))
    assert workflow.survey(team.steward, draft.id).sides.target.rows == 4
    assert workflow.survey(team.steward, draft.id, {"source": {"population": "amount > 25"}}).sides.source.kept == 3
    assert workflow.find_keys(team.steward, draft.id).proposed == ("order_id",)


def test_a_page_never_opens_a_path_or_a_connection(team, tmp_path):
    (tmp_path / "private.csv").write_text(homes.SOURCE)
    on_server = {"file": str(tmp_path / "private.csv")}
    version = save(team, source=on_server, target=on_server)
    assert version.layout is None
    with pytest.raises(Refused, match="no file for Billing or Warehouse"):
        workflow.survey(team.steward, workflow.edit(team.steward, version.reconciliation_id).id)
    with pytest.raises(Refused, match="no file for Billing or Warehouse"):
        workflow.start_run(team.steward, version.reconciliation_id)
    with pytest.raises(NotAllowed, match="connection `warehouse`"):
        save(team, name="Other", target={"file": None, "connection": "warehouse", "table": "orders"})


def test_a_trial_stops_being_one_when_its_version_is_agreed(team):
    draft = workflow.new_draft(team.steward, homes.terms(), homes.files(team.steward))
    first, second = (workflow.try_draft(team.steward, draft.id, draft.revision) for _ in range(2))
    workflow.run_queued(team.home)
    assert (first.version, second.version, first.trial) == (1, 1, True)
    assert tasks(team.source_owner) == []
    assert "trial" in workflow.run(team.source_owner, first.id).cannot_sign

    version = workflow.propose_draft(team.steward, draft.id, draft.revision)
    assert (version.number, version.state, version.layout.named("key")) == (1, VersionState.AWAITING, ["order_id"])
    assert tasks(team.source_owner) == [("approve", 1)]
    assert not workflow.approve(team.source_owner, first.reconciliation_id, 1).agreed
    assert (tasks(team.source_owner), tasks(team.target_owner)) == ([], [("approve", 1)])
    assert workflow.approve(team.target_owner, first.reconciliation_id, 1).state == VersionState.AGREED
    run = workflow.run(team.steward, first.id)
    assert not run.summary.trial and run.result.scope.agreed


def test_a_rejection_goes_back_to_the_author_and_a_correction_starts_afresh(team):
    orders = save(team).reconciliation_id
    workflow.approve(team.source_owner, orders, 1)
    with pytest.raises(Refused, match="reason for rejecting is missing"):
        workflow.reject(team.target_owner, orders, 1, " ")
    assert workflow.reject(team.target_owner, orders, 1, "Wrong grain").state == VersionState.REJECTED
    assert "Wrong grain" in workflow.waiting_for(team.steward)[0].text
    assert save(team, orders, grain="One row per invoice").standing.source is None
    with pytest.raises(Refused, match="was replaced"):
        workflow.approve(team.target_owner, orders, 1)
    assert not workflow.approve(team.target_owner, orders, 2).agreed
    with pytest.raises(Refused, match="already approved"):
        workflow.approve(team.target_owner, orders, 2)
    with pytest.raises(NotAllowed, match="Ask Billing or Warehouse"):
        workflow.approve(team.admin, orders, 2)
    assert tasks(team.steward) == []


def test_asking_again_on_rejected_terms_is_refused_with_the_reason(team):
    orders = save(team).reconciliation_id
    workflow.reject(team.target_owner, orders, 1, "Wrong grain")
    draft = workflow.edit(team.steward, orders)
    for ask in (
        lambda: workflow.request_approval(team.steward, orders, 1),
        lambda: workflow.propose_draft(team.steward, draft.id, draft.revision),
        lambda: save(team, orders),
    ):
        with pytest.raises(Refused, match=r"Warehouse rejected these very terms.*Wrong grain.*Change them"):
            ask()
    assert workflow.draft(team.steward, draft.id) == draft
    assert workflow.approve(team.target_owner, orders, 1).state == VersionState.AWAITING


def test_each_reader_compares_a_version_with_what_they_last_said_yes_to(team, orders):
    def baselines(person):
        found = workflow.reconciliation(person, orders).baselines(6, person.email)
        return [(each.version.number, each.approved) for each in found]

    for number in range(2, 7):
        save(team, orders, grain=f"Grain {number}")
        if number in (2, 3, 4):
            workflow.approve(team.source_owner, orders, number)
        if number == 4:
            workflow.reject(team.source_owner, orders, number, "On second thought")
    assert baselines(team.source_owner) == [(1, True), (3, True), (4, False)]
    assert baselines(team.target_owner) == [(1, True), (4, False)]


def test_the_agreed_version_stays_in_force_until_the_next_is_agreed(team, orders):
    draft = workflow.edit(team.steward, orders)
    assert workflow.edit(team.admin, orders) == draft
    assert save(team, orders, name="Renamed").number == 2
    assert workflow.draft(team.steward, draft.id).outdated
    with pytest.raises(Refused, match="already agreed"):
        workflow.reject(team.source_owner, orders, 1, "Too late")
    before = workflow.reconciliation(team.steward, orders)
    last = {side: file.id for side, file in before.last_files.items()}
    assert (before.name, workflow.start_run(team.steward, orders, last).version) == ("Monthly orders", 1)
    homes.approve_latest(team, orders)
    after = workflow.reconciliation(team.steward, orders)
    assert (after.name, after.current.number, after.agreed_before(2).number) == ("Renamed", 2, 1)


def test_approval_needs_a_grain_and_owners_and_a_name_of_its_own(team):
    version = save(team, grain=None)
    assert version.state == VersionState.TRIAL
    with pytest.raises(Refused, match="needs the grain"):
        workflow.request_approval(team.steward, version.reconciliation_id, 1)
    with pytest.raises(Refused, match="needs the grain"):
        workflow.approve(team.source_owner, version.reconciliation_id, 1)
    with pytest.raises(Refused, match="already called"):
        save(team, name="MONTHLY orders ")
    with pytest.raises(AgreementError, match="not valid YAML"):
        workflow.save_agreement(team.steward, b"name: [")


def test_one_owner_of_both_sides_acts_once_unless_that_is_forbidden(team):
    orders = save(team, target={"owner": team.source_owner.email}).reconciliation_id
    workflow.set_policies(team.admin, Policies(forbid_one_owner=True))
    with pytest.raises(Refused, match="both sides"):
        workflow.approve(team.source_owner, orders, 1)
    workflow.set_policies(team.admin, Policies())
    version = workflow.approve(team.source_owner, orders, 1)
    assert version.agreed and version.one_person


@pytest.mark.parametrize("made_with_files", [True, False])
def test_a_column_that_vanishes_from_both_sides_is_noticed(team, made_with_files):
    orders = homes.proposed(team) if made_with_files else save(team).reconciliation_id
    homes.approve_latest(team, orders)
    if not made_with_files:
        homes.finished_run(team, orders)
    source, target = (
        "\n".join(line.rpartition(",")[0] for line in text.splitlines()) for text in (homes.SOURCE, homes.MATCHING)
    )
    assert (
        workflow.run(team.steward, homes.finished_run(team, orders, source, target)).result.verdict
        == Verdict.INCOMPLETE
    )


def test_a_remedy_is_tried_on_the_same_files_as_a_version_that_needs_approval(team, orders, run_id):
    in_two_lines = homes.SOURCE.replace("Elm,50.50", "Elm,50.00\nA-1005,2024-09-09,Elm,0.50")
    before = workflow.run(team.steward, homes.finished_run(team, orders, in_two_lines, homes.MATCHING))
    trial = workflow.try_remedy(team.steward, before.id, before.result.findings[0].id)
    workflow.run_queued(team.home)
    after = workflow.run(team.steward, trial.id)
    assert (before.result.verdict, after.result.verdict) == (Verdict.DIFFERENT, Verdict.RECONCILED)
    assert (after.summary.version, after.summary.trial) == (2, True)
    assert workflow.overview(team.steward)[0].last_run.id == before.id
    with pytest.raises(NotFound, match="offers no change"):
        workflow.try_remedy(team.steward, run_id, workflow.run(team.steward, run_id).result.findings[0].id)


def test_a_remedy_cannot_undo_terms_that_were_agreed_since(team, orders, run_id):
    save(team, orders, grain="One row per invoice")
    homes.approve_latest(team, orders)
    with pytest.raises(Refused, match="Run version 2"):
        workflow.try_remedy(team.steward, run_id, "any")


def test_a_draft_is_offered_only_while_it_holds_work(team):
    def offered():
        ids = [each.id for each in workflow.my_drafts(team.steward)]
        assert workflow.reconciliation(team.steward, orders).draft_id == next(iter(ids), None)
        return bool(ids)

    in_two_lines = homes.SOURCE.replace("Elm,50.50", "Elm,50.00\nA-1005,2024-09-09,Elm,0.50")
    draft = workflow.new_draft(team.steward, homes.terms(), homes.files(team.steward, in_two_lines, homes.MATCHING))
    trial = workflow.try_draft(team.steward, draft.id, draft.revision)
    orders = trial.reconciliation_id
    workflow.run_queued(team.home)
    assert offered()
    workflow.try_remedy(team.steward, trial.id, workflow.run(team.steward, trial.id).result.findings[0].id)
    assert not offered()
    draft = workflow.edit(team.steward, orders)
    assert "roll_up" in draft.terms["source"] and not draft.outdated
    workflow.request_approval(team.steward, orders, 2)
    assert not offered()
    homes.approve_latest(team, orders)
    draft = workflow.edit(team.steward, orders)
    assert not offered()
    same = draft.terms
    for terms, files in ((same | {"grain": "Other"}, None), ({"key": 1}, None), (same, homes.files(team.steward))):
        draft = workflow.save_draft(team.steward, draft.id, draft.revision, terms=terms, files=files)
        assert offered() and workflow.edit(team.admin, orders) == draft


@pytest.mark.parametrize("change", ["owners", "tolerance", "file", "asker"])
def test_a_trial_is_repeated_for_the_owners_when_only_they_and_the_grain_were_added(team, change):
    window, period = {"column": "ordered_at", "period": "chosen"}, (date(2024, 9, 1), date(2024, 9, 4))
    bare = homes.terms(window=window, grain=None, source={"owner": None}, target={"owner": None})
    draft = workflow.new_draft(team.steward, bare, homes.files(team.steward))
    trial = workflow.try_draft(team.steward, draft.id, draft.revision, workflow.RunRequest(period))
    tolerance = {"amount": {"tolerance": {"absolute": 2, "agreed_by": "Billing", "reason": "Small"}}}
    terms = homes.terms(window=window, columns=tolerance if change == "tolerance" else None)
    files = homes.files(team.steward, target=homes.MATCHING) if change == "file" else None
    draft = workflow.save_draft(team.steward, draft.id, draft.revision, terms=terms, files=files)
    asker = team.admin if change == "asker" else team.steward
    orders = workflow.propose_draft(asker, draft.id, draft.revision).reconciliation_id
    workflow.request_approval(asker, orders, 2)
    runs = workflow.history(team.steward).runs
    assert [run.version for run in runs] == ([2, 1] if change == "owners" else [1])
    if change == "owners":
        workflow.run_queued(team.home)
        homes.approve_latest(team, orders)
        assert (runs[0].window_start, runs[0].window_end) == (trial.window_start, trial.window_end)
        assert homes.signed_off(team, runs[0].id).state == "signed"
        assert workflow.run(team.steward, runs[0].id).warnings == ()
        assert "was replaced" in workflow.run(team.source_owner, trial.id).cannot_sign


def test_a_file_that_goes_back_to_replaced_terms_can_be_approved(team, tmp_path):
    for name in ("billing.csv", "warehouse.csv"):
        (tmp_path / name).write_text(homes.SOURCE)
    versions = []
    for grain in ("One", "Other", "One", "One"):
        (tmp_path / "terms.yaml").write_text(Agreement.from_dict(homes.terms(grain=grain)).to_yaml())
        versions.append(workflow.run_from_command(team.home, tmp_path / "terms.yaml").result.scope.version)
    assert versions == [1, 2, 3, 3]
    assert workflow.approve(team.source_owner, workflow.overview(team.admin)[0].id, 3).standing.source
