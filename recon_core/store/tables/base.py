"""What all tables share: the kinds of column, and the names of constraints."""

import secrets
from datetime import UTC, datetime
from typing import Annotated, Any

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    ForeignKey,
    MetaData,
    Text,
    TypeDecorator,
)
from sqlalchemy.orm import DeclarativeBase, mapped_column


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


class StoreModel(DeclarativeBase):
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
