"""Connections as admins and stewards see them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from recon_core.workflow.views.people import Person


class Origin(StrEnum):
    STORED = "stored"
    ENVIRONMENT = "environment"
    ABSENT = "absent"  # reconciliations name it, but it was removed or is set only where a pipeline runs


@dataclass(frozen=True)
class Entry:
    """What an admin fills in. When a connection is changed, a secret that is left out stays as it was."""

    kind: str
    values: Mapping[str, str] = field(default_factory=dict, repr=False)  # by the names of the kind's fields
    variables: Mapping[str, str] = field(default_factory=dict)  # for a secret, the environment variable that holds it
    forget: tuple[str, ...] = ()  # saved secrets that are no longer wanted


@dataclass(frozen=True)
class Usable:
    name: str
    engine: str  # in words, such as PostgreSQL


@dataclass(frozen=True)
class Managed:
    name: str
    origin: Origin
    engine: str | None
    identity: str | None  # host, database and role
    fault: str | None  # why it cannot be used, as far as that is known without logging in
    entry: Entry | None  # of a stored one, without its secrets
    saved_secrets: tuple[str, ...]  # the names of those fields
    everyone: bool
    people: tuple[Person, ...]
    used_by: tuple[str, ...]  # the names of reconciliations
