"""People, their logins, and what admins set."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from recon_core.store import Home


class Role(StrEnum):
    VIEWER = "viewer"
    STEWARD = "steward"
    ADMIN = "admin"


@dataclass(frozen=True)
class Person:
    email: str
    name: str
    role: Role
    active: bool
    invited: bool  # has not yet chosen a password

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN

    @property
    def is_steward(self) -> bool:
        """A steward or an admin."""
        return self.role != Role.VIEWER


@dataclass(frozen=True)
class User(Person):
    """A person who is logged in: the first argument of most calls, each of which looks them up again."""

    home: Home = field(compare=False, repr=False)
    login: str = field(compare=False, repr=False)  # the hash of their token


@dataclass(frozen=True)
class Login:
    user: User
    token: str = field(repr=False)  # for the cookie; only its hash is stored
    expires_at: datetime


@dataclass(frozen=True)
class PasswordLink:
    """An invitation (when `person.invited`) or a reset. It works once, and cannot be shown again."""

    person: Person
    token: str = field(repr=False)
    expires_at: datetime
    old_password_works: bool = False  # until the link is used
    access_ended: bool = False  # their old password and their logins were ended when the link was made


@dataclass(frozen=True)
class Policies:
    forbid_one_owner: bool = False  # nobody may approve or sign for both sides
    forbid_preparer_signing: bool = False  # whoever started a run, or supplied its files, may not sign it


@dataclass(frozen=True)
class Event:
    number: int
    at: datetime
    actor: str | None  # an email; None for a command or the worker
    action: str  # such as "person.invited"
    subject: str  # an email, or the id of a reconciliation or a run
    details: dict[str, Any]
    digest: str
