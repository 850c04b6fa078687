"""Passwords and logins."""

import secrets
from datetime import timedelta
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError
from sqlalchemy import ColumnElement, delete, func, select
from sqlalchemy.orm import Session

from recon_core.store import Home, trail
from recon_core.store.canonical import sha256
from recon_core.store.tables import AttemptRow, LoginRow, PasswordLinkRow, PersonRow, now
from recon_core.workflow.base.access import active_person, find_person, logged_in, person_view, read_as, write_as
from recon_core.workflow.base.errors import LoginError, NotAllowed, Refused
from recon_core.workflow.base.settings import is_demo, require_passwords
from recon_core.workflow.base.validation import folded_email, storable
from recon_core.workflow.views.admin import Login, Person, User

HASHER = PasswordHasher()
MIN_PASSWORD = 10
MAX_PASSWORD = 1024
LOGIN_LASTS = timedelta(days=7)
ATTEMPT_MINUTES = 15
ATTEMPTS_FOR_AN_ACCOUNT = 5
ATTEMPTS_FROM_AN_ADDRESS = 50


def log_in(home: Home, email: str, password: str, *, address: str | None = None) -> Login:
    """Check a password and start a login. `address` is the client's IP address, for rate limiting.

    Raises `LoginError`, which does not tell whether the account exists.
    """
    person_id, known = _check_password(home, email, password, address)
    with home.write() as db:
        person = db.get_one(PersonRow, person_id)
        if not person.active or person.password_hash != known:
            raise _wrong_password()
        _forget_attempts(home, db, person)
        return start_login(home, db, person)


def user_for(home: Home, token: str | None) -> User | None:
    """The user whose login cookie holds `token`. None if the login expired or was revoked, or they are deactivated."""
    if not token:
        return None
    with home.read() as db:
        person = logged_in(db, sha256(token))
        return _user(home, person, token) if person else None


def log_out(home: Home, token: str) -> None:
    with home.write() as db:
        db.execute(delete(LoginRow).where(LoginRow.token_hash == sha256(token)))


def change_password(me: User, current: str, new: str) -> None:
    """Change the user's password, and end all their other logins."""
    with read_as(me) as tx:
        email = tx.person.email
    new_hash = hash_password(new)
    _check_password(me.home, email, current, None)
    with write_as(me) as tx:
        replace_password(me.home, tx.db, tx.person, new_hash, keep_login=me.login)
        tx.record("password.changed", email)


def demo_people(home: Home) -> tuple[Person, ...]:
    """The accounts that a visitor to a demo can log in as. Empty in any other home."""
    if not is_demo(home):
        return ()
    with home.read() as db:
        return tuple(map(person_view, db.scalars(select(PersonRow).filter_by(active=True).order_by("created_at"))))


def log_in_to_demo(home: Home, email: str) -> Login:
    """Start a login with no password. The caller checks that the request came from this machine."""
    if not is_demo(home):
        raise NotAllowed("Only a demo lets people in without a password. Log in with yours.")
    with home.write() as db:
        return start_login(home, db, active_person(db, email))


def hash_password(password: str) -> str:
    if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
        raise Refused(f"A password needs {MIN_PASSWORD} to {MAX_PASSWORD:,} characters. A few words in a row do well.")
    return HASHER.hash(storable(password))


def replace_password(home: Home, db: Session, person: PersonRow, new_hash: str, *, keep_login: str = "") -> None:
    person.password_hash, person.invited = new_hash, False
    revoke_access(db, person, keep_login=keep_login)
    _forget_attempts(home, db, person)


def revoke_access(db: Session, person: PersonRow, *, keep_login: str = "") -> None:
    db.execute(delete(LoginRow).where(LoginRow.person_id == person.id, LoginRow.token_hash != keep_login))
    db.execute(delete(PasswordLinkRow).where(PasswordLinkRow.person_id == person.id))


def start_login(home: Home, db: Session, person: PersonRow, **how: str) -> Login:
    token, expires_at = secrets.token_urlsafe(32), now() + LOGIN_LASTS
    db.execute(delete(LoginRow).where(LoginRow.expires_at < now()))
    db.add(LoginRow(token_hash=sha256(token), person_id=person.id, expires_at=expires_at))
    trail.append(db, person.email, "person.logged_in", person.email, **how)
    return Login(_user(home, person, token), token, expires_at)


def _user(home: Home, person: PersonRow, token: str) -> User:
    return User(**vars(person_view(person)), home=home, login=sha256(token))


def _check_password(home: Home, email: str, password: str, address: str | None) -> tuple[str, str]:
    """Verify a password, and return the account's id and password hash."""
    require_passwords()
    # The attempt is counted before the slow check, so that guesses sent at once cannot pass the limit.
    with home.write() as db:
        _count_attempt(db, _email_hash(home, email), address)
        person = find_person(db, email)
        person_id, known = (person.id, person.password_hash) if person else (None, None)
    try:
        HASHER.verify(known or _dummy_hash(), storable(password[: MAX_PASSWORD + 1]))
    except (VerificationError, InvalidHashError):
        raise _wrong_password() from None
    if person_id is None or known is None:
        raise _wrong_password()
    return person_id, known


def _count_attempt(db: Session, email_hash: str, address: str | None) -> None:
    def attempts(condition: ColumnElement[bool]) -> int:
        return db.scalars(select(func.count()).where(condition)).one()

    db.execute(delete(AttemptRow).where(AttemptRow.at < now() - timedelta(minutes=ATTEMPT_MINUTES)))
    if attempts(AttemptRow.email_hash == email_hash) >= ATTEMPTS_FOR_AN_ACCOUNT or (
        address and attempts(AttemptRow.address == address) >= ATTEMPTS_FROM_AN_ADDRESS
    ):
        raise LoginError(
            f"Too many attempts have failed. Wait {ATTEMPT_MINUTES} minutes, or ask an admin to reset your password."
        )
    db.add(AttemptRow(email_hash=email_hash, address=address))


def _forget_attempts(home: Home, db: Session, person: PersonRow) -> None:
    db.execute(delete(AttemptRow).where(AttemptRow.email_hash == _email_hash(home, person.email)))


def _email_hash(home: Home, email: str) -> str:
    return home.key(f"attempt {folded_email(email)}")


@cache
def _dummy_hash() -> str:
    """A hash to verify against when there is no such account, so that the answer takes as long."""
    return HASHER.hash(secrets.token_hex())


def _wrong_password() -> LoginError:
    return LoginError("The email or the password is wrong. Try again, or ask an admin to reset your password.")
