"""People and their logins, connections, notices and policies. These never return a connection's secret."""

from collections.abc import Mapping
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
        """Whether they are a steward or an admin."""
        return self.role != Role.VIEWER


@dataclass(frozen=True)
class User(Person):
    """A person who is logged in: the first argument of most calls, each of which looks them up again."""

    home: Home = field(compare=False, repr=False)
    login: str = field(compare=False, repr=False)  # the hash of their token
    token: str | None = field(default=None, compare=False)  # the name of the API token, if a program acts for them


@dataclass(frozen=True)
class ApiToken:
    id: str
    name: str
    person: Person
    created_at: datetime
    expires_at: datetime | None
    used_at: datetime | None  # to within a minute
    expired: bool


@dataclass(frozen=True)
class NewApiToken:
    token: ApiToken
    secret: str = field(repr=False)  # it cannot be shown again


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


class ConnectionOrigin(StrEnum):
    STORED = "stored"
    ENVIRONMENT = "environment"
    ABSENT = "absent"  # reconciliations name it, but it was removed or is set only where a pipeline runs


@dataclass(frozen=True)
class ConnectionForm:
    """The settings that an admin enters for a connection. On a change, a secret that is left out stays as it was."""

    kind: str
    values: Mapping[str, str] = field(default_factory=dict, repr=False)  # by the names of the kind's fields
    variables: Mapping[str, str] = field(default_factory=dict)  # for a secret, the environment variable that holds it
    forget: tuple[str, ...] = ()  # saved secrets that are no longer wanted


@dataclass(frozen=True)
class UsableConnection:
    """A connection as a steward sees it."""

    name: str
    engine: str  # in words, such as PostgreSQL
    holds_files: bool = False  # it is a folder, a bucket or an SFTP server


@dataclass(frozen=True)
class ManagedConnection:
    """A connection as an admin sees it."""

    name: str
    origin: ConnectionOrigin
    engine: str | None
    identity: str | None  # host, database and role
    fault: str | None  # why it cannot be used, as far as that is known without logging in
    entry: ConnectionForm | None  # of a stored one, without its secrets
    saved_secrets: tuple[str, ...]  # the names of those fields
    everyone: bool
    people: tuple[Person, ...]
    used_by: tuple[str, ...]  # the names of reconciliations


class Channel(StrEnum):
    EMAIL = "email"
    WEBHOOK = "webhook"


class Encryption(StrEnum):
    STARTTLS = "starttls"
    TLS = "tls"
    NONE = "none"


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    sender: str
    encryption: Encryption = Encryption.STARTTLS
    username: str = ""


@dataclass(frozen=True)
class Delivery:
    channel: Channel
    recipient: str | None
    subject: str
    created_at: datetime
    attempts: int
    next_at: datetime | None  # None once it is sent or given up
    sent_at: datetime | None
    error: str | None  # of the last attempt


@dataclass(frozen=True)
class Notices:
    mail_server: MailServer | None
    webhook_host: str | None
    local_links: bool  # the server has no public address
    failing: int  # not delivered at the last attempt, or left waiting by the workers
    total: int
    deliveries: tuple[Delivery, ...]  # those not sent first, then the newest
