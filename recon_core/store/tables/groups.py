"""Reconciliations that belong together: groups of tables, and traces."""

from datetime import datetime

from sqlalchemy import (
    ForeignKey,
)
from sqlalchemy.orm import Mapped, mapped_column

from recon_core.store.tables.base import Id, Json, PersonId, Stamp, StoreModel


class GroupRow(StoreModel):
    __tablename__ = "table_groups"
    id: Mapped[Id]
    name: Mapped[str]
    tag: Mapped[str] = mapped_column(unique=True)
    plan: Mapped[Json]
    author_id: Mapped[PersonId]
    listed_at: Mapped[Stamp]  # when the two schemas' tables were last listed


class MemberRow(StoreModel):
    """A pair of tables in a group, or a table with no partner."""

    __tablename__ = "group_members"
    id: Mapped[Id]
    group_id: Mapped[str] = mapped_column(ForeignKey("table_groups.id"), index=True)
    title: Mapped[str]
    source_table: Mapped[str | None]
    target_table: Mapped[str | None]
    reconciliation_id: Mapped[str | None] = mapped_column(ForeignKey("reconciliations.id"))
    keyless: Mapped[bool] = mapped_column(default=False)  # a key was looked for, and none would do
    key_origin: Mapped[str | None]
    left_out: Mapped[str | None]  # why, and who said so
    # Why its agreement could not be made, or its run could not start. A later run outdates it.
    problem: Mapped[str | None]
    problem_at: Mapped[datetime | None]


class TraceRow(StoreModel):
    __tablename__ = "traces"
    id: Mapped[Id]
    name: Mapped[str]
    author_id: Mapped[PersonId]


class BoundaryRow(StoreModel):
    __tablename__ = "trace_boundaries"
    trace_id: Mapped[str] = mapped_column(ForeignKey("traces.id"), primary_key=True)
    place: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    reconciliation_id: Mapped[str] = mapped_column(ForeignKey("reconciliations.id"))
