"""Maps an OpenID Connect identity to a local account. The exchange with the provider is in `recon_core.web`."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from recon_core.store import Home, trail
from recon_core.store.tables import IdentityRow, PasswordLinkRow, PersonRow
from recon_core.workflow.accounts.logins import start_login
from recon_core.workflow.accounts.managing import add_person, has_no_people, person_to_manage
from recon_core.workflow.base.access import find_person, read_as, write_as
from recon_core.workflow.base.errors import LoginError
from recon_core.workflow.base.settings import SsoProvider
from recon_core.workflow.base.validation import MAX_NAME, folded_email, storable
from recon_core.workflow.views.admin import Login, Role, User

_GOOGLE = "https://accounts.google.com"


def log_in_with_sso(home: Home, provider: SsoProvider, claims: Mapping[str, Any]) -> Login:
    """Start a login from the claims of an ID token that was already validated.

    The first login is matched to an account by its verified email, and each later one by the provider's subject.
    """
    subject = claims.get("sub")
    if claims.get("iss") != provider.issuer or not (
        subject and isinstance(subject, str) and subject == storable(subject)
    ):
        raise LoginError(f"{provider.name} did not say who you are. Ask an admin to check single sign-on.")
    with home.write() as db:
        known = db.get(IdentityRow, (provider.issuer, subject))
        person = db.get_one(PersonRow, known.person_id) if known else _first_login(db, provider, subject, claims)
        if not person.active:
            raise LoginError("Your account here is deactivated. Ask an admin to restore it.")
        return start_login(home, db, person, through=provider.issuer)


def sso_users(me: User) -> frozenset[str]:
    """Admins only. The emails of those who have logged in through a provider."""
    with read_as(me) as tx:
        tx.require_admin("see who uses single sign-on")
        return frozenset(tx.db.scalars(select(PersonRow.email).join(IdentityRow)))


def unlink_sso(me: User, email: str) -> None:
    """Forget a person's identity at the provider, so that their next login is matched by email again. Admins only.

    This is for someone whose account at the provider was recreated.
    """
    with write_as(me) as tx:
        person = person_to_manage(tx, email, "unlink single sign-on")
        tx.db.execute(delete(IdentityRow).filter_by(person_id=person.id))
        tx.record("person.unlinked", person.email)


def _first_login(db: Session, provider: SsoProvider, subject: str, claims: Mapping[str, Any]) -> PersonRow:
    email = _verified_email(provider, claims)
    person = find_person(db, email) or _join(db, provider, folded_email(email), claims.get("name"))
    if db.scalar(select(IdentityRow).filter_by(issuer=provider.issuer, person_id=person.id)):
        raise LoginError(
            f"{person.email} belongs to another account at {provider.name}. If it is yours, ask an admin to unlink it."
        )
    db.add(IdentityRow(issuer=provider.issuer, subject=subject, person_id=person.id))
    db.execute(delete(PasswordLinkRow).filter_by(person_id=person.id))
    person.invited = False
    trail.append(db, person.email, "person.linked", person.email, issuer=provider.issuer, identity=subject)
    return person


def _verified_email(provider: SsoProvider, claims: Mapping[str, Any]) -> str:
    email = claims.get("email")
    # Entra ID never sends `email_verified`. Its optional claim `xms_edov` says that the tenant owns the domain:
    # learn.microsoft.com/entra/identity-platform/optional-claims-reference
    verified = claims.get("email_verified", claims.get("xms_edov"))
    if not isinstance(email, str) or (verified is None and not provider.trusts_email):
        raise LoginError(
            f"{provider.name} did not say that your email address is yours. Ask an admin to have it send the claims "
            "`email` and `email_verified`, or from Entra ID `email` and `xms_edov`."
        )
    if not (provider.trusts_email or str(verified).lower() in ("true", "1")):  # some send the flag as text
        raise LoginError(f"{provider.name} has not verified your email address. Verify it there, and try again.")
    # A private Google account can be made on any address, and stays "verified" after its holder has lost the mailbox.
    # Only the members of an organisation get the claim `hd`.
    if provider.issuer == _GOOGLE and not (claims.get("hd") or folded_email(email).endswith("@gmail.com")):
        raise LoginError(f"{email} is a private Google account. Log in with the one that your organisation gave you.")
    return email


def _join(db: Session, provider: SsoProvider, email: str, name: object) -> PersonRow:
    # A viewer who came before the first admin would leave the home with no way to get one.
    if email.rpartition("@")[2] not in provider.domains or has_no_people(db):
        raise LoginError(f"{email} has no account here. Ask an admin to invite you.")
    person = add_person(db, email, (name.strip() if isinstance(name, str) else "")[:MAX_NAME] or email, Role.VIEWER)
    trail.append(db, person.email, "person.joined", person.email, name=person.name, role=person.role)
    return person
