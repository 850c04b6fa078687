"""Settings of a whole home: the admins' policies, whether it is a demo, and its OpenID Connect provider."""

import os
from dataclasses import asdict, dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit

from sqlalchemy.orm import Session

from recon_core.store import Home
from recon_core.store.tables import SettingRow
from recon_core.workflow.base.access import read_as, write_as
from recon_core.workflow.base.errors import NotAllowed, Refused
from recon_core.workflow.views.admin import Policies, User

DEMO = "demo"
POLICIES = "policies"


def is_demo(home: Home) -> bool:
    with home.read() as db:
        return db.get(SettingRow, DEMO) is not None


def policies(me: User) -> Policies:
    with read_as(me) as tx:
        return policies_in(tx.db)


def set_policies(me: User, new: Policies) -> None:
    """Replace the policies. Admins only. Approvals and signatures that were already given stay valid."""
    with write_as(me) as tx:
        tx.require_admin("change the policies")
        if new != policies_in(tx.db):
            tx.db.merge(SettingRow(name=POLICIES, value=asdict(new)))
            tx.record("policies.set", POLICIES, **asdict(new))


def policies_in(db: Session) -> Policies:
    row = db.get(SettingRow, POLICIES)
    return Policies(**row.value) if row else Policies()


@dataclass(frozen=True)
class SsoProvider:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    name: str = "single sign-on"
    domains: frozenset[str] = frozenset()  # whose people get a viewer's account at their first login
    only: bool = False  # passwords are turned off
    trusts_email: bool = False  # only its admins can set an address, so none needs to be marked as verified


def sso_provider() -> SsoProvider | None:
    """The provider that the RECON_OIDC_* variables describe, or None. Raises `Refused` if they are incomplete."""

    def setting(name: str) -> str:
        return os.environ.get(f"RECON_OIDC_{name}", "").strip()

    needed = {name: setting(name) for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET")}
    if not any(needed.values()) and not setting("ONLY"):
        return None
    if missing := [f"RECON_OIDC_{name}" for name, value in needed.items() if not value]:
        raise Refused(f"Single sign-on is only partly set up. Set {' and '.join(missing)} too.")
    address = urlsplit(needed["ISSUER"])
    if address.scheme != "https" and not (address.scheme == "http" and is_loopback(address.hostname or "")):
        raise Refused("RECON_OIDC_ISSUER must begin with https://. Copy the issuer from your provider's settings.")
    return SsoProvider(
        needed["ISSUER"],
        needed["CLIENT_ID"],
        needed["CLIENT_SECRET"],
        setting("NAME") or SsoProvider.name,
        frozenset(setting("DOMAINS").lower().replace(",", " ").split()),
        *(setting(name).lower() not in ("", "0", "false", "no") for name in ("ONLY", "TRUST_EMAIL")),
    )


def require_passwords() -> None:
    if (found := sso_provider()) and found.only:
        raise NotAllowed(f"Passwords are turned off here. Log in with {found.name}.")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
