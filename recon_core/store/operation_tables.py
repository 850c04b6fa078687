"""The store's tables for single sign-on."""

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from recon_core.store.tables import PersonId, Table


class IdentityRow(Table):
    """Who a person is at an identity provider. A subject is never given to anyone else, as an email can be."""

    __tablename__ = "identities"
    __table_args__ = (UniqueConstraint("issuer", "person_id"),)
    issuer: Mapped[str] = mapped_column(primary_key=True)
    subject: Mapped[str] = mapped_column(primary_key=True)
    person_id: Mapped[PersonId]
