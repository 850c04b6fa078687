"""What belongs to the home as a whole: its settings and its trail."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from recon_core.store.tables.base import Json, StoreModel


class SettingRow(StoreModel):
    __tablename__ = "settings"
    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[Json]


class EventRow(StoreModel):
    __tablename__ = "events"
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    at: Mapped[datetime]
    actor: Mapped[str | None]
    action: Mapped[str]
    subject: Mapped[str] = mapped_column(index=True)
    record: Mapped[str]
    digest: Mapped[str]
