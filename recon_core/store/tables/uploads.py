"""Uploaded files, and the rows that name them."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column, relationship

from recon_core.agreement import SideName
from recon_core.store.tables.base import Count, Id, PersonId, Stamp, StoreModel, UploadId
from recon_core.store.tables.people import PersonRow


class UploadRow(StoreModel):
    __tablename__ = "uploads"
    id: Mapped[Id]
    sha256: Mapped[str] = mapped_column(index=True)
    name: Mapped[str]
    size: Mapped[Count]
    person_id: Mapped[PersonId]
    at: Mapped[Stamp]
    removed_at: Mapped[datetime | None]  # when its file was pruned or purged
    person: Mapped[PersonRow] = relationship()


class WithFiles:
    """A row that names an upload for each side."""

    source_upload_id: Mapped[UploadId | None]
    target_upload_id: Mapped[UploadId | None]

    @property
    def upload_ids(self) -> dict[SideName, str]:
        ids: dict[SideName, str | None] = {"source": self.source_upload_id, "target": self.target_upload_id}
        return {side: found for side, found in ids.items() if found}

    @upload_ids.setter
    def upload_ids(self, ids: dict[SideName, str]) -> None:
        self.source_upload_id, self.target_upload_id = ids.get("source"), ids.get("target")
