"""Where the trail last ended, kept outside the store. A chain of digests cannot show by itself that it was cut."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.store.files import disk_errors, write_whole
from recon_core.store.tables import EventRow

# One for each kind of store, so that a command run without RECON_STORE_URL does not disturb the server's.
EMBEDDED, POSTGRESQL = "trail-end", "trail-end.postgresql"


@dataclass(frozen=True)
class End:
    """An event, by number and digest. Number 0 is the end of an empty trail."""

    number: int = 0
    digest: str = ""

    def __str__(self) -> str:
        return f"{self.number}:{self.digest}"

    @classmethod
    def parse(cls, text: str) -> "End | None":
        number, colon, digest = text.strip().partition(":")
        return cls(int(number), digest) if colon and number.isdecimal() and len(number) < 10 else None

    @classmethod
    def of(cls, db: Session) -> "End":
        last = db.execute(select(EventRow.number, EventRow.digest).order_by(EventRow.number.desc()).limit(1)).first()
        return cls(*last) if last else cls()

    def is_in(self, db: Session) -> bool:
        return not self.number or db.scalar(select(EventRow.digest).filter_by(number=self.number)) == self.digest


class Anchor:
    """The file in the home that holds the trail's last event."""

    def __init__(self, home: Path, store_url: str | None) -> None:
        self.path = home / (POSTGRESQL if store_url else EMBEDDED)

    def read(self) -> End | None:
        """The recorded end, or None if the file is missing or damaged."""
        with (
            disk_errors(f"The home's {self.path.name} cannot be read", "Check who owns it."),
            suppress(FileNotFoundError),
        ):
            return End.parse(self.path.read_text(errors="replace"))
        return None

    def move(self, end: End) -> None:
        """Record a new end.

        Errors are ignored: the anchor may lag after a crash or on a full disk, and that must not fail a committed
        write.
        """
        with suppress(OSError):
            write_whole(self.path, str(end), self.path.parent / "scratch")
