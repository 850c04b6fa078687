"""Reconciliations with their drafts, versions and approvals."""

from datetime import datetime

from sqlalchemy import (
    ForeignKey,
    Text,
    UniqueConstraint,
)
from sqlalchemy.orm import Mapped, mapped_column, relationship

from recon_core.agreement import SideName
from recon_core.store.tables.base import Id, Json, PersonId, Serial, Stamp, StoreModel
from recon_core.store.tables.people import PersonRow
from recon_core.store.tables.uploads import WithFiles


class ReconciliationRow(StoreModel):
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
    agreed_versions: Mapped[list["VersionRow"]] = relationship(
        primaryjoin="(VersionRow.reconciliation_id == ReconciliationRow.id) & VersionRow.agreed_at.is_not(None)",
        viewonly=True,
    )


class ViewerRow(StoreModel):
    __tablename__ = "viewers"
    reconciliation_id: Mapped[str] = mapped_column(ForeignKey("reconciliations.id"), primary_key=True)
    person_id: Mapped[str] = mapped_column(ForeignKey("people.id"), primary_key=True)


class DraftRow(WithFiles, StoreModel):
    __tablename__ = "drafts"
    id: Mapped[Id]
    reconciliation_id: Mapped[str | None] = mapped_column(ForeignKey("reconciliations.id"), unique=True)
    based_on: Mapped[int | None]  # the reconciliation's newest version when the draft last caught up with it
    author_id: Mapped[PersonId]
    editor_id: Mapped[PersonId]
    terms: Mapped[Json]
    form: Mapped[Json | None]  # what was entered beside the terms, or is not yet a whole term
    revision: Mapped[int] = mapped_column(default=1)
    edited_at: Mapped[Stamp]


class VersionRow(WithFiles, StoreModel):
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


class DecisionColumns:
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


class ApprovalRow(DecisionColumns, StoreModel):
    __tablename__ = "approvals"
    __table_args__ = (UniqueConstraint("version_id", "side", "turn"),)
    version_id: Mapped[str] = mapped_column(ForeignKey("versions.id"))
