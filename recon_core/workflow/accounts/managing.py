"""The first admin, invitations, password resets, roles and deactivation."""

import hmac
import secrets
from dataclasses import replace
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from recon_core.report.wording import moment
from recon_core.store import Home, trail
from recon_core.store.canonical import sha256
from recon_core.store.tables import PasswordLinkRow, PersonRow, now
from recon_core.workflow.accounts.logins import hash_password, replace_password, revoke_access, start_login
from recon_core.workflow.accounts.tokens import revoke_tokens_of
from recon_core.workflow.base.access import UserTransaction, active_person, find_person, person_view, read_as, write_as
from recon_core.workflow.base.errors import NotAllowed, NotFound, Refused
from recon_core.workflow.base.settings import require_passwords, sso_provider
from recon_core.workflow.base.validation import MAX_NAME, clean_text, email_address, one_of, storable
from recon_core.workflow.views.admin import Login, PasswordLink, Person, Role, User

INVITATION_LASTS = timedelta(days=7)
RESET_LASTS = timedelta(days=1)
PASSWORD_PATH = "/account/password"


def needs_first_admin(home: Home) -> bool:
    with home.read() as db:
        return has_no_people(db)


def create_first_admin(home: Home, email: str, name: str, password: str) -> Login:
    """Create the first admin and log them in. It works only while the home has no accounts."""
    password_hash = hash_password(password)
    with home.write() as db:
        if not has_no_people(db):
            raise NotAllowed("This installation already has an admin. Log in, or ask them for an invitation.")
        person = add_person(db, email, name, Role.ADMIN)
        person.password_hash = password_hash
        trail.append(db, person.email, "person.first_admin", person.email, name=person.name)
        return start_login(home, db, person)


def people(me: User) -> tuple[Person, ...]:
    """All people, sorted by name. Only admins also get those who are deactivated."""
    with read_as(me) as tx:
        rows = tx.db.scalars(select(PersonRow).order_by(PersonRow.name, PersonRow.email))
        return tuple(person_view(row) for row in rows if row.active or tx.is_admin)


def invite(me: User, email: str, name: str, role: Role) -> PasswordLink:
    """Create an account. Admins only. The person can be named as an owner at once, and sets a password at the link."""
    with write_as(me) as tx:
        tx.require_admin("invite people")
        return _invite(tx.db, tx.person.email, email, name, role)


def reset_password(me: User, email: str, *, end_now: bool = False) -> PasswordLink:
    """Make a link for setting a new password, which replaces any earlier link. Admins only.

    The old password and the person's logins work until the link is used, unless `end_now` ends them at once.
    """
    with write_as(me) as tx:
        tx.require_admin("reset a password")
        if end_now and find_person(tx.db, email) is tx.person:
            raise Refused("You would be logged out before you saw the link. Change your password under your account.")
        return _reset(tx.db, tx.person.email, email, end_now)


def set_role(me: User, email: str, role: Role) -> None:
    with write_as(me) as tx:
        person, role = person_to_manage(tx, email, "change a role"), one_of(Role, role, "role")
        if person.role != role:
            tx.record("person.role_set", person.email, role=role, was=person.role)
            person.role = role
            _keep_an_admin(tx.db)


def set_active(me: User, email: str, active: bool) -> None:
    """Deactivate or restore an account.

    Deactivating ends its logins, links and tokens, but not its approvals and signatures.
    """
    with write_as(me) as tx:
        person = person_to_manage(tx, email, "deactivate or restore an account")
        if not active:
            deactivate(tx, person)
        elif not person.active:
            person.active = True
            tx.record("person.restored", person.email)


def end_logins(me: User, email: str) -> None:
    """Admins only. Logs the person out everywhere, and cancels any password link of theirs."""
    with write_as(me) as tx:
        person = person_to_manage(tx, email, "end someone's logins")
        revoke_access(tx.db, person)
        tx.record("person.logins_ended", person.email)


def setup_token(home: Home) -> str:
    """The token that proves that whoever creates the first admin can read the server's output. It has no other use."""
    return home.key("setup")[:24]


def check_setup_token(home: Home, token: str) -> None:
    if not hmac.compare_digest(storable(token).strip().encode(), setup_token(home).encode()):
        raise NotAllowed("The setup token is wrong. Copy it from what `recon serve` printed when it started.")


def invite_from_command(home: Home, email: str, name: str, role: str) -> PasswordLink:
    with home.write() as db:
        chosen = one_of(Role, role, "role")
        if chosen != Role.ADMIN and has_no_people(db):
            raise Refused("The first person in a home must be an admin. Add one with --role admin.")
        return _invite(db, None, email, name, chosen)


def reset_password_from_command(home: Home, email: str, *, end_now: bool = False) -> PasswordLink:
    with home.write() as db:
        return _reset(db, None, email, end_now)


