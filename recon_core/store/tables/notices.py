"""The outbox, and the channels by which it is delivered."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from recon_core.store.tables.base import Id, Json, StoreModel


class ChannelRow(StoreModel):
    """How notices go out by email, or by webhook."""

    __tablename__ = "channels"
    name: Mapped[str] = mapped_column(primary_key=True)
    settings: Mapped[Json]
    secret: Mapped[str | None]  # encrypted


class NoticeRow(StoreModel):
    """One notice to one recipient."""

    __tablename__ = "notices"
    id: Mapped[Id]
    channel: Mapped[str]
    recipient: Mapped[str | None]  # None for the webhook
    subject: Mapped[str]
    body: Mapped[str]
    path: Mapped[str]  # of the page that it links to
    about: Mapped[Json | None]  # what must still be true when it is sent
    created_at: Mapped[datetime] = mapped_column(index=True)
    attempts: Mapped[int] = mapped_column(default=0)
    next_at: Mapped[datetime | None] = mapped_column(index=True)  # None once it is sent or given up
    sent_at: Mapped[datetime | None]
    error: Mapped[str | None]
