"""People, and the ways in which they log in."""

from datetime import datetime

from sqlalchemy import (
    UniqueConstraint,
)
from sqlalchemy.orm import Mapped, mapped_column, relationship

from recon_core.store.tables.base import Id, PersonId, Serial, Stamp, StoreModel


class PersonRow(StoreModel):
    __tablename__ = "people"
    id: Mapped[Id]
    email: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    role: Mapped[str]
    password_hash: Mapped[str | None]
    active: Mapped[bool] = mapped_column(default=True)
    invited: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[Stamp]


class LoginRow(StoreModel):
    __tablename__ = "logins"
    token_hash: Mapped[str] = mapped_column(primary_key=True)
    person_id: Mapped[PersonId]
    expires_at: Mapped[datetime]


class ApiTokenRow(StoreModel):
    """Kept apart from logins, so that neither can stand in for the other."""

    __tablename__ = "api_tokens"
    id: Mapped[Id]
    token_hash: Mapped[str] = mapped_column(unique=True)
    person_id: Mapped[PersonId]
    name: Mapped[str]
    created_at: Mapped[Stamp]
    expires_at: Mapped[datetime | None]
    used_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]
    person: Mapped[PersonRow] = relationship()


class AttemptRow(StoreModel):
    """A try at logging in that has not succeeded. The email is hashed, since people type passwords there."""

    __tablename__ = "attempts"
    id: Mapped[Serial]
    email_hash: Mapped[str]
    address: Mapped[str | None]
    at: Mapped[Stamp]


class PasswordLinkRow(StoreModel):
    __tablename__ = "password_links"
    token_hash: Mapped[str] = mapped_column(primary_key=True)
    person_id: Mapped[PersonId]
    expires_at: Mapped[datetime]


class IdentityRow(StoreModel):
    """Who a person is at an identity provider. A subject is never given to anyone else, as an email can be."""

    __tablename__ = "identities"
    __table_args__ = (UniqueConstraint("issuer", "person_id"),)
    issuer: Mapped[str] = mapped_column(primary_key=True)
    subject: Mapped[str] = mapped_column(primary_key=True)
    person_id: Mapped[PersonId]
