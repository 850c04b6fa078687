"""The OpenID Connect provider, as the environment describes it."""

import os
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit

from recon_core.workflow.errors import NotAllowed, Refused


@dataclass(frozen=True)
class Provider:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    name: str = "single sign-on"
    domains: frozenset[str] = frozenset()  # whose people get a viewer's account at their first login
    only: bool = False  # passwords are turned off


def provider() -> Provider | None:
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
    return Provider(
        needed["ISSUER"],
        needed["CLIENT_ID"],
        needed["CLIENT_SECRET"],
        setting("NAME") or Provider.name,
        frozenset(setting("DOMAINS").lower().replace(",", " ").split()),
        setting("ONLY").lower() not in ("", "0", "false", "no"),
    )


def need_passwords() -> None:
    if (found := provider()) and found.only:
        raise NotAllowed(f"Passwords are turned off here. Log in with {found.name}.")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
