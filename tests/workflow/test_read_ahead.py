"""A server reads a draft's layout before its trial is asked for. The trial must never get another draft's."""

import pytest

from recon_core import engine, workflow
from recon_core.errors import AgreementError
from recon_core.workflow import RunRequest
from recon_core.workflow.versions import read_ahead
from tests.support import homes
from tests.support.programs import until

NO_AMOUNT = "".join(line.rpartition(",")[0] + "\n" for line in homes.SOURCE.splitlines())


@pytest.fixture
def surveys(monkeypatch):
    """The agreement of each survey that has ended."""
    ended, survey = [], engine.survey

    def noting(agreement, inputs):
        try:
            return survey(agreement, inputs)
        finally:
            ended.append(agreement)

    monkeypatch.setattr(engine, "survey", noting)
    monkeypatch.setattr(read_ahead, "PAUSE_SECONDS", 0)
    with workflow.reading_ahead():
        yield ended


def prepared(team, **changes):
    draft = workflow.new_draft(team.steward, homes.terms(**changes), homes.files(team.steward))
    workflow.prepare_trial(team.steward, draft.id, draft.revision, RunRequest())
    return draft


def compared(team, draft):
    run = workflow.try_draft(team.steward, draft.id, draft.revision)
    return workflow.reconciliation(team.steward, run.reconciliation_id).current.layout.named("compare")


def test_a_trial_takes_the_layout_that_was_read_ahead(team, surveys):
    draft = prepared(team)
    until(lambda: surveys)
    workflow.prepare_trial(team.steward, draft.id, draft.revision, RunRequest())
    assert "amount" in compared(team, draft)
    assert len(surveys) == 1


@pytest.mark.parametrize("changed", ["terms", "files"])
def test_what_changed_since_is_read_again(team, surveys, changed):
    draft = prepared(team)
    until(lambda: surveys)
    changes = {
        "terms": draft.terms | {"columns": {"amount": {"role": "ignore"}}},
        "files": homes.files(team.steward, NO_AMOUNT, NO_AMOUNT),
    }
    draft = workflow.save_draft(team.steward, draft.id, draft.revision, **{changed: changes[changed]})
    assert "amount" not in compared(team, draft)


def test_a_trial_does_not_wait_for_a_reading_that_has_not_begun(team, surveys, monkeypatch):
    monkeypatch.setattr(read_ahead, "PAUSE_SECONDS", 3600)
    assert "amount" in compared(team, prepared(team))
    assert len(surveys) == 1


def test_a_trial_does_not_wait_for_the_reading_of_another_draft(team, surveys):
    with read_ahead._under_way:
        assert "amount" in compared(team, prepared(team))
    assert len(surveys) == 1


def test_terms_that_do_not_fit_are_refused_by_the_trial_alone(team, surveys):
    draft = prepared(team, key=["number"])
    until(lambda: surveys)
    with pytest.raises(AgreementError, match="number"):
        compared(team, draft)


def test_large_files_are_not_read_ahead(team, surveys, monkeypatch):
    monkeypatch.setattr(read_ahead, "MOST_BYTES", 10)
    assert prepared(team).id not in read_ahead._readings