def login_instructions(home: Home, link: PasswordLink, zone: str = "UTC") -> tuple[str, str]:
    """Instructions for whoever passes an invitation or a reset on, and the URL to send."""
    person = f"{link.person.name} ({link.person.email})"
    if (found := sso_provider()) and found.only:
        ended = " Their logins here have ended." if link.access_ended else ""
        return f"{person} can log in with {found.name}.{ended} Send them this address.", home.url
    what = "invitation" if link.person.invited else "link for a new password"
    said = [f"Send this {what} to {person}."]
    said.append(f"It works once, until {moment(link.expires_at, zone)}, and cannot be shown again.")
    if link.old_password_works:
        said.append("Their old password and their logins keep working until they use it.")
    elif link.access_ended:
        said.append(
            "Their old password no longer works, and they are logged out everywhere. Any API tokens are revoked."
        )
        if found:
            said.append(f"To keep them from logging in with {found.name}, deactivate their account.")
    return " ".join(said), f"{home.url}{PASSWORD_PATH}/{link.token}"


def password_link_holder(home: Home, token: str) -> Person:
    """The person whom an invitation or a reset is for. Raises `NotFound` once it is used or has expired."""
    require_passwords()
    with home.read() as db:
        return person_view(_holder(db, token))


def use_password_link(home: Home, token: str, password: str) -> Login:
    """Sets the password, ends their other logins, and logs them in."""
    password_link_holder(home, token)  # before the slow hash, which a stranger must not be able to cause
    password_hash = hash_password(password)
    with home.write() as db:
        person = _holder(db, token)
        trail.append(db, person.email, "person.joined" if person.invited else "password.set", person.email)
        replace_password(home, db, person, password_hash)
        return start_login(home, db, person)


def deactivate(tx: UserTransaction, person: PersonRow) -> None:
    if person.active:
        person.active = False
        revoke_access(tx.db, person)
        revoke_tokens_of(tx.db, tx.person.email, person)
        _keep_an_admin(tx.db)
        tx.record("person.deactivated", person.email)


def add_person(db: Session, email: str, name: str, role: Role) -> PersonRow:
    email, name = email_address(email), clean_text(name, "name", limit=MAX_NAME)
    if find_person(db, email):
        raise Refused(f"{email} already has an account. To let them in again, reset their password.")
    person = PersonRow(email=email, name=name, role=one_of(Role, role, "role"))
    db.add(person)
    db.flush()
    return person


def has_no_people(db: Session) -> bool:
    return db.scalar(select(PersonRow.id).limit(1)) is None


def person_to_manage(tx: UserTransaction, email: str, to: str) -> PersonRow:
    """Look up an account, active or not, for an admin. `to` names the action in the refusal of anyone else."""
    tx.require_admin(to)
    person = find_person(tx.db, email)
    if person is None:
        raise NotFound(f"{email} has no account here. Check the address, or invite them.")
    return person


def _keep_an_admin(db: Session) -> None:
    if db.scalar(select(PersonRow.id).filter_by(role=Role.ADMIN, active=True, invited=False).limit(1)) is None:
        raise Refused("That would leave no admin who can log in. Make someone else an admin first.")


def _invite(db: Session, actor: str | None, email: str, name: str, role: Role) -> PasswordLink:
    person = add_person(db, email, name, role)
    person.invited = True
    trail.append(db, actor, "person.invited", person.email, name=person.name, role=person.role)
    return _new_link(db, person)


def _reset(db: Session, actor: str | None, email: str, end_now: bool) -> PasswordLink:
    person = active_person(db, email)
    trail.append(db, actor, "person.invited_again" if person.invited else "password.reset", person.email)
    ended = end_now and not person.invited
    if ended:
        person.password_hash = None
        revoke_access(db, person)
        revoke_tokens_of(db, actor, person)  # whoever knew the password could have made one
        trail.append(db, actor, "password.ended", person.email)
    return replace(_new_link(db, person), old_password_works=person.password_hash is not None, access_ended=ended)


def _new_link(db: Session, person: PersonRow) -> PasswordLink:
    token, expires_at = secrets.token_urlsafe(32), now() + (INVITATION_LASTS if person.invited else RESET_LASTS)
    db.execute(delete(PasswordLinkRow).where(PasswordLinkRow.person_id == person.id))
    db.add(PasswordLinkRow(token_hash=sha256(token), person_id=person.id, expires_at=expires_at))
    return PasswordLink(person_view(person), token, expires_at)


def _holder(db: Session, token: str) -> PersonRow:
    live = (PasswordLinkRow.token_hash == sha256(token), PasswordLinkRow.expires_at > now(), PersonRow.active)
    person = db.scalar(select(PersonRow).join(PasswordLinkRow).where(*live))
    if person is None:
        raise NotFound("This link was already used, or has expired. Ask an admin for a new one.")
    return person
