"""The store's tables for schedules, notices and follow-up."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from recon_core.store.tables import Id, Json, PersonId, PersonRow, ReconciliationRow, Stamp, Table


class ScheduleRow(Table):
    __tablename__ = "schedules"
    reconciliation_id: Mapped[str] = mapped_column(ForeignKey("reconciliations.id"), primary_key=True)
    cron: Mapped[str]
    timezone: Mapped[str]
    parameters: Mapped[Json]
    ask_owners: Mapped[bool]  # to sign each of its runs
    next_at: Mapped[datetime | None] = mapped_column(index=True)  # the first tick with no run; None while paused
    skipped: Mapped[str | None]  # which periods were too many to catch up
    person_id: Mapped[PersonId]
    set_at: Mapped[Stamp]
    reconciliation: Mapped[ReconciliationRow] = relationship()
    person: Mapped[PersonRow] = relationship()


class ChannelRow(Table):
    """How notices go out by email, or by webhook."""

    __tablename__ = "channels"
    name: Mapped[str] = mapped_column(primary_key=True)
    settings: Mapped[Json]
    secret: Mapped[str | None]  # encrypted


class NoticeRow(Table):
    """One notice to one recipient."""

    __tablename__ = "notices"
    id: Mapped[Id]
    channel: Mapped[str]
    recipient: Mapped[str | None]  # None for the webhook
    subject: Mapped[str]
    body: Mapped[str]
    path: Mapped[str]  # of the page that it links to
    created_at: Mapped[datetime] = mapped_column(index=True)
    attempts: Mapped[int] = mapped_column(default=0)
    next_at: Mapped[datetime | None] = mapped_column(index=True)  # None once it is sent or given up
    sent_at: Mapped[datetime | None]
    error: Mapped[str | None]


class FollowUpRow(Table):
    """How a run's differences stand to those of the run before it."""

    __tablename__ = "follow_ups"
    run_id: Mapped[str] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    earlier_id: Mapped[str | None] = mapped_column(ForeignKey("runs.id", ondelete="SET NULL"))
    changes: Mapped[Json | None]
    remarks: Mapped[Json]  # what could not be done, a sentence for each topic


class EndedFindingRow(Table):
    """A finding that needs no more work in this run, since a later one carries it on or no longer has it."""

    __tablename__ = "ended_findings"
    run_id: Mapped[str] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    finding: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[Stamp]
