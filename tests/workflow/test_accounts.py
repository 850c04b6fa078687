from datetime import timedelta

import pytest
from argon2 import PasswordHasher
from sqlalchemy import select, update

from recon_core import workflow
from recon_core.store.tables import AttemptRow, LoginRow, PasswordLinkRow, PersonRow, now
from recon_core.workflow import LoginError, NotAllowed, NotFound, Refused, Role
from recon_core.workflow.accounts import logins
from recon_core.workflow.accounts.managing import login_instructions
from tests.support.homes import PASSWORD
from tests.support.stores import at_once, on_both_stores

REAL_HASHER = logins.HASHER


def set_all(home, table, **values):
    with home.write() as db:
        db.execute(update(table).values(**values))


@on_both_stores
def test_only_one_person_becomes_the_first_admin(home):
    assert workflow.needs_first_admin(home)
    made, refused = at_once(home, lambda own, n: workflow.create_first_admin(own, f"{n}@example.com", "A", PASSWORD))
    assert len(made) == 1
    assert {type(refusal) for refusal in refused} == {NotAllowed}
    assert workflow.user_for(home, made[0].token).is_admin
    assert not workflow.needs_first_admin(home)


@pytest.mark.parametrize(
    ("email", "name", "password", "message"),
    [("nobody", "A", PASSWORD, "not an email"), ("a@b.c", " ", PASSWORD, "name is missing"), ("a@b.c", "A", "x", "10")],
)
def test_a_bad_first_admin_uses_up_nothing(home, email, name, password, message):
    with pytest.raises(Refused, match=message):
        workflow.create_first_admin(home, email, name, password)
    assert workflow.needs_first_admin(home)


def test_neither_passwords_nor_tokens_are_stored(home, monkeypatch):
    monkeypatch.setattr(logins, "HASHER", REAL_HASHER)
    login = workflow.create_first_admin(home, "admin@example.com", "Admin", PASSWORD)
    link = workflow.invite(login.user, "new@example.com", "New", Role.VIEWER)
    with pytest.raises(LoginError):
        workflow.log_in(home, PASSWORD, "typed in the wrong box")
    kept = b"".join(path.read_bytes() for path in home.path.iterdir() if path.is_file())
    assert not [secret for secret in (PASSWORD, login.token, link.token) if secret.encode() in kept]
    with home.read() as db:
        assert not PasswordHasher().check_needs_rehash(
            db.scalar(select(PersonRow.password_hash).filter_by(name="Admin"))
        )


def test_a_login_ends_by_logging_out_or_by_age(team):
    first, second = (workflow.log_in(team.home, " Steward@Example.com", PASSWORD) for _ in range(2))
    workflow.log_out(team.home, first.token)
    assert workflow.user_for(team.home, first.token) is None
    with pytest.raises(LoginError):
        workflow.overview(first.user)
    assert workflow.user_for(team.home, second.token) == team.steward
    set_all(team.home, LoginRow, expires_at=now())
    assert workflow.user_for(team.home, second.token) is None


def test_a_refusal_does_not_tell_whether_the_account_exists(team):
    workflow.invite(team.admin, "invited@example.com", "Invited", Role.VIEWER)
    workflow.set_active(team.admin, team.viewer.email, False)
    messages = set()
    for name, password in [
        ("steward", "wrong"),
        ("nobody", PASSWORD),
        ("invited", ""),
        ("viewer", PASSWORD),
        ("\0", ""),
    ]:
        with pytest.raises(LoginError) as refusal:
            workflow.log_in(team.home, f"{name}@example.com", password)
        messages.add(str(refusal.value))
    assert len(messages) == 1


def test_guesses_are_limited_even_when_sent_at_once(team):
    _, refused = at_once(team.home, lambda own, n: workflow.log_in(own, team.steward.email, f"guess {n}"))
    assert sum("password is wrong" in str(refusal) for refusal in refused) == 5
    with pytest.raises(LoginError, match="Too many"):
        workflow.log_in(team.home, team.steward.email, PASSWORD)
    assert workflow.log_in(team.home, team.viewer.email, PASSWORD).user == team.viewer
    set_all(team.home, AttemptRow, at=now() - timedelta(minutes=16))
    assert workflow.log_in(team.home, team.steward.email, PASSWORD).user == team.steward


def test_one_address_cannot_try_account_after_account(team, monkeypatch):
    monkeypatch.setattr(logins, "ATTEMPTS_FROM_AN_ADDRESS", 2)
    for number, message in enumerate(["wrong", "wrong", "Too many"]):
        with pytest.raises(LoginError, match=message):
            workflow.log_in(team.home, f"{number}@example.com", PASSWORD, address="127.0.0.2")
    assert workflow.log_in(team.home, team.steward.email, PASSWORD, address="127.0.0.3").user == team.steward


