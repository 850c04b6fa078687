"""Uploads, drafts, reconciliations and their versions."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from recon_core.agreement import SIDES, Agreement, InputName, SideName
from recon_core.result import Both, Layout
from recon_core.text import listed
from recon_core.workflow.views.admin import Person


@dataclass(frozen=True)
class Upload:
    id: str
    name: str
    sha256: str
    size: int
    supplied_by: Person | None  # None for a file that a run took from a connection
    at: datetime
    connection: str | None = None  # from which it was taken


@dataclass(frozen=True)
class Draft:
    id: str
    revision: int  # pass it back with each change
    terms: dict[str, Any]  # shaped like `Agreement.to_dict()`, but may be incomplete or invalid
    files: dict[InputName, Upload]
    reconciliation_id: str | None  # None until it is first tried or proposed
    outdated: bool  # a version was added by other means since this draft was started
    edited_by: Person
    edited_at: datetime
    form: dict[str, Any] = field(default_factory=dict)  # whatever a page keeps beside the terms

    @property
    def name(self) -> str:
        return str(self.terms.get("name") or "Untitled")

    @property
    def label(self) -> str:
        """What tells it apart in a list: its name, or else its files."""
        return str(self.terms.get("name") or listed(file.name for file in self.files.values()) or self.name)


@dataclass(frozen=True)
class Owner:
    """The person who owns a side today."""

    email: str
    person: Person | None  # None until they are invited
    succeeds: str | None  # the owner that the terms name, when the side was handed over

    @property
    def name(self) -> str:
        return self.person.name if self.person else self.email


def as_held(agreement: Agreement, owners: Both[Owner | None]) -> Agreement:
    """The agreement with today's owners filled in. After a hand-over, its digest is not that of the version."""
    return agreement.amended({side: {"owner": owner.email} for side in SIDES if (owner := owners[side])})


class Action(StrEnum):
    APPROVED = "approved"
    REJECTED = "rejected"
    SIGNED = "signed"
    DECLINED = "declined"
    WITHDRAWN = "withdrawn"


@dataclass(frozen=True)
class Decision:
    """An approval or rejection of a version; or a signature on a run, a refusal to sign, or a withdrawal."""

    side: SideName
    action: Action
    by: Person
    comment: str
    at: datetime
    digest: str  # of the version or run, as they saw it


class VersionState(StrEnum):
    TRIAL = "trial"  # its owners have not been asked
    AWAITING = "awaiting approval"
    REJECTED = "rejected"
    AGREED = "agreed"
    SUPERSEDED = "superseded"  # never agreed, and a newer one has taken its place


@dataclass(frozen=True)
class Version:
    reconciliation_id: str
    number: int
    agreement: Agreement
    layout: Layout | None  # None if it was made with no files at hand; its first run's then stands in
    connections: Both[str | None]  # where each side's connection led when the version was made
    repointed: tuple[str, ...]  # a sentence for each that now leads elsewhere; the version then cannot run
    shut_out: tuple[str, ...]  # a sentence for each owner who may not use its connections
    digest: str
    state: VersionState
    author: Person | None  # None for the command line
    created_at: datetime
    agreed_at: datetime | None
    owners: Both[Owner | None]
    standing: Both[Decision | None]  # each side's latest decision
    decisions: tuple[Decision, ...]  # all of them, oldest first
    one_person: bool  # the same person holds, or approved for, both sides
    my_sides: tuple[SideName, ...]
    cannot_approve: str | None  # why the reader cannot approve now, in a sentence
    cannot_reject: str | None
    warnings: tuple[str, ...] = ()  # what to check before approving: terms that did not fit their files, and guesses

    @property
    def agreed(self) -> bool:
        return self.agreed_at is not None

    @property
    def rejection(self) -> Decision | None:
        """An owner's rejection that they have not since changed to an approval."""
        last = (self.standing[side] for side in SIDES)
        return next((each for each in last if each and each.action == Action.REJECTED), None)

    def approved_by(self, email: str) -> bool:
        last = (self.standing[side] for side in SIDES)
        return any(each and each.action == Action.APPROVED and each.by.email == email for each in last)

    @property
    def held(self) -> Agreement:
        """The terms with today's owners filled in, to show or to start a new version from."""
        return as_held(self.agreement, self.owners)


@dataclass(frozen=True)
class Baseline:
    """An earlier version that someone who reads a new one will want to compare it with."""

    version: Version
    approved: bool  # by the reader


def baselines(earlier: Iterable[Version], reader: str) -> tuple[Baseline, ...]:
    """The last agreed version, and since then the last that the reader approved and the last that was rejected.

    `earlier` are the versions before the new one, newest first. The oldest baseline comes first.
    """
    found: list[Baseline] = []
    for version in earlier:
        approved = version.approved_by(reader) and not any(each.approved for each in found)
        rejected = version.rejection and not any(each.version.rejection for each in found)
        if version.agreed or approved or rejected:
            found.append(Baseline(version, version.approved_by(reader)))
        if version.agreed:
            break
    return tuple(reversed(found))


@dataclass(frozen=True)
class Reconciliation:
    id: str
    name: str
    author: Person | None
    versions: tuple[Version, ...]  # newest first
    connections: tuple[str, ...]  # of all its versions; only those who may use them all can see it
    has_files: bool  # without, the grants alone decide who sees it
    everyone: bool  # everyone who can log in may see it
    viewers: tuple[Person, ...]  # added beside its author, its owners and the admins
    last_files: dict[InputName, Upload]  # the newest upload for each side, which a run can use again
    draft_id: str | None  # of a draft that holds work; only for those who may edit
    may_edit: bool  # and run
    may_set_visibility: bool

    @property
    def latest(self) -> Version:
        return self.versions[0]

    @property
    def agreed(self) -> Version | None:
        """The newest agreed version."""
        return next((version for version in self.versions if version.agreed), None)

    @property
    def current(self) -> Version:
        """The version that runs unless another is named."""
        return self.agreed or self.latest

    def version(self, number: int) -> Version | None:
        return next((version for version in self.versions if version.number == number), None)

    def agreed_before(self, number: int) -> Version | None:
        """The newest agreed version before version `number`, which an approver compares it with."""
        return next((version for version in self.versions if version.agreed and version.number < number), None)

    def baselines(self, number: int, reader: str) -> tuple[Baseline, ...]:
        return baselines((version for version in self.versions if version.number < number), reader)
