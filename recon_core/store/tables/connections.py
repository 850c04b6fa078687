"""Connections. Grants and uses go by name, since a connection may come from the environment."""

from sqlalchemy import (
    ForeignKey,
    UniqueConstraint,
)
from sqlalchemy.orm import Mapped, mapped_column

from recon_core.store.tables.base import Json, PersonId, Serial, Stamp, StoreModel


class ConnectionRow(StoreModel):
    __tablename__ = "connections"
    name: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str]
    settings: Mapped[Json]  # the fields of its kind that are not secret
    sealed: Mapped[str]  # the secret ones, encrypted
    variables: Mapped[Json]  # for a secret that is not kept here, the environment variable that holds it
    changed_at: Mapped[Stamp]


class GrantRow(StoreModel):
    __tablename__ = "grants"
    __table_args__ = (UniqueConstraint("connection", "person_id"),)
    id: Mapped[Serial]
    connection: Mapped[str]
    person_id: Mapped[PersonId | None]  # None for everyone


class UseRow(StoreModel):
    """Some version of the reconciliation reads from the connection."""

    __tablename__ = "connection_uses"
    reconciliation_id: Mapped[str] = mapped_column(ForeignKey("reconciliations.id"), primary_key=True)
    connection: Mapped[str] = mapped_column(primary_key=True)
