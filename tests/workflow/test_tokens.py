"""An API token's life. tests/workflow/test_access.py tries every call with one."""

from datetime import timedelta

import pytest
from sqlalchemy import update

from recon_core import workflow
from recon_core.store.tables import ApiTokenRow, now
from recon_core.workflow import LoginError, Refused
from recon_core.workflow.accounts import tokens
from tests.support import homes


def test_only_a_hash_is_kept_and_the_trail_has_both_ends(team):
    made = workflow.make_token(team.steward, " Nightly\nload ", 30)
    assert (made.token.name, made.token.used_at, made.secret in repr(made)) == ("Nightly load", None, False)
    assert round((made.token.expires_at - now()) / timedelta(days=1)) == 30
    assert workflow.user_for_token(team.home, made.secret).email == team.steward.email
    (used,) = workflow.my_tokens(team.steward)
    assert used.used_at >= used.created_at
    assert (workflow.all_tokens(team.admin), workflow.my_tokens(team.admin)) == ((used,), ())
    for _ in range(2):
        workflow.revoke_token(team.admin, used.id)
    assert [(e.action, e.actor, e.subject, e.details["token"]) for e in workflow.events(team.admin, limit=2)] == [
        ("person.token_revoked", team.admin.email, team.steward.email, "Nightly load"),
        ("person.token_made", team.steward.email, team.steward.email, "Nightly load"),
    ]
    with team.home.read() as db:
        assert made.secret not in str([*vars(db.get(ApiTokenRow, used.id)).values(), workflow.events(team.admin)])


def expire(team):
    with team.home.write() as db:
        db.execute(update(ApiTokenRow).values(expires_at=now()))


def deactivate_and_restore(team):
    for active in (False, True):
        workflow.set_active(team.admin, team.steward.email, active)


@pytest.mark.parametrize(
    ("end", "words"),
    [
        (expire, "expired on"),
        (lambda team: workflow.set_active(team.admin, team.steward.email, False), "deactivated"),
        (deactivate_and_restore, "revoked on"),
        (lambda team: workflow.reset_password(team.admin, team.steward.email, end_now=True), "revoked on"),
    ],
)
def test_it_stops_at_once(team, end, words):
    secret = workflow.make_token(team.steward, "Airflow").secret
    workflow.change_password(team.steward, homes.PASSWORD, homes.PASSWORD)
    workflow.end_logins(team.admin, team.steward.email)
    program = workflow.user_for_token(team.home, secret)
    end(team)
    for call in (lambda: workflow.history(program), lambda: workflow.user_for_token(team.home, secret)):
        with pytest.raises(LoginError, match=words):
            call()


def test_what_cannot_be_made(team, monkeypatch):
    workflow.make_token(team.steward, "Airflow")
    for name, days, words in [
        (" ", 1, "missing"),
        ("x" * 81, 1, "Shorten"),
        ("AIRFLOW", 1, "already"),
        ("a", 0, "1 to"),
    ]:
        with pytest.raises(Refused, match=words):
            workflow.make_token(team.steward, name, days)
    monkeypatch.setattr(tokens, "MAX_TOKENS", 1)
    with pytest.raises(Refused, match="the limit"):
        workflow.make_token(team.steward, "dbt")
    assert workflow.make_token(team.viewer, "Airflow", None).token.expires_at is None