def test_an_invitation_works_once_and_expires(team):
    link = workflow.invite(team.admin, "New@example.com", "New", Role.STEWARD)
    assert workflow.password_link_holder(team.home, link.token).invited
    with pytest.raises(Refused, match="password needs"):
        workflow.use_password_link(team.home, link.token, "short")
    user = workflow.use_password_link(team.home, link.token, PASSWORD).user
    assert (user.email, user.role, user.invited) == ("new@example.com", Role.STEWARD, False)
    late = workflow.invite(team.admin, "late@example.com", "Late", Role.VIEWER)
    set_all(team.home, PasswordLinkRow, expires_at=now())
    for token in (link.token, late.token):
        with pytest.raises(NotFound, match="already used, or has expired"):
            workflow.use_password_link(team.home, token, PASSWORD)
    with pytest.raises(Refused, match="already has an account"):
        workflow.invite(team.admin, "new@example.com", "Again", Role.ADMIN)


def test_a_reset_replaces_earlier_links_ends_logins_and_is_recorded(team):
    old, new = (workflow.reset_password(team.admin, team.steward.email) for _ in range(2))
    with pytest.raises(NotFound):
        workflow.password_link_holder(team.home, old.token)
    workflow.use_password_link(team.home, new.token, "another long password")
    assert workflow.user_for(team.home, team.tokens[team.steward.email]) is None
    with pytest.raises(LoginError):
        workflow.log_in(team.home, team.steward.email, PASSWORD)
    recorded = workflow.events(team.admin, actions=("password.",), limit=2)
    assert [(event.action, event.actor, event.subject) for event in recorded] == [
        ("password.set", team.steward.email, team.steward.email),
        ("password.reset", team.admin.email, team.steward.email),
    ]


def test_a_reset_says_that_the_old_password_works_unless_it_is_ended(team):
    email = team.steward.email
    link = workflow.reset_password(team.admin, email)
    assert "old password and their logins keep working" in login_instructions(team.home, link)[0]
    assert workflow.log_in(team.home, email, PASSWORD) and workflow.user_for(team.home, team.tokens[email])

    link = workflow.reset_password(team.admin, email, end_now=True)
    assert "old password no longer works" in login_instructions(team.home, link)[0]
    assert workflow.events(team.admin)[0].action == "password.ended"
    assert workflow.user_for(team.home, team.tokens[email]) is None
    with pytest.raises(LoginError):
        workflow.log_in(team.home, email, PASSWORD)

    link = workflow.reset_password(team.admin, email)
    assert "old password" not in login_instructions(team.home, link)[0]
    assert workflow.use_password_link(team.home, link.token, "another long password").user.email == email


def test_an_admin_cannot_end_their_own_password_and_nobody_else_can_end_any(team):
    with pytest.raises(Refused, match="logged out before you saw the link"):
        workflow.reset_password(team.admin, team.admin.email, end_now=True)
    for person in (team.steward, team.source_owner, team.viewer):
        with pytest.raises(NotAllowed):
            workflow.reset_password(person, team.admin.email, end_now=True)
    assert workflow.log_in(team.home, team.admin.email, PASSWORD)


def test_changing_a_password_needs_the_old_one_and_ends_other_logins(team):
    elsewhere = workflow.log_in(team.home, team.viewer.email, PASSWORD)
    with pytest.raises(LoginError):
        workflow.change_password(team.viewer, "wrong", "another long password")
    workflow.change_password(team.viewer, PASSWORD, "another long password")
    assert workflow.user_for(team.home, elsewhere.token) is None
    assert workflow.user_for(team.home, team.tokens[team.viewer.email]) == team.viewer


def test_demotion_and_deactivation_hold_at_once(team):
    workflow.set_role(team.admin, team.steward.email, Role.VIEWER)
    with pytest.raises(NotAllowed):
        workflow.new_draft(team.steward)
    workflow.set_active(team.admin, team.steward.email, False)
    workflow.set_active(team.admin, team.steward.email, True)
    workflow.end_logins(team.admin, team.viewer.email)
    for person in (team.steward, team.viewer):
        with pytest.raises(LoginError):
            workflow.people(person)


def test_the_last_admin_stays(team):
    workflow.invite(team.admin, "absent@example.com", "Absent", Role.ADMIN)
    with pytest.raises(Refused, match="no admin"):
        workflow.set_role(team.admin, team.admin.email, Role.STEWARD)
    with pytest.raises(Refused, match="no admin"):
        workflow.set_active(team.admin, team.admin.email, False)
    assert workflow.user_for(team.home, team.tokens[team.admin.email]).is_admin


def test_a_real_home_has_no_login_without_a_password(team):
    assert workflow.demo_people(team.home) == ()
    with pytest.raises(NotAllowed):
        workflow.log_in_to_demo(team.home, team.admin.email)
