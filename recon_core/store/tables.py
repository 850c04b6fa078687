"""The store's tables. The migrations build them, and add the triggers that keep records from being rewritten.

A `record` column holds canonical JSON, and the `digest` beside it is its SHA-256.
"""

import secrets
from datetime import UTC, datetime
from typing import Annotated, Any

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    MetaData,
    Text,
    TypeDecorator,
    UniqueConstraint,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from recon_core.agreement import SideName


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    return secrets.token_hex(8)


class Instant(TypeDecorator[datetime]):
    """Kept as UTC with no zone, which is all that SQLite can hold, so that both stores compare times alike."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


Json = dict[str, Any]
Id = Annotated[str, mapped_column(primary_key=True, default=new_id)]
Serial = Annotated[int, mapped_column(primary_key=True)]
Stamp = Annotated[datetime, mapped_column(default=now)]
Count = Annotated[int, mapped_column(BigInteger, default=0)]
PersonId = Annotated[str, mapped_column(ForeignKey("people.id"))]
UploadId = Annotated[str, mapped_column(ForeignKey("uploads.id"))]
RunId = Annotated[str, mapped_column(ForeignKey("runs.id"), index=True)]


class Table(DeclarativeBase):
    # Named constraints can be altered by a later migration.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {str: Text, datetime: Instant, Json: JSON(none_as_null=True)}  # noqa: RUF012


class WithFiles:
    """A row that names an upload for each side."""

    source_upload_id: Mapped[UploadId | None]
    target_upload_id: Mapped[UploadId | None]

    @property
    def upload_ids(self) -> dict[SideName, str]:
        ids: dict[SideName, str | None] = {"source": self.source_upload_id, "target": self.target_upload_id}
        return {side: found for side, found in ids.items() if found}

    @upload_ids.setter
    def upload_ids(self, ids: dict[SideName, str]) -> None:
        self.source_upload_id, self.target_upload_id = ids.get("source"), ids.get("target")


class SettingRow(Table):
    __tablename__ = "settings"
    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[Json]


class PersonRow(Table):
    __tablename__ = "people"
    id: Mapped[Id]
    email: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    role: Mapped[str]
    password_hash: Mapped[str | None]
    active: Mapped[bool] = mapped_column(default=True)
    invited: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[Stamp]


class LoginRow(Table):
    __tablename__ = "logins"
    token_hash: Mapped[str] = mapped_column(primary_key=True)
    person_id: Mapped[PersonId]
    expires_at: Mapped[datetime]


class AttemptRow(Table):
    """A try at logging in that has not succeeded. The email is hashed, since people type passwords there."""

    __tablename__ = "attempts"
    id: Mapped[Serial]
    email_hash: Mapped[str]
    address: Mapped[str | None]
    at: Mapped[Stamp]


class PasswordLinkRow(Table):
    __tablename__ = "password_links"
    token_hash: Mapped[str] = mapped_column(primary_key=True)
    person_id: Mapped[PersonId]
    expires_at: Mapped[datetime]


class UploadRow(Table):
    __tablename__ = "uploads"
    id: Mapped[Id]
    sha256: Mapped[str] = mapped_column(index=True)
    name: Mapped[str]
    size: Mapped[Count]
    person_id: Mapped[PersonId]
    at: Mapped[Stamp]
    removed_at: Mapped[datetime | None]  # when its file was pruned or purged
    person: Mapped[PersonRow] = relationship()


class ReconciliationRow(Table):
    __tablename__ = "reconciliations"
    id: Mapped[Id]
    name: Mapped[str]
    folded_name: Mapped[str] = mapped_column(unique=True)
    author_id: Mapped[PersonId | None]  # None when it came from the command line
    everyone: Mapped[bool] = mapped_column(default=False)
    # The numbers of the newest version, the newest agreed one, and the one whose owners were asked to approve it.
    latest: Mapped[int] = mapped_column(default=0)
    agreed: Mapped[int | None]
    proposed: Mapped[int | None]
    archived_at: Mapped[datetime | None]
    created_at: Mapped[Stamp]
    author: Mapped[PersonRow | None] = relationship()


class ViewerRow(Table):
    __tablename__ = "viewers"
    reconciliation_id: Mapped[str] = mapped_column(ForeignKey("reconciliations.id"), primary_key=True)
    person_id: Mapped[str] = mapped_column(ForeignKey("people.id"), primary_key=True)


class DraftRow(WithFiles, Table):
    __tablename__ = "drafts"
    id: Mapped[Id]
    reconciliation_id: Mapped[str | None] = mapped_column(ForeignKey("reconciliations.id"), unique=True)
    based_on: Mapped[int | None]  # the reconciliation's newest version when the draft last caught up with it
    author_id: Mapped[PersonId]
    editor_id: Mapped[PersonId]
    terms: Mapped[Json]
    revision: Mapped[int] = mapped_column(default=1)
    edited_at: Mapped[Stamp]


class VersionRow(WithFiles, Table):
    __tablename__ = "versions"
    __table_args__ = (UniqueConstraint("reconciliation_id", "number"),)
    id: Mapped[Id]
    reconciliation_id: Mapped[str] = mapped_column(ForeignKey("reconciliations.id"))
    number: Mapped[int]
    terms: Mapped[Json]
    terms_digest: Mapped[str] = mapped_column(index=True)
    layout: Mapped[Json | None]
    record: Mapped[str]
    digest: Mapped[str]
    folder: Mapped[str | None]  # of the agreement file, only when it came from the command line
    author_id: Mapped[PersonId | None]
    created_at: Mapped[Stamp]
    # The email of whoever holds each side today: the owner that the terms name, or their successor.
    source_owner: Mapped[str | None]
    target_owner: Mapped[str | None]
    agreed_at: Mapped[datetime | None]
    reconciliation: Mapped[ReconciliationRow] = relationship()
    author: Mapped[PersonRow | None] = relationship()

    def owner(self, side: SideName) -> str | None:
        return self.source_owner if side == "source" else self.target_owner


class Decision:
    """What an owner decided for their side. `turn` counts that side's decisions, so none can be made twice."""

    id: Mapped[Serial]
    side: Mapped[SideName] = mapped_column(Text)
    turn: Mapped[int]
    action: Mapped[str]
    person_id: Mapped[PersonId]
    comment: Mapped[str]
    at: Mapped[datetime]
    seen: Mapped[str]  # the digest of the version or run that was decided on
    record: Mapped[str]
    digest: Mapped[str]


