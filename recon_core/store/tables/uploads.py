"""Uploaded files, and the rows that name them."""

import json
from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import ColumnElement, or_
from sqlalchemy.orm import InstrumentedAttribute, Mapped, mapped_column, relationship

from recon_core.agreement import SIDES, InputName
from recon_core.store.tables.base import Count, Id, Json, PersonId, Stamp, StoreModel, UploadId
from recon_core.store.tables.people import PersonRow


class UploadRow(StoreModel):
    __tablename__ = "uploads"
    id: Mapped[Id]
    sha256: Mapped[str] = mapped_column(index=True)
    name: Mapped[str]
    size: Mapped[Count]
    person_id: Mapped[PersonId | None]  # None for a file that a run took from a connection
    at: Mapped[Stamp]
    removed_at: Mapped[datetime | None]  # when its file was pruned or purged
    # For a file from a connection: its name, where it led (`place`), the `path` that was asked for, the `files` that
    # this found, and a digest of their `contents`.
    origin: Mapped[Json | None]
    person: Mapped[PersonRow | None] = relationship()


class WithFiles:
    """A row that names an upload for each side, and for each lookup table."""

    source_upload_id: Mapped[UploadId | None]
    target_upload_id: Mapped[UploadId | None]
    lookup_uploads: Mapped[str | None]  # a JSON object of ids, as text so that any store can search it for one

    @property
    def upload_ids(self) -> dict[InputName, str]:
        ids = {"source": self.source_upload_id, "target": self.target_upload_id}
        return {side: found for side, found in ids.items() if found} | dict(json.loads(self.lookup_uploads or "{}"))

    @upload_ids.setter
    def upload_ids(self, ids: Mapping[InputName, str]) -> None:
        self.source_upload_id, self.target_upload_id = ids.get("source"), ids.get("target")
        lookups = {name: found for name, found in ids.items() if name not in SIDES}
        self.lookup_uploads = json.dumps(lookups, sort_keys=True) if lookups else None

    @classmethod
    def uses(cls, upload_id: str | InstrumentedAttribute[str]) -> ColumnElement[bool]:
        """An SQL condition for the rows that name this upload."""
        return or_(
            cls.source_upload_id == upload_id, cls.target_upload_id == upload_id, cls.lookup_uploads.contains(upload_id)
        )
