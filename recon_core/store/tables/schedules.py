"""When reconciliations run by themselves."""

from datetime import datetime

from sqlalchemy import (
    ForeignKey,
)
from sqlalchemy.orm import Mapped, mapped_column, relationship

from recon_core.store.tables.agreements import ReconciliationRow
from recon_core.store.tables.base import Json, PersonId, Stamp, StoreModel
from recon_core.store.tables.people import PersonRow


class ScheduleRow(StoreModel):
    __tablename__ = "schedules"
    reconciliation_id: Mapped[str] = mapped_column(ForeignKey("reconciliations.id"), primary_key=True)
    cron: Mapped[str]
    timezone: Mapped[str]
    parameters: Mapped[Json]
    ask_owners: Mapped[bool]  # to sign each of its runs
    next_at: Mapped[datetime | None] = mapped_column(index=True)  # the first tick with no run; None while paused
    skipped: Mapped[str | None]  # which periods were too many to catch up
    wait_minutes: Mapped[int | None]  # for files that arrive; None for the usual time
    person_id: Mapped[PersonId]
    set_at: Mapped[Stamp]
    reconciliation: Mapped[ReconciliationRow] = relationship()
    person: Mapped[PersonRow] = relationship()