class ApprovalRow(Decision, Table):
    __tablename__ = "approvals"
    __table_args__ = (UniqueConstraint("version_id", "side", "turn"),)
    version_id: Mapped[str] = mapped_column(ForeignKey("versions.id"))


class RunRow(WithFiles, Table):
    __tablename__ = "runs"
    __table_args__ = (Index(None, "reconciliation_id", "created_at"),)
    id: Mapped[Id]
    reconciliation_id: Mapped[str] = mapped_column(ForeignKey("reconciliations.id"))
    version_id: Mapped[str] = mapped_column(ForeignKey("versions.id"), index=True)
    preparer_id: Mapped[PersonId | None]  # None for the command line
    request: Mapped[Json]
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)

    state: Mapped[str] = mapped_column(index=True)
    step: Mapped[str] = mapped_column(default="")
    done: Mapped[float] = mapped_column(default=0.0)
    heartbeat_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None]
    error: Mapped[str | None]

    record: Mapped[str | None]
    digest: Mapped[str | None]
    purged_at: Mapped[datetime | None]

    # Copied from the result, the review and the signatures, so that History needs this table alone.
    verdict: Mapped[str | None]
    sign_off: Mapped[str] = mapped_column(default="unsigned")
    one_signer: Mapped[bool] = mapped_column(default=False)  # one person answers for both sides
    causes: Mapped[Json | None]
    differences: Mapped[Count]
    window_start: Mapped[datetime | None]
    window_end: Mapped[datetime | None]
    timezone: Mapped[str]
    source_sha256: Mapped[str | None] = mapped_column(index=True)
    target_sha256: Mapped[str | None] = mapped_column(index=True)

    version: Mapped[VersionRow] = relationship()
    preparer: Mapped[PersonRow | None] = relationship()


class NoteRow(Table):
    """One entry of a run's review: a remark, an acceptance, an assignment or a change of cause."""

    __tablename__ = "notes"
    id: Mapped[Serial]
    run_id: Mapped[RunId]
    action: Mapped[str]
    about: Mapped[str]
    subject: Mapped[str | None]
    text: Mapped[str]
    cause: Mapped[str | None]
    assignee_id: Mapped[PersonId | None] = mapped_column(index=True)
    person_id: Mapped[PersonId]
    at: Mapped[datetime]
    record: Mapped[str]
    digest: Mapped[str]


class SignatureRow(Decision, Table):
    """A signature, a refusal to sign, or a withdrawal."""

    __tablename__ = "signatures"
    __table_args__ = (UniqueConstraint("run_id", "side", "turn"),)
    run_id: Mapped[str] = mapped_column(ForeignKey("runs.id"))
    statement: Mapped[str]  # the canonical JSON whose SHA-256 is `seen`


class ShareRow(Table):
    __tablename__ = "shares"
    id: Mapped[Id]
    token_hash: Mapped[str] = mapped_column(unique=True)
    run_id: Mapped[RunId]
    notes: Mapped[int]  # how many entries the review had, which is where the link froze it
    with_rows: Mapped[bool]
    person_id: Mapped[PersonId]
    created_at: Mapped[Stamp]
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]


class EventRow(Table):
    __tablename__ = "events"
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    at: Mapped[datetime]
    actor: Mapped[str | None]
    action: Mapped[str]
    subject: Mapped[str] = mapped_column(index=True)
    record: Mapped[str]
    digest: Mapped[str]
